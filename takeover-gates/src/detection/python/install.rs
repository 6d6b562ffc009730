//! The commands that fill a Python project's `.venv`.

use std::collections::BTreeSet;

use serde_json::Value;
use takeover_core::text::{self, shell_word};

use super::tox::Environment;
use crate::detection::packages::Packages;
use crate::detection::tree::{Tree, keys, strings};
use crate::detection::vocabulary::{PYTHON_CHECKERS, is_named_as_a_check};
use crate::detection::workflows::Workflows;

const PIP: &str = ".venv/bin/pip install --quiet";
/// For `--group`. On Windows, pip's own launcher cannot replace itself.
const NEWER_PIP: &str = " && .venv/bin/python -m pip install --quiet --upgrade pip";

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Pip,
    Uv,
    Poetry,
    Pdm,
    Pipenv,
}

pub(super) struct Installer<'a> {
    tree: &'a Tree,
    tox: &'a Environment,
    pyproject: Value,
    manager: Manager,
    /// What the workflows run before their tests.
    in_ci: Vec<&'a String>,
    needs_pytest: bool,
}

impl<'a> Installer<'a> {
    pub(super) fn new(tree: &'a Tree, workflows: &'a Workflows, tox: &'a Environment, needs_pytest: bool) -> Self {
        let pyproject = tree.data("pyproject.toml");
        let has_poetrys = |table: &str| pyproject["tool"]["poetry"][table].is_object();
        let manager = match () {
            () if tree.has("uv.lock") || tree.uv_workspace().is_some() => Manager::Uv,
            () if tree.has("poetry.lock") || ["dependencies", "group"].into_iter().any(has_poetrys) => Manager::Poetry,
            () if tree.has("pdm.lock") || pyproject["tool"]["pdm"]["dev-dependencies"].is_object() => Manager::Pdm,
            () if ["sources", "dev-dependencies"].iter().any(|it| !pyproject["tool"]["uv"][it].is_null()) => {
                Manager::Uv
            }
            () if tree.has("Pipfile") && !tree.has("setup.py") && !pyproject["project"].is_object() => Manager::Pipenv,
            () => Manager::Pip,
        };
        let runs_tests = |it: &str| !it.contains("install") && !it.contains("sync") && it.contains("test");
        let tests = workflows.commands().filter(move |it| runs_tests(it));
        Self { tree, tox, pyproject, manager, in_ci: workflows.before(runs_tests).chain(tests).collect(), needs_pytest }
    }

    /// `None` if the project declares nothing to install.
    pub(super) fn for_tests(&self) -> Option<String> {
        let options = |flag: &str, names: BTreeSet<String>| -> String {
            names.iter().map(|name| format!(" {flag} {}", shell_word(name))).collect()
        };
        let (extras, groups) = (self.extras(), self.groups());
        let (name, arguments) = match self.manager {
            Manager::Pip => return self.with_pip(&extras, groups),
            Manager::Uv => {
                let frozen =
                    if self.tree.upward().any(|up| self.tree.has(&format!("{up}uv.lock"))) { " --frozen" } else { "" };
                let members =
                    if self.tree.uv_workspace().is_some_and(|top| top.is_empty()) { " --all-packages" } else { "" };
                ("uv", format!("sync{frozen}{members}{}{}", options("--extra", extras), options("--group", groups)))
            }
            Manager::Poetry => {
                ("poetry", format!("install{}{}", options("--extras", extras), options("--with", groups)))
            }
            Manager::Pdm => ("pdm", format!("install --dev{}", options("--group", extras))),
            Manager::Pipenv => ("pipenv", "install --dev".into()),
        };
        let fetch = format!("t=$(mktemp -d) && python3 -m venv $t && $t/bin/pip install --quiet {name} && ");
        let (fetch, program) = (if self.tree.is_installed(name) { "" } else { &fetch }, self.program(name));
        let venv = if self.manager == Manager::Uv {
            String::new()
        } else {
            format!("{} && . .venv/bin/activate && ", self.new_venv())
        };
        let unlocked = if self.declares("pytest") { Vec::new() } else { self.tox_and_pytest() };
        let more =
            if unlocked.is_empty() { String::new() } else { format!(" && {} {}", self.pip(), unlocked.join(" ")) };
        Some(format!("{fetch}{venv}{program} {arguments}{more}{}", self.linking(self.copied())))
    }

