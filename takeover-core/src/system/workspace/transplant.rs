//! Copies what was installed in one checkout to another. Installers write their own path into what they install.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::{At, Chores, Result, files, platform};

/// Scripts and records of where things are installed are far smaller.
const LARGEST_REWRITTEN: u64 = 1 << 20;

/// A way of copying: the paths to put in the place of others, in text files and links.
#[derive(Clone)]
pub(super) struct Transplant(Vec<(String, String)>, Chores);

impl Transplant {
    pub(super) fn as_it_is(chores: &Chores) -> Self {
        Self(Vec::new(), chores.clone())
    }

    pub(super) fn moving<'a>(self, moves: impl IntoIterator<Item = (&'a PathBuf, &'a PathBuf)>) -> Self {
        Self(
            moves.into_iter().map(|(from, to)| (from.to_string_lossy().into(), to.to_string_lossy().into())).collect(),
            self.1,
        )
    }

    /// Copies all that is in `from`, if it exists.
    pub(super) async fn contents(&self, from: &Path, to: &Path) -> Result<()> {
        let names = files::entries(from).into_iter().filter_map(|entry| entry.file_name().map(PathBuf::from));
        self.paths(names.collect(), from, to).await
    }

    /// Copies these paths within `from` to the same places within `to`. Folders are merged, and what is there stays.
    pub(super) async fn paths(&self, paths: Vec<PathBuf>, from: &Path, to: &Path) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let (this, source, target) = (self.clone(), from.to_owned(), to.to_owned());
        let copy = move || {
            paths.iter().try_for_each(|path| {
                let (from, to) = (source.join(path), target.join(path));
                // A checkout may have a link to anywhere in the place of a folder.
                if to.ancestors().skip(1).take_while(|folder| *folder != target).any(Path::is_symlink) {
                    return Ok(());
                }
                to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| this.copy(&from, &to))
            })
        };
        self.1.run(copy).await.at(to)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let found = from.symlink_metadata()?;
        if to.symlink_metadata().is_ok_and(|there| !(there.is_dir() && found.is_dir())) {
            return Ok(());
        }
        if found.is_dir() {
            fs::create_dir_all(to)?;
            return fs::read_dir(from)?
                .try_for_each(|entry| entry.and_then(|entry| self.copy(&entry.path(), &to.join(entry.file_name()))));
        }
        if found.is_symlink() {
            return self.link(&from.read_link()?, to);
        }
        if !found.is_file() {
            return Ok(());
        }
        let is_small = found.len() <= LARGEST_REWRITTEN && !self.0.is_empty();
        match is_small.then(|| fs::read_to_string(from).ok()).flatten().and_then(|text| self.rewritten(&text)) {
            Some(text) => fs::write(to, text).and_then(|()| fs::set_permissions(to, found.permissions())),
            // Python's bytecode is good only while its source keeps its time.
            None => fs::copy(from, to).map(|_| drop(File::open(to).and_then(|to| to.set_modified(found.modified()?)))),
        }
    }

    /// A link into the package caches, as to an interpreter, can be moved only if the other set has the same.
    fn link(&self, target: &Path, link: &Path) -> io::Result<()> {
        let moved = target.to_str().and_then(|target| self.rewritten(target)).map(PathBuf::from);
        let is_in_checkout = self.0.first().is_some_and(|(checkout, _)| target.starts_with(checkout));
        match moved {
            Some(moved) if !is_in_checkout && !moved.exists() => Err(io::ErrorKind::NotFound.into()),
            moved => platform::symlink(moved.as_deref().unwrap_or(target), link),
        }
    }

    fn rewritten(&self, text: &str) -> Option<String> {
        let is_affected = self.0.iter().any(|(from, _)| text.contains(from));
        is_affected.then(|| self.0.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to)))
    }
}
