//! Ledgers at the far end of a line that can be slow, drop replies, or go down.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use takeover_core::{Error, Lease, Ledger, MemoryStore, Record, Result, Store, async_trait};

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// Each call takes this long.
    Slow(Duration),
    /// Calls are refused.
    Broken,
    /// Calls are refused as an outage, which is tried for longer.
    Unreachable,
    /// Records are stored, and the replies are lost.
    LosesReplies,
}

#[derive(Clone, Default)]
pub(super) struct Line {
    pub(super) store: MemoryStore,
    /// What is wrong, and for how many more calls.
    fault: Arc<Mutex<Option<(Fault, u32)>>>,
}

impl Line {
    pub(super) fn set(&self, fault: Option<(Fault, u32)>) {
        *self.fault.lock().unwrap() = fault;
    }

    /// How long a supervisor may go without hearing its owner, by the tries that the ledger's contract names.
    pub(super) fn delay(&self) -> Duration {
        Duration::from_secs(if self.fault.lock().unwrap().is_some() { 240 } else { 0 })
    }

    /// Returns whether the reply will be lost.
    async fn call(&self, is_append: bool) -> Result<bool> {
        let fault = self.fault.lock().unwrap().as_mut().and_then(|(fault, calls)| {
            let applies = *calls > 0 && (is_append || !matches!(fault, Fault::LosesReplies));
            *calls -= u32::from(applies);
            applies.then_some(*fault)
        });
        match fault {
            Some(Fault::Slow(delay)) => tokio::time::sleep(delay).await,
            Some(Fault::Broken) => return Err(Error::fault("the ledger is broken", "")),
            Some(Fault::Unreachable) => return Err(Error::could_not_run("the ledger is out of reach")),
            Some(Fault::LosesReplies) | None => {}
        }
        Ok(matches!(fault, Some(Fault::LosesReplies)))
    }
}

#[async_trait]
impl Store for Line {
    fn open(&self, repository: &Path, run: &str) -> Arc<dyn Ledger> {
        Arc::new(Remote(self.store.open(repository, run), self.clone()))
    }

    async fn remove(&self, repository: &Path, run: &str) -> Result<()> {
        self.store.remove(repository, run).await
    }
}

struct Remote(Arc<dyn Ledger>, Line);

#[async_trait]
impl Ledger for Remote {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        let (is_lost, is_in) = (self.1.call(true).await?, self.0.append(expected_seq, records).await?);
        if is_lost { Err(Error::fault("the reply was lost", "")) } else { Ok(is_in) }
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        self.1.call(false).await?;
        self.0.read_from(seq).await
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        self.0.lease().await
    }

    async fn is_leased(&self) -> Result<bool> {
        self.0.is_leased().await
    }
}
