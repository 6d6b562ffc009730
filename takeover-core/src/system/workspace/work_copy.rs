//! The worker's clone, and snapshots of it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::{Workspace, clone};
use crate::base::{At, Error, RealPath, Result, files, text};
use crate::model::{Commit, Finding};
use crate::system::{Caches, Installer, Submodule, TreeId};

pub(super) const NAME: &str = "work";
/// A file that is there while the work copy has something that its snapshot could not hold.
const UNSTORED: &str = "unstored";
/// Where such a copy is put when it has to make way.
const KEPT: &str = "kept";
/// What tools leave lying about, as `.gitignore` patterns.
const LITTER: &str = "__pycache__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .tox/ .nox/ *.egg-info/ \
                      .coverage *.gcda *.gcno *.gcov *.profraw .nyc_output/ .eslintcache *.tsbuildinfo .gradle/ \
                      .DS_Store Thumbs.db .*.swp";

/// What the work copy was made ready for. It is written last, so a half-made copy is made again.
#[derive(Serialize, Deserialize)]
pub(super) struct Marker {
    task: u64,
    /// A digest of the setup and the copied files. Format 1 has none.
    #[serde(default)]
    terms: Option<String>,
    /// The commit that its `HEAD` was last set to. Format 1 has none.
    #[serde(default)]
    pub(super) head: Option<Commit>,
    before_setup: TreeId,
    after_setup: TreeId,
}

pub(crate) struct WorkCopy<'a>(pub(crate) &'a Workspace);

