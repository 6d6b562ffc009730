//! What the owner sees.

pub mod assessment;
pub mod briefing;
pub mod fleet;
pub mod inbox;
pub mod loops;
mod progress;
pub mod summary;
pub mod terminal;

use std::process::ExitCode;

pub use progress::{Progress, describe};
use serde_json::{Value, json};
pub use takeover::report::wording::table;
use takeover::{Error, RunState};

/// The exit codes, which scripts rely on.
#[derive(Clone, Copy, PartialEq)]
pub enum Code {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Braked = 3,
    Stopped = 4,
    NeedsOwner = 5,
    Rejected = 6,
}

impl From<RunState> for Code {
    fn from(state: RunState) -> Self {
        match state {
            RunState::Done | RunState::Running => Self::Done,
            RunState::Braked => Self::Braked,
            RunState::Stopped | RunState::Paused => Self::Stopped,
            RunState::NeedsOwner => Self::NeedsOwner,
            _ => Self::Failed,
        }
    }
}

/// How a command ends, for people and for programs.
pub struct Output {
    pub text: String,
    /// Null for a command that has printed its own.
    pub json: Value,
    pub code: Code,
    /// What is shown in place of the text, for a program to read back.
    data: Option<Value>,
    error: Option<Error>,
    afterwards: Option<Box<dyn FnOnce() -> takeover::Result<()>>>,
}

impl Output {
    pub fn new(text: impl Into<String>, json: Value) -> Self {
        Self { text: text.into(), json, code: Code::Done, data: None, error: None, afterwards: None }
    }

    /// One whose text is itself JSON.
    pub fn data(data: Value, json: Value) -> Self {
        Self { data: Some(data), ..Self::new("", json) }
    }

    /// The same, from a command that then failed.
    pub fn failing(mut self, error: Error) -> Self {
        self.code = match error {
            Error::Usage { .. } => Code::Usage,
            Error::Braked(_) => Code::Braked,
            Error::Stopped => Code::Stopped,
            _ => Code::Failed,
        };
        (self.json["error"], self.json["remedy"]) = (error.to_string().into(), error.remedy().into());
        Self { error: Some(error), ..self }
    }

    /// Does something only after this has been written out.
    pub fn once_delivered(self, action: impl FnOnce() -> takeover::Result<()> + 'static) -> Self {
        Self { afterwards: Some(Box::new(action)), ..self }
    }

    pub fn print(mut self, as_json: bool) -> ExitCode {
        let is_delivered = match (as_json, &self.data) {
            (true, _) => self.json.is_null() || terminal::json(&self.json, false),
            (_, Some(data)) => terminal::json(data, true),
            _ => self.text.is_empty() || terminal::out(&self.text),
        };
        if let Some(Err(error)) = self.afterwards.take().filter(|_| is_delivered).map(|action| action()) {
            self = self.failing(error);
        }
        if let Some(error) = self.error {
            terminal::aside(&format!("error: {error}\n{}", error.remedy().unwrap_or_default()));
        }
        ExitCode::from(self.code as u8)
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self::new("", json!({})).failing(error)
    }
}
