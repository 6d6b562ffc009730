//! Suites that any [`Worker`](crate::Worker) or [`Ledger`](crate::Ledger) can be run through, from its own tests.
//!
//! Each returns what it found wrong, so a test asserts that the list is empty.
//!
//! ```
//! use takeover_core::{MemoryLedger, conformance};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> takeover_core::Result<()> {
//! let ledger = MemoryLedger::default();
//! assert_eq!(conformance::ledger(|| ledger.clone()).await?, []);
//! # Ok(())
//! # }
//! ```

mod ledger;
mod worker;

pub use ledger::ledger;
pub use worker::{Cue, worker};

use crate::base::text;

/// A duty that was not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Breach {
    /// The kind of duty, such as `usage` or `lease`.
    pub topic: &'static str,
    /// What should have been so.
    pub duty: &'static str,
    /// What was seen instead.
    pub found: String,
}

#[derive(Default)]
struct Breaches(Vec<Breach>);

impl Breaches {
    fn require(&mut self, topic: &'static str, duty: &'static str, holds: bool, found: impl std::fmt::Debug) {
        let breach = || Breach { topic, duty, found: text::clipped(&format!("{found:?}"), 600) };
        self.0.extend((!holds).then(breach));
    }
}
