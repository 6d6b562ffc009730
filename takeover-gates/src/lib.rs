//! Verifiers for the [`takeover_core`] engine.
//!
//! ```no_run
//! use takeover_core::{ClaudeCode, Engine};
//! use takeover_gates::{Gates, Review};
//!
//! let gates = Gates::new(["cargo test"]);
//! let builder = Engine::builder(".", ClaudeCode::default())
//!     .verifier(gates.integrity())
//!     .verifier(gates)
//!     .verifier(Review::default());
//! ```

mod canary;
mod detection;
mod exploration;
mod gates;
mod holdout;
mod integrity;
mod protected;
mod receipts;
mod results;
mod review;

pub use canary::{Canary, canary};
pub use detection::Detected;
pub use exploration::{ProjectCommands, explore};
pub use gates::{Gates, Ratchet};
pub use holdout::Holdout;
pub use integrity::Integrity;
pub use protected::Protected;
pub use receipts::verifiers_of;
pub use review::{PROMPTS, Review, When};
