//! The parts that agents play.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The part that an agent plays in one invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Worker => "worker",
            Self::Simplifier => "simplifier",
            Self::Planner => "planner",
            Self::Explorer => "explorer",
            Self::Operator => "operator",
            Self::RedCell => "red-cell",
            Self::Judge => "judge",
        })
    }
}
