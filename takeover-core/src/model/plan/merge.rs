//! Takes in the owner's new wording of a plan without losing what the run has done to it.
//!
//! A merge by lines would conflict whenever a reworded item is next to a ticked one, so this goes by items.

use std::collections::BTreeMap;

use super::markdown::{step_name, unticked};
use super::{Entry, Mark, Plan};
use crate::base::Result;

impl Plan {
    /// `self` is the run's plan, which began as the owner's `earlier` one. Returns the owner's `later` one with the
    /// run's progress on it, and the number there of each of the run's entries that it still has.
    pub(super) fn carried_onto(&self, earlier: &Self, later: &Self) -> Result<(Self, BTreeMap<u32, u32>)> {
        let (origins, onward) = (self.origins_in(earlier), counterparts(earlier, later));
        let mut numbers: BTreeMap<_, _> =
            origins.iter().filter_map(|(ours, was)| Some((*ours, *onward.get(was)?))).collect();
        let (mut merged, copies) = (later.clone(), counterparts(self, later));
        for ours in self.reading.entries.iter().rev() {
            let was = origins.get(&ours.number).and_then(|number| earlier.entry(*number));
            if was.is_none() {
                // The judge added it. The owner has it only if they worked from the run's copy.
                let is_copy = |number: &u32| later.entry(*number).is_some_and(|entry| words(entry) == words(ours));
                let copied = copies.get(&ours.number).copied().filter(is_copy);
                let mut successors = self.reading.entries.iter().skip_while(|entry| entry.number != ours.number);
                let successor = successors.find_map(|entry| merged.entry(*numbers.get(&entry.number)?));
                if let (None, Some(anchor)) = (copied, successor.or(merged.reading.entries.last())) {
                    merged = merged.with_added(anchor, successor.is_some(), &ours.text, &ours.detail)?;
                }
                numbers.insert(ours.number, copied.unwrap_or(merged.last_number()));
            }
            let Some(theirs) = numbers.get(&ours.number).and_then(|number| merged.entry(*number)).cloned() else {
                continue;
            };
            let is_reworded = was.is_some_and(|was| !reads_alike(was, &theirs)) && !reads_alike(ours, &theirs);
            let says_other = |was: &Entry| unticked(&was.detail) != unticked(&ours.detail) || words(was) != words(ours);
            if was.is_some_and(|was| says_other(was) && reads_alike(was, &theirs)) {
                merged = merged.reworded(&theirs, &ours.text, &ours.detail)?;
            }
            // The owner's own change of marker stands, and an item that they reworded is open again.
            let was_marked = was.map_or(Mark::Open, |was| was.mark);
            // Once part of the work is taken, the owner's file has the run's marks, which the run may have outgrown.
            let is_the_runs = theirs.mark == ours.mark || (theirs.mark == Mark::Blocked && ours.mark != Mark::Open);
            let is_moved = was.is_some_and(|was| has_moved(was, &theirs)) && has_moved(ours, &theirs);
            match is_reworded {
                true if theirs.mark != was_marked && is_the_runs => {
                    merged = merged.marked(theirs.number, Mark::Open, "")?
                }
                false if !is_moved && theirs.mark != ours.mark && (theirs.mark == was_marked || is_the_runs) => {
                    merged = merged.marked(theirs.number, ours.mark, &ours.note)?;
                }
                _ => {}
            }
        }
        Ok((merged, numbers))
    }

    /// The number that each entry had in `earlier`. The run changes none, but edits that it has taken in may have.
    fn origins_in(&self, earlier: &Self) -> BTreeMap<u32, u32> {
        let is_same = |a: &Entry, b: &Entry| words(a) == words(b) && a.topics == b.topics;
        let lacks = |plan: &Self, entry: &Entry| plan.entry(entry.number).is_none_or(|it| !is_same(it, entry));
        let mut vacated = earlier.reading.entries.iter().filter(|was| lacks(self, was));
        if vacated.any(|was| self.reading.entries.iter().any(|it| is_same(it, was) && lacks(earlier, it))) {
            return counterparts(self, earlier);
        }
        self.reading.entries.iter().filter_map(|it| Some((it.number, earlier.entry(it.number)?.number))).collect()
    }

    /// The entries that are open, and were done or blocked in `earlier`.
    pub(super) fn unmarked_since(&self, earlier: &Self) -> Vec<u32> {
        let mark = |plan: &Self, number| plan.entry(number).map(|entry| entry.mark);
        let is_unmarked = |(was, now): &(u32, u32)| {
            matches!(mark(earlier, *was), Some(Mark::Done | Mark::Blocked)) && mark(self, *now) == Some(Mark::Open)
        };
        counterparts(earlier, self).into_iter().filter(is_unmarked).map(|(_, now)| now).collect()
    }
}

/// An entry's text without a label such as "Step 2:", which changes when the plan is numbered again.
fn words(entry: &Entry) -> &str {
    step_name(&entry.text).filter(|_| !entry.has_own_number).unwrap_or(&entry.text)
}

/// Whether two entries say the same, whichever of their steps are ticked.
fn reads_alike(a: &Entry, b: &Entry) -> bool {
    words(a) == words(b) && unticked(&a.detail) == unticked(&b.detail) && unticked(&a.context) == unticked(&b.context)
}

/// Whether a heading that `was` had above it is no longer above `now`.
fn has_moved(was: &Entry, now: &Entry) -> bool {
    was.topics.iter().any(|topic| !now.topics.contains(topic))
}

/// Entries are the same if they have the same written number and their words have not moved to another, or else if
/// they have the same words. An unnumbered item that was reworded counts as new: doing it again costs money, but ticking
/// the wrong one would be a false "done".
fn counterparts(earlier: &Plan, later: &Plan) -> BTreeMap<u32, u32> {
    let (old, new) = (&earlier.reading.entries, &later.reading.entries);
    let mut numbers = BTreeMap::new();
    type Rule<'a> = &'a dyn Fn(&Entry, &Entry) -> bool;
    let has_same_number = |a: &Entry, b: &Entry| a.has_own_number && b.has_own_number && a.number == b.number;
    let is_elsewhere = |entry: &Entry, among: &[Entry]| {
        among.iter().any(|other| other.number != entry.number && words(other) == words(entry))
    };
    let rules: [Rule; 6] = [
        &|a, b| has_same_number(a, b) && a.topics == b.topics && reads_alike(a, b),
        &|a, b| a.topics == b.topics && reads_alike(a, b),
        &|a, b| has_same_number(a, b) && !is_elsewhere(b, old) && !is_elsewhere(a, new),
        &|a, b| a.text == b.text && a.topics == b.topics,
        &|a, b| a.text == b.text,
        &reads_alike,
    ];
    for is_same in rules {
        for entry in old {
            if numbers.contains_key(&entry.number) {
                continue;
            }
            let is_free = |candidate: &&Entry| !numbers.values().any(|taken| *taken == candidate.number);
            let found =
                new.iter().filter(|candidate| is_same(entry, candidate)).find(is_free).map(|found| found.number);
            numbers.extend(found.map(|number| (entry.number, number)));
        }
    }
    numbers
}
