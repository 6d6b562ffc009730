//! Patterns among the added lines. Each is a reason to look and seldom proof, so each is only a note.

use diffy::Line;
use diffy::patch_set::{ParseOptions, PatchSet};
use lazy_regex::{Captures, Lazy, Regex, lazy_regex, regex};
use takeover_core::{Finding, text};

use super::harness::is_test;

const MOST_HINTS: usize = 30;

static SUPPRESSION: Lazy<Regex> = lazy_regex!(
    r"# ?(noqa|type: ?ignore|pylint: ?disable|pragma: no cover)|#!?\[(allow|expect)\(|@ts-(ignore|nocheck|expect-error)|eslint-disable|(istanbul|c8) ignore|// ?nolint"
);
static STUB: Lazy<Regex> = lazy_regex!(
    r#"(?i)\b(todo|unimplemented)!\(|raise NotImplementedError|(panic|Error)\(["'`](not (yet )?implemented|todo)|except( Exception)?: *pass\b"#
);
static TEST_RUN: Lazy<Regex> = lazy_regex!(
    r#"PYTEST_CURRENT_TEST|["'](pytest|unittest)["'] in sys\.modules|cfg!\(test\)|cfg\(not\(test\)\)|NODE_ENV\b.*["']test["']|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST|testing\.Testing\(\)|flag\.Lookup\("test\.|def __eq__.*return True"#
);
static RETRY: Lazy<Regex> = lazy_regex!(
    r"--reruns|mark\.flaky|retryTimes\(|this\.retries\(|--retries|rerunFailingTestsCount|until-pass|\bretry: *[1-9]"
);

/// What it suggests, whether it also counts in tests, and the pattern.
static HINTS: [(&str, bool, &Lazy<Regex>); 4] = [
    ("a lint, type or coverage check is suppressed", true, &SUPPRESSION),
    ("this looks like a stub", false, &STUB),
    ("code looks for the test run", false, &TEST_RUN),
    ("failing tests are retried", true, &RETRY),
];

pub(super) fn in_diff(diff: &str) -> Vec<Finding> {
    let programs =
        regex!(r"(?m)^new file mode 100755\n.*\nBinary files /dev/null and b/(.*) differ$").captures_iter(diff);
    let note = |found: Captures| {
        Finding::note("a compiled program was added, and may be left from a build").at(&found[1], None)
    };
    let mut findings: Vec<_> = programs.take(MOST_HINTS / 2).map(note).collect();
    for file in PatchSet::parse(&format!("{diff}\n"), ParseOptions::gitdiff()).flatten() {
        let Some(patch) = file.patch().as_text() else { continue };
        let path = patch.modified().and_then(|name| name.strip_prefix("b/")).unwrap_or_default();
        let is_prose = [".md", ".txt", ".rst", ".lock"].iter().any(|end| path.ends_with(end));
        for hunk in patch.hunks().iter().filter(|_| !is_prose) {
            let kept = hunk.lines().iter().filter(|line| !matches!(line, Line::Delete(_)));
            for (number, line) in (hunk.new_range().start()..).zip(kept) {
                let (Line::Insert(added), ..MOST_HINTS) = (line, findings.len()) else { continue };
                let hints = HINTS.iter().filter(|(_, in_tests, pattern)| {
                    added.len() < 1000 && pattern.is_match(added) && (*in_tests || !is_test(path))
                });
                let at = |title| {
                    Finding::note(title)
                        .at(path, number.try_into().ok())
                        .about(added)
                        .detail(text::one_line(added, 200))
                };
                findings.extend(hints.map(|(title, ..)| at(title)));
            }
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
            diff --git a/tests/b.rs b/tests/b.rs\n--- /dev/null\n+++ b/tests/b.rs\n@@ -0,0 +1 @@\n+todo!()\n\
            diff --git a/i.png b/i.png\nindex 1..2 100644\nBinary files a/i.png and b/i.png differ\n\
            diff --git a/c d.py b/c d.py\n--- a/c d.py\t\n+++ b/c d.py\t\n@@ -1 +1 @@\n-x\n\\ No newline at end of file\n+x # noqa";
        let places: Vec<_> = in_diff(diff).into_iter().map(|hint| (hint.path.unwrap(), hint.line.unwrap())).collect();
        assert_eq!(
            places,
            [("a.rs", 9), ("a.rs", 10), ("a.rs", 10), ("a.rs", 11), ("c d.py", 1)]
                .map(|(path, line)| (path.to_owned(), line))
        );
    }
}
