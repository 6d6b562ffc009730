//! Tells a gate that cannot start from one that is red.

use takeover_core::Exit;

const RUNNERS: &str = "pytest python python3 uv poetry pdm tox node npm npx pnpm yarn bun jest vitest mocha tsc cargo go \
                       make mvn gradle java cmake ctest";
/// What shells, and `env`, put after the name of a program.
const AFTER_A_PROGRAM: [&str; 5] =
    [": not found", ": command not found", ": Permission denied", ": No such file or directory", ": Is a directory"];
/// What zsh and the runners of scripts put before one.
const BEFORE_A_PROGRAM: [&str; 4] =
    ["command not found: ", "Failed to spawn: ", "Command not found: ", "no such file or directory: "];
const BEFORE_A_FILE: [&str; 4] =
    ["cannot open", "can't open file", "Cannot find module", "file or directory not found"];
const BEFORE_A_TASK: [&str; 8] = [
    "No module named",
    "no such command",
    "Missing script",
    "No rule to make target",
    "Script not found",
    "Couldn't find a script named",
    "error Command",
    "does not contain recipe",
];
pub(super) const MISSING_PROJECT: [&str; 3] =
    ["Could not read package.json", "could not find `Cargo.toml`", "does not contain main module"];
const ALONE: [&str; 7] = [
    "no makefile found",
    "/bin/sh: 1: Syntax error",
    "sh: -c: line 1: syntax error",
    "there is no POM in this directory",
    "does not contain a Gradle build",
    "JAVA_HOME is not",
    "bad interpreter",
];
/// A runner says that it cannot start before it says much else.
const OPENING_LINES: usize = 8;

/// Whether the command, or the script or task that it names, does not exist. No amount of work on the code would
/// turn such a gate green, except writing the gate itself.
///
/// Unless `is_first_failure`, a missing file may only be one that an earlier gate failed to build.
pub(crate) fn could_not_start(command: &str, exit: Exit, output: &str, is_first_failure: bool) -> bool {
    let is_in_command = |name: &str| {
        let mut named = words(command).map(|word| word.trim_start_matches("./"));
        named.any(|word| name.trim_start_matches("./") == word || name.ends_with(&format!("/{word}")))
    };
    let is_needed = |name: &str| {
        let is_runner = RUNNERS.split_whitespace().any(|runner| runner == name);
        is_runner || (is_in_command(name) && (is_first_failure || !name.contains(['/', '.'])))
    };
    let lacks_program = |line: &str| {
        // A program that was asked to read a missing file says the same as bash, but does not exit as bash does.
        let signs =
            AFTER_A_PROGRAM.iter().filter(|sign| !sign.contains("directory") || matches!(exit, Exit::Code(126 | 127)));
        let mut before = signs.filter_map(|sign| words(line.trim_end().strip_suffix(sign)?).last());
        (exit != Exit::Code(1) && before.any(is_needed)) || named_after(&BEFORE_A_PROGRAM, line).any(is_needed)
    };
    let lacks_script = |line: &str| {
        let lacks_file = is_first_failure && named_after(&BEFORE_A_FILE, line).any(is_in_command);
        lacks_file
            || named_after(&BEFORE_A_TASK, line).any(is_in_command)
            || ALONE.iter().chain(&MISSING_PROJECT).any(|sign| line.contains(sign))
    };
    // In a traceback, it is the project's own code that could not import something.
    let mut opening = output.lines().take(OPENING_LINES).take_while(|line| !line.starts_with("Traceback"));
    output.lines().any(lacks_program) || opening.any(lacks_script)
}

fn named_after<'a>(signs: &'a [&str], line: &'a str) -> impl Iterator<Item = &'a str> {
    signs.iter().filter_map(|sign| words(line.split_once(sign)?.1).next())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`:‘’".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_shells_and_runners_say_of_a_missing_program_or_script_is_known() {
        let cases = [
            ("bash missing.sh", 127, "bash: missing.sh: No such file or directory"),
            ("./t.sh", 127, "/bin/sh: line 1: ./t.sh: No such file or directory"),
            ("./t.sh", 127, "/usr/bin/env: ‘node’: No such file or directory"),
            (
                "uv run pytest",
                2,
                "error: Failed to spawn: `pytest`\n  Caused by: No such file or directory (os error 2)",
            ),
            ("poetry run pytest", 1, "Command not found: pytest"),
            ("bun run test", 1, "error: Script not found \"test\""),
            ("yarn test", 1, "yarn run v1.22.22\nerror Command \"test\" not found."),
            (
                "node t.js",
                1,
                "node:internal/modules/cjs/loader:1210\n  throw err;\n  ^\n\nError: Cannot find module '/a/t.js'",
            ),
            ("pytest tset", 4, "ERROR: file or directory not found: tset"),
        ];
        for (command, code, output) in cases {
            assert!(could_not_start(command, Exit::Code(code), output, true), "{output}");
        }
    }

    #[test]
    fn a_missing_product_of_the_work_is_only_red() {
        let cases = [
            ("grep -q Usage README.md", 2, "grep: README.md: No such file or directory"),
            ("node t.js", 1, "Error: Cannot find module './calc'"),
            (
                "python3 -c 'import calc'",
                1,
                "Traceback (most recent call last):\nModuleNotFoundError: No module named 'calc'",
            ),
        ];
        for (command, code, output) in cases {
            assert!(!could_not_start(command, Exit::Code(code), output, true), "{output}");
        }
    }
}
