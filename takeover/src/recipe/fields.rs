//! Every option, once: the same fields are the flags, the keys of `takeover.toml`, and what a run records.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use takeover_core::claude::{Effort, Mode, Payer, Permissions, Route, Seat};
use takeover_core::{
    Destination, Following, Limit, Metering, Network, Opening, Prices, Profile, Result, Service, Timestamp, Usd,
};

use super::Spelled;

/// When a red cell attacks the work, and a judge rules on it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReviewMode {
    /// Never
    Off,
    /// At the end
    Final,
    /// After each item of a plan, or each cycle of a goal
    Each,
}

/// What is to be done, and how. What is not given is `None` or empty, and does not override a lower layer.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Recipe {
    /// What is to be done
    #[arg(conflicts_with_all = ["goal_file", "plan"])]
    pub goal: Option<String>,
    /// Read the goal from a file
    #[arg(long, value_name = "FILE")]
    pub goal_file: Option<PathBuf>,
    /// Work through a plan: Markdown with boxes or steps, a prd.json, or a tasks.json
    #[arg(long, value_name = "FILE", conflicts_with = "goal_file")]
    pub plan: Option<PathBuf>,
    /// Work only the plan's items under a heading that has these words (repeatable)
    #[arg(long = "section", value_name = "HEADING")]
    pub sections: Vec<String>,
    /// Something that must be true for the goal to be met (repeatable)
    #[arg(long = "criterion", value_name = "TEXT")]
    pub criteria: Vec<String>,

    /// A shell command that must exit 0 (repeatable), or `none` to rely on review alone [default: detected]
    #[arg(long = "gate", value_name = "CMD", help_heading = "Verifying")]
    pub gates: Vec<String>,
    /// A command that becomes a gate if it passes at the base, or `none` (repeatable) [default: detected, with the gates]
    #[arg(long = "check", value_name = "CMD", help_heading = "Verifying")]
    pub checks: Vec<String>,
    /// Those of the gates that were detected, and not chosen by the owner.
    #[arg(skip)]
    pub detected_gates: Vec<String>,
    /// A shell command that installs dependencies in a fresh checkout, or `none` [default: detected]
    #[arg(long, value_name = "CMD", help_heading = "Verifying")]
    pub setup: Option<String>,
    /// An untracked file or folder to copy into each checkout (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Verifying")]
    pub copy: Vec<String>,
    /// Another build folder to keep between gate runs, as a .gitignore pattern (repeatable)
    #[arg(long = "cache", value_name = "PATTERN", help_heading = "Verifying")]
    pub caches: Vec<String>,

    /// A gate whose command and output the worker never sees (repeatable), or `none`
    #[arg(long = "holdout", value_name = "CMD", help_heading = "Verifying")]
    pub holdouts: Vec<String>,
    /// An uncommitted file or folder that only held-out gates can read (repeatable)
    #[arg(long = "holdout-path", value_name = "PATH", help_heading = "Verifying")]
    pub holdout_paths: Vec<PathBuf>,
    /// A path or glob that the work must not change (repeatable)
    #[arg(long, value_name = "GLOB", help_heading = "Verifying")]
    pub protect: Vec<String>,
    /// Allow a red baseline: tests that fail there may stay red, and no others
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", help_heading = "Verifying")]
    pub ratchet: Option<bool>,
    /// Like --ratchet, for only the tests whose names have this in them (repeatable)
    #[arg(long, value_name = "TEST", help_heading = "Verifying")]
    pub allow_red: Vec<String>,
    /// Start even if the baseline's failure looks like the environment's, because mending it is the work
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", help_heading = "Verifying")]
    pub red_is_work: Option<bool>,
    /// When a red cell and a judge review the work [default: final for a goal, each for a plan]
    #[arg(long, value_name = "WHEN", help_heading = "Verifying")]
    pub review: Option<ReviewMode>,
    /// Leave out the simplifying pass after each item of a plan
    #[arg(long = "no-simplify", num_args = 0, default_missing_value = "false", help_heading = "Verifying")]
    pub simplify: Option<bool>,

    /// The most to spend in all, or `none`. Required
    #[arg(long, value_name = "USD", help_heading = "Ceilings")]
    pub max_usd: Option<Spelled<Limit<Usd>>>,
    /// The most cycles in all, or `none`. Required
    #[arg(long, value_name = "N", help_heading = "Ceilings")]
    pub max_cycles: Option<Spelled<Limit<u32>>>,
    /// The most tokens in all, such as 5000000 or 5M, for agents whose price is not known
    #[arg(long, value_name = "N", help_heading = "Ceilings")]
    pub max_tokens: Option<Spelled<Limit<u64>>>,
    /// Stop at this local time, such as 07:00
    #[arg(long, value_name = "TIME", help_heading = "Ceilings")]
    pub until: Option<Spelled<Limit<Timestamp>>>,
    /// Stop after this long under supervision, such as 8h
    #[arg(long, value_name = "DURATION", help_heading = "Ceilings")]
    pub max_time: Option<Spelled<Limit<Duration>>>,
    /// End a cycle, keeping its work, when it has spent this much
    #[arg(long, value_name = "USD", help_heading = "Ceilings")]
    pub per_cycle_usd: Option<Spelled<Limit<Usd>>>,
    /// Block a plan's item, and go on to the next, when it has spent this much
    #[arg(long, value_name = "USD", help_heading = "Ceilings")]
    pub per_item_usd: Option<Spelled<Limit<Usd>>>,
    /// The longest outage or usage limit to wait out [default: 6h]
    #[arg(long, value_name = "DURATION", help_heading = "Ceilings")]
    pub max_wait: Option<Spelled<Limit<Duration>>>,

    /// For one gate or setup command [default: 4 times the baseline, at least 30m]
    #[arg(long, value_name = "DURATION", help_heading = "Timeouts")]
    pub gate_timeout: Option<Spelled<Duration>>,
    /// For one of the worker's shell commands [default: 4 times the baseline, at least 20m]
    #[arg(long, value_name = "DURATION", help_heading = "Timeouts")]
    pub shell_timeout: Option<Spelled<Duration>>,
    /// For a worker that shows no sign of life [default: the shell timeout and 5m]
    #[arg(long, value_name = "DURATION", help_heading = "Timeouts")]
    pub silence_timeout: Option<Spelled<Duration>>,
    /// For one invocation of the worker [default: 6 times the shell timeout, at least 2h]
    #[arg(long, value_name = "DURATION", help_heading = "Timeouts")]
    pub cycle_timeout: Option<Spelled<Duration>>,

    /// A preset for every role: lab, max or custom [default: lab]
    #[arg(long, help_heading = "Models")]
    pub mode: Option<Mode>,
    /// The model of the orchestrator, which is the worker's main thread
    #[arg(long, help_heading = "Models")]
    pub model: Option<Route>,
    /// The orchestrator's effort: low, medium, high, xhigh, max or ultracode
    #[arg(long, help_heading = "Models")]
    pub effort: Option<Effort>,
    /// The model of orchestrator, research, build, mechanical or verify (repeatable)
    #[arg(long = "role", value_name = "NAME=[AGENT/]MODEL[:EFFORT]", value_parser = role, help_heading = "Models")]
    #[serde(with = "as_table")]
    pub roles: Vec<(Seat, Route)>,
    /// Short for --role orchestrator=MODEL, such as opus-medium
    #[arg(long, value_name = "MODEL", conflicts_with = "model", help_heading = "Models")]
    #[serde(skip)]
    pub implementer: Option<Route>,
    /// Short for --role verify=MODEL
    #[arg(long, value_name = "MODEL", help_heading = "Models")]
    #[serde(skip)]
    pub checker: Option<Route>,
    /// Switch to this model when the usual one is overloaded
    #[arg(long, value_name = "MODEL", help_heading = "Models")]
    pub fallback_model: Option<String>,
    /// Who pays, when there is a choice: api-key, subscription or provider
    #[arg(long, value_name = "WHO", value_parser = named::<Payer>, help_heading = "Models")]
    pub pay: Option<Payer>,
    /// Carry on when a subscription moves on to paid overage
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", help_heading = "Models")]
    pub allow_overage: Option<bool>,

    /// How much the worker may do: fenced, standard or open [default: standard]
    #[arg(long, value_parser = named::<Profile>, help_heading = "The fence")]
    pub profile: Option<Profile>,
    /// Another folder in which the worker may edit; those edits are not verified (repeatable)
    #[arg(long = "add-dir", value_name = "DIR", help_heading = "The fence")]
    pub add_dirs: Vec<PathBuf>,
    /// One of your MCP servers to pass to the worker, by name (repeatable)
    #[arg(long = "mcp", value_name = "NAME", help_heading = "The fence")]
    pub mcp_servers: Vec<String>,
    /// One of your own Claude Code skills to pass to the worker, by name (repeatable)
    #[arg(long = "skill", value_name = "NAME", help_heading = "The fence")]
    pub skills: Vec<String>,
    /// A host that setup, gates and agents may reach; localhost:PORT forwards a port (repeatable)
    #[arg(long = "allow-host", value_name = "HOST[:PORT]", help_heading = "The fence")]
    pub allow_hosts: Vec<Destination>,
    /// What else they may reach: listed, or open for every public host [default: listed]
    #[arg(long, value_parser = named::<Network>, help_heading = "The fence")]
    pub network: Option<Network>,
    /// Go on where no sandbox works, or a weaker one than the run had
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", help_heading = "The fence")]
    pub allow_no_sandbox: Option<bool>,
    /// Refuse to run without bubblewrap
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", help_heading = "The fence")]
    pub require_sandbox: Option<bool>,

    /// How the owner likes things done. The Operator answers from it.
    #[arg(skip)]
    pub preferences: Option<String>,
    /// Words that send a question to the owner.
    #[arg(skip)]
    pub park: Vec<String>,
    /// A folder of templates that replace built-in prompts.
    #[arg(skip)]
    pub prompts: Option<PathBuf>,
    /// Claude Code's program.
    #[arg(skip)]
    pub claude: Option<PathBuf>,
    /// Codex's program.
    #[arg(skip)]
    pub codex: Option<PathBuf>,
    /// Agents behind commands, by name.
    #[arg(skip)]
    pub agents: BTreeMap<String, Agent>,
    /// Variables for setup, gates, services and the worker.
    #[arg(skip)]
    pub env: BTreeMap<String, String>,
    /// Changes to Claude Code's permission rules.
    #[arg(skip)]
    pub permissions: Permissions,
    /// What is let through the fence.
    #[arg(skip)]
    pub fence: Openings,
    /// Prices that add to the built-in ones.
    #[arg(skip)]
    pub prices: Prices,
    /// Servers that the tests need.
    #[arg(skip)]
    pub services: Vec<Service>,
    /// What hosts the repository, where its name does not tell.
    #[arg(skip)]
    pub forge: Option<ForgeKind>,
}

