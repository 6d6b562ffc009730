//! Which ceiling ended a run.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Timestamp, Usd, brief_duration};

/// The ceiling that ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Brake {
    /// [`Ceilings::usd`](crate::Ceilings::usd).
    Usd(Usd),
    /// [`Ceilings::cycles`](crate::Ceilings::cycles).
    Cycles(u32),
    /// [`Ceilings::tokens`](crate::Ceilings::tokens).
    Tokens(u64),
    /// [`Ceilings::until`](crate::Ceilings::until).
    Until(Timestamp),
    /// [`Ceilings::time`](crate::Ceilings::time).
    Time(Duration),
    /// A wait of this length is more than [`Ceilings::wait`](crate::Ceilings::wait) allows.
    Wait(Duration),
    /// A subscription has moved on to paid overage.
    Overage,
}

impl fmt::Display for Brake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usd(ceiling) => write!(f, "the ceiling of {ceiling} is reached"),
            Self::Cycles(ceiling) => write!(f, "the ceiling on cycles, {ceiling}, is reached"),
            Self::Tokens(ceiling) => write!(f, "the ceiling of {ceiling} tokens is reached"),
            Self::Until(deadline) => write!(f, "the deadline of {deadline} has passed"),
            Self::Time(ceiling) => write!(f, "the time limit of {} is reached", brief_duration(*ceiling)),
            Self::Wait(wait) => write!(f, "going on would mean a wait of {}", brief_duration(*wait)),
            Self::Overage => f.write_str("the subscription has moved on to paid overage"),
        }
    }
}

impl Brake {
    /// Whether enough of a ceiling is used to warn of it, which is 80%.
    pub(crate) fn is_near(used: u128, ceiling: u128) -> bool {
        used * 5 >= ceiling * 4
    }
}
