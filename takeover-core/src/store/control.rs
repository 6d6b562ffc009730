//! The owner's commands. They travel through the ledger, so they work from any process and on any ledger.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::bookmark::Bookmark;
use crate::base::{Error, Flag, Result, Spend, Timestamp};
use crate::model::{Delivery, Ending, Event, ItemStatus, Ledger, Record, Request, RunState, State, Status};
use crate::store::{CallLogs, Recorder, views};
use crate::system::Repository;

/// Orders are repeated in every prompt, and paid for each time.
const LONGEST_ORDER: usize = 64 << 10;
const ALL_ORDERS: usize = 256 << 10;

/// Reads and directs a run, whether or not a supervisor is at work on it.
#[derive(Clone)]
pub struct Control {
    ledger: Arc<dyn Ledger>,
    files: Option<PathBuf>,
    repository: Option<Arc<Repository>>,
    /// The state when it was last read, so that looking again reads only what is new.
    seen: Arc<tokio::sync::Mutex<Option<State>>>,
    is_glancing: bool,
}

impl Control {
    /// The commands for the run in `ledger`. For a run in a repository, use [`Run::control`](crate::Run::control).
    pub fn new(ledger: impl Ledger + 'static) -> Self {
        Self { ledger: Arc::new(ledger), files: None, repository: None, seen: Arc::default(), is_glancing: false }
    }

    pub(crate) fn of_run_in(self, folder: &Path, repository: Arc<Repository>) -> Self {
        Self { files: Some(folder.into()), repository: Some(repository), ..self }
    }

    /// For showing a run that may be long. Its state is read on from a recent copy, so damage to earlier records goes
    /// unnoticed.
    #[must_use]
    pub fn glancing(self) -> Self {
        Self { is_glancing: true, seen: Arc::default(), ..self }
    }

    pub(super) fn stop_flag(folder: &Path) -> Flag {
        Flag(folder.join("stop"))
    }

    /// Everything that has happened.
    pub async fn records(&self) -> Result<Vec<Record>> {
        self.ledger.read_from(0).await
    }

    /// Where the run stands, in full.
    pub async fn state(&self) -> Result<State> {
        let mut seen = self.seen.lock().await;
        match &mut *seen {
            Some(state) => {
                self.ledger.read_from(state.records).await?.iter().for_each(|record| state.apply(record));
                Ok(state.clone())
            }
            None => {
                let state = seen.insert(self.first_reading().await?);
                // Whoever reads a run may go on to show it.
                self.repository.iter().for_each(|it| {
                    it.host.secrets().add_project(&state.settings.project, &it.root().join(&state.folder))
                });
                Ok(state.clone())
            }
        }
    }

    async fn first_reading(&self) -> Result<State> {
        if let Some(folder) = self.files.as_ref().filter(|_| self.is_glancing)
            && let Some(state) = Bookmark::read_on(folder, &self.ledger).await
        {
            return Ok(state);
        }
        State::replay(&self.records().await?)
    }

    /// Where the run stands, in summary.
    pub async fn status(&self) -> Result<Status> {
        Ok(self.look().await?.1)
    }

    /// Both, from one reading.
    pub async fn look(&self) -> Result<(State, Status)> {
        // Asked on both sides of the reading, so that a run which starts or ends meanwhile never looks interrupted.
        let was_supervised = self.ledger.is_leased().await?;
        let state = self.state().await?;
        let mut status = state.status(was_supervised || self.ledger.is_leased().await?);
        if let Some(folder) = &self.files {
            add_what_is_in_flight(&mut status, &state, folder);
        }
        Ok((state, status))
    }

