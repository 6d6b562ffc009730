//! Proposes gates, checks and a setup command from what a project has committed.

mod checks;
mod compiled;
mod node;
mod packages;
mod python;
mod tree;
mod vocabulary;
mod workflows;

use lazy_regex::regex_captures;
use packages::Packages;
use takeover_core::{Commit, Repository, Result, text};
use tree::Tree;
pub(crate) use tree::{is_telling, packages_among};
use workflows::Workflows;

const OWNERS_SCRIPT: &str = ".takeover/gates.sh";
const MOST_PARTS: usize = 12;

/// How a project seems to be tested and set up. Show it to the owner before relying on it.
#[derive(Clone, Debug, Default)]
pub struct Detected {
    toolchains: Vec<Toolchain>,
    /// Those of the packages that depend on the project. Their tests are checks.
    dependents: Vec<Toolchain>,
    checks: checks::Checks,
    make_target: Option<String>,
    /// Folders with tests that no gate runs, as in an ecosystem that the top of the project does not have.
    ungated: Vec<String>,
    has_owners_script: bool,
    commits_owners_script: bool,
}

/// One ecosystem's commands.
#[derive(Clone, Debug, Default)]
struct Toolchain {
    gate: Option<String>,
    setup: Option<String>,
    /// The way from its folder to the `.venv` that setup fills, if there is one.
    venv: Option<String>,
    /// What the checks need besides. If it fails, they are red at the base and are left out.
    setup_for_checks: Option<String>,
    /// Build folders that are not caches by default.
    caches: Vec<String>,
    /// The programs by which a command is known to belong to it.
    programs: &'static str,
}

impl Toolchain {
    /// The same commands, from a project that has them in `folder`. Only the project's own `.venv` is active by itself.
    fn within(self, folder: &str) -> Self {
        let cd = format!("cd {}", text::shell_word(folder.trim_end_matches('/')));
        let activate: String = self.venv.iter().map(|venv| format!(". {venv}/bin/activate && ")).collect();
        let anchored = self
            .caches
            .iter()
            .map(|cache| cache.strip_prefix('/').map_or(cache.clone(), |it| format!("/{folder}{it}")));
        Self {
            gate: self.gate.map(|gate| format!("{cd} && {activate}{gate}")),
            setup: self.setup.map(|setup| format!("({cd} && {setup})")),
            caches: anchored.chain([".venv/", "target/"].map(|cache| format!("/{folder}{cache}"))).collect(),
            programs: self.programs,
            ..Self::default()
        }
    }

    /// The same, for a package that may share its installation with the project's `own`, and must not spoil that.
    fn beside(mut self, folder: &str, own: &[Self], tree: &Tree) -> Self {
        let is_shared = own.iter().any(|it| it.installation(&tree.prefix) == self.installation(&tree.path_of(folder)));
        // Left to itself, uv would remove what only the project needs.
        let sparing = |setup: String| format!("{} || true", setup.replace("uv sync", "uv sync --inexact"));
        self.setup = self.setup.filter(|_| !is_shared).map(sparing);
        self.within(folder)
    }

    /// The folder from the repository's root in which its setup works, if it is begun `within` that one, and what it does there.
    fn installation(&self, within: &str) -> Option<(String, &str)> {
        let setup = self.setup.as_deref()?;
        Some(match regex_captures!(r"^\(cd ([./]+) && (.*)\)$", setup) {
            Some((_, top, install)) => (text::path_in(within, &format!("{top}/")), install),
            None => (within.into(), setup),
        })
    }

    fn owns(&self, command: &str) -> bool {
        let steps = command.split(['&', '|', ';', '(']);
        let mut programs = steps.filter_map(|step| step.split_whitespace().find(|word| !word.contains('=')));
        programs.any(|program| self.programs.split(' ').any(|own| program.rsplit('/').next() == Some(own)))
    }
}

