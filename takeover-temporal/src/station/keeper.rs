//! A run's ledger on its host, which also keeps the run in the store.
//!
//! The store's branch for a run has its export, and a claim that says which host has it. Each version builds on the last
//! that its writer saw, so once another host has claimed the run, this one's next write is refused.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use takeover::{
    Budget, Control, Depot, Error, Event, Journal, Lease, Ledger, MemoryLedger, Record, Result, Run, Spend, Stopper,
    Store, Usd, async_trait, write_output,
};

const FORMAT: u32 = 1;
const EXPORT: &str = "run.tar";
const CLAIM: &str = "claim.json";
/// A file with the token of this folder's claim.
const TOKEN: &str = "token";

/// An agent is covered for a third of its budget beyond what it has spent, but no more than this.
const WIDEST_MARGIN: (Usd, u64) = (Usd::dollars(5), 2_000_000);
/// A cover is renewed when one part in so many of its margin is spent.
const RENEWAL: u64 = 5;
const RETRY: Duration = Duration::from_secs(1);
/// Storing a cycle's work early only saves doing it again, so it may not hold the run up for long.
const EARLY_STORING: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Claim {
    format: u32,
    turn: u64,
    host: String,
    /// It is new each time that a host takes the run from the store.
    token: String,
}

#[derive(Clone, Copy)]
struct Cover {
    call: u32,
    /// What the agent had spent.
    spent: Spend,
    /// What another host would book.
    at_risk: Spend,
}

pub struct Keeper {
    depot: tokio::sync::Mutex<Depot>,
    folder: PathBuf,
    host: String,
    journal: Journal,
    control: Control,
    run: OnceLock<Run>,
    turn: AtomicU64,
    /// How many records the store has.
    kept: AtomicU64,
    writes: AtomicU64,
    cover: Mutex<Option<Cover>>,
    /// It is stopped when another host has the run.
    pub lost: Stopper,
}

/// Gives each run on a host its keeper as its ledger.
#[derive(Clone, Default)]
pub struct Keepers(Arc<Mutex<HashMap<String, Weak<Keeper>>>>);

impl Keepers {
    pub fn add(&self, run: &str, keeper: &Arc<Keeper>) {
        let mut all = self.0.lock();
        all.retain(|_, keeper| keeper.strong_count() > 0);
        all.insert(run.into(), Arc::downgrade(keeper));
    }
}

#[async_trait]
impl Store for Keepers {
    fn open(&self, _: &Path, run: &str) -> Arc<dyn Ledger> {
        let keeper = self.0.lock().get(run).and_then(Weak::upgrade);
        keeper.map_or_else(|| Arc::new(MemoryLedger::default()) as _, |keeper| keeper as _)
    }

    async fn remove(&self, _: &Path, _: &str) -> Result<()> {
        Ok(())
    }
}

impl Keeper {
    pub const JOURNAL: &str = "journal.jsonl";

    pub fn new(depot: Depot, folder: PathBuf, host: &str) -> Self {
        let journal = || Journal::at(folder.join(Self::JOURNAL));
        let (journal, control, (run, turn, kept, writes, cover, lost)) =
            (journal(), Control::new(journal()), Default::default());
        Self { depot: depot.into(), folder, host: host.into(), journal, control, run, turn, kept, writes, cover, lost }
    }

    /// The run, once it is in its clone here.
    pub fn run(&self) -> Option<&Run> {
        self.run.get()
    }

    pub fn set_run(&self, run: Run) {
        self.run.get_or_init(|| run);
    }

    pub fn kept(&self) -> u64 {
        self.kept.load(Ordering::Relaxed)
    }

