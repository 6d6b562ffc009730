//! A run's records: the ledger, what is derived from it, and the owner's commands that travel through it.

mod bookmark;
mod control;
mod followed;
mod journal;
mod logs;
mod memory;
mod receipt;
mod recorder;
mod runs;
mod scratch;
mod starting;
pub(crate) mod views;

pub use control::{Control, words_of_the_owner};
pub use followed::FollowedRun;
pub use journal::Journal;
pub(crate) use logs::CallLogs;
pub use memory::{MemoryLedger, MemoryStore};
pub use receipt::Receipt;
pub(crate) use recorder::Recorder;
pub use recorder::{Activity, Observer};
pub use runs::{Run, Runs};
pub use starting::Starting;
