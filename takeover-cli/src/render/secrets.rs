//! The secrets that this process knows of, and masks in all the text that it shows.

use std::path::Path;
use std::sync::{LazyLock, PoisonError, RwLock};

use serde_json::Value;
use takeover_core::text::plain;
use takeover_core::{Host, Project, Secrets};

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(|| RwLock::new(Secrets::of(&Host::current())));

pub fn learn(secret: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add(secret);
}

pub fn learn_of(project: &Project, folder: &Path) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add_project(project, folder);
}

/// Without escape sequences or secrets, in that order, since one could break up the other.
pub fn cleaned(text: &str) -> String {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).mask(&plain(text))
}

/// With every string in it cleaned.
pub fn all_cleaned(value: Value) -> Value {
    match value {
        Value::String(text) => cleaned(&text).into(),
        Value::Array(items) => items.into_iter().map(all_cleaned).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, all_cleaned(value))).collect(),
        other => other,
    }
}
