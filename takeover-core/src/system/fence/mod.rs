//! What agents, setup and gates may reach, and the owner's ways to open that up.

mod caches;
mod confinement;
mod diagnosis;
mod habits;
mod home;
mod hosts;
mod own_folder;
mod reserved;
mod secrets;
mod tool_settings;
mod toolchains;
mod variables;
mod way_out;

pub(crate) use caches::Caches;
pub(crate) use confinement::{Confinement, ExtraAccess, Surroundings};
pub(crate) use hosts::Registries;
pub(crate) use own_folder::OwnFolder;
pub(crate) use reserved::{Reserved, ReservedPath};
pub(crate) use variables::append;

/// Set for every fenced process, so that a program can refuse the owner's commands there.
pub const INSIDE_FENCE: &str = "TAKEOVER_INSIDE";

/// Names one more webhook for notifications. No command of a run gets it, whatever the profile.
pub const WEBHOOK_VARIABLE: &str = "TAKEOVER_WEBHOOK";