impl Detected {
    /// Looks at the project's folder in a revision. A package manager that the host lacks is fetched by the commands.
    pub async fn at(revision: &str, repository: &Repository) -> Result<Self> {
        let commit = repository.commit(revision).await?;
        let tree = Tree::at(&commit, repository.path_from_root(""), repository).await?;
        let (parts, dependents) = (tree.parts(), Packages::of(&tree).dependents());
        let own = Self::of(&tree).with_parts(&tree, Self::in_each(&parts, &tree, &commit, repository).await?);
        let has_owners_script = repository.project_folder().join(OWNERS_SCRIPT).is_file();
        let mut tested = Self::in_each(&dependents, &tree, &commit, repository).await?;
        let tops = tested_from_above(&dependents, &tested, &tree);
        tested.extend(Self::in_each(&tops, &tree, &commit, repository).await?);
        let mut detected = Self { has_owners_script, ..own }.with_dependents(&tree, tested);
        detected.ungated.extend(parts.into_iter().skip(MOST_PARTS).filter(|_| !tree.is_a_package()));
        detected.ungated.extend(dependents.into_iter().skip(MOST_PARTS));
        for Toolchain { gate, setup, setup_for_checks, .. } in
            detected.toolchains.iter_mut().chain(&mut detected.dependents)
        {
            for command in [gate, setup, setup_for_checks].into_iter().flatten() {
                *command = repository.host().os().python_command(command);
            }
        }
        Ok(detected)
    }

    /// The project that `repository`'s folder is a part of: the nearest folder with a manifest, from there up, or the top
    /// of its workspace if only that runs any tests.
    pub async fn project(revision: &str, repository: &Repository) -> Result<Repository> {
        let (prefix, folder) = (repository.path_from_root(""), repository.project_folder());
        if prefix.is_empty() || folder.join(OWNERS_SCRIPT).is_file() {
            return Ok(repository.clone());
        }
        let commit = repository.commit(revision).await?;
        let tree = Tree::at(&commit, prefix, repository).await?;
        let has_own = tree.tests_target().is_some() || !tree.parts().is_empty();
        let mut way = tree.upward().find(|up| tree.is_a_project(up)).filter(|_| !has_own);
        if let Some((nearest, top)) = way.clone().zip(tree.upward().find(|up| tree.is_node_workspace(up)))
            && tree.has(&format!("{nearest}package.json"))
            && Self::of(&Tree::at(&commit, tree.path_of(&nearest), repository).await?).gates().is_empty()
        {
            way = Some(top);
        }
        let above = way.unwrap_or_default().matches('/').count();
        Ok(repository.at(folder.ancestors().nth(above).unwrap_or(&folder)))
    }

    /// The toolchains that have tests in these folders.
    async fn in_each(
        folders: &[String],
        tree: &Tree,
        commit: &Commit,
        repository: &Repository,
    ) -> Result<Vec<(String, Toolchain)>> {
        let mut tested = Vec::new();
        for folder in folders.iter().take(MOST_PARTS) {
            tested.extend(Self::tested_in(folder, &Tree::at(commit, tree.path_of(folder), repository).await?));
        }
        Ok(tested)
    }

    fn tested_in(folder: &str, tree: &Tree) -> Vec<(String, Toolchain)> {
        Self::of(tree).toolchains.into_iter().filter(|it| it.gate.is_some()).map(|it| (folder.into(), it)).collect()
    }

    fn with_dependents(mut self, tree: &Tree, tested: Vec<(String, Toolchain)>) -> Self {
        self.dependents = tested.into_iter().map(|(folder, it)| it.beside(&folder, &self.toolchains, tree)).collect();
        self
    }

    /// A project with no manifest at its top is its parts, such as `backend/` and `frontend/`.
    fn with_parts(mut self, tree: &Tree, tested: Vec<(String, Toolchain)>) -> Self {
        if tree.is_a_package() || tested.is_empty() {
            let is_new = |part: &Toolchain| self.toolchains.iter().all(|own| own.programs != part.programs);
            self.ungated = tested.into_iter().filter(|(_, part)| is_new(part)).map(|(folder, _)| folder).collect();
        } else {
            self.ungated.extend(tree.has_tests_outside("", &tree.parts()).then(|| "./".into()));
            // What the top installs, its parts' tests may need.
            self.toolchains.retain(|it| it.gate.is_none() && tree.has("package.json"));
            self.toolchains.extend(tested.into_iter().map(|(folder, toolchain)| toolchain.within(&folder)));
        }
        self
    }

    fn of(tree: &Tree) -> Self {
        let workflows = Workflows::of(tree);
        let checks = checks::Checks::of(tree, &workflows);
        let usual = [
            compiled::cargo(tree),
            node::toolchain(tree, &workflows),
            python::toolchain(tree, &workflows, &checks.commands),
            compiled::go(tree),
            compiled::jvm(tree),
        ];
        let mut toolchains: Vec<_> = usual.into_iter().flatten().collect();
        // Beside another ecosystem, CMake most often builds a part of that.
        toolchains.extend(compiled::cmake(tree).filter(|_| toolchains.iter().all(|other| other.gate.is_none())));
        let make_target = tree.tests_target().map(String::from);
        Self { toolchains, checks, make_target, commits_owners_script: tree.has(OWNERS_SCRIPT), ..Self::default() }
    }

