//! What verifiers are asked, and what they say.

mod assessment;
mod change;
mod finding;
mod verdict;

use serde::{Deserialize, Serialize};

pub use assessment::{Assessment, Check};
pub use change::{Change, Occasion, PlanOutline};
pub use finding::{Excuse, Finding, Weight};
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
}
