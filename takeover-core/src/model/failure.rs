//! The ways in which an invocation falls short, and the one policy for each.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::base::{Error, Timestamp};

/// Why an invocation fell short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// It spent its budget. The cycle counts, and its work is kept.
    #[strum(to_string = "the budget ran out")]
    OutOfBudget,
    /// It took too long. The cycle counts, and its work is kept.
    #[strum(to_string = "{detail}")]
    TimedOut {
        /// Which limit it met.
        detail: String,
    },
    /// It was stopped, or its supervisor died.
    #[strum(to_string = "the run was interrupted")]
    Cancelled,
    /// The machine slept under it. It is tried again.
    #[strum(to_string = "the machine was suspended")]
    Suspended,
    /// The API is overloaded or out of reach. It is tried again after a pause.
    #[strum(to_string = "the model could not be reached: {detail}")]
    Unreachable {
        /// What the agent said.
        detail: String,
    },
    /// The agent's program died. It is tried again, three times in a row at most.
    #[strum(to_string = "the agent's program died: {detail}")]
    Crashed {
        /// What it said last.
        detail: String,
    },
    /// A usage limit is reached. It is tried again at the reset.
    #[strum(to_string = "a usage limit is reached")]
    UsageLimit {
        /// When the limit lifts, if that is known.
        resets_at: Option<Timestamp>,
    },
    /// A subscription moved on to paid overage, which was not allowed. This is a brake.
    #[strum(to_string = "the subscription has moved on to paid overage")]
    Overage,
    /// The conversation to continue is gone. A fresh one is begun.
    #[strum(to_string = "the conversation could not be resumed")]
    ConversationLost,
    /// The conversation no longer fits in the model's context. A fresh one is begun.
    #[strum(to_string = "the conversation outgrew the model's context")]
    ContextOverflow,
    /// Only the owner can help: a bad login, no credit, a refusal on policy. The run ends at once.
    #[strum(to_string = "{problem}")]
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
