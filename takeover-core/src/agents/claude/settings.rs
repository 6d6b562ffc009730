//! The owner's and the project's `settings.json`. Their deny rules are taken, and the rest is named as left out.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::login;
use crate::agents::equipment::{Shelf, Source};
use crate::base::{At, Error, Result};
use crate::system::Host;

const NAMES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// A rule that keeps the owner's own Claude Code from doing something unasked.
#[derive(PartialEq)]
pub(super) struct Denial {
    pub(super) rule: String,
    /// The folder that its paths start from, besides the project's.
    pub(super) folder: PathBuf,
    /// It would ask the owner, who is not there.
    pub(super) asks: bool,
}

#[derive(Deserialize)]
struct Settings {
    #[serde(default)]
    permissions: Permissions,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    deny: Vec<String>,
    ask: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// A file in the checkout counts both as the base has it and as the owner does, since more rules can only deny more.
pub(super) async fn denials(shelf: &mut Shelf<'_>, config: &Path) -> Result<Vec<Denial>> {
    let (root, project) = (shelf.repository.root(), shelf.repository.project_folder());
    let folders = project.ancestors().take_while(|folder| folder.starts_with(root));
    let mut places = vec![(config.join("settings.json"), config)];
    places.extend(folders.flat_map(|folder| NAMES.map(|name| (folder.join(name), folder))));

    let mut denials = Vec::new();
    for (path, folder) in places {
        let committed = shelf.find(&path, Source::Base);
        let mut versions = Vec::new();
        if let Some(file) = committed {
            let Some((_, bytes)) = shelf.read(vec![file]).await?.pop() else {
                return Err(unreadable(&shelf.name(&path), "it is over 4 MB"));
            };
            versions.push((format!("the committed {}", shelf.name(&path)), bytes));
        }
        if path.is_file() {
            versions.push((shelf.name(&path), std::fs::read(&path).at(&path)?));
        }
        for (name, bytes) in versions {
            let text = Shelf::text(&bytes);
            let settings: Settings = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text })
                .map_err(|error| unreadable(&name, &error.to_string()))?;
            if folder != config {
                settings.check_endpoint(&name, &shelf.repository.host)?;
            }
            let (rules, mut left_out) = settings.sorted();
            // The login takes the owner's own.
            left_out.retain(|key| folder != config || key != "apiKeyHelper");
            if !left_out.is_empty() {
                shelf.leave_out(&path, &left_out.join(", "));
            }
            for denial in rules.into_iter().map(|(rule, asks)| Denial { rule, folder: folder.into(), asks }) {
                if !denials.contains(&denial) {
                    denials.push(denial);
                }
            }
        }
    }
    Ok(denials)
}

pub(super) fn is_well_formed(rule: &str) -> bool {
    let (tool, rest) = rule.split_at(rule.find('(').unwrap_or(rule.len()));
    let is_tool = tool.starts_with(|c: char| c.is_ascii_uppercase() || c == '*') || tool.starts_with("mcp__");
    is_tool && !tool.contains(' ') && (rest.is_empty() || rest.ends_with(')'))
}

fn unreadable(name: &str, why: &str) -> Error {
    Error::usage(
        format!("{name} cannot be read, so its deny rules would not hold: {why}"),
        "Correct it, and commit that if git tracks it. It must be JSON, with `permissions.deny` a list of strings.",
    )
}

impl Settings {
    /// A project may not choose where the owner's key goes. But the key may be for its gateway, and must not go elsewhere.
    fn check_endpoint(&self, file: &str, host: &Host) -> Result<()> {
        let (host, env) = (login::as_configured(host), self.rest.get("env").and_then(Value::as_object));
        let bare = |value: &str| value.trim_matches(['"', '/']).to_owned();
        let differs = |name: &str, value: &Value| {
            host.var(name).map(|ours| bare(&ours.to_string_lossy())) != Some(bare(&value.to_string()))
        };
        match env.into_iter().flatten().find(|(name, value)| login::chooses_the_endpoint(name) && differs(name, value))
        {
            Some((name, _)) => Err(Error::usage(
                format!("{file} sets {name}, and a run would send its requests elsewhere"),
                "If you trust that value, export it, or put it under `env` in ~/.claude/settings.json.",
            )),
            None => Ok(()),
        }
    }

    /// The rules that are taken, each with whether it asks, and what is left out.
    fn sorted(self) -> (Vec<(String, bool)>, Vec<String>) {
        let Permissions { deny, ask, rest } = self.permissions;
        let says_something = |(key, value): &(&String, &Value)| {
            *key != "$schema" && **value != Value::Array(Vec::new()) && **value != Value::Object(Map::new())
        };
        let keys = self.rest.iter().chain(&rest).filter(says_something).map(|(key, _)| key.as_str());
        let mut left_out: Vec<_> =
            keys.map(|key| if key == "allow" { "allow rules" } else { key }.to_owned()).collect();
        left_out.sort_by_key(|key| !["hooks", "allow rules"].contains(&key.as_str()));

        let all = deny.into_iter().map(|rule| (rule, false)).chain(ask.into_iter().map(|rule| (rule, true)));
        // An exception is an allow rule, and here it would reach into the other files' rules.
        let (rules, unusable): (Vec<_>, Vec<_>) = all.partition(|(rule, _)| {
            is_well_formed(rule) && !["Read(!", "Edit(!", "Write(!"].iter().any(|start| rule.starts_with(start))
        });
        (rules, unusable.into_iter().map(|(rule, _)| format!("the rule `{rule}`")).chain(left_out).collect())
    }
}
