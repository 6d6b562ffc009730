//! Takes up a run that has begun. It is the one in the builder's ledger, or with its id, or else the owner's latest.

use std::sync::Arc;

use super::builder::take_lease;
use super::owner_plan::check_nothing_taken_back;
use crate::base::{Error, Result, files};
use crate::engine::{Builder, Engine};
use crate::model::{Ending, Event, Ledger, Record, Settings, State, VerifierInfo};
use crate::store::views::Files;
use crate::store::{Observer, Recorder};
use crate::system::Repository;

/// What a resume changes. The default changes nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Amendment {
    /// New settings, whole. Start from [`State::settings`].
    pub settings: Option<Settings>,
    /// The builder's verifiers take the place of the run's. Otherwise, a resume that lacks one of those is refused.
    pub replace_verifiers: bool,
    /// Take in the plan file as the owner has it now. An item in hand that was reworded is begun again.
    pub reload_plan: bool,
    /// Take it up even if it is done, to [revise](Engine::revise) it or to follow its pull request.
    pub reopen: bool,
}

/// How far a run's ledger has been read, so that taking the run up again costs no more as it grows.
pub struct Bookmark {
    pub(super) ledger: Arc<dyn Ledger>,
    pub(crate) state: State,
}

impl Engine {
    /// Lets go of the run, for a driver that will [take it up](Builder::take_up) again.
    pub fn put_down(self) -> Bookmark {
        Bookmark { ledger: self.context.resources.recorder.ledger.clone(), state: self.state() }
    }
}

/// On whose word a run is taken up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    Owner,
    /// Nobody's: it only needs a supervisor.
    Supervisor,
    Driver,
}

impl Builder {
    /// Carries on, on the owner's word, with a run that has ended or was interrupted. That overrules a pending stop and
    /// the stop file. It is the run in this builder's ledger, or with its [id](Self::id), or else the latest.
    pub async fn resume(self, amendment: Amendment) -> Result<Engine> {
        Box::pin(self.reopen(Arrival::Owner, amendment, None)).await
    }

    /// Becomes the supervisor of such a run, and changes nothing: one that has ended stays so, and a pending stop, the
    /// stop file, a wait and the count of crashes all stand. It is safe to repeat.
    pub async fn attach(self) -> Result<Engine> {
        Box::pin(self.reopen(Arrival::Supervisor, Amendment::default(), None)).await
    }

    /// `known` is the state after some of the ledger's records, if the run's files were then up to date.
    pub(super) async fn reopen(self, arrival: Arrival, amendment: Amendment, known: Option<State>) -> Result<Engine> {
        let mut repository = Repository::discover(&self.folder, &self.host).await?;
        let _starting = repository.runs().starting();
        let ledger = match &self.ledger {
            Some(ledger) => ledger.clone(),
            None => repository.runs().find(self.id.as_deref())?.journal(),
        };
        let (lease, is_known) = (take_lease(&ledger).await?, known.is_some());
        let mut records = ledger.read_from(known.as_ref().map_or(0, |state| state.records)).await?;
        let mut state = known.map_or_else(|| State::replay(&records), Ok)?;
        records.iter().filter(|_| is_known).for_each(|record| state.apply(record));
        repository.prefix.clone_from(&state.folder);
        if amendment.reload_plan {
            repository.check_reload(&state).await?;
        } else if amendment.reopen {
            check_nothing_taken_back(&state, &repository).await?;
        }
        let goes_on = match arrival {
            Arrival::Owner => state.ending != Some(Ending::Done) || amendment.reload_plan || amendment.reopen,
            Arrival::Supervisor => state.ending.is_none(),
            // A fleet has more for a member that is done.
            Arrival::Driver => true,
        };
        let (runs, verifiers) = (repository.runs(), self.verifiers());
        let run = runs.named(&state.run)?.on(self.ledger.clone());
        let (settings, mut tier) = (amendment.settings.unwrap_or_else(|| state.settings.clone()), state.tier);
        if goes_on {
            let missing = VerifierInfo::first_missing(&state.verifiers, &verifiers);
            if let Some(missing) = missing.filter(|_| !amendment.replace_verifiers) {
                let problem =
                    format!("the run's verifier `{}` is missing or has other commands or settings", missing.name);
                return Err(Error::usage(problem, "Give the same verifiers again, or replace them explicitly."));
            }
            self.check(&state.charter, &settings)?;
            tier = self.confine(&settings, &repository, Some(tier)).await?;
            repository.check_held_out(&settings.fence.held_out).await?;
            self.preflight(&state.base, &settings, &repository, tier).await?;
            runs.prepare()?;
            if arrival == Arrival::Owner {
                files::remove(&runs.stop_file())?;
            }
            let is_resumed = arrival == Arrival::Owner || state.ending.is_some();
            if is_resumed && run.stop_flag().is_raised() {
                run.stop_flag().lower()?;
            }
            let recorder = Recorder::new(ledger.clone(), self.clock.clone(), state.clone());
            recorder.record(if is_resumed { Event::Resumed { tier } } else { Event::Attached { tier } }).await?;
            if settings != state.settings || !VerifierInfo::are_same(&verifiers, &state.verifiers) {
                recorder.record(Event::Amended { settings: settings.into(), verifiers }).await?;
            }
            let new = ledger.read_from(state.records).await?;
            new.iter().for_each(|record| state.apply(record));
            records.extend(new);
        }
        let is_only_resumed = is_known && matches!(records[..], [Record { event: Event::Resumed { .. }, .. }]);
        let views = match Files::as_they_are(run.folder()).filter(|_| is_only_resumed) {
            Some(files) => {
                records.iter().for_each(|record| files.recorded(record, &state));
                (files, state)
            }
            None => Files::rebuild(run.folder(), if is_known { ledger.read_from(0).await? } else { records }).await?,
        };
        let engine = Box::pin(self.assemble(run, lease, views, tier)).await?;
        if amendment.reload_plan {
            engine.reload_plan().await?;
        }
        Ok(engine)
    }
}
