//! What a project and its owner have written for agents, read from the base commit and never from the work.

mod conventions;
mod front_matter;
mod shelf;

use std::sync::Arc;

pub use conventions::Convention;
pub(super) use front_matter::FrontMatter;
pub(super) use shelf::{File, Shelf, Source};
use tokio::sync::Mutex;

use crate::base::{Result, text};
use crate::model::Commit;

const NAMES_SHOWN: usize = 12;

/// Something that is read once for each base. A loop's base moves when it follows the owner's branch.
pub struct PerBase<T>(Mutex<Option<(Commit, Arc<T>)>>);

impl<T> PerBase<T> {
    /// What was read for `base`, or else what `read` gives now.
    pub async fn get(&self, base: &Commit, read: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut kept = self.0.lock().await;
        match &*kept {
            Some((known, value)) if known == base => Ok(value.clone()),
            _ => Ok(kept.insert((base.clone(), Arc::new(read.await?))).1.clone()),
        }
    }
}

impl<T> Default for PerBase<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> std::fmt::Debug for PerBase<T> {
    /// What it holds may be private to the owner.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PerBase").finish_non_exhaustive()
    }
}

/// The first few names, and a count of the rest.
pub(super) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| text::one_line(name.as_ref(), 100)).collect();
    let more = names.split_off(names.len().min(NAMES_SHOWN)).len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
