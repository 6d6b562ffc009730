//! Python: which runner a project uses, and a `.venv` with what its tests need.

mod install;
mod tox;

use std::collections::BTreeSet;

use install::Installer;
use takeover_core::text;
use tox::Environment;

use super::Toolchain;
use super::tree::Tree;
use super::vocabulary::unwrapped;
use super::workflows::{Workflows, commands_in};

const MANIFESTS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "tox.toml", "pytest.ini", "Pipfile"];

pub(super) fn toolchain(tree: &Tree, workflows: &Workflows, checks: &[String]) -> Option<Toolchain> {
    let (tox, tests, requirements) = (Environment::for_tests(tree), tree.python_tests(), tree.requirements());
    let manifests = || MANIFESTS.into_iter().chain(requirements.iter().map(String::as_str));
    let is_declared = manifests().any(|name| tree.has(name));
    // Without a manifest, a stray script called `test.py` in another language's project is no suite.
    let is_alone = !["package.json", "Cargo.toml", "go.mod", "pom.xml", "CMakeLists.txt"].iter().any(|it| tree.has(it));
    let has_conftest =
        ["conftest.py", "tests/conftest.py", "test/conftest.py", "pytest.ini"].iter().any(|it| tree.has(it));
    if !(is_declared || has_conftest || (is_alone && !tests.is_empty())) {
        return None;
    }
    let is_pytests = |test: &String| tree.text(test).contains("import pytest") || !tree.text(test).contains("unittest");
    let is_pytests = |test: &String| tree.text(test).contains("def test") && is_pytests(test);
    let is_named = has_conftest || manifests().any(|name| tree.text(name).contains("pytest"));
    let is_django = tree.has("manage.py") && !is_named;
    let uses_pytest = is_named || (!is_django && tests.iter().any(is_pytests));
    let is_made = uses_pytest && tree.has_make_target("test") && workflows.commands().any(|it| it == "make test");
    let runner = match tests.first() {
        // Its recipe may set what the tests need.
        _ if is_made => Some("make test".into()),
        _ if uses_pytest => Some(format!("python3 -m pytest{}", pytests_arguments(tree, &tox, workflows))),
        Some(_) if is_django => Some("python3 manage.py test".into()),
        // A Makefile knows better than a guess where unittest should look.
        Some(_) if !tree.has_make_target("test") => Some(unittest(tree, &tests)),
        _ => None,
    };
    let installer = Installer::new(tree, workflows, &tox, uses_pytest);
    let setup = installer.for_tests();
    Some(Toolchain {
        gate: runner.map(|runner| format!("{}{runner}", variables(&tox))),
        venv: setup.as_ref().map(|_| format!("{}.venv", tree.uv_workspace().unwrap_or_default())),
        setup,
        setup_for_checks: installer.for_checks(checks),
        caches: Vec::new(),
        programs: "python python3 pytest uv poetry pdm pipenv tox nox coverage ruff mypy pyright flake8 pylint black isort",
    })
}

/// The commands of tox's environments for lint and types.
pub(super) fn tox_checks(tree: &Tree) -> impl Iterator<Item = String> {
    Environment::for_checks(tree).into_iter().flat_map(|it| it.commands).flat_map(|command| commands_in(&command))
}

/// Left to itself, pytest also collects examples, benchmarks and tests that need the network. So it gets the paths and
/// the choice of markers that the project gives it.
fn pytests_arguments(tree: &Tree, tox: &Environment, workflows: &Workflows) -> String {
    let commands = tox.commands.iter().chain(workflows.commands()).map(|command| unwrapped(command));
    let mut calls = commands.filter(|it| it.split(' ').any(|word| word == "pytest") && !it.contains("install"));
    let words = shlex::split(&calls.next().unwrap_or_default()).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).skip_while(|word| *word != "pytest").collect();
    let has_tests = |path: &str| tree.python_tests().iter().any(|test| test.starts_with(path.trim_start_matches("./")));
    let argument = |pair: &[&str]| match (pair[0], pair[1]) {
        ("-m", markers) if markers.starts_with("not ") => Some(format!(" -m {}", text::shell_word(markers))),
        ("--cov" | "--ignore" | "-c" | "--rootdir" | "--deselect" | "-k" | "-m", _) | (_, "") => None,
        // One file or folder among several is a job's share, and not the suite.
        (_, path) => (has_tests(path) && !path.trim_matches(['.', '/']).contains('/'))
            .then(|| format!(" {}", text::shell_word(path))),
    };
    let arguments: String = words.windows(2).filter_map(argument).collect();
    let needs_a_plugin = |it: &String| it.starts_with("benchmarks/") && tree.text(it).contains("(benchmark");
    let mut manifests = MANIFESTS.map(String::from).into_iter().chain(tree.requirements());
    let has_it = manifests.any(|it| ["benchmark", "codspeed"].iter().any(|plugin| tree.text(&it).contains(plugin)));
    if arguments.is_empty() && !has_it && tree.python_tests().iter().any(needs_a_plugin) {
        " --ignore benchmarks".into()
    } else {
        arguments
    }
}

/// Discovery passes over a folder that is no package, so each such folder gets a run of its own.
fn unittest(tree: &Tree, tests: &[String]) -> String {
    let start = |test: &String| {
        let mut folders = test.rmatch_indices('/').map(|(slash, _)| &test[..slash]);
        let folder = folders.find(|folder| !tree.has(&format!("{folder}/__init__.py")));
        let pattern =
            if test.rsplit('/').next().is_some_and(|file| file.starts_with("test")) { "" } else { " -p '*_test.py'" };
        format!(
            "python3 -m unittest discover{}{pattern}",
            folder.map(|it| format!(" -s {}", text::shell_word(it))).unwrap_or_default()
        )
    };
    // Only the first files were read. One that has no test in it would make its run fail.
    let has_tests = |test: &&String| tree.text(test).is_empty() || tree.text(test).contains("def test");
    let runs: BTreeSet<_> = tests.iter().filter(has_tests).map(start).collect();
    Some(runs.into_iter().collect::<Vec<_>>().join(" && "))
        .filter(|it| !it.is_empty())
        .unwrap_or("python3 -m unittest discover".into())
}

/// Tox's variables, as a command's prefix.
fn variables(tox: &Environment) -> String {
    let pairs = tox.variables.iter().filter_map(|variable| variable.split_once('='));
    let is_toxs_own = |name: &str| ["PIP_", "VIRTUALENV_", "COVERAGE_", "PATH"].iter().any(|it| name.starts_with(it));
    let needed =
        pairs.filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_toxs_own(name));
    // The probe that reports tests is on PYTHONPATH too.
    let kept = |name: &str| if name == "PYTHONPATH" { ":$PYTHONPATH" } else { "" };
    needed.map(|(name, value)| format!("{name}={}{} ", text::shell_word(value), kept(name))).collect()
}
