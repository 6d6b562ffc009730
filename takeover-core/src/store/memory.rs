//! Ledgers that live as long as their process.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;

use crate::base::Result;
use crate::model::{Lease, Ledger, Record, Store};

/// A ledger in memory. Clones share their records and their lease.
#[derive(Clone, Default)]
pub struct MemoryLedger {
    records: Arc<Mutex<Vec<Record>>>,
    lease: Arc<Mutex<()>>,
}

#[async_trait]
impl Ledger for MemoryLedger {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        let mut held = self.records.lock().await;
        let is_next = held.len() as u64 == expected_seq;
        if is_next {
            held.extend_from_slice(records);
        }
        Ok(is_next)
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        Ok(self.records.lock().await.iter().skip(seq as usize).cloned().collect())
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        Ok(self.lease.clone().try_lock_owned().ok().map(Lease::new))
    }

    async fn is_leased(&self) -> Result<bool> {
        Ok(self.lease.try_lock().is_err())
    }
}

/// A store in memory. Clones share their ledgers.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<parking_lot::Mutex<HashMap<(PathBuf, String), MemoryLedger>>>);

#[async_trait]
impl Store for MemoryStore {
    fn open(&self, repository: &Path, run: &str) -> Arc<dyn Ledger> {
        Arc::new(self.0.lock().entry((repository.into(), run.into())).or_default().clone())
    }

    async fn remove(&self, repository: &Path, run: &str) -> Result<()> {
        self.0.lock().remove(&(repository.into(), run.into()));
        Ok(())
    }
}
