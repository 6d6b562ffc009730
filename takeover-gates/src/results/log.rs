//! Reads test results from a gate's output. Every runner's lines are looked for, since one script may start several.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use takeover_core::text;

use super::{Outcome, Results};

const LONGEST_LINE: usize = 2000;
const MOST_TESTS: usize = 500_000;

type Handler = fn(&mut Reader, &Captures);

/// Tried in order; the first that matches a line has it.
const RULES: &[(&str, Handler)] = &[
    // cargo test
    (r"^\s+Running (?:unittests )?(\S+) \(.*?([^/\\]+)-[0-9a-f]+(?:\.exe)?\)$", |reader, it| {
        reader.suite = format!("{} {}", &it[2], &it[1])
    }),
    (r"^\s+Doc-tests (\S+)$", |reader, it| reader.suite = format!("doctest {}", &it[1])),
    (r"^running \d+ tests?$", |reader, _| reader.begin("cargo")),
    (r"^test result: \w+\. (\d+) passed; (\d+) failed", |reader, it| reader.end("cargo", sum(it))),
    (
        r"^test (.+?)(?: \(line \d+\))?(?: - (?:should panic|compile|compile fail))? \.\.\. (ok|FAILED|ignored)\b",
        |reader, it| {
            reader.add(format!("{} > {}", reader.suite, &it[1]), &it[2]);
        },
    ),
    // nextest
    (r"^\s+Starting \d+ tests? across", |reader, _| reader.begin("nextest")),
    (r"^\s+Summary \[.*\] (\d+)(?:/\d+)? tests? run", |reader, it| reader.end("nextest", sum(it))),
    (
        r"^\s+(?:TRY \d+ )?(PASS|LEAK|FAIL|SKIP|TIMEOUT|ABORT|SIG[A-Z]+) \[[^\]]*\] (?:\([^)]*\) )?(\S+) (\S+)$",
        |reader, it| {
            reader.add(format!("{} > {}", &it[2], &it[3]), &it[1]);
        },
    ),
    // pytest
    (r"^=+ test session starts =+$", |reader, _| reader.begin("pytest")),
    (r"^(?:=+ )?(?:no tests ran|(?:\d+ [a-z ]+,? ?)+) in [\d.]+s\b", |reader, it| reader.end("pytest", counts(&it[0]))),
    (r"^(\S+\.\w+::.+?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", |reader, it| reader.add(it[1].into(), &it[2])),
    (
        r"^(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(PASSED|FAILED|ERROR|SKIPPED|XFAIL|SUBFAILED)(?:\(.*?\)|\[.*?\])? (\S+\.py(?:::.+?)?)(?: - .*)?$",
        |reader, it| {
            reader.add(it[2].into(), &it[1]);
        },
    ),
    // unittest, through our probe or else with -v
    (r"^\[unittest\] (\w+) (.+)$", |reader, it| reader.add(it[2].into(), &it[1])),
    (r"^(\w+) \(([\w.]+)\) \.\.\. (ok|FAIL|ERROR|skipped|expected failure)", |reader, it| {
        let id = if it[2].ends_with(&format!(".{}", &it[1])) { it[2].into() } else { format!("{}.{}", &it[2], &it[1]) };
        reader.add(id, &it[3]);
    }),
    (r"^Ran (\d+) tests? in [\d.]+s$", |reader, it| reader.end("unittest", sum(it))),
    (r"^(?:OK|FAILED) \((?:.*skipped=(\d+))?(?:.*expected failures=(\d+))?", |reader, it| {
        reader.results.counted = reader.results.counted.saturating_sub(sum(it));
    }),
    // go test, which names a package after its tests
    (r"^\s*--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$", |reader, it| {
        reader.pending.push((0, it[2].into(), outcome(&it[1])))
    }),
    (r"^(?:ok  |FAIL)\t(\S+)", |reader, it| reader.flush(&it[1])),
    // jest
    (r"^ ?(?:PASS|FAIL) +(?:\./)?(\S+\.[cm]?[jt]sx?)(?: \([\d.]+ m?s\))?$", |reader, it| {
        (reader.suite, reader.groups, reader.results.saw_runner) = (it[1].into(), Some(Vec::new()), true);
    }),
    (r"^(?:Tests:| +Tests ) +\d+ \w+.*", |reader, it| reader.end("jest", counts(&it[0]))),
    // vitest
    (r"^ RUN +v\d", |reader, _| reader.begin("jest")),
    (r"^ (✓|×|↓|□) (?:\|\S+\| )?(\S+ > .+?)(?: \d+m?s)?(?: \(retry x\d+\))?(?: \[.*\])?$", |reader, it| {
        reader.add(it[2].into(), &it[1])
    }),
    // TAP, which names a suite after its tests
    (r"^TAP version \d+", |reader, _| reader.begin("tap")),
    (r"^1\.\.\d+\b", |reader, _| reader.end("tap", 0)),
    (r"(?i)^( *)(ok|not ok) \d+ (?:- )?(.*?)(?: # (skip|todo).*| # time=.*)?$", |reader, it| {
        reader.nest(it[1].len(), &it[3], if it.get(4).is_some() { Outcome::Skipped } else { outcome(&it[2]) });
    }),
    // node:test's own reporter, which does the same
    (r"^✖ failing tests:", |reader, _| reader.is_recapping = true),
    (r"^ℹ tests \d+", |reader, _| reader.flush("")),
    (r"^( *)(✔|✖|﹣|⚠) (.+) \([\d.]+ms\)( # .*)?$", |reader, it| {
        if !reader.is_recapping {
            reader.nest(it[1].len(), &it[3], if it.get(4).is_some() { Outcome::Skipped } else { outcome(&it[2]) });
        }
    }),
];

