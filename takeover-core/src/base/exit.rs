//! How a command ended.

use std::fmt;
use std::time::Duration;

use crate::base::brief_duration;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// By itself, with this code. Death by a signal is 128 plus its number.
    Code(i32),
    /// It ran for this long, and was ended.
    TimedOut(Duration),
    /// It was ended on request.
    Ended,
}

impl Exit {
    /// Whether it exited 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited {code}"),
            Self::TimedOut(limit) => write!(f, "timed out after {}", brief_duration(*limit)),
            Self::Ended => f.write_str("was ended"),
        }
    }
}
