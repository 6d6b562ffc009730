//! What an agent can tell of its spend, and so which ceilings can hold it.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};
use crate::model::{Ceilings, Role};

/// What a [`Worker`](crate::Worker) can tell of its spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Metering {
    /// Dollars and tokens, and it stops by itself when its budget in dollars is reached.
    #[serde(skip)]
    OwnCap,
    /// Dollars and tokens. The supervisor ends it when they reach its budget.
    Dollars,
    /// Tokens, whose price is not known.
    Tokens,
    /// Nothing.
    #[default]
    Nothing,
}

impl Metering {
    /// Refuses a ceiling that could not be kept, and having none that could.
    pub(crate) fn check(self, role: Role, ceilings: &Ceilings) -> Result<()> {
        let limits_money = ceilings.usd.get().or(ceilings.per_cycle_usd).or(ceilings.per_item_usd).is_some();
        let limits_time = ceilings.time.is_some() || ceilings.until.is_some();
        match self {
            Self::Tokens if limits_money || !(limits_time || ceilings.tokens.is_some()) => Err(Error::usage(
                format!("the price of the {role}'s model is not known, so only tokens or time can be limited"),
                "Give its price under [prices], or use --max-usd none with --max-tokens or --max-time.",
            )),
            Self::Nothing if limits_money || ceilings.tokens.is_some() || !limits_time => Err(Error::usage(
                format!("the {role}'s agent does not report what it spends, so only time can be limited"),
                "Use --max-usd none with --max-time or --until.",
            )),
            _ => Ok(()),
        }
    }
}
