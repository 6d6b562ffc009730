//! Which entry of one version of a plan is which in another.

use std::collections::BTreeMap;

use super::markdown::{step_name, unticked};
use super::{Entry, Plan};

/// An entry's text without a label such as "Step 2:", which changes when the plan is numbered again.
pub(super) fn words(entry: &Entry) -> &str {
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

pub(super) fn reads_alike(a: &Entry, b: &Entry) -> bool {
    gist(a) == gist(b)
}

/// Whether a heading or a caption that `was` had above it is no longer above `now`.
pub(super) fn has_moved(was: &Entry, now: &Entry) -> bool {
    was.topics.iter().any(|topic| !now.topics.contains(topic))
}

/// Entries are the same if they have the same written number and their words have not moved to another, or else if
/// they have the same words. An unnumbered item that was reworded counts as new, as do twins of which one has come or
/// gone: doing an item again costs money, but ticking the wrong one would be a false "done".
pub(super) fn counterparts(earlier: &Plan, later: &Plan) -> BTreeMap<u32, u32> {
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
