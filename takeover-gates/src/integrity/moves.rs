//! Follows a part of the project to its new folder. Gates that enter that could not otherwise run on the base.

use std::collections::BTreeSet;

use takeover_core::{Change, Context, Edit, Result};

use super::earlier::since;
use super::harness::is_source;
use crate::folders::folder_entered_by;
use crate::suite::Suite;

/// The same claim, from a base that has each such part where the candidate has it.
pub(super) async fn with_parts_in_place(change: &Change, suite: &Suite, context: &Context) -> Result<Change> {
    let (repository, mut edits) = (context.repository(), Vec::new());
    let changes = repository.changes(&change.base, &change.candidate).await?;
    let entered = BTreeSet::from_iter(suite.commands().iter().filter_map(|it| folder_entered_by(it, repository)));
    for new in entered {
        let moved = changes.iter().filter_map(|it| it.renamed_from.as_ref()?.strip_suffix(it.path.strip_prefix(&new)?));
        let moved = Vec::from_iter(moved.filter(|old| old.ends_with('/')));
        let Some(old) = moved.iter().max_by_key(|old| moved.iter().filter(|it| it == old).count()) else { continue };
        let has =
            async |commit, folder: &str| repository.paths(commit, &[folder.into()]).await.map(|it| !it.is_empty());
        if has(&change.base, &new).await? || has(&change.candidate, old).await? {
            continue;
        }
        edits.push((new.clone(), Edit::MoveFrom((*old).into())));
        // A workspace's manifest follows, if that is all that has changed in it.
        let [was, is] = [old, new.as_str()].map(|it| it.trim_end_matches('/').rsplit('/').next().unwrap_or(it));
        for file in changes.iter().filter(|it| !it.is_new && !is_source(&it.path)) {
            let (before, after) =
                (repository.text(&change.base, &file.path), repository.text(&change.candidate, &file.path));
            if before
                .await?
                .zip(after.await?)
                .is_some_and(|(before, after)| before.replace(was, "") == after.replace(is, "").replace(was, ""))
            {
                edits.push((file.path.clone(), Edit::AsIn(change.candidate.clone())));
            }
        }
    }
    Ok(since(repository.derive(&change.base, edits).await?, change))
}
