//! The project's conventions, as the judge is shown them.

use serde_json::{Value, json};
use takeover_core::{Convention, PerBase, Result, text};

use super::Brief;

/// In characters. More would crowd out the change.
const ROOM: usize = 60_000;

/// Those of the run's base, which are read once. An item's base will not do, since it holds earlier work.
#[derive(Debug, Default)]
pub(super) struct Conventions(PerBase<Vec<Convention>>);

impl Conventions {
    /// Those for the whole project, and for the folders that the change touches.
    pub(super) async fn quoted(&self, brief: &Brief<'_>) -> Result<Vec<Value>> {
        let base = brief.context.state().base;
        let all = self.0.get(&base, brief.context.repository().conventions(&base)).await?;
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
