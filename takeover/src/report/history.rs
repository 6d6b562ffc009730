//! What the report takes from a run's records.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use takeover_core::text::clipped;
use takeover_core::{
    Assessment, Commit, CycleResult, Event, Finding, Measurement, Next, Record, Request, Result, Role, Settlement,
    Spend, State, Unpaid, Usd, Weight,
};

use super::wording::outcome;

const FINDINGS_PER_CYCLE: usize = 30;
/// A gate's output is kept for this many of the latest cycles, so that a long run's page stays small.
const CYCLES_IN_DETAIL: usize = 30;

#[derive(Default)]
pub struct History {
    pub baseline: Vec<String>,
    pub cycles: Vec<Cycle>,
    /// Suspect findings that were let pass in accepted work.
    pub excuses: Vec<Found>,
    /// The verifiers' notes on files and tests in accepted work.
    pub notes: BTreeSet<String>,
    /// What the worker made that is no part of the work, as of its claims that were accepted or were its last.
    pub left_behind: BTreeSet<String>,
    /// The worker's own summaries of accepted work.
    pub accounts: Vec<String>,
    pub denials: BTreeSet<String>,
    pub orders: Vec<String>,
    pub notices: Vec<String>,
    pub by_role: BTreeMap<Role, Spend>,
    /// Passed, failed and skipped: at the baseline, and after each cycle that counted any.
    pub tests: Vec<(u32, [u32; 3])>,
    /// The total after each invocation.
    pub spend: Vec<Usd>,
    /// The judge's, in the cycle in hand.
    rulings: Vec<String>,
}

/// One cycle: what was claimed, and what was found.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Cycle {
    /// Its number.
    pub cycle: u32,
    /// What it was for.
    pub kind: CycleKind,
    /// The item that it worked on.
    pub item: u32,
    /// Its work was accepted.
    pub accepted: bool,
    /// Its claim of done was refused.
    pub refused: bool,
    /// The first 30 findings.
    pub findings: Vec<Found>,
    /// What it cost.
    pub spent_usd: f64,
    claimed: String,
    verified: String,
    outcome: &'static str,
    summary: String,
    gates: Vec<String>,
    /// The log of each of those.
    logs: Vec<Option<String>>,
    #[serde(skip)]
    pub(super) commit: Commit,
    findings_left_out: usize,
    rulings: Vec<String>,
}

/// What a cycle was for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CycleKind {
    /// The goal, or an item.
    Work,
    /// Simplifying an item that was accepted.
    Simplifying,
    /// Verifying a merge with a fleet's work.
    Merge,
    /// Verifying a plan as a whole.
    Closing,
    /// Verifying a claim again after the owner's excuse.
    Excused,
}

/// A finding, and what became of it.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// How much it weighs.
    pub weight: Weight,
    /// What was found, and where.
    pub title: String,
    /// Why it was let pass, if it was.
    pub excuse: Option<String>,
    /// The file that it is about.
    pub path: Option<String>,
    /// The line in that.
    pub line: Option<u32>,
    detail: String,
}

impl History {
    pub fn of(records: &[Record]) -> Result<Self> {
        let mut this = Self::default();
        State::replay_with(records, |record, state| this.take_in(&record.event, state))?;
        let older = this.cycles.iter_mut().rev().skip(CYCLES_IN_DETAIL);
        older.flat_map(|cycle| &mut cycle.findings).for_each(|found| found.detail.clear());
        Ok(this)
    }

