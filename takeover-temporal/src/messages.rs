//! All that passes between workflows and hosts, and so through the server.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use takeover::{Error, Following, Recipe, Request, Result, Usd};

use crate::standing::{Phase, Problem};

/// The signal by which a host tells a run's workflow of its progress.
pub const REPORT: &str = "report";

/// A recipe's options by key. Only a host reads them, so a workflow need not know them all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options(pub Map<String, Value>);

impl Options {
    pub fn recipe(&self) -> Result<Recipe> {
        serde_json::from_value(self.0.clone().into()).map_err(|error| {
            Error::usage(format!("the options cannot be read: {error}"), "Use the same version on every machine.")
        })
    }
}

/// One run, as it was submitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub run: String,
    pub repository: String,
    /// The branch that it starts from, if not the default one.
    pub base: Option<String>,
    pub options: Options,
    /// The text of its plan, unless the repository has that.
    pub plan: Option<String>,
    pub following: Option<Following>,
    /// The workflow that keeps its batch's ceiling, if that has one.
    pub batch: Option<String>,
    pub ceiling: Option<Usd>,
    /// The longest outage to wait out.
    pub max_wait: Duration,
    /// How long a host may be silent before it is taken for dead.
    pub patience: Duration,
    /// The changes with which the owner has resumed it, until the store has them.
    pub resumption: Option<Options>,
}

impl Job {
    /// What was submitted, with the changes of a resumption that is still to be carried out.
    pub fn recipe(&self) -> Result<Recipe> {
        self.resumption.iter().try_fold(self.options.recipe()?, |recipe, changes| changes.recipe()?.over(&recipe))
    }
}

/// A command of the owner's. It is passed on until the store has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Word {
    pub id: String,
    pub request: Request,
    /// It has been heard if a record from this one on holds it.
    pub after: u64,
}

/// What a workflow has for the host that is at work on its run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mail {
    pub run: String,
    /// It rises with every stint, so that a host can tell one that comes late.
    pub turn: u64,
    /// It rises with every change within a turn.
    pub edition: u64,
    pub words: Vec<Word>,
    /// The workflow's history is long, and can start afresh only between stints.
    pub winds_up: bool,
}

impl Mail {
    pub fn has_stop(&self) -> bool {
        self.words.iter().any(|word| word.request == Request::Stop)
    }
}

/// A run's share of its batch's ceiling.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// What the run may have spent in all.
    pub total: Usd,
    /// The batch's ceiling.
    pub of: Usd,
}

/// One activity: a host takes a run as far as it can go without waiting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stint {
    pub job: Job,
    pub mail: Mail,
    /// It may call agents, and so takes a slot. Otherwise it only looks whether there is work.
    pub may_work: bool,
    pub share: Option<Share>,
    /// How many records the store is known to have.
    pub kept: u64,
}

/// How a stint is going.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub turn: u64,
    pub host: String,
    /// The task queue that only this host serves.
    pub queue: String,
    pub heard: Vec<Heard>,
    /// The store has the job's resumption.
    pub is_resumed: bool,
    /// Absent until the run has begun.
    pub view: Option<View>,
}

/// What became of a [`Word`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    pub id: String,
    /// How many records the store must have for it to be safe there, or why it was refused.
    pub outcome: Result<u64, Problem>,
}

/// A run, as its host sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub status: Map<String, Value>,
    pub spent: Usd,
    pub ceiling: Option<Usd>,
    /// An agent's spend is not yet booked.
    pub is_spending: bool,
    pub kept: u64,
}

/// What a stint leads to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Next {
    /// A stint that may work.
    Work,
    /// The same, on any host: this one is leaving, or has lost the run.
    Move,
    /// A look after this long, or when the owner speaks.
    Wait(Duration),
    /// A look when the owner speaks.
    Owner,
    /// Another try, since the repository or the store is out of reach.
    Outage(String),
    Over(Phase, Option<Problem>),
}

/// A run's word to its batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub run: String,
    pub spent: Usd,
    pub need: Need,
}

/// What a run needs of its batch. Any share that it had is given back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Need {
    /// A share that takes it up to its own ceiling, if it has one.
    Share(Option<Usd>),
    NothingNow,
    NothingMore,
}
