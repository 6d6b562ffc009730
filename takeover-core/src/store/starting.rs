//! Runs that are on their way to having a supervisor, which a stop must not miss.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::{Error, OrLog, Result, files};
use crate::store::Runs;

/// Stands for a run that has no supervisor yet, until it is dropped.
#[must_use]
pub struct Starting {
    _lock: Option<fs::File>,
}

impl Runs {
    /// Says that a run is about to start or resume, so that [`await_starts`](Self::await_starts) waits for it. Drop the
    /// result once the run has its supervisor.
    pub fn starting(&self) -> Starting {
        Starting { _lock: files::share(&self.starting_lock()).or_log("announcing a start") }
    }

    fn starting_lock(&self) -> PathBuf {
        self.repository.kept_folder().join("starting")
    }

    /// Waits until every run that is [starting](Self::starting) has its supervisor, or has been refused.
    pub async fn await_starts(&self, patience: Duration) -> Result<()> {
        let began = std::time::Instant::now();
        while files::is_shared(&self.starting_lock()) {
            if began.elapsed() > patience {
                return Err(Error::fault(
                    "a run is still starting here",
                    "Try again, or interrupt the command that starts it.",
                ));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}
