//! One budget for runs that work at the same time.

use std::collections::HashMap;

use tokio::sync::watch;

use crate::base::{Brake, Error, Result, Spend, Timestamp, Usd};
use crate::model::{Budget, Failure};

/// One ceiling for runs that work at the same time. Clones share it.
///
/// Each invocation reserves a share first, so the shares in use never add up to more than is left.
#[derive(Clone)]
pub struct SharedBudget(watch::Sender<Accounts>);

#[derive(Default)]
struct Accounts {
    ceiling: Budget,
    /// By run.
    spent: HashMap<String, Spend>,
    reserved: Vec<Budget>,
    /// What the runs had spent before they came under it.
    disregarded: Usd,
    /// How many runs are at work.
    runs: usize,
    /// When the usage limit that one of them met lifts.
    held_until: Option<Timestamp>,
    has_warned: bool,
}

/// A share. One that is dropped unsettled counts as spent in full, until its run reports.
pub(crate) struct Reservation {
    pub(crate) budget: Budget,
    run: String,
    spent: Spend,
    shared_budget: SharedBudget,
}

impl SharedBudget {
    /// One of which nothing is spent.
    pub fn new(ceiling: Budget) -> Self {
        Self(watch::Sender::new(Accounts { ceiling, ..Accounts::default() }))
    }

    /// Sets what a run has spent in all. A run that is taken up says so itself, so this is for the others.
    pub fn report(&self, run: &str, total: Spend) {
        self.0.send_modify(|accounts| _ = accounts.spent.insert(run.into(), total));
    }

    /// Leaves out of the count what a run had spent before it came under this ceiling.
    pub fn disregard(&self, earlier: Usd) {
        self.0.send_modify(|accounts| accounts.disregarded = accounts.disregarded + earlier);
    }

    /// What counts against the ceiling so far.
    pub fn spent(&self) -> Spend {
        self.0.borrow().spent()
    }

    /// Says how many runs are at work, so that the first does not reserve it all.
    pub fn share_among(&self, runs: usize) {
        self.0.send_modify(|accounts| accounts.runs = runs);
    }

    /// Its ceiling on money, the first time that 80% of that is used. `unsettled` is what the asker's agent has spent.
    pub(crate) fn nearing(&self, unsettled: Spend) -> Option<Brake> {
        let mut near = None;
        self.0.send_if_modified(|accounts| {
            let used = u128::from((accounts.spent().usd + unsettled.usd).micros());
            near = accounts.ceiling.usd.filter(|usd| !accounts.has_warned && Brake::is_near(used, usd.micros().into()));
            accounts.has_warned |= near.is_some();
            false
        });
        near.map(Brake::Usd)
    }

    /// Takes no more than `wanted`, and waits while all that is left is reserved.
    pub(crate) async fn reserve(&self, run: &str, wanted: Budget, now: impl Fn() -> Timestamp) -> Result<Reservation> {
        let mut changes = self.0.subscribe();
        loop {
            let mut taken = Ok(None);
            self.0.send_if_modified(|accounts| {
                taken = accounts.take(wanted, now());
                false
            });
            if let Some(budget) = taken? {
                return Ok(Reservation {
                    budget,
                    run: run.into(),
                    spent: budget.in_full(),
                    shared_budget: self.clone(),
                });
            }
            changes.changed().await.ok();
        }
    }
}

impl Accounts {
    fn spent(&self) -> Spend {
        let all: Spend = self.spent.values().copied().sum();
        Spend { usd: all.usd.less(self.disregarded), ..all }
    }

    fn take(&mut self, wanted: Budget, now: Timestamp) -> Result<Option<Budget>> {
        let spent = self.spent();
        self.ceiling.left_after(spent).map_err(Error::Braked)?;
        if let Some(until) = self.held_until.filter(|until| *until > now) {
            let reason = Failure::UsageLimit { resets_at: None }.to_string();
            return Err(Error::CouldNotRun { reason, until: Some(until) });
        }
        let committed = self.reserved.iter().map(|share| share.in_full()).chain([spent]).sum();
        let Ok(free) = self.ceiling.left_after(committed) else { return Ok(None) };
        let ways = self.runs.saturating_sub(self.reserved.len()).max(1) as u64;
        let share = wanted.within(Budget {
            usd: free.usd.map(|usd| Usd::from_micros(usd.micros().div_ceil(ways))),
            tokens: free.tokens.map(|tokens| tokens.div_ceil(ways)),
        });
        self.reserved.push(share);
        Ok(Some(share))
    }
}

impl Reservation {
    /// Books what was spent, and gives back the rest. A usage limit holds every run until it lifts.
    pub(crate) fn settle(mut self, spend: Spend, limit_lifts: Option<Timestamp>) {
        self.spent = spend;
        self.shared_budget.0.send_modify(|accounts| accounts.held_until = accounts.held_until.max(limit_lifts));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shared_budget.0.send_modify(|Accounts { reserved, spent, .. }| {
            *spent.entry(self.run.clone()).or_default() += self.spent;
            reserved.iter().position(|share| *share == self.budget).map(|index| reserved.swap_remove(index));
        });
    }
}
