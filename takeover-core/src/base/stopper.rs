//! Calling work off.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::base::{Error, Result};

/// How long code that is not ours gets to return after a stop, before it is dropped.
pub(crate) const WIND_DOWN: Duration = Duration::from_secs(3);

/// Stops a run, or whatever else it was given to, from another task, as Ctrl-C would. Clones stop the same things.
#[derive(Clone, Debug, Default)]
pub struct Stopper(CancellationToken);

impl Stopper {
    /// Ends the work now. What was done and spent is kept.
    pub fn stop(&self) {
        self.0.cancel();
    }

    /// One that stops when this does, and that can be stopped without stopping this.
    #[must_use]
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    /// Whether it has been stopped.
    pub fn is_stopped(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Resolves when it is stopped.
    pub async fn stopped(&self) {
        self.0.cancelled().await;
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_stopped() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Awaits `work`, but for no more than `grace` after a stop.
    pub async fn within<T>(&self, grace: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let overdue = async {
            self.stopped().await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            result = work => result,
            () = overdue => Err(Error::Stopped),
        }
    }
}
