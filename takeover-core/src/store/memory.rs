//! A ledger that lives as long as its process.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;

use crate::base::Result;
use crate::model::{Lease, Ledger, Record};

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
