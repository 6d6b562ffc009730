//! Which of a repository's packages depend on which.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_captures};
use serde_json::Value;

use super::tree::{Tree, folder_and_file};

/// Modules under a `go.work` may import each other without a `require`, so each both has this name and needs it.
const GO_WORK: &str = "go.work";

#[derive(Default)]
struct Package {
    names: BTreeSet<String>,
    needs: BTreeSet<String>,
    /// Its manifests, with one name for all of Python's.
    kinds: BTreeSet<String>,
}

/// By their folders, from the project's.
pub(super) struct Packages<'a> {
    tree: &'a Tree,
    all: BTreeMap<String, Package>,
}

impl<'a> Packages<'a> {
    pub(super) fn of(tree: &'a Tree) -> Self {
        let (mut all, mut aliases) = (BTreeMap::<_, Package>::new(), Vec::new());
        let has_go_work = tree.upward().any(|up| tree.has(&format!("{up}{GO_WORK}")));
        for manifest in tree.manifests() {
            let (folder, file) = folder_and_file(&manifest);
            let (package, data) = (all.entry(folder.to_owned()).or_default(), tree.data(&manifest));
            let (text, path) = (tree.text(&manifest), tree.path_of(folder));
            let last_folder = path.rsplit('/').nth(1);
            let name = match file {
                "package.json" => data["name"].as_str(),
                "Cargo.toml" => data["package"]["name"].as_str(),
                "pyproject.toml" => data["project"]["name"].as_str().or(data["tool"]["poetry"]["name"].as_str()),
                "setup.py" => regex_captures!(r#"\bname\s*=\s*["']([\w.-]+)"#, text).map(|(_, name)| name),
                "go.mod" => regex_captures!(r"(?m)^module (\S+)", text).map(|(_, name)| name),
                "requirements.txt" => None,
                _ => last_folder,
            };
            let is_pythons = ["setup.py", "requirements.txt", "Pipfile"].contains(&file);
            package.kinds.insert(if is_pythons { "pyproject.toml" } else { file }.into());
            let shared = (file == "go.mod" && has_go_work).then(|| GO_WORK.to_owned());
            let by_path = last_folder.map(|it| format!("./{it}"));
            package.names.extend(name.into_iter().chain(by_path.as_deref()).flat_map(names_in).chain(shared.clone()));
            package.needs.extend(shared.into_iter().chain(match file {
                "package.json" | "Cargo.toml" | "pyproject.toml" => listed_in(&data, false),
                _ => names_in(text).collect(),
            }));
            let offered = data["workspace"]["dependencies"].as_object().into_iter().flatten();
            aliases.extend(offered.filter_map(|(alias, it)| Some((spelt(alias), spelt(it["package"].as_str()?)))));
        }
        for package in all.values_mut() {
            let known_as = aliases.iter().filter(|(_, name)| package.names.contains(name));
            package.names.extend(Vec::from_iter(known_as.map(|(alias, _)| alias.clone())));
        }
        Self { tree, all }
    }

    /// Those whose tests a change to the project could break, and that its own gate leaves out, the nearest first.
    pub(super) fn dependents(&self) -> Vec<String> {
        let is_apart = |folder: &str| folder.starts_with("../") || self.is_passed_over(folder);
        let (mut apart, own): (Vec<_>, Vec<_>) = self.all.iter().partition(|(folder, _)| is_apart(folder));
        let needed = self.needed();
        let is_a_part = |folder: &String| {
            let has_go_tests = || self.tree.beneath(folder).any(|name| name.ends_with("_test.go"));
            !folder.starts_with("../") && (needed.contains(folder) || has_go_tests())
        };
        let mut changed: Vec<_> = apart.extract_if(.., |(folder, _)| is_a_part(folder)).collect();
        let mut found: Vec<_> = changed.iter().map(|(folder, _)| (*folder).clone()).collect();
        changed.extend(own);
        while !changed.is_empty() {
            let is_affected = |it: &Package| changed.iter().any(|(_, other)| !it.needs.is_disjoint(&other.names));
            changed = apart.extract_if(.., |(_, package)| is_affected(package)).collect();
            found.extend(changed.iter().map(|(folder, _)| (*folder).clone()));
        }
        // The top of a workspace can use its members without naming them.
        let folders = Vec::from_iter(self.all.keys().cloned());
        let is_a_top =
            |top: &String| self.tree.is_node_workspace(top) || self.tree.uv_workspace().as_ref() == Some(top);
        let has_own_tests = |top: &String| is_a_top(top) && self.tree.has_tests_outside(top, &folders);
        found.extend(self.tree.upward().skip(1).find(has_own_tests).filter(|top| !found.contains(top)));
        found
    }

    /// Whether it is within the project, where `go test ./...` or `cargo test` does not go.
    fn is_passed_over(&self, folder: &str) -> bool {
        let both_have = |name: &str| self.tree.has(name) && self.tree.has(&format!("{folder}{name}"));
        let is_cargos = self.tree.data("Cargo.toml")["workspace"].is_null() && both_have("Cargo.toml");
        !folder.is_empty() && (both_have("go.mod") || is_cargos)
    }

    /// Those that the project depends on, directly or through others, each after those that it needs itself.
    pub(super) fn needed(&self) -> Vec<String> {
        let mut found = Vec::new();
        self.visit("", &mut BTreeSet::from([""]), &mut found);
        found
    }

    /// All that are within the project, each after those that it needs.
    pub(super) fn in_order(&self) -> Vec<String> {
        let (mut seen, mut found) = (BTreeSet::from([""]), Vec::new());
        for folder in self.all.keys().filter(|it| !it.starts_with("../")) {
            if seen.insert(folder) {
                self.visit(folder, &mut seen, &mut found);
                found.push(folder.clone());
            }
        }
        found
    }

    fn visit<'s>(&'s self, folder: &str, seen: &mut BTreeSet<&'s str>, found: &mut Vec<String>) {
        let Some(package) = self.all.get(folder) else { return };
        // A manifest that is read as plain text has its own name in it, and so may a copy of the package.
        let nearest = |name: &String| {
            let named = self.all.iter().filter(|(_, other)| other.names.contains(name));
            let nearest = named.min_by_key(|(folder, other)| {
                (other.kinds.is_disjoint(&package.kinds), folder.matches("../").count(), folder.len())
            });
            nearest.map(|(folder, _)| folder)
        };
        for other in BTreeSet::from_iter(package.needs.difference(&package.names).filter_map(nearest)) {
            if seen.insert(other) {
                self.visit(other, seen, found);
                found.push(other.clone());
            }
        }
    }
}

/// The names in a manifest's tables of dependencies. Those of a workspace only offer a package to its members.
fn listed_in(value: &Value, is_a_dependency: bool) -> Vec<String> {
    let entry = |(key, value): (&String, &Value)| {
        let own = names_in(key).filter(|_| is_a_dependency);
        Vec::from_iter(own.chain(listed_in(value, is_a_dependency || key.to_lowercase().contains("dependenc"))))
    };
    match value {
        Value::Object(table) => table.iter().filter(|(key, _)| *key != "workspace").flat_map(entry).collect(),
        Value::Array(list) => list.iter().flat_map(|it| listed_in(it, is_a_dependency)).collect(),
        Value::String(text) if is_a_dependency => names_in(text).collect(),
        _ => Vec::new(),
    }
}

/// Each word that could name a package. A relative path is known by its last folder.
fn names_in(text: &str) -> impl Iterator<Item = String> {
    let words = regex!(r"@?[\w./-]+").find_iter(text).map(|word| word.as_str().trim_end_matches('/'));
    words.map(|word| spelt(word.rfind('/').filter(|_| word.starts_with('.')).map_or(word, |slash| &word[slash..])))
}

fn spelt(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}
