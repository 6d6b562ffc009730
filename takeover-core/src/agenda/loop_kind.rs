//! A loop: one cycle for each fire, each in a fresh conversation. Nothing but its stop conditions holds it up.

use async_trait::async_trait;

use super::{Agenda, Impasse};
use crate::state::Task;
use crate::{Conclusion, Context, CycleResult, LoopKind, Next, Occasion, Result, State};

const DISPUTES_ALLOWED: u32 = 3;

#[async_trait]
impl Agenda for LoopKind {
    async fn occasion(
        &self,
        state: &State,
        task: &Task,
        turn: &CycleResult,
        context: &Context,
    ) -> Result<Option<Occasion>> {
        let repository = context.repository();
        let has_work =
            task.head != task.base && repository.tree(&task.head).await? != repository.tree(&task.base).await?;
        let occasion = super::plain_occasion(turn);
        let is_due = has_work || (*self == Self::Task && occasion.is_claim());
        Ok((is_due && !state.verifiers.is_empty()).then_some(occasion))
    }

    async fn conclude(&self, state: &State, task: &Task, context: &Context) -> Result<Conclusion> {
        let Some(turn) = &state.turn else { return Ok(Next::Continue.into()) };
        let has_more_to_hear = *self == Self::Task && state.owner_spoke.is_some();
        if let Some(accepted) = turn.assessment.as_ref().filter(|it| it.accepts() && !has_more_to_hear) {
            return super::accept(accepted.commit.clone(), context).await;
        }
        let referrals = match Impasse::of(state, task, turn, DISPUTES_ALLOWED) {
            // Waiting is what loops are for.
            None | Some(Impasse::Stalled) => Vec::new(),
            // Every fire would word it anew.
            Some(Impasse::Blocked | Impasse::Disputed) if state.open_questions().next().is_some() => Vec::new(),
            Some(impasse) => impasse.referrals(state, turn),
        };
        Ok(Conclusion { referrals, ..Next::Continue.into() })
    }
}
