//! Revising a run, and seeing its pull request through.

use std::sync::Arc;
use std::time::Duration;

use takeover_core::{
    Delivery, Ending, Engine, Error, FollowedRun, Following, Landing, PullState, Reopening, Repository, Result, Run,
    RunKind, Standing, State, Status, Stopper, Target,
};

use super::{Reload, Takeover};
use crate::forge::{self, Tracker};
use crate::notify::Notice;
use crate::pull_request::{self, Follower, Offer};
use crate::recipe::Recipe;

/// How often the scheduler looks whether a followed run still has its supervisor.
const WATCH: Duration = Duration::from_secs(2);

impl Takeover {
    /// Reopens a run whose work is finished, with `changes` on top of its recipe. Their goal is the new item, and
    /// `merge_in` is a revision that the work is first merged with. One of the two is needed.
    pub async fn revise(
        &self,
        run: &Run,
        mut changes: Recipe,
        reload: Reload,
        merge_in: Option<&str>,
    ) -> Result<Engine> {
        let (state, file) = (run.control().state().await?, changes.goal_file.take());
        let order = changes.goal.take().map(Ok).or(file.map(|file| crate::recipe::read_text(&file))).transpose()?;
        let refuse = |problem: &str, remedy: &str| Err(Error::usage(problem, remedy));
        if order.as_ref().map_or(merge_in.is_none(), |order| order.trim().is_empty()) {
            return refuse("there is nothing to revise it for", "Say what should change, or pass --merge-in BRANCH.");
        } else if order.as_ref().is_some_and(|order| order.len() > 64 << 10) {
            return refuse("the text is longer than 64 KB", "Put the detail in a committed file, and name that.");
        } else if matches!(state.kind, RunKind::Loop | RunKind::FleetMember) {
            return refuse("the work of a loop or a fleet cannot be revised", "Accept it, and start a run from there.");
        } else if state.ending.is_none() && run.journal().is_leased().await? {
            return refuse(
                "the run is at work, or is following its pull request",
                "Give it the order with `takeover steer`.",
            );
        } else if !state.is_finished() {
            let remedy = "Resume it, and revise it once it is done. Until then, `takeover steer` adds an order.";
            return refuse("the run is not done", remedy);
        } else if Self::look_at_pull(run).await? == Some(PullState::Merged) {
            return refuse("its pull request is merged", "Pull, and start a new run.");
        } else if reload.reload_plan {
            return refuse("a revision does not reload the plan", "Use `takeover resume --reload-plan`.");
        }
        let (repository, mut reopening) = (run.repository(), Reopening { order, ..Reopening::default() });
        let standing = repository.standing(&state).await.ok().flatten();
        if standing == Some(Standing::Reverted) {
            // It would end as done, with its goal not in the work.
            return refuse("its work was reverted", "Start a new run, and say there what should be different.");
        }
        // On its own old copy, the worker would take for granted what has since been changed, broken or reverted.
        let is_outdated = merge_in.is_none()
            && (standing == Some(Standing::Damaged) || !repository.changed_since_delivery(&state).await?.is_empty());
        if let Some(revision) = merge_in.or(is_outdated.then_some("HEAD")) {
            let base = reopening.base.insert(repository.commit(revision).await?);
            // With no order, that would be verified as it is, on the strength of the earlier review.
            if reopening.order.is_none()
                && standing == Some(Standing::Damaged)
                && repository.is_undone(&state.tip, &state.base, base).await?
            {
                return refuse(
                    "the work was taken out of that branch, so a merge would leave none",
                    "Say what should be done.",
                );
            }
        } else if state.pull_request.is_some() {
            let theirs = pull_request::others_commits(&Landing::verified(run).await?).await?;
            reopening = Reopening { order: reopening.order, ..theirs };
        }
        let engine = self.take_up(run, changes, reload, true).await?;
        engine.revise(reopening).await.map(|()| engine)
    }

    /// How the pull request that has its work stands on the forge, or else as it was last seen. It is recorded if that
    /// was closed or reopened.
    async fn look_at_pull(run: &Run) -> Result<Option<PullState>> {
        let state = run.control().state().await?;
        let Some(known) = state.pull_request.as_ref().filter(|it| !it.lacks_work) else { return Ok(None) };
        let ask = async { forge_of(run, &state).await?.0.pull(&known.url).await };
        let now = ask.await.map_or(known.state, |pull| pull.state);
        if now != known.state && now != PullState::Merged {
            run.control().report(Delivery::Seen(known.now(now))).await?;
        }
        Ok(Some(now))
    }

    /// Takes up a run, done or not, so that [`see_through`](Self::see_through) opens and follows its pull request.
    pub async fn follow(&self, run: &Run, changes: Recipe, reload: Reload, following: Following) -> Result<Engine> {
        let state = run.control().state().await?;
        Self::check_forge(&run.repository().at(&state.folder), state.began_on).await?;
        let engine = self.take_up(run, changes, reload, true).await?;
        engine.control().report(Delivery::Wanted(following)).await.map(|()| engine)
    }

