//! The item in hand, and the cycles spent on it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::base::{Spend, Usd, text};
use crate::model::{Assessment, Claim, Commit, Failure, Finding, LoopReport, Stage, Weight, WorkerReport};

/// Enough for a fresh conversation to pick up the thread.
const WORKLOG_ENTRIES: usize = 10;
/// Each may cost a later claim two runs of the gates.
const REFUSED_KEPT: usize = 3;

/// One go at an item: a work copy and a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Task {
    /// The record that assigned it.
    pub(crate) id: u64,
    pub(crate) item: u32,
    pub(crate) phase: Phase,
    /// What invocations that were no cycle have spent since the last one. It counts against the next cycle's cap.
    pub(crate) spent_before_cycle: Usd,
    /// What each refused claim tried, and why it was refused.
    pub(crate) attempts: Vec<String>,
    /// The latest of those claims that had a failing test.
    #[serde(default)]
    pub(crate) refused: Vec<Commit>,
    /// The latest that reviewers refused, and why.
    #[serde(default)]
    pub(crate) last_refusal: Option<(Commit, String)>,
    /// What stood against the latest claim or merge, if that was refused.
    #[serde(default)]
    pub(crate) objection: Option<String>,
    /// Proposals that a judge has heard without a claim.
    pub(crate) hearings: u32,
    pub(crate) base: Commit,
    /// The latest snapshot.
    pub(crate) head: Commit,
    /// It holds edits that have not been accepted.
    pub(crate) has_work: bool,
    /// The worker has run since that snapshot.
    pub(crate) unsaved: bool,
    /// Edits that the snapshot could not hold.
    pub(crate) left_out: Vec<Finding>,
    /// Paths in which a merge conflicted, until they are settled.
    pub(crate) conflicts: Vec<String>,
    /// The merges since work was last accepted. Each claim answers for what was lost there.
    #[serde(default)]
    pub(crate) merges: Vec<Merge>,
    /// A loop's worker has moved its branch back since then.
    #[serde(default)]
    pub(crate) was_rewound: bool,
    /// The latest merge.
    #[serde(default)]
    pub(crate) conflicted: Commit,
    /// What it began as, if it reopens finished work, for a revision or a merge.
    pub(crate) merge: Option<Commit>,
    pub(crate) conversation: Option<String>,
    /// Why the latest invocation ended without a report.
    pub(crate) cut_off: Option<String>,
    pub(crate) worklog: VecDeque<String>,
    pub(crate) streaks: Streaks,
    /// The snapshot that the last cycle ended on.
    pub(super) judged: Commit,
}

/// A merge of other commits into the work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Merge {
    /// The work before it.
    pub(crate) own: Commit,
    pub(crate) merged: Commit,
    pub(crate) conflicts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[default]
    Build,
    Simplify,
}

/// How long the worker has been getting nowhere. Word from the owner starts them all again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Streaks {
    /// Cycles in a row that changed nothing.
    pub(crate) idle: u32,
    /// Reports of `blocked` in a row.
    pub(crate) blocked: u32,
    /// Claims that a reviewer refused.
    pub(crate) disputes: u32,
    /// The suspect findings that the worker was last given.
    pub(crate) suspects: Vec<String>,
    pub(crate) changed_tack: bool,
    /// How the gates last failed without running a test, and in how many cycles in a row they did just that.
    pub(crate) untested: Option<(String, u32)>,
}

/// One cycle: what the worker claimed, beside what was verified.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CycleResult {
    /// The cycle's number.
    pub cycle: u32,
    /// The item that it was spent on.
    pub item: u32,
    /// Where that item began.
    pub base: Commit,
    /// It was the simplifying pass after that cycle, and is no cycle itself.
    pub is_simplifying: bool,
    /// No worker had a hand in it, for this reason, so it is no cycle either.
    pub unpaid: Option<Unpaid>,
    /// The worker's report, if it gave a valid one.
    pub report: Option<WorkerReport>,
    /// What it added to that, if this was a loop's fire.
    pub loop_report: Option<LoopReport>,
    /// What ended the invocation early.
    pub failure: Option<Failure>,
    /// Tool calls that were refused.
    pub denials: Vec<String>,
    /// What else the owner should know.
    pub notices: Vec<String>,
    /// What the cycle cost, in all roles.
    pub spend: Spend,
    /// Whether the tree changed.
    pub changed: bool,
    /// What the verifiers found.
    pub assessment: Option<Assessment>,
    /// The authority answered a question.
    pub(crate) got_answer: bool,
    /// Why the worker or a reviewer could not go on, if that is because of what it was asked.
    pub(crate) barred: Option<String>,
}

