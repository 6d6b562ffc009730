//! The machine: its processes, the fence around them, git, and a run's folders.

pub(crate) mod fence;
mod git;
mod host;
pub(crate) mod launcher;
mod masking;
pub(crate) mod network;
mod programs;
mod workspace;

pub(crate) use fence::{Caches, Confinement, ExtraAccess, OwnFolder, Reserved, ReservedPath, Surroundings};
pub use fence::{INSIDE_FENCE, WEBHOOK_VARIABLE};
pub(crate) use git::{
    Delivered, Entry, FALLBACK_IDENTITY, Git, Positions, Records, Submodule, TreeId, carried_over, dropped, link_for,
    nul_separated, restored, telling_lines,
};
pub use git::{Depot, Edit, FileChange, Heads, Merged, Remote, Repository, Target};
pub(crate) use host::Env;
pub use host::Host;
pub use launcher::serve_helper;
pub(crate) use launcher::{FileAccess, GRACE, Input, Launch, Launcher, Stream, run_tool};
pub use masking::Secrets;
pub use workspace::Checkout;
pub(crate) use workspace::{GATES, Installer, WorkCopy, Workspace};
