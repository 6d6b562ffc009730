//! Who answers the worker's questions while the owner is away.

use async_trait::async_trait;

use crate::base::Result;
use crate::model::{Question, Ruling};
use crate::runtime::Context;

/// Decides a question in the owner's place, or parks it for them.
///
/// The charter and earlier rulings are in [`Context::state`]. A question that was asked before is not asked again.
/// When in doubt, park: the worker is told to work around it.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Authority: Send + Sync {
    /// Rules on one question.
    async fn rule(&self, question: &Question, context: &Context) -> Result<Ruling>;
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
