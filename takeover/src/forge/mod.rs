//! The services that host pull requests: [`GitHub`], and [`Gitea`] or Forgejo.

mod address;
mod gitea;
mod github;
mod markdown;
mod rest;

use std::collections::HashMap;
use std::sync::Arc;

pub use gitea::Gitea;
pub use github::GitHub;
pub(crate) use markdown::visible;
use takeover_core::{Commit, PullState, Repository, Result, Target, Timestamp, async_trait};

use crate::recipe::{ConfigFile, ForgeKind};

/// A forge, as it is seen from one [`Target`]. A pull request is named by its address.
///
/// An outage or a rate limit is [`CouldNotRun`](takeover_core::Error::CouldNotRun), with its end if that is known, and a
/// login that is refused is a fault. A list is whole, however many pages it takes. Any call may be cut short and repeated.
#[async_trait]
pub trait Forge: Send + Sync {
    /// The pull request from the target's branch: the open one, or else any.
    async fn find(&self) -> Result<Option<(String, PullState)>>;
    /// Opens one, and returns its address.
    async fn open(&self, title: &str, text: &str, is_draft: bool) -> Result<String>;
    /// Its text.
    async fn text(&self, pull: &str) -> Result<String>;
    /// Replaces that.
    async fn set_text(&self, pull: &str, text: &str) -> Result<()>;
    /// Makes it a draft, or ready.
    async fn set_draft(&self, pull: &str, is_draft: bool) -> Result<()>;
    /// Where it stands.
    async fn pull(&self, pull: &str) -> Result<Pull>;
    /// The latest result of each check on a commit.
    async fn checks(&self, pull: &str, commit: &Commit) -> Result<Vec<CheckRun>>;
    /// What a check printed, if the forge has that.
    async fn log(&self, pull: &str, commit: &Commit, check: &CheckRun) -> Result<Option<String>>;
    /// Its comments, and then its reviews, each oldest first.
    async fn remarks(&self, pull: &str) -> Result<Vec<Remark>>;
    /// Whether this user is known to be allowed to write to the repository.
    async fn may_write(&self, pull: &str, login: &str) -> Result<bool>;
    /// Adds a comment, or replaces the one with this id.
    async fn comment(&self, pull: &str, id: Option<u64>, text: &str) -> Result<()>;
    /// A mark for each open pull request in this one's repository, by its address, which differs once there is news of it.
    /// It lets many be followed with few requests. The default gives none, so that each is looked at in its turn.
    async fn pulse(&self, _pull: &str) -> Result<HashMap<String, String>> {
        Ok(HashMap::new())
    }
    /// The HTML elements whose contents its pages do not show. The default has those of Gitea and of browsers.
    fn hidden_elements(&self) -> &'static str {
        "frame frameset iframe math noembed noframes noscript nostyle object script style svg template title"
    }
    /// Merges it, provided that `head` is still its head. Returns the forge's reason if it refuses.
    async fn merge(&self, pull: &str, head: &Commit) -> Result<Option<String>>;
}

/// A forge's issues. [`Forge::comment`] and [`Forge::may_write`] take an issue's address too.
#[async_trait]
pub trait Tracker: Forge {
    /// The issue with this number, unless there is none, or it is closed or a pull request.
    async fn issue(&self, number: u64) -> Result<Option<OpenIssue>>;
    /// The open issues that have this label, oldest first.
    async fn labelled(&self, label: &str) -> Result<Vec<OpenIssue>>;
    /// Who last gave an issue this label, and when.
    async fn labelling(&self, issue: &OpenIssue, label: &str) -> Result<Option<(String, Timestamp)>>;
    /// A time after which its title and text were not edited.
    async fn unedited_since(&self, issue: &OpenIssue) -> Result<Timestamp>;
    /// Its comments, oldest first.
    async fn comments(&self, issue: &str) -> Result<Vec<Remark>>;
}

/// An issue that is open.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenIssue {
    /// Its number.
    pub number: u64,
    /// Where it is.
    pub url: String,
    /// Who wrote it.
    pub author: String,
    /// Its title.
    pub title: String,
    /// Its text.
    pub text: String,
    /// When anything about it last changed.
    pub updated: Timestamp,
}

/// Where a pull request stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    /// Whether it is still open.
    pub state: PullState,
    /// Who opened it.
    pub author: String,
    /// It is a draft.
    pub is_draft: bool,
    /// The branch that it goes to, which people may change.
    pub base: String,
    /// The last commit of its branch, if that is known.
    pub head: Option<String>,
    /// The commit that its merge made. Without it, the forge's word is taken that the work went in.
    pub merged_as: Option<String>,
}

/// One check on a commit.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckRun {
    /// Its name.
    pub name: String,
    /// Whether it passed. `None` while it runs, or if it came to no result.
    pub passed: Option<bool>,
    /// What it says of itself.
    pub summary: String,
    /// The forge's own job, if it is one.
    pub job: Option<u64>,
}

/// A comment, or a review.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// Its number among those of its kind.
    pub id: u64,
    /// Who wrote it.
    pub author: String,
    /// What it is.
    pub kind: RemarkKind,
    /// What it says.
    pub text: String,
    /// A review's comments on lines, each with its place.
    pub on_lines: Vec<String>,
}

/// What a [`Remark`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// A plain comment.
    Comment,
    /// A review with no verdict.
    Review,
    /// A review that approves.
    Approval,
    /// A review that requests changes.
    Objection,
    /// A review that no longer counts.
    Dismissed,
}

/// The forge that `takeover.toml` names, or that the remote's name tells of, or else GitHub.
pub fn of(repository: &Repository, target: &Target) -> Result<Arc<dyn Tracker>> {
    let told = address::Address::of(&target.to.url).filter(|it| it.tells_of_gitea()).map(|_| ForgeKind::Gitea);
    Ok(match ConfigFile::find(repository)?.recipe.forge.or(told) {
        Some(ForgeKind::Gitea) => Arc::new(Gitea::new(repository.host(), target)?),
        _ => Arc::new(GitHub::new(repository, target)),
    })
}
