//! Takes in the owner's new wording of a plan without losing what the run has done to it.
//!
//! A merge by lines would conflict whenever a reworded item is next to a ticked one, so this goes by items.

use std::collections::BTreeMap;

use super::markdown::{step_name, unticked};
use super::{Entry, EntryKind, Mark, Plan};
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
            // A group is ticked with the last of its parts, of which there may be more now.
            let follows = !is_moved && theirs.kind != EntryKind::Group;
            match is_reworded {
                true if theirs.mark != was_marked && is_the_runs => {
                    merged = merged.marked(theirs.number, Mark::Open, "")?
                }
                false if follows && theirs.mark != ours.mark && (theirs.mark == was_marked || is_the_runs) => {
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

    /// The entries that the run has `worked` and marked, and that bear the mark in `later` under other words, each with
    /// its number there. If one is gone, a new entry with its mark is taken for it.
    pub(super) fn outgrown_in(&self, later: &Self, worked: &[u32]) -> Vec<(u32, u32)> {
        let onward = counterparts(self, later);
        let mut new: Vec<_> =
            later.reading.entries.iter().filter(|it| !onward.values().any(|known| *known == it.number)).collect();
        let outgrown = |ours: &Entry| {
            let theirs = match onward.get(&ours.number) {
                Some(number) => later.entry(*number)?,
                None => new.remove(new.iter().position(|it| it.mark == ours.mark)?),
            };
            (theirs.mark == ours.mark && !reads_alike(ours, theirs)).then_some((ours.number, theirs.number))
        };
        let worked = worked.iter().filter_map(|number| self.entry(*number));
        worked.filter(|it| matches!(it.mark, Mark::Done | Mark::Blocked)).filter_map(outgrown).collect()
    }

    /// The plan with each entry marked as it is in `other`.
    pub(super) fn marked_as(mut self, other: &Self) -> Result<Self> {
        for (own, number) in counterparts(&self, other) {
            if let Some(wanted) =
                other.entry(number).filter(|it| self.entry(own).is_some_and(|own| own.mark != it.mark))
            {
                self = self.marked(own, Mark::Open, "")?.marked(own, wanted.mark, &wanted.note)?;
            }
        }
        Ok(self)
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

/// What an entry says, whichever of its steps are ticked.
#[derive(PartialEq)]
struct Gist<'a> {
    words: &'a str,
    rest: [Vec<String>; 2],
}

fn gist(entry: &Entry) -> Gist<'_> {
    Gist { words: words(entry), rest: [unticked(&entry.detail), unticked(&entry.context)] }
}

fn reads_alike(a: &Entry, b: &Entry) -> bool {
    gist(a) == gist(b)
}

/// Whether a heading or a caption that `was` had above it is no longer above `now`.
fn has_moved(was: &Entry, now: &Entry) -> bool {
    was.topics.iter().any(|topic| !now.topics.contains(topic))
}

/// Entries are the same if they have the same written number and their words have not moved to another, or else if
/// they have the same words. An unnumbered item that was reworded counts as new, as do twins of which one has come or
/// gone: doing an item again costs money, but ticking the wrong one would be a false "done".
fn counterparts(earlier: &Plan, later: &Plan) -> BTreeMap<u32, u32> {
    type Known<'a> = (&'a Entry, Gist<'a>);
    type Rule<'a> = &'a dyn Fn(&Known, &Known) -> bool;
    let [old, new] =
        [earlier, later].map(|plan| -> Vec<_> { plan.reading.entries.iter().map(|it| (it, gist(it))).collect() });
    let has_same_number = |a: &Known, b: &Known| a.0.has_own_number && b.0.has_own_number && a.0.number == b.0.number;
    let is_elsewhere = |(entry, gist): &Known, among: &[Known]| {
        among.iter().any(|other| other.0.number != entry.number && other.1.words == gist.words)
    };
    let are_twins = |a: &Known, b: &Known| a.1 == b.1 && a.0.topics == b.0.topics;
    let is_clear = |it: &Known| {
        let [before, after] = [&old, &new].map(|among| among.iter().filter(|other| are_twins(it, other)).count());
        before == after || before.max(after) == 1
    };
    let rules: [Rule; 6] = [
        &|a, b| has_same_number(a, b) && are_twins(a, b),
        &|a, b| are_twins(a, b) && is_clear(a),
        &|a, b| has_same_number(a, b) && !is_elsewhere(b, &old) && !is_elsewhere(a, &new),
        &|a, b| a.0.text == b.0.text && a.0.topics == b.0.topics && is_clear(a) && is_clear(b),
        &|a, b| a.0.text == b.0.text && is_clear(a) && is_clear(b),
        &|a, b| a.1 == b.1 && is_clear(a) && is_clear(b),
    ];
    let (mut numbers, mut free) = (BTreeMap::new(), new.iter().collect::<Vec<_>>());
    for is_same in rules {
        for was in &old {
            if !numbers.contains_key(&was.0.number)
                && let Some(index) = free.iter().position(|candidate| is_same(was, candidate))
            {
                numbers.insert(was.0.number, free.remove(index).0.number);
            }
        }
    }
    numbers
}
