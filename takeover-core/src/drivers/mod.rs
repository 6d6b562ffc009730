//! What starts, pauses, resumes and delivers runs on the owner's behalf.

mod checkpoint;
pub mod conformance;
mod delivery;
pub mod fleet;
pub mod inbox;
mod live;
pub mod loops;
pub mod queue;

pub use checkpoint::{Checkpoint, DirtyTree, LiveProcess, PausedFleet, PausedRun, Unattended, Unfinished};
pub use delivery::{Clash, Landed, Landing, MergeChecks, Pushed, Standing, Wiped};
pub use live::Live;