/// The flags that say how a pull request is followed.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct HowToFollow {
    /// How often to look at it [default: 1m]
    #[arg(long, value_name = "DURATION", help_heading = "The pull request")]
    poll: Option<Spelled<Duration>>,
    /// Merge it once its checks are green, no change is requested, and the branch's protection allows
    #[arg(long, help_heading = "The pull request")]
    merge: bool,
}

impl From<HowToFollow> for Following {
    fn from(HowToFollow { poll, merge }: HowToFollow) -> Self {
        Self { poll: poll.map_or(Duration::from_secs(60), |poll| poll.value), merges: merge }
    }
}

/// What hosts a repository.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ForgeKind {
    /// GitHub, or GitHub Enterprise.
    #[serde(alias = "GitHub", alias = "Github")]
    GitHub,
    /// Gitea or Forgejo.
    #[serde(alias = "Gitea", alias = "forgejo", alias = "Forgejo")]
    Gitea,
}

/// An agent behind a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Agent {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What it can tell of its spend.
    #[serde(default)]
    pub reports: Metering,
    /// The variables that it is given through the fence.
    #[serde(default)]
    pub pass_env: Vec<String>,
}

/// What is let through the fence, and for whom.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Openings {
    /// For the setup command.
    pub setup: Opening,
    /// For the gates.
    pub gates: Opening,
    /// For the agents.
    pub worker: Opening,
    /// For each of those that does not say.
    pub network: Option<Network>,
}

