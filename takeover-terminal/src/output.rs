//! How a command ends.

use std::process::ExitCode;

use serde_json::{Value, json};
use takeover::{Error, RunState};

use crate::printing;

/// The exit codes, which scripts rely on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// The work is verified, or the command did its job.
    Done = 0,
    /// A fault.
    Failed = 1,
    /// The command or the configuration is wrong.
    Usage = 2,
    /// A ceiling was reached.
    Braked = 3,
    /// The owner stopped or paused it.
    Stopped = 4,
    /// All that is left is blocked or parked.
    NeedsOwner = 5,
    /// The work did not pass.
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
    /// For people.
    pub text: String,
    /// Null for a command that has printed its own.
    pub json: Value,
    /// What the process exits with.
    pub code: Code,
    /// What is shown in place of the text, for a program to read back.
    data: Option<Value>,
    /// Why the command failed, if it did.
    pub error: Option<Error>,
    afterwards: Option<Box<dyn FnOnce() -> takeover::Result<()>>>,
}

impl Output {
    /// That of a command which did its job.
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

    /// The same, with another exit code.
    #[must_use]
    pub fn exiting(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Writes it out.
    pub fn print(mut self, as_json: bool) -> ExitCode {
        let is_delivered = match (as_json, &self.data) {
            (true, _) => self.json.is_null() || printing::json(&self.json, false),
            (_, Some(data)) => printing::json(data, true),
            _ => self.text.is_empty() || printing::out(&self.text),
        };
        if let Some(Err(error)) = self.afterwards.take().filter(|_| is_delivered).map(|action| action()) {
            self = self.failing(error);
        }
        if let Some(error) = self.error {
            printing::aside(&format!("error: {error}\n{}", error.remedy().unwrap_or_default()));
        }
        ExitCode::from(self.code as u8)
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        Self::new("", json!({})).failing(error)
    }
}
