//! Hand a coding agent a goal, and get back verified work.
//!
//! An [`Engine`] is a program, not a model. In each cycle it checks the brakes, gives a [`Worker`] its orders, stores
//! the work as a commit, has every [`Verifier`] examine that commit, puts the worker's questions to an [`Authority`],
//! and records it all in a [`Ledger`]. The agent that does the work never grades it.
//!
//! Start with the `takeover` crate, whose recipe brings every check that the command line has. Use this one to assemble
//! an engine from parts, with [`Engine::builder`] and the verifiers in `takeover-gates`. It prints nothing and installs
//! no signal handler: follow a run with an [`Observer`], and end it with a [`Stopper`] or a [`Control`].

mod agents;
mod base;
mod drivers;
mod engine;
mod model;
mod runtime;
mod store;
mod system;

pub use async_trait::async_trait;

pub use self::agents::*;
pub use self::base::*;
pub use self::drivers::*;
pub use self::engine::*;
pub use self::model::*;
pub use self::runtime::*;
pub use self::store::*;
pub use self::system::*;
