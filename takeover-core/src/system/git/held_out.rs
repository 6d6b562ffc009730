//! Whether files that are to be held out are in git already.

use std::ops::Range;
use std::path::{Path, PathBuf};

use tokio::sync::OnceCell;

use super::Repository;
use super::lines::telling_lines;
use crate::base::{Error, Result};

/// In one folder, so many are looked for in git's store.
const MOST_HELD_OUT: usize = 1000;
/// Git may have the contents of a smaller file by chance.
const SMALLEST_TELLING: usize = 32;
const LARGEST_DRAFT: usize = 256 << 10;

impl Repository {
    /// The worker can read all that git has stored, so nothing of that can be hidden from it.
    pub(crate) async fn check_held_out(&self, paths: &[PathBuf]) -> Result<()> {
        // Finding them walks all of history.
        let drafts = OnceCell::new();
        for path in paths.iter().map(|path| self.locate(path)) {
            let within = path.strip_prefix(self.root()).map(|within| within.to_string_lossy());
            let refuse = |place: &str, remedy: &str| {
                let problem = format!("{} cannot be held out, because the worker can read it {place}", path.display());
                Err(Error::usage(problem, format!("{remedy}, or pass `--holdout none`.")))
            };
            // A worker's own file may have the same name.
            let log = ["--literal-pathspecs", "log", "--exclude=*takeover/*", "--all", "-1", "--format=%h", "--"];
            let is_committed = match &within {
                Ok(within) if !within.is_empty() => !self.git.text(&[&log[..], &[within]].concat()).await?.is_empty(),
                _ => self.root().starts_with(&path),
            };
            if is_committed {
                let remedy = "Hold out files that were never committed, best of all outside the repository";
                return refuse("in git's history", remedy);
            } else if within.is_ok()
                && (self.has_stored_any(&path).await? || self.has_a_draft_of(&path, &drafts).await?)
            {
                let remedy = "Unstage it, drop any stash that has it, and run `git gc --prune=now`";
                return refuse("in git's store, as it has been staged or stashed", remedy);
            }
        }
        Ok(())
    }

    /// Whether git has the contents of a file at or beneath `path`, that is no part of the project.
    async fn has_stored_any(&self, path: &Path) -> Result<bool> {
        let names = files_in(path).filter_map(|it| Some(format!("{}\n", it.to_str()?)));
        let objects =
            self.git.attempt(&["hash-object", "--no-filters", "--stdin-paths"], String::from_iter(names)).await?.stdout;
        let mut stored = self.sized(objects, SMALLEST_TELLING..usize::MAX).await?;
        if !stored.is_empty() {
            // A copy of a file of the project's or the worker's, such as a fixture, gives nothing away.
            let known = ["rev-list", "--objects", "--no-object-names", "--no-walk", "HEAD", "--glob=refs/takeover/*"];
            let known = self.git.text(&known).await?;
            stored.retain(|object| !known.contains(object));
        }
        Ok(!stored.is_empty())
    }

    /// Whether one of them was staged, and has been edited since. Its earlier text is in the index, or dangles.
    async fn has_a_draft_of(&self, path: &Path, drafts: &OnceCell<Vec<Option<String>>>) -> Result<bool> {
        if !self.git.text(&["--literal-pathspecs", "ls-files", "--", &path.to_string_lossy()]).await?.is_empty() {
            return Ok(true);
        }
        let drafts = drafts.get_or_try_init(|| self.dangling_texts()).await?;
        let drafts: Vec<_> = drafts.iter().flatten().map(|draft| telling_lines(draft.as_bytes())).collect();
        let has_a_draft = |text: Vec<u8>| {
            let lines = telling_lines(&text);
            drafts.iter().any(|draft| draft.intersection(&lines).count() * 2 > draft.len().max(lines.len()))
        };
        let is_small = |file: &PathBuf| file.metadata().is_ok_and(|it| it.len() < LARGEST_DRAFT as u64);
        Ok(!drafts.is_empty() && files_in(path).filter(is_small).flat_map(std::fs::read).any(has_a_draft))
    }

    async fn dangling_texts(&self) -> Result<Vec<Option<String>>> {
        let listing = self.git.attempt(&["fsck", "--connectivity-only", "--no-progress"], []).await?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let dangling = listing.split_inclusive('\n').filter_map(|it| it.strip_prefix("dangling blob "));
        let dangling = self.sized(String::from_iter(dangling).into(), SMALLEST_TELLING..LARGEST_DRAFT).await?;
        self.blobs(&dangling, LARGEST_DRAFT).await
    }

    /// Those of the `objects`, one to a line, that git has, with a size in this range.
    async fn sized(&self, objects: Vec<u8>, sizes: Range<usize>) -> Result<Vec<String>> {
        let found = self.git.feed(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], objects).await?;
        let fitting = |line: &str| {
            let (object, size) = line.split_once(' ')?;
            sizes.contains(&size.parse().ok()?).then(|| object.into())
        };
        Ok(String::from_utf8_lossy(&found).lines().filter_map(fitting).collect())
    }
}

fn files_in(path: &Path) -> impl Iterator<Item = PathBuf> {
    let files = walkdir::WalkDir::new(path).into_iter().flatten().filter(|it| it.file_type().is_file());
    files.take(MOST_HELD_OUT).map(walkdir::DirEntry::into_path)
}
