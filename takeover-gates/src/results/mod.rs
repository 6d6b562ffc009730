//! Per-test results, read from what a gate printed or wrote, whatever script the runner sits behind.

mod batch;
mod junit;
mod log;
mod missing;
mod names;
mod reporters;
mod signs;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use missing::{lacks_a_plugin, missing_packages};
pub(crate) use names::{chance_parts, is_load_error, shape, short_name};
use signs::Signs;
use takeover_core::{Checkout, Context, Exit, Measurement, Result, off_thread};

const LARGEST_REPORT: u64 = 64 << 20;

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
    /// A test that is run more than once has the worst of its outcomes.
    pub(crate) tests: BTreeMap<String, Outcome>,
    /// How many had a name from an earlier run of a runner, as two packages' tests may.
    pub(crate) namesakes: usize,
    /// How often each failed test did so, as one with subtests may in several of them.
    failures: BTreeMap<String, usize>,
    /// Those of the failed tests, where they are not tests in their own right.
    subtests: BTreeMap<String, Outcome>,
    /// How many tests were run by runners that name none.
    pub(crate) unnamed: usize,
    /// How many those runners skipped, or expected to fail.
    pub(crate) unnamed_skips: usize,
    /// A runner that we know printed something, even if no test ran.
    pub(crate) saw_runner: bool,
    /// A runner began, and never printed its summary.
    pub(crate) is_cut_short: bool,
}

impl Results {
    pub(crate) fn with(&self, wanted: Outcome) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, outcome)| **outcome == wanted).map(|(test, _)| test)
    }

    /// A test whose name has a random part is known by the tests like it, if they agree.
    pub(crate) fn of(&self, test: &str) -> Option<Outcome> {
        self.named(test).or_else(|| {
            let wanted = Some(shape(test)?);
            let start = chance_parts(test).next().and_then(|part| test.split(part).next())?;
            let near = self.tests.range(start.to_owned()..).take_while(|(other, _)| other.starts_with(start));
            let mut outcomes = near.filter(|(other, _)| shape(other) == wanted).map(|(_, outcome)| *outcome);
            outcomes.next().filter(|first| outcomes.all(|outcome| outcome == *first))
        })
    }

    /// The outcome of the test with exactly this name.
    pub(crate) fn named(&self, test: &str) -> Option<Outcome> {
        self.tests.get(test).copied()
    }

    /// How many tests passed or failed.
    pub(crate) fn ran(&self) -> usize {
        self.unnamed.saturating_add(self.tests.len() - self.with(Outcome::Skipped).count())
    }

    /// Whether a test that failed `before` too now does so in more of its subtests, or in one that passed.
    pub(crate) fn fails_worse_than(&self, before: &Self) -> bool {
        let has_passed = |subtest| before.subtests.get(subtest) == Some(&Outcome::Passed);
        self.failures.iter().any(|(test, count)| before.failures.get(test).is_some_and(|before| count > before))
            || self.subtests.iter().any(|(subtest, outcome)| *outcome == Outcome::Failed && has_passed(subtest))
    }

    /// Whether a test failed, and not only files that could not be loaded.
    pub(crate) fn names_a_failure(&self) -> bool {
        self.with(Outcome::Failed).any(|test| !is_load_error(test))
    }
}

/// One gate command on one commit.
#[derive(Clone, Debug)]
pub(crate) struct GateRun {
    pub(crate) command: String,
    pub(crate) exit: Exit,
    pub(crate) output: String,
    pub(crate) log: Option<String>,
    pub(crate) results: Results,
    pub(crate) signs: Signs,
    /// An allowed host that it could not get through to, and why.
    pub(crate) outage: Option<String>,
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
        junit::outdate_gradle_results(checkout).await?;
        let began = std::time::SystemTime::now();
        let reporting = reporters::install(checkout, context.repository().host().os())?;
        let ran = context.run_with(checkout, &thorough, &reporting).await?;
        let (reports, command) = (checkout.written_since(began, "*.xml").await?, command.into());
        let (root, project) = (checkout.root().to_owned(), checkout.path().to_owned());
        let read = move || {
            let (mut reader, mut signs) = (log::Reader::new(&project), Signs::default());
            ran.each_line(|line| {
                reader.read(line);
                signs.read(line, ran.exit.success());
            });
            let (logged, xml) = (reader.finish(), junit::read_all(&reports, ran.exit.success(), &root, &project));
            let results = batch::combine(reporters::read(&root, &project, &logged), logged, xml, &project);
            let is_green = ran.exit.success() && results.with(Outcome::Failed).next().is_none();
            Self {
                command,
                exit: ran.exit,
                output: if is_green { String::new() } else { ran.excerpt() },
                log: ran.log_name(),
                results,
                signs,
                outage: ran.outage,
            }
        };
        Ok(off_thread(read).await)
    }

    pub(crate) fn name(&self) -> String {
        takeover_core::text::one_line(&self.command, 200)
    }

    pub(crate) fn measurement(&self) -> Measurement {
        let count = |outcome| self.results.with(outcome).count() as u32;
        let mut measurement = Measurement::new(&self.command, self.exit);
        measurement.log.clone_from(&self.log);
        measurement.unnamed_tests = Some(self.results.unnamed).filter(|count| *count > 0);
        if self.results.tests.is_empty() {
            measurement
        } else {
            measurement.with_tests(count(Outcome::Passed), count(Outcome::Failed), count(Outcome::Skipped))
        }
    }
}

/// The best that any of these runs gives the test with exactly this name.
pub(crate) fn outcome_among(runs: &[GateRun], test: &str) -> Option<Outcome> {
    runs.iter().filter_map(|run| run.results.named(test)).min()
}

/// A file that a gate wrote, unless it is a link, a pipe or too large.
fn read_report(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_REPORT)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}
