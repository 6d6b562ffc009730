//! What the owner's own Claude Code would have in this project, laid out in the run's configuration folder.
//!
//! Claude Code is told to read only a user's configuration, and that folder is the user's. It would read a project's
//! from the work copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::extensions::Extensions;
use super::secret_files::SecretFiles;
use super::settings::Denial;
use super::{ClaudeCode, login, mcp, settings};
use crate::agents::Convention;
use crate::agents::equipment::{Shelf, listed};
use crate::base::{At, Result, files};
use crate::runtime::{Fact, Order};
use crate::system::Repository;

/// What Claude Code takes instructions and rules from.
const FILES: [(&str, &str); 2] = [("CLAUDE.md", ""), ("settings.json", "{}")];
const FOLDERS: [&str; 4] = ["rules", "skills", "commands", "agents"];
/// What one invocation may leave for the next: the conversation, its task lists, and the login.
const LASTING: [&str; 3] = ["projects", "tasks", "todos"];

pub(super) struct Equipment {
    pub(super) denials: Vec<Denial>,
    pub(super) extensions: Extensions,
    pub(super) secret_files: SecretFiles,
    pub(super) servers: mcp::Servers,
    conventions: Vec<Convention>,
    /// The project's folder from the repository's root.
    folder: String,
    left_out: Vec<String>,
}

impl Equipment {
    pub(super) async fn gather(claude: &ClaudeCode, order: &Order, repository: &Repository) -> Result<Self> {
        let shelf = Shelf::of_base(repository, &order.base).await?;
        let mut shelf = shelf.with_owners_files(&order.settings.fence.held_out).await?;
        let config = repository.locate(&login::owners_config(&repository.host));
        Ok(Self {
            denials: settings::denials(&mut shelf, &config).await?,
            conventions: shelf.conventions(Some(&config)).await?,
            extensions: Extensions::gather(&mut shelf, &config, &claude.skills).await?,
            secret_files: SecretFiles::of(&shelf),
            servers: mcp::Servers::gather(&claude.mcp_servers, repository)?,
            folder: repository.path_from_root(""),
            left_out: shelf.left_out,
        })
    }

    /// Makes the configuration afresh, since the agent can write there. Returns the parts that it has no need to.
    /// A reviewer takes no instructions.
    pub(super) fn lay_out(&self, config: &Path, order: &Order) -> Result<Vec<PathBuf>> {
        let stale = files::entries(config).into_iter().filter(|path| !LASTING.iter().any(|name| path.ends_with(name)));
        stale.into_iter().try_for_each(|path| files::remove(&path))?;
        if !order.role.edits() {
            return Ok(Vec::new());
        }
        let mut texts: BTreeMap<_, _> = FILES.map(|(name, text)| (name.to_owned(), text.to_owned())).into();
        for (index, convention) in self.conventions.iter().enumerate() {
            match self.trigger(convention) {
                Trigger::Always => texts.entry("CLAUDE.md".into()).or_default().push_str(&convention.titled()),
                Trigger::Reading(paths) => {
                    texts.insert(format!("rules/{index:05}.md"), format!("---\n{paths}---\n{}", convention.titled()));
                }
                Trigger::Never => {}
            }
        }
        texts.iter().try_for_each(|(name, text)| files::replace(&config.join(name), text))?;
        FOLDERS.iter().try_for_each(|name| std::fs::create_dir_all(config.join(name)).at(config.join(name)))?;
        self.extensions.write(config)?;
        Ok(FILES.iter().map(|(name, _)| name).chain(&FOLDERS).map(|name| config.join(name)).collect())
    }

    /// A user's rule with `paths` is loaded just as a nested `CLAUDE.md` is: when a file there is read.
    fn trigger(&self, convention: &Convention) -> Trigger {
        match (convention.folder.as_ref().map(|folder| folder.strip_prefix(&self.folder)), &convention.paths) {
            (None, None) => Trigger::Always,
            (None, Some(paths)) => Trigger::Reading(paths.clone()),
            (Some(Some(within)), _) => {
                // Commas, braces and brackets have meanings there, and not all can be escaped.
                let pattern = within.replace(|c: char| c.is_ascii_punctuation() && !"/._-".contains(c), "?");
                Trigger::Reading(format!("paths: [{}]\n", serde_json::Value::from(format!("/{pattern}**"))))
            }
            // Claude Code loads nothing from beside the folder that it starts in.
            (Some(None), _) => Trigger::Never,
        }
    }

    /// What the worker gets, and what it does not.
    pub(super) fn facts(&self) -> Vec<Fact> {
        let loaded = self.conventions.iter().filter(|it| !matches!(self.trigger(it), Trigger::Never));
        let left_out = self.left_out.iter().cloned().chain(self.servers.left_out());
        let mut facts = vec![
            Fact::new("Instructions", listed(loaded.map(|convention| &convention.path))),
            Fact::new("Skills", listed(&self.extensions.skills)),
            Fact::new("Subagents", listed(&self.extensions.subagents)),
            match self.servers.definitions.is_empty() {
                true => Fact::detail("MCP servers", "none"),
                false => Fact::new("MCP servers", &self.servers),
            },
            Fact::new("Left out", left_out.collect::<Vec<_>>().join("\n")),
        ];
        facts.retain(|fact| !fact.value.is_empty());
        facts
    }
}

/// When a file of instructions is loaded.
enum Trigger {
    Always,
    /// On reading a file that this `paths` field matches.
    Reading(String),
    Never,
}
