//! Takes in the owner's new wording of a plan without losing what the run has done to it.
//!
//! A merge by lines would conflict whenever a reworded item is next to a ticked one, so this goes by items.

use std::collections::BTreeMap;

use super::counterparts::{counterparts, has_moved, reads_alike, words};
use super::markdown::unticked;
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
            let has_been_done = (was_marked, theirs.mark, ours.mark) == (Mark::Blocked, Mark::Open, Mark::Done);
            let is_moved = was.is_some_and(|was| has_moved(was, &theirs)) && has_moved(ours, &theirs);
            // A group is ticked with the last of its parts, of which there may be more now.
            let follows = !is_moved && theirs.kind != EntryKind::Group;
            match is_reworded {
                true if theirs.mark != was_marked && is_the_runs => {
                    merged = merged.marked(theirs.number, Mark::Open, "")?
                }
                false
                    if follows
                        && theirs.mark != ours.mark
                        && (theirs.mark == was_marked || is_the_runs || has_been_done) =>
                {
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

    /// The lines of `later` on which an entry that the run has `worked` and done is open, under another heading.
    pub(super) fn moved_in(&self, later: &Self, worked: &[u32]) -> Vec<usize> {
        let pairs = counterparts(self, later).into_iter().filter(|(ours, _)| worked.contains(ours));
        let pairs = pairs.filter_map(|(ours, theirs)| self.entry(ours).zip(later.entry(theirs)));
        let is_moved = |(ours, theirs): &(&Entry, &Entry)| {
            (ours.mark, theirs.mark) == (Mark::Done, Mark::Open) && reads_alike(ours, theirs) && has_moved(ours, theirs)
        };
        pairs.filter(is_moved).map(|(_, theirs)| theirs.line).collect()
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

    /// The entries that were done or blocked in `earlier` and are open, or that are still blocked and were `retried`.
    pub(super) fn unmarked_since(&self, earlier: &Self, retried: &[u32]) -> Vec<u32> {
        let mark = |plan: &Self, number| plan.entry(number).map(|entry| entry.mark);
        let is_unmarked = |(was, now): &(u32, u32)| match (mark(earlier, *was), mark(self, *now)) {
            (Some(Mark::Blocked), Some(Mark::Blocked)) => retried.contains(now),
            marks => matches!(marks, (Some(Mark::Done | Mark::Blocked), Some(Mark::Open))),
        };
        counterparts(earlier, self).into_iter().filter(is_unmarked).map(|(_, now)| now).collect()
    }
}
