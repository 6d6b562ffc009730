//! What everything else stands on: errors, text, time, money and files. It knows nothing of runs.

mod brake;
mod error;
mod exit;
pub(crate) mod files;
mod flag;
mod format;
mod money;
mod os;
pub(crate) mod output;
mod owners_files;
pub(crate) mod platform;
pub(crate) mod prompts;
mod stopper;
pub mod text;
mod threads;
mod time;

pub use brake::Brake;
pub(crate) use error::{At, FREE_SOME_SPACE, OrLog};
pub use error::{Error, Result};
pub use exit::Exit;
pub(crate) use flag::Flag;
pub(crate) use format::Format;
pub use money::{Spend, Usd};
pub use os::Os;
pub use output::failing_part;
pub use owners_files::{open_input, write_output};
pub(crate) use platform::RealPath;
pub use prompts::PROMPTS;
pub use stopper::Stopper;
pub(crate) use stopper::WIND_DOWN;
pub(crate) use threads::Chores;
pub use threads::off_thread;
pub(crate) use time::minutes;
pub use time::{Clock, Timestamp, brief_duration, parse_duration};