    /// Refuses, before anything is spent, if no pull request could be opened for the owner's branch `began_on`, or else
    /// for the one that is checked out. Returns where it would go.
    pub async fn check_forge(repository: &Repository, began_on: Option<String>) -> Result<String> {
        let target = repository.target("takeover/RUN", began_on).await?;
        let reach = async { forge::of(repository, &target)?.find().await.and(repository.heads(&target).await) };
        let heads = reach
            .await
            .map_err(|error| Error::usage(&error, error.remedy().unwrap_or("Try again when it can be reached.")))?;
        let lacks_commits = match heads.base {
            Some(base) => !repository.is_ancestor("HEAD", base.as_str()).await?,
            None => false,
        };
        let warning =
            if lacks_commits { ", which lacks commits of yours. Push those first if the work needs them" } else { "" };
        Ok(format!("{}/{}{warning}", target.to.name, target.base))
    }

    /// Pushes the work, and opens its pull request or brings that up to date.
    pub async fn offer(&self, landing: &Landing) -> Result<Offer> {
        let (target, repository) = (landing.target().await?, landing.run().repository().at(&landing.state().folder));
        pull_request::offer(landing, &target, &*forge::of(&repository, &target)?, &|it| self.merge_checks(it)).await
    }

    /// Runs the engine to its end. If a pull request is wanted, that end is its merge.
    pub async fn see_through(&self, engine: &mut Engine) -> Result<Status> {
        let ended = self.work_and_follow(engine).await;
        // Any other end is told from its record.
        if let (Err(error), state @ State { ending: None, kind: RunKind::Own, .. }) = (&ended, engine.state()) {
            self.tell(Notice::of_unrecorded(&state, engine.records().repository().root(), error));
        }
        ended
    }

    async fn work_and_follow(&self, engine: &mut Engine) -> Result<Status> {
        let (run, state) = (engine.records().clone(), engine.control().state().await?);
        match (state.following, state.unfinished_following().filter(|_| state.ending.is_none())) {
            (None, None) => return engine.run().await,
            (None, Some(following)) => engine.control().report(Delivery::Wanted(following)).await?,
            _ => {}
        }
        let follower = self.follower(&run, &state).await?;
        let note = FollowedRun::note(&run, self.credentials(&Recipe::of(&state.settings)?))?;
        let ended = follower.run(engine).await;
        note.forget(&self.host).and(ended)
    }

    /// What [`see_through`](Self::see_through) follows a run's pull request with, for a driver of your own.
    pub async fn follower(&self, run: &Run, state: &State) -> Result<Follower> {
        let ((forge, target), this) = (forge_of(run, state).await?, self.clone());
        Ok(Follower::new(forge.clone(), target, move |it| this.merge_checks(it)).minding(forge).sharing(&self.lookout))
    }

    /// Attaches to a followed run and sees it through. A stop of this program, as at a shutdown, leaves the run
    /// interrupted, for the scheduler to take up. Returns `None` in that case.
    pub async fn stand_by(&self, run: &Run) -> Result<Option<Status>> {
        let this = Self { stop: Stopper::default(), ..self.clone() };
        let follow = async { this.see_through(&mut this.attach(run).await?).await };
        tokio::select! {
            ended = follow => ended.map(Some),
            () = self.stop.stopped() => Ok(None),
        }
    }

    /// Waits until a followed run has lost its supervisor, and then takes its place.
    pub(super) async fn rescue(self, it: FollowedRun) {
        let rescue = async {
            let run = it.find(&self.host).await?;
            while run.journal().is_leased().await? {
                tokio::time::sleep(WATCH).await;
            }
            let state = run.control().state().await?;
            if state.ending.is_some() || state.following.is_none() {
                return it.forget(&self.host);
            } else if it.account != self.credentials(&Recipe::of(&state.settings)?) {
                return Err(Error::usage(
                    "the scheduler has another login, or other secrets, than this run had",
                    "Resume the run yourself.",
                ));
            }
            self.stand_by(&run).await.map(drop)
        };
        if let Err(error) = rescue.await {
            match it.find(&self.host).await {
                Ok(_) => self.tell(Some(Notice::of_unfollowed(&it, &error))),
                Err(_) => drop(it.forget(&self.host)),
            }
        }
    }
}

/// Whether people have merged or closed the pull request of a finished run that waits for its owner.
pub(super) async fn was_settled_by_hand(run: &Run, state: &State) -> Result<bool> {
    let is_parked = state.ending == Some(Ending::NeedsOwner) && state.is_finished() && state.following.is_some();
    let Some(pull) = state.pull_request.as_ref().filter(|it| is_parked && it.state == PullState::Open) else {
        return Ok(false);
    };
    Ok(forge_of(run, state).await?.0.pull(&pull.url).await?.state != PullState::Open)
}

async fn forge_of(run: &Run, state: &State) -> Result<(Arc<dyn Tracker>, Target)> {
    let repository = run.repository().at(&state.folder);
    let target = repository.target(&state.branch(), state.began_on.clone()).await?;
    Ok((forge::of(&repository, &target)?, target))
}
