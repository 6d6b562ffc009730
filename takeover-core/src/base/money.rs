//! Money, as whole micro-dollars so that sums are exact.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MICROS_PER_DOLLAR: u64 = 1_000_000;

/// An amount of US dollars. It is stored as an integer number of micro-dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(u64);

impl Usd {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// A whole number of dollars.
    pub const fn dollars(dollars: u32) -> Self {
        Self(dollars as u64 * MICROS_PER_DOLLAR)
    }

    /// A number of millionths of a dollar.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// Rounds to the nearest micro-dollar. A negative or non-finite number is no amount.
    pub fn from_f64(dollars: f64) -> Option<Self> {
        (dollars.is_finite() && dollars >= 0.0).then(|| Self((dollars * MICROS_PER_DOLLAR as f64).round() as u64))
    }

    /// The amount in millionths of a dollar.
    pub const fn micros(self) -> u64 {
        self.0
    }

    /// The amount in dollars, for display and for programs that want a decimal.
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / MICROS_PER_DOLLAR as f64
    }

    /// What is left after `spent`, or zero.
    #[must_use]
    pub const fn less(self, spent: Self) -> Self {
        Self(self.0.saturating_sub(spent.0))
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// As `$2.50`, or with `{:#}`, as the exact number of dollars.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            return write!(f, "{}", self.as_f64());
        }
        let decimals = if (1..10_000).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.decimals$}", self.as_f64()))
    }
}

impl FromStr for Usd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().trim_start_matches('$').parse().ok();
        number.and_then(Self::from_f64).ok_or_else(|| format!("`{text}` is not an amount; write dollars as 20 or 2.50"))
    }
}

/// What was spent, and how far the figure can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    /// The amount.
    pub usd: Usd,
    /// Some of it was priced from tokens, or assumed, because the agent gave no figure.
    pub estimated: bool,
    /// Some of it was covered by a subscription, and is what the API would have charged.
    pub api_equivalent: bool,
    /// Tokens in and out, cached ones included, as far as the agents say.
    #[serde(default)]
    pub tokens: u64,
    /// Some of it has no known price, so the amount is too low.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpriced: bool,
}

impl Spend {
    /// A figure that the agent itself reported.
    pub const fn reported(usd: Usd) -> Self {
        Self { usd, estimated: false, api_equivalent: false, tokens: 0, unpriced: false }
    }

    /// A figure worked out without the agent's word.
    pub const fn estimated(usd: Usd) -> Self {
        Self { estimated: true, ..Self::reported(usd) }
    }

    /// Work whose cost cannot be known.
    pub const fn unpriced() -> Self {
        Self { unpriced: true, ..Self::reported(Usd::ZERO) }
    }

    /// The same, with the tokens that it took.
    #[must_use]
    pub const fn with_tokens(self, tokens: u64) -> Self {
        Self { tokens, ..self }
    }

    /// Whether a model is known to have answered.
    pub(crate) fn is_something(&self) -> bool {
        self.usd > Usd::ZERO || self.tokens > 0
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.usd = self.usd + other.usd;
        self.estimated |= other.estimated;
        self.api_equivalent |= other.api_equivalent;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.unpriced |= other.unpriced;
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match (self.estimated, self.api_equivalent) {
            (false, false) => "",
            (true, false) => " (estimated)",
            (false, true) => " (API-equivalent)",
            (true, true) => " (estimated, API-equivalent)",
        };
        match (self.unpriced, self.usd) {
            (false, usd) => write!(f, "{usd}{label}"),
            (true, Usd::ZERO) if self.tokens == 0 => f.write_str("an unknown amount"),
            (true, Usd::ZERO) => write!(f, "{} tokens of unknown price", self.tokens),
            (true, usd) => write!(f, "at least {usd}{label}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_rounded_not_cut() {
        assert_eq!(Usd::from_f64(0.000_249), Some(Usd::from_micros(249)));
        assert_eq!(" $2.50".parse(), Ok(Usd::from_micros(2_500_000)));
    }

    #[test]
    fn only_real_amounts_parse() {
        for text in ["-1", "NaN", "inf", "1,50", ""] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_small_amount_is_not_shown_as_zero() {
        assert_eq!(Usd::from_micros(2_000).to_string(), "$0.0020");
        assert_eq!(Spend::estimated(Usd::from_micros(1_370_000)).to_string(), "$1.37 (estimated)");
    }
}
