//! What the owner does with a run in the morning: merge it, push it, move it to another machine, or drop it.

mod archive;
mod discard;
mod landing;
mod undo;

pub use landing::{Landed, Landing};
