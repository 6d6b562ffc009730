//! The numbers of stored formats.

use std::fmt;

use crate::base::{Error, Result};

/// Each kind of stored file has a number of its own.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    Journal,
    RunLabel,
    Receipt,
    Export,
    Loop,
    Fleet,
    Checkpoint,
    FollowedRun,
    Queue,
    Inbox,
}

impl Format {
    /// Raise it with any change that an older release would misread.
    pub(crate) const fn number(self) -> u32 {
        match self {
            Self::Journal => 2,
            Self::RunLabel
            | Self::Receipt
            | Self::Export
            | Self::Loop
            | Self::Fleet
            | Self::Checkpoint
            | Self::FollowedRun
            | Self::Queue
            | Self::Inbox => 1,
        }
    }

    /// Refuses what a later release has stored.
    pub(crate) fn check(self, found: u64, what: &dyn fmt::Display) -> Result<()> {
        let problem = || format!("{what} is in format {found}; this version reads up to {}", self.number());
        match found > self.number().into() {
            true => Err(Error::fault(problem(), "Upgrade takeover to open it. Nothing was changed.")),
            false => Ok(()),
        }
    }
}
