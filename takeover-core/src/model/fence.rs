//! What the owner lets agents, setup and gates reach, and what enforces that.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::Display;

/// How much an agent may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    /// File edits and the gates' own commands, in the sandbox.
    Fenced,
    /// Everyday tooling, in the sandbox, without pushing, publishing, deploying or reading secrets.
    #[default]
    Standard,
    /// Anything that the owner could do.
    Open,
}

/// The sandbox around everything that an agent runs or wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fence {
    /// How much an agent may do.
    pub profile: Profile,
    /// More folders in which the worker may edit. Changes there are not snapshotted or verified.
    pub add_dirs: Vec<PathBuf>,
    /// Files and folders that only a [held-out checkout](crate::Context::held_out_checkout) can read. Git must not track them.
    pub held_out: Vec<PathBuf>,
    /// Refuse to run where the operating system cannot fence files.
    pub require_sandbox: bool,
    /// What the setup command gets.
    pub setup: Opening,
    /// What gates get.
    pub gates: Opening,
    /// What the worker and the other agents get.
    pub worker: Opening,
}

/// Holes in the fence. A path is absolute, or starts with `~/`, or is relative to the project's folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Opening {
    /// Variables to pass in that are not on the allow-list, or that look like secrets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    /// Hidden paths to show.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<PathBuf>,
    /// Paths to make writable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<PathBuf>,
    /// Unix sockets to allow.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sockets: Vec<PathBuf>,
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = [("read", &self.read), ("write", &self.write), ("socket", &self.sockets)];
        let paths =
            paths.iter().flat_map(|(kind, paths)| paths.iter().map(move |path| format!("{kind} {}", path.display())));
        let holes: Vec<_> = self.pass_env.iter().map(|name| format!("${name}")).chain(paths).collect();
        f.write_str(&holes.join(", "))
    }
}

/// Which guarantees hold on this machine, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tier {
    /// Files are fenced, and the kernel ends every descendant, even after `kill -9`.
    #[strum(to_string = "bubblewrap (files are fenced; no process outlives the run)")]
    Bubblewrap,
    /// Files are fenced by Landlock, and a helper process ends every descendant.
    #[strum(to_string = "Landlock (weaker: files are fenced, but their names show; a helper ends processes)")]
    Landlock,
    /// Files are not fenced. A helper process ends every descendant.
    #[strum(to_string = "no sandbox (weaker: only permission rules fence files; a helper ends processes)")]
    Helper,
    /// Files are not fenced, and an agent outlives a supervisor that is killed.
    #[strum(to_string = "no sandbox and no helper (weakest: an agent outlives a supervisor that is killed)")]
    Bare,
}

impl Tier {
    /// Whether the operating system keeps agents and gates within the fence.
    pub fn fences_files(self) -> bool {
        matches!(self, Self::Bubblewrap | Self::Landlock)
    }
}
