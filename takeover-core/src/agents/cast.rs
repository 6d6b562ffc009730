//! Different agents in different roles.

use std::sync::Arc;

use async_trait::async_trait;

use crate::base::Result;
use crate::model::{Metering, Role};
use crate::runtime::{Fact, Invocation, Order, Outcome, Worker};
use crate::system::Repository;

/// A [`Worker`] that hands each role to the agent cast in it, so that one vendor's work is judged by another's.
///
/// ```
/// use takeover_core::{Cast, ClaudeCode, Codex, Role};
///
/// let cast = Cast::new(ClaudeCode::default()).with([Role::RedCell, Role::Judge], Codex::new("gpt-6.2-sol"));
/// ```
#[derive(Clone)]
pub struct Cast {
    lead: Arc<dyn Worker>,
    parts: Vec<(Role, Arc<dyn Worker>)>,
}

impl Cast {
    /// One agent in every role.
    pub fn new(lead: impl Worker + 'static) -> Self {
        Self { lead: Arc::new(lead), parts: Vec::new() }
    }

    /// Gives these roles to another agent.
    #[must_use]
    pub fn with(mut self, roles: impl IntoIterator<Item = Role>, agent: impl Worker + 'static) -> Self {
        let agent: Arc<dyn Worker> = Arc::new(agent);
        self.parts.extend(roles.into_iter().map(|role| (role, agent.clone())));
        self
    }

    fn playing(&self, role: Role) -> &Arc<dyn Worker> {
        self.parts.iter().rev().find(|(part, _)| *part == role).map_or(&self.lead, |(_, agent)| agent)
    }
}

#[async_trait]
impl Worker for Cast {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        self.playing(order.role).work(order, invocation).await
    }

    fn metering(&self, role: Role) -> Metering {
        self.playing(role).metering(role)
    }

    async fn recover(&self, invocation: &Invocation) -> Outcome {
        self.playing(invocation.role()).recover(invocation).await
    }

    /// Each agent is checked once, in the first of its roles.
    async fn preflight(&self, order: &Order, repository: &Repository) -> Result<Vec<Fact>> {
        let (mut facts, mut checked) = (Vec::new(), Vec::<&Arc<dyn Worker>>::new());
        for role in Role::ALL.iter().copied() {
            let agent = self.playing(role);
            if !checked.iter().any(|other| Arc::ptr_eq(other, agent)) {
                facts.extend(agent.preflight(&Order { role, ..order.clone() }, repository).await?);
                checked.push(agent);
            }
        }
        Ok(facts)
    }
}
