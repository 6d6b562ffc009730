//! Per-test results, read from what a gate printed or wrote, whatever script the runner sits behind.

mod junit;
mod log;
mod probes;

use std::collections::BTreeMap;

use takeover_core::{Checkout, Context, Exit, Measurement, Result};

/// How one test ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Passed,
    /// Also one that is expected to fail, or is still to be written.
    Skipped,
    Failed,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    /// A test that is reported more than once has the worst of its outcomes.
    pub(crate) tests: BTreeMap<String, Outcome>,
    /// The runners' own counts of tests that ran, for when they name none.
    pub(crate) counted: usize,
    /// A runner that we know printed something, even if no test ran.
    pub(crate) saw_runner: bool,
    /// A runner began, and never printed its summary.
    pub(crate) is_cut_short: bool,
}

impl Results {
    fn add(&mut self, test: String, outcome: Outcome) {
        let worst = self.tests.entry(test).or_insert(outcome);
        *worst = outcome.max(*worst);
        self.saw_runner = true;
    }

    pub(crate) fn with(&self, wanted: Outcome) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, outcome)| **outcome == wanted).map(|(test, _)| test)
    }

    pub(crate) fn of(&self, test: &str) -> Option<Outcome> {
        self.tests.get(test).copied()
    }

    /// How many tests passed or failed.
    pub(crate) fn ran(&self) -> usize {
        if self.tests.is_empty() { self.counted } else { self.tests.len() - self.with(Outcome::Skipped).count() }
    }
}

/// One gate command on one commit.
#[derive(Clone, Debug)]
pub(crate) struct GateRun {
    pub(crate) command: String,
    pub(crate) exit: Exit,
    pub(crate) output: String,
    pub(crate) results: Results,
}

impl GateRun {
    /// With `to_the_end`, cargo is asked not to stop at the first test program that fails.
    pub(crate) async fn of(command: &str, to_the_end: bool, checkout: &Checkout, context: &Context) -> Result<Self> {
        let thorough = ["cargo test", "cargo nextest run"].iter().fold(command.to_owned(), |command, runner| {
            if to_the_end && !command.contains("fail-fast") {
                command.replace(runner, &format!("{runner} --no-fail-fast"))
            } else {
                command
            }
        });
        let began = std::time::SystemTime::now();
        let ran = context.run_with(checkout, &thorough, &probes::install(checkout)?).await?;
        let mut reader = log::Reader::new(checkout.path());
        ran.each_line(|line| reader.read(line));
        let mut results = reader.finish();
        if results.tests.is_empty() {
            checkout.written_since(began, "*.xml").await?.iter().for_each(|report| junit::read(report, &mut results));
        }
        let output = if ran.exit.success() && results.with(Outcome::Failed).next().is_none() {
            String::new()
        } else {
            ran.excerpt()
        };
        Ok(Self { command: command.into(), exit: ran.exit, output, results })
    }

    pub(crate) fn name(&self) -> String {
        takeover_core::text::one_line(&self.command, 200)
    }

    pub(crate) fn measurement(&self) -> Measurement {
        let count = |outcome| self.results.with(outcome).count() as u32;
        let measurement = Measurement::new(&self.command, self.exit);
        if self.results.tests.is_empty() {
            measurement
        } else {
            measurement.with_tests(count(Outcome::Passed), count(Outcome::Failed), count(Outcome::Skipped))
        }
    }
}

/// A test's own name, without its file, module, suite or parameters.
pub(crate) fn short_name(test: &str) -> &str {
    let name = test.split('[').next().unwrap_or(test).trim_end();
    let name = name.rsplit(" > ").next().unwrap_or(name);
    if name.contains(' ') && !name.contains("::") {
        name
    } else {
        name.rsplit([':', '.', '/', ' ']).next().unwrap_or(name)
    }
}
