//! `fleet.toml`: options for all, as in `takeover.toml`, and a table for each member.

use std::num::NonZeroUsize;
use std::path::Path;

use clap::Args;
use serde::Deserialize;
use takeover_core::claude::Payer;
use takeover_core::fleet::FleetSpec;
use takeover_core::{Destination, Error, Limit, Result, Timestamp, Usd};
use toml::Table;

use super::{Recipe, Spelled, named, read_text};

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

pub(crate) struct FleetFile {
    pub jobs: Option<NonZeroUsize>,
    pub recipe: Recipe,
    pub members: Vec<Entry>,
}

#[derive(Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    #[serde(default)]
    pub claims: Vec<String>,
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(flatten)]
    rest: Table,
    #[serde(skip)]
    pub recipe: Recipe,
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
        let recipe: Recipe = rest.try_into().map_err(|error| refuse(error.to_string()))?;
        if recipe.has_goal() || !recipe.holdouts.is_empty() || !recipe.holdout_paths.is_empty() {
            return Err(refuse("a goal belongs to a member, and a held-out gate to `takeover init --holdout`".into()));
        }
        recipe.check_variables(path)?;
        if recipe.allow_no_sandbox.is_some() {
            return Err(refuse("a file cannot agree to go without a sandbox; pass --allow-no-sandbox".into()));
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
            member.recipe = member.rest.clone().try_into().map_err(|error| refuse(error.to_string()))?;
        }
        Ok(Self { jobs, recipe, members })
    }
}

/// What is given on top of a fleet's file.
#[derive(Args, Default)]
#[command(about = None, long_about = None, next_help_heading = "Ceilings")]
#[non_exhaustive]
pub struct FleetLimits {
    /// The most that all members may spend together, or `none`
    #[arg(long, value_name = "USD")]
    pub max_usd: Option<Spelled<Limit<Usd>>>,
    /// The most tokens that all members may use together
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<Spelled<Limit<u64>>>,
    /// The most cycles for each member, or `none`
    #[arg(long, value_name = "N")]
    pub max_cycles: Option<Spelled<Limit<u32>>>,
    /// Stop at this local time, such as 07:00
    #[arg(long, value_name = "TIME")]
    pub until: Option<Spelled<Limit<Timestamp>>>,
    /// How many members work at once [default: 4]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Who pays, when there is a choice: api-key, subscription or provider
    #[arg(long, value_name = "WHO", value_parser = named::<Payer>)]
    pub pay: Option<Payer>,
    /// A host that every member may reach; localhost:PORT forwards a port (repeatable)
    #[arg(long = "allow-host", value_name = "HOST[:PORT]", help_heading = "The fence")]
    pub allow_hosts: Vec<Destination>,
    /// Go on where no sandbox works, or a weaker one than the fleet had
    #[arg(long, help_heading = "The fence")]
    pub allow_no_sandbox: bool,
}

impl FleetLimits {
    /// Those that are each member's.
    pub(crate) fn for_members(&self) -> Recipe {
        Recipe {
            max_cycles: self.max_cycles.clone(),
            until: self.until.clone(),
            pay: self.pay,
            allow_hosts: self.allow_hosts.clone(),
            allow_no_sandbox: self.allow_no_sandbox.then_some(true),
            ..Recipe::default()
        }
    }

    /// Puts them on top of a spec.
    pub(crate) fn amend(&self, spec: &mut FleetSpec) -> Result<()> {
        self.max_usd.iter().for_each(|usd| [spec.budget.usd, spec.given.usd] = [usd.value.get(); 2]);
        self.max_tokens.iter().for_each(|tokens| [spec.budget.tokens, spec.given.tokens] = [tokens.value.get(); 2]);
        spec.jobs = self.jobs.map_or(spec.jobs, usize::from);
        for member in &mut spec.members {
            member.settings = self.for_members().amend(&member.settings)?;
        }
        Ok(())
    }
}
