//! Clean, warm checkouts for verifiers.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use super::folder::Folder;
use super::transplant::Transplant;
use super::{GATES, Workspace};
use crate::base::{OrLog, RealPath, Result, files, off_thread, platform, text};
use crate::model::Commit;
use crate::system::{Caches, Installer};

const ONLY_FOR_INSTALLING: [&str; 6] = ["npm", "pnpm", "yarn", "bun", "pip", "uv"];
const NOT_SEARCHED: [&str; 3] = [".git", "node_modules", "site-packages"];

/// A folder that holds exactly one commit, with the project's caches and copied files, after its setup.
///
/// Its folder is used again once it is dropped. Until then, another checkout gets a folder of its own.
pub struct Checkout {
    folder: Folder,
    project_folder: PathBuf,
    commit: Commit,
    pub(crate) caches: Caches,
    /// A cold checkout's caches, which go with it.
    pub(crate) own_caches: Option<PathBuf>,
    _loan: Arc<()>,
}

impl Checkout {
    /// The top of the checkout.
    pub fn root(&self) -> &Path {
        &self.folder.root
    }

    /// The project's folder in it, which is where commands run.
    pub fn path(&self) -> &Path {
        &self.project_folder
    }

    /// Removes a file, by its path from the root. A path that leads through a link is left alone.
    pub fn remove(&self, path: &str) -> Result<()> {
        let path = self.root().join(path);
        let is_within = path.parent().is_some_and(|folder| folder.real_path().is_ok_and(|real| real == folder));
        if is_within { files::remove(&path) } else { Ok(()) }
    }

    /// Whether the commit has a file with a name like `glob`, in any folder.
    pub async fn has_any(&self, glob: &str) -> Result<bool> {
        Ok(!self.folder.git.list(&["ls-files", "-z", "--", &format!(":(glob)**/{glob}")]).await?.is_empty())
    }

    /// The untracked files with a name like `glob` that were written at or after `instant`, dependencies aside.
    pub async fn written_since(&self, instant: SystemTime, glob: &str) -> Result<Vec<PathBuf>> {
        let (root, pathspec) = (self.root().to_owned(), format!(":(glob)**/{glob}"));
        // Any path that matches has this in it. Git does the matching.
        let literal =
            glob.split(['?', '[', '\\']).take(1).flat_map(|it| it.split(['*', '/'])).max_by_key(|it| it.len());
        let literal = literal.unwrap_or_default().to_owned();
        // Files are stamped by a coarser clock than the one that gave the instant.
        let is_recent = move |path: &Path| {
            let is_late = |at| at + Duration::from_millis(20) >= instant;
            path.symlink_metadata().is_ok_and(|file| file.is_file() && file.modified().is_ok_and(is_late))
        };
        // Most projects have none, and this finds that out in less time than git takes to start.
        let has_any = move || {
            let is_searched = |entry: &DirEntry| !NOT_SEARCHED.iter().any(|name| entry.file_name() == *name);
            let mut entries = WalkDir::new(root).into_iter().filter_entry(is_searched).flatten();
            entries.any(|entry| entry.path().to_string_lossy().contains(&literal) && is_recent(entry.path()))
        };
        if !off_thread(has_any).await {
            return Ok(Vec::new());
        }
        let mut listing = vec!["ls-files", "-z", "--others"];
        listing.extend(NOT_SEARCHED.iter().flat_map(|name| ["--exclude", name]).chain([pathspec.as_str()]));
        let listed = self.folder.git.list(&listing).await?;
        let paths = listed.iter().map(|path| self.root().join(platform::path_from_bytes(path)));
        Ok(paths.filter(|path| is_recent(path)).collect())
    }

    /// Undoes what commands did to the commit's own files. What they built stays.
    pub async fn restore(&self) -> Result<()> {
        self.folder.restore_tracked(self.commit.as_str()).await
    }
}

impl Workspace {
    pub(crate) async fn checkout(
        &self,
        name: &str,
        caches: Caches,
        commit: &Commit,
        installer: &dyn Installer,
    ) -> Result<Checkout> {
        let loan = Arc::new(());
        let name = self.lend(name, &loan);
        if caches == Caches::Downloads {
            self.forget(&name).await?;
        }
        let folder = self.lay_out(&name, commit).await?;
        self.set_up(&folder, caches, commit, installer).await?;
        Ok(Checkout {
            project_folder: self.repository.within(&folder.root),
            commit: commit.clone(),
            caches,
            own_caches: None,
            folder,
            _loan: loan,
        })
    }

    /// Gives a cold checkout a copy of what setup downloaded, other than the archives that only installers read.
    pub(crate) async fn give_own_caches(&self, checkout: Checkout) -> Result<Checkout> {
        let (downloads, own) = (Caches::Downloads.folder(&self.repository.caches()), checkout.folder.own_caches());
        let names = files::entries(&downloads).into_iter().filter_map(|entry| entry.file_name().map(PathBuf::from));
        let needed = names.filter(|name| !ONLY_FOR_INSTALLING.iter().any(|it| name == Path::new(it))).collect();
        // Another run's setup may be at work there. What is not copied is downloaded again.
        if Transplant::as_it_is(&self.chores)
            .paths(needed, &downloads, &own)
            .await
            .or_log("copying downloads")
            .is_none()
        {
            self.chores.remove(&own).await?;
        }
        Ok(Checkout { own_caches: Some(own), ..checkout })
    }

    pub(crate) async fn discard(&self, checkout: Checkout) -> Result<()> {
        self.remove(&checkout.folder).await
    }

    /// Runs setup on `commit`, even if what it last installed would do.
    pub(crate) async fn set_up_again(&self, commit: &Commit, installer: &dyn Installer) -> Result<()> {
        self.outdate_setup(GATES)?;
        self.checkout(GATES, Caches::Gates, commit, installer).await.map(drop)
    }

    /// Removes a checkout with its caches, so that the next has nothing of an earlier commit's.
    pub(crate) async fn forget(&self, name: &str) -> Result<()> {
        self.remove(&self.folder(name)).await
    }

    async fn remove(&self, folder: &Folder) -> Result<()> {
        let paths = [folder.setup_stamp(), folder.setup_products(), folder.own_caches(), folder.root.clone()];
        self.chores.run(move || paths.iter().try_for_each(|path| files::remove(path))).await
    }

    /// The first folder of this kind that no checkout is using.
    fn lend(&self, kind: &str, loan: &Arc<()>) -> String {
        let mut lent = self.lent.lock();
        lent.retain(|_, loan| loan.strong_count() > 0);
        let name = text::first_free(kind, '.', |name| lent.contains_key(name));
        lent.insert(name.clone(), Arc::downgrade(loan));
        name
    }
}
