//! The packages elsewhere in the repository that a change to the project could break.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_captures};
use serde_json::Value;

use super::tree::Tree;

#[derive(Default)]
struct Package {
    names: BTreeSet<String>,
    needs: BTreeSet<String>,
}

/// The folders of those that depend on a package in the project, directly or through others, the nearest first.
/// `manifests` are all of the repository's, and `tree` must have read them.
pub(super) fn dependents(tree: &Tree, manifests: &[String]) -> Vec<String> {
    let mut packages = BTreeMap::<&str, Package>::new();
    for manifest in manifests {
        let (folder, file) = manifest.split_at(manifest.rfind('/').map_or(0, |slash| slash + 1));
        let (package, data) = (packages.entry(folder).or_default(), tree.data(manifest));
        let names =
            [&data["name"], &data["package"]["name"], &data["project"]["name"], &data["tool"]["poetry"]["name"]];
        let module = regex_captures!(r"(?m)^module (\S+)", tree.text(manifest)).map(|(_, name)| name);
        let path = tree.path_of(folder);
        let name = names.into_iter().find_map(Value::as_str).or(module).or(path.rsplit('/').nth(1));
        package.names.extend(name.into_iter().flat_map(names_in));
        package.needs.extend(match file {
            "package.json" | "Cargo.toml" | "pyproject.toml" => listed_in(&data, false),
            _ => names_in(tree.text(manifest)).collect(),
        });
    }
    let (mut outside, own): (Vec<_>, Vec<_>) = packages.into_iter().partition(|(folder, _)| folder.starts_with("../"));
    let mut changed: BTreeSet<_> = own.into_iter().flat_map(|(_, package)| package.names).collect();
    let mut found = Vec::new();
    loop {
        let next: Vec<_> = outside.extract_if(.., |(_, package)| !package.needs.is_disjoint(&changed)).collect();
        if next.is_empty() {
            return found;
        }
        found.extend(next.iter().map(|(folder, _)| (*folder).to_owned()));
        changed = next.into_iter().flat_map(|(_, package)| package.names).collect();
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

/// Each word that could name a package, in one spelling. A relative path names its last folder.
fn names_in(text: &str) -> impl Iterator<Item = String> {
    let words = regex!(r"[\w@./-]+").find_iter(text).map(|word| word.as_str().trim_end_matches('/'));
    let names = words.map(|word| word.rsplit('/').next().filter(|_| word.starts_with('.')).unwrap_or(word));
    names.map(|name| name.to_lowercase().replace('_', "-"))
}
