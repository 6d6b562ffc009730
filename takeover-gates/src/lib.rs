//! Verifiers for the [`takeover_core`] engine.

mod commands;
mod detection;
mod review;

pub use commands::Gates;
pub use detection::Detected;
pub use review::{PROMPTS, Review, When};
