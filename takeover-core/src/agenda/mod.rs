//! What to do next, and what a verdict leads to. This is all that differs between kinds of run.

mod goal;
mod loop_kind;
mod message;
mod orders;
mod plan;

use async_trait::async_trait;

pub(crate) use orders::next_order;

use crate::state::Task;
use crate::{Assessment, Claim, Conclusion, Context, CycleResult, Occasion, Question, Referral, Result, State, text};

/// Cycles in a row with no change, after which the worker gets a fresh conversation.
const IDLE_BEFORE_TACK: u32 = 3;
/// Cycles in a row with no change, after which the owner is asked.
const IDLE_BEFORE_OWNER: u32 = 5;
/// Cycles in which no test ran and the gates failed as at the baseline, after which the owner is asked.
const UNTESTED_BEFORE_OWNER: u32 = 2;
const UNTESTED: &str = "No test has run, and the gates fail just as they did before any work";

#[async_trait]
pub(crate) trait Agenda: Send + Sync {
    /// Refuses a baseline that no work could be judged against.
    fn accept_baseline(&self, _baseline: &Assessment) -> Result<()> {
        Ok(())
    }

    /// On what occasion a turn goes before the verifiers. `None` if there is nothing for them to do.
    async fn occasion(
        &self,
        _state: &State,
        _task: &Task,
        turn: &CycleResult,
        _context: &Context,
    ) -> Result<Option<Occasion>> {
        Ok(Some(plain_occasion(turn)))
    }

    /// What the state's verified turn leads to. There is none if the item's budget ran out between cycles.
    async fn conclude(&self, state: &State, task: &Task, context: &Context) -> Result<Conclusion>;
}

pub(crate) fn of(state: &State) -> Box<dyn Agenda> {
    match (state.plan_in_hand(), state.charter.loop_kind) {
        (Some(file), _) => Box::new(plan::PlanAgenda(file.clone())),
        (None, Some(loop_kind)) => Box::new(loop_kind),
        (None, None) => Box::new(goal::Goal),
    }
}

fn plain_occasion(turn: &CycleResult) -> Occasion {
    match turn.claim() {
        Some(Claim::Done) => Occasion::Claim,
        _ if turn.is_merge => Occasion::Merge,
        _ => Occasion::Progress,
    }
}

async fn accept(commit: crate::Commit, context: &Context) -> Result<Conclusion> {
    Ok(crate::Next::Accept { tree: context.repository().tree(&commit).await?.0, commit }.into())
}

/// Why the worker cannot get further by itself.
enum Impasse {
    /// It said so, and said so again after being sent round the obstacle.
    Blocked,
    /// It has changed nothing, in two conversations.
    Stalled,
    /// It was shown suspect findings, and claims done with them still there.
    Suspects,
    /// Reviewers keep refusing its claims.
    Disputed,
    /// No test runs, whatever it does, so the environment may be at fault.
    Untested,
}

impl Impasse {
    fn of(state: &State, task: &Task, turn: &CycleResult, disputes_allowed: u32) -> Option<Self> {
        let (streaks, suspects) = (task.streaks.after(turn), turn.suspects());
        if !suspects.is_empty() && suspects.iter().all(|finding| task.streaks.suspects.contains(&finding.id)) {
            Some(Self::Suspects)
        } else if streaks.disputes >= disputes_allowed {
            Some(Self::Disputed)
        } else if streaks.blocked >= 2 {
            Some(Self::Blocked)
        } else if streaks.untested.is_some_and(|(failure, cycles)| {
            let at_first = state.baseline.as_ref().and_then(|(_, baseline)| baseline.failure_without_tests());
            let was_asked = state.punchlist.iter().any(|parked| parked.question.question.starts_with(UNTESTED));
            cycles >= UNTESTED_BEFORE_OWNER && at_first == Some(failure) && !was_asked
        }) {
            Some(Self::Untested)
        } else {
            (streaks.idle >= IDLE_BEFORE_OWNER).then_some(Self::Stalled)
        }
    }

    /// What to put to the owner.
    fn referrals(&self, state: &State, turn: &CycleResult) -> Vec<Referral> {
        let said = |words: &str| text::one_line(words, 600);
        let report = turn.report.as_ref();
        let refer = |question: String, recommendation: &str| {
            vec![Referral { question: Question::new(question, recommendation), finding: None }]
        };
        match self {
            Self::Suspects => {
                let plea = report.map(|report| said(&report.proposal)).filter(|plea| !plea.is_empty());
                let plea = plea.map_or("The worker gave no reason.".into(), |plea| format!("The worker says: {plea}"));
                let advice = format!("Excuse it if the task calls for it; otherwise say what to do instead. {plea}");
                let about = |finding: &crate::Finding| Referral {
                    question: Question::new(format!("Is this acceptable: {finding}?"), &advice),
                    finding: Some(finding.id.clone()),
                };
                turn.suspects().into_iter().map(about).collect()
            }
            Self::Blocked if state.open_questions().any(|parked| parked.item.is_none()) => Vec::new(),
            Self::Blocked => {
                let obstacle = report.map(|report| said(&report.summary)).unwrap_or_default();
                refer(
                    format!("The worker is blocked, and says: {obstacle}"),
                    "Remove the obstacle, or say how to get around it.",
                )
            }
            Self::Stalled => refer(
                format!(
                    "No file has changed in {IDLE_BEFORE_OWNER} cycles. Last verified: {}. How should the work go on?",
                    turn.verified()
                ),
                "Read the worklog, then answer with a different approach.",
            ),
            Self::Untested => {
                let failure = turn.assessment.iter().flat_map(Assessment::obstacles).next();
                let output = failure.map(|finding| text::tail(&finding.detail, 400)).unwrap_or_default();
                refer(
                    format!("{UNTESTED}: {}. Is the environment right? {}", turn.verified(), said(&output))
                        .trim()
                        .into(),
                    "If not, resume with another --gate, --setup or --copy. If it is, resume, and the work goes on.",
                )
            }
            Self::Disputed => refer(
                format!("The reviewers keep refusing the work, most lately with: {}. Who is right?", turn.verified()),
                "Read the findings in the worklog, then say what is required.",
            ),
        }
    }
}

/// Whether the worker has just been idle long enough to need a fresh start.
fn needs_change_of_tack(task: &Task, turn: &CycleResult) -> bool {
    let streaks = task.streaks.after(turn);
    streaks.idle >= IDLE_BEFORE_TACK && !streaks.changed_tack
}
