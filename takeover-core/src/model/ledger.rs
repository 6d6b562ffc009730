//! What is promised by whatever keeps a run's events.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use crate::base::{Result, Spend};
use crate::model::{Budget, Record};

/// The durable, ordered record of one run. Everything else is derived from it.
///
/// The supervisor and the owner's commands append to it at the same time, perhaps from different processes, so
/// `append` must compare and write in one step.
///
/// For an outage, return [`Error::could_not_run`](crate::Error::could_not_run), which is tried again for 40 seconds. Any
/// other error is tried again only for a moment.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Ledger: Send + Sync {
    /// Appends `records` if the ledger holds exactly `expected_seq` records, and returns whether it did.
    /// Once this returns `true`, they must survive a crash.
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool>;

    /// The records from number `seq` on, counting from 0. The supervisor calls this several times a second.
    async fn read_from(&self, seq: u64) -> Result<Vec<Record>>;

    /// The right to supervise the run, or `None` if another holds it. It must lapse when its holder dies.
    async fn lease(&self) -> Result<Option<Lease>>;

    /// Whether anyone holds the lease.
    async fn is_leased(&self) -> Result<bool>;

    /// For a ledger whose run may go on elsewhere if this machine is lost. It is told what the agent in flight has
    /// spent, before that starts and as the figure grows, and returns what another machine would then book for it.
    /// The agent is held to that, and an error ends it.
    async fn cover(&self, _spent: Spend) -> Result<Budget> {
        Ok(Budget::default())
    }

    /// For the same kind of ledger. It is called just before work is pushed, and fails if the run has gone elsewhere.
    async fn secure(&self) -> Result<()> {
        Ok(())
    }
}

/// Keeps the ledger of every run. Give one to [`Host::store`](crate::Host::store), and loops, fleets, reports and delivery
/// all use it. A run is named by the top of its repository and its id.
#[async_trait]
pub trait Store: Send + Sync {
    /// A handle on a run's ledger, which is empty if there is no such run. It must not block.
    fn open(&self, repository: &Path, run: &str) -> Arc<dyn Ledger>;

    /// Deletes a run's ledger, if there is one.
    async fn remove(&self, repository: &Path, run: &str) -> Result<()>;
}

/// The right to supervise a run, until it is dropped.
pub struct Lease {
    _guard: Box<dyn Send + Sync>,
}

impl Lease {
    /// A lease that is given up by dropping `guard`.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}