    /// The owner's `.takeover/gates.sh`; else the test command of each ecosystem in use; else a Makefile's.
    pub fn gates(&self) -> Vec<String> {
        let gates: Vec<_> = self.toolchains.iter().filter_map(|toolchain| toolchain.gate.clone()).collect();
        match gates.is_empty() {
            _ if self.has_owners_script => vec![format!("bash {OWNERS_SCRIPT}")],
            true => self.make_target.iter().map(|target| format!("make {target}")).collect(),
            false => gates,
        }
    }

    /// Whether the gates are the owner's own script, and so no guess.
    pub fn is_owners(&self) -> bool {
        self.has_owners_script
    }

    /// The project's lint, type and format checks, and the tests of the packages that depend on it, other than those that are among `gates`.
    pub fn checks(&self, gates: &[String]) -> Vec<String> {
        let is_new = |check: &&String| !gates.iter().any(|gate| gate.contains(*check));
        let tests = self.dependents.iter().flat_map(|it| &it.gate);
        tests.chain(&self.checks.commands).filter(is_new).cloned().collect()
    }

    /// The checks in the project's workflows that cannot be run outside them.
    pub fn out_of_reach(&self) -> &[String] {
        &self.checks.out_of_reach
    }

    /// Folders whose tests no detected gate runs.
    pub fn ungated(&self) -> &[String] {
        &self.ungated
    }

    /// What a fresh checkout needs before these gates and checks can run.
    pub fn setup(&self, gates: &[String], checks: &[String]) -> Option<String> {
        let steps = self.toolchains.iter().filter_map(|toolchain| {
            let setup = toolchain.setup.clone()?;
            let is_for_checks = checks.iter().any(|check| self.may_need(check, toolchain));
            let for_checks = toolchain.setup_for_checks.as_ref().filter(|_| is_for_checks);
            match gates.iter().any(|gate| self.may_need(gate, toolchain)) {
                true => Some(for_checks.iter().fold(setup, |setup, more| format!("{setup} && ({more} || true)"))),
                false => checks.iter().any(|check| toolchain.owns(check)).then(|| {
                    format!("({} || true)", for_checks.iter().fold(setup, |setup, more| format!("{setup} && {more}")))
                }),
            }
        });
        let others = self.dependents_in(checks).flat_map(|it| it.setup.clone());
        Some(steps.chain(others).collect::<Vec<_>>().join(" && ")).filter(|setup| !setup.is_empty())
    }

    fn dependents_in(&self, checks: &[String]) -> impl Iterator<Item = &Toolchain> {
        self.dependents.iter().filter(|it| it.gate.as_ref().is_some_and(|gate| checks.contains(gate)))
    }

    /// The build folders of these gates and checks, beyond those that are caches by default.
    pub fn caches(&self, gates: &[String], checks: &[String]) -> Vec<String> {
        let is_used = |toolchain: &&Toolchain| gates.iter().any(|gate| self.may_need(gate, toolchain));
        self.toolchains
            .iter()
            .filter(is_used)
            .chain(self.dependents_in(checks))
            .flat_map(|toolchain| toolchain.caches.clone())
            .collect()
    }

    /// Untracked files that these gates need copied in.
    pub fn copies(&self, gates: &[String]) -> Vec<String> {
        let is_untracked = self.has_owners_script && !self.commits_owners_script;
        let is_needed = is_untracked && gates.iter().any(|gate| gate.contains(OWNERS_SCRIPT));
        is_needed.then(|| OWNERS_SCRIPT.into()).into_iter().collect()
    }

    /// A script or a Makefile may call anything.
    fn may_need(&self, command: &str, toolchain: &Toolchain) -> bool {
        toolchain.owns(command) || !self.toolchains.iter().any(|other| other.owns(command))
    }
}

/// The top of the project's workspace, if one of its `dependents` has tests and no command of its own for them.
fn tested_from_above(dependents: &[String], tested: &[(String, Toolchain)], tree: &Tree) -> Vec<String> {
    let has_gate = |folder: &String| tested.iter().any(|(it, _)| it == folder);
    let is_needed = dependents.iter().take(MOST_PARTS).any(|it| !has_gate(it) && tree.has_tests_outside(it, &[]));
    let top = tree.upward().skip(1).find(|up| tree.is_node_workspace(up));
    top.into_iter().filter(|top| is_needed && !has_gate(top)).collect()
}

#[cfg(test)]
mod tests;
