//! The numbers of stored formats.

use std::fmt;

use crate::base::{Error, Result};

/// The version of every stored format. Raise it with any change that an older release would misread.
pub(crate) const FORMAT: u32 = 1;

/// Refuses what a later release has stored.
pub(crate) fn check_format(format: u64, what: &dyn fmt::Display) -> Result<()> {
    match format > FORMAT.into() {
        true => Err(Error::fault(
            format!("{what} is in format {format}; this version reads up to {FORMAT}"),
            "Upgrade takeover to open it. Nothing was changed.",
        )),
        false => Ok(()),
    }
}
