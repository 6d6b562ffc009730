//! Keeps a state in step with its ledger, and tells observers.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::base::{Clock, Error, Format, Result, Spend, Timestamp};
use crate::model::{Event, Ledger, Record, Role, Start, State};

/// Follows a run as it happens. It must return quickly, and it cannot change anything.
#[auto_impl::auto_impl(Box, Arc)]
pub trait Observer: Send + Sync {
    /// An event is in the ledger. `state` includes it.
    fn recorded(&self, _record: &Record, _state: &State) {}

    /// Something is going on that is too small to record.
    fn activity(&self, _activity: &Activity) {}
}

/// What is going on at this moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Activity {
    /// An agent is using a tool.
    #[non_exhaustive]
    Agent {
        /// Which agent.
        role: Role,
        /// What it is doing, as one line of plain text.
        doing: String,
        /// The run's total so far, this invocation included.
        spend: Spend,
    },
    /// The supervisor is running a command.
    #[non_exhaustive]
    Command {
        /// The command.
        command: String,
    },
}

pub(crate) struct Recorder {
    pub(crate) ledger: Arc<dyn Ledger>,
    clock: Arc<dyn Clock>,
    pub(crate) observers: Vec<Box<dyn Observer>>,
    /// The supervisor writes every record but the owner's requests and deliveries, so any other that appears is a forgery.
    pub(crate) is_supervisor: bool,
    state: Mutex<State>,
    /// Held while writing. It has the record that may or may not have been appended, if a reply was lost or not awaited.
    in_doubt: tokio::sync::Mutex<Option<Record>>,
}

impl Recorder {
    /// Begins a run in an empty ledger.
    pub(crate) async fn begin(ledger: &dyn Ledger, start: Start, at: Timestamp) -> Result<Vec<Record>> {
        let records =
            vec![Record { format: Format::Journal.number(), seq: 0, at, event: Event::Started(Box::new(start)) }];
        match ledger.append(0, &records).await? {
            true => Ok(records),
            false => Err(Error::usage("the ledger already holds a run", "Resume that run, or use an empty ledger.")),
        }
    }

    pub(crate) fn new(ledger: Arc<dyn Ledger>, clock: Arc<dyn Clock>, state: State) -> Self {
        Self {
            ledger,
            clock,
            observers: Vec::new(),
            is_supervisor: false,
            state: Mutex::new(state),
            in_doubt: Default::default(),
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn read<T>(&self, from: impl FnOnce(&State) -> T) -> T {
        from(&self.state.lock())
    }

    pub(crate) fn show(&self, activity: &Activity) {
        self.observers.iter().for_each(|observer| observer.activity(activity));
    }

    /// Takes in what others have appended.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        self.take_in(&mut *self.in_doubt.lock().await).await
    }

    pub(crate) async fn record(&self, event: Event) -> Result<()> {
        self.record_with(|_| Ok(Some(event.clone()))).await.map(drop)
    }

    /// Records what `decide` makes of the very latest state, deciding again if another record gets in first.
    /// Returns whether there was anything to record.
    pub(crate) async fn record_with(
        &self,
        mut decide: impl FnMut(&State) -> Result<Option<Event>> + Send,
    ) -> Result<bool> {
        let mut in_doubt = self.in_doubt.lock().await;
        loop {
            self.take_in(&mut in_doubt).await?;
            let (seq, Some(event)) = self.read(|state| decide(state).map(|event| (state.records, event)))? else {
                return Ok(false);
            };
            *in_doubt = Some(Record { format: Format::Journal.number(), seq, at: self.now(), event });
            if self.append(&mut in_doubt).await? {
                return Ok(true);
            }
        }
    }

    /// Returns whether the record is now in the ledger, by this try or an earlier one.
    async fn append(&self, in_doubt: &mut Option<Record>) -> Result<bool> {
        let Some(record) = &*in_doubt else { return Ok(false) };
        let is_in = patiently(|| self.ledger.append(record.seq, std::slice::from_ref(record))).await?
            || patiently(|| self.ledger.read_from(record.seq)).await?.first() == Some(record);
        in_doubt.take().filter(|_| is_in).iter().for_each(|record| self.apply(record));
        Ok(is_in)
    }

    async fn take_in(&self, in_doubt: &mut Option<Record>) -> Result<()> {
        self.append(in_doubt).await?;
        for record in patiently(|| self.ledger.read_from(self.read(|state| state.records))).await? {
            if self.is_supervisor && !matches!(record.event, Event::Requested { .. } | Event::Delivery(_)) {
                let problem = format!("record {} of the ledger was not written by this run's supervisor", record.seq);
                return Err(Error::fault(problem, "Find out what wrote it before you trust or resume this run."));
            }
            self.apply(&record);
        }
        Ok(())
    }

    fn apply(&self, record: &Record) {
        let mut state = self.state.lock();
        state.apply(record);
        tracing::debug!(
            run = state.run,
            seq = record.seq,
            "{}",
            crate::base::text::clipped(&format!("{:?}", record.event), 300)
        );
        self.observers.iter().for_each(|observer| observer.recorded(record, &state));
    }
}

/// Tries again after pauses that double: for 0.3 seconds in all, or for 40 if the ledger says that it is out of reach.
async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut tries = 0;
    loop {
        match attempt().await {
            Err(error) if tries < if matches!(error, Error::CouldNotRun { .. }) { 12 } else { 5 } => {
                tracing::debug!("the ledger failed, and is tried again: {error}");
            }
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(10 << tries)).await;
        tries += 1;
    }
}
