//! Takes up a run that has begun.

use std::sync::Arc;

use super::assessor::Assessor;
use super::builder::{OpenedRun, take_lease};
use super::owner_plan::OwnerPlan;
use crate::base::{Error, Result, files};
use crate::engine::{Builder, Engine};
use crate::model::{Charter, Ending, Event, Settings, State};
use crate::store::Recorder;
use crate::system::{Launcher, Repository};

/// What a resume changes. The default resumes the latest run as it was.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Amendment {
    /// The run to resume, if it is not the latest and the builder has no ledger.
    pub run: Option<String>,
    /// New settings, whole. Start from [`State::settings`].
    pub settings: Option<Settings>,
    /// The builder's verifiers take the place of the run's. Otherwise, a resume that lacks one of those is refused.
    pub replace_verifiers: bool,
    /// Take in the plan file as the owner has it now. An item in hand that was reworded is begun again.
    pub reload_plan: bool,
}

impl Builder {
    /// Takes up a run that has ended or was interrupted, and removes the stop file.
    pub async fn resume(self, amendment: Amendment) -> Result<Engine> {
        let repository = Repository::discover(&self.folder, &self.host).await?;
        self.resume_in(repository, amendment).await
    }

    async fn resume_in(mut self, mut repository: Repository, amendment: Amendment) -> Result<Engine> {
        let runs = repository.runs();
        let ledger = match self.ledger.take() {
            Some(ledger) => ledger,
            None => Arc::new(runs.find(amendment.run.as_deref())?.journal()),
        };
        let lease = take_lease(ledger.as_ref()).await?;
        let mut records = ledger.read_from(0).await?;
        let state = State::replay(&records)?;
        repository.prefix.clone_from(&state.folder);
        let launcher = Launcher { tier: self.host.tier().await, host: self.host.clone() };

        if amendment.reload_plan && state.charter.plan.is_none() {
            return Err(Error::usage("this run has no plan to reload", "Resume it without reloading."));
        }
        // A fleet has more for a member that is done.
        if state.ending != Some(Ending::Done) || amendment.reload_plan || self.id.is_some() {
            let settings = amendment.settings.unwrap_or_else(|| state.settings.clone());
            let verifiers = Assessor::in_force(&self.verifiers);
            if let Some(missing) =
                state.verifiers.iter().find(|old| !amendment.replace_verifiers && !verifiers.contains(old))
            {
                let problem = format!("the run's verifier `{}` is missing or has other commands", missing.name);
                return Err(Error::usage(problem, "Give the same verifiers again, or replace them explicitly."));
            }
            if let Some(file) = state.charter.plan.as_ref().filter(|_| amendment.reload_plan) {
                OwnerPlan::read(file, &repository)?;
            }
            self.check(&state.charter, &settings, &launcher, &repository).await?;
            self.preflight(&state.base, &settings, &repository, launcher.tier).await?;
            let is_amended = settings != state.settings || verifiers != state.verifiers;
            let recorder = Recorder::new(ledger.clone(), self.clock.clone(), state.clone());
            runs.prepare()?;
            // Only the owner's own resume overrules the stop file.
            if self.id.is_none() {
                files::remove(&runs.stop_file())?;
            }
            recorder.record(Event::Resumed { tier: launcher.tier }).await?;
            if is_amended {
                recorder.record(Event::Amended { settings: settings.into(), verifiers }).await?;
            }
            records.extend(ledger.read_from(state.records).await?);
        }
        let engine = self
            .assemble(OpenedRun { run: runs.named(state.run), ledger, lease, records }, launcher, repository)
            .await?;
        if amendment.reload_plan {
            engine.reload_plan().await?;
        }
        Ok(engine)
    }

    /// Takes up the run that has this builder's id, with these settings and verifiers, or else starts it.
    pub(crate) async fn resume_or_start(self, charter: Charter, settings: Settings) -> Result<Engine> {
        let repository = Repository::discover(&self.folder, &self.host).await?;
        if repository.runs().find(self.id.as_deref()).is_err() {
            return self.start(charter, settings).await;
        }
        let amendment =
            Amendment { run: self.id.clone(), settings: Some(settings), replace_verifiers: true, reload_plan: false };
        self.resume_in(repository, amendment).await
    }
}
