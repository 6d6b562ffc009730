//! The candidate's tests on the base's code.

use std::collections::HashSet;
use std::sync::Arc;

use takeover_core::{Context, Result};
use tokio::sync::OnceCell;

use super::census::{did_not_load, does_not_compile};
use super::crossing::{crossed, dependencies_of, past_linters};
use super::test_changes::{Side, TestChanges};
use crate::results::{GateRun, Outcome, outcome_among, short_name};
use crate::suite::Suite;

/// They are run only once, and only if something depends on it.
pub(super) struct NewTests {
    suite: Arc<Suite>,
    /// The first of its commands, up to the last that runs tests.
    gates: Vec<String>,
    on_old_code: OnceCell<Vec<GateRun>>,
}

impl NewTests {
    pub(super) fn new(suite: Arc<Suite>, gates: Vec<String>) -> Self {
        Self { suite, gates, on_old_code: OnceCell::new() }
    }

    async fn on_old_code<'a>(
        &'a self,
        tests: &TestChanges,
        now: &'a [GateRun],
        context: &Context,
    ) -> Result<&'a [GateRun]> {
        Ok(if tests.code_changed { self.on_old_code.get_or_try_init(|| self.run(tests, context)).await? } else { now })
    }

    async fn run(&self, tests: &TestChanges, context: &Context) -> Result<Vec<GateRun>> {
        let (suite, repository) = (&self.suite, context.repository());
        let mut commit = tests.grafted(Side::Candidate, context).await?;
        let mut runs = crossed(suite, &self.gates, &commit, context).await?;
        let never_began = |run: &GateRun| !run.exit.success() && run.results.tests.is_empty();
        // A test that is red only for want of a package shows nothing of the code.
        let dependencies = dependencies_of(Side::Candidate, tests, context).await?;
        if !dependencies.is_empty()
            && runs.iter().any(|run| never_began(run) || did_not_load(run) || run.lacks_a_package())
        {
            commit = repository.derive(&commit, dependencies).await?;
            runs = crossed(suite, &self.gates, &commit, context).await?;
        }
        if runs.iter().any(|run| never_began(run) && !does_not_compile(run)) {
            let (gates, edits) = past_linters(&commit, &self.gates, tests, context).await?;
            if gates != self.gates || !edits.is_empty() {
                let again = crossed(suite, &gates, &repository.derive(&commit, edits).await?, context).await?;
                // Getting past a linter does not make a gate green.
                runs = runs.into_iter().zip(again).map(|(run, again)| GateRun { exit: run.exit, ..again }).collect();
            }
        }
        Ok(runs)
    }

    /// Whether what was red at the base is green with nothing but the new tests, as when one changes shared state.
    pub(super) async fn mend_old_ones(
        &self,
        tests: &TestChanges,
        base: &[GateRun],
        now: &[GateRun],
        context: &Context,
    ) -> Result<bool> {
        if tests.is_empty() || base.iter().all(|run| run.exit.success()) {
            return Ok(false);
        }
        Ok(base.iter().zip(self.on_old_code(tests, now, context).await?).any(|(base, with)| {
            (with.exit.success() && !base.exit.success())
                || base.results.with(Outcome::Failed).any(|test| with.results.named(test) == Some(Outcome::Passed))
        }))
    }

    /// The new tests that fail on the base's code, and those that pass there too.
    pub(super) async fn sorted(
        &self,
        tests: &TestChanges,
        base: &[GateRun],
        now: &[GateRun],
        context: &Context,
    ) -> Result<[Vec<String>; 2]> {
        // One that has the name of a test which is gone has only moved.
        let gone = base.iter().flat_map(|run| run.results.tests.keys()).filter(|it| outcome_among(now, it).is_none());
        let old_names: HashSet<_> = gone.map(|test| short_name(test)).collect();
        let passing = now.iter().flat_map(|run| run.results.with(Outcome::Passed));
        let new: Vec<_> = passing.filter(|test| outcome_among(base, test).is_none()).cloned().collect();
        if new.iter().all(|test| old_names.contains(short_name(test))) {
            return Ok(Default::default());
        }
        let on_old_code = self.on_old_code(tests, now, context).await?;
        let outcome = |test: &str| on_old_code.iter().find_map(|run| run.results.of(test));
        let (idle, mut red): (Vec<_>, Vec<_>) =
            new.into_iter().partition(|test| outcome(test) == Some(Outcome::Passed));
        // One that has no outcome there is red if its file did not load or compile, and not if nothing could start.
        let unloaded: Vec<_> = now.iter().zip(on_old_code).filter(|(_, old)| did_not_load(old)).collect();
        red.retain(|test| {
            let did_not_load = unloaded.iter().any(|(now, _)| now.results.named(test).is_some());
            outcome(test).map_or(did_not_load && !old_names.contains(short_name(test)), |it| it == Outcome::Failed)
        });
        Ok([red, idle])
    }
}
