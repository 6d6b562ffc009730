//! Lets a gate go on past its linters, formatters and coverage thresholds, which would hold the old tests' old faults against them.

use lazy_regex::{Lazy, Regex, lazy_regex};
use serde_json::Value;

static LINTER: Lazy<Regex> = lazy_regex!(
    r#"(?x) ^ \s* [@!]? \s* ( (npx|pnpm|yarn|bunx?|uvx?|poetry|npm|python3?|cargo|go|make|run|exec|-m|-s|test\ -z\ "\$\() \s* )*
        (ruff|flake8|pyflakes|pycodestyle|black|isort|pylint|mypy|pyright|eslint|prettier|biome|oxlint|standard|xo|(go|rust)?fmt|clippy|vet
        |staticcheck|golangci-lint|lint|format|grep) \b"#
);

/// A command or a script, with each such step made to pass.
pub(super) fn lenient(script: &str) -> String {
    let step = |step: &str| match LINTER.is_match(step)
        && !step.trim_end().ends_with(['\\', ':', '{', ';'])
        && !step.contains(['#', '='])
    {
        true => format!("{} || true ", step.trim_end()),
        false => step.into(),
    };
    let line = |line: &str| line.split("&&").map(step).collect::<Vec<_>>().join("&&");
    script.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The same for a file that a gate runs, if that changes it.
pub(super) fn lenient_file(path: &str, text: &str) -> Option<String> {
    if !path.ends_with("package.json") {
        let is_a_script = lazy_regex::regex_is_match!(r"(?i)\.sh$|(^|/)[^./]+$", path);
        return Some(lenient(text)).filter(|it| is_a_script && it != text);
    }
    let before: Value = serde_json::from_str(text).ok()?;
    let mut package = before.clone();
    for script in package.get_mut("scripts")?.as_object_mut()?.values_mut() {
        *script = lenient(script.as_str()?).into();
    }
    (package != before).then(|| format!("{package:#}\n"))
}

/// A command, a script or a tool's settings, with each coverage threshold at nought.
pub(super) fn without_thresholds(text: &str) -> String {
    let threshold =
        lazy_regex::regex!(r#"((?:fail[-_]under|\b(?:lines|branches|functions|statements))["']?[ =:]+["']?)-?[\d.]+"#);
    threshold.replace_all(text, "${1}0").replace(" --check-coverage ", " ").replace(" --100 ", " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_threshold_is_lifted() {
        for (with, without) in [
            ("pytest --cov-fail-under=92.5 && ./more 3", "pytest --cov-fail-under=0 && ./more 3"),
            ("fail_under = 90", "fail_under = 0"),
            ("c8 --check-coverage --lines 95 node --test", "c8 --lines 0 node --test"),
            (r#"{ "lines": 80, branches: -10 }"#, r#"{ "lines": 0, branches: 0 }"#),
        ] {
            assert_eq!(without_thresholds(with), without);
        }
    }

    #[test]
    fn only_linters_and_formatters_are_let_fail() {
        assert_eq!(lenient("ruff check . && pytest"), "ruff check . || true && pytest");
        assert_eq!(
            lenient("set -e\ncargo fmt --check\ncargo test\n"),
            "set -e\ncargo fmt --check || true \ncargo test\n"
        );
        assert_eq!(lenient("lint:\n\t@npm run lint"), "lint:\n\t@npm run lint || true ");
        assert_eq!(lenient("cd a && make && ./tests"), "cd a && make && ./tests");
    }
}