    /// How often it has been stored.
    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }

    fn token(&self) -> Option<String> {
        std::fs::read_to_string(self.folder.join(TOKEN)).ok()
    }

    async fn latest_claim(&self) -> Result<Option<Claim>> {
        let mut depot = self.depot.lock().await;
        depot.fetch().await.map_err(outage)?;
        let Some(claim) = depot.read(CLAIM).await? else { return Ok(None) };
        let unreadable =
            || Error::fault("the store has this run in a format that is not known here", "Upgrade this host.");
        serde_json::from_slice(&claim).ok().filter(|it: &Claim| it.format <= FORMAT).map(Some).ok_or_else(unreadable)
    }

    /// Whether another host has had the run since this folder did.
    pub async fn has_moved(&self) -> Result<bool> {
        Ok(self.latest_claim().await?.is_some_and(|claim| Some(claim.token) != self.token()))
    }

    /// Begins a turn, and returns whether the journal here is the run's latest. A turn that comes late is stopped.
    pub async fn begin(&self, turn: u64) -> Result<bool> {
        let claim = self.latest_claim().await?;
        if claim.as_ref().is_some_and(|claim| claim.turn > turn) {
            return Err(Error::Stopped);
        }
        self.turn.store(turn, Ordering::Relaxed);
        let has_begun = self.folder.join(Self::JOURNAL).metadata().is_ok_and(|journal| journal.len() > 0);
        Ok(has_begun && claim.is_none_or(|claim| Some(claim.token) == self.token()))
    }

    /// Takes the run from whichever host had it, and returns a file with its export, unless it has not begun.
    pub async fn claim(&self) -> Result<Option<PathBuf>> {
        write_output(&self.folder.join(TOKEN), format!("{:032x}", fastrand::u128(..)))?;
        let (mut depot, file) = (self.depot.lock().await, self.folder.join(EXPORT));
        let Some(export) = depot.read(EXPORT).await? else { return Ok(None) };
        write_output(&file, export)?;
        self.write(&mut depot, &format!("Move to {}", self.host), None).await.map(|()| Some(file))
    }

    /// Stores the run, if it has records that the store lacks.
    pub async fn keep(&self) -> Result<()> {
        if self.control.state().await?.records == self.kept() { Ok(()) } else { self.secure().await }
    }

    async fn write(&self, depot: &mut Depot, message: &str, export: Option<&[u8]>) -> Result<()> {
        let (turn, token) = (self.turn.load(Ordering::Relaxed), self.token().unwrap_or_default());
        let claim = json!(Claim { format: FORMAT, turn, host: self.host.clone(), token }).to_string();
        let files: Vec<_> = [(CLAIM, claim.as_bytes())].into_iter().chain(export.map(|it| (EXPORT, it))).collect();
        if self.lost.is_stopped() || !depot.write(message, &files).await.map_err(outage)? {
            self.lost.stop();
            return Err(Error::Stopped);
        }
        Ok(())
    }

    /// Stores the run, with the agent in flight booked at `cover` if that is for it.
    async fn store(&self, cover: Option<Cover>) -> Result<()> {
        let Some(run) = self.run() else { return Ok(()) };
        let (mut depot, state, file) = (self.depot.lock().await, self.control.state().await?, self.folder.join(EXPORT));
        let cover = cover.filter(|cover| state.in_flight.as_ref().is_some_and(|call| call.number == cover.call));
        run.export_as_it_stands(&file, cover.map(|cover| cover.at_risk)).await?;
        let export = std::fs::read(&file).map_err(|error| Error::file(&file, &error))?;
        self.write(&mut depot, &format!("Keep {} records", state.records), Some(&export)).await?;
        self.kept.store(state.records, Ordering::Relaxed);
        self.writes.fetch_add(1, Ordering::Relaxed);
        *self.cover.lock() = cover;
        Ok(())
    }
}

impl Cover {
    fn of(call: u32, spent: Spend, budget: Budget) -> Self {
        let limit = limit(spent, budget);
        // Nothing is booked beyond the budget that is not known to be spent.
        let usd = limit.usd.into_iter().chain(budget.usd).min().unwrap_or_default().max(spent.usd);
        let tokens = limit.tokens.into_iter().chain(budget.tokens).min().unwrap_or_default().max(spent.tokens);
        let mut at_risk = spent.with_tokens(tokens);
        (at_risk.usd, at_risk.unpriced) = (usd, spent.unpriced || limit.usd.is_none());
        Self { call, spent, at_risk }
    }

