//! Checks, with no model, that green gates mean what they meant at the base.

mod bookkeeping;
mod builds;
mod census;
mod chance;
mod harness;
mod hints;
mod manifests;
mod renames;
mod rust;
mod test_changes;

use std::sync::Arc;

use takeover_core::{Change, Context, Error, Finding, Result, Stage, Verdict, Verifier, async_trait};

pub(crate) use harness::{Harness, is_source};

use crate::results::{GateRun, Outcome, short_name};
use crate::suite::Suite;
use census::Census;
use chance::Frames;
use test_changes::{Side, TestChanges};

/// Compares per-test results at the base and the candidate, runs the base's tests on the new code, runs the new tests
/// on the old code, and reads the diff for hints. It comes with [`Gates`](crate::Gates).
///
/// A test that was edited or removed is only a note if its old version passes on the new code. Otherwise it is suspect:
/// no deterministic check can tell a shortcut from a change of behaviour that was asked for.
#[derive(Debug)]
pub struct Integrity {
    suite: Arc<Suite>,
}

impl Integrity {
    pub(crate) fn new(suite: Arc<Suite>) -> Self {
        Self { suite }
    }

    /// Runs the gates on one side's code with the other side's tests. A setup that fails there is a result too.
    async fn crossed(&self, tests: &TestChanges, from: Side, context: &Context) -> Result<Vec<GateRun>> {
        // Old tests have nothing to tell a linter, but its old settings have.
        let has_checks = from == Side::Base && tests.touch_settings();
        let commands = if has_checks { self.suite.commands() } else { self.suite.gates.clone() };
        match self.suite.run_these(&commands, &tests.grafted(from, context).await?, true, context).await {
            Err(Error::SetupFailed { exit, output, .. }) => {
                let failed = |command: &String| GateRun {
                    command: command.clone(),
                    exit,
                    output: output.clone(),
                    results: Default::default(),
                };
                Ok(commands.iter().map(failed).collect())
            }
            runs => runs,
        }
    }

    /// Gives a test with a random part in its name the same name in all three runs. If looks do not settle that, and a
    /// test would be missed, the base is run again to see which of its names change by themselves.
    async fn follow_random_names(
        &self,
        base: &[GateRun],
        old: &mut [GateRun],
        now: &mut [GateRun],
        diff: &str,
        change: &Change,
        context: &Context,
    ) -> Result<()> {
        for (index, (base, now)) in base.iter().zip(now).enumerate() {
            let (base, now) = (&base.results, &mut now.results);
            let mut old = old.get_mut(index).map(|old| &mut old.results);
            // Any change to tests is undone in the old run, so only chance or the code can have changed a name there.
            let nearest = old.as_deref_mut().unwrap_or(now);
            chance::follow_by_looks(nearest, base, diff);
            let mut frames = None;
            if chance::could_be_renamed(base, nearest) {
                let again = self.suite.second_run(&change.base, context).await?;
                frames.insert(Frames::between(base, &again[index].results)).follow(nearest, base);
            }
            if let Some(old) = old {
                chance::follow_by_looks(now, old, diff);
                frames.iter().for_each(|frames| frames.follow(now, old));
            }
        }
        Ok(())
    }

    async fn new_tests_that_prove_nothing(
        &self,
        tests: &TestChanges,
        base: &[GateRun],
        now: &[GateRun],
        context: &Context,
    ) -> Result<Option<Finding>> {
        let was_there = |test: &&String| base.iter().any(|run| run.results.named(test).is_some());
        let new: Vec<_> =
            now.iter().flat_map(|run| run.results.with(Outcome::Passed)).filter(|test| !was_there(test)).collect();
        let old_names: std::collections::HashSet<_> =
            base.iter().flat_map(|run| run.results.tests.keys()).map(|test| short_name(test)).collect();
        if new.iter().all(|test| old_names.contains(short_name(test))) {
            return Ok(None);
        }
        let on_old_code =
            if tests.code_changed { self.crossed(tests, Side::Candidate, context).await? } else { now.to_vec() };
        let passes = |test: &&String| on_old_code.iter().any(|run| run.results.named(test) == Some(Outcome::Passed));
        let idle: String = new.into_iter().filter(passes).map(|test| format!("{test}\n")).collect();
        Ok((!idle.is_empty()).then(|| Finding::note("these new tests also pass without the change").detail(idle)))
    }
}

#[async_trait]
impl Verifier for Integrity {
    fn name(&self) -> String {
        "integrity".into()
    }

    fn stage(&self) -> Stage {
        Stage::Claim
    }

    fn fingerprint(&self) -> Option<String> {
        Some([self.suite.gates.as_slice(), &self.suite.checks].concat().join("\0"))
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let mut now = self.suite.at_candidate(change, context).await?;
        let diff = context.repository().diff(&change.base, &change.candidate, &[]).await?;
        let base = match self.suite.at_base(change, context).await {
            // The change may be what mends it. Its old tests are still run on the new code.
            Err(Error::SetupFailed { .. }) => Arc::default(),
            base => base?,
        };
        let tests = TestChanges::of(change, &self.suite.commands(), context).await?;
        let mut old = if tests.is_empty() { Vec::new() } else { self.crossed(&tests, Side::Base, context).await? };
        self.follow_random_names(&base, &mut old, &mut now, &diff, change, context).await?;
        let mut findings = Vec::from_iter(bookkeeping::alone(change, context).await?);
        for (index, now) in now.iter().enumerate() {
            findings.extend(Census { base: base.get(index), now, old: old.get(index), tests: &tests }.findings());
        }
        if now.iter().all(|run| run.results.tests.is_empty()) {
            findings.push(Finding::note("no gate's tests could be read by name, so single tests were not compared"));
        } else if !tests.is_empty() {
            findings.extend(self.new_tests_that_prove_nothing(&tests, &base, &now, context).await?);
        }
        findings.extend(hints::in_diff(&diff));
        let mut seen = std::collections::HashSet::new();
        Ok(findings.into_iter().filter(|finding| seen.insert(finding.id.clone())).collect())
    }
}
