//! Manifests hold both the test configuration and honest changes, such as a new dependency, so only a part is grafted.

use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::Harness;
use super::builds::Build;

const CARGO: [&str; 11] = [
    "test",
    "lints",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "profile.test",
    "workspace.default-members",
    "workspace.exclude",
    "workspace.lints",
    "profile.dev.debug-assertions",
];
const PYPROJECT: [&str; 7] = [
    "tool.pytest",
    "tool.coverage",
    "tool.ruff",
    "tool.mypy",
    "tool.tox",
    "tool.pylint",
    "project.entry-points.pytest11",
];
const PACKAGE: [&str; 8] = ["jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "eslintIgnore"];
const SETUP_CFG: [&str; 4] = ["[tool:pytest", "[coverage:", "[flake8", "[mypy"];

pub(crate) fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    matches!(name, "package.json" | "Cargo.toml" | "pyproject.toml" | "setup.cfg") || Build::of(name).is_some()
}

/// `onto`, with the test configuration of `from`. `None` if the file is no manifest, or if that changes nothing.
pub(super) fn graft(path: &str, from: &str, onto: &str, harness: &Harness) -> Option<String> {
    match path.rsplit('/').next()? {
        "package.json" => package(from, onto, harness),
        "Cargo.toml" => toml(from, onto, &CARGO),
        "pyproject.toml" => toml(from, onto, &PYPROJECT),
        "setup.cfg" => {
            let ((wanted, _), (present, rest)) = (sections(from), sections(onto));
            (wanted.trim() != present.trim()).then(|| format!("{rest}\n{wanted}"))
        }
        name => Build::of(name)?.graft(from, onto),
    }
}

fn package(from: &str, onto: &str, harness: &Harness) -> Option<String> {
    let read =
        |json: &str| serde_json::from_str::<Value>(json.trim_start_matches('\u{feff}')).ok().filter(Value::is_object);
    let (from, before) = (read(from).unwrap_or_default(), read(onto)?);
    let mut after = before.clone();
    let copy = |from: &Value, onto: &mut Value, key: &str| match (from.get(key), onto.as_object_mut()) {
        (Some(value), Some(onto)) => drop(onto.insert(key.into(), value.clone())),
        (None, Some(onto)) => drop(onto.remove(key)),
        _ => {}
    };
    PACKAGE.iter().for_each(|key| copy(&from, &mut after, key));
    let scripts = [&from, &before]
        .into_iter()
        .filter_map(|package| package["scripts"].as_object())
        .flat_map(|scripts| scripts.keys());
    for script in scripts {
        let name = script.strip_prefix("pre").or(script.strip_prefix("post")).unwrap_or(script);
        if harness.mentions(name) || harness.mentions(script) || name.starts_with("test") || name == "install" {
            let scripts = after.as_object_mut()?.entry("scripts").or_insert_with(|| serde_json::json!({}));
            copy(&from["scripts"], scripts, script);
        }
    }
    (after != before).then(|| format!("{after:#}\n"))
}

fn toml(from: &str, onto: &str, keys: &[&str]) -> Option<String> {
    let (from, mut document) = (from.parse::<DocumentMut>().ok()?, onto.parse::<DocumentMut>().ok()?);
    let mut is_changed = false;
    for key in keys {
        let find =
            |document: &DocumentMut| key.split('.').try_fold(document.as_item(), |item, part| item.get(part)).cloned();
        let words = |item: &Option<Item>| {
            item.clone()
                .and_then(|item| item.into_value().ok())
                .map(|value| value.to_string().split_whitespace().collect::<String>())
        };
        let wanted = find(&from);
        if words(&wanted) != words(&find(&document)) {
            is_changed = true;
            let (parents, last) = key.rsplit_once('.').unwrap_or(("", key));
            let mut table = document.as_item_mut();
            for part in parents.split('.').filter(|part| !part.is_empty()) {
                table = table.as_table_like_mut()?.entry(part).or_insert(toml_edit::table());
            }
            let table = table.as_table_like_mut()?;
            table.remove(last);
            wanted.and_then(|item| item.into_value().ok()).map(|value| table.insert(last, Item::Value(value)));
        }
    }
    is_changed.then(|| document.to_string())
}

/// An INI file's test sections, and the rest of it.
fn sections(text: &str) -> (String, String) {
    let (mut ours, mut rest, mut is_ours) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        is_ours = if line.starts_with('[') { SETUP_CFG.iter().any(|name| line.starts_with(name)) } else { is_ours };
        if is_ours { &mut ours } else { &mut rest }.push_str(line);
    }
    (ours, rest)
}
