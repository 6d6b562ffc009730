//! JavaScript and TypeScript, with npm, pnpm, Yarn or Bun.

use globset::GlobBuilder;
use lazy_regex::regex_is_match;
use serde_json::Value;
use takeover_core::text;

use super::Toolchain;
use super::packages::Packages;
use super::tree::{Tree, keys, strings};
use super::vocabulary::{changes_files, is_named_as_a_check};
use super::workflows::Workflows;

const LOCKFILES: [(&str, Manager); 6] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
    ("yarn.lock", Manager::Yarn),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];
/// The best first.
const TEST_SCRIPTS: [&str; 6] = ["test", "test:ci", "test:run", "test:unit", "tests", "unit"];

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

/// The project's `package.json`, and the workspace that it is in.
pub(super) struct Package<'a> {
    tree: &'a Tree,
    json: Value,
    /// The way to where dependencies are installed from: nothing, or `../` and so on.
    top: String,
    manager: Manager,
    /// As `packageManager` pins it.
    version: Option<String>,
}

pub(super) fn toolchain(tree: &Tree, workflows: &Workflows) -> Option<Toolchain> {
    let package = Package::of(tree)?;
    Some(Toolchain {
        gate: package.gate(workflows),
        setup: package.setup(),
        programs: "npm npx pnpm yarn bun bunx node jest vitest mocha ava tsc eslint prettier biome xo",
        ..Toolchain::default()
    })
}

impl Manager {
    fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }
}

impl<'a> Package<'a> {
    pub(super) fn of(tree: &'a Tree) -> Option<Self> {
        let json = Some(tree.data("package.json")).filter(Value::is_object)?;
        let locked = |up: &str| LOCKFILES.iter().find(|(name, _)| tree.has(&format!("{up}{name}"))).map(|it| it.1);
        let top = tree.upward().find(|up| tree.is_node_workspace(up) || (up.is_empty() && locked(up).is_some()));
        let top = top.unwrap_or_default();
        let at_top = tree.data(&format!("{top}package.json"));
        let pinned = at_top["packageManager"].as_str().and_then(|pin| pin.split('+').next()?.split_once('@'));
        let named = pinned.and_then(|(name, _)| LOCKFILES.iter().map(|it| it.1).find(|it| it.name() == name));
        let implied = tree.has(&format!("{top}pnpm-workspace.yaml")).then_some(Manager::Pnpm);
        let is_version = |version: &&str| version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
        Some(Self {
            manager: named.or(locked(&top)).or(implied).unwrap_or(Manager::Npm),
            version: pinned.map(|(_, version)| version).filter(is_version).map(String::from),
            tree,
            json,
            top,
        })
    }

    fn is_berry(&self) -> bool {
        let has_its_lockfile = self.tree.text(&format!("{}yarn.lock", self.top)).contains("__metadata:");
        let is_pinned = self.version.as_ref().is_some_and(|version| !version.starts_with("1."));
        self.manager == Manager::Yarn
            && (has_its_lockfile || is_pinned || self.tree.has(&format!("{}.yarnrc.yml", self.top)))
    }

    /// The manager's command, by way of npx if the owner does not have it.
    fn program(&self) -> String {
        let (name, version) =
            (self.manager.name(), self.version.as_ref().map(|it| format!("@{it}")).unwrap_or_default());
        match self.manager {
            _ if self.manager == Manager::Npm || self.tree.is_installed(name) => name.into(),
            Manager::Yarn if self.is_berry() => format!("npx --yes --package @yarnpkg/cli-dist{version} yarn"),
            // Later versions need a later Node than many have.
            Manager::Pnpm if version.is_empty() => "npx --yes pnpm@10".into(),
            _ => format!("npx --yes {name}{version}"),
        }
    }

    fn setup(&self) -> Option<String> {
        let is_own = |(name, manager): &(&str, Manager)| {
            *manager == self.manager && self.tree.has(&format!("{}{name}", self.top))
        };
        let install = match (self.manager, LOCKFILES.iter().any(is_own)) {
            (Manager::Npm, true) => "ci",
            (Manager::Yarn, true) if self.is_berry() => "install --immutable",
            (_, true) => "install --frozen-lockfile",
            (Manager::Npm, false) => "install --no-package-lock",
            (Manager::Yarn, false) if self.is_berry() => "install --no-immutable",
            (Manager::Bun, false) => "install --no-save",
            (_, false) => "install --no-lockfile",
        };
        let install = format!("{} {install}", self.program());
        let has_dependencies = ["dependencies", "devDependencies"].iter().any(|field| !self.json[field].is_null());
        match self.top.trim_end_matches('/') {
            "" => (has_dependencies || self.tree.is_node_workspace("")).then_some(install),
            top => Some(format!("(cd {top} && {install})")),
        }
    }

    fn script(&self, name: &str) -> Option<&str> {
        self.json["scripts"][name].as_str().filter(|script| !script.contains("no test specified"))
    }

    fn run(&self, script: &str) -> String {
        // `bun test` is Bun's own runner, whatever the script says.
        let verb = if script == "test" && self.manager != Manager::Bun { "" } else { "run " };
        format!("{} {verb}{}", self.program(), text::shell_word(script))
    }

