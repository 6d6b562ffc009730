//! Assembles an engine from its parts, for a new run or an old one.

use std::path::PathBuf;
use std::sync::Arc;

use super::assessor::Assessor;
use crate::agents::{Operator, Rules};
use crate::base::{Clock, Error, Result, Stopper, Timestamp, prompts};
use crate::engine::Engine;
use crate::model::{
    Budget, Charter, Commit, Lease, Ledger, LoopKind, Record, Role, Settings, Tier, VerifierInfo, WorkerReport,
};
use crate::runtime::{Authority, Context, Fact, Order, RunResources, Verifier, Worker};
use crate::store::views::Files;
use crate::store::{Observer, Recorder, Run};
use crate::system::{Host, Launcher, Repository};

/// The parts of an [`Engine`].
pub struct Builder {
    pub(super) folder: PathBuf,
    pub(super) worker: Box<dyn Worker>,
    pub(super) verifiers: Vec<Box<dyn Verifier>>,
    authority: Box<dyn Authority>,
    pub(super) ledger: Option<Arc<dyn Ledger>>,
    pub(super) observers: Vec<Box<dyn Observer>>,
    pub(super) host: Host,
    pub(crate) clock: Arc<dyn Clock>,
    /// The revision that a new run starts from.
    pub(crate) from: String,
    /// The id of a run that belongs to a loop or a fleet.
    pub(crate) id: Option<String>,
    keeps_awake: bool,
}

impl Engine {
    /// Begins to assemble an engine for the project in `folder`, which must be in a git checkout.
    pub fn builder(folder: impl Into<PathBuf>, worker: impl Worker + 'static) -> Builder {
        Builder {
            folder: folder.into(),
            worker: Box::new(worker),
            verifiers: Vec::new(),
            authority: Box::new(Rules::before(Operator)),
            ledger: None,
            observers: Vec::new(),
            host: Host::current(),
            clock: Arc::new(Timestamp::now),
            from: "HEAD".into(),
            id: None,
            keeps_awake: false,
        }
    }
}

impl Builder {
    /// Adds a verifier. They run by [stage](Verifier::stage), and within a stage in the order given.
    #[must_use]
    pub fn verifier(mut self, verifier: impl Verifier + 'static) -> Self {
        self.verifiers.push(Box::new(verifier));
        self
    }

    /// Sets who rules on questions. The default is [`Rules`] in front of the [`Operator`].
    #[must_use]
    pub fn authority(self, authority: impl Authority + 'static) -> Self {
        Self { authority: Box::new(authority), ..self }
    }

    /// Sets where events are kept. The default is a [`Journal`](crate::Journal) in the run's folder.
    #[must_use]
    pub fn ledger(self, ledger: impl Ledger + 'static) -> Self {
        Self { ledger: Some(Arc::new(ledger)), ..self }
    }

    /// Adds an observer.
    #[must_use]
    pub fn observer(mut self, observer: impl Observer + 'static) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Sets the machine. The default is [`Host::current`].
    #[must_use]
    pub fn host(self, host: Host) -> Self {
        Self { host, ..self }
    }

    /// Sets the clock for records, deadlines and waits. The default is the system's.
    #[must_use]
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Asks the system not to sleep during the run.
    #[must_use]
    pub fn keep_awake(self) -> Self {
        Self { keeps_awake: true, ..self }
    }

    pub(crate) fn verifiers_in_force(&self) -> Vec<VerifierInfo> {
        Assessor::in_force(&self.verifiers)
    }

    pub(super) async fn assemble(
        self,
        opened: OpenedRun,
        launcher: Launcher,
        repository: Repository,
    ) -> Result<Engine> {
        let OpenedRun { run, ledger, lease, records } = opened;
        let (files, state) = Files::rebuild(run.folder(), &records)?;

        let mut recorder = Recorder::new(ledger, self.clock, state);
        recorder.is_supervisor = true;
        recorder.observers = self.observers;
        recorder.observers.push(Box::new(files));
        let (scratch, logs) = (run.claim_scratch(&repository)?, run.folder().join("cycles"));
        let resources = RunResources::open(recorder, launcher, repository, scratch, logs).await?;
        let context = Context::new(resources, self.worker, Stopper::default());
        let mut engine = Engine::new(context, Assessor::new(self.verifiers), self.authority, run, lease);
        engine.keeps_awake = self.keeps_awake;
        Ok(engine)
    }
}

/// A run's records, and the right to add to them.
pub(super) struct OpenedRun {
    pub(super) run: Run,
    pub(super) ledger: Arc<dyn Ledger>,
    pub(super) lease: Lease,
    pub(super) records: Vec<Record>,
}

pub(super) async fn take_lease(ledger: &dyn Ledger) -> Result<Lease> {
    ledger
        .lease()
        .await?
        .ok_or_else(|| Error::usage("the run already has a supervisor", "Let it carry on, or stop it first."))
}

impl Builder {
    pub(crate) fn require_a_verifier(&self) -> Result<()> {
        let refuse = || Error::usage("there is no verifier, so nothing could be verified", "Add a gate.");
        self.verifiers.first().map(drop).ok_or_else(refuse)
    }

    /// Refuses settings that cannot work here.
    pub(super) async fn check(
        &self,
        charter: &Charter,
        settings: &Settings,
        launcher: &Launcher,
        repository: &Repository,
    ) -> Result<()> {
        if charter.loop_kind != Some(LoopKind::Duty) {
            self.require_a_verifier()?;
        }
        let does_nothing =
            |command: &String| command.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#'));
        if self.verifiers.iter().any(|verifier| verifier.commands().iter().any(does_nothing)) {
            return Err(Error::usage(
                "a gate is empty, so it could never fail",
                "Give a command that tests the project.",
            ));
        }
        if let Some(pattern) = settings.project.caches.iter().find(|pattern| !pattern.contains(char::is_alphanumeric)) {
            return Err(Error::usage(
                format!("the cache `{pattern}` would hide all new files from the work"),
                "Name a build folder.",
            ));
        }
        self.host.check_disk().map_err(|problem| {
            Error::usage(problem, "Free some space, or set XDG_STATE_HOME to a folder on another disk.")
        })?;
        Role::ALL.iter().try_for_each(|role| self.worker.metering(*role).check(*role, &settings.ceilings))?;
        settings.prompts.iter().try_for_each(|(name, template)| prompts::check(name, template))?;
        settings.fence.check(launcher, repository)?;
        repository.check_held_out(&settings.fence.held_out).await?;
        repository.check_copies(&settings.project).await
    }

    pub(super) async fn preflight(
        &self,
        base: &Commit,
        settings: &Settings,
        repository: &Repository,
        tier: Tier,
    ) -> Result<Vec<Fact>> {
        let root = repository.work_folder().join("runs/RUN/work");
        let mut order = Order::blank::<WorkerReport>(Role::Worker, &root, base, repository, settings, tier);
        order.commands = self.verifiers.iter().flat_map(|verifier| verifier.commands()).collect();
        order.budget = order.budget.within(Budget { usd: settings.ceilings.per_cycle_usd, tokens: None });
        self.worker.preflight(&order, &self.host, repository).await
    }
}
