//! What the words of a command, or the name of a script, say about it.

use takeover_core::text;

/// Each is also the name under which pip installs it.
pub(super) const PYTHON_CHECKERS: &str =
    "ruff mypy pyright basedpyright ty pyrefly flake8 pylint black isort pycodestyle pydocstyle codespell pre-commit";
pub(super) const CHANGING: [&str; 6] = ["--fix", "--write", "-w", "--watch", "--apply", "install"];
/// They run a program in the project's environment, which is active anyway.
const WRAPPERS: [&str; 12] = [
    "uv run",
    "uvx",
    "poetry run",
    "pdm run",
    "pipenv run",
    "pipx run",
    "python -m",
    "python3 -m",
    "python -Im",
    "npx",
    "pnpm exec",
    "bunx",
];
const CHECK_WORDS: &str = "lint lints linting eslint tsc typecheck typechecks typing types type mypy pyright pyrefly ty flake8 \
                           ruff clippy vet style format formatting fmt prettier biome check checks";
const NOT_CHECK_WORDS: &str = "fix write watch staged build generate gen update install report coverage size commit \
                               release publish links deps licenses updates docs";

/// `command` without what only finds its program.
pub(super) fn unwrapped(command: &str) -> String {
    let Some(rest) = WRAPPERS.iter().find_map(|wrapper| command.strip_prefix(wrapper)?.strip_prefix(' ')) else {
        return command.into();
    };
    let mut words = rest.split(' ').peekable();
    while let Some(option) = words.next_if(|word| word.starts_with('-')) {
        words.next_if(|_| {
            ["--group", "--only-group", "--extra", "--with", "--python", "-p", "--from"].contains(&option)
        });
    }
    unwrapped(&words.collect::<Vec<_>>().join(" "))
}

/// For the name of a script, a target or a group of dependencies.
pub(super) fn is_named_as_a_check(name: &str) -> bool {
    let has_any = |list: &str| text::words(name).iter().any(|word| list.split_whitespace().any(|it| it == word));
    has_any(CHECK_WORDS) && !has_any(NOT_CHECK_WORDS)
}

/// Whether a script would rewrite files or never end.
pub(super) fn changes_files(script: &str) -> bool {
    script.split_whitespace().any(|word| CHANGING.contains(&word))
}
