//! What the owner can ask for from a page, and who does it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use takeover_core::text::{counted, one_line};
use takeover_core::{Fact, Limit, Result, Timestamp, Usd, async_trait};

use crate::recipe::{Recipe, Spelled};

/// Carries out orders. The command line's gives each as one of its own commands.
#[async_trait]
pub trait Controls: Send + Sync {
    /// Does it, and says what came of it. Work that takes long goes on in the background.
    async fn carry_out(&self, order: &Order) -> Result<String>;

    /// What the owner would agree to by adding this task to the project in `folder`. Nothing is written or spent.
    async fn terms_of(&self, task: &NewTask, folder: PathBuf) -> Result<Vec<Fact>>;
}

/// An act, to whose terms the owner has agreed if it has any.
pub struct Order {
    /// The project, if it is about one.
    pub folder: Option<PathBuf>,
    /// What it is done to.
    pub recipient: Recipient,
    /// What is done.
    pub act: Act,
}

/// What an order is for.
pub enum Recipient {
    /// A run, by its id.
    Run(String),
    /// A loop.
    Loop {
        /// Its name.
        name: String,
        /// Its run's id.
        run: String,
    },
    /// A fleet, by its id.
    Fleet(String),
    /// The queue.
    Queue,
}

/// What can be done from a page.
#[derive(Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    /// Answers a question.
    Answer {
        /// Its number.
        number: u32,
        /// The answer.
        #[serde(default)]
        text: String,
    },
    /// Answers a question about a finding, and lets that pass.
    Excuse {
        /// Its number.
        number: u32,
        /// The reason.
        #[serde(default)]
        text: String,
    },
    /// Adds an order.
    Steer {
        /// The order.
        #[serde(default)]
        text: String,
    },
    /// Reopens a blocked item.
    Retry {
        /// Its number.
        number: u32,
    },
    /// Ends the work when its cycle has.
    Pause,
    /// Ends it now.
    Stop,
    /// Carries on.
    Resume(Raise),
    /// Reopens finished work.
    Revise {
        /// What should change.
        #[serde(default)]
        text: String,
        /// The ceilings for it.
        #[serde(flatten)]
        raise: Raise,
    },
    /// Has the worker resolve a conflict with one of the owner's branches.
    MergeIn {
        /// The branch.
        branch: String,
    },
    /// Merges verified work.
    Accept,
    /// Opens a pull request for it.
    Offer,
    /// Follows that.
    Follow,
    /// Drops the work and its records.
    Discard,
    /// Adds a task to the queue.
    Add(NewTask),
    /// Takes one off.
    Remove {
        /// Its id.
        task: String,
    },
}

/// New totals. A ceiling that is left out stays as it is.
#[derive(Clone, Deserialize, Serialize)]
pub struct Raise {
    max_usd: Option<Spelled<Limit<Usd>>>,
    max_cycles: Option<Spelled<Limit<u32>>>,
    max_tokens: Option<Spelled<Limit<u64>>>,
    max_time: Option<Spelled<Limit<Duration>>>,
    max_wait: Option<Spelled<Limit<Duration>>>,
    until: Option<Spelled<Limit<Timestamp>>>,
}

impl Raise {
    /// Each that is given, by the name of its flag, as it was written.
    pub fn flags(&self) -> Vec<(String, String)> {
        let all = serde_json::json!(self);
        let given = all.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        given
            .map(|(name, value)| (name.replace('_', "-"), value.as_str().map_or(value.to_string(), String::from)))
            .collect()
    }

    pub(super) fn recipe(&self) -> Recipe {
        let Self { max_usd, max_cycles, max_tokens, max_time, max_wait, until } = self.clone();
        Recipe { max_usd, max_cycles, max_tokens, max_time, max_wait, until, ..Recipe::default() }
    }
}

/// A task for the queue. What is left out comes from the project's configuration, or is detected.
#[derive(Deserialize)]
pub struct NewTask {
    pub(super) project: String,
    /// What is to be achieved.
    pub goal: String,
    /// What must hold, one to a line.
    #[serde(default)]
    pub criteria: String,
    /// The gates, one to a line.
    #[serde(default)]
    pub gates: String,
    /// It is to have a pull request, which is followed.
    #[serde(default)]
    pub pr: bool,
    /// Its ceilings.
    #[serde(flatten)]
    pub ceilings: Raise,
}

/// What a page sends.
#[derive(Deserialize)]
pub(super) struct Request {
    #[serde(flatten)]
    act: Act,
    #[serde(default)]
    comments: Vec<Comment>,
    /// How many fields of the page's other forms have text in them.
    #[serde(default)]
    drafts: u32,
    /// The digest of the terms that were shown.
    pub(super) agreed: Option<String>,
}

/// It quotes no code, which would make an agent's words the owner's.
#[derive(Deserialize)]
pub(super) struct Comment {
    path: String,
    /// Below zero for one that was removed.
    line: i64,
    text: String,
    /// The one that it was made on, if the file has changed since.
    commit: Option<String>,
}

/// What the owner has written on the page, other than in the form that they have sent.
#[derive(Clone, Copy)]
pub(super) struct Unsent {
    pub(super) comments: u32,
    pub(super) texts: u32,
}

impl Request {
    pub(super) fn unsent(&self) -> Unsent {
        Unsent { comments: self.comments.len() as u32, texts: self.drafts }
    }

    /// The act, with the comments on lines in its text.
    pub(super) fn act(mut self) -> Act {
        if let (Act::Revise { text, .. } | Act::Steer { text }, [_, ..]) = (&mut self.act, &self.comments[..]) {
            if text.trim().is_empty() {
                *text = format!("Address {} on the diff", counted(self.comments.len() as u32, "comment"));
            }
            for Comment { path, line, text: said, commit } in &self.comments {
                let (removed, when) = (
                    if *line < 0 { "removed " } else { "" },
                    commit.as_ref().map(|it| format!(" as of commit {}", one_line(it, 64))).unwrap_or_default(),
                );
                text.push_str(&format!(
                    "\n\nIn `{}`, at {removed}line {}{when}:\n{}",
                    one_line(path, 300),
                    line.unsigned_abs(),
                    said.trim()
                ));
            }
        }
        self.act
    }
}