/// Why work is verified without a worker's claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unpaid {
    /// It was merged with other work.
    Merge,
    /// It is a plan whose items are all done.
    Closing,
    /// The owner has excused what stood against an earlier claim.
    Excused,
}

impl CycleResult {
    /// What the worker said of the task.
    pub fn claim(&self) -> Option<Claim> {
        self.report.as_ref().map(|report| report.status)
    }

    /// Whether it was a fire in which nothing happened.
    pub fn is_idle(&self) -> bool {
        let asked = self.report.as_ref().is_some_and(|report| !report.decisions_needed.is_empty());
        let claimed = self.assessment.as_ref().is_some_and(|assessment| assessment.claimed);
        self.loop_report.as_ref().is_some_and(|loop_report| loop_report.news.trim().is_empty())
            && !(self.changed || asked || claimed || self.fell_short())
    }

    /// Whether the worker was blocked or gave no report, or a finding stands against the work.
    pub fn fell_short(&self) -> bool {
        self.claim().map_or(self.unpaid.is_none(), |claim| claim == Claim::Blocked)
            || self.assessment.iter().flat_map(Assessment::obstacles).next().is_some()
    }

    /// What the worker proposes, if it does so in place of a claim.
    pub(crate) fn proposal(&self) -> Option<&str> {
        let report = self.report.as_ref().filter(|report| report.status != Claim::Done)?;
        Some(report.proposal.trim()).filter(|proposal| !proposal.is_empty())
    }

    /// What the worker claimed, in a few words.
    pub fn claimed(&self) -> String {
        match (self.claim(), &self.failure) {
            (Some(Claim::Done), _) => "done".into(),
            (Some(Claim::Continue), _) => "more to do".into(),
            (Some(Claim::Blocked), _) => "blocked".into(),
            (None, Some(failure)) => format!("nothing ({failure})"),
            (None, None) => match self.unpaid {
                Some(Unpaid::Merge) => "nothing (a merge)",
                Some(Unpaid::Closing) => "every item is done",
                Some(Unpaid::Excused) => "done, before your excuse",
                None => "nothing (no report)",
            }
            .into(),
        }
    }

    /// What the supervisor found, in a few words.
    pub fn verified(&self) -> String {
        let Some(assessment) = &self.assessment else { return "not yet".into() };
        let mut obstacles = assessment.obstacles();
        match (obstacles.next(), obstacles.count()) {
            _ if assessment.accepts() => "accepted".into(),
            (None, _) if assessment.replan().is_some() => "the plan should change".into(),
            (None, _) if !assessment.was_examined() => "nothing; no gate ran".into(),
            (None, _) => "no gate is red".into(),
            (Some(first), 0) => first.to_string(),
            (Some(first), more) => format!("{first}, and {more} more"),
        }
    }

    /// The suspect findings that alone keep a claim from being accepted.
    pub(crate) fn suspects(&self) -> Vec<&Finding> {
        let unblocked = self.assessment.iter().filter(|assessment| assessment.claimed && !assessment.is_blocked());
        unblocked.flat_map(Assessment::obstacles).filter(|finding| finding.weight == Weight::Suspect).collect()
    }
}

impl Streaks {
    /// The streaks once `turn` is counted.
    pub(crate) fn after(&self, turn: &CycleResult) -> Self {
        let is_blocked = turn.claim() == Some(Claim::Blocked);
        let got_somewhere = turn.changed || turn.got_answer;
        let claimed = turn.claim() == Some(Claim::Done);
        Self {
            idle: if turn.changed { 0 } else { self.idle + 1 },
            blocked: u32::from(is_blocked) + if is_blocked && !got_somewhere { self.blocked } else { 0 },
            disputes: self.disputes + u32::from(turn.assessment.as_ref().is_some_and(Assessment::is_disputed)),
            suspects: if claimed {
                turn.suspects().iter().map(|finding| finding.id.clone()).collect()
            } else {
                self.suspects.clone()
            },
            changed_tack: self.changed_tack && !turn.changed,
            untested: turn.assessment.as_ref().and_then(Assessment::failure_without_tests).map(|failure| {
                let before = self.untested.as_ref().filter(|(earlier, _)| *earlier == failure);
                (failure, before.map_or(1, |(_, cycles)| cycles + 1))
            }),
        }
    }
}

