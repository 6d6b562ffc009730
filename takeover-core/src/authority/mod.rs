//! Who answers the worker's questions while the owner is away.

mod operator;
mod rules;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use operator::Operator;
pub use rules::Rules;

use crate::{Context, Question, Result};

/// Decides a question in the owner's place, or parks it for them.
///
/// The charter and earlier rulings are in [`Context::state`]. A question that was asked before is not asked again.
/// When in doubt, park: the worker is told to work around it.
#[async_trait]
pub trait Authority: Send + Sync {
    /// Rules on one question.
    async fn rule(&self, question: &Question, context: &Context) -> Result<Ruling>;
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

/// Leaves every question to the owner, and never calls a model.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParkEverything;

#[async_trait]
impl Authority for ParkEverything {
    async fn rule(&self, _: &Question, _: &Context) -> Result<Ruling> {
        Ok(Ruling::Park { reason: "Every question is left to the owner.".into() })
    }
}
