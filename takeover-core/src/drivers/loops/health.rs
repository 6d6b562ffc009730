//! What about a user's loops deserves a look.

use std::time::Duration;

use serde::Serialize;

use super::{Cadence, Errand, Loop, LoopState, Loops, Reading, Stops};
use crate::base::brief_duration;
use crate::model::LoopKind;

/// A prompt is paid for on every turn of every fire.
const LARGE_PROMPT: usize = 8 << 10;
const LONG_PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);
const OVERDUE: Duration = Duration::from_secs(120);
const LARGE_HISTORY: u64 = 1 << 20;

/// The kinds of [`Ailment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lint {
    /// A loop is active or the queue was left to it, and no scheduler is running.
    SchedulerDown,
    /// Its file cannot be read.
    Unreadable,
    /// A ceiling or a fault holds it up.
    Halted,
    /// Its project was moved or deleted.
    ProjectGone,
    /// Only its ceilings would end it.
    NoStopCondition,
    /// Its prompt is over 8 KB.
    OversizedPrompt,
    /// It has been paused for over a week.
    LongPaused,
    /// It was due over two minutes ago.
    Overdue,
    /// Its trigger cannot be looked for.
    FailingProbe,
    /// Its history is over 1 MB.
    HistoryDueForRotation,
}

/// Something that deserves a look.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ailment {
    /// The loop, unless it is about the scheduler.
    pub name: Option<String>,
    /// Its kind.
    pub lint: Lint,
    /// What was found.
    pub found: String,
}

impl Loops {
    /// Examines every loop, and the scheduler.
    pub fn health(&self) -> Vec<Ailment> {
        let is_down = self.scheduler().is_none()
            && (self.all().iter().any(Loop::needs_a_scheduler) || Errand::all(&self.host).contains(&Errand::Queue));
        let down = is_down.then(|| Ailment {
            name: None,
            lint: Lint::SchedulerDown,
            found: "the scheduler is down, so nothing fires".into(),
        });
        let ailments = self.names().into_iter().flat_map(|name| {
            let found = self
                .get(&name)
                .map_or_else(|error| vec![(Lint::Unreadable, error.to_string())], |it| self.examine(&it));
            found.into_iter().map(move |(lint, found)| Ailment { name: Some(name.clone()), lint, found })
        });
        down.into_iter().chain(ailments).collect()
    }

    fn examine(&self, it: &Loop) -> Vec<(Lint, String)> {
        let now = self.clock.now();
        let ends_by_itself = it.stops != Stops::default()
            || it.loop_kind == LoopKind::Task
            || it.settings.as_ref().is_some_and(|settings| settings.ceilings.until.is_some())
            || matches!(&it.cadence, Cadence::On { trigger, .. } if !trigger.can_recur());
        let history = self.path(&it.name, "jsonl").metadata().map_or(0, |file| file.len());
        let late = it.next_fire.map(|due| now.since(due)).filter(|late| *late > OVERDUE && !it.is_firing());
        let of_its_state = match (&it.state, &it.reading) {
            (LoopState::Stopped(_), _) => return Vec::new(),
            (LoopState::Halted(why), _) => Some((Lint::Halted, format!("it is halted: {why}"))),
            (LoopState::Active, Some(Reading::Broken(why))) => {
                Some((Lint::FailingProbe, format!("its trigger cannot be looked for: {why}")))
            }
            (LoopState::Active, _) => {
                late.map(|late| (Lint::Overdue, format!("it is overdue by {}", brief_duration(late))))
            }
            _ => (now.since(it.since) > LONG_PAUSE)
                .then(|| (Lint::LongPaused, format!("it has been paused since {}", it.since))),
        };
        let lints = [
            it.lost_project().map(|found| (Lint::ProjectGone, found)).or(of_its_state),
            (!ends_by_itself)
                .then(|| (Lint::NoStopCondition, "it has no stop condition, so it runs until a ceiling".into())),
            (it.prompt.len() > LARGE_PROMPT).then(|| {
                (
                    Lint::OversizedPrompt,
                    format!("its prompt is {} KB, which every fire pays for", it.prompt.len() >> 10),
                )
            }),
            (history > LARGE_HISTORY).then(|| {
                (Lint::HistoryDueForRotation, format!("its history is {} KB, and is due for rotation", history >> 10))
            }),
        ];
        lints.into_iter().flatten().collect()
    }
}
