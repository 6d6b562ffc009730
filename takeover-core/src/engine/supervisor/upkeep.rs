//! What is done to a run between its cycles, by the loop or the fleet that it belongs to.

use super::ContinueCheck;
use crate::base::{Error, Result, Stopper};
use crate::engine::Engine;
use crate::model::{Commit, Event, Fire, Followed, PlanFile};
use crate::runtime::SharedBudget;
use crate::system::Merged;

impl Engine {
    /// Makes the run stop at once with `stop`, and between cycles when `may_continue` says no.
    pub(crate) fn tether(&mut self, stop: Stopper, may_continue: ContinueCheck) {
        (self.context.stop, self.may_continue) = (stop, Some(may_continue));
    }

    /// Books the spend and stores the work that a dead supervisor left behind, and does no more.
    pub(crate) async fn tidy(&self) -> Result<()> {
        self.recover(&self.context.child()).await
    }

    /// Merges `upstream` into the work. It waits for another time if that would disturb a cycle or lose an edit.
    pub(crate) async fn follow(&self, upstream: Commit) -> Result<()> {
        self.tidy().await?;
        let (state, repository) = (self.state(), &self.context.resources.workspace.repository);
        if upstream == state.base || state.turn.is_some() || state.task.as_ref().is_some_and(|task| task.is_unsettled())
        {
            return Ok(());
        }
        let (accepted, head) = state.task.map_or((state.tip.clone(), state.tip), |task| (task.base, task.head));
        let merged = repository.catch_up(&accepted, &state.base, &upstream).await?;
        // Work that conflicts has to be verified again, however long ago it was accepted.
        let (base, head) = match merged.conflicts.is_empty() {
            true => (merged.commit.clone(), repository.catch_up(&head, &accepted, &merged.commit).await?),
            false => (upstream.clone(), repository.catch_up(&head, &state.base, &upstream).await?),
        };
        let followed = Followed { upstream, base, head: head.commit, conflicts: head.conflicts };
        self.recorder().record(Event::Followed(followed)).await?;
        self.publish().await
    }

    /// Draws on a budget that other runs draw on too.
    pub(crate) fn share(&mut self, shared_budget: SharedBudget) {
        self.context.shared_budget = Some(shared_budget);
    }

    /// Merges work that is done with `upstream`, and opens the run again until the result is verified. Returns whether
    /// that can be tried without the worker.
    pub(crate) async fn merge(&self, upstream: Commit) -> Result<bool> {
        let (state, repository) = (self.state(), &self.context.resources.workspace.repository);
        let mut merged = repository.merge(&upstream, &state.tip, &format!("takeover: merge {}", state.run)).await?;
        if let Some([_, decisions]) = state.charter.plan.as_ref().map(PlanFile::records) {
            repository.keep_both_sides(&mut merged, &decisions).await?;
        }
        let (Merged { commit: head, conflicts }, base) = (merged, upstream.clone());
        let is_clean = conflicts.is_empty();
        self.recorder().record(Event::Merged(Followed { upstream, base, head, conflicts })).await?;
        self.publish().await.map(|()| is_clean)
    }

    /// Makes a loop's next cycle due.
    pub(crate) async fn fire(&self, fire: Fire) -> Result<()> {
        self.recorder().record(Event::Fired(fire)).await
    }

    /// Whether a command exits 0 on a clean checkout of the run's branch, as a gate would.
    pub(crate) async fn passes(&self, command: &str) -> Result<bool> {
        let context = self.context.child();
        let ran = async {
            context.ensure_services().await?;
            context.run(&context.checkout(&self.state().tip).await?, command).await
        };
        match ran.await {
            Err(Error::SetupFailed { .. } | Error::CouldNotRun { .. } | Error::Stopped) => Ok(false),
            ran => Ok(ran?.exit.success()),
        }
    }
}
