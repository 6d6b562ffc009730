//! What a cycle leads to. This is where goals, plans and loops differ, and it touches nothing but the state.

mod impasse;

use impasse::Impasse;

use crate::base::{Error, Result, Usd};
use crate::model::{
    Assessment, Claim, Commit, Conclusion, CycleResult, LoopKind, Next, Occasion, Phase, PlanFile, Referral, Replan,
    Stage, State, Task, Unpaid,
};

/// Cycles in a row with no change, after which the worker gets a fresh conversation.
const IDLE_BEFORE_TACK: u32 = 3;
const DISPUTES_ALLOWED: u32 = 3;
const ATTEMPTS_PER_ITEM: usize = 3;
const REPLANS_PER_ITEM: u32 = 2;
/// How often a judge is paid to hear a proposal that comes without a claim.
const HEARINGS_PER_ITEM: u32 = 2;
const CAP_IS_REACHED: &str = "its spend cap is reached";

/// How the item in hand is worked.
#[derive(Clone, Copy)]
pub(crate) enum Agenda<'a> {
    /// One item, in one conversation, until it is verified. A fleet's merge is worked in this way too.
    Goal,
    /// Many items, each in a fresh conversation, and each one commit.
    Plan(&'a PlanFile),
    /// One cycle for each fire, each in a fresh conversation. Nothing but its stop conditions holds it up.
    Loop(LoopKind),
}

/// What is to become of the item in hand.
#[derive(Debug, PartialEq)]
pub(crate) enum Resolution<'a> {
    /// Nothing needs to be written first.
    Conclude(Conclusion),
    /// This snapshot is accepted as it is.
    Accept(&'a Commit),
    /// The plan's files must record it.
    Record(&'a PlanFile, ItemOutcome<'a>),
}

