//! Assembles an engine from its parts, for a new run or an old one.

use std::path::PathBuf;
use std::sync::Arc;

use super::assessor::{Assessor, no_verifier};
use crate::agents::{Operator, Rules};
use crate::base::{Clock, Error, Result, Stopper, Timestamp, off_thread, prompts};
use crate::engine::Engine;
use crate::model::{
    Budget, Charter, Commit, Lease, Ledger, LoopKind, Profile, Role, RunKind, Settings, Start, State, Tier,
    VerifierInfo, WorkerReport,
};
use crate::runtime::{Authority, Context, Fact, Order, RunResources, Verifier, Worker};
use crate::store::views::Files;
use crate::store::{Observer, Recorder, Run};
use crate::system::{Host, Repository};

/// The parts of an [`Engine`].
pub struct Builder {
    pub(super) folder: PathBuf,
    pub(super) worker: Box<dyn Worker>,
    pub(super) verifiers: Vec<Arc<dyn Verifier>>,
    authority: Box<dyn Authority>,
    pub(super) ledger: Option<Arc<dyn Ledger>>,
    pub(super) observers: Vec<Box<dyn Observer>>,
    pub(super) host: Host,
    pub(super) clock: Arc<dyn Clock>,
    /// The revision that a new run starts from.
    pub(super) from: String,
    pub(super) began_on: Option<String>,
    pub(super) id: Option<String>,
    pub(super) kind: RunKind,
    pub(super) stop: Stopper,
    allows_no_sandbox: bool,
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
            began_on: None,
            id: None,
            kind: RunKind::Own,
            stop: Stopper::default(),
            allows_no_sandbox: false,
            keeps_awake: false,
        }
    }
}

impl Builder {
    /// Adds a verifier, and its [companions](Verifier::companions). They run by [stage](Verifier::stage), and within a
    /// stage in the order given.
    #[must_use]
    pub fn verifier(mut self, verifier: impl Verifier + 'static) -> Self {
        for verifier in verifier.companions().into_iter().chain([Arc::new(verifier) as _]) {
            let info = VerifierInfo::of(verifier.as_ref());
            if info.fingerprint.is_none() || !self.verifiers().contains(&info) {
                self.verifiers.push(verifier);
            }
        }
        self
    }

    /// Sets who rules on questions. The default is [`Rules`] in front of the [`Operator`].
    #[must_use]
    pub fn authority(self, authority: impl Authority + 'static) -> Self {
        Self { authority: Box::new(authority), ..self }
    }

    /// Sets where this one run's events are kept. For every run's, see [`Host::store`].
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

    /// Chooses the run's id, so that a start which is repeated is refused, and names the run to resume or attach to.
    #[must_use]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Makes the work stop when `stop` does.
    #[must_use]
    pub fn stopper(self, stop: &Stopper) -> Self {
        Self { stop: stop.child(), ..self }
    }

    /// Goes on where no sandbox works, or a weaker one than the run had. With none, agents and gates can do all that the
    /// user can.
    #[must_use]
    pub fn allow_no_sandbox(self) -> Self {
        Self { allows_no_sandbox: true, ..self }
    }

    /// The verifiers so far, as a run would record them.
    pub fn verifiers(&self) -> Vec<VerifierInfo> {
        self.verifiers.iter().map(|verifier| VerifierInfo::of(verifier.as_ref())).collect()
    }

    /// What a run or an inspection would begin with, apart from its id and its items.
    pub(super) async fn outset(&self, charter: Charter, settings: Settings) -> Result<(Repository, Start)> {
        let repository = Repository::discover(&self.folder, &self.host).await?;
        let (base, tier) = (repository.commit(&self.from).await?, self.confine(&settings, &repository, None).await?);
        let (run, items, kind, tip) = (String::new(), Vec::new(), Some(self.kind), base.clone());
        let (folder, verifiers) = (repository.prefix.clone(), self.verifiers());
        let is_from_head = self.from == "HEAD" || repository.resolve("HEAD").await?.as_ref() == Some(&base);
        let began_on = self.began_on.clone().or(repository.current_branch().await?.filter(|_| is_from_head));
        Ok((repository, Start { run, kind, charter, base, tip, began_on, folder, items, settings, verifiers, tier }))
    }

    /// Finds the sandbox, and refuses a fence that cannot be put up. A run that has had no sandbox may go on without.
    pub(super) async fn confine(
        &self,
        settings: &Settings,
        repository: &Repository,
        so_far: Option<Tier>,
    ) -> Result<Tier> {
        let tier = self.host.tier().await;
        settings.fence.check(tier, repository)?;
        let is_agreed = self.allows_no_sandbox || settings.fence.profile == Profile::Open;
        let remedy = "Install bubblewrap, and allow it to create user namespaces. To go on as things are, pass \
                      --allow-no-sandbox, or in Rust call `allow_no_sandbox()`.";
        match so_far {
            _ if is_agreed => {}
            None | Some(Tier::Bubblewrap | Tier::Landlock | Tier::Seatbelt) if !tier.fences_files() => {
                let problem =
                    "no sandbox works here, so agents and gates could reach all of your files, and the network";
                return Err(Error::usage(problem, remedy));
            }
            Some(Tier::Bubblewrap) if tier != Tier::Bubblewrap => {
                return Err(Error::usage(format!("the run had bubblewrap, and would now have only {tier}"), remedy));
            }
            _ => {}
        }
        repository.check_copies(&settings.project).await.map(|()| tier)
    }

    pub(super) async fn assemble(
        self,
        run: Run,
        lease: Lease,
        (files, state): (Files, State),
        tier: Tier,
    ) -> Result<Engine> {
        run.stop_flag().prepare()?;
        let mut recorder = Recorder::new(run.journal(), self.clock, state);
        (recorder.is_supervisor, recorder.observers) = (true, self.observers);
        recorder.observers.push(Box::new(files));
        let (repository, logs, claimant) = (run.repository().clone(), run.folder().join("cycles"), run.clone());
        let scratch = off_thread(move || claimant.claim_scratch()).await?;
        let resources = RunResources::open(recorder, tier, repository, scratch, logs).await?;
        if resources.recorder.read(|state| state.invocations == 0) {
            resources.record_hosts().await?;
        }
        let context = Context::new(resources, self.worker, self.stop);
        let mut engine = Engine::new(context, Assessor::new(self.verifiers), self.authority, run, lease);
        engine.keeps_awake = self.keeps_awake;
        Ok(engine)
    }
}

pub(super) async fn take_lease(ledger: &dyn Ledger) -> Result<Lease> {
    ledger.lease().await?.ok_or_else(|| {
        Error::usage(
            "the run already has a supervisor",
            "It is at work. Let it carry on, or use `takeover pause` and wait for its cycle to end.",
        )
    })
}

impl Builder {
    /// Refuses settings that cannot work here.
    pub(super) fn check(&self, charter: &Charter, settings: &Settings) -> Result<()> {
        if self.verifiers.is_empty() && charter.loop_kind != Some(LoopKind::Duty) {
            return Err(no_verifier());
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
        settings.prompts.iter().try_for_each(|(name, template)| prompts::check(name, template))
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
        self.worker.preflight(&order, repository).await
    }
}
