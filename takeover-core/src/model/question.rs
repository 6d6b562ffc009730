//! The worker's questions, and what becomes of them. The comments on a question are also the schema that the model reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text;

/// Questions and their answers are repeated in every order.
const LONGEST_TEXT: usize = 4000;

/// A decision that someone else must make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// The question, complete enough to answer without other context.
    pub question: String,
    /// What you would do, and why.
    #[serde(default)]
    pub recommendation: String,
    /// What is at stake.
    #[serde(default)]
    pub kind: QuestionKind,
}

impl Question {
    /// A routine question.
    pub fn new(question: impl Into<String>, recommendation: impl Into<String>) -> Self {
        Self { question: question.into(), recommendation: recommendation.into(), kind: QuestionKind::Routine }
    }

    pub(crate) fn clipped(self) -> Self {
        let [question, recommendation] =
            [self.question, self.recommendation].map(|it| text::clipped(&it, LONGEST_TEXT));
        Self { question, recommendation, ..self }
    }

    /// Whether the two differ only in case, spacing and punctuation.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        text::words(&self.question) == text::words(&other.question)
    }
}

/// What is at stake in a question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QuestionKind {
    /// A technical choice that can be undone.
    #[default]
    Routine,
    /// Releasing, publishing or deploying.
    Ship,
    /// Spending money.
    Spend,
    /// Licences, contracts or personal data.
    Legal,
    /// Keys, passwords or accounts.
    Credentials,
    /// Something that cannot be undone.
    Irreversible,
    /// Work that the task does not cover.
    OutOfScope,
}

/// What became of a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ruling {
    /// It is answered.
    Decide {
        /// What the worker is told.
        answer: String,
        /// Why.
        reason: String,
    },
    /// It waits for the owner.
    Park {
        /// Why.
        reason: String,
    },
}

impl Ruling {
    pub(crate) fn clipped(self) -> Self {
        let clip = |words: String| text::clipped(&words, LONGEST_TEXT);
        match self {
            Self::Decide { answer, reason } => Self::Decide { answer: clip(answer), reason: clip(reason) },
            Self::Park { reason } => Self::Park { reason: clip(reason) },
        }
    }
}

/// A question that the authority answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The question.
    pub question: Question,
    /// The answer.
    pub answer: String,
    /// Why.
    pub reason: String,
}
