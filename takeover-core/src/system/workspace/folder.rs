//! A folder that the supervisor reads and writes through the owner's git folder and an index of its own.
//!
//! Git is never pointed at the `.git` that lies within, so nothing there can hide a file or run a command.

use std::fs;
use std::path::PathBuf;

use super::letter_case;
use crate::base::{At, Chores, OrLog, Result, files, off_thread, platform, text};
use crate::model::Finding;
use crate::system::{Entry, Git, Repository, TreeId, nul_separated};

/// A larger file is most likely a build product, and would swell the owner's repository for good.
const LARGEST_FILE: u64 = 100 << 20;
/// Each named path is matched against every file, so beyond this many a reset is quicker.
const FEW: usize = 50;
/// Some 3,000 files. Below that, starting git twice more costs more than it saves.
const LARGE_INDEX: u64 = 256 << 10;

pub(super) struct Folder {
    pub(super) git: Git,
    pub(super) root: PathBuf,
    pub(super) index: PathBuf,
    may_ignore_case: bool,
}

impl Folder {
    pub(super) fn new(source: &Repository, root: PathBuf, index: PathBuf) -> Self {
        let mut git = source.git.clone().inside(&root).env("GIT_WORK_TREE", &root).env("GIT_INDEX_FILE", &index);
        git = git.setting("clean.requireForce=false");
        for setting in source.host.os.checkout_settings() {
            git = git.setting(format!("core.{setting}"));
        }
        // A filter may call a script in the tree, which the worker can edit.
        for filter in &source.disabled_filters {
            for setting in ["clean=", "smudge=", "process=", "required=false"] {
                git = git.setting(format!("filter.{filter}.{setting}"));
            }
        }
        Self { git, root, index, may_ignore_case: source.may_ignore_case }
    }

    /// Where it is noted what the folder's caches were set up from.
    pub(super) fn setup_stamp(&self) -> PathBuf {
        self.index.with_added_extension("setup")
    }

    /// Where a cold checkout's package caches are.
    pub(super) fn own_caches(&self) -> PathBuf {
        self.root.with_added_extension("caches")
    }

    /// Where a copy is kept of what setup made outside the caches.
    pub(super) fn setup_products(&self) -> PathBuf {
        self.index.with_added_extension("products")
    }

    /// Makes the folder hold `tree` and, of everything else, only what matches `keep`. Unchanged files are not
    /// touched, so builds stay warm.
    pub(super) async fn reset(&self, tree: &str, keep: &[String], chores: &Chores) -> Result<()> {
        if files::is_real_folder(&self.root)
            && self.reset_in_place(tree, keep, chores).await.or_log("resetting a checkout").is_some()
        {
            return Ok(());
        }
        // A test may have left something that git cannot remove, such as a read-only folder.
        chores.remove(&self.root).await?;
        files::remove(&self.index)?;
        files::remove(&self.setup_stamp())?;
        fs::create_dir_all(&self.root).at(&self.root)?;
        self.restore_tracked(tree).await
    }

    async fn reset_in_place(&self, tree: &str, keep: &[String], chores: &Chores) -> Result<()> {
        let files = async {
            self.restore_tracked(tree).await?;
            self.clean(keep).await
        };
        let (files, git) = tokio::join!(files, chores.remove(self.root.join(".git")));
        files.and(git)
    }

    pub(super) async fn restore_tracked(&self, tree: &str) -> Result<()> {
        if self.restore_few(tree).await.unwrap_or(false) {
            return Ok(());
        }
        self.git.bytes(&["read-tree", "--reset", "-u", tree]).await.map(drop)
    }

