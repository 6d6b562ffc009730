//! Pauses everything that a user has going, saves a handoff, and later resumes exactly that.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::queue::{Phase, Queue};
use crate::base::{Error, Format, Result, Timestamp, files, platform, text};
use crate::drivers::fleet::Fleet;
use crate::drivers::loops::{LoopState, Loops};
use crate::model::{Ending, Event, ItemStatus, Request, RunKind, RunState};
use crate::store::Run;
use crate::system::{Host, Repository};

/// A handoff. There is one at a time for each user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    format: u32,
    /// When it was taken.
    pub at: Timestamp,
    /// The owner's note.
    pub note: String,
    /// The owner's task list, just as it was given.
    pub tasks: Vec<Value>,
    /// The runs that it paused.
    pub runs: Vec<PausedRun>,
    /// The loops that it paused.
    pub loops: Vec<String>,
    /// The fleets that it paused.
    pub fleets: Vec<PausedFleet>,
    /// It paused the queue.
    #[serde(default)]
    pub queue: bool,
    /// What was still open.
    pub unfinished: Vec<Unfinished>,
    /// The user's other processes that were at work in these repositories. They are only listed.
    pub processes: Vec<LiveProcess>,
    /// The checkouts that had uncommitted changes.
    pub dirty: Vec<DirtyTree>,
}

/// A run that a checkpoint paused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PausedRun {
    /// The top of its repository.
    pub repository: PathBuf,
    /// Its id.
    pub run: String,
    /// How many records it had before the pause, to tell whether the owner has stepped in since.
    records: u64,
}

/// A fleet that a checkpoint paused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PausedFleet {
    /// The top of its repository.
    pub repository: PathBuf,
    /// Its id.
    pub fleet: String,
}

/// Something that a restore needs a supervisor for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Unattended<'a> {
    /// A run.
    Run(&'a PausedRun),
    /// A fleet.
    Fleet(&'a PausedFleet),
}

/// The open items and questions of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unfinished {
    /// The top of its repository.
    pub repository: PathBuf,
    /// Its id.
    pub run: String,
    /// The items that are not done, or a loop's tasks.
    pub items: Vec<String>,
    /// The questions for the owner.
    pub questions: Vec<String>,
}

/// A process in the background.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveProcess {
    /// Its id.
    pub pid: u32,
    /// Its command line.
    pub command: String,
}

/// A checkout with uncommitted changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DirtyTree {
    /// Its top.
    pub repository: PathBuf,
    /// The first hundred paths that differ.
    pub paths: Vec<String>,
}

fn path(host: &Host) -> PathBuf {
    host.scratch.join("checkpoint.json")
}

impl Checkpoint {
    /// Pauses every run, fleet and loop at its next safe point, without waiting for that. `here` is looked at too, if it is in
    /// a repository. A checkpoint that is already there is added to.
    pub async fn take(host: &Host, here: &Path, note: &str, tasks: Vec<Value>) -> Result<Self> {
        let (_lock, loops) = (Self::claim(host).await?, Loops::of(host.clone()));
        let mut this: Self = files::load(&path(host), Format::Checkpoint)?.unwrap_or_default();
        this.note = [this.note.as_str(), note].join("\n\n").trim().into();
        this.tasks.retain(|task| !tasks.contains(task));
        this.tasks.extend(tasks);
        this.loops = loops
            .all()
            .into_iter()
            .filter(|it| matches!(it.state, LoopState::Active | LoopState::Checkpointed))
            .map(|it| it.name)
            .collect();
        (this.format, this.at) = (Format::Checkpoint.number(), Timestamp::now());

        let mut repositories = Repository::known(host).await;
        repositories.extend(Repository::discover(here, host).await);
        repositories.sort_by(|one, other| one.root().cmp(other.root()));
        repositories.dedup_by(|one, other| one.root() == other.root());
        let queue = Queue::of(host.clone());
        let is_going = queue.is_worked() || queue.detached_shift().is_some();
        let mut to_pause = this.survey(host, &repositories, &loops).await?;
        // Resumed by themselves, the queue's runs would be outside its ceiling.
        let tasks: Vec<_> =
            queue.all()?.into_iter().filter(|it| is_going && it.phase != Phase::Over).map(|it| it.id).collect();
        to_pause.retain(|run| !tasks.iter().any(|id| id == run.id()));
        this.runs.retain(|paused| !tasks.contains(&paused.run));
        this.queue |= is_going;
        let fleets: Vec<_> = repositories
            .iter()
            .flat_map(|it| Fleet::all(it).into_iter().map(move |fleet| (it, fleet)))
            .filter(|(_, fleet)| fleet.is_supervised())
            .collect();
        let paused = fleets
            .iter()
            .map(|(repository, fleet)| PausedFleet { repository: repository.root().into(), fleet: fleet.id().into() });
        this.fleets.extend(paused.filter(|paused| !this.fleets.contains(paused)).collect::<Vec<_>>());
        // Written first, so that whatever a crash leaves paused is still restored.
        files::save(&path(host), &this)?;
        this.loops.iter().try_for_each(|name| loops.set_aside(name).map(drop))?;
        fleets.iter().try_for_each(|(_, fleet)| fleet.pause().map(drop))?;
        queue.pause()?;
        for run in to_pause {
            run.control().pause().await?;
        }
        Ok(this)
    }

