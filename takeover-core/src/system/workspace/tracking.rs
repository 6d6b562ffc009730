//! Where `.gitignore` is not the last word on what belongs to the work: what the worker has staged, and what it has built.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::path::Path;

use lazy_regex::regex_is_match;

use super::folder::{Folder, with_patterns};
use crate::base::{Result, files, platform};
use crate::system::{Entry, nul_separated};

/// How ELF, Mach-O and class files begin, and static libraries.
const COMPILED: [&[u8]; 5] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n"];
/// Well within the length of a command line.
const PATHS_AT_ONCE: usize = 100;

impl Folder {
    /// Follows `git rm --cached` of ignored files, and returns those that `git add --force` has added. The worker's
    /// index only names files: it can hide no edit to one that is not ignored.
    pub(super) async fn follow_staging(&self, excluded: &[String]) -> Result<Vec<Vec<u8>>> {
        let (git, mut forced) = (self.root.join(".git"), Vec::new());
        let written = |name| git.join(name).symlink_metadata().ok().filter(fs::Metadata::is_file)?.modified().ok();
        let was_used = written("index").zip(written("objects/info/alternates")).is_some_and(|(used, made)| used > made);
        if !was_used || !files::is_real_folder(&git) {
            return Ok(forced);
        }
        let ignored = ["ls-files", "-z", "--cached", "--ignored", "--exclude-per-directory=.gitignore"];
        let workers = self.git.clone().env("GIT_INDEX_FILE", git.join("index"));
        let [ours, staged] =
            <[_; 2]>::from(tokio::try_join!(self.git.list(&ignored), workers.list(&ignored))?).map(BTreeSet::from_iter);
        if !ours.is_subset(&staged) {
            let untracked = nul_separated(ours.difference(&staged));
            self.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], untracked).await?;
        }
        let literal = |path: &Vec<u8>| format!(":(literal){}", String::from_utf8_lossy(path));
        for paths in Vec::from_iter(staged.difference(&ours).map(literal)).chunks(PATHS_AT_ONCE) {
            let mut listing = with_patterns(&["ls-files", "-z", "--others"], excluded);
            listing.extend(paths.iter().map(String::as_str));
            forced.extend(self.git.list(&listing).await?.into_iter().filter(|path| staged.contains(path)));
        }
        Ok(forced)
    }

    /// Whether an untracked folder is one that `git worktree add` has made, and so a whole copy of the project.
    pub(super) fn is_a_worktree(&self, path: &[u8]) -> bool {
        let pointer = self.root.join(platform::path_from_bytes(path)).join(".git");
        path.ends_with(b"/")
            && pointer.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() < 8192)
            && fs::read_to_string(pointer).is_ok_and(|it| it.contains("/.git/worktrees/"))
    }

    /// Leaves out what a compiler has made, since a build would take it for up to date in any later checkout. It stays
    /// if the project keeps such files, or if it takes the place of one that is `gone`.
    pub(super) async fn without_builds(&self, new: Vec<Vec<u8>>, gone: &[&Entry]) -> Result<Vec<Vec<u8>>> {
        let (mut kept, mut tracked) = (Vec::new(), HashMap::new());
        for name in new {
            let path = platform::path_from_bytes(&name);
            if is_compiled(&self.root.join(path)) && !is_data(path) && !self.replaces(path, gone).await? {
                let kind = Vec::from_iter(path.extension().map(|end| format!("*.{}", end.display())));
                if !tracked.contains_key(&kind) {
                    tracked.insert(kind.clone(), self.tracks_any(&kind).await?);
                }
                if !tracked[&kind] {
                    continue;
                }
            }
            kept.push(name);
        }
        Ok(kept)
    }

    async fn replaces(&self, path: &Path, gone: &[&Entry]) -> Result<bool> {
        if gone.is_empty() {
            return Ok(false);
        }
        let object = self.git.text(&["hash-object", "--no-filters", "--", &path.to_string_lossy()]).await.ok();
        let has_its_name = |it: &Entry| platform::path_from_bytes(&it.path).file_prefix() == path.file_prefix();
        Ok(gone.iter().any(|it| object.as_ref() == Some(&it.object) || has_its_name(it)))
    }
}

fn is_data(path: &Path) -> bool {
    regex_is_match!(
        r"(?i)(^|/)_*(test[-_]?)?(data|fixtures?|samples?|resources|vendor|third[-_]party)_*/",
        &path.to_string_lossy()
    )
}

fn is_compiled(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_for_windows = path.extension().is_some_and(|end| end == "exe" || end == "dll");
    path.symlink_metadata().is_ok_and(|it| it.is_file())
        && fs::File::open(path).and_then(|file| file.take(8).read_to_end(&mut start)).is_ok()
        && (COMPILED.iter().any(|sign| start.starts_with(sign)) || (is_for_windows && start.starts_with(b"MZ")))
}
