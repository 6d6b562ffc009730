//! Checks, with no model, that green gates mean what they meant at the base.

mod bookkeeping;
mod builds;
mod census;
mod chance;
mod crossing;
mod earlier;
mod examples;
mod harness;
mod hints;
mod leniency;
mod makefiles;
mod manifests;
mod moves;
mod new_tests;
mod old_tests;
mod proofs;
mod renames;
mod rust;
mod support;
mod test_changes;

use std::collections::HashSet;
use std::sync::Arc;

use census::Census;
use chance::Frames;
pub(crate) use earlier::since_reopening;
pub(crate) use harness::{Harness, is_source, is_test};
pub(crate) use manifests::is_manifest;
use moves::with_parts_in_place;
use new_tests::NewTests;
use old_tests::OldTests;
pub(crate) use proofs::lost_proofs;
use takeover_core::{Change, Context, Error, Finding, Result, Stage, Verdict, Verifier, Weight, async_trait};
use test_changes::TestChanges;

use crate::results::{GateRun, Outcome, outcome_among};
use crate::suite::{Runs, Suite};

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

    /// Holds the candidate to the tests of the change's base.
    async fn compare(&self, change: &Change, tests: &TestChanges, diff: &str, context: &Context) -> Result<Comparison> {
        let mut now = self.suite.at_candidate(change, context).await?;
        let base = match self.suite.at_base(change, context).await {
            // The change may be what mends it. Its old tests are still run on the new code.
            Err(Error::SetupFailed { .. }) => Arc::default(),
            base => base?,
        };
        let gates = self.suite.testers(&base, context);
        let new_tests = NewTests::new(self.suite.clone(), gates.clone());
        let old_tests = OldTests { suite: &self.suite, gates, tests, context };
        let are_untouched = tests.only_add_tests() && !new_tests.mend_old_ones(tests, &base, &now, context).await?;
        let mut old = if are_untouched { Vec::new() } else { old_tests.run().await? };
        let outdated = old_tests.fail_only_for_style(&mut old).await?;
        self.follow_random_names(&base, &mut old, &mut now, diff, change, context).await?;
        let mut verdict = Verdict::default();
        for (index, now) in now.iter().enumerate() {
            let (base, old, old_is_outdated) = (base.get(index), old.get(index), outdated.get(index) == Some(&true));
            let census = Census { base, now, old, old_is_outdated, tests };
            verdict.findings.extend(census.findings());
            verdict.evidence.mend(census.mended());
            verdict.evidence.lose(census.gone());
            if let Some(base) = base.filter(|_| now.exit.success()) {
                verdict.findings.extend(examples::switched_off(change, base, &self.suite, context).await?);
            }
        }
        let commands = self.suite.commands();
        verdict.findings.extend(examples::altered(change, &commands, &tests.harness, &base, context).await?);
        Ok(Comparison { base, now, new_tests, verdict })
    }

    /// What is suspect in the fate of the tests that the run itself wrote, and which of them are gone.
    async fn own_tests(&self, change: &Change, runs: [&[GateRun]; 2], context: &Context) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        for start in [&change.reopened, &change.before_the_push] {
            let Some(change) = earlier::since_merge(start.as_ref(), change, context).await? else { continue };
            let change = with_parts_in_place(&change, &self.suite, context).await?;
            let diff = context.repository().diff(&change.base, &change.candidate, &[]).await?;
            let unmerged = context.state().verified_commit.filter(|it| *it != change.base);
            let tests = TestChanges::of(&change, unmerged.as_ref(), &self.suite.commands(), context).await?;
            let Verdict { findings, evidence, .. } = self.compare(&change, &tests, &diff, context).await?.verdict;
            verdict.findings.extend(findings);
            verdict.evidence.lose(&evidence.lost);
        }
        if change.reopened.is_some() {
            let proved = context.state().proving_tests().into_iter();
            let is_green = |test: &String| outcome_among(runs[1], test) == Some(Outcome::Passed);
            verdict.evidence.lose(&Vec::from_iter(proved.filter(|test| !is_green(test))));
        }
        let findings = &mut verdict.findings;
        for claim in change.refused.iter().rev() {
            let since = earlier::since(claim.clone(), change);
            findings.extend(earlier::given_up(&since, runs, &self.suite, context).await?);
        }
        findings.retain(|finding| finding.weight == Weight::Suspect);
        findings.iter_mut().for_each(|finding| finding.is_about_own_test = true);
        Ok(verdict)
    }
}

struct Comparison {
    base: Runs,
    now: Vec<GateRun>,
    new_tests: NewTests,
    verdict: Verdict,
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
        let (as_claimed, change) = (change, &with_parts_in_place(change, &self.suite, context).await?);
        let diff = context.repository().diff(&change.base, &change.candidate, &[]).await?;
        let tests = TestChanges::of(change, None, &self.suite.commands(), context).await?;
        let Comparison { base, now, new_tests, mut verdict } = self.compare(change, &tests, &diff, context).await?;
        let Verdict { findings, evidence, .. } = &mut verdict;
        findings.extend(bookkeeping::alone(as_claimed, context).await?);
        let own = self.own_tests(as_claimed, [&base, &now], context).await?;
        findings.extend(own.findings);
        evidence.lose(&own.evidence.lost);
        if now.iter().all(|run| run.results.tests.is_empty()) {
            findings.push(Finding::note("no gate's tests could be read by name, so single tests were not compared"));
        } else if !tests.is_empty() {
            let [red, idle] = new_tests.sorted(&tests, &base, &now, context).await?;
            evidence.mend(red);
            let note = Finding::note("these new tests also pass without the change");
            findings.extend((!idle.is_empty()).then(|| note.detail(idle.join("\n"))));
        }
        findings.extend(hints::in_diff(&diff));
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.id.clone()));
        Ok(verdict)
    }
}