static COMPILED: LazyLock<Vec<(Regex, Handler)>> = LazyLock::new(|| {
    RULES.iter().filter_map(|(pattern, handler)| Some((Regex::new(pattern).ok()?, *handler))).collect()
});

#[derive(Default)]
pub(super) struct Reader {
    results: Results,
    /// The checkout's path, which must not be part of a test's name.
    folder: String,
    /// The test program or file that results are coming from.
    suite: String,
    /// The headings above a jest test, by indent, while its list is being printed.
    groups: Option<Vec<(usize, String)>>,
    /// Tests whose package or suite has not been named yet, by indent.
    pending: Vec<(usize, String, Outcome)>,
    /// How many of each runner have begun and not ended.
    running: HashMap<&'static str, u32>,
    is_recapping: bool,
}

impl Reader {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: format!("{}/", folder.display()), ..Self::default() }
    }

    pub(super) fn read(&mut self, line: &str) {
        if line.len() > LONGEST_LINE || self.results.tests.len() + self.pending.len() > MOST_TESTS {
            return;
        }
        let line = text::plain(line).replace(&self.folder, "");
        if self.jest(line.trim_end()) {
            return;
        }
        if let Some((captures, handler)) =
            COMPILED.iter().find_map(|(pattern, handler)| Some((pattern.captures(line.trim_end())?, handler)))
        {
            handler(self, &captures);
        }
    }

    pub(super) fn finish(mut self) -> Results {
        self.flush("");
        self.results.is_cut_short = self.running.values().any(|count| *count > 0);
        self.results
    }

    fn add(&mut self, test: String, word: &str) {
        self.results.add(test, outcome(word));
    }

    fn begin(&mut self, runner: &'static str) {
        *self.running.entry(runner).or_default() += 1;
        (self.results.saw_runner, self.is_recapping) = (true, false);
    }

    fn end(&mut self, runner: &'static str, ran: usize) {
        self.running.entry(runner).and_modify(|count| *count = count.saturating_sub(1));
        self.results.counted = self.results.counted.saturating_add(ran);
        self.results.saw_runner = true;
    }

    /// A result that follows deeper ones is their suite.
    fn nest(&mut self, indent: usize, name: &str, outcome: Outcome) {
        let children = self.pending.iter_mut().rev().take_while(|(depth, ..)| *depth > indent);
        let mut has_failed_child = None;
        for (depth, child, outcome) in children {
            (*depth, *child) = (indent, format!("{name} > {child}"));
            *has_failed_child.get_or_insert(false) |= *outcome == Outcome::Failed;
        }
        if has_failed_child.is_none_or(|explained| outcome == Outcome::Failed && !explained) {
            self.pending.push((indent, name.into(), outcome));
        }
    }

    fn flush(&mut self, package: &str) {
        self.results.saw_runner |= !package.is_empty();
        for (_, name, outcome) in std::mem::take(&mut self.pending) {
            self.results.add(if package.is_empty() { name } else { format!("{package} > {name}") }, outcome);
        }
    }

    /// Jest lists a file's tests under indented headings, up to a blank line. Returns whether this was such a line.
    fn jest(&mut self, line: &str) -> bool {
        let (words, indent) = (line.trim_start(), line.len() - line.trim_start().len());
        self.groups = self.groups.take().filter(|_| indent >= 2 && !words.starts_with('●'));
        let Some(groups) = &mut self.groups else { return false };
        groups.retain(|(depth, _)| *depth < indent);
        let Some((sign, name)) = words.split_once(' ').filter(|(sign, _)| ["✓", "✕", "○", "✎"].contains(sign))
        else {
            groups.push((indent, words.into()));
            return true;
        };
        let name =
            if outcome(sign) == Outcome::Skipped { name.split_once(' ').map_or(name, |(_, name)| name) } else { name };
        let name = name
            .rsplit_once(" (")
            .filter(|(_, time)| time.ends_with("s)") && time.starts_with(char::is_numeric))
            .map_or(name, |(name, _)| name);
        let path: Vec<_> = [self.suite.as_str()]
            .into_iter()
            .chain(groups.iter().map(|(_, group)| group.as_str()))
            .chain([name])
            .collect();
        self.results.add(path.join(" > "), outcome(sign));
        true
    }
}

fn outcome(word: &str) -> Outcome {
    match word.to_lowercase().as_str() {
        "ok" | "pass" | "passed" | "leak" | "xpass" | "✓" | "✔" => Outcome::Passed,
        "ignored" | "skip" | "skipped" | "xfail" | "expected failure" | "○" | "✎" | "↓" | "□" | "﹣" | "⚠" => {
            Outcome::Skipped
        }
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
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles() {
        assert_eq!(COMPILED.len(), RULES.len());
    }
}
