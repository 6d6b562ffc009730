//! What tokens cost, for invocations that never said.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::usage::Tokens;
use crate::Usd;

/// Dollars for a million tokens of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Input that is not cached. Writing to the cache costs 1.25 times this, or twice this for an hour.
    pub input: f64,
    /// Output.
    pub output: f64,
    /// Input that is read from the cache.
    pub cache_read: f64,
}

const fn price(input: f64, output: f64, cache_read: f64) -> Price {
    Price { input, output, cache_read }
}

/// What Claude Code 2.1.358 charges. The first name that a model's id contains applies.
const LIST: [(&str, Price); 14] = [
    ("fable-5-2", price(8.0, 40.0, 0.2)),
    ("fable-5-1", price(10.0, 50.0, 0.25)),
    ("fable", price(10.0, 50.0, 1.0)),
    ("opus-5-6", price(4.0, 20.0, 0.2)),
    ("opus-5-5", price(4.0, 20.0, 0.2)),
    ("opus-5", price(5.0, 25.0, 0.5)),
    ("opus-4", price(5.0, 25.0, 0.5)),
    ("sonnet-5-6", price(2.0, 10.0, 0.1)),
    ("sonnet-5-5", price(2.0, 10.0, 0.1)),
    ("sonnet-5", price(2.0, 10.0, 0.2)),
    ("sonnet-4", price(3.0, 15.0, 0.3)),
    ("haiku-5-5", price(0.1, 0.5, 0.01)),
    ("haiku-4", price(1.0, 5.0, 0.1)),
    // Claude Code prices an unknown model as its default one.
    ("", price(4.0, 20.0, 0.2)),
];

/// Beyond this much input, a request to Haiku 5.5 costs five times as much.
const HAIKU_LONG_CONTEXT: u64 = 100_000;

/// What one response costs.
pub(super) fn cost(model: &str, tokens: &Tokens, owners: &BTreeMap<String, Price>) -> Usd {
    let listed = LIST.iter().find(|(name, _)| model.contains(name)).map(|(_, price)| price);
    let Some(Price { input, output, cache_read }) = owners.get(model).or(listed) else { return Usd::ZERO };
    let for_an_hour = tokens.cache_write_1h.min(tokens.cache_write);
    let micros = tokens.input as f64 * input
        + tokens.output as f64 * output
        + tokens.cache_read as f64 * cache_read
        + (tokens.cache_write - for_an_hour) as f64 * input * 1.25
        + for_an_hour as f64 * input * 2.0;
    let context = tokens.input.saturating_add(tokens.cache_read).saturating_add(tokens.cache_write);
    let is_long = model.contains("haiku-5-5") && !owners.contains_key(model) && context > HAIKU_LONG_CONTEXT;
    Usd::from_micros((micros * if is_long { 5.0 } else { 1.0 }).round() as u64)
}
