//! A user's queue of tasks, in any of their repositories, and the shift in which they are worked under one ceiling.
//!
//! Each [`Task`] becomes an ordinary run, whose journal is the truth about its work and spend.

mod shift;
mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

pub use shift::{Shift, ShiftLease, Watch};
pub use task::{Charge, Issue, Phase, Task};

use crate::base::{Error, Format, Result, files};
use crate::store::Run;
use crate::system::{Host, Repository};

/// One user's queue. Any number of processes may use it at once.
#[derive(Clone)]
pub struct Queue {
    host: Host,
}

impl Queue {
    /// The one that is kept on this host.
    pub fn of(host: Host) -> Self {
        Self { host }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.host.scratch.join("queue").join(name)
    }

    fn file_of(&self, id: &str) -> PathBuf {
        self.path(&format!("tasks/{id}.json"))
    }

    fn lock(&self) -> Result<std::fs::File> {
        files::lock(&self.path("lock"))
    }

    /// Puts a task last, and gives it its id. That costs the same however long the queue is.
    pub async fn add(&self, mut task: Task, repository: &Repository) -> Result<Task> {
        task.after = task.after.iter().map(|name| self.get(name).map(|it| it.id)).collect::<Result<_>>()?;
        let (taken, _lock) = (repository.ids_in_use().await?, self.lock()?);
        let last =
            std::fs::read_to_string(self.path("last")).ok().and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
        let is_free = |id: &str| !taken.contains(id) && !self.file_of(id).exists();
        let number = (last + 1..u32::MAX).find(|number| is_free(&format!("task-{number}"))).unwrap_or_default();
        (task.id, task.rank) = (format!("task-{number}"), number.into());
        files::replace(&self.path("last"), number.to_string())?;
        files::save(&self.file_of(&task.id), &task).map(|()| task)
    }

    /// Every task, in order. Those that were removed are kept for as long as their spend counts or their issue might be
    /// taken again.
    pub fn all(&self) -> Result<Vec<Task>> {
        let paths = files::entries(&self.path("tasks"))
            .into_iter()
            .filter(|path| path.extension().is_some_and(|it| it == "json"));
        let mut all = paths
            .filter_map(|path| files::load::<Task>(&path, Format::Queue).transpose())
            .collect::<Result<Vec<_>>>()?;
        all.sort_by(|one, other| one.rank.total_cmp(&other.rank));
        Ok(all)
    }

    /// The task with this id or number.
    pub fn get(&self, name: &str) -> Result<Task> {
        let number = name.trim().to_lowercase().trim_start_matches("task-").parse::<u32>().ok();
        let task = number
            .map(|number| files::load::<Task>(&self.file_of(&format!("task-{number}")), Format::Queue))
            .transpose()?;
        task.flatten().filter(|task| task.phase != Phase::Removed).ok_or_else(|| {
            Error::usage(
                format!("there is no task `{}`", crate::base::text::one_line(name, 40)),
                "See `takeover queue list`.",
            )
        })
    }

    /// Changes a task as it is now.
    pub fn update(&self, name: &str, change: impl FnOnce(&mut Task)) -> Result<Task> {
        let (_lock, mut task) = (self.lock()?, self.get(name)?);
        change(&mut task);
        files::save(&self.file_of(&task.id), &task).map(|()| task)
    }

    /// Takes tasks off the queue, and returns their ids. A run that has begun stays, and must not be at work.
    pub async fn remove(&self, names: &[String]) -> Result<Vec<String>> {
        let tasks = names
            .iter()
            .map(|name| self.get(name).map(|it| (it.id.clone(), it)))
            .collect::<Result<BTreeMap<_, _>>>()?;
        for later in self.all()?.iter().filter(|it| it.phase == Phase::Queued && !tasks.contains_key(&it.id)) {
            if let Some(earlier) = later.after.iter().find(|id| tasks.contains_key(*id)) {
                return Err(Error::usage(
                    format!("{} comes after {earlier}", later.id),
                    "Nothing was removed. Name that one as well.",
                ));
            }
        }
        for task in tasks.values() {
            self.remove_one(task).await?;
        }
        Ok(tasks.into_keys().collect())
    }

    async fn remove_one(&self, task: &Task) -> Result<Task> {
        let _lease = match task.run(&self.host).await {
            Ok(run) if task.phase != Phase::Queued && run.folder().exists() => {
                self.charge_for(&run).await?;
                Some(run.idle_lease().await?)
            }
            _ => None,
        };
        let mut has_moved_on = false;
        let removed = self.update(&task.id, |now| {
            has_moved_on = now.phase != task.phase;
            now.phase = if has_moved_on { now.phase } else { Phase::Removed };
        })?;
        self.stir()?;
        if has_moved_on {
            Err(Error::usage(format!("{} has just begun", task.id), "Stop it first."))
        } else {
            Ok(removed)
        }
    }

    /// Before a task or its run goes, notes all that it has cost. A shift that was killed has not booked that.
    pub(crate) async fn charge_for(&self, run: &Run) -> Result<()> {
        if self.task_of(run).is_some_and(|task| task.phase != Phase::Over)
            && let Ok(status) = run.control().status().await
        {
            self.update(run.id(), |task| task.charge.iter_mut().for_each(|it| it.after = status.spend.usd))?;
        }
        Ok(())
    }

    /// The task that `run` is for, if it is for one.
    pub fn task_of(&self, run: &Run) -> Option<Task> {
        self.get(run.id()).ok().filter(|task| task.id == run.id() && task.repository == run.repository().root())
    }

    /// Moves a task to this place among those that have not begun, counting from 1.
    pub fn move_to(&self, name: &str, place: usize) -> Result<Task> {
        let task = self.get(name)?;
        let others = self.all()?.into_iter().filter(|it| it.phase == Phase::Queued && it.id != task.id);
        let ranks: Vec<_> = others.map(|it| it.rank).collect();
        let (before, after) = ranks.split_at(place.saturating_sub(1).min(ranks.len()));
        let rank = match (before.last(), after.first()) {
            (Some(before), after) => before.midpoint(*after.unwrap_or(&(before.floor() + 1.0))),
            (None, after) => after.map_or(task.rank, |after| after - 1.0),
        };
        self.update(name, |task| task.rank = rank).and_then(|task| self.stir().map(|()| task))
    }

    fn stir(&self) -> Result<()> {
        files::replace(&self.path("stirred"), "")
    }

    /// It differs once the owner has added, removed or moved a task.
    pub fn edition(&self) -> [Option<SystemTime>; 2] {
        let _lock = self.lock();
        ["last", "stirred"].map(|name| self.path(name).metadata().and_then(|file| file.modified()).ok())
    }
}
