//! What is done to a run between its cycles, by its driver.

use super::LAST_WORK;
use crate::base::{Error, Exit, Result, text};
use crate::engine::Engine;
use crate::model::{Commit, Event, Fire, Followed};
use crate::system::Merged;

impl Engine {
    /// Books the spend and stores the work that a dead supervisor left behind, and does no more.
    pub async fn recover(&self) -> Result<()> {
        self.promptly(Box::pin(self.pick_up(&self.context.child()))).await
    }

    pub(super) async fn promptly<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.context.stop.within(LAST_WORK, work).await
    }

    /// Merges `upstream` into the work. It waits for another time if that would disturb a cycle or lose an edit.
    pub async fn follow(&self, upstream: Commit) -> Result<()> {
        self.recover().await?;
        let (state, repository) = (self.state(), self.context.repository());
        if upstream == state.base || state.turn.is_some() || state.task.as_ref().is_some_and(|task| task.is_unsettled())
        {
            return Ok(());
        }
        let (accepted, head) = state.task.map_or((state.tip.clone(), state.tip), |task| (task.base, task.head));
        let merged = self.promptly(repository.catch_up(&state.run, &accepted, &state.base, &upstream)).await?;
        // Work that conflicts has to be verified again, however long ago it was accepted.
        let (base, head) = match merged.conflicts.is_empty() {
            true => (
                merged.commit.clone(),
                self.promptly(repository.catch_up(&state.run, &head, &accepted, &merged.commit)).await?,
            ),
            false => {
                (upstream.clone(), self.promptly(repository.catch_up(&state.run, &head, &state.base, &upstream)).await?)
            }
        };
        let (head, conflicts) = (repository.hold(&state.run, head.commit).await?, head.conflicts);
        let followed = Followed { upstream, base, head, conflicts };
        self.recorder().record(Event::Followed(followed)).await?;
        self.publish().await
    }

    /// Merges work that is done with `upstream`, and opens the run again until the result is verified. Returns whether
    /// that can be tried without the worker.
    pub async fn merge(&self, upstream: Commit) -> Result<bool> {
        let (state, repository) = (self.state(), self.context.repository());
        let message = format!("takeover: merge {}", state.run);
        let mut merged = self.promptly(repository.merge(&upstream, &state.tip, &message)).await?;
        repository.settle_plan(&mut merged, &state, &state.tip, &upstream).await?;
        let (Merged { commit: head, conflicts, .. }, base) = (merged, upstream.clone());
        let (head, is_clean) = (repository.hold(&state.run, head).await?, conflicts.is_empty());
        self.recorder().record(Event::Merged(Followed { upstream, base, head, conflicts })).await?;
        self.publish().await.map(|()| is_clean)
    }

    /// Makes a loop's next cycle due.
    pub async fn fire(&self, fire: Fire) -> Result<()> {
        self.recorder().record(Event::Fired(fire)).await
    }

    /// Whether a command exits 0 on a clean checkout of the run's branch, as a gate would. It fails if its program is missing.
    pub async fn passes(&self, command: &str) -> Result<bool> {
        let context = self.context.child();
        let ran = async {
            context.ensure_services().await?;
            context.run(&context.checkout(&self.state().tip).await?, command).await
        };
        match self.promptly(ran).await {
            Err(Error::SetupFailed { .. } | Error::CouldNotRun { .. } | Error::Stopped) => Ok(false),
            Ok(ran) if ran.exit == Exit::Code(127) && lacks_its_program(command, &ran.excerpt()) => Err(Error::usage(
                format!(
                    "the command `{}` cannot start: {}",
                    text::one_line(command, 200),
                    text::one_line(&ran.excerpt(), 200)
                ),
                "Correct it, or install its program with --setup.",
            )),
            ran => Ok(ran?.exit.success()),
        }
    }
}

/// A script of the project's does not count, since the work may be to write it.
fn lacks_its_program(command: &str, output: &str) -> bool {
    let is_missing = |word: &str| {
        ["not found", "command not found"].iter().any(|sign| output.contains(&format!(": {word}: {sign}")))
    };
    command.split_whitespace().filter(|word| !word.contains('/')).any(is_missing)
}
