//! When the worker can get no further by itself, and what the owner is then asked.

use crate::base::text;
use crate::model::{Assessment, CycleResult, Finding, Parked, Question, QuestionKind, Referral, State, Task, Weight};

/// Cycles in a row with no change, after which the owner is asked.
const IDLE_BEFORE_OWNER: u32 = 5;

/// Cycles in which no test ran and the gates failed as at the baseline, after which the owner is asked.
const UNTESTED_BEFORE_OWNER: u32 = 2;

const UNTESTED: &str = "No test has run, and the gates fail just as they did before any work";

/// Why the worker cannot get further by itself.
pub(super) enum Impasse {
    /// It said so, and said so again after being sent round the obstacle. For what others ask, once is enough.
    Blocked,
    /// A content filter or the model itself would not have it.
    Forbidden,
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
    pub(super) fn of(state: &State, task: &Task, turn: &CycleResult, disputes_allowed: u32) -> Option<Self> {
        let (streaks, suspects) = (task.streaks.after(turn), turn.suspects());
        // The worker has given its reason, and nobody else may weigh it.
        let has_pleaded = turn.report.as_ref().is_some_and(|report| !report.proposal.trim().is_empty());
        let stays = |it: &&Finding| task.streaks.suspects.contains(&it.id) || (it.is_the_owners && has_pleaded);
        if turn.barred.is_some() {
            Some(Self::Forbidden)
        } else if !suspects.is_empty() && suspects.iter().all(stays) {
            Some(Self::Suspects)
        } else if streaks.disputes >= disputes_allowed {
            Some(Self::Disputed)
        } else if streaks.blocked >= 2 || (streaks.blocked > 0 && !state.quotes().is_empty()) {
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
    pub(super) fn referrals(&self, state: &State, turn: &CycleResult) -> Vec<Referral> {
        let said = |words: &str| text::one_line(words, 600);
        let report = turn.report.as_ref();
        let refer = |question: String, advice: &str| vec![Referral::new(question, advice)];
        match self {
            Self::Suspects => {
                let plea = report.map(|report| said(&report.proposal)).filter(|plea| !plea.is_empty());
                let plea = plea.or(report.map(|report| said(&report.summary))).filter(|plea| !plea.is_empty());
                let plea = plea.map_or("The worker gave no reason.".into(), |plea| format!("The worker says: {plea}"));
                let advice = format!("Excuse it if the task calls for it; otherwise say what to do instead. {plea}");
                let about = |finding: &Finding| Referral {
                    question: Question::new(format!("Is this acceptable: {finding}?"), &advice),
                    finding: Some(finding.id.clone()),
                };
                turn.suspects().into_iter().map(about).collect()
            }
            Self::Blocked => {
                let obstacle = report.map(|report| said(&report.summary)).unwrap_or_default();
                let objection = state.task.as_ref().and_then(|task| task.objection.as_ref());
                let before = objection.map(|it| format!("The work was refused: {}. ", said(it))).unwrap_or_default();
                let question = format!("{before}The worker is blocked, and says: {obstacle}");
                // A reviewer may have said not to merge.
                let is_for_a_review =
                    state.revision_in_hand().is_some_and(|it| it.feedback.iter().any(|it| it.check.is_none()));
                let says_it_already = |it: &Parked| it.item.is_none() && (it.needs_an_answer() || !is_for_a_review);
                if state.open_questions().any(says_it_already) {
                    Vec::new()
                } else if is_for_a_review {
                    let question =
                        Question::new(question, "Say how to meet the review. Nothing is merged until you have.");
                    vec![Referral { question: Question { kind: QuestionKind::Ship, ..question }, finding: None }]
                } else {
                    refer(question, "Remove the obstacle, or say how to get around it.")
                }
            }
            Self::Forbidden => {
                let item = state.current_item().map(|item| text::one_line(&item.text, 200)).unwrap_or_default();
                let why = turn.barred.clone().unwrap_or_default();
                refer(
                    format!("\"{item}\" cannot go on, because {}. How should it be done?", said(&why)),
                    "Say how to do without what was refused, or do that part yourself.",
                )
            }
            Self::Stalled => refer(
                format!(
                    "No file has changed in {IDLE_BEFORE_OWNER} cycles. Last verified: {}. How should the work go on?",
                    turn.verified()
                ),
                if wants_a_host(state, turn) {
                    "A connection was refused. If the work needs it, resume with --allow-host, as in `--allow-host localhost:5432`."
                } else {
                    "Read the worklog, then answer with a different approach."
                },
            ),
            Self::Untested => {
                let failure =
                    turn.assessment.iter().flat_map(Assessment::obstacles).find(|it| it.weight == Weight::Blocking);
                let what = failure.map_or_else(|| turn.verified(), ToString::to_string);
                let output = failure.map(|finding| text::tail(&finding.detail, 400)).unwrap_or_default();
                refer(
                    format!("{UNTESTED}: {what}. Is the environment right? {}", said(&output)).trim().into(),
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

/// A port of the owner's machine is closed without the proxy hearing of it.
fn wants_a_host(state: &State, turn: &CycleResult) -> bool {
    let is_refusal =
        |finding: &Finding| ["onnection refused", "ECONNREFUSED"].iter().any(|it| finding.detail.contains(it));
    !state.refusals.is_empty() || turn.assessment.iter().flat_map(Assessment::obstacles).any(is_refusal)
}
