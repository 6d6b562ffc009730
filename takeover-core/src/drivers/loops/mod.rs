//! Standing loops: runs that do one cycle for each fire of a schedule or an event.
//!
//! [`Loops`] keeps a user's loops, and takes the owner's commands from any process. One [`Scheduler`] fires them. Each
//! loop has an ordinary run, whose journal is the truth about its work and spend.
//!
//! ```no_run
//! use std::time::Duration;
//! use takeover_core::loops::{Cadence, Loop, Loops, Scheduler};
//! use takeover_core::{Ceilings, ClaudeCode, Engine, Host, Repository, Usd};
//!
//! # async fn example() -> takeover_core::Result<()> {
//! let (host, hourly) = (Host::current(), Cadence::every(Duration::from_secs(3600)));
//! let mut watch = Loop::new("todo", "Report any new TODO.", hourly, &Repository::discover(".", &host).await?).await?;
//! watch.settings = Some(Ceilings::new(Usd::dollars(5), 24).into());
//! let loops = Loops::of(host);
//! loops.add(watch)?;
//! if let Some(scheduler) = Scheduler::claim(loops, |it| Ok(Engine::builder(&it.folder, ClaudeCode::default()))).await? {
//!     scheduler.run().await?;
//! }
//! # Ok(())
//! # }
//! ```

mod cadence;
mod course;
mod firing;
mod health;
mod jobs;
mod probe;
mod scheduler;
mod store;
mod trigger;

use std::path::PathBuf;

pub use cadence::{Cadence, Cron, Window};
use course::Course;
pub use health::{Ailment, Lint};
pub use jobs::{Adopted, Job};
pub use scheduler::{Errand, Scheduler};
use serde::{Deserialize, Serialize};
pub use store::Loops;
use strum::Display;
pub use trigger::{Reading, Trigger};

use crate::base::{Brake, Error, Format, Result, Spend, Timestamp, text};
use crate::engine::LARGEST_CHARTER;
use crate::model::{Charter, Commit, LoopKind, Settings};
use crate::system::{Host, Repository};

/// One loop: what the owner asked for, and where it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loop {
    format: u32,
    /// Its name, which is unique among the user's loops.
    pub name: String,
    /// The project's folder in the owner's checkout.
    pub folder: PathBuf,
    /// The owner's branch, which is merged into the loop's before each fire.
    pub follows: String,
    /// What each fire is told.
    pub prompt: String,
    /// Whether that is a duty or one task.
    #[serde(rename = "standing")]
    pub loop_kind: LoopKind,
    /// What must be true for its work to be done.
    pub criteria: Vec<String>,
    /// What makes it fire.
    pub cadence: Cadence,
    /// What ends it.
    pub stops: Stops,
    /// The settings of its run. Its deadline is [`Ceilings::until`](crate::Ceilings::until). Without any, it cannot be active.
    pub settings: Option<Settings>,
    /// `PATH` as the owner had it, since the scheduler may have been started from anywhere.
    pub search_path: Option<String>,
    /// The id of its run, which exists from the first fire on.
    pub run: String,
    /// Where it stands.
    pub state: LoopState,
    /// Since when.
    pub since: Timestamp,
    /// When it is next due, if that is known.
    pub next_fire: Option<Timestamp>,
    /// The fires that have been concluded.
    pub fires: u32,
    /// What its run had spent after the latest of them.
    pub spend: Spend,
    /// The newest commit that was accepted.
    pub verified_commit: Option<Commit>,
    /// Its branch has work that no verifier has accepted.
    pub has_unverified_work: bool,
    /// What the latest look for its trigger found.
    pub reading: Option<Reading>,
    /// The latest lines of its history, oldest first.
    pub recent: Vec<Entry>,
    /// The ceiling that halted it, if one did.
    #[serde(default)]
    pub brake: Option<Brake>,
    /// The job that it was adopted from.
    origin: Option<Job>,
    course: Course,
}

/// Where a loop stands. Only an active one can fire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[strum(serialize_all = "lowercase")]
pub enum LoopState {
    /// It fires when it is due.
    Active,
    /// The owner paused it.
    Paused,
    /// A checkpoint paused it, and a restore resumes it.
    #[strum(to_string = "paused")]
    Checkpointed,
    /// A ceiling or a fault holds it up, for this reason. It can be resumed.
    Halted(String),
    /// It is over for good, for this reason.
    Stopped(String),
}

