//! What one invocation has spent: by its agent's word, and by what the gateway saw.

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::base::{Spend, Usd, text};
use crate::model::{Budget, Failure};
use crate::store::CallLogs;

/// Two sums of the same responses differ by rounding.
const ROUNDING: Usd = Usd::from_micros(100);

pub(crate) struct Meter {
    pub(super) logs: CallLogs,
    /// What its ledger [answers for](crate::Ledger::cover).
    pub(super) cover: watch::Sender<Budget>,
    readings: Mutex<Readings>,
}

#[derive(Default)]
struct Readings {
    said: Option<Spend>,
    relayed: Spend,
    was_refused: bool,
    trouble: Option<String>,
    /// An agent may try other requests before it gives up over this.
    last_trouble: Option<String>,
}

impl Meter {
    /// It starts from what a dead supervisor noted, if one did.
    pub(super) fn new(logs: CallLogs) -> Self {
        let readings = Readings { said: logs.spend(), ..Readings::default() }.into();
        Self { readings, logs, cover: watch::Sender::default() }
    }

    /// Waits while the spend is ahead of its cover.
    pub(super) async fn covered(&self) {
        self.cover.subscribe().wait_for(|cover| !cover.is_reached_by(self.so_far().unwrap_or_default())).await.ok();
    }

    pub(super) fn so_far(&self) -> Option<Spend> {
        let readings = self.readings.lock();
        readings.with(readings.said)
    }

    /// Takes the agent's figure, and returns whether it is news.
    pub(super) fn said(&self, spend: Spend) -> bool {
        self.change(|readings| readings.said.replace(spend) != Some(spend))
    }

    /// Takes the gateway's figure.
    pub(super) fn relayed(&self, spend: Spend) {
        self.change(|readings| readings.relayed = spend);
    }

    /// The gateway refused a request, because the budget is spent.
    pub(super) fn refused(&self) {
        self.readings.lock().was_refused = true;
    }

    /// What went wrong with the latest request, if anything did.
    pub(super) fn trouble(&self, trouble: Option<String>) {
        let mut readings = self.readings.lock();
        readings.last_trouble = trouble.clone().or(readings.last_trouble.take());
        readings.trouble = trouble;
    }

    /// Adds to an outcome what its agent could not know. An API may quote the key that it refuses, so that is masked.
    pub(crate) fn correct(
        &self,
        spend: &mut Option<Spend>,
        failure: &mut Option<Failure>,
        notices: &mut Vec<String>,
        mask: impl Fn(&str) -> String,
    ) {
        let readings = self.readings.lock();
        *spend = readings.with(*spend);
        match (&mut *failure, &readings.trouble) {
            (Some(Failure::Fatal { problem, .. }), Some(trouble)) if !readings.was_refused => {
                *problem = format!("{problem}. {}", text::one_line(&mask(trouble), 400).trim_end_matches('.'))
            }
            (Some(Failure::Rejected { .. }), _) => notices.extend(readings.last_trouble.as_deref().map(mask)),
            (_, trouble) => notices.extend(trouble.as_deref().map(mask)),
        }
        // The agent takes a refusal for an account without credit.
        failure.iter_mut().filter(|_| readings.was_refused).for_each(|it| *it = Failure::OutOfBudget);
    }

    fn change<T>(&self, how: impl FnOnce(&mut Readings) -> T) -> T {
        let mut readings = self.readings.lock();
        let (before, result) = (readings.with(readings.said), how(&mut readings));
        readings.with(readings.said).filter(|now| Some(*now) != before).into_iter().for_each(|now| self.logs.note(now));
        result
    }
}

impl Readings {
    /// The agent's figure stands unless the gateway saw responses that it leaves out, such as those to its commands.
    fn with(&self, agents: Option<Spend>) -> Option<Spend> {
        let (own, relayed) = (agents.unwrap_or_default(), self.relayed);
        match relayed.tokens > own.tokens {
            true if relayed.usd > own.usd + ROUNDING || !own.is_something() => Some(relayed),
            true => Some(own.with_tokens(relayed.tokens)),
            false => agents,
        }
    }
}
