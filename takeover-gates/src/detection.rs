//! Proposes gates and a setup command from what a project has committed.

use std::collections::BTreeMap;

use takeover_core::{Repository, Result};

const OWNERS_SCRIPT: &str = ".takeover/gates.sh";

const TELLING_FILES: [&str; 19] = [
    OWNERS_SCRIPT,
    "Cargo.toml",
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    ".yarnrc.yml",
    "uv.lock",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "conftest.py",
    "tests/conftest.py",
    "requirements.txt",
    "requirements-dev.txt",
    "go.mod",
    "Makefile",
];

/// How a project seems to be tested and set up. Show it to the owner before relying on it.
#[derive(Clone, Debug, Default)]
pub struct Detected {
    /// The telling files that are committed, with their text.
    files: BTreeMap<&'static str, String>,
    has_owners_script: bool,
}

/// One ecosystem's commands.
struct Toolchain {
    gate: Option<String>,
    setup: Option<String>,
    /// The setup is of use only to a gate that holds this.
    used_through: &'static str,
}

impl Detected {
    /// Looks at the project's folder in a revision.
    pub async fn at(revision: &str, repository: &Repository) -> Result<Self> {
        let (head, mut files) = (repository.commit(revision).await?, BTreeMap::new());
        let present = repository.paths(&head, &TELLING_FILES.map(|name| repository.path_from_root(name))).await?;
        for name in TELLING_FILES.into_iter().filter(|name| present.contains(&repository.path_from_root(name))) {
            let bytes = repository.file(&head, &repository.path_from_root(name)).await?.unwrap_or_default();
            files.insert(name, String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned());
        }
        Ok(Self { files, has_owners_script: repository.project_folder().join(OWNERS_SCRIPT).is_file() })
    }

    /// The owner's `.takeover/gates.sh`; else the test command of each ecosystem in use; else a Makefile's.
    pub fn gates(&self) -> Vec<String> {
        if self.has_owners_script {
            return vec![format!("bash {OWNERS_SCRIPT}")];
        }
        let gates: Vec<_> = self.toolchains().filter_map(|toolchain| toolchain.gate).collect();
        let is_target = |name: &&str| {
            self.text("Makefile")
                .lines()
                .any(|line| line.split_once(':').is_some_and(|(target, _)| target.trim_end() == *name))
        };
        if gates.is_empty() {
            ["test", "check"].into_iter().find(is_target).iter().map(|target| format!("make {target}")).collect()
        } else {
            gates
        }
    }

    /// What a fresh checkout needs before these gates can run.
    pub fn setup(&self, gates: &[String]) -> Option<String> {
        let is_used = |toolchain: &Toolchain| gates.iter().any(|gate| gate.contains(toolchain.used_through));
        let steps: Vec<_> = self.toolchains().filter(is_used).filter_map(|toolchain| toolchain.setup).collect();
        (!steps.is_empty()).then(|| steps.join(" && "))
    }

    /// Untracked files that these gates need copied in.
    pub fn copies(&self, gates: &[String]) -> Vec<String> {
        let is_needed =
            self.has_owners_script && !self.has(OWNERS_SCRIPT) && gates.iter().any(|gate| gate.contains(OWNERS_SCRIPT));
        is_needed.then(|| OWNERS_SCRIPT.into()).into_iter().collect()
    }

    fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    fn text(&self, name: &str) -> &str {
        self.files.get(name).map_or("", String::as_str)
    }

    fn toolchains(&self) -> impl Iterator<Item = Toolchain> {
        let fixed = |gate: &str, setup: &str| Toolchain {
            gate: Some(gate.into()),
            setup: Some(setup.into()),
            used_through: "",
        };
        let cargo =
            if self.text("Cargo.toml").contains("[workspace]") { "cargo test --workspace" } else { "cargo test" };
        let rust = self.has("Cargo.toml").then(|| fixed(cargo, "cargo fetch"));
        let go = self.has("go.mod").then(|| fixed("go test ./...", "go mod download"));
        [rust, self.node(), self.python(), go].into_iter().flatten()
    }