    /// Ends the run now, and waits up to `patience` for its supervisor to leave. Returns whether it was running.
    /// It works on a full disk.
    pub async fn stop(&self, patience: Duration) -> Result<bool> {
        let was_running = self.halt(Request::Stop).await?;
        let began = std::time::Instant::now();
        while was_running && self.status().await?.state == RunState::Running {
            if began.elapsed() > patience {
                let problem = "the supervisor was asked to stop, and has not yet";
                return Err(Error::fault(problem, "Check the status in a moment. Killing the supervisor is safe."));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(was_running)
    }

    /// Ends the run when its current cycle has. Returns whether it was running.
    pub async fn pause(&self) -> Result<bool> {
        self.halt(Request::Pause).await
    }

    /// Takes back a pause. Returns whether that was in time, so that the run is still going.
    pub(crate) async fn unpause(&self) -> Result<bool> {
        let is_going = |state: &State| state.ending.as_ref().map_or(Ok(()), |_| Err(Error::Stopped));
        match self.request(Request::Unpause, is_going).await {
            Err(Error::Stopped) => Ok(false),
            requested => requested.and(self.ledger.is_leased().await),
        }
    }

    /// A run whose supervisor has died takes it too, or whatever attaches next would carry on.
    async fn halt(&self, request: Request) -> Result<bool> {
        let state = self.status().await?.state;
        if matches!(state, RunState::Running | RunState::Interrupted) {
            let flag = self.files.as_deref().filter(|_| request == Request::Stop).map(Self::stop_flag);
            self.request(request, |_| Ok(())).await.or_else(|error| flag.map_or(Err(error), |flag| flag.raise()))?;
        }
        Ok(state == RunState::Running)
    }

    /// Adds an order, from the next cycle on.
    pub async fn steer(&self, order: &str) -> Result<()> {
        self.request(Request::Steer(words_of_the_owner(order)?), |state| {
            let is_followed = state.following.is_some() && state.ending != Some(Ending::Done);
            if !is_followed && state.is_finished() {
                Err(Error::usage(
                    "the run is done, so nobody would read the order",
                    "Reopen it with `takeover revise`.",
                ))
            } else if state.orders.iter().map(String::len).sum::<usize>() + order.len() > ALL_ORDERS {
                Err(Error::usage("the run's orders would be over 256 KB in all", "Shorten it, or start a new run."))
            } else {
                Ok(())
            }
        })
        .await
    }

    /// Reopens a blocked item, with a fresh set of attempts.
    pub async fn retry(&self, number: u32) -> Result<()> {
        self.request(Request::Retry(number), |state| {
            let blocked: Vec<_> =
                state.items.iter().filter(|item| item.status == ItemStatus::Blocked).map(|item| item.number).collect();
            let remedy = match blocked.iter().map(u32::to_string).collect::<Vec<_>>().as_slice() {
                [] => "No item is blocked, so there is none to try again.".into(),
                numbers => format!("Name one that is: {}.", numbers.join(", ")),
            };
            if blocked.contains(&number) {
                Ok(())
            } else {
                Err(Error::usage(format!("item {number} is not blocked"), remedy))
            }
        })
        .await
    }

    /// Answers a question on the punch-list, from the next cycle on. A later answer replaces an earlier one.
    pub async fn answer(&self, number: u32, answer: &str) -> Result<()> {
        self.reply(number, answer, false).await
    }

    /// Answers a question about a suspect finding, and lets that finding pass.
    pub async fn excuse(&self, number: u32, reason: &str) -> Result<()> {
        self.reply(number, reason, true).await
    }

    async fn reply(&self, number: u32, answer: &str, excuse: bool) -> Result<()> {
        self.request(Request::Answer { number, answer: words_of_the_owner(answer)?, excuse }, |state| {
            match state.punchlist.iter().find(|parked| parked.number == number) {
                None => {
                    Err(Error::usage(format!("there is no question {number}"), "See the punch-list for the numbers."))
                }
                Some(parked) if excuse && parked.finding.is_none() => {
                    Err(Error::usage(format!("question {number} is not about a finding"), "Give a plain answer."))
                }
                Some(_) => Ok(()),
            }
        })
        .await
    }

    /// Gives any of those commands, and does not wait for it to take effect.
    pub async fn ask(&self, request: Request) -> Result<()> {
        match request {
            Request::Stop | Request::Pause => self.halt(request).await.map(drop),
            Request::Unpause => self.unpause().await.map(drop),
            Request::Steer(order) => self.steer(&order).await,
            Request::Retry(item) => self.retry(item).await,
            Request::Answer { number, answer, excuse } => self.reply(number, &answer, excuse).await,
        }
    }

    /// Records news of the run's pull request.
    pub async fn report(&self, news: Delivery) -> Result<()> {
        self.record(Event::Delivery(news), |_| Ok(())).await
    }

    async fn request(&self, request: Request, check: impl Fn(&State) -> Result<()> + Send + Sync) -> Result<()> {
        self.record(Event::Requested { request }, check).await
    }

    async fn record(&self, event: Event, check: impl Fn(&State) -> Result<()> + Send + Sync) -> Result<()> {
        let recorder = Recorder::new(self.ledger.clone(), Arc::new(Timestamp::now), self.state().await?);
        recorder.record_with(|state| check(state).map(|()| Some(event.clone()))).await?;
        if let (Some(folder), false) = (&self.files, self.ledger.is_leased().await?) {
            views::Files::rebuild(folder, self.records().await?).await?;
        }
        Ok(())
    }
}

/// What the journal does not have yet.
fn add_what_is_in_flight(status: &mut Status, state: &State, folder: &Path) {
    let logs = state.in_flight.as_ref().map(|call| CallLogs::of(call, &folder.join("cycles")));
    let unsettled = logs.as_ref().and_then(CallLogs::spend).filter(Spend::is_something);
    unsettled.into_iter().for_each(|unsettled| status.spend += Spend { estimated: true, ..unsettled });
    let doing = folder.join(views::DOING);
    status.doing = std::fs::read_to_string(&doing).ok().filter(|_| status.state == RunState::Running);
    let signs = logs.map(|logs| logs.stream()).into_iter().chain([doing]);
    let written = signs.filter_map(|path| Timestamp::of_system(path.metadata().ok()?.modified().ok()?));
    status.last_seen = written.fold(status.last_seen, Timestamp::max);
}

/// An order or an answer as it is recorded, unless it is empty or too long.
pub fn words_of_the_owner(text: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Error::usage("the text is empty", "Say what the worker should be told.")),
        text if text.len() > LONGEST_ORDER => Err(Error::usage("the text is longer than 64 KB", "Shorten it.")),
        text => Ok(text.into()),
    }
}
