//! What the owner lets agents, setup and gates reach, and what enforces that.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::base::text;
use crate::model::Destination;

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
    /// Hosts to allow, besides those that the project's setup and gates use. One on this machine is forwarded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Destination>,
    /// What else of the network is open. Nothing is, unless this says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
}

/// How much of the network is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Network {
    /// The hosts that were recorded or named.
    Listed,
    /// Every public host as well.
    Open,
}

/// Whom the fence is around.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Party {
    /// The setup command.
    #[strum(to_string = "setup")]
    Setup,
    /// The gates.
    #[strum(to_string = "a gate")]
    Gate,
    /// The held-out gates, of which the worker learns nothing.
    #[strum(to_string = "a held-out gate")]
    HeldOut,
    /// The worker, or another agent.
    #[strum(to_string = "an agent")]
    Agent,
}

/// A host that was asked for, and is not allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The host.
    pub host: Destination,
    /// Who asked.
    pub by: Party,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, by } = self;
        write!(f, "{host}, which {by} asked for. To allow it: --allow-host {}", text::shell_word(&host.to_string()))
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = [("read", &self.read), ("write", &self.write), ("socket", &self.sockets)];
        let paths =
            paths.iter().flat_map(|(kind, paths)| paths.iter().map(move |path| format!("{kind} {}", path.display())));
        let hosts = self.hosts.iter().map(Destination::to_string);
        let hosts = hosts.chain((self.network == Some(Network::Open)).then(|| "EVERY PUBLIC HOST".into()));
        let holes: Vec<_> = self.pass_env.iter().map(|name| format!("${name}")).chain(paths).chain(hosts).collect();
        f.write_str(&holes.join(", "))
    }
}

/// Which guarantees hold on this machine, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tier {
    /// Files are fenced, each command has a network of its own, and the kernel ends every descendant.
    #[strum(to_string = "bubblewrap (files and the network are fenced; no process outlives the run)")]
    Bubblewrap,
    /// Files and the network are fenced by Landlock and seccomp, and a helper process ends every descendant.
    #[strum(to_string = "Landlock (weaker: files and the network are fenced, but names show and ports are shared)")]
    Landlock,
    /// Files and the network are fenced by macOS, and a helper process ends every descendant.
    #[strum(to_string = "Seatbelt (weaker: files and the network are fenced, but ports are shared)")]
    Seatbelt,
    /// Nothing is fenced. A helper process ends every descendant.
    #[strum(to_string = "no sandbox (weaker: only permission rules fence files; a helper ends processes)")]
    Helper,
    /// Nothing is fenced, and an agent outlives a supervisor that is killed.
    #[strum(to_string = "no sandbox and no helper (weakest: an agent outlives a supervisor that is killed)")]
    Bare,
}

impl Tier {
    /// Whether the operating system keeps agents and gates within the fence.
    pub fn fences_files(self) -> bool {
        matches!(self, Self::Bubblewrap | Self::Landlock | Self::Seatbelt)
    }
}
