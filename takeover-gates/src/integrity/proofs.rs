//! Holds what others have made of verified work to the tests that proved it.

use takeover_core::{Change, Context, Finding, Result};

use super::earlier::since;
use super::old_tests::OldTests;
use super::test_changes::TestChanges;
use crate::results::{GateRun, Outcome, outcome_among};
use crate::suite::Suite;

/// Those that the candidate's `runs` skip, and those that fail once others' changes to the tests are undone.
pub(crate) async fn lost_proofs(
    suite: &Suite,
    runs: &[GateRun],
    change: &Change,
    context: &Context,
) -> Result<Vec<Finding>> {
    let Some((work, proofs)) = change.proved.as_ref().filter(|(_, proofs)| !proofs.is_empty()) else {
        return Ok(Vec::new());
    };
    let lost = |test: &String, fate| Finding::blocking(format!("the test {test}, which proved the work, {fate}"));
    if let Some(test) = proofs.iter().find(|test| outcome_among(runs, test) == Some(Outcome::Skipped)) {
        return Ok(vec![lost(test, "is skipped")]);
    }
    let tests = TestChanges::of(&since(work.clone(), change), None, &suite.commands(), context).await?;
    if tests.only_add_tests() {
        return Ok(Vec::new());
    }
    let old = OldTests { suite, gates: suite.testers(runs, context), tests: &tests, context }.run().await?;
    let as_it_was = |test: &str| old.iter().filter_map(|run| tests.outcome_in(run, test)).min();
    // With no outcome, its file did not load. That may be for another test's sake, if it passes as it is now.
    let is_red = old.iter().any(|run| !run.exit.success());
    let broken = proofs.iter().find(|test| match as_it_was(test) {
        Some(outcome) => outcome == Outcome::Failed,
        None => is_red && !tests.still_names(test),
    });
    Ok(Vec::from_iter(broken.map(|test| lost(test, "fails as it was before others changed the tests"))))
}
