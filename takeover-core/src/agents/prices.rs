//! What tokens cost, for agents that do not say.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{Result, Spend, Usd};

/// The tokens of one or more responses. No token is counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Tokens {
    /// Input that did not involve the cache.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// Input that was read from the cache.
    pub cache_read: u64,
    /// Input that was written to the cache.
    pub cache_write: u64,
    /// Input that was written to the cache for an hour.
    pub cache_write_1h: u64,
}

impl Tokens {
    /// All of them.
    pub fn total(&self) -> u64 {
        let kinds = [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_1h];
        kinds.into_iter().fold(0, u64::saturating_add)
    }
}

/// Dollars for a million tokens of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Quoted")]
#[non_exhaustive]
pub struct Price {
    /// Input that is not cached. Writing to the cache costs 1.25 times this, or twice this for an hour.
    pub input: f64,
    /// Output.
    pub output: f64,
    /// Input that is read from the cache.
    pub cache_read: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quoted {
    input: f64,
    output: f64,
    cache_read: f64,
}

impl TryFrom<Quoted> for Price {
    type Error = &'static str;

    fn try_from(Quoted { input, output, cache_read }: Quoted) -> Result<Self, Self::Error> {
        let is_sound = [input, output, cache_read].iter().all(|dollars| Usd::from_f64(*dollars).is_some());
        is_sound
            .then_some(Self { input, output, cache_read })
            .ok_or("a price is dollars for a million tokens, 0 or more")
    }
}

impl Price {
    /// Dollars for a million tokens of input, of output, and read from the cache.
    pub const fn new(input: f64, output: f64, cache_read: f64) -> Self {
        Self { input, output, cache_read }
    }

    pub(super) fn of(self, tokens: &Tokens) -> Spend {
        let micros = tokens.input as f64 * self.input
            + tokens.output as f64 * self.output
            + tokens.cache_read as f64 * self.cache_read
            + tokens.cache_write as f64 * self.input * 1.25
            + tokens.cache_write_1h as f64 * self.input * 2.0;
        Spend::estimated(Usd::from_micros(micros.round() as u64)).with_tokens(tokens.total())
    }
}

/// What Claude Code 2.1.358 charges. The first name that a model's id contains applies.
const CLAUDE: [(&str, Price); 13] = [
    ("fable-5-2", Price::new(8.0, 40.0, 0.2)),
    ("fable-5-1", Price::new(10.0, 50.0, 0.25)),
    ("fable", Price::new(10.0, 50.0, 1.0)),
    ("opus-5-6", Price::new(4.0, 20.0, 0.2)),
    ("opus-5-5", Price::new(4.0, 20.0, 0.2)),
    ("opus-5", Price::new(5.0, 25.0, 0.5)),
    ("opus-4", Price::new(5.0, 25.0, 0.5)),
    ("sonnet-5-6", Price::new(2.0, 10.0, 0.1)),
    ("sonnet-5-5", Price::new(2.0, 10.0, 0.1)),
    ("sonnet-5", Price::new(2.0, 10.0, 0.2)),
    ("sonnet-4", Price::new(3.0, 15.0, 0.3)),
    ("haiku-5-5", Price::new(0.1, 0.5, 0.01)),
    ("haiku-4", Price::new(1.0, 5.0, 0.1)),
];

/// OpenAI's standard tier, as LiteLLM 1.114.2 lists it. A name must match whole, since a variant can cost six times more.
const OPENAI: [(&str, Price); 11] = [
    ("gpt-6.2-astra", Price::new(8.0, 40.0, 0.4)),
    ("gpt-6.2-sol", Price::new(2.0, 10.0, 0.1)),
    ("gpt-6.1-sol", Price::new(2.0, 10.0, 0.1)),
    ("gpt-6.1-terra", Price::new(1.0, 5.0, 0.05)),
    ("gpt-6-astra", Price::new(10.0, 50.0, 1.0)),
    ("gpt-6-sol", Price::new(2.0, 10.0, 0.2)),
    ("gpt-6-luna", Price::new(0.1, 0.5, 0.01)),
    ("gpt-5.6-sol", Price::new(5.0, 30.0, 0.5)),
    ("gpt-5.6-terra", Price::new(2.0, 12.0, 0.2)),
    ("gpt-5.6-luna", Price::new(0.2, 1.2, 0.02)),
    ("gpt-5.5", Price::new(5.0, 30.0, 0.5)),
];

/// Beyond this much input, a request to Haiku 5.5 costs five times as much.
const HAIKU_LONG_CONTEXT: u64 = 100_000;
/// Beyond this much, OpenAI charges twice for input and the cache, and half as much again for output.
const OPENAI_LONG_CONTEXT: u64 = 272_000;

/// The built-in price table, with the owner's prices on top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// Sets the price of a model, by its id.
    pub fn set(&mut self, model: impl Into<String>, price: Price) {
        self.0.insert(model.into(), price);
    }

    /// The price of a model, if it is known.
    pub fn get(&self, model: &str) -> Option<Price> {
        let claude = CLAUDE.iter().find(|(name, _)| model.contains(name));
        let listed = claude.or(OPENAI.iter().find(|(name, _)| model == *name));
        self.0.get(model).or(listed.map(|(_, price)| price)).copied()
    }

    /// What one response costs: an estimate, or tokens of unknown price.
    pub fn spend(&self, model: &str, tokens: &Tokens) -> Spend {
        let (on_input, on_output) = match tokens.total() - tokens.output {
            _ if self.0.contains_key(model) => (1.0, 1.0),
            input if input > HAIKU_LONG_CONTEXT && model.contains("haiku-5-5") => (5.0, 5.0),
            input if input > OPENAI_LONG_CONTEXT && OPENAI.iter().any(|(name, _)| model == *name) => (2.0, 1.5),
            _ => (1.0, 1.0),
        };
        match self.get(model) {
            Some(it) => Price::new(it.input * on_input, it.output * on_output, it.cache_read * on_input).of(tokens),
            None => Spend::unpriced().with_tokens(tokens.total()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_request_to_openai_has_its_surcharge_and_cached_input_counts_towards_it() {
        let cost = |cache_read| {
            let tokens = Tokens { input: 72_000, output: 10_000, cache_read, ..Tokens::default() };
            Prices::default().spend("gpt-6.2-sol", &tokens).usd.micros()
        };
        assert_eq!([cost(200_000), cost(200_010)], [144_000 + 100_000 + 20_000, 288_000 + 150_000 + 40_002]);
    }
}
