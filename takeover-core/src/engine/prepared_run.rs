//! A run that has been checked, and waits for confirmation.

use std::collections::BTreeSet;

use super::builder::take_lease;
use super::owner_plan::OwnerPlan;
use crate::base::{Error, Result, off_thread, text};
use crate::engine::{Builder, Engine};
use crate::model::{Charter, Commit, Destination, Item, ItemStatus, Plan, Profile, RunKind, Settings, Start, Tier};
use crate::runtime::Fact;
use crate::store::views::Files;
use crate::store::{Recorder, Run};
use crate::system::Repository;
use crate::system::fence::Registries;

/// The charter is repeated in every order.
pub(crate) const LARGEST_CHARTER: usize = 256 << 10;

/// What a run would do. Show it to the owner, then [`start`](Self::start) it or drop it.
pub struct PreparedRun {
    builder: Builder,

    repository: Repository,
    start: Start,
    notices: Vec<String>,
    hosts: BTreeSet<Destination>,
    owner_plan: Option<OwnerPlan>,
}

impl Builder {
    /// Starts a run from `HEAD`, without asking anyone. [`propose`](Self::propose) lets the owner look first.
    pub async fn start(self, charter: impl Into<Charter>, settings: impl Into<Settings>) -> Result<Engine> {
        Box::pin(self.propose(charter, settings).await?.start()).await
    }

    /// Works out what a run would do, and refuses one that cannot work. Nothing is written or spent.
    pub async fn propose(self, charter: impl Into<Charter>, settings: impl Into<Settings>) -> Result<PreparedRun> {
        Box::pin(PreparedRun::new(self, charter.into(), settings.into())).await
    }
}

impl PreparedRun {
    pub(super) async fn new(builder: Builder, charter: Charter, settings: Settings) -> Result<Self> {
        if charter.goal.trim().is_empty() && charter.plan.is_none() {
            return Err(Error::usage("the goal is empty", "Say what is to be done."));
        }
        if charter.criteria.iter().map(String::len).sum::<usize>() + charter.goal.len() > LARGEST_CHARTER {
            return Err(Error::usage(
                "the goal and its criteria are over 256 KB",
                "Put the detail in a committed file, and name that.",
            ));
        }
        builder.check(&charter, &settings)?;
        let (repository, mut start) = builder.outset(charter, settings).await?;
        let Start { charter, settings, base, tier, .. } = &mut start;
        repository.check_held_out(&settings.fence.held_out).await?;
        let mut notices = repository.inspect(base).await?;
        if !settings.fence.held_out.is_empty() && (!tier.fences_files() || settings.fence.profile == Profile::Open) {
            notices.push("Without a sandbox, the held-out files are not hidden from the worker.".into());
        }
        let owner_plan = match &charter.plan {
            Some(file) => Some(OwnerPlan::read(file, &repository)?.brought_up_to(base, file, &repository).await?),
            None => None,
        };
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
            if repository.file(base, path).await?.is_none() {
                notices.push(format!("The plan is not committed. The run's branch gets it as {path}."));
            } else if !repository.locate(&file.source).starts_with(repository.root()) {
                return Err(Error::usage(
                    format!("the plan is outside the repository, which has a {path} of its own"),
                    format!(
                        "If that is the copy from an earlier run, it has the ticks, so use --plan {path}. Otherwise rename the plan."
                    ),
                ));
            }
        }
        start.items = owner_plan.as_ref().map_or(vec![goal], |owner_plan| owner_plan.plan.items());
        let hosts = &Registries::of(&repository, &start.base).await?.hosts | &repository.kept_hosts();
        Ok(Self { builder, repository, start, notices, hosts, owner_plan })
    }

    /// The project that it would work on.
    pub fn repository(&self) -> &Repository {
        &self.repository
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

    /// The hosts that the project is already known to need.
    pub fn hosts(&self) -> &BTreeSet<Destination> {
        &self.hosts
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
        let OwnerPlan { plan, path } = self.owner_plan.as_ref()?;
        let is_open_here =
            |text: &String| self.items().iter().any(|item| item.status == ItemStatus::Open && item.text == *text);
        for run in self.repository.runs().all().into_iter().rev() {
            let Ok(state) = run.control().state().await else { continue };
            let mut worked = state.items.iter().filter(|item| state.efforts.contains_key(&item.number));
            if state.charter.plan.as_ref().is_some_and(|file| file.path == *path)
                && worked.any(|item| is_open_here(&item.text))
            {
                // A file may be used again for another plan, with such items as "Add tests".
                let earlier = self.repository.file(&state.owners_plan, path).await.ok()??;
                let title = |plan: &Plan| plan.title().map(text::words);
                if Plan::parse(path, earlier, &[]).is_ok_and(|earlier| title(&earlier) != title(plan)) {
                    continue;
                }
                let is_merged = state.task.is_none()
                    && self.repository.has_received(self.base().as_str(), &state.tip).await.ok()?;
                return (!is_merged).then_some(run);
            }
        }
        None
    }

    /// Starts the run.
    pub async fn start(self) -> Result<Engine> {
        let _starting = self.repository.runs().starting();
        self.preflight().await?;
        let Self { builder, repository, mut start, owner_plan, .. } = self;
        if let Some(owner_plan) = owner_plan {
            start.tip = owner_plan.commit(&start.base, &repository).await?;
        }
        let (runs, now, kind, tier) = (repository.runs(), builder.clock.now(), builder.kind, start.tier);
        runs.prepare()?;
        if kind == RunKind::Own {
            runs.clean_merged().await;
        }
        let run = builder.id.as_ref().map_or_else(|| runs.create(now), |id| runs.named(id))?.on(builder.ledger.clone());
        let (ledger, labelled) = (run.journal(), run.clone());
        let lease = take_lease(&ledger).await?;
        run.make_way().await?;
        off_thread(move || labelled.write_label(kind, now)).await?;
        let records = Recorder::begin(&ledger, Start { run: run.id().into(), ..start }, now).await?;
        let views = Files::rebuild(run.folder(), records).await?;
        Box::pin(builder.assemble(run, lease, views, tier)).await
    }
}
