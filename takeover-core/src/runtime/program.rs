//! What an agent's program needs through the fence.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::gateway::Gateway;
use crate::model::Destination;
use crate::system::Reserved;
use crate::system::network::Door;

/// An agent's command line, and what it needs through the fence.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Program {
    /// The program and its arguments.
    pub argv: Vec<OsString>,
    /// Variables to set, even if they look like secrets, or with `None` to remove. A web address in one opens its host.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Variables to point at its temporary folder, besides `TMPDIR`.
    pub temp_variables: Vec<OsString>,
    /// Hidden paths that it must read.
    pub readable: Vec<PathBuf>,
    /// Paths that it must write, besides the checkout.
    pub writable: Vec<PathBuf>,
    /// Hosts that it must reach, such as its model's, besides those that the project needs.
    pub hosts: Vec<Destination>,
    pub(crate) entrance: Option<Entrance>,
    /// With anything here, it must start its commands through the invocation's inner fence.
    pub(crate) reserved: Reserved,
}

/// An agent's way to the gateway.
#[derive(Clone)]
pub(crate) struct Entrance {
    pub(super) door: Door,
    pub(super) gateway: Arc<Gateway>,
}

impl Entrance {
    /// What the agent is given for its API's address.
    pub(crate) fn url(&self) -> String {
        self.door.url()
    }

    /// What it is given for its key.
    pub(crate) fn placeholder(&self) -> &str {
        &self.gateway.placeholder
    }
}

impl std::fmt::Debug for Entrance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.door.fmt(f)
    }
}

impl Program {
    /// A program and its arguments.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The hosts that its variables lead to: those of their addresses, and of the two APIs whose keys are known by name.
    pub(super) fn implied_hosts(&self) -> Vec<Destination> {
        let value = |(name, value): &(OsString, Option<OsString>)| match (name.to_str()?, value.as_ref()?.to_str()?) {
            ("ANTHROPIC_API_KEY", _) => Some("https://api.anthropic.com".into()),
            ("OPENAI_API_KEY", _) => Some("https://api.openai.com".into()),
            (name, value) => (!name.to_uppercase().ends_with("_PROXY")).then(|| value.to_owned()),
        };
        let is_explicit = self.entrance.is_some() || !self.reserved.is_empty();
        let values: Vec<String> = self.env.iter().filter(|_| !is_explicit).filter_map(value).collect();
        Destination::in_urls(&values.join(" ")).collect()
    }
}
