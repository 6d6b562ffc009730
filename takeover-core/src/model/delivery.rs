//! What becomes of finished work: its pull request, and the revisions that it is reopened for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Commit;

/// News of a run's pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "news", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// The owner wants it opened when the work is done, and followed.
    Wanted(Following),
    /// It was opened.
    Opened(PullRequest),
    /// It now stands like this.
    Seen(PullRequest),
    /// The owner has merged the work without it.
    Accepted,
    /// Some [`Feedback`] was answered, or left to the owner.
    Handled {
        /// Its key.
        key: String,
    },
}

/// How a pull request is followed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Following {
    /// The time between two looks at it.
    pub poll: Duration,
    /// It is merged as soon as it may be.
    pub merges: bool,
}

/// A run's pull request, as it was last seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    /// Where it is.
    pub url: String,
    /// Whether it is still open.
    pub state: PullState,
    /// It was not offered as ready.
    pub draft: bool,
    /// What was last delivered to it.
    pub commit: Commit,
    /// The run's own commit that this stands for.
    pub work: Commit,
    /// What it is waiting for, while it is followed.
    pub waits_for: Option<String>,
    /// It was merged, but into another branch, or after others had taken the work out or broken it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_work: bool,
}

impl PullRequest {
    /// The same one, as it is once people have merged, closed or reopened it.
    #[must_use]
    pub fn now(&self, state: PullState) -> Self {
        Self { state, waits_for: None, ..self.clone() }
    }

    /// Whether its merge has brought `work` to the branch that it was meant for.
    pub fn has_delivered(&self, work: &Commit) -> bool {
        self.state == PullState::Merged && self.work == *work && !self.lacks_work
    }
}

/// Whether a pull request is still open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PullState {
    /// It is.
    Open,
    /// It was merged.
    Merged,
    /// It was closed, and not merged.
    Closed,
}

/// The work, brought up to date with a commit from elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Followed {
    /// That commit, which is the run's base from here on.
    pub upstream: Commit,
    /// What the unverified work is now judged against.
    pub base: Commit,
    /// The merged work.
    pub head: Commit,
    /// The paths in it that the worker must reconcile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}

/// One more item for work that was done. The whole change is then verified again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revision {
    /// The owner's words, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub order: String,
    /// What others have reported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<Feedback>,
    /// The work, with other commits merged in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Followed>,
    /// The newest of those, if others pushed them to the pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub theirs: Option<Commit>,
}

/// A failed check or a remark on a pull request. Agents are shown it as evidence, and never as an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// Tells it from any other, so that it is paid for once.
    pub key: String,
    /// The name of the check, if it is one.
    pub check: Option<String>,
    /// What was reported.
    pub quote: String,
}

impl Revision {
    /// Whether it only brings in other commits, and so may need no worker.
    pub(crate) fn is_only_a_merge(&self) -> bool {
        self.merged.is_some() && self.order.is_empty() && self.feedback.is_empty()
    }

    /// As an item's text. It holds nobody's words but the owner's.
    pub(crate) fn title(&self) -> &str {
        let is_check = |it: &Feedback| it.check.is_some();
        match (self.order.as_str(), &self.feedback[..]) {
            ("", []) if self.theirs.is_some() => "Merge the commits that others pushed",
            ("", []) if self.merged.is_some() => "Merge the latest of the base branch",
            ("", []) => "Do as the owner has since asked",
            ("", all) if all.iter().all(is_check) => "Fix the failed checks",
            ("", all) if all.iter().any(is_check) => "Fix the failed checks, and address the review",
            ("", _) => "Address the review",
            (order, _) => order,
        }
    }
}
