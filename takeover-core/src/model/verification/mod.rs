//! What verifiers are asked, and what they say.

mod assessment;
mod change;
mod finding;
mod grouping;
mod proof;
mod verdict;

pub use assessment::{Assessment, Check};
pub use change::{Change, Occasion, PlanOutline};
pub use finding::{Excuse, Finding, Weight};
pub(crate) use grouping::grouped;
pub use proof::{Criterion, Evidence, Judgement, Probe, Proof};
use serde::{Deserialize, Serialize};
pub use verdict::{Measurement, Replan, TestCounts, Verdict};

/// When a verifier runs. Cheap ones go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// On every occasion, though not twice in a row on the same commits and occasion.
    Gate,
    /// On a claim of done that nothing blocks, once for each tree.
    Claim,
    /// On such a claim that may yet be accepted, at the same time as the review, which does not see its findings.
    Cold,
    /// Last, on every claim of done that nothing blocks. It may ask a model, so its verdict is never reused.
    Review,
}

/// A verifier as the journal knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VerifierInfo {
    /// See [`Verifier::name`](crate::Verifier::name).
    pub name: String,
    /// See [`Verifier::commands`](crate::Verifier::commands).
    pub commands: Vec<String>,
    /// See [`Verifier::settings`](crate::Verifier::settings).
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub settings: serde_json::Value,
    /// A digest of [`Verifier::fingerprint`](crate::Verifier::fingerprint). Format 1 has none, and nor has a receipt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

impl VerifierInfo {
    /// The first of `wanted` that has no counterpart of its own `among` these.
    pub(crate) fn first_missing<'a>(wanted: &'a [Self], among: &[Self]) -> Option<&'a Self> {
        let mut unmatched: Vec<_> = among.iter().collect();
        wanted
            .iter()
            .find(|one| unmatched.iter().position(|other| one.is(other)).map(|at| unmatched.remove(at)).is_none())
    }

    pub(crate) fn are_same(these: &[Self], those: &[Self]) -> bool {
        these.len() == those.len() && Self::first_missing(these, those).is_none()
    }

    fn is(&self, other: &Self) -> bool {
        let differs =
            self.fingerprint.as_ref().zip(other.fingerprint.as_ref()).is_some_and(|(ours, theirs)| ours != theirs);
        (&self.name, &self.commands, &self.settings) == (&other.name, &other.commands, &other.settings) && !differs
    }
}
