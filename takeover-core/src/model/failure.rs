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
    /// The API rejected something in the conversation, and would do so again. A fresh one is begun.
    #[strum(to_string = "the API rejected the request: {detail}")]
    Rejected {
        /// What the API said.
        detail: String,
    },
    /// A content filter stopped it. The item waits for the owner.
    #[strum(to_string = "a content filter stopped it: {detail}")]
    Filtered {
        /// What the API said.
        detail: String,
    },
    /// The model refused on grounds of policy. A plan's item waits for the owner, and any other work fails.
    #[strum(to_string = "the model refused on grounds of policy: {detail}")]
    Refused {
        /// What it said.
        detail: String,
    },
    /// Only the owner can help: a bad login, no credit. The run ends at once.
    #[strum(to_string = "{problem}")]
    Fatal {
        /// What is wrong.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
}

impl Failure {
    /// Whether it is about what was asked, so that the same item would meet it again.
    pub(crate) fn is_about_the_item(&self) -> bool {
        matches!(self, Self::Filtered { .. } | Self::Refused { .. })
    }

    /// Whether it leaves out what the API said, which then has to be told in a notice.
    pub(crate) fn has_no_words(&self) -> bool {
        matches!(self, Self::ContextOverflow | Self::UsageLimit { .. })
    }

    /// Whether the conversation is of no more use.
    pub(crate) fn ends_the_conversation(&self) -> bool {
        matches!(self, Self::ConversationLost | Self::ContextOverflow | Self::Rejected { .. })
            || self.is_about_the_item()
    }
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
