//! Tells a gate that cannot start from one that is red.

use takeover_core::Exit;

/// Whether the command, or the script or task that it names, does not exist. No amount of work on the code would
/// turn such a gate green, except writing the gate itself.
///
/// Unless `is_first_failure`, a missing file may only be one that an earlier gate failed to build.
pub(crate) fn could_not_start(command: &str, exit: Exit, output: &str, is_first_failure: bool) -> bool {
    const RUNNERS: &str = "pytest python python3 uv tox node npm npx pnpm yarn jest vitest mocha tsc cargo go make";
    const BEFORE_A_NAME: [&str; 6] = [
        "cannot open",
        "can't open file",
        "No module named",
        "no such command",
        "Missing script",
        "No rule to make target",
    ];
    const ALONE: [&str; 3] = ["no makefile found", "could not find `Cargo.toml`", "/bin/sh: 1: Syntax error"];
    let first_line = output.lines().next().unwrap_or_default();
    let is_in_command = |name: &str| words(command).any(|word| name == word || name.ends_with(&format!("/{word}")));
    let mut missing = BEFORE_A_NAME.iter().filter_map(|sign| words(first_line.split_once(sign)?.1).next());
    let lacks_program = |line: &str| {
        let before = [": not found", ": command not found", ": Permission denied"]
            .iter()
            .find_map(|sign| line.trim_end().strip_suffix(sign));
        let name = before.and_then(|before| words(before).last()).unwrap_or_default();
        RUNNERS.split(' ').any(|runner| runner == name)
            || (is_in_command(name) && (is_first_failure || !name.contains('/')))
    };
    let lacks_script = missing.any(is_in_command) || ALONE.iter().any(|sign| first_line.contains(sign));
    let names_a_file = ["cannot open", "can't open file"].iter().any(|sign| first_line.contains(sign));
    (exit != Exit::Code(1) && output.lines().any(lacks_program))
        || (lacks_script && (is_first_failure || !names_a_file))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`:".contains(c)).filter(|word| !word.is_empty())
}
