//! Checks, with no model, that green gates mean what they meant at the base.

mod bookkeeping;
mod builds;
mod census;
mod chance;
mod examples;
mod harness;
mod hints;
mod leniency;
mod makefiles;
mod manifests;
mod old_tests;
mod renames;
mod rust;
mod support;
mod test_changes;

use std::collections::HashSet;
use std::sync::Arc;

use census::Census;
use chance::Frames;
pub(crate) use harness::{Harness, is_source, is_test};
pub(crate) use manifests::is_manifest;
use old_tests::{OldTests, crossed};
use takeover_core::{Change, Context, Error, Evidence, Finding, Result, Stage, Verdict, Verifier, async_trait};
use test_changes::{Side, TestChanges};

use crate::results::{GateRun, Outcome, is_load_error, short_name};
use crate::suite::Suite;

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

    /// The new tests that fail on the base's code, and those that pass there too.
    async fn new_tests(
        &self,
        tests: &TestChanges,
        base: &[GateRun],
        now: &[GateRun],
        context: &Context,
    ) -> Result<[Vec<String>; 2]> {
        let old_names: HashSet<_> =
            base.iter().flat_map(|run| run.results.tests.keys()).map(|test| short_name(test)).collect();
        let passing = now.iter().flat_map(|run| run.results.with(Outcome::Passed));
        let new: Vec<_> =
            passing.filter(|test| !base.iter().any(|run| run.results.named(test).is_some())).cloned().collect();
        if new.iter().all(|test| old_names.contains(short_name(test))) {
            return Ok(Default::default());
        }
        let on_old_code = match tests.code_changed {
            true => {
                crossed(&self.suite, &self.suite.gates, &tests.grafted(Side::Candidate, context).await?, context)
                    .await?
            }
            false => now.to_vec(),
        };
        let outcome = |test: &str| on_old_code.iter().find_map(|run| run.results.of(test));
        let (idle, mut red): (Vec<_>, Vec<_>) =
            new.into_iter().partition(|test| outcome(test) == Some(Outcome::Passed));
        // One that has no outcome there is red if its file did not load or compile, and not if nothing could start.
        let did_not_load = on_old_code.iter().any(|run| {
            run.results.with(Outcome::Failed).any(|test| is_load_error(test)) || census::does_not_compile(run)
        });
        red.retain(|test| {
            outcome(test).map_or(did_not_load && !old_names.contains(short_name(test)), |it| it == Outcome::Failed)
        });
        Ok([red, idle])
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
        Some(self.suite.fingerprint())
    }

    fn is_due(&self, change: &Change) -> bool {
        change.occasion.is_claim() && change.base != change.candidate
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
        let old_tests = OldTests { suite: &self.suite, tests: &tests, context };
        let mut old = if tests.only_add_tests() { Vec::new() } else { old_tests.run().await? };
        let outdated = old_tests.fail_only_for_style(&mut old).await?;
        self.follow_random_names(&base, &mut old, &mut now, &diff, change, context).await?;
        let (mut findings, mut evidence) =
            (Vec::from_iter(bookkeeping::alone(change, context).await?), Evidence::default());
        for (index, now) in now.iter().enumerate() {
            let (base, old, old_is_outdated) = (base.get(index), old.get(index), outdated.get(index) == Some(&true));
            let census = Census { base, now, old, old_is_outdated, tests: &tests };
            findings.extend(census.findings());
            evidence.mend(census.mended());
            if let Some(base) = base.filter(|_| now.exit.success()) {
                findings.extend(examples::switched_off(change, base, &self.suite, context).await?);
            }
        }
        if now.iter().all(|run| run.results.tests.is_empty()) {
            findings.push(Finding::note("no gate's tests could be read by name, so single tests were not compared"));
        } else if !tests.is_empty() {
            let [red, idle] = self.new_tests(&tests, &base, &now, context).await?;
            evidence.mend(red);
            let note = Finding::note("these new tests also pass without the change");
            findings.extend((!idle.is_empty()).then(|| note.detail(idle.join("\n"))));
        }
        findings.extend(examples::altered(change, &self.suite.commands(), &tests.harness, &base, context).await?);
        findings.extend(hints::in_diff(&diff));
        let mut seen = HashSet::new();
        let mut verdict: Verdict = findings.into_iter().filter(|finding| seen.insert(finding.id.clone())).collect();
        verdict.evidence = evidence;
        Ok(verdict)
    }
}
