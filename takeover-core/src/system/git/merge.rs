//! Merges, without any checkout.

use std::collections::BTreeSet;

use super::lines::has_the_old_lines;
use super::{Edit, FileChange, Repository, TreeId};
use crate::base::{Error, Result, text};
use crate::model::Commit;

/// The outcome of a merge. It is on no branch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Merged {
    /// The merge, with git's markers in any file that conflicts.
    pub commit: Commit,
    /// The paths that conflict.
    pub conflicts: Vec<String>,
    /// What git was given to merge, if it had to.
    pub(super) sides: Option<[Commit; 2]>,
}

impl Repository {
    /// Merges `theirs` into `ours`. If one already holds the other, that one is the outcome.
    pub async fn merge(&self, ours: &Commit, theirs: &Commit, message: &str) -> Result<Merged> {
        for (earlier, later) in [(theirs, ours), (ours, theirs)] {
            if self.is_ancestor(earlier.as_str(), later.as_str()).await? {
                return Ok(Merged { commit: later.clone(), conflicts: Vec::new(), sides: None });
            }
        }
        self.merge_as([ours.clone(), theirs.clone()], &[ours, theirs], message).await
    }

    /// Brings `ours`, which was built on `was`, up to date with `now`, even if history was rewritten in between.
    pub(crate) async fn catch_up(&self, run: &str, ours: &Commit, was: &Commit, now: &Commit) -> Result<Merged> {
        // What the owner has amended away must not come back as if it were new.
        let amended = self.delivered_with_changes(run, [was, ours, now]).await?;
        let (was, ours) = (amended.as_ref().unwrap_or(was), &self.linked_to_deliveries(run, ours, now).await?);
        match self.is_ancestor(was.as_str(), now.as_str()).await? {
            true => self.merge(ours, now, &taking_in(now)).await,
            false => self.merge_from(was, ours, now).await,
        }
    }

    /// Merges what each has changed from `base`, whatever their histories have in common.
    pub(crate) async fn merge_from(&self, base: &Commit, ours: &Commit, theirs: &Commit) -> Result<Merged> {
        self.merge_as(self.sides_from(base, ours, theirs).await?, &[ours, theirs], &taking_in(theirs)).await
    }

    /// Settles a file with these contents, or with none.
    pub(super) async fn resolve_with(&self, merged: &mut Merged, path: &str, contents: Option<Vec<u8>>) -> Result<()> {
        if self.file(&merged.commit, path).await? != contents {
            let edits = vec![(path.into(), contents.map_or(Edit::Remove, Edit::Write))];
            merged.commit = self.derive_as(&merged.commit, edits, &format!("takeover: settle {path}")).await?;
        }
        merged.conflicts.retain(|it| it != path);
        Ok(())
    }

    /// What `work` changed from `base`, as one commit on top of `onto`.
    pub(crate) async fn transplant(
        &self,
        base: &Commit,
        work: &Commit,
        onto: &Commit,
        message: &str,
    ) -> Result<Merged> {
        self.merge_as(self.sides_from(base, onto, work).await?, &[onto], message).await
    }

    /// Git takes a merge base by name only from 2.40 on, so both sides are made children of it.
    async fn sides_from(&self, base: &Commit, ours: &Commit, theirs: &Commit) -> Result<[Commit; 2]> {
        let on_base =
            async |side| self.commit_tree(&self.tree(side).await?, base, "takeover: one side of a merge").await;
        Ok([on_base(ours).await?, on_base(theirs).await?])
    }

    async fn merge_as(&self, sides: [Commit; 2], parents: &[&Commit], message: &str) -> Result<Merged> {
        let (tree, conflicts) = self.merge_trees(&sides).await?;
        Ok(Merged { commit: self.commit_on(&tree, parents, message).await?, conflicts, sides: Some(sides) })
    }

    async fn merge_trees(&self, [ours, theirs]: &[Commit; 2]) -> Result<(TreeId, Vec<String>)> {
        let command =
            ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        let output = self.git.attempt(&command, []).await?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let mut words = listing.split('\0').filter(|word| !word.is_empty()).map(String::from);
        match (output.status.code(), words.next()) {
            (Some(0 | 1), Some(tree)) => Ok((TreeId(tree), words.collect())),
            _ => Err(Error::fault(
                format!("git could not merge: {}", text::one_line(&String::from_utf8_lossy(&output.stderr), 400)),
                "Merging needs git 2.38 or later, and commits with a history in common.",
            )),
        }
    }

    /// Whether `onto` would stay as it is, were it given what `work` changed from `base`, with no conflict.
    pub(crate) async fn holds_change(&self, base: &Commit, work: &Commit, onto: &Commit) -> Result<bool> {
        let (tree, conflicts) = self.merge_trees(&self.sides_from(base, onto, work).await?).await?;
        Ok(conflicts.is_empty() && tree == self.tree(onto).await?)
    }

    /// Whether `commit` has nothing of what `work` changed from `base`. Where it has edits nearby, the lines decide.
    pub(crate) async fn lacks_change(&self, base: &Commit, work: &Commit, commit: &Commit) -> Result<bool> {
        let (undone, conflicts) = self.merge_trees(&self.sides_from(work, commit, base).await?).await?;
        if self.differences(commit.as_str(), &undone.0).await?.iter().any(|it| !conflicts.contains(&it.name())) {
            return Ok(false);
        }
        for path in &conflicts {
            if let Some(file) = self.changes(work, commit).await?.iter().find(|it| it.path == *path)
                && self.is_a_lookalike(file, base, commit).await?
            {
                continue;
            }
            let read = async |commit| self.file(commit, path).await.map(Option::unwrap_or_default);
            if !has_the_old_lines(&read(base).await?, &read(work).await?, &read(commit).await?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `file` is only like one that a commit since `base` has deleted. Git takes that for a rename too.
    pub(super) async fn is_a_lookalike(&self, file: &FileChange, base: &Commit, commit: &Commit) -> Result<bool> {
        let (Some(from), range) = (&file.renamed_from, format!("{base}..{commit}")) else { return Ok(false) };
        let ever = async |statuses: &[&str], path: &str| {
            let log = ["--literal-pathspecs", "log", "--follow", "--no-show-signature", "--format=", "--name-status"];
            let changes = self.git.text(&[&log[..], &[&range, "--", path]].concat()).await?;
            Ok::<_, Error>(changes.lines().any(|line| statuses.iter().any(|it| line.starts_with(it))))
        };
        Ok(ever(&["D"], from).await? && !ever(&["R", "C100"], &file.path).await?)
    }

    /// The files that have a marker of one of our merges, which are labelled with commit ids.
    pub async fn with_markers(&self, tree: &str) -> Result<BTreeSet<String>> {
        let search = ["grep", "--no-color", "-lzE", "^(<{7,}|>{7,}) [0-9a-f]{40}", tree, "--"];
        let listing = self.git.stdout_if_yes(&search).await?.unwrap_or_default();
        Ok(listing.split('\0').filter_map(|it| Some(it.split_once(':')?.1.to_owned())).collect())
    }
}

fn taking_in(commit: &Commit) -> String {
    format!("takeover: take in {}", commit.short())
}
