//! Counts an invocation's tokens from its stream and from the transcripts that it leaves on disk.

use std::collections::HashMap;

use serde_json::Value;

use crate::agents::{Price, Prices, Tokens};
use crate::base::Spend;

/// Claude Code prices a model that it does not know as its default one.
const UNKNOWN_MODEL: Price = Price::new(4.0, 20.0, 0.2);

/// Tokens by response. A response is seen many times, with counts that only grow, so the highest stands. That also
/// means that an agent cannot lower its bill by editing its transcript.
#[derive(Default)]
pub(super) struct Tally(HashMap<String, (String, Tokens)>);

impl Tally {
    /// Takes in an API message.
    pub(super) fn message(&mut self, message: &Value) {
        if let (Some(id), Some(model)) =
            (message["id"].as_str(), message["model"].as_str().filter(|model| *model != "<synthetic>"))
        {
            self.0.entry(id.into()).or_insert_with(|| (model.into(), Tokens::default()));
            self.usage(id, &message["usage"]);
        }
    }

    pub(super) fn usage(&mut self, id: &str, usage: &Value) {
        let Some((_, tokens)) = self.0.get_mut(id) else { return };
        for (count, reported) in [
            (&mut tokens.input, &usage["input_tokens"]),
            (&mut tokens.output, &usage["output_tokens"]),
            (&mut tokens.cache_read, &usage["cache_read_input_tokens"]),
            (&mut tokens.cache_write, &usage["cache_creation_input_tokens"]),
            (&mut tokens.cache_write_1h, &usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        ] {
            *count = reported.as_u64().unwrap_or_default().max(*count);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &String> {
        self.0.values().map(|(model, _)| model)
    }

    pub(super) fn price(&self, prices: &Prices) -> Spend {
        let cost = |(model, counted): &(String, Tokens)| {
            // The API counts writes for an hour among all writes.
            let cache_write_1h = counted.cache_write_1h.min(counted.cache_write);
            let tokens = Tokens { cache_write: counted.cache_write - cache_write_1h, cache_write_1h, ..*counted };
            if prices.get(model).is_some() { prices.spend(model, &tokens) } else { UNKNOWN_MODEL.of(&tokens) }
        };
        Spend { estimated: true, ..self.0.values().map(cost).sum() }
    }
}
