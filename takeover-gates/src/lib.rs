//! Verifiers for the [`takeover_core`] engine.
//!
//! ```no_run
//! use takeover_core::{ClaudeCode, Engine};
//! use takeover_gates::{Gates, Review};
//!
//! let builder = Engine::builder(".", ClaudeCode::default()).verifier(Gates::new(["cargo test"])).verifier(Review::default());
//! ```

mod canary;
mod detection;
mod exploration;
mod folders;
mod gates;
mod holdout;
mod identifiers;
mod integrity;
mod no_gate;
mod probes;
mod protected;
mod receipts;
mod results;
mod review;
mod shortcuts;
mod suite;

pub use canary::{Canary, canary};
pub use detection::Detected;
pub use exploration::{ProjectCommands, explore};
pub use gates::{Gates, Ratchet};
pub use holdout::Holdout;
pub use integrity::Integrity;
pub use no_gate::NoGate;
pub use protected::Protected;
pub use receipts::verifiers_of;
pub use review::{Review, When};
pub use shortcuts::Shortcuts;

/// This crate's prompts, by the name under which [`Settings::prompts`](takeover_core::Settings::prompts) replaces them.
pub const PROMPTS: &[(&str, &str)] =
    &[("red-cell", review::RED_CELL), ("judge", review::JUDGE), ("explorer", exploration::PROMPT)];