    /// A step that makes these of the repository's packages follow the checkout.
    fn linking(&self, folders: impl IntoIterator<Item = String>) -> String {
        let is_a_package =
            |folder: &String| ["pyproject.toml", "setup.py"].iter().any(|it| self.tree.has(&format!("{folder}{it}")));
        let links: String =
            folders.into_iter().filter(is_a_package).map(|it| format!(" -e {}", shell_word(&it))).collect();
        if links.is_empty() { links } else { format!(" && {} --no-deps{links}", self.pip()) }
    }

    /// The folders that are installed as copies, which would go stale as the work changes them.
    fn copied(&self) -> BTreeSet<String> {
        let tables = [&self.pyproject["tool"]["uv"]["sources"], &self.pyproject["tool"]["poetry"]["dependencies"]];
        let sources = tables.into_iter().filter_map(Value::as_object).flat_map(|table| table.values());
        let paths =
            sources.filter(|it| it["editable"] != true && it["develop"] != true).flat_map(|it| it["path"].as_str());
        let files = self.requirements();
        let listed = files.iter().flat_map(|file| self.tree.text(file).lines()).filter(|line| line.contains("./"));
        paths
            .chain(listed)
            .map(|path| format!("{}/", path.trim().trim_start_matches("./").trim_end_matches('/')))
            .collect()
    }

    fn new_venv(&self) -> String {
        let python = self.tree.pinned_python().filter(|python| self.tree.is_installed(python));
        format!("{} -m venv --clear .venv", python.as_deref().unwrap_or("python3"))
    }

    /// A manager that the owner lacks is in the folder `$t`.
    fn program(&self, name: &str) -> String {
        if self.tree.is_installed(name) { name.into() } else { format!("$t/bin/{name}") }
    }

    fn pip(&self) -> String {
        if self.manager == Manager::Uv { format!("{} pip install --quiet", self.program("uv")) } else { PIP.into() }
    }

    /// Whether a manifest lists the package, as a requirement or as a key.
    fn declares(&self, package: &str) -> bool {
        let is_listed =
            |text: &str| ["\"", "'", "\n"].iter().any(|before| text.contains(&format!("{before}{package}")));
        ["pyproject.toml", "Pipfile"].iter().any(|name| is_listed(self.tree.text(name)))
    }

    /// The checkers that the checks call, at the project's own versions where it names them. A lockfile has its own.
    pub(super) fn for_checks(&self, checks: &[String]) -> Option<String> {
        let is_called = |checker: &&str| checks.iter().any(|it| it.split(' ').next() == Some(checker));
        let called: Vec<_> = PYTHON_CHECKERS
            .split(' ')
            .filter(is_called)
            .filter(|it| self.manager == Manager::Pip || !self.declares(it))
            .chain(Some("uv").filter(|it| is_called(it) && !self.tree.is_installed(it)))
            .collect();
        let tables = [&self.pyproject["project"]["optional-dependencies"], &self.pyproject["dependency-groups"]];
        let is_for_checks = |name: &&str| is_named_as_a_check(name) || *name == "dev";
        let listed =
            tables.into_iter().flat_map(|all| keys(all).filter(is_for_checks).flat_map(|it| strings(&all[it])));
        let in_tox: Vec<_> = Environment::for_checks(self.tree).into_iter().flat_map(|it| it.dependencies).collect();
        let is_wanted = |it: &&str| it.starts_with("types-") || called.iter().any(|checker| it.starts_with(checker));
        let pinned = listed.chain(in_tox.iter().map(String::as_str)).filter(is_wanted);
        let wanted: BTreeSet<_> = pinned.chain(called.iter().copied()).map(shell_word).collect();
        let wanted = wanted.into_iter().collect::<Vec<_>>().join(" ");
        (!called.is_empty()).then(|| format!("{} {wanted}", self.pip()))
    }

