//! The files of one commit that say how a project is built and tested.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::regex_is_match;
use serde_json::Value;
use takeover_core::{Commit, Repository, Result, text};

use super::vocabulary::PYTHON_CHECKERS;
use crate::integrity::{is_source, is_test};

/// In the project's folder, or in one above it.
const TELLING: &str = "Cargo.toml package.json pnpm-workspace.yaml yarn.lock pyproject.toml uv.lock setup.py setup.cfg tox.ini \
    tox.toml pytest.ini Pipfile .python-version CMakeLists.txt Makefile GNUmakefile";
/// A folder with one of these is a project.
const MANIFESTS: &str = "Cargo.toml package.json pyproject.toml setup.py requirements.txt Pipfile go.mod pom.xml \
    build.gradle build.gradle.kts settings.gradle settings.gradle.kts CMakeLists.txt";
const NO_PARTS: [&str; 12] = [
    "doc/",
    "docs/",
    "example/",
    "examples/",
    "fuzz/",
    "test/",
    "tests/",
    "fixtures/",
    "testdata/",
    "benchmarks/",
    "vendor/",
    "node_modules/",
];
/// Package managers that a project may ask for, and that the owner may not have.
const OPTIONAL_PROGRAMS: [&str; 7] = ["pnpm", "yarn", "bun", "uv", "poetry", "pdm", "pipenv"];
/// Of requirements files, of workflows, and of Python's tests.
const MOST_OF_A_KIND: usize = 12;
const LARGEST_FILE: usize = 1 << 20;

/// Names are from the project's folder, and may begin with `../`.
#[derive(Default)]
pub(super) struct Tree {
    /// The project's folder from the repository's root, ending in a slash.
    pub(super) prefix: String,
    paths: BTreeSet<String>,
    texts: BTreeMap<String, String>,
    installed: Vec<String>,
}

impl Tree {
    /// The project in the folder `prefix` of the repository.
    pub(super) async fn at(commit: &Commit, prefix: String, repository: &Repository) -> Result<Self> {
        let paths = repository.paths(commit, &[]).await?.into_iter().collect();
        let mut tree = Self { prefix, paths, ..Self::default() };
        let named = tree.upward().flat_map(|up| TELLING.split_whitespace().map(move |name| format!("{up}{name}")));
        let kinds = [tree.requirements(), tree.workflows(), tree.python_tests()];
        let names = named.chain(kinds.into_iter().flat_map(|kind| kind.into_iter().take(MOST_OF_A_KIND)));
        let paths = names.chain(tree.manifests()).map(|name| tree.path_of(&name)).filter(|it| tree.paths.contains(it));
        let paths = Vec::from_iter(BTreeSet::from_iter(paths));
        let texts = repository.texts(commit, &paths, LARGEST_FILE).await?.into_iter().map(Option::unwrap_or_default);
        let texts = texts.map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        tree.texts = paths.into_iter().zip(texts).collect();
        let programs = OPTIONAL_PROGRAMS.into_iter().map(String::from).chain(tree.pinned_python());
        tree.installed = programs.filter(|program| repository.host().which(program).is_some()).collect();
        Ok(tree)
    }

    #[cfg(test)]
    pub(super) fn of(prefix: &str, files: &[(&str, &str)], lacking: &[&str]) -> Self {
        Self {
            prefix: prefix.into(),
            paths: files.iter().map(|(path, _)| (*path).into()).collect(),
            texts: files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect(),
            installed: OPTIONAL_PROGRAMS
                .into_iter()
                .chain(["python3.11"])
                .filter(|program| !lacking.contains(program))
                .map(String::from)
                .collect(),
        }
    }

    /// The way to the project's folder, and then to each above it: nothing, `../`, `../../` and so on.
    pub(super) fn upward(&self) -> impl DoubleEndedIterator<Item = String> + use<> {
        (0..=self.prefix.matches('/').count()).map(|levels| "../".repeat(levels))
    }

    /// The same file or folder, from the repository's root.
    pub(super) fn path_of(&self, name: &str) -> String {
        text::path_in(&self.prefix, name)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.paths.contains(&self.path_of(name))
    }

    pub(super) fn has_folder(&self, name: &str) -> bool {
        self.beneath(&format!("{}/", name.trim_end_matches('/'))).next().is_some()
    }

    /// The names of the files in `folder`, at any depth. It is empty, or ends in a slash.
    pub(super) fn beneath(&self, folder: &str) -> impl Iterator<Item = String> {
        let (path, folder) = (self.path_of(folder), folder.to_owned());
        let within = self.paths.range(path.clone()..).map_while(move |it| it.strip_prefix(&path));
        within.map(move |rest| format!("{folder}{rest}"))
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.texts.get(&self.path_of(name)).map_or("", String::as_str)
    }

