//! What is promised by whatever keeps a run's events.

use async_trait::async_trait;

use crate::base::Result;
use crate::model::Record;

/// The durable, ordered record of one run. Everything else is derived from it.
///
/// The supervisor and the owner's commands append to it at the same time, perhaps from different processes, so
/// `append` must compare and write in one step.
#[async_trait]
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