    fn test_script(&self) -> Option<&'static str> {
        let ends =
            |script: &str| !script.split_whitespace().any(|word| ["--watch", "--watchAll", "watch"].contains(&word));
        TEST_SCRIPTS.into_iter().find(|name| self.script(name).is_some_and(ends))
    }

    fn gate(&self, workflows: &Workflows) -> Option<String> {
        let has_test_files = || self.tree.beneath("").any(|name| name.contains(".test.") || name.contains(".spec."));
        let tests = match (self.test_script(), self.manager) {
            (Some(script), _) => self.run(script),
            (None, Manager::Bun) if has_test_files() => format!("{} test", self.program()),
            (None, _) if !self.tree.is_node_workspace("") => return None,
            (None, Manager::Pnpm) => {
                // Side by side, each line of the packages' output would get a prefix, and no test could be read.
                format!(
                    "{0} --recursive run --if-present build && {0} --recursive --workspace-concurrency=1 test",
                    self.program()
                )
            }
            (None, _) => "npm test --workspaces --if-present".into(),
        };
        let builds_first = workflows
            .before(|it| calls(it).any(|name| name.starts_with("test")))
            .any(|it| calls(it).any(|name| name == "build"));
        let is_built =
            self.script("build").is_some() && builds_first && !self.reached_from(self.test_script()).contains(&"build");
        let steps = self.builds_of_siblings().into_iter().chain(is_built.then(|| self.run("build"))).chain([tests]);
        Some(steps.collect::<Vec<_>>().join(" && "))
    }

    /// What builds the other members of its workspace that it imports, or all of them for a top that only runs their tests.
    fn builds_of_siblings(&self) -> Vec<String> {
        let is_for_all =
            |name| self.script(name).is_some_and(|it| regex_is_match!(r"^npm (run )?test (-ws|--workspaces)", it));
        let tests_all = self.tree.is_node_workspace("")
            && self.manager != Manager::Pnpm
            && self.test_script().is_none_or(is_for_all);
        if self.top.is_empty() && !tests_all {
            return Vec::new();
        } else if self.manager == Manager::Pnpm {
            let build = format!("{} --filter '{{.}}^...' run --if-present build", self.program());
            return Vec::from_iter(self.json.to_string().contains("\"workspace:").then_some(build));
        }
        let is_built = |folder: &String| {
            let json = self.tree.data(&format!("{folder}package.json"));
            let entries = format!("{}{}", json["main"], json["exports"]);
            let mut files = entries.split('"').map(|it| it.trim_start_matches("./")).filter(|it| it.ends_with("js"));
            json["scripts"]["build"].is_string() && files.any(|file| !self.tree.has(&format!("{folder}{file}")))
        };
        let build = |folder: String| format!("(cd {} && {})", text::shell_word(&folder), self.run("build"));
        let packages = Packages::of(self.tree);
        let folders = match tests_all {
            true => packages.in_order().into_iter().filter(|it| self.has_member(it)).collect(),
            false => packages.needed(),
        };
        folders.into_iter().filter(is_built).map(build).collect()
    }

    fn has_member(&self, folder: &str) -> bool {
        let listed = strings(&self.json["workspaces"]).chain(strings(&self.json["workspaces"]["packages"]));
        let matcher = |it: &str| {
            GlobBuilder::new(it.trim_start_matches("./").trim_end_matches('/')).literal_separator(true).build().ok()
        };
        listed.filter_map(matcher).any(|it| it.compile_matcher().is_match(folder.trim_end_matches('/')))
    }

    /// The scripts that check, each once: not those that the tests or another of them run.
    pub(super) fn checks(&self) -> Vec<String> {
        let in_tests = self.reached_from(self.test_script());
        let is_check = |name: &&str| {
            let reached = self.reached_from(Some(name));
            let is_hook =
                ["pre", "post"].iter().any(|when| name.strip_prefix(when).is_some_and(|it| self.script(it).is_some()));
            let is_harmless =
                |name: &&str| !self.script(name).is_some_and(changes_files) && !TEST_SCRIPTS.contains(name);
            is_named_as_a_check(name) && !is_hook && !in_tests.contains(name) && reached.iter().all(is_harmless)
        };
        let checks: Vec<_> = keys(&self.json["scripts"]).filter(is_check).collect();
        let is_part = |name: &&&str| checks.iter().any(|it| it != *name && self.reached_from(Some(it)).contains(name));
        checks.iter().filter(|name| !is_part(name)).map(|name| self.run(name)).collect()
    }

    /// A script and all that it runs, hooks included.
    fn reached_from<'s>(&'s self, start: Option<&'s str>) -> Vec<&'s str> {
        let (mut reached, mut next) = (Vec::from_iter(start), 0);
        while let Some(name) = reached.get(next).copied() {
            let called: Vec<_> = calls(self.script(name).unwrap_or_default()).collect();
            let is_run = |other: &&str| {
                let is_hook = ["pre", "post"].iter().any(|when| other.strip_prefix(when) == Some(name));
                is_hook
                    || called
                        .iter()
                        .any(|it| it == other || it.strip_suffix('*').is_some_and(|it| other.starts_with(it)))
            };
            let more: Vec<_> = keys(&self.json["scripts"]).filter(is_run).filter(|it| !reached.contains(it)).collect();
            reached.extend(more);
            next += 1;
        }
        reached
    }
}

/// The words of `command` that may name a script: those after a package manager or a runner of scripts.
fn calls(command: &str) -> impl Iterator<Item = &str> {
    const RUNNERS: [&str; 10] =
        ["npm", "pnpm", "yarn", "bun", "nr", "run-s", "run-p", "npm-run-all", "--run", "concurrently"];
    let steps = command.split(['&', '|', ';']);
    let words = steps.flat_map(|step| step.split_whitespace().skip_while(|word| !RUNNERS.contains(word)).skip(1));
    words.map(|word| word.trim_matches(['"', '\'']).trim_start_matches("npm:"))
}
