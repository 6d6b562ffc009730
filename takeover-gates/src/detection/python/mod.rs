//! Python: which runner a project uses, and a `.venv` with what its tests need.

mod install;
mod tox;

use takeover_core::text;

use super::Toolchain;
use super::checks::{Checks, unwrapped};
use super::tree::Tree;
use super::workflows::{Workflows, commands_in};
use install::Installer;
use tox::Environment;

const MANIFESTS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "tox.toml", "pytest.ini", "Pipfile"];

pub(super) fn toolchain(tree: &Tree, workflows: &Workflows, checks: &Checks) -> Option<Toolchain> {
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
    let runner = match tests.first() {
        _ if uses_pytest => Some(format!("python3 -m pytest{}", pytests_paths(tree, &tox, workflows))),
        Some(_) if is_django => Some("python3 manage.py test".into()),
        // A Makefile knows better than a guess where unittest should look.
        Some(first) if !tree.has_make_target("test") => Some(unittest(tree, first)),
        _ => None,
    };
    let installer = Installer::new(tree, workflows, &tox, uses_pytest);
    Some(Toolchain {
        gate: runner.map(|runner| format!("{}{runner}", variables(&tox))),
        setup: installer.for_tests(),
        setup_for_checks: installer.for_checks(checks),
        caches: Vec::new(),
        programs: "python python3 pytest uv poetry pdm pipenv tox nox coverage ruff mypy pyright flake8 pylint black isort",
    })
}

/// The commands of tox's environments for lint and types.
pub(super) fn tox_checks(tree: &Tree) -> impl Iterator<Item = String> {
    Environment::for_checks(tree).into_iter().flat_map(|it| it.commands).flat_map(|command| commands_in(&command))
}

/// Left to itself, pytest also collects examples and benchmarks, so it gets the paths that the project gives it.
fn pytests_paths(tree: &Tree, tox: &Environment, workflows: &Workflows) -> String {
    let commands = tox.commands.iter().chain(workflows.commands()).map(|command| unwrapped(command));
    let mut calls = commands.filter(|it| it.split(' ').any(|word| word == "pytest") && !it.contains("install"));
    let call = calls.next().unwrap_or_default();
    let words: Vec<_> = call.split(' ').skip_while(|word| *word != "pytest").collect();
    let has_tests = |path: &str| tree.python_tests().iter().any(|test| test.starts_with(path.trim_start_matches("./")));
    let is_value = |option: &str| ["--cov", "--ignore", "-c", "--rootdir", "--deselect", "-k", "-m"].contains(&option);
    let paths = words.windows(2).filter(|pair| !is_value(pair[0]) && !pair[1].is_empty() && has_tests(pair[1]));
    paths.map(|pair| format!(" {}", text::shell_word(pair[1]))).collect()
}

/// Discovery passes over a folder that is no package, and the code under test must be found from the top.
fn unittest(tree: &Tree, first_test: &str) -> String {
    match first_test.split_once('/').map(|(folder, _)| folder) {
        Some(folder) if !tree.has(&format!("{folder}/__init__.py")) => {
            let folder = first_test.rsplit_once('/').map_or(folder, |(folder, _)| folder);
            format!("python3 -m unittest discover -s {}", text::shell_word(folder))
        }
        _ if first_test.ends_with("_test.py") => "python3 -m unittest discover -p '*_test.py'".into(),
        _ => "python3 -m unittest discover".into(),
    }
}

/// Tox's variables that say where the code is, as a command's prefix.
fn variables(tox: &Environment) -> String {
    let pairs = tox.variables.iter().filter_map(|variable| variable.split_once('='));
    let needed = pairs.filter(|(name, _)| ["PYTHONPATH", "DJANGO_SETTINGS_MODULE", "TZ"].contains(name));
    // The probe that names unittest's tests is on PYTHONPATH too.
    let kept = |name: &str| if name == "PYTHONPATH" { ":$PYTHONPATH" } else { "" };
    needed.map(|(name, value)| format!("{name}={}{} ", text::shell_word(value), kept(name))).collect()
}
