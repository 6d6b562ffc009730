//! A run that has been checked, and waits for confirmation.

use std::sync::Arc;

use super::Assessor;
use super::builder::{OpenedRun, take_lease};
use crate::launcher::Launcher;
use crate::plan::OwnerPlan;
use crate::recorder::Recorder;
use crate::{
    Budget, Builder, Charter, Commit, Engine, Error, Fact, Item, ItemStatus, Order, Repository, Result, Role, Run,
    Settings, Start, Tier, WorkerReport, prompts,
};

/// The charter is repeated in every order.
pub(crate) const LARGEST_CHARTER: usize = 256 << 10;

/// What a run would do. Show it to the owner, then [`start`](Self::start) it or drop it.
pub struct PreparedRun {
    builder: Builder,
    launcher: Launcher,
    repository: Repository,
    start: Start,
    notices: Vec<String>,
    owner_plan: Option<OwnerPlan>,
}

impl PreparedRun {
    pub(super) async fn new(builder: Builder, mut charter: Charter, settings: Settings) -> Result<Self> {
        if charter.goal.trim().is_empty() && charter.plan.is_none() {
            return Err(Error::usage("the goal is empty", "Say what is to be done."));
        }
        if charter.criteria.iter().map(String::len).sum::<usize>() + charter.goal.len() > LARGEST_CHARTER {
            return Err(Error::usage(
                "the goal and its criteria are over 256 KB",
                "Put the detail in a committed file, and name that.",
            ));
        }
        let repository = Repository::discover(&builder.folder, &builder.host).await?;
        let base = repository.commit(&builder.from).await?;
        let launcher = Launcher { tier: builder.host.tier().await, host: builder.host.clone() };
        let mut notices = repository.inspect(&base, &builder.host).await?;
        builder.check(&charter, &settings, &launcher, &repository).await?;
        if !settings.fence.held_out.is_empty()
            && (!launcher.tier.fences_files() || settings.fence.profile == crate::Profile::Open)
        {
            notices.push("Without a sandbox, the held-out files are not hidden from the worker.".into());
        }
        let owner_plan = charter.plan.as_ref().map(|file| OwnerPlan::read(file, &repository)).transpose()?;
        let goal = Item {
            number: 1,
            text: charter.goal.clone(),
            detail: String::new(),
            status: ItemStatus::Open,
            needs: Vec::new(),
        };
        if let (Some(file), Some(OwnerPlan { plan, path })) = (&mut charter.plan, &owner_plan) {
            file.path.clone_from(path);
            charter.goal = plan.title().map_or_else(|| format!("Work through {path}"), String::from);
            notices.extend(plan.notices());
            if repository.file(&base, path).await?.is_none() {
                notices.push(format!("The plan is not committed. The run's branch gets it as {path}."));
            } else if !repository.locate(&file.source).starts_with(repository.root()) {
                return Err(Error::usage(
                    format!("the plan is outside the repository, which has a {path} of its own"),
                    "Rename the plan.",
                ));
            }
        }
        let start = Start {
            run: String::new(),
            items: owner_plan.as_ref().map_or(vec![goal], |owner_plan| owner_plan.plan.items()),
            tip: base.clone(),
            folder: repository.prefix.clone(),
            verifiers: Assessor::in_force(&builder.verifiers),
            tier: launcher.tier,
            charter,
            base,
            settings,
        };
        Ok(Self { builder, launcher, repository, start, notices, owner_plan })
    }

    /// What the run is for.
    pub fn charter(&self) -> &Charter {
        &self.start.charter
    }

    /// How it would be carried out.
    pub fn settings(&self) -> &Settings {
        &self.start.settings
    }

    /// The commit that it would start from.
    pub fn base(&self) -> &Commit {
        &self.start.base
    }

    /// What there would be to do.
    pub fn items(&self) -> &[Item] {
        &self.start.items
    }

    /// The guarantees that would hold.
    pub fn tier(&self) -> Tier {
        self.start.tier
    }

    /// What the owner should know about their repository.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Checks that the worker is ready, without spending anything, and says how it would run and who would pay.
    pub async fn preflight(&self) -> Result<Vec<Fact>> {
        self.builder.preflight(self.base(), &self.start.settings, &self.repository, self.tier()).await
    }

    /// The latest run of the same plan that has worked on an item which is still open here. Resuming that one, with
    /// [`Amendment::reload_plan`](crate::Amendment::reload_plan), saves paying for its items again.
    pub async fn unmerged_run(&self) -> Option<Run> {
        let path = &self.start.charter.plan.as_ref()?.path;
        let is_open_here =
            |text: &String| self.items().iter().any(|item| item.status == ItemStatus::Open && item.text == *text);
        for run in self.repository.runs().all().into_iter().rev() {
            let Ok(state) = run.control().state().await else { continue };
            let mut worked = state.items.iter().filter(|item| state.efforts.contains_key(&item.number));
            if state.charter.plan.as_ref().is_some_and(|file| file.path == *path)
                && worked.any(|item| is_open_here(&item.text))
            {
                let is_merged = state.task.is_none()
                    && self.repository.is_ancestor(state.tip.as_str(), self.base().as_str()).await.ok()?;
                return (!is_merged).then_some(run);
            }
        }
        None
    }

    /// Starts the run.
    pub async fn start(self) -> Result<Engine> {
        self.preflight().await?;
        let Self { mut builder, launcher, repository, mut start, owner_plan, .. } = self;
        if let Some(owner_plan) = owner_plan {
            start.tip = owner_plan.commit(&start.base, &repository).await?;
        }
        let now = builder.clock.now();
        let run = repository.runs().create(builder.id.take(), now)?;
        let ledger = builder.ledger.take().unwrap_or_else(|| Arc::new(run.journal()));
        let lease = take_lease(ledger.as_ref()).await?;
        let records = Recorder::begin(ledger.as_ref(), Start { run: run.id().into(), ..start }, now).await?;
        builder.assemble(OpenedRun { run, ledger, lease, records }, launcher, repository).await
    }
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
        if charter.loop_kind != Some(crate::LoopKind::Duty) {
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