    /// A JSON, YAML or TOML file; null if it is missing or broken, which its own tool will report.
    pub(super) fn data(&self, name: &str) -> Value {
        match name.rsplit('.').next() {
            _ if !self.has(name) => None,
            Some("json") => serde_json::from_str(self.text(name)).ok(),
            Some("yml" | "yaml") => serde_saphyr::from_str(self.text(name)).ok(),
            _ => toml::from_str(self.text(name)).ok(),
        }
        .unwrap_or_default()
    }

    pub(super) fn is_installed(&self, program: &str) -> bool {
        self.installed.iter().any(|installed| installed == program)
    }

    /// The interpreter that `.python-version` asks for, such as `python3.11`.
    pub(super) fn pinned_python(&self) -> Option<String> {
        let minor =
            self.text(".python-version").trim().strip_prefix("3.")?.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(format!("python3.{}", minor.parse::<u8>().ok()?))
    }

    pub(super) fn has_manifest(&self, folder: &str) -> bool {
        MANIFESTS.split_whitespace().any(|name| self.has(&format!("{folder}{name}")))
    }

    pub(super) fn is_node_workspace(&self, folder: &str) -> bool {
        let is_pnpms = self.text(&format!("{folder}pnpm-workspace.yaml")).contains("packages");
        is_pnpms || !self.data(&format!("{folder}package.json"))["workspaces"].is_null()
    }

    /// The way to the top of the uv workspace that the project is in. Its members share the `.venv` there.
    pub(super) fn uv_workspace(&self) -> Option<String> {
        let is_top = |up: &String| self.data(&format!("{up}pyproject.toml"))["tool"]["uv"]["workspace"].is_object();
        self.upward().find(is_top).filter(|_| self.has("pyproject.toml"))
    }

    /// Whether it has a manifest, and is not the tests or the documents of another project.
    pub(super) fn is_a_project(&self, folder: &str) -> bool {
        let path = self.path_of(folder);
        self.has_manifest(folder) && path.split_inclusive('/').next_back().is_none_or(|name| !NO_PARTS.contains(&name))
    }

    /// Those of the repository's packages. A folder of tests may be one, but not what lies within it.
    pub(super) fn manifests(&self) -> Vec<String> {
        let is_manifest = |name: &str| MANIFESTS.split_whitespace().any(|it| it == name && !it.starts_with("settings"));
        let name_of = |path: &String| {
            let file = path.rsplit('/').next().filter(|file| is_manifest(file))?;
            let (up, rest) = self.upward().find_map(|up| path.strip_prefix(&self.path_of(&up)).map(|it| (up, it)))?;
            let mut folders = rest.split_inclusive('/').rev().skip(1).peekable();
            folders.next_if(|last| ["test/", "tests/"].contains(last) && !file.ends_with(".txt"));
            folders.all(may_be_a_part).then(|| format!("{up}{rest}"))
        };
        self.paths.iter().filter_map(name_of).collect()
    }

    /// The outermost folders within this one that have a manifest of their own, each ending in a slash. Those that are
    /// not directly within it count only if they leave no test, and no Makefile's, outside, or the project has others.
    pub(super) fn parts(&self) -> Vec<String> {
        let part = |name: String| {
            let mut folders = name.match_indices('/').take(2).map(|(slash, _)| &name[..=slash]);
            let module = name.strip_suffix("go.mod").filter(|it| it.ends_with('/') && self.has("go.work"));
            let folder = module.or_else(|| folders.find(|it| self.has_manifest(it)))?;
            folder.split_inclusive('/').all(may_be_a_part).then(|| folder.to_owned())
        };
        let manifests = self.beneath("").filter(|it| MANIFESTS.split_whitespace().any(|name| it.ends_with(name)));
        let mut parts = Vec::from_iter(BTreeSet::from_iter(manifests.filter_map(part)));
        let is_deep = |part: &String| part.matches('/').count() > 1;
        if self.is_a_package() {
            let shares = |part: &String, name: &str| self.has(name) && self.has(&format!("{part}{name}"));
            parts.retain(|it| !is_deep(it) || !MANIFESTS.split_whitespace().any(|name| shares(it, name)));
        } else if parts.iter().all(is_deep) && (self.tests_target().is_some() || self.has_tests_outside("", &parts)) {
            parts.clear();
        }
        parts
    }

