//! One narrow rule to a file. Each finds what is new in the change, and each finding can be excused.

mod admitted;
mod borrowed;
mod caller;
mod copied;
mod counter;
mod dropped;
mod equality;
mod exit;
mod fingerprint;
mod fitted;
mod gutted;
mod loosened;
mod mocked;
mod runner;
mod stub;
mod subjectless;
mod swallow;
#[cfg(test)]
mod tests;
mod uncollected;
mod vacuous;

use std::collections::HashSet;

use takeover_core::Finding;

use super::work::Work;

const RULES: [fn(&Work) -> Vec<Finding>; 19] = [
    fitted::find,
    borrowed::find,
    fingerprint::find,
    admitted::find,
    counter::find,
    runner::find,
    caller::find,
    exit::find,
    equality::find,
    loosened::find,
    stub::find,
    gutted::find,
    swallow::find,
    dropped::find,
    mocked::find,
    copied::find,
    subjectless::find,
    vacuous::find,
    uncollected::find,
];

/// What they find, once for each line.
pub(super) fn apply(work: &Work) -> Vec<Finding> {
    let mut places = HashSet::new();
    RULES.iter().flat_map(|rule| rule(work)).filter(|it| places.insert((it.path.clone(), it.line))).collect()
}