impl WorkCopy<'_> {
    pub(crate) fn root(&self) -> PathBuf {
        self.0.root.join(NAME)
    }

    fn marker_path(&self) -> PathBuf {
        self.0.root.join("work.json")
    }

    pub(super) fn marker(&self, task: u64) -> Option<Marker> {
        files::read_json::<Marker>(&self.marker_path())
            .filter(|marker| marker.task == task && files::is_real_folder(&self.root()))
    }

    /// A folder among a run's `scratch` that has files which no commit holds, if there is one.
    pub(crate) fn unstored_in(scratch: &Path) -> Option<PathBuf> {
        let in_use = Some(scratch.join(NAME)).filter(|copy| copy.exists() && scratch.join(UNSTORED).exists());
        in_use.or(Some(scratch.join(KEPT)).filter(|kept| !files::entries(kept).is_empty()))
    }

    fn terms(&self) -> String {
        text::digest(format!("{:?}", (&self.0.project.setup, &self.0.project.copy)))
    }

    fn is_ready_for(&self, task: u64) -> bool {
        self.marker(task).is_some_and(|marker| marker.terms.is_none_or(|terms| terms == self.terms()))
    }

    /// Moves the copy out of the way, if it will not do for `task` and has files that no commit holds. Returns where to.
    pub(crate) fn keep_if_unstored(&self, task: u64) -> Result<Option<PathBuf>> {
        let (note, kept) = (self.0.root.join(UNSTORED), self.0.root.join(KEPT));
        if !note.exists() || !files::is_real_folder(&self.root()) || self.is_ready_for(task) {
            return Ok(None);
        }
        let place = kept.join(text::first_free(NAME, '.', |name| kept.join(name).exists()));
        // The owner's git would run commands there, under the worker's configuration.
        files::remove(&self.root().join(".git"))?;
        std::fs::create_dir_all(&kept).and_then(|()| std::fs::rename(self.root(), &place)).at(&place)?;
        files::remove(&note).map(|()| Some(place))
    }

    /// Makes a clean copy at `commit`, unless the one that is there was made for this task, and with this setup.
    pub(crate) async fn prepare(&self, run: &str, task: u64, commit: &Commit, installer: &dyn Installer) -> Result<()> {
        if !self.is_ready_for(task) {
            self.make(run, task, commit, installer).await?;
        }
        let submodules = self.strip_submodules(commit).await?;
        submodules.iter().try_for_each(|(submodule, folder)| clone::write_submodules_git_folder(folder, submodule))
    }

    /// Removes any git folder from the submodules that are where they belong, and returns those.
    async fn strip_submodules(&self, commit: &Commit) -> Result<Vec<(&Submodule, Folder)>> {
        let mut all = self.0.submodules_of(NAME, commit.as_str()).await?;
        // One that was removed, or replaced by a link, shows in the snapshot like any other change.
        all.retain(|(_, folder)| folder.root.real_path().is_ok_and(|real| real == folder.root && real.is_dir()));
        // Git would run commands in a repository that it found there, under the worker's configuration.
        all.iter().try_for_each(|(_, folder)| files::remove(&folder.root.join(".git"))).map(|()| all)
    }

    async fn make(&self, run: &str, task: u64, commit: &Commit, installer: &dyn Installer) -> Result<()> {
        let Self(workspace) = self;
        files::remove(&workspace.root.join(UNSTORED))?;
        files::remove(&self.marker_path())?;
        let folder = workspace.lay_out(NAME, commit).await?;
        *workspace.excluded.lock().await = None;
        let before_setup = workspace.repository.tree(commit).await?;
        let mut after_setup = before_setup.clone();
        if workspace.project.setup.is_some() {
            // The worker may have installed anything since.
            files::remove(&folder.setup_stamp())?;
            match workspace.set_up(&folder, Caches::Agents, commit, installer).await {
                // It worked at the baseline, so this is the work's own doing, or passing trouble. The gates will tell.
                Ok(()) | Err(Error::SetupFailed { .. }) => folder.restore_tracked(commit.as_str()).await?,
                Err(error) => return Err(error),
            }
            self.strip_submodules(commit).await?;
            after_setup = folder.capture(&self.excluded().await?).await?.0;
            if after_setup != before_setup {
                let keep = format!("refs/takeover/{run}/setup");
                workspace.repository.git.bytes(&["update-ref", &keep, &after_setup.0]).await?;
            }
        }
        self.mark(&Marker { task, terms: Some(self.terms()), head: Some(commit.clone()), before_setup, after_setup })
    }

    fn mark(&self, marker: &Marker) -> Result<()> {
        let marker = serde_json::to_vec(marker).map_err(std::io::Error::other);
        files::replace_durably(&self.marker_path(), marker.at(self.marker_path())?)
    }

    /// Makes `accepted`, which is just what the copy holds, its `HEAD`. As mere edits, a stash or a reset would undo it.
    pub(crate) async fn build_on(&self, task: u64, accepted: &Commit) -> Result<()> {
        let Some(marker) = self.marker(task).filter(|it| it.head.as_ref().is_some_and(|head| head != accepted)) else {
            return Ok(());
        };
        let (Self(workspace), folder) = (self, self.0.folder(NAME));
        workspace.chores.remove(folder.root.join(".git")).await?;
        clone::write_git_folder(&folder, &workspace.repository, accepted, &workspace.refs)?;
        self.mark(&Marker { head: Some(accepted.clone()), ..marker })
    }

    /// The work as it stands, and a finding for each edit that it cannot hold. `None` if the copy is gone.
    pub(crate) async fn capture(&self, task: u64, base: &Commit) -> Result<Option<(TreeId, Vec<Finding>)>> {
        let Self(workspace) = self;
        let Some(Marker { before_setup, after_setup, .. }) = self.marker(task) else { return Ok(None) };
        let mut left_out = self.submodule_edits(base).await?;
        let (folder, excluded) = (workspace.folder(NAME), self.excluded().await?);
        let (mut tree, unstored) = match folder.capture(&excluded).await {
            Ok(captured) => captured,
            // The owner may have pruned objects that only our index knew of.
            Err(_) => {
                files::remove(&folder.index)?;
                folder.git.bytes(&["read-tree", base.as_str()]).await?;
                folder.capture(&excluded).await?
            }
        };
        left_out.extend(unstored);
        left_out.extend(self.new_submodules(base, &tree).await?);
        let note = workspace.root.join(UNSTORED);
        if left_out.is_empty() { files::remove(&note) } else { files::replace_durably(&note, "") }?;
        if before_setup != after_setup {
            let repository = &workspace.repository;
            let edited: HashSet<_> =
                repository.differences(&after_setup.0, &tree.0).await?.into_iter().map(|entry| entry.path).collect();
            let mut only_by_setup = repository.differences(&before_setup.0, &after_setup.0).await?;
            only_by_setup.retain(|entry| !edited.contains(&entry.path));
            tree = repository.edited(&tree, &only_by_setup).await?;
        }
        Ok(Some((tree, left_out)))
    }

    async fn submodule_edits(&self, base: &Commit) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (submodule, folder) in self.strip_submodules(base).await? {
            let edited = folder.changes_from(&submodule.tree, &[self.0.never_work(), litter()].concat()).await?;
            findings.extend((!edited.is_empty()).then(|| {
                let names = text::one_line(&String::from_utf8_lossy(&edited.join(&b", "[..])), 300);
                Finding::blocking("a submodule was edited, and such edits cannot be part of the work")
                    .at(&submodule.path, None)
                    .detail(format!("Undo the edits to {names}. If the task needs them, report `blocked`."))
            }));
        }
        Ok(findings)
    }

    /// A snapshot holds a submodule that is new in its place as ordinary files.
    async fn new_submodules(&self, base: &Commit, tree: &TreeId) -> Result<Vec<Finding>> {
        let named = async |tree: &str| {
            let query = ["config", "--blob", &format!("{tree}:.gitmodules"), "--get-regexp", r"^submodule\..*\.path$"];
            let listing = self.0.repository.git.stdout_if_ok(&query).await?.unwrap_or_default();
            Ok::<_, Error>(BTreeSet::from_iter(
                listing.lines().filter_map(|it| Some(it.split_once(".path ")?.1.to_owned())),
            ))
        };
        if !self.root().join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let (before, after) = tokio::try_join!(named(base.as_str()), named(&tree.0))?;
        let finding = |path| {
            Finding::blocking("a submodule was added or moved, and that cannot be part of the work")
                .at(path, None)
                .detail("Undo it, in .gitmodules too. If the task needs it, report `blocked`.")
        };
        Ok(after.difference(&before).map(finding).collect())
    }

    /// What is left out of snapshots. A cache or a kind of litter is not, if the project tracks such files.
    async fn excluded(&self) -> Result<Vec<String>> {
        let mut known = self.0.excluded.lock().await;
        if let Some(excluded) = &*known {
            return Ok(excluded.clone());
        }
        let (folder, mut excluded) = (self.0.folder(NAME), [self.0.never_work(), litter()].concat());
        if folder.tracks_any(&excluded).await? {
            for pattern in [self.0.cache_patterns(), litter()].concat() {
                if folder.tracks_any(std::slice::from_ref(&pattern)).await? {
                    excluded.retain(|other| *other != pattern);
                }
            }
        }
        // Claude Code's own worktrees are whole copies of the project.
        excluded.push("**/.claude/worktrees/".into());
        Ok(known.insert(excluded).clone())
    }
}

pub(super) fn litter() -> Vec<String> {
    LITTER.split_whitespace().map(String::from).collect()
}
