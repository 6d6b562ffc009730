//! Where an invocation leaves its prompt, its output and its spend so far.

use std::path::{Path, PathBuf};

use crate::base::{OrLog, Spend, files};
use crate::model::Call;

/// One invocation's folder in a run's records.
pub(crate) struct CallLogs(pub(crate) PathBuf);

impl CallLogs {
    pub(crate) fn of(call: &Call, cycles: &Path) -> Self {
        Self(cycles.join(format!("{:04}/{}-{}", call.cycle, call.number, call.role)))
    }

    pub(crate) fn stream(&self) -> PathBuf {
        self.0.join("stream.jsonl")
    }

    /// The last figure that it gave for its spend.
    pub(crate) fn spend(&self) -> Option<Spend> {
        files::read_json(&self.0.join("spend.json"))
    }

    /// If the disk is full, the next record fails, and that is reported.
    pub(crate) fn note(&self, spend: Spend) {
        let path = self.0.join("spend.json");
        files::replace(&path, serde_json::json!(spend).to_string()).or_log("noting spend");
        // It is called from the runtime's thread, which must not wait for the disk.
        let sync = move || path.ancestors().take(2).try_for_each(|path| std::fs::File::open(path)?.sync_all());
        std::thread::Builder::new().spawn(sync).or_log("syncing spend");
    }
}
