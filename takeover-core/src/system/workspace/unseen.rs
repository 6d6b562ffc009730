//! What the worker made that is no part of the work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::work_copy::{NAME, WorkCopy, litter};
use crate::base::{At, OrLog, Result, files, off_thread, platform};
use crate::model::Commit;

/// Of one file or folder. What is larger is a build's output.
const MOST_FILES_KEPT: usize = 500;
const MOST_BYTES_KEPT: u64 = 10 << 20;
const MOST_PATHS_KEPT: usize = 100;

impl WorkCopy<'_> {
    /// What is in the work copy and not in `commit`. The gates never see it, which the worker may not expect.
    /// Files that are ignored or in a cache are copied to `keeping`, since the owner may have asked for just those.
    pub(crate) async fn unseen(&self, task: u64, commit: &Commit, keeping: &Path) -> Result<Vec<String>> {
        let (Self(workspace), root) = (self, self.root());
        if self.marker(task).is_none() {
            return Ok(Vec::new());
        }
        let (repository, folder) = (&workspace.repository, workspace.folder(NAME));

        let expected = [workspace.never_work(), litter()].concat();
        let (copies, added) = (
            [workspace.copy_patterns(), litter()].concat(),
            ["diff-index", "--cached", "--name-only", "-z", "--diff-filter=A", commit.as_str()],
        );
        let paths =
            tokio::try_join!(folder.strays(&expected), folder.unignored_strays(&copies), folder.git.list(&added))?;
        let (from, ignored) = (root.clone(), Vec::from_iter(BTreeSet::from_iter([&paths.0[..], &paths.1].concat())));
        if !ignored.is_empty() {
            let to = keeping.to_owned();
            off_thread(move || copy(&from, &ignored, &to)).await;
        }
        let paths = <[_; 3]>::from(paths).concat();
        let mut unseen: BTreeSet<_> = paths.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect();

        let contents = |folder: PathBuf, path: &String| {
            Some(folder.join(path)).filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok())
        };
        let is_edited =
            |path: &&String| contents(repository.within(&root), path) != contents(repository.project_folder(), path);
        unseen.extend(
            workspace.project.copy.iter().filter(is_edited).map(|path| format!("edits to {path}, which is copied in")),
        );
        Ok(unseen.into_iter().collect())
    }
}

/// Copies the plain files at or beneath each of `paths`, and follows no link.
fn copy(from: &Path, paths: &[Vec<u8>], to: &Path) {
    for path in paths.iter().take(MOST_PATHS_KEPT) {
        let all = WalkDir::new(from.join(platform::path_from_bytes(path))).follow_root_links(false);
        let plain = all.into_iter().flatten().filter(|it| it.file_type().is_file());
        let plain: Vec<_> = plain.take(MOST_FILES_KEPT + 1).collect();
        let size: u64 = plain.iter().flat_map(|it| it.metadata()).map(|it| it.len()).sum();
        for file in plain.iter().filter(|_| plain.len() <= MOST_FILES_KEPT && size <= MOST_BYTES_KEPT) {
            let within = file.path().strip_prefix(from).ok();
            // The owner's git would run commands there, under the worker's configuration.
            if let Some(within) = within.filter(|it| it.iter().all(|part| !part.eq_ignore_ascii_case(".git"))) {
                let bytes = std::fs::read(file.path()).at(file.path());
                bytes.and_then(|bytes| files::replace(&to.join(within), bytes)).or_log("keeping a file");
            }
        }
    }
}
