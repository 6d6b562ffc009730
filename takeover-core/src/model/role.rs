//! The parts that agents play.

use serde::{Deserialize, Serialize};
use strum::Display;

/// The part that an agent plays in one invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    /// Does the work.
    Worker,
    /// Makes accepted work simpler.
    Simplifier,
    /// Turns a brief into a plan. It may only read.
    Planner,
    /// Finds out how a project is set up and tested. It may read and run commands.
    Explorer,
    /// Answers a question, with no tools.
    Operator,
    /// Tries to refute a change. It may read and run commands.
    RedCell,
    /// Rules on a change. It may only read.
    Judge,
}

impl Role {
    /// Every role.
    pub const ALL: &[Self] =
        &[Self::Worker, Self::Simplifier, Self::Planner, Self::Explorer, Self::Operator, Self::RedCell, Self::Judge];

    /// Whether its edits are the point, so that it works in the work copy under the project's instructions.
    pub fn edits(self) -> bool {
        matches!(self, Self::Worker | Self::Simplifier)
    }
}
