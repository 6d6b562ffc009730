//! Hand a coding agent a goal, and get back verified work.
//!
//! An [`Engine`] is a program, not a model. In each cycle it checks the brakes, gives a [`Worker`] its orders, stores
//! the work as a commit, has every [`Verifier`] examine that commit, puts the worker's questions to an [`Authority`],
//! and records it all in a [`Ledger`]. The agent that does the work never grades it.
//!
//! ```no_run
//! use takeover_core::{Ceilings, Change, ClaudeCode, Engine, Usd, Verdict};
//!
//! # async fn example() -> takeover_core::Result<()> {
//! let mut engine = Engine::builder(".", ClaudeCode::default())
//!     .verifier(|_: &Change| Verdict::default())
//!     .start("Write a README.", Ceilings::new(Usd::dollars(5), 4))
//!     .await?;
//! println!("{}", engine.run().await?);
//! # Ok(())
//! # }
//! ```
//!
//! Ready-made verifiers are in `takeover-gates`. This crate prints nothing and installs no signal handler: follow a run
//! with an [`Observer`], and end it with a [`Stopper`] or a [`Control`].

mod agents;
mod base;
mod drivers;
mod engine;
mod model;
mod runtime;
mod store;
mod system;

pub use async_trait::async_trait;

pub use self::{agents::*, base::*, drivers::*, engine::*, model::*, runtime::*, store::*, system::*};
