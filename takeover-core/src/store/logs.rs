//! Where an invocation leaves its prompt, its output and its spend so far.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::{OrLog, Result, Spend, files};
use crate::model::Call;

/// Every note of spend is as long as this, so that one write replaces the last.
const NOTE_LENGTH: usize = 256;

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
        files::read_json(&self.spend_path())
    }

    /// Takes the room for its figures beforehand, so that they can be noted on a disk that has since filled.
    pub(crate) fn prepare(&self) -> Result<()> {
        files::replace(&self.spend_path(), format!("{:NOTE_LENGTH$}", "null"))
    }

    fn spend_path(&self) -> PathBuf {
        self.0.join("spend.json")
    }

    pub(crate) fn note(&self, spend: Spend) {
        let (path, note) = (self.spend_path(), format!("{:NOTE_LENGTH$}", serde_json::json!(spend).to_string()));
        let file = files::open_in_place(&path);
        file.and_then(|mut file| file.write_all(note.as_bytes())).or_log("noting spend");
        files::sync_soon(path);
    }
}
