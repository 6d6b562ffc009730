//! The project's conventions, as the judge is shown them.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};
use takeover_core::{Commit, Context, Convention, Result, text};

use super::Brief;

/// In characters. More would crowd out the change.
const ROOM: usize = 60_000;

/// Those of the run's base, which are read once. An item's base will not do, since it holds earlier work.
#[derive(Debug, Default)]
pub(super) struct Conventions(Mutex<Option<(Commit, Arc<[Convention]>)>>);

impl Conventions {
    /// Those for the whole project, and for the folders that the change touches.
    pub(super) async fn quoted(&self, brief: &Brief<'_>) -> Result<Vec<Value>> {
        let all = self.all(brief.context).await?;
        let changes = match all.iter().any(|convention| convention.folder.is_some()) {
            true => brief.context.repository().changes(&brief.base, &brief.change.candidate).await?,
            false => Vec::new(),
        };
        let touched = || changes.iter().flat_map(|file| file.renamed_from.iter().chain([&file.path]));
        let apply: Vec<_> =
            all.iter().filter(|it| it.folder.is_none() || touched().any(|path| it.covers(path))).collect();
        let share = share(apply.iter().map(|convention| convention.text.chars().count()).collect());
        Ok(apply.iter().map(|it| json!({ "path": it.path, "text": text::clipped(&it.text, share) })).collect())
    }

    async fn all(&self, context: &Context) -> Result<Arc<[Convention]>> {
        let (base, kept) = (context.state().base, || self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, all)) = kept().as_ref().filter(|(known, _)| *known == base) {
            return Ok(all.clone());
        }
        let all: Arc<[_]> = context.repository().conventions(&base).await?.into();
        *kept() = Some((base, all.clone()));
        Ok(all)
    }
}

/// The length to cut texts to so that all fit, and a long one does not push out a short one.
fn share(mut lengths: Vec<usize>) -> usize {
    lengths.sort_unstable();
    let mut room = ROOM;
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    ROOM
}
