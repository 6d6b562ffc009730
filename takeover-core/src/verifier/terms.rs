//! What agents must be told of the verifiers in force, beyond their commands.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::State;

/// The terms that work is held to, for a prompt. They are read from the recorded settings of the verifiers named
/// `gates`, `protected` and `watched`, so a resumed run states the terms that it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Terms {
    /// Tests that failed at the base may go on failing.
    ratchet: Option<Ratchet>,
    /// Patterns of paths that must not change.
    protected: Vec<String>,
    /// Patterns of paths whose change needs an excuse.
    watched: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Ratchet {
    only: Vec<String>,
}

impl State {
    /// The terms that work is held to.
    pub fn terms(&self) -> Terms {
        let paths = |name| self.settings_of::<Vec<String>>(name).flatten().collect();
        Terms { ratchet: self.settings_of("gates").next(), protected: paths("protected"), watched: paths("watched") }
    }

    fn settings_of<T: DeserializeOwned>(&self, name: &str) -> impl Iterator<Item = T> {
        let named = self.verifiers.iter().filter(move |verifier| verifier.name == name);
        named.filter_map(|verifier| T::deserialize(&verifier.settings).ok())
    }
}
