//! What an agent is asked to do.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;

use crate::base::{Error, Result};
use crate::model::{Budget, Commit, Profile, Role, Settings, Tier, schema_of};
use crate::system::Repository;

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
    /// The conversation to continue, from an earlier [`Outcome`](crate::Outcome).
    pub conversation: Option<String>,
    /// What it may spend.
    pub budget: Budget,
    /// How much it may do.
    pub profile: Profile,
    /// Whether the operating system holds it to that. Otherwise only its own means do.
    pub is_sandboxed: bool,
    /// The gates' commands, which it may run under any profile.
    pub commands: Vec<String>,
    /// The owner has asked for something that may take a change to `.github/workflows`.
    pub may_edit_workflows: bool,
    /// How long one of its shell commands may take.
    pub shell_timeout: Duration,
    pub(crate) settings: Box<Settings>,
}

impl Order {
    /// An order with no prompt, for an agent in the checkout at `root`.
    pub(crate) fn blank<Reply: JsonSchema>(
        role: Role,
        root: &Path,
        base: &Commit,
        repository: &Repository,
        settings: &Settings,
        tier: Tier,
    ) -> Self {
        let add_dirs = settings.fence.add_dirs.iter().filter(|_| role.edits());
        Self {
            role,
            prompt: String::new(),
            schema: schema_of::<Reply>(),
            root: root.into(),
            folder: repository.within(root),
            base: base.clone(),
            add_dirs: add_dirs.map(|path| repository.locate(path)).collect(),
            conversation: None,
            budget: Budget { usd: settings.ceilings.usd.get(), tokens: settings.ceilings.tokens },
            profile: settings.fence.profile,
            is_sandboxed: tier.fences_files() && settings.fence.profile != Profile::Open,
            commands: Vec::new(),
            may_edit_workflows: false,
            shell_timeout: settings.timeouts.scaled(None).shell,
            settings: settings.clone().into(),
        }
    }

    /// Refuses the one profile that needs an agent's own permission rules.
    pub(crate) fn refuse_fenced_profile(&self, agent: &str) -> Result<()> {
        if self.profile != Profile::Fenced {
            return Ok(());
        }
        Err(Error::usage(
            format!("{agent} cannot be held to the gates' commands, as the fenced profile requires"),
            "Use the standard profile, or Claude Code.",
        ))
    }
}