    /// Requirements files get commands of their own, since one with hashes allows nothing beside it.
    fn with_pip(&self, extras: &BTreeSet<String>, groups: BTreeSet<String>) -> Option<String> {
        let files = self.requirements().into_iter().map(|file| format!("-r {}", shell_word(&file)));
        let project = self.project(extras);
        let mut installs: Vec<String> = files.collect();
        if installs.is_empty() && groups.is_empty() && project.is_empty() && self.tox.dependencies.is_empty() {
            return None;
        }
        let venv = self.new_venv() + if groups.is_empty() { "" } else { NEWER_PIP };
        let groups = groups.iter().map(|group| format!("--group {}", shell_word(group)));
        let rest: Vec<_> = project.into_iter().chain(groups).chain(self.tox_and_pytest()).collect();
        installs.extend((!rest.is_empty()).then(|| rest.join(" ")));
        // With no lockfile to say otherwise, a package in the repository is meant, and not its last release.
        let start = venv + &self.linking(Packages::of(self.tree).needed());
        Some(
            installs.iter().fold(start, |setup, wanted| format!("{setup} && {PIP} {wanted}"))
                + &self.linking(self.copied()),
        )
    }

    /// The project itself if it can be built, and otherwise what it depends on.
    fn project(&self, extras: &BTreeSet<String>) -> Vec<String> {
        let project = &self.pyproject["project"];
        let module = project["name"].as_str().unwrap_or_default().replace('-', "_");
        let has_layout = project.is_object() && (self.tree.has_folder("src") || self.tree.has_folder(&module));
        let is_declared = project.is_object()
            || self.tree.text("setup.cfg").contains("[metadata]")
            || self.pyproject["tool"]["flit"].is_object();
        if self.tree.has("setup.py") || has_layout || (is_declared && self.pyproject["build-system"].is_object()) {
            let names = extras.iter().cloned().collect::<Vec<_>>().join(",");
            return vec![if names.is_empty() {
                "-e .".into()
            } else {
                format!("-e {}", shell_word(&format!(".[{names}]")))
            }];
        }
        let lists = extras.iter().map(|extra| &project["optional-dependencies"][extra]);
        lists.chain([&project["dependencies"]]).flat_map(strings).map(shell_word).collect()
    }

    fn tox_and_pytest(&self) -> Vec<String> {
        let is_file = |it: &&String| it.starts_with("-r") || it.starts_with("-c");
        let wanted = self.tox.dependencies.iter().filter(|it| !is_file(it) && !it.starts_with(['-', '.']));
        let pytest =
            self.needs_pytest.then_some("pytest").filter(|it| !self.tox.dependencies.iter().any(|own| own == it));
        wanted.map(String::as_str).chain(pytest).map(shell_word).collect()
    }

    /// The general ones, and those for the tests or, if there are none, for development.
    fn requirements(&self) -> Vec<String> {
        let all = self.tree.requirements();
        let purpose = |file: &String| {
            let words = text::words(file.trim_end_matches(".txt")).into_iter().filter(|word| word != "requirements");
            words.collect::<Vec<_>>().join("-")
        };
        let for_tests = self.wanted(all.iter().map(purpose));
        let is_chosen = |file: &&String| {
            let is_named =
                self.in_ci.iter().copied().chain(&self.tox.dependencies).any(|it| {
                    it.split(' ').any(|word| word.trim_start_matches("-r").trim_start_matches("./") == *file)
                });
            let purpose = purpose(file);
            ["", "base", "common"].contains(&purpose.as_str())
                || for_tests.contains(&purpose)
                || (is_named && !purpose.contains("min"))
        };
        all.iter().filter(is_chosen).cloned().collect()
    }

