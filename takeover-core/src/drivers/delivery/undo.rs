//! Puts the owner's checkout back as it was, if git fails part of the way through changing it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{At, Error, OrLog, Result, files, platform};
use crate::system::Repository;

/// Second names for the files that are about to be replaced. Git writes each anew, so the old contents stay, and putting
/// them back takes no disk space. Dropping it does so.
pub(super) struct Undo {
    root: PathBuf,
    /// Each path, and where its file is kept if it has one.
    paths: Vec<(PathBuf, Option<PathBuf>)>,
    missing_folders: BTreeSet<PathBuf>,
    keeps: Vec<tempfile::TempDir>,
}

impl Undo {
    /// For the index, and these paths from the repository's root.
    pub(super) fn prepare(repository: &Repository, paths: BTreeSet<PathBuf>) -> Result<Self> {
        let (root, shown, kept) = (repository.root().to_owned(), repository.shown_folder(), repository.kept_folder());
        // A worktree need not be on the same disk as its git folder.
        let keep_in = |folder: &Path| {
            let made = platform::create_private_folder(folder);
            made.and_then(|()| tempfile::Builder::new().prefix("undo-").tempdir_in(folder)).at(folder)
        };
        let (keeps, index) = (vec![keep_in(&shown)?, keep_in(&kept)?], repository.git_folder.join("index"));
        let (mut saved, mut missing_folders) = (Vec::new(), BTreeSet::new());
        for (number, path) in paths.iter().map(|path| root.join(path)).enumerate() {
            missing_folders
                .extend(folders_above(&path, &root).filter(|it| !files::is_real_folder(it)).map(Path::to_owned));
            let place = is_file_within(&path, &root).then(|| keeps[0].path().join(number.to_string()));
            saved.push((path, place));
        }
        saved.extend(index.exists().then(|| (index, Some(keeps[1].path().join("index")))));
        for (path, place) in saved.iter().filter_map(|(path, place)| Some((path, place.as_ref()?))) {
            keep(path, place).at(path)?;
        }
        Ok(Self { root, paths: saved, missing_folders, keeps })
    }

    /// Lets the changes stand.
    pub(super) fn forget(mut self) {
        (self.paths, self.missing_folders) = Default::default();
    }

    pub(super) fn apply(&mut self) -> Result<()> {
        let (paths, mut outcome) = (std::mem::take(&mut self.paths), Ok(()));
        for (path, _) in paths.iter().filter(|(path, place)| place.is_none() && is_file_within(path, &self.root)) {
            outcome = outcome.and(fs::remove_file(path).at(path));
        }
        // The innermost come last in order. One that is not empty has gained something of the owner's.
        std::mem::take(&mut self.missing_folders).iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        for (path, place) in paths.iter().filter_map(|(path, place)| Some((path, place.as_ref()?))) {
            outcome = outcome
                .and(fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::rename(place, path)).at(path));
        }
        outcome.map_err(|error| {
            let place = self.keeps.swap_remove(0).keep();
            let problem = format!("the merge failed, and your checkout could not be put back: {error}");
            Error::fault(problem, format!("See `git status`. The files that it replaced are in {}.", place.display()))
        })
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        self.apply().or_log("undoing a merge");
    }
}

fn keep(path: &Path, place: &Path) -> std::io::Result<()> {
    match path.read_link() {
        Ok(target) => platform::symlink(target, place),
        // Not every file system has hard links.
        Err(_) => fs::hard_link(path, place).or_else(|_| fs::copy(path, place).map(drop)),
    }
}

fn folders_above<'a>(path: &'a Path, root: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors().skip(1).take_while(move |folder| *folder != root)
}

/// Whether there is a file or a link at `path`, and no link on the way to it.
fn is_file_within(path: &Path, root: &Path) -> bool {
    folders_above(path, root).all(files::is_real_folder) && path.symlink_metadata().is_ok_and(|found| !found.is_dir())
}
