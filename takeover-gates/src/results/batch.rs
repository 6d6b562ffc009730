//! One run of one runner, and the choice among several accounts of it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Deserialize;
use takeover_core::text;

use super::{Outcome, Results, names, short_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Runner {
    Cargo,
    Nextest,
    Pytest,
    Unittest,
    Go,
    Jest,
    Vitest,
    Mocha,
    Node,
    Bun,
    Ctest,
    /// Surefire, Failsafe or Gradle.
    Jvm,
    /// Any other that prints TAP.
    Tap,
    /// Any other that writes JUnit XML.
    Junit,
    /// Any other whose totals we can read.
    Counting,
}

#[derive(Debug)]
pub(super) struct Batch {
    pub(super) runner: Runner,
    pub(super) cases: Vec<(String, Outcome)>,
    pub(super) subtests: Vec<(String, Outcome)>,
    /// The runner's own count of the tests that ran.
    pub(super) counted: usize,
    /// And of those that it skipped, where it may name none.
    pub(super) skips: usize,
    pub(super) is_cut_short: bool,
}

impl Batch {
    pub(super) fn new(runner: Runner) -> Self {
        Self { runner, cases: Vec::new(), subtests: Vec::new(), counted: 0, skips: 0, is_cut_short: false }
    }

    /// Each test once. What a repeated name means depends on the runner.
    fn tests(self) -> BTreeMap<String, Outcome> {
        let mut outcomes = BTreeMap::<_, Vec<_>>::new();
        self.cases.into_iter().for_each(|(name, outcome)| outcomes.entry(name).or_default().push(outcome));
        let mut tests = BTreeMap::new();
        for (name, mut outcomes) in outcomes {
            match self.runner {
                // Attempts at one test.
                Runner::Nextest | Runner::Ctest => tests.extend(outcomes.pop().map(|last| (name, last))),
                // Parts of one test.
                Runner::Cargo | Runner::Pytest | Runner::Unittest | Runner::Go | Runner::Tap => {
                    tests.extend(outcomes.into_iter().max().map(|worst| (name, worst)));
                }
                // Namesakes. They are numbered from best to worst, as they may run in any order.
                _ => {
                    outcomes.sort();
                    tests.extend((1..).map(|number| names::numbered(&name, number)).zip(outcomes));
                }
            }
        }
        tests
    }

    /// Whether most of its tests end in one of these titles, as when a runner gives its results in a second format.
    fn echoes(&self, titles: &HashSet<Vec<String>>) -> bool {
        let is_known = |(name, _): &&(String, Outcome)| {
            let words = text::words(name.split('[').next().unwrap_or(name));
            (0..words.len()).any(|start| titles.contains(&words[start..]))
        };
        self.cases.iter().filter(is_known).count() * 2 > self.cases.len()
    }
}

/// Takes each run once: from a reporter's report, or else from the log, or else from JUnit XML.
pub(super) fn combine(reported: Vec<Batch>, logged: Vec<Batch>, xml: Vec<Batch>, project: &Path) -> Results {
    let mut results = Results::default();
    let self_reporting: Vec<_> = reported.iter().filter(|it| !it.cases.is_empty()).map(|it| it.runner).collect();
    let (jvm, junit): (Vec<_>, Vec<_>) = xml.into_iter().partition(|batch| batch.runner == Runner::Jvm);
    reported.into_iter().chain(jvm).for_each(|batch| results.take(batch));

    let titles = results.titles();
    for mut batch in logged {
        if batch.runner == Runner::Pytest && self_reporting.contains(&Runner::Pytest) {
            // The reporter misses a pytest that has a PYTHONPATH of its own.
            batch.cases.retain(|(name, _)| results.named(name).is_none() && is_in_project(name, project));
            if !batch.cases.is_empty() {
                results.take(batch);
            }
        } else if !(self_reporting.contains(&batch.runner) || (batch.runner == Runner::Tap && batch.echoes(&titles))) {
            results.take(batch);
        }
    }

    let titles = results.titles();
    for batch in junit.into_iter().filter(|batch| !batch.echoes(&titles)) {
        results.unnamed = results.unnamed.saturating_sub(batch.cases.len());
        results.take(batch);
    }
    results
}

/// Whether a pytest test's file is one of the project's, as opposed to one that a test wrote or works on.
fn is_in_project(test: &str, project: &Path) -> bool {
    let file = test.split_once("::").map(|(file, _)| Path::new(file));
    file.is_some_and(|file| !names::is_test_data(file) && !file.starts_with("..") && project.join(file).is_file())
}

impl Results {
    fn take(&mut self, mut batch: Batch) {
        self.saw_runner = true;
        self.is_cut_short |= batch.is_cut_short;
        if batch.cases.is_empty() {
            self.unnamed = self.unnamed.saturating_add(batch.counted);
            self.unnamed_skips = self.unnamed_skips.saturating_add(batch.skips);
        }
        for (test, _) in batch.cases.iter().filter(|(_, outcome)| *outcome == Outcome::Failed) {
            *self.failures.entry(test.clone()).or_default() += 1;
        }
        keep_worst(&mut self.subtests, std::mem::take(&mut batch.subtests));
        let tests = batch.tests();
        self.namesakes += tests.keys().filter(|test| self.tests.contains_key(*test)).count();
        keep_worst(&mut self.tests, tests);
    }

    fn titles(&self) -> HashSet<Vec<String>> {
        self.tests.keys().map(|test| text::words(short_name(test))).collect()
    }
}

fn keep_worst(known: &mut BTreeMap<String, Outcome>, more: impl IntoIterator<Item = (String, Outcome)>) {
    for (test, outcome) in more {
        let worst = known.entry(test).or_insert(outcome);
        *worst = outcome.max(*worst);
    }
}
