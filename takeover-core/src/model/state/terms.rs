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

    /// Whether the verifier named `review` weighs what is only noted.
    pub(crate) fn has_a_judge(&self) -> bool {
        self.verifiers.iter().any(|verifier| verifier.name == "review")
    }

    fn settings_of<T: DeserializeOwned>(&self, name: &str) -> impl Iterator<Item = T> {
        let named = self.verifiers.iter().filter(move |verifier| verifier.name == name);
        named.filter_map(|verifier| T::deserialize(&verifier.settings).ok())
    }
}

impl State {
    /// The current item, or else the goal, as a claimed change.
    pub(crate) fn change(&self, base: &Commit, candidate: &Commit) -> Change {
        let is_whole = self.is_closing();
        let outline = |(file, task): (&PlanFile, &Task)| PlanOutline {
            goal: self.charter.goal.clone(),
            items: self.plan_items().cloned().collect(),
            current: task.item,
            is_last: self.is_on_last_item(),
            is_whole,
            start: self.base.clone(),
            records: file.records().into(),
        };
        let file = self.charter.plan.as_ref().filter(|_| is_whole).or(self.plan_in_hand());
        let plan = file.zip(self.task.as_ref()).map(outline);
        let item = match self.revision_in_hand() {
            Some(_) => self.whole_task(),
            None => self.current_item().filter(|_| !is_whole).map_or(self.charter.goal.clone(), Item::in_full),
        };
        Change {
            // A plan's criteria are for the whole of it.
            criteria: if is_whole || plan.is_none() { self.charter.criteria.clone() } else { Vec::new() },
            owners_orders: self.owners_words(),
            feedback: self.quotes(),
            decisions: self.recent_decisions().into(),
            evidence: if is_whole { self.proofs.of_items.clone() } else { Default::default() },
            probes: self.probes(),
            reopened: self.task.as_ref().and_then(|task| task.merge.clone()),
            refused: self.task.iter().flat_map(|task| task.refused.clone()).collect(),
            last_refusal: self.task.as_ref().and_then(|task| task.last_refusal.clone()),
            plan,
            ..Change::new(item, base.clone(), candidate.clone())
        }
    }

    /// Whether the owner's words call for a change to the project's workflows.
    pub(crate) fn asks_for_workflows(&self) -> bool {
        let asked = [self.charter.goal.clone()].into_iter().chain(self.current_item().map(Item::in_full));
        let mut words = asked
            .filter(|_| self.charter.issue.is_none())
            .chain(self.charter.criteria.iter().cloned())
            .chain(self.owners_words());
        words.any(|it| {
            lazy_regex::regex_is_match!(r"(?i)workflow|\.github|github.action|\bci\b|continuous integration", &it)
        })
    }
}
