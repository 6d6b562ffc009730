//! The workers and authorities that come with the crate.

mod cast;
pub mod claude;
mod codex;
mod command;
pub(crate) mod equipment;
mod operator;
mod prices;
mod programs;
mod rules;
mod scripted;
mod transcripts;

pub use cast::Cast;
pub use claude::ClaudeCode;
pub use codex::Codex;
pub use command::CommandWorker;
pub use equipment::{Convention, PerBase};
pub use operator::Operator;
pub use prices::{Price, Prices, Tokens};
pub use rules::Rules;
pub use scripted::{ScriptStep, ScriptedWorker};
