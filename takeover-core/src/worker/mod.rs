//! Agents: what they are asked, and how their invocations end.

mod cast;
pub mod claude;
mod codex;
mod command;
mod equipment;
mod failure;
mod invocation;
mod metering;
mod prices;
mod scripted;
mod transcripts;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use cast::Cast;
pub use codex::Codex;
pub use command::CommandWorker;
pub use equipment::Convention;
pub use failure::Failure;
pub(crate) use invocation::noted_spend;
pub use invocation::{Finished, Invocation, Program};
pub use metering::Metering;
pub use prices::{Price, Prices, Tokens};
pub use scripted::{ScriptStep, ScriptedWorker};

use crate::{Budget, Commit, Error, Host, Profile, Repository, Result, Settings, Spend};

/// Runs an agent on an order, in any role.
///
/// Start processes only with [`Invocation::run`], which fences them and ends them. Tell [`Invocation::spent`] of
/// spend as it happens, and return within two seconds of [`Invocation::cancelled`], which is also how
/// [`Order::budget`] is enforced. An exit code or a sentence is never a reply: only JSON in [`Order::schema`] is.
/// [`conformance::worker`](crate::conformance::worker) tests all that.
#[async_trait]
pub trait Worker: Send + Sync {
    /// Carries out one order. An error means that the agent could not be started at all.
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome>;

    /// What it can tell of its spend in a role. A ceiling that this cannot support is refused before the run starts.
    fn metering(&self, _role: Role) -> Metering {
        Metering::Dollars
    }

    /// Works out what an invocation spent before its supervisor died, from what it left in
    /// [`Invocation::logs`] and [`Invocation::home`]. By default, the last figure given to
    /// [`Invocation::spent`] is booked or, if there was none, the whole budget.
    async fn recover(&self, _invocation: &Invocation) -> Outcome {
        Outcome::default()
    }

    /// Checks, without spending anything, that orders like this one can be carried out, and says how they would be.
    async fn preflight(&self, _order: &Order, _host: &Host, _repository: &Repository) -> Result<Vec<Fact>> {
        Ok(Vec::new())
    }
}

/// The part that an agent plays in one invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Does the work.
    Worker,
    /// Makes accepted work simpler.
    Simplifier,
    /// Turns a brief into a plan. It may only read.
    Planner,
    /// Finds out how a project is set up and tested. It may read and run commands.
    Explorer,
    /// Answers a question, with no tools.
    Operator,
    /// Tries to refute a change. It may read and run commands.
    RedCell,
    /// Rules on a change. It may only read.
    Judge,
}

impl Role {
    /// Every role.
    pub const ALL: &[Self] =
        &[Self::Worker, Self::Simplifier, Self::Planner, Self::Explorer, Self::Operator, Self::RedCell, Self::Judge];

    /// Whether its edits are the point, so that it works in the work copy under the project's instructions.
    pub fn edits(self) -> bool {
        matches!(self, Self::Worker | Self::Simplifier)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Worker => "worker",
            Self::Simplifier => "simplifier",
            Self::Planner => "planner",
            Self::Explorer => "explorer",
            Self::Operator => "operator",
            Self::RedCell => "red-cell",
            Self::Judge => "judge",
        })
    }
}

/// What an agent is asked to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Order {
    /// The part that it plays.
    pub role: Role,
    /// What it is told.
    pub prompt: String,
    /// The JSON schema of its reply. The schema's title names the kind of reply.
    pub schema: serde_json::Value,
    /// The top of the checkout that it works in.
    pub root: PathBuf,
    /// Where it starts: the project's folder in that checkout.
    pub folder: PathBuf,
    /// The commit that the run started from. Take the project's instructions and rules from it, never from the work.
    pub base: Commit,
    /// More folders in which it may edit.
    pub add_dirs: Vec<PathBuf>,
    /// The conversation to continue, from an earlier [`Outcome`].
    pub conversation: Option<String>,
    /// What it may spend.
    pub budget: Budget,
    /// How much it may do.
    pub profile: Profile,
    /// Whether the operating system holds it to that. Otherwise only its own means do.
    pub is_sandboxed: bool,
    /// The gates' commands, which it may run under any profile.
    pub commands: Vec<String>,
    /// How long one of its shell commands may take.
    pub shell_timeout: Duration,
    pub(crate) settings: Box<Settings>,
}

impl Order {
    /// Refuses the one profile that needs an agent's own permission rules.
    fn refuse_fenced_profile(&self, agent: &str) -> Result<()> {
        if self.profile != Profile::Fenced {
            return Ok(());
        }
        Err(Error::usage(
            format!("{agent} cannot be held to the gates' commands, as the fenced profile requires"),
            "Use the standard profile, or Claude Code.",
        ))
    }
}

/// How an invocation ended. The default is no reply, no failure and unknown spend.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// What this invocation alone cost, subagents included. `None` is unknown, which is never taken for zero.
    pub spend: Option<Spend>,
    /// The reply. The engine validates it.
    pub reply: Option<serde_json::Value>,
    /// Why it fell short, if it did.
    pub failure: Option<Failure>,
    /// The conversation, if it can be continued.
    pub conversation: Option<String>,
    /// Tool calls that were refused.
    pub denials: Vec<String>,
    /// What else the owner should know, such as a switch of model.
    pub notices: Vec<String>,
}

impl Outcome {
    /// A reply, and what it cost.
    pub fn replied(reply: serde_json::Value, spend: Spend) -> Self {
        Self { reply: Some(reply), spend: Some(spend), ..Self::default() }
    }

    /// A failure, and what it cost.
    pub fn failed(failure: Failure, spend: Spend) -> Self {
        Self { failure: Some(failure), spend: Some(spend), ..Self::default() }
    }
}

/// One line of what the owner is shown before the run starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// What it is about.
    pub name: String,
    /// What is so.
    pub value: String,
    /// It is shown only in a dry run.
    #[serde(skip)]
    pub is_detail: bool,
}

impl Fact {
    /// A fact that the owner should see before every run.
    pub fn new(name: impl Into<String>, value: impl fmt::Display) -> Self {
        Self { name: name.into(), value: value.to_string(), is_detail: false }
    }

    /// A fact for a dry run.
    pub fn detail(name: impl Into<String>, value: impl fmt::Display) -> Self {
        Self { is_detail: true, ..Self::new(name, value) }
    }
}
