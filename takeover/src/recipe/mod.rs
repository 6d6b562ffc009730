//! What is to be done and how: from a program or flags, over `takeover.toml`, over what is detected.

mod agents;
mod fields;
mod file;
mod fleet;
mod layers;
mod project;
mod settings;
mod values;

pub use fields::{Agent, ForgeKind, HowToFollow, Openings, Recipe, ReviewMode, hiding_the_task, named};
pub use file::{ConfigFile, read_json_argument, read_text};
pub(crate) use fleet::FleetFile;
pub use fleet::FleetLimits;
pub use project::Resolved;
pub(crate) use project::add_new;
pub(crate) use settings::{OwnPart, Stored};
pub use values::Spelled;
