//! Tests whose names have a random part, which are the same tests under another name in every run.

use std::collections::{BTreeMap, BTreeSet};

use super::renames::tokens;
use crate::results::{Outcome, Results, chance_parts, is_load_error, shape};

/// Beyond this many names that changed between two runs of one commit, they are not compared with each other.
const MOST_COMPARED: usize = 1000;

/// Gives `results` the names that `model` has for the same tests, where a part looks random. A part that the diff has
/// was written down, so it belongs to a row of a table.
pub(super) fn follow_by_looks(results: &mut Results, model: &Results, diff: &str) {
    let written: BTreeSet<_> = diff.lines().filter(|it| it.starts_with(['+', '-'])).flat_map(chance_parts).collect();
    let is_drawn = |test: &str| chance_parts(test).any(|part| !written.contains(part));
    follow(results, model, |test| shape(test).filter(|_| is_drawn(test)));
}

/// Whether each has a test that the other lacks, so that another run could show that the two are one.
pub(super) fn could_be_renamed(results: &Results, model: &Results) -> bool {
    only_in(results, model).any(|(test, _)| !is_load_error(test)) && only_in(model, results).next().is_some()
}

/// What stays the same around the random part of each name that differs between two runs of one commit.
pub(super) struct Frames {
    /// The starts and ends, the longest first.
    frames: Vec<(String, String)>,
    /// The names that both runs have.
    steady: BTreeSet<String>,
}

impl Frames {
    pub(super) fn between(first: &Results, second: &Results) -> Self {
        let [gone, come] = [(first, second), (second, first)]
            .map(|(one, other)| only_in(one, other).take(MOST_COMPARED).map(|it| tokens(it.0)).collect::<Vec<_>>());
        let frames = gone.iter().filter_map(|one| come.iter().map(|other| frame(one, other)).max_by_key(length));
        let mut frames: Vec<_> = frames.collect::<BTreeSet<_>>().into_iter().collect();
        frames.sort_by_key(|frame| std::cmp::Reverse(length(frame)));
        Self { frames, steady: first.tests.keys().filter(|it| second.named(it).is_some()).cloned().collect() }
    }

    /// Gives `results` the names that `model` has for the same tests.
    pub(super) fn follow(&self, results: &mut Results, model: &Results) {
        follow(results, model, |test| {
            let fits = |(start, end): &&(String, String)| test.strip_prefix(start).is_some_and(|it| it.ends_with(end));
            self.frames.iter().find(fits).filter(|_| !self.steady.contains(test))
        });
    }
}

/// The words that two names start with and end with.
fn frame(one: &[&str], other: &[&str]) -> (String, String) {
    let start = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let end = one[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (one[..start].concat(), one[one.len() - end..].concat())
}

fn length((start, end): &(String, String)) -> usize {
    start.len() + end.len()
}

fn only_in<'a>(one: &'a Results, other: &Results) -> impl Iterator<Item = (&'a String, &'a Outcome)> {
    one.tests.iter().filter(|(test, _)| other.named(test).is_none())
}

/// Pairs the tests of each family one to one, so a test that is dropped is left over, and one that is skipped is paired
/// with one that ran.
fn follow<Family: Ord>(results: &mut Results, model: &Results, family: impl Fn(&str) -> Option<Family>) {
    let mut families = BTreeMap::<_, [Vec<(Outcome, String)>; 2]>::new();
    for (side, (one, other)) in [(&*results, model), (model, &*results)].into_iter().enumerate() {
        for (test, outcome) in only_in(one, other) {
            if let Some(family) = family(test) {
                families.entry(family).or_default()[side].push((*outcome, test.clone()));
            }
        }
    }
    for mut sides in families.into_values() {
        // Those that ran come first.
        sides.iter_mut().for_each(|side| side.sort_by_key(|(outcome, _)| (*outcome == Outcome::Skipped, *outcome)));
        let [ours, theirs] = sides;
        for ((outcome, name), (_, wanted)) in ours.into_iter().zip(theirs) {
            results.tests.remove(&name);
            results.tests.insert(wanted, outcome);
        }
    }
}
