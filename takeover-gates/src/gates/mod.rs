//! The command gate.

mod baseline;
mod cold;
mod new_project;
mod outgrown;
mod package_tests;
mod reach;
mod startup;

use std::sync::Arc;

use baseline::RedBaseline;
use cold::Cold;
use new_project::no_test_yet;
use outgrown::Outgrowth;
use reach::Reach;
use serde::{Deserialize, Serialize};
pub(crate) use startup::could_not_start;
use takeover_core::text::tail;
use takeover_core::{Change, Context, Error, Exit, Finding, Occasion, Result, Verdict, Verifier, Weight, async_trait};

use crate::canary::Sight;
use crate::integrity::{Integrity, lost_proofs, since_reopening};
use crate::results::{GateRun, Outcome};
use crate::shortcuts::Shortcuts;
use crate::suite::Suite;

/// How many more times the base is run to see whether a test flakes there too.
const FLAKE_HUNTS: usize = 3;
/// The flakes of one run all have the same output, so only these show it.
const FLAKES_EXPLAINED: usize = 3;

/// Shell commands that must each exit 0 on a clean checkout of the candidate.
///
/// They run in order in one checkout, so a later one can use what an earlier one built, but not its edits to the
/// commit's own files. All of them run, so that the worker hears of every failure at once. An unchanged tree is not
/// gated again, except that a failure gets one more run when the worker claims done.
///
/// They bring [`Integrity`] and [`Shortcuts`] with them, so that a weakened test or a hard-coded answer does not pass
/// for green. Finished work must also pass them from cold, and in a run they must fail once the source is broken.
#[derive(Debug)]
pub struct Gates {
    suite: Arc<Suite>,
    ratchet: Option<Ratchet>,
    detected: Vec<String>,
    red_is_work: bool,
    has_integrity: bool,
}

/// Allows a red baseline: a test that failed at the base may go on failing, and no other may.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ratchet {
    /// If there are any, only tests whose names hold one of these may stay red.
    pub only: Vec<String>,
}

impl Gates {
    /// Gates from shell commands.
    pub fn new(commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let suite = Suite::new(commands.into_iter().map(Into::into).collect(), Vec::new(), false);
        Self { suite: suite.into(), ratchet: None, detected: Vec::new(), red_is_work: false, has_integrity: true }
    }

    /// Lets failures that were there at the base stand. It needs gates whose tests can be read by name.
    #[must_use]
    pub fn ratchet(self, ratchet: Ratchet) -> Self {
        let suite = Suite::new(self.suite.gates.clone(), self.suite.checks.clone(), true);
        Self { suite: suite.into(), ratchet: Some(ratchet), ..self }
    }

    /// Commands, such as a linter's, that become gates if they pass at the base, and are left out if they do not.
    #[must_use]
    pub fn checks(self, commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let checks = commands.into_iter().map(Into::into).filter(|it| !self.suite.gates.contains(it)).collect();
        Self { suite: Suite::new(self.suite.gates.clone(), checks, self.ratchet.is_some()).into(), ..self }
    }

    /// Marks gates that were [detected](crate::Detected), and not chosen by the owner. If such a gate is red at the
    /// baseline without naming a test that fails, the environment is taken to be at fault, and the run does not begin.
    #[must_use]
    pub fn detected(self, commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { detected: commands.into_iter().map(Into::into).collect(), ..self }
    }

    /// Takes a red baseline for work to do even if it looks like the environment's fault, so long as the gate starts.
    #[must_use]
    pub fn red_is_work(self) -> Self {
        Self { red_is_work: true, ..self }
    }

    /// Believes exit codes alone. Work that deletes or weakens a failing test is then accepted.
    #[must_use]
    pub fn without_integrity(self) -> Self {
        Self { has_integrity: false, ..self }
    }

    /// The verifier that checks that green means something. It shares these gates' runs, and comes with them by default.
    pub fn integrity(&self) -> Integrity {
        Integrity::new(self.suite.clone())
    }

    async fn judge(&self, index: usize, run: &GateRun, change: &Change, context: &Context) -> Result<Vec<Finding>> {
        let red = Finding::blocking(format!("the gate `{}` {}", run.name(), run.exit)).detail(&run.output);
        if !change.occasion.is_claim() || change.candidate == change.base || !matches!(run.exit, Exit::Code(_)) {
            return Ok(vec![red]);
        }
        match self.suite.second_run(&change.candidate, context).await?[index].exit.success() {
            true => self.flakes(index, run, change, context).await,
            false => Ok(vec![red]),
        }
    }

    /// A note, if the ratchet explains the whole of a failure.
    async fn tolerate(
        &self,
        index: usize,
        run: &GateRun,
        change: &Change,
        context: &Context,
    ) -> Result<Option<Finding>> {
        let failed: Vec<_> = run.results.with(Outcome::Failed).collect();
        let Some(Ratchet { only }) = self
            .ratchet
            .as_ref()
            .filter(|_| !failed.is_empty() && !run.results.is_cut_short && matches!(run.exit, Exit::Code(_)))
        else {
            return Ok(None);
        };
        let GateRun { results: base, signs, .. } = &self.suite.at_base(change, context).await?[index];
        if let Some(since) = since_reopening(change, context).await? {
            let verified = &self.suite.at(&since.base, context).await?[index].results;
            let was_mended = |test: &&String| verified.of(test) == Some(Outcome::Passed);
            if failed.iter().any(was_mended) {
                return Ok(None);
            }
        }
        let may_fail = |test: &&String| {
            base.of(test) == Some(Outcome::Failed) && (only.is_empty() || only.iter().any(|name| test.contains(name)))
        };
        if !run.signs.uncompiled.is_subset(&signs.uncompiled) || run.results.fails_worse_than(base) {
            return Ok(None);
        }
        let names: String = failed.iter().map(|test| format!("{test}\n")).collect();
        Ok(failed.iter().all(may_fail).then(|| {
            Finding::note(format!("{} of the tests in `{}` still fail, as at the base", failed.len(), run.name()))
                .detail(format!("{names}Whatever the command does after the failing tests may not have run."))
        }))
    }

