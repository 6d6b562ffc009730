//! Ceilings, and the arithmetic that says when one is reached.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Brake, Result, Spend, Timestamp, Usd, minutes};

/// A ceiling, or the owner's explicit choice to have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit<T> {
    /// No more than this.
    At(T),
    /// No ceiling.
    Unlimited,
}

impl<T> Limit<T> {
    /// The ceiling, if there is one.
    pub fn get(self) -> Option<T> {
        match self {
            Self::At(ceiling) => Some(ceiling),
            Self::Unlimited => None,
        }
    }
}

impl<T> From<T> for Limit<T> {
    fn from(ceiling: T) -> Self {
        Self::At(ceiling)
    }
}

impl<T: fmt::Display> fmt::Display for Limit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(ceiling) => ceiling.fmt(f),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

/// What a run may never outrun. Money and cycles have no default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ceilings {
    /// Total spend, by every role. It can be passed by one response for each agent that is running at that moment.
    pub usd: Limit<Usd>,
    /// Invocations of the worker on the work itself.
    pub cycles: Limit<u32>,
    /// Total tokens, by every role. It is the ceiling for agents whose price is not known.
    #[serde(default)]
    pub tokens: Option<u64>,
    /// When to stop. Whatever is running then is ended, and its work is kept.
    pub until: Option<Timestamp>,
    /// Total time under supervision, waits included.
    pub time: Option<Duration>,
    /// Spend in one cycle. Reaching it ends only that cycle.
    pub per_cycle_usd: Option<Usd>,
    /// Spend on one item of a plan. Reaching it blocks only that item. A claim is still reviewed, at whatever cost.
    pub per_item_usd: Option<Usd>,
    /// The longest outage or usage limit to wait out.
    pub wait: Duration,
}

impl Ceilings {
    /// Ceilings on money and cycles, and six hours of patience.
    pub fn new(usd: impl Into<Limit<Usd>>, cycles: impl Into<Limit<u32>>) -> Self {
        Self {
            usd: usd.into(),
            cycles: cycles.into(),
            tokens: None,
            until: None,
            time: None,
            per_cycle_usd: None,
            per_item_usd: None,
            wait: minutes(360),
        }
    }
}

/// What may be spent. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// Money.
    pub usd: Option<Usd>,
    /// Tokens.
    pub tokens: Option<u64>,
}

impl Budget {
    /// So much money and so many tokens.
    pub fn new(usd: Option<Usd>, tokens: Option<u64>) -> Self {
        Self { usd, tokens }
    }

    /// Whether `spend` uses it up.
    pub fn is_reached_by(self, spend: Spend) -> bool {
        self.left_after(spend).is_err()
    }

    pub(crate) fn left_after(self, spend: Spend) -> Result<Self, Brake> {
        match (self.usd, self.tokens) {
            (Some(ceiling), _) if spend.usd >= ceiling => Err(Brake::Usd(ceiling)),
            (_, Some(ceiling)) if spend.tokens >= ceiling => Err(Brake::Tokens(ceiling)),
            (usd, tokens) => {
                Ok(Self { usd: usd.map(|usd| usd.less(spend.usd)), tokens: tokens.map(|tokens| tokens - spend.tokens) })
            }
        }
    }

    /// The lesser of the two, in each unit.
    pub(crate) fn within(self, other: Self) -> Self {
        Self {
            usd: self.usd.into_iter().chain(other.usd).min(),
            tokens: self.tokens.into_iter().chain(other.tokens).min(),
        }
    }

    /// What is booked for spend that is not known: all of it or, if it has no limit on money, an unpriced amount.
    pub(crate) fn assumed_spend(self) -> Spend {
        Spend { unpriced: self.usd.is_none(), ..self.in_full() }
    }

    /// The same as an amount that has been spent.
    pub(crate) fn in_full(self) -> Spend {
        Spend::estimated(self.usd.unwrap_or_default()).with_tokens(self.tokens.unwrap_or_default())
    }
}
