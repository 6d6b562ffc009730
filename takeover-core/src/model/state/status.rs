//! The summary of a run that programs and people are given.

use std::fmt;

use serde::{Serialize, Serializer};
use strum::Display;

use crate::base::{Result, Spend, Timestamp, Usd, text};
use crate::model::{Commit, Criterion, Ending, Item, ItemStatus, Parked, PullRequest, State, Tier, Wait};

/// Where a run stands, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum RunState {
    /// A supervisor is at work, or is waiting out a limit.
    Running,
    /// The supervisor died.
    Interrupted,
    /// The work is verified.
    Done,
    /// Something broke.
    Failed,
    /// A ceiling was reached.
    Braked,
    /// The owner stopped it.
    Stopped,
    /// The owner paused it.
    Paused,
    /// All that is left is blocked or parked.
    #[strum(to_string = "needs the owner")]
    NeedsOwner,
    /// It is a loop's, and is between fires.
    #[strum(to_string = "between fires")]
    Resting,
}

impl RunState {
    /// That of something with this ending, or with none.
    pub fn of(ending: Option<&Ending>, is_supervised: bool) -> Self {
        match ending {
            None if is_supervised => Self::Running,
            None => Self::Interrupted,
            Some(Ending::Done) => Self::Done,
            Some(Ending::NeedsOwner) => Self::NeedsOwner,
            Some(Ending::Stopped) => Self::Stopped,
            Some(Ending::Paused) => Self::Paused,
            Some(Ending::Resting) => Self::Resting,
            Some(Ending::Braked { .. }) => Self::Braked,
            Some(Ending::Failed { .. }) => Self::Failed,
        }
    }
}

/// A summary of a run. Its JSON form is what `takeover status --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The run's id.
    pub run: String,
    /// Where it stands.
    pub state: RunState,
    /// Why the supervisor left, if it has.
    #[serde(rename = "reason", serialize_with = "in_words")]
    pub ending: Option<Ending>,
    /// Cycles used.
    pub cycles: u32,
    /// What was spent. From a [`Control`](crate::Control), it includes an estimate for the invocation in flight.
    #[serde(flatten, serialize_with = "in_dollars")]
    pub spend: Spend,
    /// The branch that holds the work.
    pub branch: String,
    /// The commit that the run started from.
    pub base: Commit,
    /// The newest commit at which an item was accepted.
    pub verified_commit: Option<Commit>,
    /// What there is to do.
    pub items: Vec<ItemReport>,
    /// What was asked for, with how each is known of the verified work.
    pub criteria: Vec<Criterion>,
    /// There is no gate, so only reviewers stand behind the work.
    pub reviewed_only: bool,
    /// The questions that need the owner.
    pub punchlist: Vec<Parked>,
    /// Its pull request, as that was last seen.
    pub pull_request: Option<PullRequest>,
    /// The wait in progress.
    pub waiting: Option<Wait>,
    /// What was most lately being done, while it runs.
    pub doing: Option<String>,
    /// The last sign of life from its supervisor or an agent.
    pub last_seen: Timestamp,
    /// The guarantees in force.
    pub tier: Tier,
}

/// An item, and what went into it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ItemReport {
    /// Its number.
    pub number: u32,
    /// What was to be done.
    pub text: String,
    /// Where it stands.
    pub status: ItemStatus,
    /// How often the worker claimed that it was done.
    pub attempts: u32,
    /// What it cost, in all roles.
    #[serde(rename = "spent_usd", serialize_with = "as_decimal")]
    pub spend: Usd,
}

fn as_decimal<S: Serializer>(usd: &Usd, serializer: S) -> Result<S::Ok, S::Error> {
    usd.as_f64().serialize(serializer)
}

pub(crate) fn in_words<S: Serializer>(ending: &Option<Ending>, serializer: S) -> Result<S::Ok, S::Error> {
    ending.as_ref().map(Ending::to_string).serialize(serializer)
}

pub(crate) fn in_dollars<S: Serializer>(spend: &Spend, serializer: S) -> Result<S::Ok, S::Error> {
    let Spend { usd, estimated, api_equivalent, tokens, unpriced } = spend;
    serde_json::json!({
        "spent_usd": usd.as_f64(),
        "spent_tokens": tokens,
        "spend_estimated": estimated,
        "spend_api_equivalent": api_equivalent,
        "spend_unpriced": unpriced,
    })
    .serialize(serializer)
}

impl State {
    fn report_on(&self, Item { number, text, status, .. }: &Item) -> ItemReport {
        let effort = self.efforts.get(number).copied().unwrap_or_default();
        ItemReport {
            number: *number,
            text: text.clone(),
            status: *status,
            attempts: effort.attempts,
            spend: effort.spend,
        }
    }

    /// The summary. The ledger alone cannot tell a live supervisor from a dead one, so the caller says which it is.
    pub fn status(&self, is_supervised: bool) -> Status {
        let state = RunState::of(self.ending.as_ref(), is_supervised);
        let is_shown =
            |it: &ItemReport| Some(it.number) != self.closing || it.attempts > 0 || it.status != ItemStatus::Done;
        Status {
            run: self.run.clone(),
            state,
            ending: self.ending.clone(),
            cycles: self.cycles,
            spend: self.spend,
            branch: self.branch(),
            base: self.base.clone(),
            verified_commit: self.verified_commit.clone(),
            items: self.items.iter().map(|item| self.report_on(item)).filter(is_shown).collect(),
            criteria: self.criteria(),
            reviewed_only: self.is_reviewed_only(),
            punchlist: self.open_questions().cloned().collect(),
            waiting: self.waiting.clone().filter(|_| is_supervised),
            doing: None,
            pull_request: self.pull_request.clone(),
            last_seen: self.last_seen,
            tier: self.tier,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} after {} and {}, on branch {}",
            self.state,
            text::counted(self.cycles, "cycle"),
            self.spend,
            self.branch
        )
    }
}