impl LoopState {
    /// Why it is halted or stopped.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Halted(reason) | Self::Stopped(reason) => Some(reason),
            _ => None,
        }
    }
}

/// Conditions, any one of which ends a loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stops {
    /// The worker reports `done` with no task left, and nothing stands against its work.
    pub when_done: bool,
    /// It has fired this many times.
    pub count: Option<u32>,
    /// This many fires in a row have [fallen short](crate::CycleResult::fell_short).
    pub failures: Option<u32>,
    /// This many fires in a row have changed no file.
    pub unchanged: Option<u32>,
    /// This command exits 0, run like a gate on the loop's branch before and after each fire, unless that has refused work.
    pub command: Option<String>,
    /// This file exists.
    pub file: Option<PathBuf>,
}

/// One line of a loop's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its number, counting from 1.
    pub seq: u64,
    /// When.
    pub at: Timestamp,
    /// What happened.
    pub change: HistoryKind,
    /// More about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

/// The kinds of line in a loop's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HistoryKind {
    /// It was added or adopted.
    Added,
    /// The owner changed it. A prompt that was replaced is kept in the detail.
    Edited,
    /// It was paused.
    Paused,
    /// It was resumed.
    Resumed,
    /// A fire that was not idle was concluded.
    Fired,
    /// A fire was cut short.
    Interrupted,
    /// Its probe broke, or works again.
    Probe,
    /// It was halted.
    Halted,
    /// It ended.
    Stopped,
}

impl Loop {
    /// The reason that [`Loops::stop`] gives.
    pub const STOPPED_BY_THE_OWNER: &str = "the owner stopped it";

    /// A duty in `repository` that follows the branch which is checked out there. Give it settings, and [add](Loops::add) it.
    pub async fn new(name: &str, prompt: &str, cadence: Cadence, repository: &Repository) -> Result<Self> {
        Ok(Self {
            format: Format::Loop.number(),
            name: name.to_lowercase(),
            folder: repository.project_folder(),
            follows: repository.current_branch().await?.unwrap_or_else(|| "HEAD".into()),
            prompt: prompt.into(),
            loop_kind: LoopKind::Duty,
            criteria: Vec::new(),
            cadence,
            stops: Stops::default(),
            settings: None,
            search_path: None,
            run: repository.runs().unused_id(&format!("loop-{}", name.to_lowercase())).await?,
            state: LoopState::Paused,
            since: Timestamp::default(),
            next_fire: None,
            fires: 0,
            spend: Spend::default(),
            verified_commit: None,
            has_unverified_work: false,
            reading: None,
            recent: Vec::new(),
            brake: None,
            origin: None,
            course: Course::default(),
        })
    }

    /// What its run is for.
    pub fn charter(&self) -> Charter {
        Charter { criteria: self.criteria.clone(), loop_kind: Some(self.loop_kind), ..Charter::from(&self.prompt) }
    }

    /// Refuses a loop that could not work.
    pub fn check(&self) -> Result<()> {
        text::check_name("loop", &self.name)?;
        match self.prompt.trim().len() {
            0 => Err(Error::usage("the prompt is empty", "Say what each fire should do.")),
            1..=LARGEST_CHARTER => self.cadence.check(),
            _ => Err(Error::usage("the prompt is over 256 KB", "Put the detail in a committed file, and name that.")),
        }
    }

    async fn repository(&self, host: &Host) -> Result<Repository> {
        self.check_project()?;
        Repository::discover(&self.folder, host).await
    }

    fn check_project(&self) -> Result<()> {
        // Only the branch that is checked out may lack a subfolder.
        if self.folder.exists() || self.folder.ancestors().any(|it| it.join(".takeover").is_dir()) {
            return Ok(());
        }
        let remedy = format!("If it was moved, run `takeover loop resume {}` in its new place.", self.name);
        Err(Error::usage(format!("the project is gone from {}", self.folder.display()), remedy))
    }

    /// What to tell the owner, if its project is not where it was.
    pub(crate) fn lost_project(&self) -> Option<String> {
        self.check_project().err().map(|error| format!("{error}. {}", error.remedy().unwrap_or_default()))
    }

    fn stop_file_present(&self) -> Option<&PathBuf> {
        self.stops.file.as_ref().filter(|file| self.folder.join(file).exists())
    }

    fn host(&self, host: &Host) -> Host {
        self.search_path.iter().fold(host.clone(), |host, path| host.with_var("PATH", path))
    }
}
