//! One line of the inbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::Timestamp;
use crate::drivers::delivery::Standing;
use crate::model::{Ending, PullState, RunState, State, Status};
use crate::store::Run;

/// Gives the command that comes next for a run.
pub type NextStep<'a> = &'a (dyn Fn(&Run, &State, &Status, Option<Standing>) -> String + Send + Sync);

/// One line of the inbox. Its JSON form is what `takeover inbox --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The top of its repository.
    pub project: PathBuf,
    /// Its id.
    pub run: String,
    /// What it is.
    pub kind: Kind,
    /// What it is for.
    pub title: String,
    /// Where it stands.
    pub stage: Stage,
    /// Why, or what it waits for.
    pub detail: String,
    /// What it has cost, with an estimate for an agent that was cut off.
    pub spent_usd: f64,
    /// Its own ceiling on that, if it has one.
    pub max_usd: Option<f64>,
    /// The command that comes next, which works from any folder.
    pub next: String,
    /// Its pull request's address.
    pub pull_request: Option<String>,
    /// When something last happened.
    pub at: Timestamp,
}

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A run.
    Run,
    /// A task of the queue, with its run if it has one.
    Task,
    /// A loop.
    Loop,
    /// A fleet.
    Fleet,
}

/// Where something stands, in the order of the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It has a question or a conflict, or has ended short of done.
    #[strum(to_string = "Needs you")]
    NeedsYou,
    /// It is verified, and waits to be taken.
    #[strum(to_string = "Ready to review")]
    Ready,
    /// Its pull request is open.
    #[strum(to_string = "In review")]
    InReview,
    /// It is at work.
    Working,
    /// It waits for its turn.
    Queued,
    /// Its work is in.
    Merged,
    /// It came to nothing, or its work was turned down or taken out again.
    Closed,
}

impl Stage {
    /// Whether an entry is shown, given when something last happened to it. One that is over is, for a week.
    pub fn is_shown(self, at: Timestamp) -> bool {
        self < Self::Merged || Timestamp::now().since(at).as_secs() < 7 * 86_400
    }

    pub(super) fn of(state: &State, status: &Status, standing: Option<Standing>) -> Self {
        let (pull, is_running) =
            (status.pull_request.as_ref().map(|pull| pull.state), status.state == RunState::Running);
        let is_over = !is_running && (state.is_finished() || status.ending == Some(Ending::Resting));
        let has_more = state.charter.loop_kind.is_some() && state.task.as_ref().is_some_and(|task| task.has_work);
        match standing {
            Some(standing) if standing.was_taken() && is_over && has_more => Self::NeedsYou,
            Some(standing) if standing.is_kept() && is_over => Self::Merged,
            Some(Standing::Forced) if !is_running && state.charter.plan.is_none() => Self::Merged,
            Some(Standing::Reverted) if is_over => Self::Closed,
            _ if is_over && pull == Some(PullState::Closed) => Self::Closed,
            _ if !status.punchlist.is_empty() => Self::NeedsYou,
            _ if pull == Some(PullState::Open)
                && state.is_finished()
                && (is_running || status.state == RunState::Done) =>
            {
                Self::InReview
            }
            _ if is_running => Self::Working,
            _ if !is_over || state.following.is_some() => Self::NeedsYou,
            Some(Standing::Conflicting | Standing::Damaged) => Self::NeedsYou,
            _ if status.verified_commit.is_none() && *state.head() == state.base => Self::Closed,
            _ if status.verified_commit.is_none() => Self::NeedsYou,
            _ => Self::Ready,
        }
    }
}
