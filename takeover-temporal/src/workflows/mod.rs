//! What the server keeps going: a workflow for each run, and one for each batch that has a ceiling. They do no I/O.

mod accounts;
mod batch;
mod course;
mod run;

pub use accounts::Accounts;
pub use batch::BatchWorkflow;
pub use course::Course;
pub use run::RunWorkflow;

/// The type of a run's workflow.
pub const RUN: &str = "takeover-run";
