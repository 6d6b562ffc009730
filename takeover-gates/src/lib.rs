//! Verifiers for the [`takeover_core`] engine.

mod commands;
mod detection;

pub use commands::Gates;
pub use detection::Detected;
