//! The ways in which an invocation falls short, and the one policy for each.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Brake, Error, Timestamp};

/// Why an invocation fell short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// It spent its budget. The cycle counts, and its work is kept.
    OutOfBudget,
    /// It took too long. The cycle counts, and its work is kept.
    TimedOut {
        /// Which limit it met.
        detail: String,
    },
    /// It was stopped, or its supervisor died.
    Cancelled,
    /// The machine slept under it. It is tried again.
    Suspended,
    /// The API is overloaded or out of reach. It is tried again after a pause.
    Unreachable {
        /// What the agent said.
        detail: String,
    },
    /// The agent's program died. It is tried again, three times in a row at most.
    Crashed {
        /// What it said last.
        detail: String,
    },
    /// A usage limit is reached. It is tried again at the reset.
    UsageLimit {
        /// When the limit lifts, if that is known.
        resets_at: Option<Timestamp>,
    },
    /// A subscription moved on to paid overage, which was not allowed. This is a brake.
    Overage,
    /// The conversation to continue is gone. A fresh one is begun.
    ConversationLost,
    /// The conversation no longer fits in the model's context. A fresh one is begun.
    ContextOverflow,
    /// Only the owner can help: a bad login, no credit, a refusal on policy. The run ends at once.
    Fatal {
        /// What is wrong.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped => Self::Cancelled,
            Error::CouldNotRun { reason, .. } => Self::Unreachable { detail: reason },
            _ => Self::Fatal { problem: error.to_string(), remedy: error.remedy().unwrap_or_default().into() },
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfBudget => f.write_str("the budget ran out"),
            Self::TimedOut { detail } | Self::Fatal { problem: detail, .. } => f.write_str(detail),
            Self::Cancelled => f.write_str("the run was interrupted"),
            Self::Suspended => f.write_str("the machine was suspended"),
            Self::Unreachable { detail } => write!(f, "the model could not be reached: {detail}"),
            Self::Crashed { detail } => write!(f, "the agent's program died: {detail}"),
            Self::UsageLimit { .. } => f.write_str("a usage limit is reached"),
            Self::Overage => Brake::Overage.fmt(f),
            Self::ConversationLost => f.write_str("the conversation could not be resumed"),
            Self::ContextOverflow => f.write_str("the conversation outgrew the model's context"),
        }
    }
}