    /// Notes what is open, dirty and alive, and returns the runs to pause.
    async fn survey(&mut self, host: &Host, repositories: &[Repository], loops: &Loops) -> Result<Vec<Run>> {
        let live_loops: Vec<_> =
            loops.all().into_iter().filter(|it| !matches!(it.state, LoopState::Stopped(_))).map(|it| it.run).collect();
        let mut to_pause = Vec::new();
        (self.unfinished, self.dirty) = Default::default();
        for repository in repositories {
            let (root, mut paths) = (repository.root().to_owned(), repository.uncommitted().await?);
            paths.truncate(100);
            self.dirty.extend((!paths.is_empty()).then(|| DirtyTree { repository: root.clone(), paths }));
            for run in repository.runs().all() {
                let Ok((state, status)) = run.control().look().await else { continue };
                let is_loop = state.charter.loop_kind.is_some();
                let open = state.items.iter().filter(|item| item.status != ItemStatus::Done);
                let items: Vec<_> = if is_loop {
                    state.tasks.clone()
                } else {
                    open.map(|item| text::one_line(&item.text, 300)).collect()
                };
                let questions: Vec<_> = state.open_questions().map(|parked| parked.question.question.clone()).collect();
                if !(items.is_empty() && questions.is_empty()) && (!is_loop || live_loops.contains(&state.run)) {
                    self.unfinished.push(Unfinished {
                        repository: root.clone(),
                        run: state.run.clone(),
                        items,
                        questions,
                    });
                }
                // One that the owner is already halting is theirs to resume.
                if status.state == RunState::Running && state.halt.is_none() && state.kind == RunKind::Own {
                    self.runs.retain(|earlier| (&earlier.repository, &earlier.run) != (&root, &state.run));
                    self.runs.push(PausedRun { repository: root.clone(), run: state.run, records: state.records });
                    to_pause.push(run);
                }
            }
        }
        let is_here = |folder: &Path| repositories.iter().any(|repository| folder.starts_with(repository.root()));
        let others =
            platform::other_processes(host.helper.as_deref()).into_iter().filter(|(_, folder, _)| is_here(folder));
        self.processes =
            others.map(|(pid, _, command)| LiveProcess { pid, command: text::one_line(&command, 300) }).collect();
        Ok(to_pause)
    }

    /// The one that is waiting to be restored.
    pub fn read(host: &Host) -> Result<Self> {
        files::load(&path(host), Format::Checkpoint)?
            .ok_or_else(|| Error::usage("there is no checkpoint", "Take one first."))
    }

    /// The runs, fleets and loops that have not yet come to their safe point.
    pub async fn still_at_work(&self, host: &Host) -> Vec<String> {
        let loops = Loops::of(host.clone());
        let is_firing = |name: &&String| loops.scheduler().is_some() && loops.get(name).is_ok_and(|it| it.is_firing());
        let mut busy: Vec<_> = self.loops.iter().filter(is_firing).map(|name| format!("loop {name}")).collect();
        busy.extend((self.queue && Queue::of(host.clone()).is_worked()).then(|| "the queue".into()));
        for paused in &self.runs {
            if async { paused.records(host).await?.control().status().await }
                .await
                .is_ok_and(|status| status.state == RunState::Running)
            {
                busy.push(format!("run {}", paused.run));
            }
        }
        for paused in &self.fleets {
            if paused.records(host).await.is_ok_and(|fleet| fleet.is_supervised()) {
                busy.push(paused.fleet.clone());
            }
        }
        busy
    }