    fn extras(&self) -> BTreeSet<String> {
        let tables = [&self.pyproject["project"]["optional-dependencies"], &self.pyproject["tool"]["poetry"]["extras"]];
        let in_code = format!("{}{}", self.tree.text("setup.py"), self.tree.text("setup.cfg"));
        let in_code = in_code.split_once("extras").map_or("", |(_, rest)| rest);
        let is_in_code = |name: &str| {
            [format!("'{name}'"), format!("\"{name}\""), format!("\n{name} ="), format!(" {name}=")]
                .iter()
                .any(|it| in_code.contains(it))
        };
        let listed: BTreeSet<_> = tables.into_iter().flat_map(keys).map(String::from).collect();
        let usual = ["test", "tests", "testing", "dev"].into_iter().filter(|name| is_in_code(name)).map(String::from);
        let mut extras = self.wanted(listed.iter().cloned().chain(usual));
        let installs = self.in_ci.iter().copied().chain(&self.tox.dependencies);
        let in_brackets =
            installs.filter_map(|it| it.split_once(".[")?.1.split_once(']')).flat_map(|it| it.0.split(','));
        let named = in_brackets
            .map(str::trim)
            .chain(self.named_in_ci(&["--extra", "--extras", "-E"]))
            .chain(self.tox.extras.iter().map(String::as_str));
        extras.extend(named.filter(|name| listed.contains(*name) || is_in_code(name)).map(String::from));
        if self.in_ci.iter().any(|it| it.contains("--all-extras")) {
            extras.extend(listed);
        }
        extras
    }

    /// Those that the manager would not install by itself. With a lockfile, the checks' groups cannot fail to resolve.
    fn groups(&self) -> BTreeSet<String> {
        let poetrys = &self.pyproject["tool"]["poetry"]["group"];
        let listed: BTreeSet<_> = match self.manager {
            Manager::Poetry => {
                keys(poetrys).filter(|name| poetrys[name]["optional"] == true).map(String::from).collect()
            }
            _ => keys(&self.pyproject["dependency-groups"]).map(String::from).collect(),
        };
        let named = self.named_in_ci(&["--group", "--with"]).chain(self.tox.groups.iter().map(String::as_str));
        let for_checks =
            listed.iter().map(String::as_str).filter(|it| self.manager != Manager::Pip && is_named_as_a_check(it));
        let conflicts = !self.pyproject["tool"]["uv"]["conflicts"].is_null();
        let more = named.chain(for_checks).filter(|name| listed.contains(*name) && !conflicts).map(String::from);
        self.wanted(listed.iter().cloned()).into_iter().chain(more).collect()
    }

    /// The values that the workflows give these options.
    fn named_in_ci(&self, options: &'static [&str]) -> impl Iterator<Item = &str> {
        self.in_ci.iter().flat_map(move |command| {
            let words = command.split([' ', '=']);
            words
                .clone()
                .zip(words.skip(1))
                .filter(|(it, _)| options.contains(it))
                .flat_map(|(_, names)| names.split(','))
        })
    }

    /// The names that are for testing. Those for development bring much else, so they are a last resort.
    fn wanted(&self, names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let names: Vec<_> = names.into_iter().collect();
        let among = |usual: &[&str]| names.iter().filter(|it| usual.contains(&it.as_str())).cloned().collect();
        let for_tests: BTreeSet<_> = among(&["test", "tests", "testing"]);
        let Environment { dependencies, extras, groups, .. } = self.tox;
        let is_settled = !for_tests.is_empty() || [dependencies, extras, groups].iter().any(|it| !it.is_empty());
        if is_settled { for_tests } else { among(&["dev", "develop", "development", "devel"]) }
    }
}
