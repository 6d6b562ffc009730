//! The libraries' own log, shown as progress.

use std::io::{self, Write};

use takeover::{Error, Result};
pub use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::machine::HOST;
use crate::printing::aside;

/// The level that `TAKEOVER_LOG` names, if it is set.
pub fn log_level() -> Result<Option<LevelFilter>> {
    let parse = |level: &std::ffi::OsStr| {
        level.to_string_lossy().trim().parse().map_err(|_| {
            Error::usage(format!("TAKEOVER_LOG cannot be `{}`", level.display()), "Set it to debug, trace or off.")
        })
    };
    HOST.var("TAKEOVER_LOG").map(parse).transpose()
}

/// Shows the events of the crates whose names begin so, each up to its level.
pub fn start_logging(crates: &[(&str, LevelFilter)]) {
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Log);
    let targets = Targets::from_iter(crates.iter().copied());
    tracing_subscriber::registry().with(format).with(targets).with(filter_fn(|it| it.is_event())).init();
}

struct Log;

impl Write for Log {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        aside(&String::from_utf8_lossy(entry));
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
