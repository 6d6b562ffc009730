//! Keeps blocking work off the runtime's thread, which also watches budgets and the owner's stop.

use std::sync::Arc;

/// Runs `work` where it may block. If this future is dropped, the work still runs to its end.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Blocking work on one set of folders, a piece at a time, so that a piece which was given up on is over before the next.
#[derive(Clone, Default)]
pub(crate) struct Chores(Arc<tokio::sync::Mutex<()>>);

impl Chores {
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let turn = self.0.clone().lock_owned().await;
        off_thread(move || (work(), turn).0).await
    }

    pub(crate) async fn remove(&self, path: impl Into<std::path::PathBuf>) -> super::Result<()> {
        let path = path.into();
        self.run(move || super::files::remove(&path)).await
    }
}