    /// The gate failed and then passed. That is old news only for a test that does the same at the base.
    async fn flakes(&self, index: usize, first: &GateRun, change: &Change, context: &Context) -> Result<Vec<Finding>> {
        let mut subjects: Vec<_> = first.results.with(Outcome::Failed).map(Some).collect();
        subjects.extend(subjects.is_empty().then_some(None));
        let outcome = |run: &GateRun, subject: Option<&String>| match subject {
            Some(test) => run.results.of(test),
            None => Some(if run.exit.success() { Outcome::Passed } else { Outcome::Failed }),
        };
        let mut at_base = vec![self.suite.at_base(change, context).await?[index].clone()];
        let flakes_there = |runs: &[GateRun], subject: Option<&String>| {
            [Outcome::Passed, Outcome::Failed]
                .iter()
                .all(|wanted| runs.iter().any(|run| outcome(run, subject) == Some(*wanted)))
        };
        while at_base.len() <= FLAKE_HUNTS && !subjects.iter().all(|subject| flakes_there(&at_base, *subject)) {
            at_base.push(self.suite.run(&change.base, false, context).await?.swap_remove(index));
        }
        let finding = |(index, subject): (usize, Option<&String>)| {
            let what =
                subject.map_or_else(|| format!("the gate `{}`", first.name()), |test| format!("the test {test}"));
            match flakes_there(&at_base, subject) {
                true => Finding::note(format!("{what} failed and then passed, and is flaky at the base too")),
                false => {
                    Finding::suspect(format!("{what} failed and then passed, and was not seen to flake at the base"))
                        .detail(if index < FLAKES_EXPLAINED { first.output.as_str() } else { "" })
                }
            }
        };
        Ok(subjects.into_iter().enumerate().map(finding).collect())
    }
}

#[async_trait]
impl Verifier for Gates {
    fn name(&self) -> String {
        "gates".into()
    }

    fn commands(&self) -> Vec<String> {
        [self.suite.gates.as_slice(), &self.suite.checks].concat()
    }

    fn settings(&self) -> serde_json::Value {
        serde_json::json!(self.ratchet)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.suite.gates.join("\0"))
    }

    fn companions(&self) -> Vec<Arc<dyn Verifier>> {
        let suite = || self.suite.clone();
        let wary: [Arc<dyn Verifier>; 3] =
            [Arc::new(Sight::new(suite())), Arc::new(self.integrity()), Arc::new(Shortcuts::new(suite()))];
        wary.into_iter().filter(|_| self.has_integrity).chain([Arc::new(Cold::new(suite())) as _]).collect()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        if self.suite.gates.is_empty() {
            return Err(Error::usage("there is no gate, so none could fail", "Give a command that tests the project."));
        }
        let left_out = self.suite.choose_checks(change, context).await?;
        let mut verdict = Verdict::from_iter(left_out.iter().map(|run| {
            let title = format!("the check `{}` is left out, because it {} at the base", run.name(), run.exit);
            Finding::note(title).detail(tail(&run.output, 300))
        }));
        verdict.left_out = left_out.into_iter().map(|run| run.command).collect();
        let (suite, is_detected) = (&*self.suite, self.suite.gates.iter().all(|it| self.detected.contains(it)));
        let outgrowth = Outgrowth { suite, is_detected, change, context };
        if let Some(finding) = outgrowth.before_setup().await? {
            verdict.findings.push(finding);
            return Ok(verdict);
        }
        let runs = match suite.at(&change.candidate, context).await {
            Err(ref error @ Error::SetupFailed { ref output, .. })
                if let Some(finding) = outgrowth.after_setup().await? =>
            {
                verdict.findings.extend([finding, Finding::blocking(error.to_string()).detail(output)]);
                return Ok(verdict);
            }
            runs => runs?,
        };
        verdict.measurements = runs.iter().map(GateRun::measurement).collect();
        let mut is_first_failure = true;
        for (index, run) in runs.iter().enumerate().filter(|(_, run)| !run.exit.success()) {
            match no_test_yet(run, change, context).await?.or(self.tolerate(index, run, change, context).await?) {
                Some(note) => verdict.findings.push(note),
                None => {
                    if change.occasion == Occasion::Baseline {
                        let is_detected = self.detected.contains(&run.command);
                        RedBaseline { run, is_first_failure, is_detected, is_the_work: self.red_is_work }
                            .check(context)
                            .await?;
                    }
                    verdict.findings.extend(self.judge(index, run, change, context).await?);
                }
            }
            is_first_failure = false;
        }
        if verdict.findings.iter().any(|finding| finding.weight == Weight::Blocking) {
            verdict.findings.splice(..0, outgrowth.after(&runs).await?);
        } else {
            verdict.findings.extend(lost_proofs(suite, &runs, change, context).await?);
            verdict.findings.extend(Reach { suite, runs: &runs, is_detected, change, context }.findings().await?);
        }
        Ok(verdict)
    }
}
