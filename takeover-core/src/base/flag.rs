//! A sign from one process to another that takes no disk space to give.

use std::path::PathBuf;

use crate::base::{At, Result, Timestamp, files};

/// A file that is made beforehand, and is raised by giving it a length and no contents.
#[derive(Clone)]
pub(crate) struct Flag(pub(crate) PathBuf);

impl Flag {
    /// Makes the file while there is room for it. One that is there stays as it is.
    pub(crate) fn prepare(&self) -> Result<()> {
        files::open_in_place(&self.0).map(drop).at(&self.0)
    }

    pub(crate) fn raise(&self) -> Result<()> {
        files::open_in_place(&self.0).and_then(|file| file.set_len(1)).at(&self.0)
    }

    pub(crate) fn lower(&self) -> Result<()> {
        files::open_in_place(&self.0).and_then(|file| file.set_len(0)).at(&self.0)
    }

    pub(crate) fn raised_at(&self) -> Option<Timestamp> {
        Timestamp::of_system(self.0.metadata().ok().filter(|file| file.len() > 0)?.modified().ok()?)
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised_at().is_some()
    }
}
