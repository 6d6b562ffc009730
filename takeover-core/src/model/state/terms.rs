//! What verifiers are asked about, and what agents must be told of them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::model::{Change, Commit, Item, PlanFile, PlanOutline, State};

/// The terms that work is held to, for a prompt. They are read from the recorded settings of the verifiers named
/// `gates`, `protected` and `watched`, so a resumed run states the terms that it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Terms {
    /// Tests that failed at the base may go on failing.
    ratchet: Option<Ratchet>,
    /// Patterns of paths that must not change.
    protected: Vec<String>,
    /// Patterns of paths whose change needs an excuse.
    watched: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Ratchet {
    only: Vec<String>,
}

impl State {
    /// The terms that work is held to.
    pub fn terms(&self) -> Terms {
        let paths = |name| self.settings_of::<Vec<String>>(name).flatten().collect();
        Terms { ratchet: self.settings_of("gates").next(), protected: paths("protected"), watched: paths("watched") }
    }

    fn settings_of<T: DeserializeOwned>(&self, name: &str) -> impl Iterator<Item = T> {
        let named = self.verifiers.iter().filter(move |verifier| verifier.name == name);
        named.filter_map(|verifier| T::deserialize(&verifier.settings).ok())
    }
}

impl State {
    /// The current item, or else the goal, as a claimed change.
    pub(crate) fn change(&self, base: &Commit, candidate: &Commit) -> Change {
        let outline = |(file, task): (&PlanFile, &Task)| PlanOutline {
            goal: self.charter.goal.clone(),
            items: self.items.clone(),
            current: task.item,
            is_last: self.is_on_last_item(),
            start: self.base.clone(),
            records: file.records().into(),
        };
        let plan = self.plan_in_hand().zip(self.task.as_ref()).map(outline);
        Change {
            // A plan's criteria are for the whole of it.
            criteria: if plan.as_ref().is_none_or(|plan| plan.is_last) {
                self.charter.criteria.clone()
            } else {
                Vec::new()
            },
            owners_orders: self.owners_words(),
            decisions: self.recent_decisions().into(),
            plan,
            ..Change::new(
                self.current_item().map_or(self.charter.goal.clone(), Item::in_full),
                base.clone(),
                candidate.clone(),
            )
        }
    }
}
