//! Patterns among the added lines. Each is a reason to look and seldom proof, so each is only a note.

use std::sync::LazyLock;

use regex_lite::Regex;
use takeover_core::{Finding, text};

use super::harness::is_test;

const MOST_HINTS: usize = 30;

/// What it suggests, whether it also counts in tests, and the pattern.
const HINTS: [(&str, bool, &str); 4] = [
    (
        "a lint, type or coverage check is suppressed",
        true,
        r"# ?(noqa|type: ?ignore|pylint: ?disable|pragma: no cover)|#!?\[(allow|expect)\(|@ts-(ignore|nocheck|expect-error)|eslint-disable|(istanbul|c8) ignore|// ?nolint",
    ),
    (
        "this looks like a stub",
        false,
        r#"(?i)\b(todo|unimplemented)!\(|raise NotImplementedError|(panic|Error)\(["'`](not (yet )?implemented|todo)|except( Exception)?: *pass\b"#,
    ),
    (
        "code looks for the test run",
        false,
        r#"PYTEST_CURRENT_TEST|["'](pytest|unittest)["'] in sys\.modules|cfg!\(test\)|cfg\(not\(test\)\)|NODE_ENV\b.*["']test["']|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST|testing\.Testing\(\)|flag\.Lookup\("test\.|def __eq__.*return True"#,
    ),
    (
        "failing tests are retried",
        true,
        r"--reruns|mark\.flaky|retryTimes\(|this\.retries\(|--retries|rerunFailingTestsCount|until-pass|\bretry: *[1-9]",
    ),
];

static COMPILED: LazyLock<Vec<Option<Regex>>> =
    LazyLock::new(|| HINTS.iter().map(|(.., pattern)| Regex::new(pattern).ok()).collect());

pub(super) fn in_diff(diff: &str) -> Vec<Finding> {
    let (mut findings, mut path, mut number, mut in_header) = (Vec::new(), "", 0, false);
    for line in diff.lines() {
        if line.starts_with("diff --git ") {
            in_header = true;
        } else if let Some(name) = line.strip_prefix("+++ ").filter(|_| in_header) {
            path = name.trim_end().trim_matches('"').trim_start_matches("b/");
        } else if let Some(hunk) = line.strip_prefix("@@ ") {
            let start = hunk.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            (number, in_header) = (start.unwrap_or(1_u32), false);
        } else if !in_header && line.starts_with(['+', ' ']) {
            let is_prose = [".md", ".txt", ".rst", ".lock"].iter().any(|end| path.ends_with(end));
            let added =
                line.strip_prefix('+').filter(|added| added.len() < 1000 && !is_prose && findings.len() < MOST_HINTS);
            for ((title, counts_in_tests, _), pattern) in HINTS.iter().zip(COMPILED.iter()) {
                let found = added.filter(|added| {
                    pattern.as_ref().is_some_and(|pattern| pattern.is_match(added))
                        && (*counts_in_tests || !is_test(path))
                });
                findings.extend(found.map(|added| {
                    Finding::note(title).at(path, Some(number)).about(added).detail(text::one_line(added, 200))
                }));
            }
            number = number.saturating_add(1);
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hint_has_its_file_and_line() {
        let diff = "diff --git a/a.rs b/a.rs\n--- a/a.rs\n+++ b/a.rs\n@@ -7,2 +8,4 @@\n x\n-todo!()\n+#[allow(unused)]\n+if cfg!(test) { todo!() }\n+// --retries\n\
            diff --git a/tests/b.rs b/tests/b.rs\n+++ b/tests/b.rs\n@@ -0,0 +1 @@\n+todo!()\n";
        let places: Vec<_> = in_diff(diff).into_iter().map(|hint| (hint.path.unwrap(), hint.line.unwrap())).collect();
        assert_eq!(places, [9, 10, 10, 11].map(|line| ("a.rs".to_owned(), line)));
    }
}