    fn take_in(&mut self, event: &Event, state: &State) {
        match event {
            Event::Baselined { assessment, .. } => {
                // One that is taken again, for other gates, is of the work so far.
                if state.cycles == 0 {
                    self.baseline = assessment.measurements().map(Measurement::to_string).collect();
                }
                self.count_tests(state.cycles, assessment);
            }
            Event::Settled(Settlement { role, spend, reply, .. }) => {
                *self.by_role.entry(*role).or_default() += *spend;
                self.spend.push(state.spend.usd);
                let ruling = reply.as_ref().filter(|_| *role == Role::Judge).and_then(|reply| {
                    Some(format!(
                        "{}: {}",
                        reply["verdict"].as_str()?.replace('_', " "),
                        clipped(reply["ruling"].as_str()?, 2000)
                    ))
                });
                self.rulings.extend(ruling);
            }
            Event::Concluded(conclusion) => {
                let turn =
                    state.last_turn.iter().filter(|turn| !turn.is_idle() && (turn.changed || !turn.is_simplifying));
                turn.for_each(|turn| self.conclude(turn, &conclusion.next, state));
            }
            Event::Requested { request: Request::Steer(order), .. } => self.orders.push(order.clone()),
            Event::Requested { request: Request::Answer { number, answer, .. }, .. } => {
                let asked = state.punchlist.iter().filter(|parked| parked.number == *number);
                self.orders.extend(asked.map(|parked| format!("{} {answer}", parked.question.question)));
            }
            Event::Noted { notice, .. } if !self.notices.contains(notice) => self.notices.push(notice.clone()),
            _ => {}
        }
    }

    fn conclude(&mut self, turn: &CycleResult, next: &Next, state: &State) {
        let Some(assessment) = &turn.assessment else { return };
        let accepted = matches!(next, Next::Accept { .. });
        let found = |finding: &Finding| Found {
            weight: finding.weight,
            title: finding.to_string(),
            path: finding.path.clone(),
            line: finding.line,
            detail: clipped(&finding.detail, 4000),
            excuse: assessment.excuse(finding).map(|excuse| excuse.reason.clone()),
        };
        self.excuses.extend(assessment.findings().filter(|it| accepted && assessment.excuse(it).is_some()).map(found));
        let notes = assessment.findings().filter(|it| accepted && it.weight == Weight::Note && it.path.is_some());
        self.notes.extend(notes.map(Finding::to_string));
        let lost = assessment.evidence().lost.into_iter().filter(|_| accepted);
        self.notes.extend(lost.map(|test| format!("the test {test} was renamed or removed")));
        if assessment.claimed && (accepted || *next != Next::Continue) {
            let own = assessment.checks.iter().filter(|check| check.verifier == "supervisor");
            let notes = own
                .flat_map(|check| &check.verdict.findings)
                .filter(|it| it.weight == Weight::Note && it.path.is_none());
            self.left_behind.extend(notes.flat_map(|note| note.detail.lines()).map(String::from));
        }
        let account = turn.report.iter().filter(|_| accepted && !turn.is_simplifying).map(|it| it.summary.clone());
        self.accounts.extend(account.filter(|it| !it.trim().is_empty()));
        self.denials.extend(turn.denials.iter().cloned());
        self.count_tests(turn.cycle, assessment);
        self.cycles.push(Cycle {
            cycle: turn.cycle,
            kind: match (turn.is_simplifying, turn.unpaid) {
                (true, _) => CycleKind::Simplifying,
                (_, Some(Unpaid::Merge)) => CycleKind::Merge,
                (_, Some(Unpaid::Closing)) => CycleKind::Closing,
                (_, Some(Unpaid::Excused)) => CycleKind::Excused,
                _ => CycleKind::Work,
            },
            item: turn.item,
            claimed: turn.claimed(),
            verified: turn.verified(),
            outcome: outcome(next, state),
            accepted,
            refused: assessment.claimed && !assessment.accepts(),
            summary: turn.report.as_ref().map(|report| clipped(&report.summary, 1000)).unwrap_or_default(),
            gates: assessment.measurements().map(Measurement::to_string).collect(),
            logs: assessment.measurements().map(|gate| gate.log.clone()).collect(),
            commit: assessment.commit.clone(),
            findings: assessment.findings().take(FINDINGS_PER_CYCLE).map(found).collect(),
            findings_left_out: assessment.findings().skip(FINDINGS_PER_CYCLE).count(),
            rulings: std::mem::take(&mut self.rulings),
            spent_usd: turn.spend.usd.as_f64(),
        });
    }

    fn count_tests(&mut self, cycle: u32, assessment: &Assessment) {
        let counts =
            assessment.measurements().filter_map(|gate| gate.tests).map(|it| [it.passed, it.failed, it.skipped]);
        let total = counts.reduce(|sum, more| [0, 1, 2].map(|kind| sum[kind].saturating_add(more[kind])));
        self.tests.extend(total.map(|total| (cycle, total)));
    }
}
