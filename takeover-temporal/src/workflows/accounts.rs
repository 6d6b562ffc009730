//! The arithmetic of one ceiling for many runs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use takeover::Usd;

use crate::messages::{Need, Share, Statement};

/// A run sets aside what is left of its own ceiling before it works, so the shares in use never add up to more than is left.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Accounts {
    pub ceiling: Usd,
    /// What each run has spent or, while it has a share, may have.
    committed: BTreeMap<String, Usd>,
    holders: BTreeSet<String>,
    /// In the order of asking, each with its own ceiling.
    waiting: VecDeque<(String, Option<Usd>)>,
    /// The runs that may ask again.
    live: BTreeSet<String>,
}

impl Accounts {
    pub fn take_in(&mut self, Statement { run, spent, need }: Statement) {
        self.holders.remove(&run);
        self.waiting.retain(|(other, _)| *other != run);
        self.committed.insert(run.clone(), spent);
        if let Need::Share(ceiling) = need {
            self.waiting.push_back((run.clone(), ceiling));
        }
        _ = if need == Need::NothingMore { self.live.remove(&run) } else { self.live.insert(run) };
    }

    /// The next share, if it can be given. It is less than was asked only when no other run could give any back, since two
    /// runs that are each cut short finish nothing.
    pub fn grant(&mut self) -> Option<(String, Share)> {
        let (run, own_ceiling) = self.waiting.front()?;
        let spent = self.committed.get(run).copied().unwrap_or_default();
        let most = spent + self.ceiling.less(self.committed.values().copied().sum());
        let total = own_ceiling.filter(|own| *own <= most).or(self.holders.is_empty().then_some(most))?.max(spent);
        let (run, _) = self.waiting.pop_front()?;
        self.committed.insert(run.clone(), total);
        self.holders.insert(run.clone());
        Some((run, Share { total, of: self.ceiling }))
    }

    pub fn has_live_runs(&self) -> bool {
        !self.live.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn say(accounts: &mut Accounts, run: &str, spent: u32, need: Need) -> Vec<String> {
        accounts.take_in(Statement { run: run.into(), spent: Usd::dollars(spent), need });
        std::iter::from_fn(|| accounts.grant()).map(|(run, share)| format!("{run} {}", share.total)).collect()
    }

    #[test]
    fn shares_never_add_up_to_more_than_is_left_and_only_the_last_is_cut_short() {
        let (accounts, five) = (&mut Accounts::default(), Need::Share(Some(Usd::dollars(5))));
        accounts.ceiling = Usd::dollars(12);
        assert_eq!(say(accounts, "a", 0, five), ["a $5.00"]);
        assert_eq!(say(accounts, "b", 0, five), ["b $5.00"]);
        for run in ["c", "d", "e"] {
            assert_eq!(say(accounts, run, 0, five), [""; 0]);
        }
        assert_eq!(say(accounts, "a", 2, Need::NothingNow), ["c $5.00"]);
        assert_eq!(say(accounts, "b", 4, Need::NothingMore), [""; 0]);
        assert_eq!(say(accounts, "c", 3, Need::NothingMore), ["d $3.00"]);
        // One response can pass a share.
        assert_eq!(say(accounts, "d", 4, Need::NothingMore), ["e $0.00"]);
        assert_eq!(say(accounts, "e", 0, Need::NothingMore), [""; 0]);
        assert!(accounts.has_live_runs());
        assert_eq!(say(accounts, "a", 2, five), ["a $2.00"]);
        say(accounts, "a", 2, Need::NothingMore);
        assert!(!accounts.has_live_runs());
    }

    #[test]
    fn a_run_with_no_ceiling_of_its_own_takes_all_that_is_left() {
        let accounts = &mut Accounts { ceiling: Usd::dollars(9), ..Accounts::default() };
        assert_eq!(say(accounts, "a", 1, Need::Share(None)), ["a $9.00"]);
        assert_eq!(say(accounts, "b", 0, Need::Share(None)), [""; 0]);
        assert_eq!(say(accounts, "a", 4, Need::NothingMore), ["b $5.00"]);
    }
}
