//! Turns recipes into engines, for runs, checks, loops and fleets.

mod checks;
mod fleets;
mod issues;
mod loops;
mod parts;
mod pull_requests;
mod runs;
mod shifts;
mod tasks;
mod variables;

use std::path::Path;
use std::sync::Arc;

pub use checks::{Checked, Rechecked};
pub use runs::Reload;
pub use shifts::ShiftReport;
use takeover_core::{Authority, Host, Observer, Repository, Result, Stopper, Verifier, Worker, inbox};
pub use tasks::Intake;

use crate::notify::Notice;
use crate::pull_request::Lookout;
use crate::report::Commands;

/// Carries out [recipes](crate::Recipe). It holds what no recipe can: the machine, and a program's own parts.
///
/// A run remembers that it had a program's own worker, authority or verifiers, and is never taken up without them.
#[derive(Clone)]
pub struct Takeover {
    host: Host,
    worker: Option<Arc<dyn Worker>>,
    authority: Option<Arc<dyn Authority>>,
    verifiers: Vec<Arc<dyn Verifier>>,
    observers: Vec<Arc<dyn Observer>>,
    on_notice: Arc<dyn Fn(Notice) + Send + Sync>,
    allows_no_sandbox: bool,
    stop: Stopper,
    lookout: Lookout,
}

impl Default for Takeover {
    fn default() -> Self {
        Self::on(Host::current())
    }
}

impl Takeover {
    /// One that works on this host. The default's is [`Host::current`].
    pub fn on(host: Host) -> Self {
        let (worker, authority, verifiers, observers, allows_no_sandbox, stop, lookout) = Default::default();
        Self {
            host,
            worker,
            authority,
            verifiers,
            observers,
            on_notice: Arc::new(drop),
            allows_no_sandbox,
            stop,
            lookout,
        }
    }

    /// Has this worker play every role, in place of the recipe's agents.
    #[must_use]
    pub fn worker(self, worker: impl Worker + 'static) -> Self {
        Self { worker: Some(Arc::new(worker)), ..self }
    }

    /// Has this rule on questions, in place of the Operator. The rules that park the owner's still come first.
    #[must_use]
    pub fn authority(self, authority: impl Authority + 'static) -> Self {
        Self { authority: Some(Arc::new(authority)), ..self }
    }

    /// Adds a verifier to the recipe's.
    #[must_use]
    pub fn verifier(mut self, verifier: impl Verifier + 'static) -> Self {
        self.verifiers.push(Arc::new(verifier));
        self
    }

    /// Adds an observer of every engine.
    #[must_use]
    pub fn observer(mut self, observer: impl Observer + 'static) -> Self {
        self.observers.push(Arc::new(observer));
        self
    }

    /// Calls `send` with what the owner would want to hear of at once, with secrets masked. It must not block.
    #[must_use]
    pub fn on_notice(self, send: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { on_notice: Arc::new(send), ..self }
    }

    /// Goes on where no sandbox works. Agents and gates can then read and change all that the user can.
    #[must_use]
    pub fn allow_no_sandbox(self) -> Self {
        Self { allows_no_sandbox: true, ..self }
    }

    /// Stops, for good, all that this and its clones have started.
    pub fn stopper(&self) -> Stopper {
        self.stop.clone()
    }

    /// The machine that it works on.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The repository that holds `folder`. The secrets in its `.env` files are masked from now on.
    pub async fn repository(&self, folder: impl AsRef<Path>) -> Result<Repository> {
        let repository = Repository::discover(folder, &self.host).await?;
        self.host.secrets().add_project(&Default::default(), repository.root());
        repository.runs().make_known();
        Ok(repository)
    }

    /// Every run, task, loop and fleet of the user's, with what needs them first.
    pub async fn inbox(&self) -> Result<Vec<inbox::Entry>> {
        inbox::entries(&self.host, &|run, state, status, standing| {
            Commands::lasting(run).next_step(state, status, standing)
        })
        .await
    }

    fn tell(&self, notice: Option<Notice>) {
        notice.into_iter().for_each(|notice| (self.on_notice)(notice.masked(self.host.secrets())));
    }

    /// Awaits `work`, which is passed a stop through its own stopper, and so can end in good order.
    async fn passing_on_a_stop<T>(&self, own: Stopper, work: impl Future<Output = T>) -> T {
        let pass_on = async {
            self.stop.stopped().await;
            own.stop();
            std::future::pending().await
        };
        tokio::select! {
            outcome = work => outcome,
            never = pass_on => never,
        }
    }
}
