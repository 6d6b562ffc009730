//! What a verifier is asked about.

use crate::model::{Commit, Criterion, Decision, Evidence, Finding, Item, Probe, Weight};

/// Why verifiers are being asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Occasion {
    /// No money has been spent yet, and the candidate is the base.
    Baseline,
    /// The worker has not finished.
    Progress,
    /// The worker says that it is done.
    Claim,
    /// The worker has not finished an item of a plan, and proposes that the plan should change.
    Proposal,
    /// The base was accepted, and the candidate is meant to do the same more simply. If it is refused, it is dropped.
    Simplification,
    /// Accepted work was merged with other work, without a conflict.
    Merge,
}

impl Occasion {
    /// Whether the candidate will be accepted unless a verifier objects.
    pub fn is_claim(self) -> bool {
        matches!(self, Self::Claim | Self::Simplification | Self::Merge)
    }
}

/// What a verifier is asked about. It holds nothing of the worker's own account but its proposal and its questions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// What was to be done.
    pub item: String,
    /// What must be true when it is.
    pub criteria: Vec<String>,
    /// What the owner has added since, which outranks the rest.
    pub owners_orders: Vec<String>,
    /// What checks and reviewers have reported on its pull request. It is evidence, and no order.
    pub feedback: Vec<String>,
    /// What was decided on the owner's behalf, which the worker was told to follow.
    pub decisions: Vec<Decision>,
    /// Where the item began.
    pub base: Commit,
    /// The work.
    pub candidate: Commit,
    /// The verified work that the item has reopened, merged with the base. It may have conflict markers.
    pub reopened: Option<Commit>,
    /// The same without what others have pushed to its pull request, if the item takes that in.
    pub before_the_push: Option<Commit>,
    /// For a pull request, the verified work on the present base, and the tests that proved it. Others may not skip or break those.
    pub proved: Option<(Commit, Vec<String>)>,
    /// The item's latest claims that were refused with a failing test.
    pub refused: Vec<Commit>,
    /// The item's latest work that reviewers refused, and why.
    pub last_refusal: Option<(Commit, String)>,
    /// Why verifiers are being asked.
    pub occasion: Occasion,
    /// What earlier verifiers found, and nobody has excused.
    pub findings: Vec<Finding>,
    /// What earlier verifiers found in its favour.
    pub evidence: Evidence,
    /// The probes of earlier claims, which must pass again.
    pub probes: Vec<Probe>,
    /// The worker's plea, if it made one. It is an interested party's.
    pub proposal: String,
    /// The plan that the item belongs to, if it does.
    pub plan: Option<PlanOutline>,
}

/// A plan, as a verifier sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanOutline {
    /// What the plan is for.
    pub goal: String,
    /// All of its items.
    pub items: Vec<Item>,
    /// The number of the item in hand.
    pub current: u32,
    /// No other item is left to work.
    pub is_last: bool,
    /// Every item is done, and it is the plan as a whole that is examined. The change is what was added for that.
    pub is_whole: bool,
    /// The commit that the run started from.
    pub start: Commit,
    /// The paths of the plan and its decisions, which are the supervisor's and may quote the worker.
    pub records: Vec<String>,
}

impl Change {
    /// A claim that `candidate` does `item`.
    pub fn new(item: impl Into<String>, base: Commit, candidate: Commit) -> Self {
        Self {
            item: item.into(),
            criteria: Vec::new(),
            owners_orders: Vec::new(),
            feedback: Vec::new(),
            decisions: Vec::new(),
            base,
            candidate,
            reopened: None,
            before_the_push: None,
            proved: None,
            refused: Vec::new(),
            last_refusal: None,
            occasion: Occasion::Claim,
            findings: Vec::new(),
            evidence: Evidence::default(),
            probes: Vec::new(),
            proposal: String::new(),
            plan: None,
        }
    }

    /// Whether it is a claim whose acceptance finishes the work, as that of one item in a plan does not.
    pub fn is_final(&self) -> bool {
        self.occasion.is_claim() && self.plan.as_ref().is_none_or(|plan| plan.is_whole)
    }

    /// Whether an earlier verifier has found something that blocks it.
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.weight == Weight::Blocking)
    }

    /// Where the work that is judged began: the base, or for a whole plan the run's.
    pub fn start(&self) -> &Commit {
        self.plan.as_ref().filter(|plan| plan.is_whole).map_or(&self.base, |plan| &plan.start)
    }

    /// The criteria, or with none, the item itself.
    pub fn asked(&self) -> &[String] {
        if self.criteria.is_empty() { std::slice::from_ref(&self.item) } else { &self.criteria }
    }

    /// Each of those, with what `evidence` proves of it.
    pub fn proofs(&self, evidence: &Evidence) -> Vec<Criterion> {
        (1..).zip(self.asked()).map(|(number, it)| evidence.criterion(number, it, *it == self.item)).collect()
    }
}