    /// In a large repository, finding the few files that differ takes a third of the time of a reset. Returns whether
    /// that was enough.
    async fn restore_few(&self, tree: &str) -> Result<bool> {
        let git = self.git.clone().env("GIT_LITERAL_PATHSPECS", "1");
        if !self.index.metadata().is_ok_and(|index| index.len() > LARGE_INDEX) {
            return Ok(false);
        }
        let paths =
            git.list(&["diff-index", "--name-only", "-z", "--no-renames", "--ignore-submodules=dirty", tree]).await?;
        if paths.len() > FEW {
            return Ok(false);
        }
        if !paths.is_empty() {
            let restore = [
                "restore",
                "--source",
                tree,
                "--staged",
                "--worktree",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            git.feed(&restore, nul_separated(paths)).await?;
        }
        Ok(git.stdout_if_yes(&["diff-index", "--cached", "--quiet", "--ignore-submodules=none", tree]).await?.is_some())
    }

    /// What is neither tracked nor matched by `patterns`, ignored or not. A whole folder is named once.
    pub(super) async fn strays(&self, patterns: &[String]) -> Result<Vec<Vec<u8>>> {
        self.git
            .list(&with_patterns(&["ls-files", "-z", "--others", "--directory", "--no-empty-directory"], patterns))
            .await
    }

    /// The outermost untracked folders that match `patterns`.
    pub(super) async fn untracked_folders(&self, patterns: &[String]) -> Result<Vec<Vec<u8>>> {
        let listing = ["ls-files", "-z", "--others", "--ignored", "--directory"];
        let mut folders = self.git.list(&with_patterns(&listing, patterns)).await?;
        folders.retain(|path| patterns.iter().any(|pattern| path.ends_with(pattern.as_bytes())));
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(folders)
    }

    /// Like [`strays`](Self::strays), without what git ignores.
    pub(super) async fn unignored_strays(&self, patterns: &[String]) -> Result<Vec<Vec<u8>>> {
        let listing = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--exclude-standard"];
        self.git.list(&with_patterns(&listing, patterns)).await
    }

    pub(super) async fn tracks_any(&self, patterns: &[String]) -> Result<bool> {
        Ok(!patterns.is_empty()
            && !self.git.list(&with_patterns(&["ls-files", "-z", "--cached", "--ignored"], patterns)).await?.is_empty())
    }

    /// Removes all that is untracked, other than what matches `keep`.
    pub(super) async fn clean(&self, keep: &[String]) -> Result<()> {
        self.git.bytes(&with_patterns(&["clean", "-ffdxq"], keep)).await.map(drop)
    }

    /// What was edited or added, ignored files and `excluded` aside. Nothing is stored.
    pub(super) async fn changes_from(&self, tree: &TreeId, excluded: &[String]) -> Result<Vec<Vec<u8>>> {
        let listing = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"];
        if !self.index.exists() {
            self.git.bytes(&["read-tree", &tree.0]).await?;
        }
        self.git.list(&with_patterns(&listing, excluded)).await
    }

    /// Stores what the folder holds, other than ignored files and `excluded`. What cannot be stored is a finding.
    pub(super) async fn capture(&self, excluded: &[String]) -> Result<(TreeId, Vec<Finding>)> {
        let mut complaints = Vec::new();
        let listing = with_patterns(&["ls-files", "-z", "--others", "--exclude-standard"], excluded);
        if self.may_ignore_case {
            letter_case::follow_renames(&self.git, &listing).await?;
        }
        let forced =
            self.follow_staging(excluded).await.or_log("reading what the worker has staged").unwrap_or_default();
        let (edited, mut untracked) = tokio::try_join!(self.edited(), self.git.list(&listing))?;
        let (too_large, untouched) =
            (self.edits_past_the_limit(&edited).await?, self.only_renormalised(&edited).await?);
        complaints.extend(self.store_edits(&edited, &[&too_large[..], &untouched].concat()).await?);

        // A file that has gone from the index may have made way for a folder.
        if edited.iter().any(|(_, has_its_mode)| !has_its_mode) || untracked.iter().any(|path| path.ends_with(b"/")) {
            untracked = self.git.list(&listing).await?;
        }
        let gone = edited.iter().filter(|(_, has_its_mode)| !has_its_mode).map(|(entry, _)| entry);
        let worktrees: Vec<_> = untracked.iter().filter(|path| self.is_a_worktree(path)).cloned().collect();
        let mut untracked = self.with_nested_files(untracked, &listing).await?;
        untracked.retain(|path| !worktrees.iter().any(|worktree| path.starts_with(worktree)));
        let untracked = self.without_builds([untracked, forced].concat(), &Vec::from_iter(gone)).await?;
        let (new, mut left_out) = self.storable(untracked);
        left_out.extend(too_large.iter().map(|path| {
            Finding::blocking("an edit was left out of the work, because its file is larger than 100 MB")
                .at(String::from_utf8_lossy(path), None)
                .detail("Undo the edit, or make the file smaller.")
        }));
        if !new.is_empty() {
            let added =
                self.git.attempt(&["update-index", "--add", "--replace", "-z", "--stdin"], nul_separated(new)).await?;
            // Git passes over a path that it finds invalid, and still exits 0.
            let passed_over = added.stderr.windows(13).any(|words| words == b"Ignoring path");
            complaints.extend((passed_over || !added.status.success()).then_some(added.stderr));
        }
        left_out.extend(complaints.iter().map(|said| {
            Finding::blocking("git could not store part of the work")
                .detail(text::clipped(&text::plain(&String::from_utf8_lossy(said)), 2000))
        }));
        Ok((TreeId(self.git.text(&["write-tree"]).await?), left_out))
    }

    /// Brings the index up to date with the `edited` files, but for those `held_back`. Returns git's complaint, if any.
    async fn store_edits(&self, edited: &[(Entry, bool)], held_back: &[Vec<u8>]) -> Result<Option<Vec<u8>>> {
        // Named, they spare git another look at every file. It refuses a name that now leads through a link.
        let can_be_named = edited.len() <= FEW && edited.iter().all(|(_, has_its_mode)| *has_its_mode);
        let (magic, paths): (&[u8], Vec<_>) = match can_be_named {
            true => {
                (b":(literal)", edited.iter().map(|(it, _)| &it.path).filter(|it| !held_back.contains(it)).collect())
            }
            false => (b":(exclude,literal)", held_back.iter().collect()),
        };
        if can_be_named && paths.is_empty() {
            return Ok(None);
        }
        let update = ["add", "--update", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let updated = self.git.attempt(&update, nul_separated(paths.iter().map(|path| [magic, path].concat()))).await?;
        Ok((!updated.status.success()).then_some(updated.stderr))
    }

    /// What the index has for each file that seems to differ from it, and whether the file still has that mode.
    async fn edited(&self) -> Result<Vec<(Entry, bool)>> {
        let listing = self.git.list(&["diff-files", "-z", "--no-renames", "--ignore-submodules=dirty"]).await?;
        let read = |[header, path]: &[Vec<u8>; 2]| {
            let [mode, now, object, ..] = str::from_utf8(header).ok()?[1..].split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((Entry { path: path.clone(), mode: mode.into(), object: object.into() }, mode == now))
        };
        Ok(listing.as_chunks().0.iter().filter_map(read).collect())
    }

    /// The files that are byte for byte as they were, and that git would store with other line ends.
    async fn only_renormalised(&self, edited: &[(Entry, bool)]) -> Result<Vec<Vec<u8>>> {
        let alike = edited.iter().filter(|(entry, has_its_mode)| *has_its_mode && entry.mode.starts_with("100"));
        let alike: Vec<_> = alike
            .map(|(entry, _)| entry.clone())
            .filter(|it| !it.path.contains(&b'\n') && !it.path.starts_with(b"\""))
            .collect();
        let root = self.root.clone();
        let has_returns = move |entry: &Entry| {
            let path = root.join(platform::path_from_bytes(&entry.path));
            let is_small = path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
            is_small && fs::read(path).is_ok_and(|bytes| bytes.contains(&b'\r'))
        };
        let files: Vec<_> = off_thread(move || alike.into_iter().filter(has_returns).collect()).await;
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let paths: Vec<_> = files.iter().flat_map(|entry| [entry.path.as_slice(), b"\n"].concat()).collect();
        let objects = self.git.feed(&["hash-object", "--no-filters", "--stdin-paths"], paths).await?;
        let pairs = files.into_iter().zip(objects.split(|byte| *byte == b'\n'));
        Ok(pairs.filter(|(entry, object)| entry.object.as_bytes() == *object).map(|(entry, _)| entry.path).collect())
    }

    async fn edits_past_the_limit(&self, edited: &[(Entry, bool)]) -> Result<Vec<Vec<u8>>> {
        let is_large = |path: &Vec<u8>| {
            self.root.join(platform::path_from_bytes(path)).symlink_metadata().is_ok_and(|it| it.len() > LARGEST_FILE)
        };
        let mut edited: Vec<_> = edited.iter().map(|(entry, _)| entry.path.clone()).filter(is_large).collect();
        if !edited.is_empty() {
            // So far they may only have been touched. This compares their contents, and stores none.
            let names =
                edited.iter().map(|path| format!(":(literal){}", String::from_utf8_lossy(path))).collect::<Vec<_>>();
            let listing: Vec<_> =
                ["ls-files", "-z", "--modified", "--"].into_iter().chain(names.iter().map(String::as_str)).collect();
            let differing = self.git.list(&listing).await?;
            edited.retain(|path| differing.contains(path));
        }
        Ok(edited)
    }

    /// Git does not look inside a nested repository, unless the index already has a file there.
    async fn with_nested_files(&self, mut untracked: Vec<Vec<u8>>, listing: &[&str]) -> Result<Vec<Vec<u8>>> {
        let mut decoys: Vec<Entry> = Vec::new();
        while untracked.iter().any(|path| path.ends_with(b"/")) {
            let object = self.git.text(&["hash-object", "-w", "--stdin"]).await?;
            let nested = untracked.iter().filter(|path| path.ends_with(b"/"));
            let paths = nested.map(|folder| [folder.as_slice(), b".takeover-decoy"].concat());
            let more: Vec<_> = paths.filter(|path| decoys.iter().all(|decoy| decoy.path != *path)).collect();
            if more.is_empty() {
                break;
            }
            decoys.extend(more.into_iter().map(|path| Entry { path, mode: "100644".into(), object: object.clone() }));
            self.git
                .feed(&["update-index", "-z", "--index-info"], nul_separated(decoys.iter().map(Entry::index_info)))
                .await?;
            untracked = self.git.list(listing).await?;
        }
        if !decoys.is_empty() {
            let paths = nul_separated(decoys.iter().map(|decoy| &decoy.path));
            self.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], paths).await?;
        }
        Ok(untracked)
    }

