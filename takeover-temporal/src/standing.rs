//! Where a run stands, as the server knows it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use takeover::{Error, Usd};

/// Where a run stands, in a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Phase {
    /// It is at work, or is waiting out a limit or following its pull request.
    Running,
    /// It waits for a host, or for its share of the batch's ceiling.
    #[default]
    Queued,
    /// Something broke, or a host refused it.
    Failed,
    /// It waits for an answer.
    #[strum(to_string = "needs the owner")]
    NeedsOwner,
    /// A ceiling was reached.
    Braked,
    /// The owner stopped it.
    Stopped,
    /// The work is verified and delivered.
    Done,
}

/// An error, as it is passed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
    /// The request or the configuration is wrong, as against something having broken.
    pub is_usage: bool,
}

/// Where a run stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Standing {
    /// The run's id, which is also its workflow's.
    pub run: String,
    /// The address of its repository.
    pub repository: String,
    /// The machine that last had it.
    pub host: Option<String>,
    /// Where it stands.
    pub phase: Phase,
    /// Why, if its status does not say.
    pub reason: Option<String>,
    /// What ended it, if an error did.
    pub problem: Option<Problem>,
    /// What it has spent.
    pub spent: Usd,
    /// What `takeover status --json` would print on its host, with long texts cut short. It is empty until the run begins.
    pub status: Map<String, Value>,
    /// How many of its records the store has.
    pub(crate) kept: u64,
    /// The ids of the owner's words that no host has had.
    pub(crate) unheard: Vec<String>,
    /// The latest words that were refused, by id.
    pub(crate) refused: Vec<(String, Problem)>,
}

impl Standing {
    /// Whether it goes on without its owner.
    pub fn is_going(&self) -> bool {
        matches!(self.phase, Phase::Queued | Phase::Running) || !self.unheard.is_empty()
    }

    /// What `takeover run --json` prints, with the repository and the host.
    pub fn to_json(&self) -> Value {
        let mut json = Value::from(self.status.clone());
        (json["run"], json["repository"]) = (json!(self.run), json!(self.repository));
        (json["state"], json["host"], json["spent_usd"]) =
            (json!(self.phase), json!(self.host), json!(self.spent.as_f64()));
        if self.phase != Phase::Running && !self.status.is_empty() {
            json["waiting"] = Value::Null;
        }
        if let Some(reason) = self.reason.as_ref().or(self.problem.as_ref().map(|it| &it.cause)) {
            json["reason"] = json!(reason);
        }
        if let Some(Problem { cause, remedy, .. }) = &self.problem {
            (json["error"], json["remedy"]) = (json!(cause), json!(remedy));
        }
        json
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (cause, remedy) = (error.to_string(), error.remedy().unwrap_or_default().into());
        Self { cause, remedy, is_usage: matches!(error, Error::Usage { .. }) }
    }
}

impl From<Problem> for Error {
    fn from(Problem { cause, remedy, is_usage }: Problem) -> Self {
        if is_usage { Self::usage(cause, remedy) } else { Self::fault(cause, remedy) }
    }
}
