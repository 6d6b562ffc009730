//! What is at work in a repository, for an owner who wants it stopped and does not say which.

use std::time::Duration;

use futures_util::future::join_all;

use crate::base::Result;
use crate::drivers::fleet::Fleet;
use crate::drivers::loops::{Loop, LoopState, Loops};
use crate::model::RunState;
use crate::store::Run;
use crate::system::Repository;

/// A command that was typed just before this one may not yet have said that it is starting.
const SECOND_LOOK: Duration = Duration::from_millis(400);

/// Something that has a supervisor.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "there are only ever a few")]
pub enum Live {
    /// A run. If it is a loop's, stopping it pauses the loop.
    Run(Run),
    /// A fleet, with all of its members.
    Fleet(Fleet),
}

impl Live {
    /// All that is at work in any of the repository's worktrees, once whatever is starting has started. It waits up to
    /// `patience` for that.
    pub async fn all(repository: &Repository, patience: Duration) -> Result<Vec<Self>> {
        let checkouts = [vec![repository.clone()], repository.siblings().await?].concat();
        if Self::just_now(&checkouts).await.is_empty() {
            tokio::time::sleep(SECOND_LOOK).await;
        }
        for checkout in &checkouts {
            checkout.runs().await_starts(patience).await?;
        }
        Ok(Self::just_now(&checkouts).await)
    }

    async fn just_now(checkouts: &[Repository]) -> Vec<Self> {
        let mut live: Vec<_> =
            checkouts.iter().flat_map(Fleet::all).filter(Fleet::is_supervised).map(Self::Fleet).collect();
        for run in checkouts.iter().flat_map(|checkout| checkout.runs().all()) {
            // One whose ledger cannot be read counts, so that the stop fails and says why.
            if run.journal().is_leased().await.unwrap_or(true)
                && !Fleet::of(&run).is_some_and(|fleet| fleet.is_supervised())
                && run.control().status().await.ok().is_none_or(|status| status.state == RunState::Running)
            {
                live.push(Self::Run(run));
            }
        }
        live
    }

    /// The loops that may fire in `repository`, whether or not they are at work.
    pub fn loops(repository: &Repository) -> Vec<Loop> {
        let is_here = |it: &Loop| it.state == LoopState::Active && it.folder.starts_with(repository.root());
        Loops::of(repository.host.clone()).all().into_iter().filter(is_here).collect()
    }

    /// Pauses the repository's loops, and stops all that is at work or starting. Returns the ids of their runs and
    /// fleets. One that fails does not keep the others from being stopped.
    pub async fn stop_all(repository: &Repository, patience: Duration) -> Result<Vec<String>> {
        let (store, checkouts) =
            (Loops::of(repository.host.clone()), [vec![repository.clone()], repository.siblings().await?].concat());
        let mut outcomes: Vec<_> =
            checkouts.iter().flat_map(Self::loops).map(|it| store.pause(&it.name).map(|it| it.run)).collect();
        let stop = async |it: Self| it.stop(patience).await.map(|_| it.id().to_owned());
        // Those that are spending do not wait for those that are starting.
        outcomes.extend(join_all(Self::just_now(&checkouts).await.into_iter().map(stop)).await);
        outcomes.extend(join_all(Self::all(repository, patience).await?.into_iter().map(stop)).await);
        let mut ids = outcomes.into_iter().collect::<Result<Vec<_>>>()?;
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// The run's id, or the fleet's.
    pub fn id(&self) -> &str {
        match self {
            Self::Run(run) => run.id(),
            Self::Fleet(fleet) => fleet.id(),
        }
    }

    /// Ends it now, and waits up to `patience` for that. Returns whether it was still running.
    pub async fn stop(&self, patience: Duration) -> Result<bool> {
        match self {
            Self::Run(run) => run.control().stop(patience).await,
            Self::Fleet(fleet) => fleet.stop(patience).await,
        }
    }
}
