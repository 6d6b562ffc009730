//! The run's own folders: the work copy, the checkouts that verifiers use, and the services beside them.

mod checkout;
mod clone;
mod folder;
mod letter_case;
mod setup;
mod side_work;
mod surroundings;
mod tracking;
mod transplant;
mod unseen;
mod work_copy;

use std::fs;
use std::path::{Path, PathBuf};

pub use checkout::Checkout;
use folder::Folder;
pub(crate) use setup::Installer;
pub(crate) use work_copy::WorkCopy;

use crate::base::{At, Chores, Error, RealPath, Result, files, platform, text};
use crate::model::{Commit, Project};
use crate::system::{Repository, Submodule};

/// The name of the gates' checkout.
pub(crate) const GATES: &str = "gates";

/// Makes folders that hold the project at some commit.
pub(crate) struct Workspace {
    pub(crate) repository: Repository,
    pub(crate) root: PathBuf,
    project: Project,
    submodules: Vec<Submodule>,
    refs: clone::Refs,
    pub(crate) chores: Chores,
    /// The checkouts that were handed out, by their folders' names.
    lent: parking_lot::Mutex<std::collections::HashMap<String, std::sync::Weak<()>>>,
    /// What the work copy's snapshots leave out. It is worked out once for each time that the copy is laid out.
    excluded: tokio::sync::Mutex<Option<Vec<String>>>,
}

impl Workspace {
    /// Only the run's one supervisor may open it.
    pub(crate) async fn open(repository: Repository, root: PathBuf, project: Project, base: &Commit) -> Result<Self> {
        platform::create_private_folder(&root.join("indexes")).at(&root)?;
        Ok(Self {
            submodules: repository.submodules(base).await?,
            refs: clone::Refs::of(&repository).await?,
            root: root.real_path().at(&root)?,
            repository,
            project,
            excluded: Default::default(),
            chores: Chores::default(),
            lent: Default::default(),
        })
    }

    /// Waits for what an abandoned step left running, and removes the locks of any git that was killed.
    pub(crate) async fn settle(&self) -> Result<()> {
        let indexes = self.root.join("indexes");
        let is_lock = |path: &PathBuf| path.extension().is_some_and(|end| end == "lock");
        self.chores
            .run(move || files::entries(&indexes).into_iter().filter(is_lock).try_for_each(|lock| files::remove(&lock)))
            .await
    }

    fn folder(&self, name: &str) -> Folder {
        Folder::new(&self.repository, self.root.join(name), self.root.join("indexes").join(name))
    }

    /// The folders of those submodules of `name` that `commit` still has.
    async fn submodules_of(&self, name: &str, commit: &str) -> Result<Vec<(&Submodule, Folder)>> {
        let mut present = Vec::new();
        for (number, submodule) in self.submodules.iter().enumerate() {
            if self.repository.entry(commit, &submodule.outermost).await?.is_some_and(|entry| entry.is_submodule()) {
                let index = self.root.join("indexes").join(format!("{name}-submodule-{number}"));
                present.push((
                    submodule,
                    Folder::new(&submodule.source, self.root.join(name).join(&submodule.path), index),
                ));
            }
        }
        Ok(present)
    }

    /// Makes the folder `name` a clone at `commit`, with nothing else in it but caches and copied files.
    async fn lay_out(&self, name: &str, commit: &Commit) -> Result<Folder> {
        let folder = self.folder(name);
        folder.reset(commit.as_str(), &self.cache_patterns(), &self.chores).await?;
        for (submodule, within) in self.submodules_of(name, commit.as_str()).await? {
            within.reset(&submodule.tree.0, &[], &self.chores).await?;
            clone::write_submodules_git_folder(&within, submodule)?;
        }
        clone::write_git_folder(&folder, &self.repository, commit, &self.refs)?;
        for path in &self.project.copy {
            self.copy_in(
                self.repository.project_folder().join(path),
                self.repository.within(&folder.root).join(path),
                &folder.root,
            )
            .await?;
        }
        Ok(folder)
    }

    pub(crate) async fn copy_in(&self, source: PathBuf, target: PathBuf, root: &Path) -> Result<()> {
        let root = root.to_owned();
        self.chores.run(move || copy_in(&source, &target, &root)).await
    }

    /// The caches as patterns from the repository's root.
    fn cache_patterns(&self) -> Vec<String> {
        let prefix = literal_pattern(&self.repository.prefix);
        let from_root = |pattern: &String| match pattern.trim_end_matches('/').contains('/') {
            true => format!("/{}", text::path_in(&prefix, pattern.trim_start_matches('/'))),
            false => pattern.clone(),
        };
        self.project.caches.iter().map(from_root).collect()
    }

    /// What is never part of the work, even where `.gitignore` does not say so.
    fn never_work(&self) -> Vec<String> {
        [self.copy_patterns(), self.cache_patterns()].concat()
    }

    fn copy_patterns(&self) -> Vec<String> {
        self.project
            .copy
            .iter()
            .map(|path| format!("/{}", literal_pattern(&self.repository.path_from_root(path))))
            .collect()
    }
}

/// A `.gitignore` pattern that matches only this path.
fn literal_pattern(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The checkout is the worker's commit, so any link in it may lead anywhere; none is followed.
fn copy_in(source: &Path, target: &Path, root: &Path) -> Result<()> {
    if let Some(link) =
        target.ancestors().skip(1).take_while(|folder| *folder != root).find(|folder| folder.is_symlink())
    {
        let problem = format!("{} cannot be copied in, because {} is a link", source.display(), link.display());
        return Err(Error::fault(problem, "Take it off the `copy` list, or replace the link."));
    }
    files::remove(target)?;
    let folder = if source.is_dir() { target } else { target.parent().unwrap_or(root) };
    fs::create_dir_all(folder).at(folder)?;
    if !source.is_dir() {
        return fs::copy(source, target).map(drop).at(source);
    }
    files::entries(source).iter().try_for_each(|entry| {
        let target = target.join(entry.file_name().unwrap_or_default());
        match entry.read_link() {
            Ok(link) => platform::symlink(link, &target).at(&target),
            // Reading a pipe or a socket could take for ever.
            Err(_) if !entry.is_file() && !entry.is_dir() => Ok(()),
            Err(_) => copy_in(entry, &target, root),
        }
    })
}