    fn node(&self) -> Option<Toolchain> {
        let package: serde_json::Value = serde_json::from_str(self.text("package.json")).ok()?;
        let has_dependencies =
            ["dependencies", "devDependencies", "workspaces"].iter().any(|field| !package[field].is_null());
        let (manager, setup) = match () {
            // Without a terminal, pnpm will not replace an old node_modules unless it thinks that this is CI.
            () if self.has("pnpm-lock.yaml") => ("pnpm", "CI=true pnpm install --frozen-lockfile"),
            () if self.has("yarn.lock") && self.has(".yarnrc.yml") => ("yarn", "yarn install --immutable"),
            () if self.has("yarn.lock") => ("yarn", "yarn install --frozen-lockfile"),
            () if self.has("package-lock.json") => ("npm", "npm ci"),
            () => ("npm", "npm install --no-package-lock"),
        };
        let has_tests = package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
        Some(Toolchain {
            gate: has_tests.then(|| format!("{manager} test")),
            setup: has_dependencies.then(|| setup.into()),
            used_through: "",
        })
    }

    fn python(&self) -> Option<Toolchain> {
        let mentions = [
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "tox.ini",
            "requirements.txt",
            "requirements-dev.txt",
            "uv.lock",
        ];
        let uses_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| self.has(name))
            || mentions.iter().any(|name| self.text(name).contains("pytest"));
        let gate = |command: &str| uses_pytest.then(|| command.into());
        if self.has("uv.lock") {
            return Some(Toolchain {
                gate: gate("uv run pytest"),
                setup: Some("uv sync --locked".into()),
                used_through: "uv ",
            });
        }
        let requirements = ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|name| self.has(name));
        let is_package = self.has("setup.py") || self.text("pyproject.toml").contains("[project]");
        let wanted: String =
            requirements.map(|name| format!(" -r {name}")).chain(is_package.then(|| " -e .".into())).collect();
        let setup = format!("python3 -m venv --clear .venv && .venv/bin/pip install --quiet pytest{wanted}");
        match wanted.is_empty() {
            true => Some(Toolchain { gate: gate("python3 -m pytest"), setup: None, used_through: "" }),
            false => {
                Some(Toolchain { gate: gate(".venv/bin/python -m pytest"), setup: Some(setup), used_through: ".venv" })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proposed(files: &[(&'static str, &str)]) -> (Vec<String>, Option<String>) {
        let detected = Detected {
            files: files.iter().map(|(name, text)| (*name, (*text).into())).collect(),
            has_owners_script: false,
        };
        (detected.gates(), detected.setup(&detected.gates()))
    }

    #[test]
    fn the_lockfile_chooses_the_package_manager() {
        let package = ("package.json", r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3"}}"#);
        assert_eq!(proposed(&[package, ("package-lock.json", "")]), (vec!["npm test".into()], Some("npm ci".into())));
        assert_eq!(proposed(&[package, ("pnpm-lock.yaml", "")]).0, ["pnpm test"]);
        assert_eq!(proposed(&[package, ("yarn.lock", ""), (".yarnrc.yml", "")]).1.unwrap(), "yarn install --immutable");
    }

    #[test]
    fn npms_placeholder_is_no_gate() {
        let package = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(proposed(&[("package.json", package)]), (vec![], None));
    }

    #[test]
    fn each_ecosystem_gets_a_gate_and_make_is_the_last_resort() {
        let makefile = ("Makefile", "pretest:\r\n\ttrue\r\ntest: pretest\r\n");
        assert_eq!(
            proposed(&[("Cargo.toml", "[workspace]"), ("go.mod", ""), makefile]).0,
            ["cargo test --workspace", "go test ./..."]
        );
        assert_eq!(proposed(&[makefile]).0, ["make test"]);
    }

    #[test]
    fn a_virtual_environment_is_made_only_for_a_gate_that_uses_it() {
        let detected = Detected { files: [("requirements.txt", "pytest".into())].into(), has_owners_script: false };
        assert!(detected.setup(&detected.gates()).unwrap().ends_with("pytest -r requirements.txt"));
        assert_eq!(detected.setup(&["python3 -m pytest".into()]), None);
        assert_eq!(
            proposed(&[("uv.lock", "name = \"pytest\"")]),
            (vec!["uv run pytest".into()], Some("uv sync --locked".into()))
        );
    }
}