/// What a plan records of an item.
#[derive(Debug, PartialEq)]
pub(crate) enum ItemOutcome<'a> {
    Accepted(&'a Assessment),
    Replanned(&'a Replan),
    /// Why, and what to ask the owner in place of the usual question.
    Blocked(&'static str, Vec<Referral>),
}

impl<'a> Agenda<'a> {
    pub(crate) fn of(state: &'a State) -> Self {
        state.plan_in_hand().map(Self::Plan).or(state.charter.loop_kind.map(Self::Loop)).unwrap_or(Self::Goal)
    }

    /// Refuses a baseline that no work could be judged against.
    pub(crate) fn accept_baseline(self, baseline: &Assessment) -> Result<()> {
        match (self, baseline.obstacles().next()) {
            (Self::Plan(_), Some(red)) => Err(Error::usage(
                format!("the baseline is red, so no item could be verified: {red}\n{}", red.detail).trim_end(),
                "Fix that with a goal run first, such as: takeover run \"Get the tests passing\" --max-usd 5 --max-cycles 10",
            )),
            _ => Ok(()),
        }
    }

    /// On what occasion a cycle goes before the verifiers, if it does. `has_work` says that the tree is not the base's.
    pub(crate) fn occasion(self, state: &State, task: &Task, turn: &CycleResult, has_work: bool) -> Option<Occasion> {
        let occasion = match (turn.claim(), turn.unpaid) {
            (_, Some(Unpaid::Merge)) => Occasion::Merge,
            (Some(Claim::Done), _) | (_, Some(_)) => Occasion::Claim,
            _ => Occasion::Progress,
        };
        match self {
            Self::Plan(_) if turn.is_simplifying => {
                (turn.changed && occasion.is_claim()).then_some(Occasion::Simplification)
            }
            Self::Plan(_) if turn.proposal().is_some() && task.hearings < HEARINGS_PER_ITEM => Some(Occasion::Proposal),
            Self::Goal | Self::Plan(_) => Some(occasion),
            Self::Loop(kind) => {
                let is_due = has_work || (kind == LoopKind::Task && occasion.is_claim());
                (is_due && !state.verifiers.is_empty()).then_some(occasion)
            }
        }
    }

    /// What the state's verified cycle leads to. There is no such cycle if the item's budget ran out before it began.
    pub(crate) fn resolve(self, state: &'a State, task: &Task) -> Resolution<'a> {
        let conclude = |next: Next, referrals| Resolution::Conclude(Conclusion { referrals, ..next.into() });
        let turn = state.turn.as_ref();
        let accepted = turn.and_then(|turn| turn.assessment.as_ref()).filter(|assessment| assessment.accepts());
        // What the owner said during this cycle must reach a worker, even if the work is otherwise finished.
        let has_more_to_hear = state.owner_spoke.is_some();
        match (self, turn, accepted) {
            (Self::Plan(_), _, None) if task.phase == Phase::Simplify => conclude(Next::Discard, Vec::new()),
            (Self::Plan(file), None, _) => Resolution::Record(file, ItemOutcome::Blocked(CAP_IS_REACHED, Vec::new())),
            (Self::Plan(_), _, Some(_))
                if task.phase == Phase::Build && has_more_to_hear && state.is_on_last_item() =>
            {
                conclude(Next::Continue, Vec::new())
            }
            (Self::Plan(file), _, Some(accepted)) => Resolution::Record(file, ItemOutcome::Accepted(accepted)),
            (Self::Plan(file), Some(turn), None) => match plan_setback(state, task, turn) {
                Some(outcome) => Resolution::Record(file, outcome),
                None => conclude(carry_on(task, turn), Vec::new()),
            },

            (_, None, _) => {
                let question = format!("The work cannot go on, because {CAP_IS_REACHED}. Should it have more?");
                conclude(Next::Park, vec![Referral::new(question, "An answer, or a resume, gives it the cap again.")])
            }
            (Self::Goal, ..) if has_more_to_hear => conclude(Next::Continue, Vec::new()),
            (_, _, Some(accepted)) if !has_more_to_hear || matches!(self, Self::Loop(LoopKind::Duty)) => {
                Resolution::Accept(&accepted.commit)
            }
            (Self::Goal, Some(turn), _) => match Impasse::of(state, task, turn, DISPUTES_ALLOWED) {
                Some(impasse) => conclude(Next::Park, impasse.referrals(state, turn)),
                None => conclude(carry_on(task, turn), Vec::new()),
            },
            (Self::Loop(_), Some(turn), _) => conclude(Next::Continue, loop_referrals(state, task, turn)),
        }
    }
}

/// What takes an item that was not accepted out of the worker's hands, if anything does.
fn plan_setback<'a>(state: &State, task: &Task, turn: &'a CycleResult) -> Option<ItemOutcome<'a>> {
    let block = |reason| Some(ItemOutcome::Blocked(reason, Vec::new()));
    if let Some(replan) = turn.assessment.as_ref().and_then(Assessment::replan) {
        let is_spent = state.efforts.get(&task.item).is_some_and(|effort| effort.replans >= REPLANS_PER_ITEM);
        return if is_spent { block("it was replanned twice already") } else { Some(ItemOutcome::Replanned(replan)) };
    }
    let was_reviewed = turn.assessment.iter().flat_map(|it| &it.checks).any(|check| check.stage == Stage::Review);
    match Impasse::of(state, task, turn, u32::MAX) {
        Some(impasse @ Impasse::Forbidden) => {
            Some(ItemOutcome::Blocked("it was refused for its content", impasse.referrals(state, turn)))
        }
        _ if task.attempts_after(turn).len() >= ATTEMPTS_PER_ITEM => block("three attempts were refused"),
        Some(impasse @ Impasse::Suspects) if !was_reviewed || turn.suspects().iter().all(|it| it.is_the_owners) => {
            Some(ItemOutcome::Blocked("a finding needs the owner", impasse.referrals(state, turn)))
        }
        Some(Impasse::Blocked) => block("the worker found no way to do it"),
        Some(Impasse::Stalled) => block("the work stalled"),
        _ => block(CAP_IS_REACHED).filter(|_| state.item_budget() == Some(Usd::ZERO)),
    }
}

fn loop_referrals(state: &State, task: &Task, turn: &CycleResult) -> Vec<Referral> {
    match Impasse::of(state, task, turn, DISPUTES_ALLOWED) {
        // Waiting is what loops are for.
        None | Some(Impasse::Stalled) => Vec::new(),
        // Every fire would word it anew.
        Some(Impasse::Blocked | Impasse::Disputed | Impasse::Forbidden) if state.open_questions().next().is_some() => {
            Vec::new()
        }
        Some(impasse) => impasse.referrals(state, turn),
    }
}

/// A worker that has just been idle for long enough gets a fresh start.
fn carry_on(task: &Task, turn: &CycleResult) -> Next {
    let streaks = task.streaks.after(turn);
    if streaks.idle >= IDLE_BEFORE_TACK && !streaks.changed_tack { Next::ChangeTack } else { Next::Continue }
}
