//! Follows a part of the project to its new folder. Gates that enter that could not otherwise run on the base.

use std::collections::BTreeSet;
use std::slice::from_ref;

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
        let is_new = repository.paths(&change.base, from_ref(&new)).await?.is_empty();
        if !is_new || repository.paths(&change.candidate, &[(*old).into()]).await?.iter().any(|it| is_source(it)) {
            continue;
        }
        edits.push((new.clone(), Edit::MoveFrom((*old).into())));
        for path in changes.iter().filter(|it| !it.is_new && !is_source(&it.path)).map(|it| &it.path) {
            if only_follows(path, [old, &new], change, context).await? {
                edits.push((path.clone(), Edit::AsIn(change.candidate.clone())));
            }
        }
    }
    Ok(since(repository.derive(&change.base, edits).await?, change))
}

/// Whether a file, such as a workspace's manifest, has only changed where it names the folder that has moved.
async fn only_follows(path: &str, folders: [&str; 2], change: &Change, context: &Context) -> Result<bool> {
    let (repository, top) = (context.repository(), &path[..path.rfind('/').map_or(0, |slash| slash + 1)]);
    let [old, new] = folders.map(|it| it.strip_prefix(top).unwrap_or(it).trim_end_matches('/'));
    let texts = repository.text(&change.base, path).await?.zip(repository.text(&change.candidate, path).await?);
    Ok(texts.is_some_and(|(before, after)| {
        let mut pairs = before.lines().zip(after.lines());
        before.lines().count() == after.lines().count()
            && pairs.all(|(was, is)| was == is || was.replace(old, new) == is)
    }))
}
