//! What verifiers and authorities are lent, so that nothing they spend or spawn escapes the ledger or the fence.

mod agents;
mod commands;
mod shared_budget;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub use commands::{CommandOutput, ExtraEnv};
pub(crate) use shared_budget::SharedBudget;

use crate::fence::{Caches, Confinement};
use crate::launcher::Launcher;
use crate::recorder::Recorder;
use crate::workspace::{GATES, Services, Workspace};
use crate::{Checkout, Commit, Error, Repository, Result, State, Worker, prompts};

/// How long code that is not ours gets to return after a stop, before it is dropped.
pub(crate) const WIND_DOWN: Duration = Duration::from_secs(3);

/// Everything that one supervised run has in hand.
pub(crate) struct RunResources {
    pub(crate) recorder: Recorder,
    pub(crate) workspace: Workspace,
    pub(crate) confinement: Confinement,
    pub(crate) services: Mutex<Services>,
    /// One invocation at a time, so that each is given what is truly left of the budget.
    worker: Mutex<Box<dyn Worker>>,
    pub(crate) logs: PathBuf,
    /// The budget that it shares with other runs, if it does.
    pub(crate) shared_budget: OnceLock<SharedBudget>,
    logs_written: AtomicU32,
}

impl RunResources {
    pub(crate) async fn open(
        recorder: Recorder,
        worker: Box<dyn Worker>,
        launcher: Launcher,
        repository: Repository,
        scratch: PathBuf,
        logs: PathBuf,
    ) -> Result<Arc<Self>> {
        let state @ State { settings, base, .. } = &recorder.read(State::clone);
        let workspace = Workspace::open(repository, scratch, settings.project.clone(), base, &launcher.host).await?;
        let surroundings = workspace.surroundings(state, &launcher.host).await?;
        let confinement =
            Confinement::new(launcher, settings, &workspace.repository, &workspace.root, surroundings).await?;
        let (services, shared_budget, logs_written) = Default::default();
        Ok(Arc::new(Self {
            recorder,
            workspace,
            confinement,
            services,
            worker: Mutex::new(worker),
            logs,
            shared_budget,
            logs_written,
        }))
    }
}

/// Checkouts, a fenced way to run a command, a metered way to ask a model, and cancellation.
#[derive(Clone)]
pub struct Context {
    pub(crate) resources: Arc<RunResources>,
    pub(crate) cancel: CancellationToken,
}

impl Context {
    pub(crate) fn new(resources: Arc<RunResources>, cancel: CancellationToken) -> Self {
        Self { resources, cancel }
    }

    /// A context that can be cancelled without cancelling this one.
    pub(crate) fn child(&self) -> Self {
        Self::new(self.resources.clone(), self.cancel.child_token())
    }

    pub(crate) fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Resolves when the run is being stopped.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Fails if the run is being stopped.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Awaits `work`, but not for long after a stop.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let overdue = async {
            self.cancelled().await;
            tokio::time::sleep(WIND_DOWN).await;
        };
        tokio::select! {
            biased;
            result = work => result,
            () = overdue => Err(Error::Stopped),
        }
    }

    /// Where the run stands.
    pub fn state(&self) -> State {
        self.resources.recorder.read(State::clone)
    }

    /// The owner's repository, which holds every snapshot.
    pub fn repository(&self) -> &Repository {
        &self.resources.workspace.repository
    }

    /// A file's contents in `commit`, by its path from the repository's root.
    pub async fn file(&self, commit: &Commit, path: &str) -> Result<Option<Vec<u8>>> {
        self.repository().file(commit, path).await
    }

    /// The gates' checkout, made clean at `commit`. No agent can write to it.
    pub async fn checkout(&self, commit: &Commit) -> Result<Checkout> {
        self.resources.workspace.checkout(GATES, Caches::Gates, commit, self).await
    }

    /// A checkout for held-out gates, made clean at `commit`. Only commands in it can read the fence's held-out paths,
    /// and those within the owner's checkout are copied to the same place in it.
    pub async fn held_out_checkout(&self, commit: &Commit) -> Result<Checkout> {
        let checkout = self.resources.workspace.checkout("held-out", Caches::HeldOut, commit, self).await?;
        for path in self.resources.confinement.fence.held_out.iter().map(|path| self.repository().locate(path)) {
            if let Ok(within) = path.strip_prefix(self.repository().root()) {
                crate::workspace::copy_in(&path, &checkout.root().join(within), checkout.root())?;
            }
        }
        Ok(checkout)
    }

    /// A checkout for agents to examine, made clean at `commit`. Nothing done there reaches a gate or the work.
    pub async fn scratch(&self, commit: &Commit) -> Result<Checkout> {
        self.resources.workspace.checkout("review", Caches::Agents, commit, self).await
    }

    /// Fills the template that the owner gave under `name`, or else `built_in`.
    ///
    /// Templates are Jinja. The filter `fenced` quotes text in a block that it cannot close, and `line` flattens it.
    pub fn prompt(&self, name: &str, built_in: &str, facts: &impl Serialize) -> Result<String> {
        let replacement = self.resources.recorder.read(|state| state.settings.prompts.get(name).cloned());
        prompts::render(name, replacement.as_deref().unwrap_or(built_in), facts)
    }

    /// Starts the project's services, and restarts any that is down.
    pub(crate) async fn ensure_services(&self) -> Result<()> {
        let services = self.resources.recorder.read(|state| state.settings.project.services.clone());
        self.resources.services.lock().await.ensure(&services, self).await
    }

    /// A new file among the current cycle's logs. The baseline is cycle 0.
    pub(crate) fn log_path(&self, kind: &str) -> PathBuf {
        let cycle =
            self.resources.recorder.read(|state| if state.baseline.is_some() { state.cycle_number() } else { 0 });
        loop {
            let number = self.resources.logs_written.fetch_add(1, Ordering::Relaxed) + 1;
            let path = self.resources.logs.join(format!("{cycle:04}/{kind}-{number}.log"));
            if !path.exists() {
                return path;
            }
        }
    }
}
