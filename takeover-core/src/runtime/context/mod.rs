//! What verifiers and authorities are lent, so that nothing they spend or spawn escapes the ledger or the fence.

mod agents;
mod commands;

use std::sync::Arc;

pub use commands::{CommandOutput, ExtraEnv};
use serde::Serialize;
use tokio::sync::Mutex;

use crate::base::{Error, OrLog, Result, Stopper, WIND_DOWN, prompts, text};
use crate::model::{Commit, Destination, State, Tier};
use crate::runtime::{RunResources, Services, SharedBudget, Worker};
use crate::system::{Caches, Checkout, GATES, Repository};

/// Checkouts, a fenced way to run a command, a metered way to ask a model, and cancellation.
#[derive(Clone)]
pub struct Context {
    pub(crate) resources: Arc<RunResources>,
    /// One invocation at a time, so that each is given what is truly left of the budget.
    worker: Arc<Mutex<Box<dyn Worker>>>,
    pub(crate) services: Arc<Mutex<Services>>,
    /// The budget that it shares with other runs, if it does.
    pub(crate) shared_budget: Option<SharedBudget>,
    pub(crate) stop: Stopper,
}

impl Context {
    pub(crate) fn new(resources: RunResources, worker: Box<dyn Worker>, stop: Stopper) -> Self {
        let (resources, worker) = (resources.into(), Mutex::new(worker).into());
        Self { resources, worker, services: Arc::default(), shared_budget: None, stop }
    }

    /// A context that can be cancelled without cancelling this one.
    pub(crate) fn child(&self) -> Self {
        Self { stop: self.stop.child(), ..self.clone() }
    }

    /// Resolves when the run is being stopped.
    pub async fn cancelled(&self) {
        self.stop.stopped().await;
    }

    /// Fails if the run is being stopped.
    pub fn check_cancelled(&self) -> Result<()> {
        self.stop.check()
    }

    /// Awaits `work`, but not for long after a stop.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stop.within(WIND_DOWN, work).await
    }

    /// Stops when the run does. Give it to [`Builder::stopper`](crate::Builder::stopper) for an inspector of your own.
    pub fn stopper(&self) -> Stopper {
        self.stop.child()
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

    /// A setup that fails is the commit's fault, unless it also fails where it once worked, or a host has gone down.
    async fn set_out(&self, name: &str, caches: Caches, commit: &Commit) -> Result<Checkout> {
        let (resources, workspace) = (&self.resources, &self.resources.workspace);
        let outcome = workspace.checkout(name, caches, commit, self).await;
        let (Err(failure @ Error::SetupFailed { .. }), Some(sound)) =
            (&outcome, resources.recorder.read(State::last_set_up))
        else {
            return outcome;
        };
        let down = resources.down_for_setup.lock().clone();
        if let Err(error) = workspace.set_up_again(&sound, self).await {
            let Error::SetupFailed { output, .. } = &error else { return Err(error) };
            let said = text::one_line(&text::tail(output, 300), 300);
            return Err(Error::could_not_run(format!("{error} on {}, where it had worked: {said}", sound.short())));
        }
        // A host that the sound commit's setup does without may have been down all along.
        let needed = down.into_iter().find(|(host, _)| !resources.down_for_setup.lock().contains_key(host));
        Err(needed.map_or(failure.clone(), |(host, why)| {
            Error::could_not_run(format!("{failure}, and {host} is down: {why}"))
        }))
    }

    /// The gates' checkout, made clean at `commit`. No agent can write to it.
    pub async fn checkout(&self, commit: &Commit) -> Result<Checkout> {
        self.set_out(GATES, Caches::Gates, commit).await
    }

    /// A new checkout of `commit`, set up afresh. Nothing is in it, or in its caches, that a gate or an agent has written.
    pub async fn cold_checkout(&self, commit: &Commit) -> Result<Checkout> {
        self.set_out_cold("cold", Caches::Gates, commit).await
    }

    async fn set_out_cold(&self, name: &str, caches: Caches, commit: &Commit) -> Result<Checkout> {
        let mut checkout = self.set_out(name, Caches::Downloads, commit).await?;
        checkout.caches = caches;
        self.resources.workspace.give_own_caches(checkout).await
    }

    /// Removes a checkout with all that was built in it, so that a cold one takes no room when it has served.
    pub async fn discard(&self, checkout: Checkout) -> Result<()> {
        self.resources.workspace.discard(checkout).await
    }

    /// Whether two commands can run at once with no port or server in common.
    pub(crate) fn keeps_commands_apart(&self) -> bool {
        let confinement = &self.resources.confinement;
        let has_servers = self.resources.recorder.read(|state| !state.settings.project.services.is_empty());
        let shares_more = confinement.fence.gates.hosts.iter().any(Destination::is_local)
            || !(confinement.fence.gates.write.is_empty() && confinement.fence.gates.sockets.is_empty());
        confinement.launcher.tier == Tier::Bubblewrap && confinement.fences_network() && !has_servers && !shares_more
    }

    /// Whether this is a run, and not an [`Inspector`](crate::Inspector).
    pub fn is_a_run(&self) -> bool {
        self.resources.recorder.is_supervisor
    }

    /// A cold checkout for held-out gates. Only commands in it can read the fence's held-out paths, and those within
    /// the owner's checkout are copied to the same place in it.
    pub async fn held_out_checkout(&self, commit: &Commit) -> Result<Checkout> {
        let paths = self.resources.confinement.fence.locate_held_out(self.repository())?;
        let checkout = self.set_out_cold("held-out", Caches::HeldOut, commit).await?;
        for path in paths {
            if let Ok(within) = path.strip_prefix(self.repository().root()) {
                self.resources.workspace.copy_in(path.clone(), checkout.root().join(within), checkout.root()).await?;
            }
        }
        Ok(checkout)
    }

    /// A checkout for agents to examine, made clean at `commit`. Nothing done there reaches a gate or the work.
    pub async fn scratch(&self, commit: &Commit) -> Result<Checkout> {
        self.set_out("review", Caches::Agents, commit).await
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
        self.services.lock().await.ensure(&self.resources, &self.stop).await
    }

    /// Starts any service of another process's as soon as that has left, for as long as `work` takes.
    pub(crate) async fn keeping_services_up<T>(&self, work: impl Future<Output = T>) -> T {
        let watch = async {
            while self.services.lock().await.is_borrowing {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                self.ensure_services().await.or_log("taking over a service");
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = watch => never,
        }
    }
}
