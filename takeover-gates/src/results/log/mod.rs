//! Reads test results from a gate's output. Every runner's lines are looked for, since one script may start several.

mod ctest;
mod go;
mod javascript;
mod python;
mod rust;
mod tap;

use std::path::Path;
use std::sync::LazyLock;

use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use regex_automata::{Input, MatchKind, PatternSet, meta};
use regex_lite::{Captures, Regex};
use takeover_core::text;

use super::Outcome;
use super::batch::{Batch, Runner};

const LONGEST_LINE: usize = 2000;
const MOST_TESTS: usize = 500_000;
const MOST_RUNS: usize = 20_000;

type Handler = fn(&mut Reader, &Captures);
type Rules = &'static [(&'static str, Handler)];

/// Tried in order; the first that matches a line has it.
const RULES: [Rules; 7] =
    [rust::RULES, python::RULES, go::RULES, ctest::RULES, javascript::RULES, tap::RULES, rust::LAST_RULES];

static COMPILED: LazyLock<Vec<(Regex, Handler)>> = LazyLock::new(|| {
    let compiled = |(pattern, handler)| (Regex::new(pattern).expect("the pattern is a valid constant"), handler);
    RULES.concat().into_iter().map(compiled).collect()
});

/// Tells in one pass which rules could match a line. It reads bytes, so a pattern has no wider character in a class.
static ANY_RULE: LazyLock<meta::Regex> = LazyLock::new(|| {
    let patterns: Vec<_> = RULES.concat().into_iter().map(|(pattern, _)| pattern).collect();
    let config = meta::Config::new()
        .match_kind(MatchKind::All)
        .which_captures(WhichCaptures::None)
        .utf8_empty(false)
        .hybrid_cache_capacity(256 << 10);
    let syntax = syntax::Config::new().unicode(false).utf8(false);
    meta::Builder::new()
        .configure(config)
        .syntax(syntax)
        .build_many(&patterns)
        .expect("the patterns are valid constants")
});

#[derive(Default)]
pub(super) struct Reader {
    /// The checkout's path, which must not be part of a test's name.
    folder: String,
    /// In the order in which they began.
    runs: Vec<Run>,
    tests_read: usize,
    /// The test program that cargo is about to start.
    program: String,
    outline: javascript::Outline,
    /// The unittest test that the last line named, without its outcome.
    described: Option<String>,
    /// After its summary, node:test lists its failures again.
    is_node_recapping: bool,
}

struct Run {
    batch: Batch,
    stage: Stage,
    /// The test program, file or heading that results are coming from.
    suite: String,
    /// Tests whose suite or outcome has not been given yet, by indent.
    pending: Vec<(usize, String, Outcome)>,
    /// What it prints now is about tests that it has named already.
    is_recapping: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Its results come with no first line.
    Unannounced,
    Begun,
    Ended,
}

impl Reader {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: format!("{}/", folder.display()), ..Self::default() }
    }

    pub(super) fn read(&mut self, line: &str) {
        if line.len() > LONGEST_LINE || self.tests_read > MOST_TESTS || self.runs.len() > MOST_RUNS {
            return;
        }
        let line = text::plain(line);
        let line = if line.contains(&self.folder) { line.replace(&self.folder, "") } else { line };
        let line = line.trim_end();
        javascript::outline(self, line);
        if python::description(self, line).is_some() || !ANY_RULE.is_match(line) {
            return;
        }
        let mut candidates = PatternSet::new(COMPILED.len());
        ANY_RULE.which_overlapping_matches(&Input::new(line), &mut candidates);
        let mut rules = candidates.iter().filter(|rule| {
            rule.as_usize() < COMPILED.len() - rust::LAST_RULES.len() || self.position(Runner::Cargo).is_some()
        });
        if let Some((captures, handler)) =
            rules.find_map(|rule| Some((COMPILED[rule].0.captures(line)?, COMPILED[rule].1)))
        {
            handler(self, &captures);
        }
    }

    pub(super) fn finish(self) -> Vec<Batch> {
        let batch = |mut run: Run| {
            // The test that cargo had started did not pass.
            if run.batch.runner != Runner::Cargo {
                run.settle();
            }
            Batch { is_cut_short: run.stage == Stage::Begun, ..run.batch }
        };
        self.runs.into_iter().map(batch).collect()
    }

    fn position(&self, runner: Runner) -> Option<usize> {
        self.runs.iter().rposition(|run| run.batch.runner == runner && run.stage != Stage::Ended)
    }

    /// The runner's innermost run that has not ended.
    fn open(&mut self, runner: Runner) -> Option<&mut Run> {
        self.position(runner).map(|at| &mut self.runs[at])
    }

    fn start(&mut self, runner: Runner, stage: Stage) -> usize {
        let batch = Batch::new(runner);
        self.runs.push(Run { batch, stage, suite: String::new(), pending: Vec::new(), is_recapping: false });
        self.runs.len() - 1
    }

    fn begin(&mut self, runner: Runner) -> &mut Run {
        let at = self.start(runner, Stage::Begun);
        &mut self.runs[at]
    }

    /// The run that a result of this runner's belongs to.
    fn run(&mut self, runner: Runner) -> &mut Run {
        self.tests_read += 1;
        let at = self.position(runner).unwrap_or_else(|| self.start(runner, Stage::Unannounced));
        &mut self.runs[at]
    }

    fn add(&mut self, runner: Runner, test: String, word: &str) {
        self.run(runner).batch.cases.push((test, outcome(word)));
    }

    /// What other runs printed between this one's first line and its last came from its tests.
    fn end(&mut self, runner: Runner, counted: usize) -> &mut Run {
        let at = self.position(runner).unwrap_or_else(|| self.start(runner, Stage::Unannounced));
        if self.runs[at].stage == Stage::Begun {
            self.runs.truncate(at + 1);
        }
        let run = &mut self.runs[at];
        run.settle();
        (run.stage, run.batch.counted) = (Stage::Ended, counted);
        run
    }

    /// The runner's latest run, for what it prints after its summary.
    fn latest(&mut self, runner: Runner) -> Option<&mut Batch> {
        self.runs.iter_mut().map(|run| &mut run.batch).rfind(|batch| batch.runner == runner)
    }
}

impl Run {
    fn settle(&mut self) {
        self.batch.cases.extend(self.pending.drain(..).map(|(_, name, outcome)| (name, outcome)));
    }
}

fn outcome(word: &str) -> Outcome {
    match word.to_lowercase().as_str() {
        "ok" | "pass" | "passed" | "leak" | "xpass" | "timeout-pass" | "tmpass" | "✓" | "✔" => Outcome::Passed,
        "ignored" | "skip" | "skipped" | "todo" | "disabled" | "xfail" | "expected failure" => Outcome::Skipped,
        "○" | "✎" | "↓" | "□" | "﹣" | "⚠" | "-" | "»" => Outcome::Skipped,
        _ => Outcome::Failed,
    }
}

fn sum(captures: &Captures) -> usize {
    captures
        .iter()
        .skip(1)
        .flatten()
        .filter_map(|number| number.as_str().parse::<usize>().ok())
        .fold(0, usize::saturating_add)
}

/// The tests that ran, from a summary such as `1 failed, 3 passed, 2 skipped`.
fn counts(summary: &str) -> usize {
    let words = text::words(summary);
    let ran = words.windows(2).filter(|pair| pair[1] == "passed" || pair[1] == "failed");
    ran.filter_map(|pair| pair[0].parse::<usize>().ok()).fold(0, usize::saturating_add)
}

#[cfg(test)]
mod tests;
