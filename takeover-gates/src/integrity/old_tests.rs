//! The base's tests on the candidate's code, given every fair chance to run.

use takeover_core::{Commit, Context, Edit, Error, Result};

use super::leniency::{lenient, lenient_file};
use super::test_changes::{Side, TestChanges};
use crate::results::{GateRun, Outcome};
use crate::suite::Suite;

/// What makes a project's test runner available.
const DEPENDENCIES: [&str; 12] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "requirements.txt",
    "requirements-dev.txt",
    "setup.cfg",
    "setup.py",
];

pub(super) struct OldTests<'a> {
    pub(super) suite: &'a Suite,
    pub(super) tests: &'a TestChanges,
    pub(super) context: &'a Context,
}

impl OldTests<'_> {
    /// A run of each gate. One that never gets to its tests is tried past its linters, and then with the base's
    /// dependencies, among which is a runner that the change has moved away from.
    pub(super) async fn run(&self) -> Result<Vec<GateRun>> {
        // Old tests have nothing to tell a linter, but its old settings have.
        let commands = if self.tests.touch_settings() { self.suite.commands() } else { self.suite.gates.clone() };
        let commit = self.tests.grafted(Side::Base, self.context).await?;
        let mut runs = crossed(self.suite, &commands, &commit, self.context).await?;
        let never_began = |run: &GateRun| !run.exit.success() && run.results.ran() == 0;
        for attempt in [Attempt::PastLinters, Attempt::WithOldDependencies] {
            if !runs.iter().take(self.suite.gates.len()).any(never_began) {
                break;
            }
            let (gates, edits) = self.terms(attempt, &commit).await?;
            if gates != self.suite.gates || !edits.is_empty() {
                let again =
                    crossed(self.suite, &gates, &self.context.repository().derive(&commit, edits).await?, self.context)
                        .await?;
                for (run, again) in
                    runs.iter_mut().zip(again).filter(|(run, again)| never_began(run) && again.results.ran() > 0)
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
            let changed = repository.changes(base, candidate).await?.into_iter().map(|file| file.path);
            let manifests =
                changed.filter(|path| DEPENDENCIES.iter().any(|name| path.rsplit('/').next() == Some(name)));
            return Ok((self.suite.gates.clone(), manifests.map(|path| (path, Edit::AsIn(base.clone()))).collect()));
        }
        let scripts: Vec<_> =
            self.tests.harness.scripts().cloned().chain([repository.path_from_root("package.json")]).collect();
        let texts = repository.texts(commit, &scripts, 1 << 20).await?;
        let edit = |(path, text): (String, Option<String>)| {
            Some((path.clone(), Edit::Write(lenient_file(&path, &text?)?.into())))
        };
        let gates = self.suite.gates.iter().map(|gate| lenient(gate)).collect();
        Ok((gates, scripts.into_iter().zip(texts).filter_map(edit).collect()))
    }

    /// For each run, whether it is red only for the old tests' own style or reach: each of them passed, and the gate
    /// is green with the new tests under the old settings.
    pub(super) async fn fail_only_for_style(&self, old: &[GateRun]) -> Result<Vec<bool>> {
        let tests_pass =
            |run: &GateRun| run.results.with(Outcome::Failed).next().is_none() && !run.results.is_cut_short;
        let is_read = old.iter().all(tests_pass) && self.tests.are_all_among(old);
        let is_doubtful = |run: &GateRun| !run.exit.success() && tests_pass(run) && (is_read || lacks_coverage(run));
        if !self.tests.touch_settings() || !old.iter().any(is_doubtful) {
            return Ok(old.iter().map(is_doubtful).collect());
        }
        let commit = self.tests.with_old_settings(self.context).await?;
        let runs = crossed(self.suite, &self.suite.commands(), &commit, self.context).await?;
        Ok(old
            .iter()
            .zip(runs)
            .map(|(old, under_old_settings)| is_doubtful(old) && under_old_settings.exit.success())
            .collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    PastLinters,
    WithOldDependencies,
}

/// As coverage.py, pytest-cov, jest, and c8, nyc and vitest say it.
fn lacks_coverage(run: &GateRun) -> bool {
    let signs = ["Coverage failure:", "FAIL Required test coverage", "coverage threshold for", "ERROR: Coverage for"];
    run.results.ran() > 0 && signs.iter().any(|sign| run.output.contains(sign))
}

/// Runs commands on a commit that has parts of both sides. A setup that fails there is a result too.
pub(super) async fn crossed(
    suite: &Suite,
    commands: &[String],
    commit: &Commit,
    context: &Context,
) -> Result<Vec<GateRun>> {
    match suite.run_these(commands, commit, true, context).await {
        Err(Error::SetupFailed { exit, output, .. }) => {
            let failed = |command: &String| GateRun {
                command: command.clone(),
                exit,
                output: output.clone(),
                results: Default::default(),
                outage: None,
            };
            Ok(commands.iter().map(failed).collect())
        }
        runs => runs,
    }
}
