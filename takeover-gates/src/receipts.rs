//! Puts a receipt's deterministic verifiers together again.

use takeover_core::{Builder, Error, Receipt, Result};

use crate::gates::Gates;
use crate::no_gate::NoGate;
use crate::probes::Probes;
use crate::protected::Protected;

/// Adds the verifiers that `receipt` names, and returns the names of those that cannot be run from it: reviews,
/// held-out gates, and any that are not this crate's.
pub fn verifiers_of(receipt: &Receipt, mut builder: Builder) -> Result<(Builder, Vec<String>)> {
    let unreadable = |error: serde_json::Error| {
        Error::usage(format!("the receipt's verifiers cannot be read: {error}"), "Use the receipt as it was written.")
    };
    let mut skipped = Vec::new();
    for verifier in &receipt.verifiers {
        let patterns = || serde_json::from_value::<Vec<String>>(verifier.settings.clone()).map_err(unreadable);
        builder = match verifier.name.as_str() {
            "gates" => {
                let ratchet: Option<_> = serde_json::from_value(verifier.settings.clone()).map_err(unreadable)?;
                let gates = ratchet.into_iter().fold(Gates::new(&verifier.commands), Gates::ratchet);
                let has_integrity = receipt.verifiers.iter().any(|other| other.name == "integrity");
                builder.verifier(if has_integrity { gates } else { gates.without_integrity() })
            }
            "integrity" | "shortcuts" | "canary" | "cold" => builder,
            "no-gate" => builder.verifier(NoGate),
            "probes" => builder.verifier(Probes),
            "protected" => builder.verifier(Protected::new(patterns()?)?),
            "watched" => builder.verifier(Protected::new(patterns()?)?.excusable()),
            other => {
                skipped.push(other.to_owned());
                builder
            }
        };
    }
    match skipped.len() < receipt.verifiers.len() {
        true => Ok((builder, skipped)),
        false => Err(Error::usage(
            "the receipt names no verifier that can be run again here",
            "Verify it with the program that made it.",
        )),
    }
}
