//! Tells the owner what they would want to hear of at once.
//!
//! [`Takeover::on_notice`](crate::Takeover::on_notice) gives each [`Notice`], and [`Targets`] delivers one.

mod config;
mod delivery;
mod notice;

pub use config::Targets;
pub(crate) use notice::Notifier;
pub use notice::{Kind, Notice};
