//! A run's options, from flags and from `takeover.toml`.

mod file;
mod fleet;
mod options;
mod values;

pub use file::{ConfigFile, read_json_argument, read_text};
pub use fleet::FleetFile;
pub use options::{Options, ReviewMode, named};
pub use values::Spelled;