    /// The untracked files that can be stored, and a finding for each that cannot.
    fn storable(&self, mut untracked: Vec<Vec<u8>>) -> (Vec<Vec<u8>>, Vec<Finding>) {
        let mut left_out = Vec::new();
        untracked.retain(|path| {
            let path = platform::path_from_bytes(path);
            let obstacle = self.obstacle(path);
            left_out.extend(obstacle.map(|why| {
                let finding = Finding::blocking(format!("a new file was left out of the work, because {why}"));
                finding
                    .at(path.to_string_lossy(), None)
                    .detail("Put that right, or remove the file, or have git ignore it.")
            }));
            obstacle.is_none()
        });
        (untracked, left_out)
    }

    fn obstacle(&self, path: &std::path::Path) -> Option<&'static str> {
        let path = self.root.join(path);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => None,
            Ok(found) if !found.is_file() => Some("it is not a regular file"),
            Ok(found) if found.len() > LARGEST_FILE => Some("it is larger than 100 MB"),
            _ => fs::File::open(&path).is_err().then_some("it cannot be read"),
        }
    }
}

pub(super) fn with_patterns<'a>(command: &[&'a str], patterns: &'a [String]) -> Vec<&'a str> {
    command.iter().copied().chain(patterns.iter().flat_map(|pattern| ["--exclude", pattern])).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::base::Os;
    use crate::system::Host;

    #[tokio::test]
    async fn a_system_without_modes_or_links_keeps_both_in_a_snapshot() {
        let scratch = tempfile::tempdir().unwrap();
        let env = [("PATH", std::env::var_os("PATH").unwrap()), ("HOME", scratch.path().into())];
        let sh = |script: &str| {
            let mut sh = std::process::Command::new("sh");
            let output = sh.args(["-ec", script]).current_dir(&scratch).env_clear().envs(env.clone()).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        let tree =
            sh("git init -q own; cd own; echo a > run; chmod +x run; ln -s run link; git add -A; git write-tree");
        let mut host = Host::with_env(env.clone());
        host.os = Os::Windows;
        let repository = Repository::discover(scratch.path().join("own"), &host).await.unwrap();
        let folder = Folder::new(&repository, scratch.path().join("work"), scratch.path().join("index"));
        folder.reset(tree.trim(), &[], &Chores::default()).await.unwrap();

        sh("test ! -L work/link; chmod -x work/run; echo b >> work/run");
        let (TreeId(tree), _) = folder.capture(&[]).await.unwrap();

        let listing = format!("cd own; git ls-tree --format='%(objectmode) %(path)' {tree}; git show {tree}:run");
        assert_eq!(sh(&listing), "120000 link\n100755 run\na\nb\n");
    }
}
