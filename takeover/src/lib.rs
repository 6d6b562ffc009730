//! Hand a coding agent a goal, walk away, come back to verified work.
//!
//! A [`Recipe`] says what is to be done and how. [`Takeover`] carries it out just as the command line would, with gates,
//! test integrity, watched files, review and the sandbox, so either can resume the other's run.
//!
//! ```no_run
//! use takeover::{Recipe, Takeover, Usd};
//!
//! # async fn example() -> takeover::Result<()> {
//! let recipe = Recipe::goal("Get the tests passing.").gate("cargo test").ceilings(Usd::dollars(5), 4);
//! println!("{}", Takeover::default().start(".", recipe).await?.run().await?);
//! # Ok(())
//! # }
//! ```
//!
//! It prints nothing and installs no signal handler. The engine and its traits are re-exported from `takeover-core`.

mod assembly;
pub mod forge;
mod http;
pub mod notify;
pub mod pull_request;
pub mod recipe;
pub mod report;
#[cfg(feature = "web")]
pub mod web;

pub use assembly::{Checked, Intake, Rechecked, Reload, ShiftReport, Takeover};
pub use recipe::Recipe;
pub use report::Report;
pub use takeover_core::*;
pub use takeover_gates as gates;
