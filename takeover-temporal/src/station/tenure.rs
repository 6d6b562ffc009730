//! A host's hold on one run: its clone, its ledger and its engine.
//!
//! The engine's futures are large, so they are boxed to keep them off a worker thread's stack.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use takeover::pull_request::Follower;
use takeover::{
    Budget, Delivery, Ending, Engine, Error, Event, Recipe, Reload, Repository, Request, Result, Run, SharedBudget,
    Spend, State, Step, write_output,
};

use super::branch;
use super::keeper::Keeper;
use super::premises::Premises;
use crate::messages::{Job, Share, Stint};

pub struct Tenure {
    /// While the run has not ended.
    engine: Option<Engine>,
    follower: Option<Follower>,
    pub keeper: Arc<Keeper>,
    pub run: Run,
}

impl Tenure {
    /// Takes the run up where it is: in this host's memory, on its disk, in the store, or nowhere yet.
    pub async fn take(
        held: &mut Option<Self>,
        premises: &Premises,
        Stint { job, mail, kept, .. }: &Stint,
    ) -> Result<Self> {
        premises.bounds.check_job(job, &premises.store)?;
        if let Some(known) = held.as_ref().filter(|it| !it.keeper.lost.is_stopped())
            && known.keeper.begin(mail.turn).await?
            && let Some(known) = held.take()
        {
            return Ok(known);
        }
        *held = None;
        let (host, folder) = (premises.takeover.host(), premises.clone_folder(&job.run)?);
        let (has_folder, mut keeper) = (folder.exists(), premises.keeper(&job.run).await?);
        let is_here = keeper.begin(mail.turn).await?;
        if has_folder && !is_here {
            premises.clear(&job.run).await?;
            keeper = premises.keeper(&job.run).await?;
            keeper.begin(mail.turn).await?;
        }
        premises.keepers.add(&job.run, &keeper);
        let run = if is_here {
            premises.takeover.repository(&folder).await?.runs().named(&job.run)?
        } else {
            let export = keeper.claim().await?;
            let clone = Repository::clone_of(&job.repository, job.base.as_deref(), &folder, host).await?;
            match export {
                Some(export) => {
                    tracing::info!("{}: it is taken from the store", job.run);
                    Run::import(&clone, &export).await?
                }
                None => clone.runs().named(&job.run)?,
            }
        };
        if run.state().await?.map_or(0, |state| state.records) < *kept {
            let problem =
                format!("the store of {} lacks records of this run, so its spend is not known", premises.name);
            return Err(Error::fault(problem, "Give every host the same --store, and resume the run."));
        }
        keeper.set_run(run.clone());
        Ok(Self { engine: None, follower: None, keeper, run })
    }

    pub async fn start(&mut self, premises: &Premises, job: &Job) -> Result<()> {
        let (Premises { takeover, bounds, .. }, clone) = (premises, self.run.repository());
        // Written first, so that it is held to the bounds even if it takes the place of the project's configuration.
        if let Some((path, text)) = job.recipe()?.plan.as_ref().zip(job.plan.as_ref()) {
            let path = clone.root().join(path);
            path.parent()
                .into_iter()
                .try_for_each(std::fs::create_dir_all)
                .map_err(|error| Error::file(&path, &error))?;
            write_output(&path, text)?;
        }
        let recipe = bounds.admit(job, clone).await?;
        if let Some(path) = recipe.plan.as_ref().filter(|path| !clone.root().join(path).exists()) {
            let problem = format!("neither the repository nor the submitter's folder has {}", path.display());
            return Err(Error::usage(problem, "Submit it again with the plan's path."));
        }
        if job.following.is_some() {
            takeover::Takeover::check_forge(clone, None).await?;
        }
        self.engine = Some(takeover.start_as(Some(&job.run), clone.root(), recipe).boxed().await?);
        Ok(())
    }

    /// Goes on with a run that needed its owner, if they have spoken since.
    pub async fn resume_if_answered(&mut self, premises: &Premises, job: &Job, state: &State) -> Result<()> {
        if state.ending != Some(Ending::NeedsOwner) {
            return Ok(());
        }
        let last = self.run.journal().read_from(state.records - 1).await?;
        match last.first().map(|record| &record.event) {
            Some(Event::Requested { request, .. }) if *request != Request::Stop => {
                self.resume(premises, job, state, Recipe::default()).await
            }
            _ => Ok(()),
        }
    }

    pub async fn resume(&mut self, premises: &Premises, job: &Job, state: &State, changes: Recipe) -> Result<()> {
        premises.bounds.check_recorded(job, state)?;
        self.engine = None;
        self.engine = Some(premises.takeover.resume(&self.run, changes, Reload::default()).boxed().await?);
        Ok(())
    }

    /// Gives a run that has not ended its engine, and books what an earlier one left in flight.
    pub async fn attach(&mut self, premises: &Premises, job: &Job, state: &State) -> Result<()> {
        if state.ending.is_none() && self.engine.is_none() {
            premises.bounds.check_recorded(job, state)?;
            self.engine = Some(premises.takeover.attach(&self.run).boxed().await?);
        }
        let Some(engine) = &self.engine else { return Ok(()) };
        if state.in_flight.is_some() {
            engine.recover().boxed().await?;
        }
        match job.following.filter(|_| state.following.is_none() && state.pull_request.is_none()) {
            Some(following) => engine.control().report(Delivery::Wanted(following)).await,
            None => Ok(()),
        }
    }

    /// Stores the run at the end of a stint. If that `was_cut_short`, its spend is booked and its work taken in first.
    pub async fn put_aside(&self, was_cut_short: bool, goes_on: bool) -> Result<()> {
        if self.run.state().await?.is_none() {
            return Ok(());
        }
        if let Some(engine) = &self.engine {
            if was_cut_short && engine.state().ending.is_none() {
                engine.recover().boxed().await?;
            }
            if !goes_on {
                engine.rest(Duration::ZERO, Duration::ZERO).await?;
            }
        }
        self.keeper.keep().await
    }

    /// One step, within the run's share of its batch's ceiling.
    pub async fn step(&mut self, premises: &Premises, stint: &Stint, state: &State) -> Result<Step> {
        let Some(engine) = &mut self.engine else { return Ok(Step::Worked) };
        let Share { total, of } = stint.share.unwrap_or(Share { total: Default::default(), of: Default::default() });
        let is_cut_short = stint.job.batch.is_some() && state.settings.ceilings.usd.get().is_none_or(|own| total < own);
        engine.share_budget(is_cut_short.then(|| {
            let budget = SharedBudget::new(Budget::new(Some(of.max(total)), None));
            budget.report("the others", Spend::reported(of.less(total)));
            budget
        }));
        if state.following.is_some() && self.follower.is_none() {
            self.follower = Some(premises.takeover.follower(&self.run, state).await?);
        }
        match &mut self.follower {
            Some(follower) => follower.step(engine).boxed().await,
            None => branch::step(engine, &premises.takeover).boxed().await,
        }
    }
}
