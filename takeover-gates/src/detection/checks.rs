//! A project's lint, type and format checks: those in its scripts, its workflows, tox and pre-commit.

use takeover_core::text;

use super::node::Package;
use super::python;
use super::tree::Tree;
use super::vocabulary::{CHANGING, PYTHON_CHECKERS, is_named_as_a_check, unwrapped};
use super::workflows::Workflows;

const OTHER_CHECKERS: &str =
    "eslint prettier tsc biome oxlint xo standard stylelint dprint golangci-lint staticcheck shellcheck clang-format";
const SUBCOMMANDS: [&str; 5] = ["cargo fmt", "cargo clippy", "go vet", "deno lint", "deno fmt"];
/// These rewrite files, and pass, unless they are told only to check.
const FORMATTERS: [&str; 8] =
    ["black", "isort", "ruff format", "prettier", "cargo fmt", "deno fmt", "dprint", "clang-format"];
const ONLY_CHECKING: [&str; 7] = ["--check", "--check-only", "check", "-c", "--list-different", "-l", "--dry-run"];
const PRE_COMMIT: &str = "pre-commit run --all-files --show-diff-on-failure";
/// The lockfiles that neither setup nor the tests would find out of date, each with its manifest and its check.
const LOCKS: [(&str, &str, &str); 2] =
    [("pyproject.toml", "uv.lock", "uv lock --locked"), ("Cargo.toml", "Cargo.lock", "cargo fetch --locked")];
const GOFMT: &str = "! gofmt -l . | grep .";

#[derive(Clone, Debug, Default)]
pub(super) struct Checks {
    pub(super) commands: Vec<String>,
    /// Actions, and commands that need a workflow's variables.
    pub(super) out_of_reach: Vec<String>,
}

impl Checks {
    pub(super) fn of(tree: &Tree, workflows: &Workflows) -> Self {
        let mut checks =
            Self { commands: Package::of(tree).map(|it| it.checks()).unwrap_or_default(), ..Self::default() };
        for command in workflows.commands().cloned().chain(python::tox_checks(tree)) {
            checks.consider(&command, tree);
        }
        for action in workflows.jobs.iter().flat_map(|job| &job.actions) {
            match action.as_str() {
                "astral-sh/ruff-action" | "chartboost/ruff-action" => checks.add("ruff check"),
                "psf/black" => checks.add("black --check ."),
                "golangci/golangci-lint-action" => checks.add("golangci-lint run"),
                _ if ["lint", "clippy", "fmt", "dprint"].iter().any(|word| action.contains(word)) => {
                    checks.leave_out(action)
                }
                _ => {}
            }
        }
        if tree.has(".pre-commit-config.yaml") {
            checks.add(PRE_COMMIT);
        }
        if checks.commands.is_empty() {
            let tools = tree.data("pyproject.toml")["tool"].take();
            checks.commands.extend(tools["ruff"].is_object().then(|| "ruff check".into()));
            checks.commands.extend((!tools["mypy"]["files"].is_null()).then(|| "mypy".into()));
            let targets = ["lint", "typecheck", "format-check", "check-format", "fmt-check"].into_iter();
            checks.commands.extend(targets.filter(|it| tree.has_make_target(it)).map(|it| format!("make {it}")));
        }
        for (manifest, lockfile, check) in LOCKS {
            if tree.has(manifest) && tree.upward().any(|up| tree.has(&format!("{up}{lockfile}"))) {
                checks.add(check);
            }
        }
        checks
    }

    fn consider(&mut self, command: &str, tree: &Tree) {
        let bare = unwrapped(command);
        let words: Vec<_> = bare.split(' ').filter(|word| !word.starts_with('+')).collect();
        let (program, with_subcommand) = (words[0], words[..words.len().min(2)].join(" "));
        let has_any = |flags: &[&str]| words.iter().any(|word| flags.contains(word));
        let is_checker = [PYTHON_CHECKERS, OTHER_CHECKERS].iter().any(|all| all.split(' ').any(|it| it == program));
        let is_formatter = FORMATTERS.iter().any(|it| *it == program || *it == with_subcommand);
        let is_check = match words[..] {
            _ if bare.contains("gofmt ") && tree.has("go.mod") => return self.add(GOFMT),
            ["pre-commit", ..] | [_, "--version"] => false,
            ["make", ..] => {
                let targets = words.iter().filter(|target| is_named_as_a_check(target) && is_make_check(target, tree));
                return targets.for_each(|target| self.add(&format!("make {target}")));
            }
            _ if is_formatter => has_any(&ONLY_CHECKING),
            _ => is_checker || SUBCOMMANDS.contains(&with_subcommand.as_str()),
        };
        match () {
            () if !is_check || has_any(&CHANGING) || bare.contains("||") => {}
            () if bare.contains(['$', '{']) => self.leave_out(command),
            // It would otherwise read every package that setup installed.
            () if program == "flake8" => self.add(&format!("{bare} --extend-exclude .venv")),
            () => self.add(&bare),
        }
    }

    /// Of those that differ only in a version, such as one run of mypy for each Python, the first will do.
    fn add(&mut self, command: &str) {
        let shape = |command: &str| command.replace(|c: char| c.is_ascii_digit(), "");
        self.commands
            .extend((!self.commands.iter().any(|known| shape(known) == shape(command))).then(|| command.into()));
    }

    fn leave_out(&mut self, what: &str) {
        let what = text::one_line(what, 200);
        self.out_of_reach.extend((!self.out_of_reach.contains(&what)).then_some(what));
    }
}

/// Where no other target runs the tests, `check` does.
fn is_make_check(target: &str, tree: &Tree) -> bool {
    tree.has_make_target(target) && (target != "check" || tree.has_make_target("test"))
}