impl Task {
    /// The title of the note that tells of [`was_rewound`](Self::was_rewound).
    pub(crate) const REWOUND: &str = "the worker has moved its branch back, behind the commit that it was given";

    /// The refused claims, once `turn` is counted.
    pub(crate) fn attempts_after(&self, turn: &CycleResult) -> Vec<String> {
        let refused = turn.report.iter().filter(|report| {
            report.status == Claim::Done && !turn.assessment.as_ref().is_some_and(Assessment::accepts)
        });
        let describe = |report: &WorkerReport| {
            format!("the worker said: {} Refused: {}.", text::one_line(&report.summary, 500), turn.verified())
        };
        self.attempts.iter().cloned().chain(refused.map(describe)).collect()
    }

    /// Whether the snapshot is not yet the work as it should be: an edit was left out, or a conflict is unresolved.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.left_out.iter().any(|finding| finding.weight == Weight::Blocking)
    }

    fn keep_if_refused(&mut self, claim: &Assessment) {
        let has_failures = claim.measurements().filter_map(|gate| gate.tests).any(|tests| tests.failed > 0);
        let reviews = claim.checks.iter().filter(|check| check.stage == Stage::Review);
        let stood = reviews.flat_map(|it| &it.verdict.findings).filter(|it| claim.obstacles().any(|one| one == *it));
        let reasons: String = stood.map(|it| format!("{it}\n{}\n", text::clipped(&it.detail, 1000))).collect();
        if !reasons.is_empty() {
            self.last_refusal = Some((claim.commit.clone(), text::clipped(&reasons, 8000)));
        }
        if claim.accepts() {
            (self.refused, self.last_refusal) = Default::default();
        } else if has_failures && !self.refused.contains(&claim.commit) {
            self.refused.push(claim.commit.clone());
            self.refused.drain(..self.refused.len().saturating_sub(REFUSED_KEPT));
        }
    }

    /// One that takes up the finished work `own` again, at `head`.
    pub(super) fn reopening(
        id: u64,
        item: u32,
        base: Commit,
        [own, head]: [Commit; 2],
        conflicts: Vec<String>,
    ) -> Self {
        Self { id, item, has_work: true, base, merge: Some(head.clone()), ..Self::default() }.on([own, head], conflicts)
    }

    /// The same, on the outcome of merging `own` with other commits.
    pub(super) fn on(mut self, [own, head]: [Commit; 2], conflicts: Vec<String>) -> Self {
        self.merges.push(Merge { own, merged: head.clone(), conflicts: conflicts.clone() });
        Self { judged: head.clone(), conflicted: head.clone(), head, conflicts, refused: Vec::new(), ..self }
    }

    pub(crate) fn was_contested(&self, path: &String) -> bool {
        self.merges.iter().any(|it| it.conflicts.contains(path))
    }

    pub(super) fn count(&mut self, turn: &CycleResult) {
        self.streaks = if turn.unpaid.is_some() { Streaks::default() } else { self.streaks.after(turn) };
        self.attempts = self.attempts_after(turn);
        self.attempts.drain(..self.attempts.len().saturating_sub(WORKLOG_ENTRIES));
        turn.assessment.iter().filter(|it| it.claimed && turn.unpaid.is_none()).for_each(|it| self.keep_if_refused(it));
        if let Some(claim) = turn.assessment.as_ref().filter(|it| it.claimed) {
            self.objection = (!claim.accepts()).then(|| turn.verified());
        }
        self.was_rewound |= turn.assessment.iter().flat_map(Assessment::findings).any(|it| it.title == Self::REWOUND);
        self.hearings += u32::from(turn.proposal().is_some());
        self.judged = self.head.clone();
        let is_accepted = turn.assessment.as_ref().is_some_and(Assessment::accepts);
        if is_accepted || self.left_out.iter().all(|finding| finding.weight == Weight::Note) {
            self.conflicts.clear();
        }
        if turn.is_idle() {
            return;
        }
        let summary = turn.report.as_ref().map(|report| text::one_line(&report.summary, 500)).unwrap_or_default();
        let entry =
            format!("Cycle {}. Claimed: {}. Verified: {}. {summary}", turn.cycle, turn.claimed(), turn.verified());
        self.worklog.push_back(entry);
        self.worklog.drain(..self.worklog.len().saturating_sub(WORKLOG_ENTRIES));
    }
}
