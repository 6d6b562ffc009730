//! Assembles an engine from its parts, for a new run or an old one.

use std::path::PathBuf;
use std::sync::Arc;

use super::Assessor;
use crate::context::RunResources;
use crate::launcher::Launcher;
use crate::recorder::Recorder;
use crate::views::Files;
use crate::{
    Authority, Charter, Clock, Ending, Engine, Error, Event, Host, Lease, Ledger, Observer, Operator, PreparedRun,
    Record, Repository, Result, Rules, Run, Settings, State, Timestamp, Verifier, VerifierInfo, Worker, files,
};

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

/// What a resume changes. The default resumes the latest run as it was.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Amendment {
    /// The run to resume, if it is not the latest and the builder has no ledger.
    pub run: Option<String>,
    /// New settings, whole. Start from [`State::settings`].
    pub settings: Option<Settings>,
    /// The builder's verifiers take the place of the run's. Otherwise, a resume that lacks one of those is refused.
    pub replace_verifiers: bool,
    /// Take in the plan file as the owner has it now. An item in hand that was reworded is begun again.
    pub reload_plan: bool,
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

    /// Starts a run from `HEAD`, without asking anyone. [`propose`](Self::propose) lets the owner look first.
    pub async fn start(self, charter: impl Into<Charter>, settings: impl Into<Settings>) -> Result<Engine> {
        self.propose(charter, settings).await?.start().await
    }

    /// Takes up a run that has ended or was interrupted, and removes the stop file.
    pub async fn resume(self, amendment: Amendment) -> Result<Engine> {
        let repository = Repository::discover(&self.folder, &self.host).await?;
        self.resume_in(repository, amendment).await
    }

    async fn resume_in(mut self, mut repository: Repository, amendment: Amendment) -> Result<Engine> {
        let runs = repository.runs();
        let ledger = match self.ledger.take() {
            Some(ledger) => ledger,
            None => Arc::new(runs.find(amendment.run.as_deref())?.journal()),
        };
        let lease = take_lease(ledger.as_ref()).await?;
        let mut records = ledger.read_from(0).await?;
        let state = State::replay(&records)?;
        repository.prefix.clone_from(&state.folder);
        let launcher = Launcher { tier: self.host.tier().await, host: self.host.clone() };

        if amendment.reload_plan && state.charter.plan.is_none() {
            return Err(Error::usage("this run has no plan to reload", "Resume it without reloading."));
        }
        // A fleet has more for a member that is done.
        if state.ending != Some(Ending::Done) || amendment.reload_plan || self.id.is_some() {
            let settings = amendment.settings.unwrap_or_else(|| state.settings.clone());
            let verifiers = Assessor::in_force(&self.verifiers);
            if let Some(missing) =
                state.verifiers.iter().find(|old| !amendment.replace_verifiers && !verifiers.contains(old))
            {
                let problem = format!("the run's verifier `{}` is missing or has other commands", missing.name);
                return Err(Error::usage(problem, "Give the same verifiers again, or replace them explicitly."));
            }
            if let Some(file) = state.charter.plan.as_ref().filter(|_| amendment.reload_plan) {
                crate::plan::OwnerPlan::read(file, &repository)?;
            }
            self.check(&state.charter, &settings, &launcher, &repository).await?;
            self.preflight(&state.base, &settings, &repository, launcher.tier).await?;
            let is_amended = settings != state.settings || verifiers != state.verifiers;
            let recorder = Recorder::new(ledger.clone(), self.clock.clone(), state.clone());
            runs.prepare()?;
            // Only the owner's own resume overrules the stop file.
            if self.id.is_none() {
                files::remove(&runs.stop_file())?;
            }
            recorder.record(Event::Resumed { tier: launcher.tier }).await?;
            if is_amended {
                recorder.record(Event::Amended { settings: settings.into(), verifiers }).await?;
            }
            records.extend(ledger.read_from(state.records).await?);
        }
        let engine = self
            .assemble(OpenedRun { run: runs.named(state.run), ledger, lease, records }, launcher, repository)
            .await?;
        if amendment.reload_plan {
            engine.reload_plan().await?;
        }
        Ok(engine)
    }

    pub(crate) fn verifiers_in_force(&self) -> Vec<VerifierInfo> {
        Assessor::in_force(&self.verifiers)
    }

    /// Takes up the run that has this builder's id, with these settings and verifiers, or else starts it.
    pub(crate) async fn resume_or_start(self, charter: Charter, settings: Settings) -> Result<Engine> {
        let repository = Repository::discover(&self.folder, &self.host).await?;
        if repository.runs().find(self.id.as_deref()).is_err() {
            return self.start(charter, settings).await;
        }
        let amendment =
            Amendment { run: self.id.clone(), settings: Some(settings), replace_verifiers: true, reload_plan: false };
        self.resume_in(repository, amendment).await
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
        Ok(Engine {
            resources: RunResources::open(recorder, self.worker, launcher, repository, scratch, logs).await?,
            assessor: Assessor::new(self.verifiers),
            authority: self.authority,
            run,
            stop: Default::default(),
            keeps_awake: self.keeps_awake,
            may_continue: None,
            published: Default::default(),
            _lease: lease,
        })
    }

    /// Works out what a run would do, and refuses one that cannot work. Nothing is written or spent.
    pub async fn propose(self, charter: impl Into<Charter>, settings: impl Into<Settings>) -> Result<PreparedRun> {
        PreparedRun::new(self, charter.into(), settings.into()).await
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
