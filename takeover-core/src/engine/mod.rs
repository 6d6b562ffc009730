//! The supervisor: assembling it, and its cycle.
//!
//! Its largest futures are boxed. Each caller would otherwise hold several copies on its stack, in a debug build.

mod assessor;
mod assignment;
mod builder;
mod draft;
mod inspector;
mod item_writer;
mod orders;
mod owner_plan;
mod prepared_run;
mod resuming;
mod supervisor;

pub(crate) use assessor::no_verifier;
pub use assignment::Assignment;
pub use builder::Builder;
pub use draft::draft_plan;
pub use inspector::Inspector;
pub(crate) use prepared_run::LARGEST_CHARTER;
pub use prepared_run::PreparedRun;
pub use resuming::{Amendment, Bookmark};
pub use supervisor::{ContinueCheck, Engine, Reopening, Step};
