//! What agents, setup and gates may reach, and the owner's ways to open that up.

mod caches;
mod confinement;
mod diagnosis;
mod home;
mod masking;
mod secrets;
mod tool_settings;
mod toolchains;
mod variables;

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use caches::Caches;
pub(crate) use confinement::{Confinement, ExtraAccess, Surroundings};
pub use masking::Secrets;
pub(crate) use secrets::is_env_file;
pub(crate) use variables::append;

/// Set for every fenced process, so that a program can refuse the owner's commands there.
pub const INSIDE_FENCE: &str = "TAKEOVER_INSIDE";

/// How much an agent may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Profile {
    /// File edits and the gates' own commands, in the sandbox.
    Fenced,
    /// Everyday tooling, in the sandbox, without pushing, publishing, deploying or reading secrets.
    #[default]
    Standard,
    /// Anything that the owner could do.
    Open,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fenced => "fenced",
            Self::Standard => "standard",
            Self::Open => "open",
        })
    }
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
    /// Variables to pass in although they look like secrets.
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
