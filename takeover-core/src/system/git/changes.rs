//! Which files differ between commits, and commits made to order, for verifiers.

use std::collections::HashMap;

use super::{Entry, FileChange, Repository};
use crate::base::{Error, Result};
use crate::model::Commit;

/// What to put at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edit {
    /// What another commit has there, which may be nothing.
    AsIn(Commit),
    /// A file with these contents.
    Write(Vec<u8>),
    /// Nothing.
    Remove,
    /// All that is in this other folder, which goes. Both end in a slash.
    MoveFrom(String),
}

impl Repository {
    /// The files that differ.
    pub async fn changes(&self, base: &Commit, candidate: &Commit) -> Result<Vec<FileChange>> {
        let range = (base.clone(), candidate.clone());
        if let Some(changes) = self.memo.changes.get(&range) {
            return Ok(changes);
        }
        let listing = self
            .git
            .list(&["diff-tree", "-r", "-z", "--name-status", "--find-renames", base.as_str(), candidate.as_str()])
            .await?;
        let mut words = listing.iter().map(|word| String::from_utf8_lossy(word).into_owned());
        let next = || {
            let status = words.next()?;
            let renamed_from = if status.starts_with('R') { words.next() } else { None };
            Some(FileChange { path: words.next()?, is_new: status.starts_with(['A', 'R']), renamed_from })
        };
        Ok(self.memo.changes.keep(range, std::iter::from_fn(next).collect()))
    }

    /// A commit like `commit`, with these paths changed. It is on no branch, and is for checking out straight away.
    pub async fn derive(&self, commit: &Commit, edits: Vec<(String, Edit)>) -> Result<Commit> {
        self.derive_as(commit, edits, "takeover: a tree to test").await
    }

    pub(super) async fn derive_as(&self, commit: &Commit, edits: Vec<(String, Edit)>, message: &str) -> Result<Commit> {
        let (mut entries, mut differences, mut stored) = (Vec::new(), HashMap::new(), HashMap::new());
        let absent = |path| Entry { path, mode: "000000".into(), object: "0".repeat(commit.as_str().len()) };
        for (path, edit) in edits {
            match edit {
                Edit::Write(bytes) => {
                    if !stored.contains_key(&bytes) {
                        stored.insert(bytes.clone(), self.store(&path, &bytes, false).await?);
                    }
                    // A script must stay one that can be run.
                    let is_script = bytes.starts_with(b"#!");
                    let mode = if is_script { "100755" } else { "100644" }.into();
                    entries.push(Entry { path: path.into_bytes(), mode, ..stored[&bytes].clone() });
                }
                Edit::Remove => entries.push(absent(path.into_bytes())),
                Edit::MoveFrom(old) => {
                    for entry in self
                        .entries(&["--literal-pathspecs", "ls-tree", "-z", "-r", commit.as_str(), "--", &old])
                        .await?
                    {
                        let moved = [path.as_bytes(), &entry.path[old.len()..]].concat();
                        entries.extend([absent(entry.path.clone()), Entry { path: moved, ..entry }]);
                    }
                }
                Edit::AsIn(other) => {
                    if !differences.contains_key(&other) {
                        let found = self.differences(other.as_str(), commit.as_str()).await?;
                        differences.insert(
                            other.clone(),
                            found.into_iter().map(|entry| (entry.name(), entry)).collect::<HashMap<_, _>>(),
                        );
                    }
                    entries.extend(differences[&other].get(&path).cloned());
                }
            }
        }
        if entries.is_empty() {
            return Ok(commit.clone());
        }
        self.commit_tree(&self.edited(&self.tree(commit).await?, &entries).await?, commit, message).await
    }

    /// Where two revisions parted.
    pub async fn merge_base(&self, one: &Commit, other: &Commit) -> Result<Commit> {
        self.in_common(one, other).await?.ok_or_else(|| {
            let remedy = self.remedy_for_missing_history("Check that they are of one project.");
            Error::usage("the two revisions have no commit in common", remedy)
        })
    }

    /// The same, or `None`, as when a first commit was amended.
    pub(crate) async fn in_common(&self, one: &Commit, other: &Commit) -> Result<Option<Commit>> {
        Ok(self.git.stdout_if_yes(&["merge-base", one.as_str(), other.as_str()]).await?.map(Commit))
    }

    pub(super) fn remedy_for_missing_history(&self, otherwise: &'static str) -> &'static str {
        let shallow = "This clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`.";
        if self.common_folder().join("shallow").exists() { shallow } else { otherwise }
    }
}