    /// Resumes what it paused, other than what the owner has since stopped, paused or resumed themselves, and returns
    /// what that was. `supervise` must start a supervisor. It is safe to repeat, and the checkpoint stays.
    pub async fn resume(
        &self,
        host: &Host,
        supervise: impl AsyncFn(Unattended<'_>) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (_lock, loops) = (Self::claim(host).await?, Loops::of(host.clone()));
        let mut outcomes = Vec::new();
        for name in self.loops.iter().filter(|name| loops.get(name).is_ok_and(|it| it.state == LoopState::Checkpointed))
        {
            outcomes.push(loops.resume(name, |_| Ok(())).await.map(|_| Some(format!("loop {name}"))));
        }
        for paused in &self.runs {
            outcomes.push(
                paused.resume(host, &supervise).await.map(|was_ours| was_ours.then(|| format!("run {}", paused.run))),
            );
        }
        for paused in &self.fleets {
            outcomes.push(paused.resume(host, &supervise).await.map(|was_ours| was_ours.then(|| paused.fleet.clone())));
        }
        let queue = Queue::of(host.clone());
        if self.queue && queue.is_worked() && queue.halt() == Some(Ending::Paused) {
            outcomes.push(Err(Error::usage("the queue is still finishing its cycles", "Restore again when it has.")));
        } else if self.queue && queue.halt().or(queue.shift()?.and_then(|shift| shift.ending)) == Some(Ending::Paused) {
            outcomes.push(queue.end_shift(None).map(|()| Some("the queue".into())));
        }
        // One that cannot be resumed does not hold up the others.
        outcomes.into_iter().filter_map(Result::transpose).collect()
    }

    /// Saves the note and the tasks in a file of their own, for when they cannot be shown whole. Returns its path.
    pub fn keep_handoff(&self, host: &Host) -> Result<PathBuf> {
        let handoff = serde_json::json!({ "note": self.note, "tasks": self.tasks }).to_string();
        let path = host.state_folder().join(format!("handoff-{}.json", &crate::base::text::digest(&handoff)[..8]));
        files::replace_durably(&path, handoff).map(|()| path)
    }

    /// Removes it, once all of it has been restored.
    pub fn discard(self, host: &Host) -> Result<()> {
        let is_unchanged = files::load(&path(host), Format::Checkpoint)?.as_ref() == Some(&self);
        if is_unchanged { files::remove(&path(host)) } else { Ok(()) }
    }

    async fn claim(host: &Host) -> Result<std::fs::File> {
        let claim = files::claim(&path(host).with_extension("lock")).await?;
        claim.ok_or_else(|| Error::usage("a checkpoint is being taken or restored", "Try again in a moment."))
    }
}

impl PausedRun {
    /// The run's records.
    pub async fn records(&self, host: &Host) -> Result<Run> {
        Repository::discover(&self.repository, host).await?.runs().find(Some(&self.run))
    }

    async fn resume(&self, host: &Host, supervise: &impl AsyncFn(Unattended<'_>) -> Result<()>) -> Result<bool> {
        let Ok(control) = self.records(host).await.map(|run| run.control()) else { return Ok(false) };
        let since: Vec<_> =
            control.records().await?.into_iter().skip(self.records as usize).map(|record| record.event).collect();
        let count = |wanted: Request| {
            since.iter().filter(|event| matches!(event, Event::Requested { request } if *request == wanted)).count()
        };
        let has_moved_on = count(Request::Stop) > 0 || count(Request::Pause) > 1;
        match control.status().await?.state {
            _ if has_moved_on => Ok(false),
            RunState::Running if control.unpause().await? => Ok(true),
            RunState::Running | RunState::Paused | RunState::Interrupted => {
                supervise(Unattended::Run(self)).await.map(|()| true)
            }
            _ => Ok(false),
        }
    }
}

impl PausedFleet {
    /// The fleet's records.
    pub async fn records(&self, host: &Host) -> Result<Fleet> {
        Fleet::find(&Repository::discover(&self.repository, host).await?, Some(&self.fleet))
    }

    async fn resume(&self, host: &Host, supervise: &impl AsyncFn(Unattended<'_>) -> Result<()>) -> Result<bool> {
        match self.records(host).await? {
            fleet if !fleet.is_set_aside() => Ok(false),
            fleet if fleet.is_supervised() => {
                Err(Error::usage(format!("{} is still finishing its cycles", self.fleet), "Restore again when it has."))
            }
            _ => supervise(Unattended::Fleet(self)).await.map(|()| true),
        }
    }
}
