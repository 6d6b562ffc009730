//! What differs between operating systems.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// A live process.
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    /// Tells it from a later one with the same id.
    pub(crate) started: String,
}

/// Every process but this one and its ancestors: its id, its working folder and its command.
pub(crate) fn other_processes() -> Vec<(u32, PathBuf, String)> {
    let all = processes();
    let parent = |pid: &u32| all.iter().find(|process| process.pid == *pid).map(|process| process.parent);
    let ours: Vec<_> = std::iter::successors(Some(std::process::id()), parent).take(all.len()).collect();
    let mut found = working_folders(&all);
    found.retain(|(pid, ..)| !ours.contains(pid));
    found
}

/// [`Path::canonicalize`], without the prefix that it adds on Windows and that git does not take.
pub(crate) trait RealPath {
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}
