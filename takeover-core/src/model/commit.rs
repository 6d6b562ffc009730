//! A commit, by its id.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A commit's full id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Commit(pub(crate) String);

impl Commit {
    /// The id, in hexadecimal.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first ten digits.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
