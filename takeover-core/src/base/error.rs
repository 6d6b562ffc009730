//! Every reason for which a step can fall short.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::base::{Brake, Exit, Timestamp};

pub(crate) const FREE_SOME_SPACE: &str = "Free some disk space, then try again.";

/// The result of anything that the engine or one of its parts does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something did not complete. Verifiers and authorities pass these up with `?`; the engine knows what each means.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request or its configuration is wrong.
    #[error("{problem}")]
    Usage {
        /// What is wrong.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
    /// Something broke. The run ends as failed and can be resumed.
    #[error("{problem}")]
    Fault {
        /// What broke.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
    /// Something outside is down. Nothing passes, the worker is not blamed, and the step is tried again.
    #[error("{reason}")]
    CouldNotRun {
        /// What is down.
        reason: String,
        /// When it will be back, if that is known.
        until: Option<Timestamp>,
    },
    /// The project's `setup` command failed on a checkout. On a candidate, this becomes a blocking finding.
    #[error("the setup command `{command}` {exit}")]
    SetupFailed {
        /// The command.
        command: String,
        /// How it ended.
        exit: Exit,
        /// The failing part of what it printed.
        output: String,
    },
    /// A ceiling leaves no room for this.
    #[error("{0}")]
    Braked(Brake),
    /// The run is being stopped.
    #[error("the run was stopped")]
    Stopped,
}

impl Error {
    /// The request or its configuration is wrong.
    pub fn usage(problem: impl Display, remedy: impl Display) -> Self {
        Self::Usage { problem: problem.to_string(), remedy: remedy.to_string() }
    }

    /// Something broke.
    pub fn fault(problem: impl Display, remedy: impl Display) -> Self {
        Self::Fault { problem: problem.to_string(), remedy: remedy.to_string() }
    }

    /// Something outside is down, for an unknown time.
    pub fn could_not_run(reason: impl Display) -> Self {
        Self::CouldNotRun { reason: reason.to_string(), until: None }
    }

    /// A file or folder could not be used.
    pub fn file(path: &Path, error: &io::Error) -> Self {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => FREE_SOME_SPACE,
            _ => "Check that the path exists and that you may read and write it, then try again.",
        };
        Self::fault(format!("{}: {error}", path.display()), remedy)
    }

    /// What the owner can do about it.
    pub fn remedy(&self) -> Option<&str> {
        match self {
            Self::Usage { remedy, .. } | Self::Fault { remedy, .. } => Some(remedy),
            _ => None,
        }
    }
}

/// Gives an I/O error the path that it is about.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::file(path.as_ref(), &error))
    }
}

/// Lets an error go, and leaves it in the debug log.
pub(crate) trait OrLog<T> {
    fn or_log(self, doing: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, doing: &str) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("{doing} failed: {error}")).ok()
    }
}
