//! What the owner does with a run in the morning: merge it, push it, move it to another machine, or drop it.

mod archive;
mod discard;
mod landing;
mod merging;
mod pieces;
mod pushing;
mod standing;
mod undo;

pub use landing::Landing;
pub use merging::Landed;
pub use pushing::{Clash, MergeChecks, Pushed, Wiped};
pub use standing::Standing;
