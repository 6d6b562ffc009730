//! Verifiers without a run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::assessor::Assessor;
use crate::base::{OrLog, Result, Stopper, files, off_thread};
use crate::engine::Builder;
use crate::model::{Assessment, Change, Charter, Commit, Excuse, Settings, Start, State};
use crate::runtime::{Context, RunResources};
use crate::store::{MemoryLedger, Recorder};

/// Puts any commits before a builder's verifiers, with the same checkouts, fence and ceilings as a run has.
/// It records nothing in the repository, and its checkouts and logs go when it does.
pub struct Inspector {
    context: Context,
    assessor: Assessor,
    /// The hosts that the base's setup and gates use are known.
    knows_hosts: bool,
    _scratch: Scratch,
}

struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        files::remove(&self.0).ok();
    }
}

impl Builder {
    /// An inspector for changes from `base`, which is any revision.
    pub async fn inspector(mut self, base: &str, settings: impl Into<Settings>) -> Result<Inspector> {
        self.from = base.into();
        let (repository, start) = self.outset(Charter::default(), settings.into()).await?;
        let (run, tier) = (uuid::Uuid::new_v4().simple().to_string(), start.tier);
        let scratch = Scratch(repository.work_folder().join("inspections").join(&run));
        let ledger = self.ledger.unwrap_or_else(|| Arc::new(MemoryLedger::default()));
        let records = Recorder::begin(ledger.as_ref(), Start { run, ..start }, self.clock.now()).await?;
        let mut recorder = Recorder::new(ledger, self.clock, State::replay(&records)?);
        recorder.observers = self.observers;
        let resources =
            RunResources::open(recorder, tier, repository, scratch.0.clone(), scratch.0.join("logs")).await?;

        Ok(Inspector {
            knows_hosts: !resources.confinement.fences_network(),
            context: Context::new(resources, self.worker, self.stop),
            assessor: Assessor::new(self.verifiers),
            _scratch: scratch,
        })
    }
}

impl Inspector {
    /// The commit that changes are from.
    pub fn base(&self) -> Commit {
        self.context.state().base
    }

    /// What verifiers are lent. Its state has the spend so far.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// A way to stop it from another task.
    pub fn stopper(&self) -> Stopper {
        self.context.stop.clone()
    }

    /// Runs the gates on the base, as a run would before it spends anything. The hosts that they use are allowed from then on.
    pub async fn baseline(&mut self) -> Result<Assessment> {
        self.knows_hosts = true;
        self.assessor.recorded_baseline(&self.context).await
    }

    /// Keeps to the hosts that the project is known to need. Otherwise the first assessment begins with the baseline.
    pub fn keep_to_known_hosts(&mut self) {
        self.knows_hosts = true;
    }

    /// Puts a change before every verifier that is due. `excuses` count as the owner's. With no verifier, it is an error.
    pub async fn assess(&mut self, change: Change, excuses: &[Excuse]) -> Result<Assessment> {
        if !self.knows_hosts {
            // A base that is red is no reason to refuse a change.
            self.baseline().await.or_log("learning the base's hosts");
        }

        self.context.ensure_services().await?;
        let findings = change.emptiness(self.context.repository()).await?.into_iter().collect();
        self.assessor.assess(change, findings, excuses, &self.context).await
    }

    /// Shuts the project's services down in good order. Dropping the inspector ends them abruptly.
    pub async fn close(self) {
        self.context.services.lock().await.stop(Duration::from_secs(60)).await;
        off_thread(move || drop(self._scratch)).await;
    }
}