impl Recipe {
    /// A recipe for one goal.
    pub fn goal(goal: impl Into<String>) -> Self {
        Self { goal: Some(goal.into()), ..Self::default() }
    }

    /// Adds a shell command that must exit 0. With none, the gates are `takeover.toml`'s, or are detected.
    #[must_use]
    pub fn gate(mut self, command: impl Into<String>) -> Self {
        self.gates.push(command.into());
        self
    }

    /// Sets the ceilings on money and cycles, which have no default.
    #[must_use]
    pub fn ceilings(self, usd: impl Into<Limit<Usd>>, cycles: impl Into<Limit<u32>>) -> Self {
        Self { max_usd: Some(usd.into().into()), max_cycles: Some(cycles.into().into()), ..self }
    }

    /// Leaves out the red cell and the judge, so that only commands stand between a claim and done.
    #[must_use]
    pub fn without_review(self) -> Self {
        Self { review: Some(ReviewMode::Off), ..self }
    }
}

fn role(text: &str) -> Result<(Seat, Route), String> {
    let (seat, route) =
        text.split_once('=').ok_or("write it as NAME=MODEL or NAME=MODEL:EFFORT, such as build=opus:high")?;
    Ok((seat.parse()?, route.parse()?))
}

/// Hides the flags that say what is to be done, for a command that cannot change that.
pub fn hiding_the_task(arg: clap::Arg) -> clap::Arg {
    let is_of_the_task = ["goal", "goal_file", "criteria", "plan", "sections"].contains(&arg.get_id().as_str());
    if is_of_the_task { arg.hide(true) } else { arg }
}

/// Reads one of an enum's names from a flag, in any letter case.
pub fn named<T: DeserializeOwned>(name: &str) -> Result<T, String> {
    serde_json::from_value(name.to_lowercase().into()).map_err(|error| error.to_string().replace("variant", "name"))
}

/// Repeated `--role` flags are a table in the file. The last route for a seat wins.
mod as_table {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, Deserialize, Route, Seat, Serialize};

    pub fn serialize<S: Serializer>(roles: &[(Seat, Route)], serializer: S) -> Result<S::Ok, S::Error> {
        roles.iter().cloned().collect::<BTreeMap<_, _>>().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(Seat, Route)>, D::Error> {
        Ok(BTreeMap::<Seat, Route>::deserialize(deserializer)?.into_iter().collect())
    }
}
