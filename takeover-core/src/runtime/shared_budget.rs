//! One budget for runs that work at the same time.

use tokio::sync::watch;

use crate::base::{Error, Result, Spend, Timestamp, Usd};
use crate::model::{Budget, Failure};

/// Each invocation reserves a share first, so the shares in use never add up to more than is left.
#[derive(Clone)]
pub(crate) struct SharedBudget(watch::Sender<Accounts>);

#[derive(Default)]
struct Accounts {
    ceiling: Budget,
    spent: Spend,
    reserved: Vec<Budget>,
    /// How many runs are at work.
    runs: usize,
    /// When the usage limit that one of them met lifts.
    held_until: Option<Timestamp>,
}

/// A share, until it is dropped.
pub(crate) struct Reservation {
    pub(crate) budget: Budget,
    shared_budget: SharedBudget,
}

impl SharedBudget {
    pub(crate) fn new(ceiling: Budget, spent: Spend) -> Self {
        Self(watch::Sender::new(Accounts { ceiling, spent, ..Accounts::default() }))
    }

    pub(crate) fn share_among(&self, runs: usize) {
        self.0.send_modify(|accounts| accounts.runs = runs);
    }

    /// Takes no more than `wanted`, and waits while all that is left is reserved.
    pub(crate) async fn reserve(&self, wanted: Budget, now: impl Fn() -> Timestamp) -> Result<Reservation> {
        let mut changes = self.0.subscribe();
        loop {
            let mut taken = Ok(None);
            self.0.send_if_modified(|accounts| {
                taken = accounts.take(wanted, now());
                false
            });
            if let Some(budget) = taken? {
                return Ok(Reservation { budget, shared_budget: self.clone() });
            }
            changes.changed().await.ok();
        }
    }
}

impl Accounts {
    fn take(&mut self, wanted: Budget, now: Timestamp) -> Result<Option<Budget>> {
        self.ceiling.left_after(self.spent).map_err(Error::Braked)?;
        if let Some(until) = self.held_until.filter(|until| *until > now) {
            let reason = Failure::UsageLimit { resets_at: None }.to_string();
            return Err(Error::CouldNotRun { reason, until: Some(until) });
        }
        let committed = self.reserved.iter().map(|share| share.in_full()).chain([self.spent]).sum();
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
    pub(crate) fn settle(self, spend: Spend, limit_lifts: Option<Timestamp>) {
        self.shared_budget.0.send_modify(|accounts| {
            accounts.spent += spend;
            accounts.held_until = accounts.held_until.max(limit_lifts);
        });
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shared_budget.0.send_modify(|Accounts { reserved, .. }| {
            reserved.iter().position(|share| *share == self.budget).map(|index| reserved.swap_remove(index));
        });
    }
}
