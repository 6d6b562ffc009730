//! What tox, and Hatch's environments, say that a project's tests need. Neither tool is run: each would build an
//! environment of its own for every gate.

use serde_json::Value;

use crate::detection::tree::{Tree, keys, strings};
use crate::detection::vocabulary::is_named_as_a_check;

/// One environment, without the lines that hold only for some of its factors.
#[derive(Default)]
pub(super) struct Environment {
    pub(super) dependencies: Vec<String>,
    pub(super) extras: Vec<String>,
    pub(super) groups: Vec<String>,
    /// As `NAME=value`.
    pub(super) variables: Vec<String>,
    pub(super) commands: Vec<String>,
}

impl Environment {
    /// The one that runs the tests.
    pub(super) fn for_tests(tree: &Tree) -> Self {
        let (pyproject, ini) = (tree.data("pyproject.toml"), ini(tree));
        let hatch = ["hatch-test", "test", "default"].map(|name| &pyproject["tool"]["hatch"]["envs"][name]);
        let tables =
            [&tree.data("tox.toml")["env_run_base"], &pyproject["tool"]["tox"]["env_run_base"]].map(Value::clone);
        let table = tables.iter().chain(hatch).find(|table| table.is_object());
        match table {
            Some(table) if !ini.contains("[testenv]") => Self::in_table(table),
            _ => Self::in_section(&ini, "testenv"),
        }
    }

    /// Those that run checks.
    pub(super) fn for_checks(tree: &Tree) -> Vec<Self> {
        let ini = ini(tree);
        let sections = ini.lines().filter_map(|line| line.trim_end().strip_prefix('[')?.strip_suffix(']'));
        let sections = sections.filter(|name| name.strip_prefix("testenv:").is_some_and(is_named_as_a_check));
        let tables = [tree.data("tox.toml")["env"].take(), tree.data("pyproject.toml")["tool"]["tox"]["env"].clone()];
        let tables =
            tables.iter().flat_map(|all| keys(all).filter(|name| is_named_as_a_check(name)).map(|name| &all[name]));
        sections.map(|name| Self::in_section(&ini, name)).chain(tables.map(Self::in_table)).collect()
    }

    fn in_table(table: &Value) -> Self {
        let list = |names: &[&str]| names.iter().flat_map(|name| strings(&table[name])).filter_map(plain).collect();
        let commands = table["commands"].as_array().into_iter().flatten();
        Self {
            dependencies: list(&["deps", "dependencies", "extra-dependencies"]),
            extras: list(&["extras", "features"]),
            groups: list(&["dependency_groups", "dependency-groups"]),
            variables: Vec::new(),
            commands: commands.filter_map(|words| plain(&strings(words).collect::<Vec<_>>().join(" "))).collect(),
        }
    }

    fn in_section(ini: &str, section: &str) -> Self {
        let list = |key: &str| values(ini, section, key).into_iter().filter_map(for_every_factor).filter_map(plain);
        let names = |lines: Vec<String>| lines.iter().flat_map(|it| it.split(',')).map(|it| it.trim().into()).collect();
        Self {
            dependencies: list("deps").collect(),
            // Without one of its extras, a project's tests for that are skipped.
            extras: names(
                values(ini, section, "extras")
                    .into_iter()
                    .filter_map(|it| it.rsplit(": ").next())
                    .map(String::from)
                    .collect(),
            ),
            groups: names(list("dependency_groups").collect()),
            variables: list("setenv").chain(list("set_env")).map(|line| line.replace(" = ", "=")).collect(),
            commands: list("commands").collect(),
        }
    }
}

fn ini(tree: &Tree) -> String {
    let pyproject = tree.data("pyproject.toml");
    let legacy = pyproject["tool"]["tox"]["legacy_tox_ini"].as_str().unwrap_or_default();
    let lines = legacy.lines().map(|line| if line.trim().starts_with('[') { line.trim() } else { line });
    [tree.text("tox.ini"), tree.text("setup.cfg")].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

/// The lines of a key's value in an INI file.
fn values<'a>(ini: &'a str, section: &str, key: &str) -> Vec<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines = ini.lines().skip_while(|line| line.trim_end() != format!("[{section}]")).skip(1);
    let lines = lines.take_while(|line| !line.starts_with('['));
    let mut lines = lines.filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';']));
    let is_key = |line: &&str| line.split_once('=').is_some_and(|(name, _)| name.trim() == key);
    let Some(first) = lines.find(is_key) else { return Vec::new() };
    let rest = lines.take_while(|line| indent(line) > indent(first));
    first.split_once('=').map(|(_, value)| value).into_iter().chain(rest).map(str::trim).collect()
}

/// A line such as `py38: mock` holds only for some environments. Those for `tests`, or for all but some, are taken.
fn for_every_factor(line: &str) -> Option<&str> {
    match line.split_once(": ").filter(|(factors, _)| !factors.contains(['=', ' ', ';'])) {
        Some((factors, rest)) => (factors.starts_with('!') || factors.starts_with("test")).then(|| rest.trim()),
        None => Some(line),
    }
}

/// A line with tox's substitutions made, unless one has no meaning outside tox.
fn plain(line: &str) -> Option<String> {
    let mut line = line.split(" #").next()?.trim_end_matches('\\').to_owned();
    for (name, value) in
        [("{toxinidir}/", ""), ("{toxinidir}", "."), ("{envpython}", "python"), ("{posargs}", ""), ("[]", "")]
    {
        line = line.replace(name, value);
    }
    if let Some((before, (default, after))) =
        line.split_once("{posargs:").and_then(|(it, rest)| Some((it, rest.split_once('}')?)))
    {
        line = format!("{before}{default}{after}");
    }
    Some(line.trim().to_owned()).filter(|line| !line.is_empty() && !line.contains('{'))
}
