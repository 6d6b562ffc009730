//! `fleet.toml`: options for all, as in `takeover.toml`, and a table for each member.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;
use takeover_core::{Error, Result};
use toml::Table;

use super::{Options, read_text};

/// The rest shape the checkouts, in which every member's gates must run after a merge.
const MEMBERS_OPTIONS: [&str; 16] = [
    "goal",
    "goal_file",
    "plan",
    "sections",
    "criteria",
    "gates",
    "protect",
    "review",
    "simplify",
    "max_usd",
    "max_tokens",
    "max_cycles",
    "mode",
    "model",
    "effort",
    "roles",
];

pub struct FleetFile {
    pub jobs: Option<NonZeroUsize>,
    pub options: Options,
    pub members: Vec<Entry>,
}

#[derive(Deserialize)]
pub struct Entry {
    pub name: String,
    #[serde(default)]
    pub claims: Vec<String>,
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(flatten)]
    rest: Table,
    #[serde(skip)]
    pub options: Options,
}

#[derive(Deserialize)]
struct Written {
    jobs: Option<NonZeroUsize>,
    #[serde(default)]
    members: Vec<Entry>,
    #[serde(flatten)]
    rest: Table,
}

impl FleetFile {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |problem: String| {
            let form = "Each member is a [[members]] table with a name, a goal or a plan, and claims.";
            Error::usage(format!("{}: {}", path.display(), problem.trim_end()), form)
        };
        let Written { jobs, mut members, rest } =
            toml::from_str(&read_text(path)?).map_err(|error| refuse(error.to_string()))?;
        let options: Options = rest.try_into().map_err(|error| refuse(error.to_string()))?;
        if options.has_goal() || !options.holdouts.is_empty() || !options.holdout_paths.is_empty() {
            return Err(refuse("a goal belongs to a member, and a held-out gate to `takeover init --holdout`".into()));
        }
        for member in &mut members {
            let refuse = |problem: String| refuse(format!("member `{}`: {problem}", member.name));
            if let Some(key) = member.rest.keys().find(|key| !MEMBERS_OPTIONS.contains(&key.as_str())) {
                let keys = MEMBERS_OPTIONS.join(", ");
                return Err(refuse(format!("`{key}` is not one of name, claims, needs, {keys}")));
            }
            if ["goal", "goal_file", "plan"].iter().filter(|key| member.rest.contains_key(**key)).count() != 1 {
                return Err(refuse("it needs exactly one of `goal`, `goal_file` and `plan`".into()));
            }
            member.options = member.rest.clone().try_into().map_err(|error| refuse(error.to_string()))?;
        }
        Ok(Self { jobs, options, members })
    }
}
