//! What a driver may do with a run whose work is finished: wait, ask the owner, or reopen it.

use std::time::Duration;

use super::{Engine, POLL};
use crate::base::{Error, Result};
use crate::model::{Commit, Event, Feedback, Followed, Question, Revision, Ruling, State};
use crate::store::words_of_the_owner;

/// Why finished work is reopened. With nothing in it, that is for what the owner has said since.
#[derive(Clone, Debug, Default)]
pub struct Reopening {
    /// The owner's words.
    pub order: Option<String>,
    /// What others have reported.
    pub feedback: Vec<Feedback>,
    /// A commit to build on from now on. The worker resolves any conflict.
    pub base: Option<Commit>,
    /// Or the head of its pull request, to which others have pushed. `base` is then one that they may have merged.
    pub theirs: Option<Commit>,
}

impl Engine {
    /// Gives finished work one more item, after which the whole change is verified again.
    pub async fn revise(&self, Reopening { order, feedback, base, theirs }: Reopening) -> Result<()> {
        let state = self.state();
        if state.ending.is_some() || !state.is_finished() {
            return Err(Error::usage("only finished work can be revised", "Resume the run with `reopen` set."));
        }
        let order = order.as_deref().map(words_of_the_owner).transpose()?.unwrap_or_default();
        let merged = self.promptly(self.merged_with(&state, base, theirs.as_ref())).await?;
        self.recorder().record(Event::Revised(Revision { order, feedback, merged, theirs })).await?;
        self.publish().await
    }

    async fn merged_with(
        &self,
        state: &State,
        base: Option<Commit>,
        theirs: Option<&Commit>,
    ) -> Result<Option<Followed>> {
        let repository = self.context.repository();
        let (was, now, upstream) = match (theirs, &base) {
            (None, None) => return Ok(None),
            (None, Some(base)) => (&state.base, base, base.clone()),
            (Some(theirs), _) => {
                // What they have merged from the base is no part of the change.
                let shared = repository.merge_base(theirs, base.as_ref().unwrap_or(&state.base)).await?;
                let is_later = repository.is_ancestor(state.base.as_str(), shared.as_str()).await?;
                let pushed = state.pull_request.as_ref().map_or(&state.base, |pull| &pull.commit);
                match repository.transplanted(state).await? {
                    // From now on, the run builds on what its pull request does.
                    Some(pull) => (&pull.work, theirs, shared),
                    None => (pushed, theirs, if is_later { shared } else { state.base.clone() }),
                }
            }
        };
        let mut merged = match self.brings_back_a_base(state, now).await? {
            true => repository.merge_from(was, &state.tip, now).await?,
            false => repository.catch_up(&state.run, &state.tip, was, now).await?,
        };
        repository.settle_plan(&mut merged, state, &state.tip, now).await?;
        let head = repository.hold(&state.run, merged.commit).await?;
        Ok(Some(Followed { base: upstream.clone(), upstream, head, conflicts: merged.conflicts }))
    }

    /// Whether `now` has commits that the run once built on, and has left behind. They are still in its history, so git
    /// would take the work for a revert of them.
    async fn brings_back_a_base(&self, state: &State, now: &Commit) -> Result<bool> {
        let repository = self.context.repository();
        for (former, _) in state.former_bases() {
            if repository.beyond(former, &[&state.base]).await?
                != repository.beyond(former, &[&state.base, now]).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Awaits `work`, unless the owner or the clock calls a halt first.
    pub async fn meanwhile<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let halt = async {
            loop {
                self.recorder().catch_up().await?;
                self.may_go_on()?;
                tokio::time::sleep(POLL).await;
            }
        };
        self.may_go_on()?;
        let outcome = tokio::select! { halt = halt => halt, outcome = work => outcome };
        self.recorder().catch_up().await?;
        outcome.or_else(|error| self.context.check_cancelled().and(Err(error)))
    }

    /// Lets `time` pass, or less if the owner speaks or calls a halt, which is looked for at each `glance`. Services are
    /// shut down, and the machine may sleep.
    pub async fn rest(&self, time: Duration, glance: Duration) -> Result<()> {
        self.context.services.lock().await.stop(Duration::from_secs(60)).await;
        let until = self.recorder().now() + time;
        while self.recorder().now() < until && !self.has_unheard_word() {
            tokio::time::timeout(glance.max(POLL).min(until.since(self.recorder().now())), self.context.stop.stopped())
                .await
                .ok();
            self.recorder().catch_up().await?;
            self.may_go_on()?;
        }
        Ok(())
    }

    /// Whether the owner has said something that no worker has seen through.
    pub fn has_unheard_word(&self) -> bool {
        self.recorder().read(State::has_unheard_word)
    }

    /// Puts a question on the punch-list, unless it is there.
    pub async fn park(&self, question: Question, reason: &str) -> Result<()> {
        self.recorder().record(Event::Ruled { question, ruling: Ruling::Park { reason: reason.into() } }).await
    }
}
