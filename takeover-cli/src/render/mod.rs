//! What the owner sees.

pub mod assessment;
pub mod briefing;
pub mod checks;
pub mod fleet;
pub mod inbox;
pub mod loops;
mod progress;
pub mod summary;

pub use progress::{Progress, describe};
pub use takeover::report::wording::table;
pub use takeover_terminal::{self as terminal, Code, Output};
