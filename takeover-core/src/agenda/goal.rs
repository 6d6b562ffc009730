//! One item, worked in one conversation until it is verified.

use async_trait::async_trait;

use super::{Agenda, Impasse, needs_change_of_tack};
use crate::state::Task;
use crate::{Conclusion, Context, Next, Result, State};

const DISPUTES_ALLOWED: u32 = 3;

pub(crate) struct Goal;

#[async_trait]
impl Agenda for Goal {
    async fn conclude(&self, state: &State, task: &Task, context: &Context) -> Result<Conclusion> {
        // What the owner said during this cycle must reach the worker, even if the work was otherwise finished.
        let (None, Some(turn)) = (state.owner_spoke, &state.turn) else { return Ok(Next::Continue.into()) };
        if let Some(accepted) = turn.assessment.as_ref().filter(|assessment| assessment.accepts()) {
            return super::accept(accepted.commit.clone(), context).await;
        }
        Ok(match Impasse::of(state, task, turn, DISPUTES_ALLOWED) {
            Some(impasse) => Conclusion { referrals: impasse.referrals(state, turn), ..Next::Park.into() },
            None if needs_change_of_tack(task, turn) => Next::ChangeTack.into(),
            None => Next::Continue.into(),
        })
    }
}
