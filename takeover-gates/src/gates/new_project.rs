//! Explains the gates of a project that has no test yet.

use lazy_regex::regex_is_match;
use takeover_core::{Change, Context, Finding, Occasion, Result};

use crate::integrity::{is_source, is_test};
use crate::results::GateRun;

/// As pytest, unittest, jest, vitest, mocha and ctest say it.
const NO_TESTS: [&str; 5] =
    ["no tests ran", "NO TESTS RAN", "No tests found", "No test files found", "No tests were found"];

/// A note, if a gate is red only because the project is new, and has no test yet.
pub(super) async fn no_test_yet(run: &GateRun, change: &Change, context: &Context) -> Result<Option<Finding>> {
    let found_none = run.results.tests.is_empty() && NO_TESTS.iter().any(|sign| run.output.contains(sign));
    if change.occasion != Occasion::Baseline || !found_none {
        return Ok(None);
    }
    let is_a_test =
        |path: &String| is_test(path) && is_source(path) && !regex_is_match!(r"(__init__|conftest)\.py$", path);
    let has_tests = context.repository().paths(&change.candidate, &[]).await?.iter().any(is_a_test);
    Ok((!has_tests)
        .then(|| Finding::note(format!("the gate `{}` is red until the work adds a first test", run.name()))))
}