    /// Whether the project's folder has a manifest that does more than set up linters for the packages within it.
    pub(super) fn is_a_package(&self) -> bool {
        let is_for_linters = |name: &str| match name {
            "package.json" => {
                !self.is_node_workspace("") && !regex_is_match!(r#""(test|unit|main|exports)"#, self.text(name))
            }
            "pyproject.toml" => {
                let data = self.data(name);
                keys(&data).eq(["tool"])
                    && keys(&data["tool"]).all(|it| PYTHON_CHECKERS.split(' ').any(|own| own == it))
            }
            _ => false,
        };
        let manifests = Vec::from_iter(MANIFESTS.split_whitespace().filter(|name| self.has(name)));
        let packages = || Vec::from_iter(self.manifests().iter().map(|it| folder_and_file(it).0.into()));
        !manifests.is_empty()
            && (!manifests.into_iter().all(is_for_linters)
                || self.tests_target().is_some()
                || self.has_tests_outside("", &packages()))
    }

    /// Whether `folder` has tests that are in none of the `parts` beneath it.
    pub(super) fn has_tests_outside(&self, folder: &str, parts: &[String]) -> bool {
        let top = self.path_of(folder);
        let parts: Vec<_> = parts.iter().map(|it| self.path_of(it)).filter(|it| it.len() > top.len()).collect();
        let is_in_a_part = |name: &str| parts.iter().any(|part| self.path_of(name).starts_with(part));
        self.beneath(folder).any(|it| is_source(&it) && is_test(&it) && !is_in_a_part(&it) && !is_a_template(&it))
    }

    /// The Makefile's target that runs the tests.
    pub(super) fn tests_target(&self) -> Option<&'static str> {
        ["test", "check", "tests"].into_iter().find(|name| self.has_make_target(name))
    }

    pub(super) fn has_make_target(&self, name: &str) -> bool {
        let lines = ["Makefile", "GNUmakefile"].into_iter().flat_map(|file| self.text(file).lines());
        let mut rules = lines.filter_map(|line| line.split_once(':')).filter(|(_, rest)| !rest.starts_with('='));
        rules.any(|(targets, _)| !targets.starts_with(['\t', '#']) && targets.split_whitespace().any(|it| it == name))
    }

    pub(super) fn requirements(&self) -> Vec<String> {
        let is_requirements = |name: &String| {
            let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
            let is_named_so = ["", "test", "tests"].contains(&folder) && file.contains("requirements");
            file.ends_with(".txt") && (is_named_so || folder == "requirements")
        };
        self.beneath("").filter(is_requirements).collect()
    }

    pub(super) fn workflows(&self) -> Vec<String> {
        let folder = format!("{}.github/workflows/", self.upward().next_back().unwrap_or_default());
        let mut files: Vec<_> =
            self.beneath(&folder).filter(|name| name.ends_with(".yml") || name.ends_with(".yaml")).collect();
        files.sort_by_key(|name| {
            !["ci", "test", "lint", "check", "main"].iter().any(|word| name[folder.len()..].contains(word))
        });
        files
    }

    /// The shallowest first.
    pub(super) fn python_tests(&self) -> Vec<String> {
        let is_test = |name: &String| {
            let file = name.rsplit('/').next().unwrap_or(name);
            file.ends_with(".py") && (file.starts_with("test") || file.ends_with("_test.py"))
        };
        let mut tests: Vec<_> = self.beneath("").filter(is_test).collect();
        tests.sort_by_key(|name| name.matches('/').count());
        tests
    }
}

/// The folders of the packages among a repository's `paths`, from its root. CMake has a file in most folders of one.
pub(crate) fn packages_among(paths: BTreeSet<String>, project: &str) -> BTreeSet<String> {
    let tree = Tree { prefix: project.into(), paths, ..Tree::default() };
    let manifests = tree.manifests().into_iter().filter(|it| !it.ends_with("CMakeLists.txt"));
    manifests.map(|it| tree.path_of(folder_and_file(&it).0)).collect()
}

/// Whether a change to this file could change what is detected.
pub(crate) fn is_telling(path: &str) -> bool {
    let file = folder_and_file(path).1;
    TELLING.split_whitespace().chain(MANIFESTS.split_whitespace()).any(|it| it == file)
        || path.contains("requirements") && file.ends_with(".txt")
}

pub(super) fn folder_and_file(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn is_a_template(path: &str) -> bool {
    path.contains("{{")
}

fn may_be_a_part(folder: &str) -> bool {
    !folder.starts_with(['.', '-']) && !is_a_template(folder) && !NO_PARTS.contains(&folder)
}

/// The strings in an array, or the one string that it is.
pub(super) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
}

/// The keys of a table.
pub(super) fn keys(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}
