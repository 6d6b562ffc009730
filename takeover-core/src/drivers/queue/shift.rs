//! One spell of work on the queue: its terms, who has it, and how it ended.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Phase, Queue, Task};
use crate::base::{Error, Flag, Format, Result, Timestamp, Usd, files};
use crate::model::{Budget, Ending, Limit};

/// The terms on which the queue is worked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shift {
    format: u32,
    /// Spend counts from here.
    pub began: Timestamp,
    /// The ceiling on all tasks together.
    pub usd: Limit<Usd>,
    /// How many are worked on at once. One that waits on its pull request does not count.
    pub jobs: usize,
    /// When to stop.
    pub until: Option<Timestamp>,
    /// Issues to go on taking in.
    pub watch: Option<Watch>,
    /// The time between two looks at a forge's issues, or at what a task waits for.
    pub poll: Duration,
    /// The scheduler works it.
    pub is_detached: bool,
    /// Why it ended, if it has.
    pub ending: Option<Ending>,
}

/// A label, and the task that each issue with it becomes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    /// The label.
    pub label: String,
    /// All but the goal.
    pub pattern: Task,
}

/// Held by whoever works the shift.
pub struct ShiftLease {
    _lock: std::fs::File,
}

impl Shift {
    /// One job at a time, in the foreground, from now on.
    pub fn new(usd: impl Into<Limit<Usd>>) -> Self {
        let (format, began, poll) = (Format::Queue.number(), Timestamp::now(), Duration::from_secs(60));
        Self {
            format,
            began,
            usd: usd.into(),
            jobs: 1,
            until: None,
            watch: None,
            poll,
            is_detached: false,
            ending: None,
        }
    }

    /// Whether the next shift would carry on with its spend.
    pub fn is_unfinished(&self) -> bool {
        !matches!(self.ending, Some(Ending::Done | Ending::NeedsOwner))
    }

    /// Its ceiling.
    pub fn budget(&self) -> Budget {
        Budget { usd: self.usd.get(), tokens: None }
    }
}

impl Queue {
    /// The latest shift.
    pub fn shift(&self) -> Result<Option<Shift>> {
        files::load(&self.path("shift.json"), Format::Queue)
    }

    /// Sets the terms of the next shift. If the last was cut short, this carries on with its spend, unless `is_fresh`.
    pub async fn open_shift(&self, mut shift: Shift, is_fresh: bool) -> Result<Shift> {
        let _lease = self.lease().await?;

        if let Some(last) = self.shift()?.filter(|last| !is_fresh && last.is_unfinished()) {
            shift.began = last.began;
        }
        let is_spent = |it: &&Task| it.issue.is_none() && it.charge.is_none_or(|charge| charge.shift != shift.began);
        self.all()?
            .iter()
            .filter(|it| it.phase == Phase::Removed)
            .filter(is_spent)
            .try_for_each(|it| files::remove(&self.file_of(&it.id)))?;
        self.lower_flags()?;
        files::save(&self.path("shift.json"), &shift).map(|()| shift)
    }

    /// Records how the shift ended, or with `None`, that the scheduler is to carry on with it.
    pub fn end_shift(&self, ending: Option<Ending>) -> Result<()> {
        let Some(shift) = self.shift()? else { return Ok(()) };
        self.lower_flags()?;
        files::save(
            &self.path("shift.json"),
            &Shift { is_detached: shift.is_detached || ending.is_none(), ending, ..shift },
        )
    }

    /// Refuses if the queue is being worked.
    pub async fn lease(&self) -> Result<ShiftLease> {
        let lock = files::claim(&self.path("lease")).await?;
        let busy = || {
            Error::usage(
                "the queue is being worked already",
                "Tasks that you add join it. To end it: takeover queue stop",
            )
        };
        lock.map(|lock| ShiftLease { _lock: lock }).ok_or_else(busy)
    }

    /// Whether someone is working the queue.
    pub fn is_worked(&self) -> bool {
        files::is_claimed(&self.path("lease"))
    }

    /// The shift, if the scheduler is to work it.
    pub fn detached_shift(&self) -> Option<Shift> {
        self.shift().ok()?.filter(|shift| shift.is_detached && shift.ending.is_none())
    }

    fn flag(&self, ending: &Ending) -> Flag {
        Flag(self.path(if *ending == Ending::Paused { "pause" } else { "stop" }))
    }

    fn lower_flags(&self) -> Result<()> {
        [Ending::Stopped, Ending::Paused].iter().try_for_each(|ending| self.flag(ending).lower())
    }

    /// The ending that the owner has asked for.
    pub fn halt(&self) -> Option<Ending> {
        [Ending::Stopped, Ending::Paused].into_iter().find(|ending| self.flag(ending).is_raised())
    }

    /// Ends the shift when the cycles in progress have. Returns whether it was going.
    pub fn pause(&self) -> Result<bool> {
        self.call(&Ending::Paused)
    }

    /// Ends the shift now, and waits up to `patience` for that. Returns whether it was going. It works on a full disk.
    pub async fn stop(&self, patience: Duration) -> Result<bool> {
        let (was_going, began) = (self.call(&Ending::Stopped)?, Instant::now());
        while self.is_worked() {
            if began.elapsed() > patience {
                return Err(Error::fault(
                    "the queue was asked to stop, and has not yet",
                    "Look again in a moment. Killing it is safe.",
                ));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(was_going)
    }

    fn call(&self, ending: &Ending) -> Result<bool> {
        let is_going = self.is_worked() || self.detached_shift().is_some();
        if is_going { self.flag(ending).raise() } else { Ok(()) }.map(|()| is_going)
    }
}