    fn is_due(&self, spent: Spend, budget: Budget) -> bool {
        let (usd, tokens) = margin(budget);
        spent.usd.less(self.spent.usd).micros() > usd.micros() / RENEWAL
            || (budget.tokens.is_some() && spent.tokens.saturating_sub(self.spent.tokens) > tokens / RENEWAL)
            || (self.at_risk.usd == Usd::ZERO && spent.usd > Usd::ZERO)
    }
}

/// The store worked when this host started, so whatever keeps git from it now is waited out.
fn outage(error: Error) -> Error {
    match error {
        Error::Usage { problem, remedy } => Error::usage(format!("the store cannot be written: {problem}"), remedy),
        error => Error::could_not_run(format!("the store cannot be used: {error}")),
    }
}

fn margin(budget: Budget) -> (Usd, u64) {
    let third = |all: Option<u64>, most: u64| all.map_or(most, |all| (all / 3).clamp(1, most));
    (
        Usd::from_micros(third(budget.usd.map(Usd::micros), WIDEST_MARGIN.0.micros())),
        third(budget.tokens, WIDEST_MARGIN.1),
    )
}

/// What an agent that has spent so much may go on to. Dollars count once there is a sign that its price is known.
fn limit(spent: Spend, budget: Budget) -> Budget {
    let ((usd, tokens), is_priced) = (margin(budget), budget.usd.is_some() || spent.usd > Usd::ZERO);
    Budget::new(is_priced.then_some(spent.usd + usd), budget.tokens.map(|_| spent.tokens.saturating_add(tokens)))
}

#[async_trait]
impl Ledger for Keeper {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        if self.lost.is_stopped() {
            return Err(Error::Stopped);
        }
        let is_in = self.journal.append(expected_seq, records).await?;
        // The gates may take long, and the cycle's work is paid for.
        if let (true, [Record { event: Event::Snapshotted { .. }, .. }]) = (is_in, records) {
            tokio::time::timeout(EARLY_STORING, self.secure()).await.ok();
        }
        Ok(is_in)
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        self.journal.read_from(seq).await
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        self.journal.lease().await
    }

    async fn is_leased(&self) -> Result<bool> {
        self.journal.is_leased().await
    }

    async fn cover(&self, spent: Spend) -> Result<Budget> {
        let Some(call) = self.control.state().await?.in_flight else { return Ok(Budget::default()) };
        let earlier = self.cover.lock().filter(|cover| cover.call == call.number);
        if let Some(earlier) = earlier.filter(|cover| !cover.is_due(spent, call.budget)) {
            return Ok(limit(earlier.spent, call.budget));
        }
        loop {
            match self.store(Some(Cover::of(call.number, spent, call.budget))).await {
                // The agent goes on meanwhile, as far as its earlier cover reaches.
                Err(Error::CouldNotRun { .. }) if earlier.is_some() => tokio::time::sleep(RETRY).await,
                stored => return stored.map(|()| limit(spent, call.budget)),
            }
        }
    }

    async fn secure(&self) -> Result<()> {
        let cover = *self.cover.lock();
        self.store(cover).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_agent_is_booked_at_its_spend_and_a_margin_within_its_budget() {
        let booked = |spent, budget: Option<u32>| {
            Cover::of(1, Spend::reported(Usd::dollars(spent)), Budget::new(budget.map(Usd::dollars), None))
                .at_risk
                .to_string()
        };
        assert_eq!([booked(0, Some(9)), booked(2, Some(9)), booked(2, Some(900))], ["$3.00", "$5.00", "$7.00"]);
        assert_eq!([booked(8, Some(9)), booked(10, Some(9))], ["$9.00", "$10.00"]);
        assert_eq!([booked(0, None), booked(1, None)], ["an unknown amount", "$6.00"]);
        let tokens = Cover::of(1, Spend::unpriced().with_tokens(100), Budget::new(None, Some(900)));
        assert_eq!(tokens.at_risk.to_string(), "400 tokens of unknown price");
    }

    #[test]
    fn an_agent_past_its_budget_is_still_covered_so_that_the_gateway_refuses_it() {
        let (spent, budget) = (Spend::reported(Usd::dollars(4)), Budget::new(Some(Usd::from_micros(1)), None));
        assert!(!limit(spent, budget).is_reached_by(spent));
    }
}
