//! The judges of the work, and what they say of it.

mod assessment;
mod finding;
mod terms;
mod verdict;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use assessment::{Assessment, Check};
pub use finding::{Excuse, Finding, Weight};
pub use terms::Terms;
pub use verdict::{Measurement, Replan, TestCounts, Verdict};

use crate::{Commit, Context, Decision, Item, Result};

/// Decides whether a change is acceptable. Work is done only when the worker claims so and every verifier accepts.
///
/// A verifier judges the whole change from [`Change::base`], never the work copy. It spawns and spends only through
/// the [`Context`], and passes the context's errors up with `?`. When it cannot tell, it returns
/// [`Error::could_not_run`](crate::Error::could_not_run): an empty verdict is an approval.
///
/// A closure from `&Change` to [`Verdict`] is a verifier too.
#[async_trait]
pub trait Verifier: Send + Sync {
    /// Names it in the journal. A run cannot be resumed without a verifier of each name that it had, so override this
    /// if the type might be renamed.
    fn name(&self) -> String {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or(path).into()
    }

    /// When it runs.
    fn stage(&self) -> Stage {
        Stage::Gate
    }

    /// Whether it has anything to say on this occasion. Not being due is the same as accepting. Whatever this says, only
    /// the first stage runs while a finding blocks, other than to hear a proposal.
    fn is_due(&self, change: &Change) -> bool {
        self.stage() == Stage::Gate || change.occasion.is_claim()
    }

    /// Commands that agents are told about, and may run themselves.
    fn commands(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whatever else it would take to build it again. This goes in the journal and in receipts, so it must hold no secret.
    fn settings(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Examines the change.
    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict>;
}

#[async_trait]
impl<F: Fn(&Change) -> Verdict + Send + Sync> Verifier for F {
    async fn verify(&self, change: &Change, _: &Context) -> Result<Verdict> {
        Ok(self(change))
    }
}

/// When a verifier runs. Cheap ones go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// On every occasion, though not twice in a row on the same commits and occasion.
    Gate,
    /// On a claim of done that nothing blocks, once for each tree.
    Claim,
    /// Last, on every claim of done that nothing blocks. It may ask a model, so its verdict is never reused.
    Review,
}

/// A verifier as the journal knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VerifierInfo {
    /// See [`Verifier::name`].
    pub name: String,
    /// See [`Verifier::commands`].
    pub commands: Vec<String>,
    /// See [`Verifier::settings`].
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub settings: serde_json::Value,
}

impl VerifierInfo {
    pub(crate) fn of(verifier: &dyn Verifier) -> Self {
        Self { name: verifier.name(), commands: verifier.commands(), settings: verifier.settings() }
    }
}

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
    /// What was decided on the owner's behalf, which the worker was told to follow.
    pub decisions: Vec<Decision>,
    /// Where the item began.
    pub base: Commit,
    /// The work.
    pub candidate: Commit,
    /// Why verifiers are being asked.
    pub occasion: Occasion,
    /// What earlier verifiers found, and nobody has excused.
    pub findings: Vec<Finding>,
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
            decisions: Vec::new(),
            base,
            candidate,
            occasion: Occasion::Claim,
            findings: Vec::new(),
            proposal: String::new(),
            plan: None,
        }
    }
}
