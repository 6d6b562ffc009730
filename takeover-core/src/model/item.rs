//! The pieces of work in a run.

use serde::{Deserialize, Serialize};

/// One piece of work. A goal is a single item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// Its number, which never changes.
    pub number: u32,
    /// What is to be done.
    pub text: String,
    /// More about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Where it stands.
    pub status: ItemStatus,
    /// The items that must be done first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<u32>,
}

impl Item {
    /// Its text and its detail.
    pub fn in_full(&self) -> String {
        format!("{}\n{}", self.text, self.detail).trim_end().into()
    }
}

/// Where an item stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemStatus {
    /// It is still to be done.
    Open,
    /// It is finished.
    Done,
    /// It needs the owner.
    Blocked,
}
