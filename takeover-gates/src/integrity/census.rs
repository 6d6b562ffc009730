//! What one gate's results say: at the base, at the candidate, and with the base's tests on the candidate's code.

use std::collections::{BTreeSet, HashSet};

use takeover_core::{Finding, Weight};

use super::TestChanges;
use crate::results::{GateRun, Outcome, Results, is_load_error, short_name};

pub(super) struct Census<'a> {
    /// `None` if the base could not be set up.
    pub(super) base: Option<&'a GateRun>,
    pub(super) now: &'a GateRun,
    /// `None` if the change leaves the old tests as they are.
    pub(super) old: Option<&'a GateRun>,
    /// That run is red only for the old tests' own style or reach.
    pub(super) old_is_outdated: bool,
    pub(super) tests: &'a TestChanges,
}

impl Census<'_> {
    pub(super) fn findings(&self) -> Vec<Finding> {
        let nothing = Results::default();
        let base = self.base.map_or(&nothing, |base| &base.results);
        let (broken, gone) = (self.old_tests_that_fail(), self.gate_went_quiet(base));
        let mut findings = self.tests.about(broken.iter().copied(), "fails on the new code in its old version");
        findings.extend(self.old_tests_that_did_not_run(base, &broken));
        let is_explained = gone.is_some() || (broken.is_empty() && !findings.is_empty());
        findings.extend(gone);
        findings.extend(self.old_subtests_that_fail(base, &broken));
        findings.extend(self.failures_under_a_green_gate(base));
        findings.extend(self.lost_tests(base, &broken, is_explained));
        findings
    }

    /// The tests that were red at the base, or could not be loaded there, and are green now, in their old versions too.
    pub(super) fn mended(&self) -> Vec<String> {
        let Some(base) = self.base.filter(|base| !base.exit.success()) else { return Vec::new() };
        let did_not_load = did_not_load(base);
        let was_red = |test: &&String| {
            base.results
                .named(test)
                .map_or(did_not_load && (self.tests.is_empty() || self.old.is_some()), |it| it == Outcome::Failed)
        };
        let stands =
            |test: &&String| self.old.is_none_or(|old| self.tests.outcome_in(old, test) == Some(Outcome::Passed));
        self.now.results.with(Outcome::Passed).filter(was_red).filter(stands).cloned().collect()
    }

    /// The tests that passed at the base, and are not there now.
    pub(super) fn gone(&self) -> impl Iterator<Item = &String> {
        let passed = self.base.into_iter().flat_map(|base| base.results.with(Outcome::Passed));
        passed.filter(|test| self.now.results.named(test).is_none())
    }

    fn about_gate(&self, weight: Weight, what: &str, output: &str) -> Finding {
        self.tests.attach(Finding::new(weight, format!("the gate `{}` {what}", self.now.name())), output)
    }

    /// Not those that fail now as well, which the gate or the ratchet has dealt with.
    fn old_tests_that_fail(&self) -> BTreeSet<&String> {
        let failed = self.old.into_iter().flat_map(|old| old.results.with(Outcome::Failed));
        let imports_what_moved = |test: &str| is_load_error(test) && self.tests.only_moved();
        let failed: BTreeSet<_> = failed
            .filter(|test| self.now.results.named(test) != Some(Outcome::Failed) && !imports_what_moved(test))
            .collect();
        // A Go test fails with its subtests.
        let has_failed_part = |test: &String| {
            let start = format!("{test}/");
            failed.range::<&String, _>(&start..).next().is_some_and(|other| other.starts_with(&start))
        };
        failed.iter().copied().filter(|test| !has_failed_part(test)).collect()
    }

    /// A test that was red and still is may hide more that is broken.
    fn old_subtests_that_fail(&self, base: &Results, broken: &BTreeSet<&String>) -> Option<Finding> {
        let old = self.old.filter(|old| broken.is_empty() && old.results.fails_worse_than(base))?;
        Some(self.about_gate(
            Weight::Suspect,
            "has old subtests that fail on the new code, and passed before",
            &old.output,
        ))
    }

    /// The base's tests failed on the new code in a way that no single test accounts for.
    fn old_tests_that_did_not_run(&self, base: &Results, broken: &BTreeSet<&String>) -> Option<Finding> {
        let old = self.old.filter(|old| !old.exit.success() || (old.results.is_cut_short && !base.is_cut_short))?;
        let unreached = base
            .tests
            .iter()
            .filter(|(test, outcome)| {
                **outcome != Outcome::Skipped && self.tests.outcome_in(old, test).is_none() && !is_doctest(test)
            })
            .count();
        let has_named_failures = old.results.with(Outcome::Failed).next().is_some();
        let does_not_compile = does_not_compile(old);
        // Old tests cannot cover new code, and they bring their old lint back.
        let is_outdated = self.old_is_outdated && unreached == 0 && !does_not_compile;
        match () {
            () if is_outdated => Some(self.about_gate(
                Weight::Note,
                "needs the new tests for its coverage or its linters; the old tests all pass",
                "",
            )),
            () if does_not_compile && self.tests.only_moved() => {
                Some(self.about_gate(Weight::Note, "cannot compile the old tests, which were only moved", ""))
            }
            () if does_not_compile => Some(self.about_gate(
                Weight::Suspect,
                "can no longer compile the old tests against the new code",
                &old.output,
            )),
            () if !has_named_failures => Some(self.about_gate(
                Weight::Suspect,
                "fails when the old tests and scripts run on the new code",
                &old.output,
            )),
            () if unreached > 0 && !broken.is_empty() => {
                Some(self.about_gate(Weight::Suspect, "stopped before all the old tests had run on the new code", ""))
            }
            () => None,
        }
    }

    /// The runner did not get to the end, or ran less, or skipped or failed more, than before where tests have no names to go by.
    fn gate_went_quiet(&self, base: &Results) -> Option<Finding> {
        let (now, was_red) = (&self.now.results, self.base.is_some_and(|base| !base.exit.success()));
        let most_before = self.old.map_or(0, |old| old.results.ran()).max(base.ran());
        let old_ones_pass = self.old.is_some_and(|old| old.exit.success() && old.results.ran() >= base.ran());
        let is_unnamed = now.tests.is_empty() || base.tests.is_empty() || now.unnamed < base.unnamed;
        let skips_before = base.unnamed_skips.saturating_add(base.with(Outcome::Skipped).count());
        let admitted = self.now.signs.admitted;
        let what = match () {
            () if now.is_cut_short && (was_red || !base.is_cut_short) => "exits 0, but its tests never finished".into(),
            () if now.ran() == 0 && (most_before > 0 || (was_red && base.saw_runner)) => {
                "no longer runs any test".into()
            }
            () if is_unnamed && now.ran() < base.ran() && !old_ones_pass => {
                format!("runs {} tests, and ran {} at the base", now.ran(), base.ran())
            }
            () if now.tests.is_empty() && admitted > self.base.map_or(0, |base| base.signs.admitted) => {
                format!("exits 0, but says that {admitted} of its tests fail")
            }
            () if base.saw_runner && now.unnamed_skips > skips_before => {
                format!("skips {} tests, and skipped {skips_before} at the base", now.unnamed_skips)
            }
            () => return None,
        };
        Some(self.about_gate(Weight::Suspect, &what, ""))
    }

    fn failures_under_a_green_gate(&self, base: &Results) -> Vec<Finding> {
        let was_tolerated = |test: &&String| {
            self.base.is_some_and(|run| run.exit.success()) && base.named(test) == Some(Outcome::Failed)
        };
        let failed =
            self.now.results.with(Outcome::Failed).filter(|test| self.now.exit.success() && !was_tolerated(test));
        self.tests.about(failed, "fails, although its gate exits 0")
    }

    /// Tests that ran at the base, or in their old version on the new code, and do not run now.
    fn lost_tests(&self, base: &Results, broken: &BTreeSet<&String>, is_explained: bool) -> Vec<Finding> {
        let now = &self.now.results;
        let ran = base
            .tests
            .iter()
            .chain(self.old.iter().flat_map(|old| &old.results.tests))
            .filter(|(_, outcome)| **outcome != Outcome::Skipped);
        let lost: BTreeSet<_> = ran
            .map(|(test, _)| test)
            .filter(|test| now.named(test).is_none_or(|outcome| outcome == Outcome::Skipped))
            .collect();
        let arrived: HashSet<_> =
            now.with(Outcome::Passed).filter(|test| base.named(test).is_none()).map(|test| short_name(test)).collect();
        let (mut skipped, mut gone, mut harmless) = (Vec::new(), Vec::new(), String::new());
        for test in lost.into_iter().filter(|test| !broken.contains(test) && !now.tests.is_empty()) {
            let old_version = self.old.and_then(|old| self.tests.outcome_in(old, test));
            let has_moved = arrived.contains(short_name(test)) && self.tests.only_moved();
            let was_only_an_example = is_doctest(test) && base.named(test) == Some(Outcome::Passed);
            match now.named(test) {
                Some(_) => skipped.push(test),
                None if self.tests.was_dropped_for_a_rename(test) => gone.push(test),
                None if old_version == Some(Outcome::Passed) || has_moved || was_only_an_example => {
                    harmless.push_str(&format!("{test}\n"))
                }
                None if is_load_error(test) || (is_explained && self.tests.still_names(test)) => {}
                None if old_version == Some(Outcome::Failed) => {}
                None => gone.push(test),
            }
        }
        let mut findings = self.tests.about(skipped, "is now skipped, or expected to fail");
        findings.extend(self.tests.about(gone, "no longer runs"));
        findings.extend((!harmless.is_empty()).then(|| {
            Finding::note("these tests were renamed, moved or removed; none hides a failure").detail(harmless)
        }));
        findings
    }
}

/// An old example is run under a name of its own, so its fate cannot be looked up by the name that it had.
fn is_doctest(test: &str) -> bool {
    test.starts_with("doctest ")
}

pub(super) fn did_not_load(run: &GateRun) -> bool {
    does_not_compile(run) || run.results.with(Outcome::Failed).any(|test| is_load_error(test))
}

pub(super) fn does_not_compile(run: &GateRun) -> bool {
    let signs = ["could not compile", "[build failed]", "error TS", "COMPILATION ERROR", "Compilation failed"];
    signs.iter().any(|sign| run.output.contains(sign))
}
