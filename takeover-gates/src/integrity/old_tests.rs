//! The base's tests on the candidate's code, given every fair chance to run.

use std::collections::BTreeSet;

use lazy_regex::regex_is_match;
use takeover_core::{Commit, Context, Edit, Result};

use super::crossing::{crossed, dependencies_of, past_linters};
use super::leniency::without_thresholds;
use super::test_changes::{Side, TestChanges};
use crate::results::{GateRun, Outcome, is_load_error};
use crate::suite::Suite;

pub(super) struct OldTests<'a> {
    pub(super) suite: &'a Suite,
    /// The first of its commands, up to the last that runs tests.
    pub(super) gates: Vec<String>,
    pub(super) tests: &'a TestChanges,
    pub(super) context: &'a Context,
}

impl OldTests<'_> {
    /// A run of each gate. One that never gets to its tests is tried past its linters, and then with the base's
    /// dependencies, among which is a runner that the change has moved away from, and then with Python's packages where
    /// the change has moved them.
    pub(super) async fn run(&self) -> Result<Vec<GateRun>> {
        // Old tests have nothing to tell a linter, but its old settings have.
        let commands = if self.tests.touch_settings() { self.suite.commands() } else { self.gates.clone() };
        let commit = self.tests.grafted(Side::Base, self.context).await?;
        let mut runs = crossed(self.suite, &commands, &commit, self.context).await?;
        let has_begun = |run: &GateRun| run.results.tests.keys().any(|test| !is_load_error(test));
        let never_began = |run: &GateRun| !run.exit.success() && !has_begun(run);
        for attempt in [Attempt::PastLinters, Attempt::WithOldDependencies, Attempt::WithMovedPackages] {
            if !runs.iter().take(self.gates.len()).any(never_began) {
                break;
            }
            let (gates, edits) = self.terms(attempt, &commit).await?;
            if gates != self.gates || !edits.is_empty() {
                let again =
                    crossed(self.suite, &gates, &self.context.repository().derive(&commit, edits).await?, self.context)
                        .await?;
                for (run, again) in
                    runs.iter_mut().zip(again).filter(|(run, again)| never_began(run) && has_begun(again))
                {
                    // Getting past a linter does not say whose fault it found.
                    *run = if attempt == Attempt::PastLinters {
                        GateRun { exit: run.exit, output: run.output.clone(), ..again }
                    } else {
                        again
                    };
                }
            }
        }
        Ok(runs)
    }

    async fn terms(&self, attempt: Attempt, commit: &Commit) -> Result<(Vec<String>, Vec<(String, Edit)>)> {
        let (repository, [base, candidate]) = (self.context.repository(), &self.tests.sides);
        if attempt == Attempt::WithOldDependencies {
            return Ok((self.gates.clone(), dependencies_of(Side::Base, self.tests, self.context).await?));
        } else if attempt == Attempt::WithMovedPackages {
            let moved = repository.changes(base, candidate).await?;
            let folders = moved
                .iter()
                .filter(|it| it.path.ends_with(".py"))
                .filter_map(|it| it.path.strip_suffix(it.renamed_from.as_deref()?));
            let folder = folders.into_iter().find(|it| regex_is_match!(r"^[\w/-]+/$", it));
            let path = folder.map(|it| format!("export PYTHONPATH=\"$PWD/{it}\":$PYTHONPATH; ")).unwrap_or_default();
            let path = repository.host().os().python_command(&path);
            return Ok((self.gates.iter().map(|gate| format!("{path}{gate}")).collect(), Vec::new()));
        }
        past_linters(commit, &self.gates, self.tests, self.context).await
    }

    /// For each run, whether it is red only for the old tests' own style or reach: each of them passed, and the gate
    /// is green with the new tests under the old settings.
    pub(super) async fn fail_only_for_style(&self, old: &mut [GateRun]) -> Result<Vec<bool>> {
        let only_lack_coverage = self.past_thresholds(old).await?;
        let tests_pass =
            |run: &GateRun| run.results.with(Outcome::Failed).next().is_none() && !run.results.is_cut_short;
        let is_read = old.iter().all(tests_pass) && self.tests.are_all_among(old);
        let is_doubtful =
            |(run, only_lacks): (&GateRun, bool)| !run.exit.success() && tests_pass(run) && (is_read || only_lacks);
        let doubtful: Vec<_> = old.iter().zip(only_lack_coverage).map(is_doubtful).collect();
        if !self.tests.touch_settings() || !doubtful.contains(&true) {
            return Ok(doubtful);
        }
        let commit = self.tests.with_old_settings(self.context).await?;
        let runs = crossed(self.suite, &self.suite.commands(), &commit, self.context).await?;
        Ok(doubtful.into_iter().zip(runs).map(|(is_doubtful, run)| is_doubtful && run.exit.success()).collect())
    }

    /// A gate that stops at a coverage threshold never gets to its later steps, so it is run again without. Returns for
    /// each run whether it was then green.
    async fn past_thresholds(&self, old: &mut [GateRun]) -> Result<Vec<bool>> {
        let mut are_green = vec![false; old.len()];
        if !old.iter().any(lacks_coverage) {
            return Ok(are_green);
        }
        let (repository, commit) = (self.context.repository(), self.tests.grafted(Side::Base, self.context).await?);
        let is_a_setting = |path: &String| {
            regex_is_match!(
                r"(^|/)(package\.json|pyproject\.toml|setup\.cfg|(tox|pytest)\.ini|\.(coverage|nyc|c8)rc[^/]*|(jest|vitest|vite)\.config\.\w+)$",
                path
            )
        };
        let paths = repository.paths(&commit, &[]).await?.into_iter().filter(is_a_setting);
        let paths: Vec<_> =
            paths.chain(self.tests.harness.scripts().cloned()).collect::<BTreeSet<_>>().into_iter().collect();
        let texts = repository.texts(&commit, &paths, 1 << 20).await?;
        let edit = |(path, text): (String, Option<String>)| {
            let lifted = without_thresholds(text.as_ref()?);
            (Some(&lifted) != text.as_ref()).then(|| (path, Edit::Write(lifted.into())))
        };
        let commit = repository.derive(&commit, paths.into_iter().zip(texts).filter_map(edit).collect()).await?;
        let commands: Vec<_> = old.iter().map(|run| without_thresholds(&run.command)).collect();
        let again = crossed(self.suite, &commands, &commit, self.context).await?;
        for ((run, again), is_green) in
            old.iter_mut().zip(again).zip(&mut are_green).filter(|((run, _), _)| lacks_coverage(run))
        {
            *is_green = again.exit.success();
            run.results = again.results;
            if !*is_green {
                run.output = again.output;
            }
        }
        Ok(are_green)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    PastLinters,
    WithOldDependencies,
    WithMovedPackages,
}

/// As coverage.py, pytest-cov, jest, and c8, nyc and vitest say it.
fn lacks_coverage(run: &GateRun) -> bool {
    let signs = ["Coverage failure:", "FAIL Required test coverage", "coverage threshold for", "ERROR: Coverage for"];
    !run.exit.success() && run.results.ran() > 0 && signs.iter().any(|sign| run.output.contains(sign))
}
