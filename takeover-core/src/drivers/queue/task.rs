//! One piece of work that waits for its turn.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{Format, Result, Timestamp, Usd};
use crate::model::{Charter, Following, Settings};
use crate::store::Run;
use crate::system::{Host, Repository};

/// A run that is yet to be, with the terms that its owner agreed to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    format: u32,
    /// Its id, which is also its run's.
    pub id: String,
    /// The top of its repository.
    pub repository: PathBuf,
    /// The project's folder in that.
    pub folder: PathBuf,
    /// The owner's branch that it is for. It starts from that as it then is.
    pub branch: String,
    /// What is to be done.
    pub charter: Charter,
    /// How.
    pub settings: Settings,
    /// The tasks that must be merged first.
    pub after: Vec<String>,
    /// How its pull request is followed, if it is to have one.
    pub following: Option<Following>,
    /// The issue that it came from.
    pub issue: Option<Issue>,
    /// A digest of the account that was shown for it, and of the secrets that it passes on.
    pub account: Option<String>,
    /// The `PATH` that it was added with.
    pub search_path: Option<String>,
    /// When that was.
    pub added: Timestamp,
    /// How far it has come.
    pub phase: Phase,
    /// Why it could not begin, when that was last tried.
    pub fault: Option<String>,
    /// What it has cost the latest shift that worked on it.
    pub charge: Option<Charge>,
    pub(super) rank: f64,
}

/// An issue on a forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    /// Where it is.
    pub url: String,
    /// The label for which it was taken, and which it must still have when its turn comes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It has no run.
    Queued,
    /// It is about to have one, or has.
    Starting,
    /// It has had one, and so is never begun again.
    Begun,
    /// The queue has no more to do for it.
    Over,
    /// The owner took it off.
    Removed,
}

impl Phase {
    /// Whether its turn has yet to come.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Queued | Self::Starting)
    }
}

/// A run's total spend, when a shift first took it up and when that last looked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// When the shift began.
    pub shift: Timestamp,
    /// The first total.
    pub before: Usd,
    /// The latest.
    pub after: Usd,
}

impl Task {
    /// One for `branch` of this project, which waits for no other.
    pub fn new(repository: &Repository, branch: String, charter: Charter, settings: Settings) -> Self {
        let (id, after, following, issue, account, fault, charge, rank) = Default::default();
        let search_path = repository.host.var("PATH").map(|path| path.to_string_lossy().into());
        let (format, added, phase) = (Format::Queue.number(), Timestamp::now(), Phase::Queued);
        let (repository, folder) = (repository.root().into(), repository.project_folder());
        Self {
            format,
            id,
            repository,
            folder,
            branch,
            charter,
            settings,
            after,
            following,
            issue,
            account,
            search_path,
            added,
            phase,
            fault,
            charge,
            rank,
        }
    }

    /// Its goal's first line, or its plan's file.
    pub fn title(&self) -> String {
        let plan = self.charter.plan.as_ref().map(|plan| plan.source.display().to_string());
        crate::base::text::one_line(&plan.unwrap_or(self.charter.goal.lines().next().unwrap_or_default().into()), 200)
    }

    /// Its run, whether or not that has begun.
    pub async fn run(&self, host: &Host) -> Result<Run> {
        Repository::discover(&self.folder, host).await?.runs().named(&self.id)
    }
}
