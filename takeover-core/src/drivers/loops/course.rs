//! How a loop moves from one state to the next. Nothing here touches the world.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::cadence::LastFire;
use super::{Cadence, Entry, HistoryKind, Loop, LoopState, Reading};
use crate::base::{Brake, Error, Result, Timestamp, brief_duration, text};
use crate::model::{Ceilings, Claim, CycleResult, Ending, LoopKind, State};

/// How often one fire may be cut short by a fault or a crash before the loop halts.
const MISHAPS_TOLERATED: u32 = 3;
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_secs(60);
const RECENT_ENTRIES: usize = 5;

/// The scheduler's own notes on a loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Course {
    pub(super) firing: Option<Firing>,
    last: Option<LastFire>,
    failures_in_a_row: u32,
    unchanged_in_a_row: u32,
    /// The occurrence of its trigger that it has already answered.
    seen: Option<String>,
    /// What the trigger saw, until a fire takes it.
    cause: String,
    pub(super) entries: u64,
}

/// A fire that has begun and is not concluded. If it is cut short, the same fire is taken up again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Firing {
    pub(super) cause: String,
    began: Timestamp,
    /// A scheduler has it in hand, or died with it in hand.
    is_live: bool,
    mishaps: u32,
    not_before: Timestamp,
}

/// The present, and the time zone that it is read in.
pub(super) struct Moment {
    pub(super) now: Timestamp,
    pub(super) zone: TimeZone,
}

/// Where an attempt at a fire left the loop's run.
pub(super) struct Attempt {
    pub(super) state: State,
    /// Whether its success command passed, unless a fault cut it short.
    pub(super) has_succeeded: Result<bool>,
    /// The owner halted the run itself, or put down the stop file.
    pub(super) was_called_off: bool,
}

impl Loop {
    /// Whether a fire is in progress, or was when its scheduler died.
    pub fn is_firing(&self) -> bool {
        self.course.firing.as_ref().is_some_and(|firing| firing.is_live)
    }

    /// Whether a scheduler has anything to do for it.
    pub fn needs_a_scheduler(&self) -> bool {
        self.state == LoopState::Active || self.is_firing()
    }

    /// Whether its latest fire failed or was refused, or it has a task that is not verified.
    pub fn has_fallen_short(&self) -> bool {
        self.course.failures_in_a_row > 0 || (self.loop_kind == LoopKind::Task && self.verified_commit.is_none())
    }

    pub(super) fn was_idle(&self) -> bool {
        self.course.last.is_some_and(|last| last.idle_in_a_row > 0)
    }

    pub(super) fn log(&mut self, change: HistoryKind, detail: impl Into<String>, now: Timestamp) {
        self.course.entries += 1;
        self.recent.push(Entry { seq: self.course.entries, at: now, change, detail: detail.into() });
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_ENTRIES));
    }

    pub(super) fn enter(&mut self, state: LoopState, now: Timestamp) {
        if self.state == state || matches!(self.state, LoopState::Stopped(_)) {
            return;
        }
        match &state {
            LoopState::Active => self.log(HistoryKind::Resumed, "", now),
            LoopState::Paused => self.log(HistoryKind::Paused, "", now),
            LoopState::Checkpointed => self.log(HistoryKind::Paused, "for a checkpoint", now),
            LoopState::Halted(why) => self.log(HistoryKind::Halted, why, now),
            LoopState::Stopped(why) => self.log(HistoryKind::Stopped, why, now),
        }
        (self.state, self.since, self.brake) = (state, now, None);
    }

    pub(super) fn ceilings(&self) -> Option<Ceilings> {
        self.settings.as_ref().map(|settings| settings.ceilings)
    }

    /// Refuses to change a task under a fire, which could end the loop as verified for what it was before.
    pub(super) fn check_change(&self, wanted: &Self) -> Result<()> {
        // New ceilings cut the fire short, and it goes on with all that is new.
        let has_new_terms = wanted.settings != self.settings && wanted.ceilings() == self.ceilings();
        let is_unseen =
            (self.course.firing.is_some() && wanted.prompt != self.prompt) || (self.is_firing() && has_new_terms);
        if self.loop_kind == LoopKind::Task && is_unseen {
            return Err(Error::usage(
                format!("the loop `{}` is in a fire, which may finish its task without this change", self.name),
                format!("Try again after that, or add to the task now: takeover steer --run {} \"TEXT\"", self.run),
            ));
        }
        Ok(())
    }

    fn ceilings_reached(&self) -> impl Iterator<Item = Brake> {
        let ceilings = self.ceilings();
        let time = ceilings.and_then(|it| it.time).map(Brake::Time).filter(|brake| self.brake == Some(*brake));
        let usd = ceilings.and_then(|it| it.usd.get()).filter(|usd| self.spend.usd >= *usd);
        let cycles = ceilings.and_then(|it| it.cycles.get()).filter(|cycles| self.fires >= *cycles);
        let tokens = ceilings.and_then(|it| it.tokens).filter(|tokens| self.spend.tokens >= *tokens);
        [usd.map(Brake::Usd), cycles.map(Brake::Cycles), tokens.map(Brake::Tokens), time].into_iter().flatten()
    }

    pub(super) fn past_deadline(&self, now: Timestamp) -> Option<Brake> {
        self.settings.as_ref()?.ceilings.until.filter(|deadline| now >= *deadline).map(Brake::Until)
    }

    /// The command that lets it go on, with as much again of each ceiling that it has reached.
    pub fn command_to_resume(&self) -> String {
        let raised = self.ceilings_reached().map(|brake| match brake {
            Brake::Usd(usd) => format!(" --max-usd {}", (self.spend.usd + usd).as_f64().ceil()),
            Brake::Tokens(tokens) => format!(" --max-tokens {}", tokens.saturating_add(self.spend.tokens)),
            Brake::Time(time) => format!(" --max-time {}", brief_duration(time.saturating_mul(2))),
            _ => format!(" --max-cycles {}", self.fires.saturating_mul(2)),
        });
        format!("takeover loop resume {}{}", self.name, String::from_iter(raised))
    }

    pub(super) fn activate(&mut self, moment: &Moment) -> Result<()> {
        if let LoopState::Stopped(why) = &self.state {
            return Err(Error::usage(format!("the loop `{}` is over: {why}", self.name), "Add it again."));
        }
        if self.settings.is_none() {
            let remedy = "Give both, such as --max-usd 10 --max-cycles 100.";
            return Err(Error::usage(format!("the loop `{}` needs ceilings on money and cycles", self.name), remedy));
        }
        if let Some(brake) = self.ceilings_reached().next() {
            return Err(Error::usage(
                format!("the loop `{}` cannot go on: {brake}", self.name),
                format!("Raise it: {}", self.command_to_resume()),
            ));
        }
        // It would stop for good at the scheduler's next look.
        if let Some(brake) = self.past_deadline(moment.now) {
            return Err(Error::usage(
                format!("the loop `{}` cannot go on: {brake}", self.name),
                format!("Give a later one with --until, or end it: takeover loop stop {}", self.name),
            ));
        }
        if self.state != LoopState::Active {
            self.enter(LoopState::Active, moment.now);
            self.course.firing.iter_mut().for_each(|firing| (firing.mishaps, firing.not_before) = Default::default());
            self.reschedule(moment);
        }
        Ok(())
    }

    /// An event that no fire has answered stays due.
    pub(super) fn reschedule(&mut self, Moment { now, zone }: &Moment) {
        let unanswered = (!self.course.cause.is_empty()).then_some(*now);
        self.next_fire = unanswered.or(self.cadence.on_starting(self.course.last.as_ref(), *now, zone));
    }

    pub(super) fn change_cadence(&mut self, moment: &Moment) {
        (self.reading, self.course.seen, self.course.cause) = Default::default();
        self.reschedule(moment);
    }

    /// Makes it due on the edge: when its trigger is met, and was not before.
    pub(super) fn observe(&mut self, reading: Reading, now: Timestamp) {
        match (&reading, matches!(self.reading, Some(Reading::Broken(_)))) {
            (Reading::Broken(why), false) => self.log(HistoryKind::Probe, format!("broken: {why}"), now),
            (Reading::NotYet | Reading::Met { .. }, true) => self.log(HistoryKind::Probe, "working again", now),
            _ => {}
        }
        match &reading {
            Reading::NotYet => self.course.seen = None,
            Reading::Met { key, .. }
                if self.course.seen.as_ref() == Some(key) && matches!(self.reading, Some(Reading::Met { .. })) =>
            {
                return;
            }
            Reading::Met { key, detail } if self.course.seen.as_ref() != Some(key) => {
                (self.course.seen, self.course.cause) = (Some(key.clone()), detail.clone());
                self.next_fire.get_or_insert(now);
            }
            Reading::Met { .. } | Reading::Broken(_) => {}
        }
        self.reading = Some(reading);
    }

    /// Whether [`begin`](Self::begin) would give the scheduler something to do. No fire of it may be in hand.
    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        let due = self.course.firing.as_ref().map(|firing| firing.not_before).or(self.next_fire);
        self.is_firing() || (self.state == LoopState::Active && due.is_some_and(|due| due <= now))
    }

    /// Takes a fire in hand. For a loop that is not active, that only books and stores what a dead scheduler left.
    pub(super) fn begin(&mut self, now: Timestamp) -> bool {
        if !self.is_due(now) {
            return false;
        }
        if self.is_firing() && self.note_mishap("the scheduler died", now) > MISHAPS_TOLERATED + 1 {
            // Even tidying up after it is fatal.
            self.course.firing.iter_mut().for_each(|firing| firing.is_live = false);
            return false;
        }
        if self.course.firing.is_none() {
            self.course.firing = Some(Firing { cause: std::mem::take(&mut self.course.cause), ..Firing::default() });
            self.next_fire = None;
        }
        // Fires that fell while this one was held up merge into it.
        self.course.firing.iter_mut().for_each(|firing| (firing.is_live, firing.began) = (true, now));
        true
    }

    /// Returns how many this fire has had.
    fn note_mishap(&mut self, what: &str, now: Timestamp) -> u32 {
        let firing = self.course.firing.get_or_insert_default();
        firing.mishaps += 1;
        let mishaps = firing.mishaps;
        self.log(HistoryKind::Interrupted, format!("fire {}: {what}", self.fires + 1), now);
        if mishaps == MISHAPS_TOLERATED {
            self.enter(
                LoopState::Halted(format!("one fire was cut short {mishaps} times, most lately because {what}")),
                now,
            );
        }
        mishaps
    }

    /// Puts the fire down.
    pub(super) fn finish(&mut self, attempt: &Result<Attempt>, moment: &Moment) {
        let now = moment.now;
        self.course.firing.iter_mut().for_each(|firing| firing.is_live = false);
        let Attempt { state, has_succeeded, was_called_off } = match attempt {
            Ok(attempt) => attempt,
            Err(error) => return self.stumble(error, now),
        };
        (self.spend, self.verified_commit) = (state.spend, state.verified_commit.clone());
        self.has_unverified_work = state.task.as_ref().is_some_and(|task| task.has_work);
        let has_succeeded = match has_succeeded {
            Ok(has_succeeded) => has_succeeded,
            Err(error) => return self.stumble(error, now),
        };
        let concluded = state.last_turn.as_ref().filter(|_| state.fires > self.fires && state.fire.is_none());
        concluded.into_iter().for_each(|turn| self.count(turn, state, moment));

        let succeeded = has_succeeded.then(|| "its success command passed".into());
        let brake = match (&state.ending, state.room_for_a_cycle()) {
            (&Some(Ending::Braked { brake }), _) | (_, Err(Error::Braked(brake))) => Some(brake),
            _ => None,
        };
        // Each fire would pay to be refused again.
        let barred = concluded.and_then(|turn| turn.barred.clone()).filter(|_| self.course.failures_in_a_row > 1);
        match (succeeded.or_else(|| self.reason_to_stop(concluded?, state)), brake) {
            (Some(why), _) => self.enter(LoopState::Stopped(why), now),
            (None, Some(brake @ Brake::Until(_))) => self.enter(LoopState::Stopped(brake.to_string()), now),
            (None, Some(brake)) => {
                self.enter(LoopState::Halted(brake.to_string()), now);
                self.brake = Some(brake);
            }
            (None, None) if barred.is_some() => {
                barred.into_iter().for_each(|why| self.enter(LoopState::Halted(why), now))
            }
            (None, None) if *was_called_off && self.state == LoopState::Active => self.enter(LoopState::Paused, now),
            (None, None) => {}
        }
    }

    /// Trying again cannot cure a mistake in the settings.
    fn stumble(&mut self, error: &Error, now: Timestamp) {
        let why = format!("{error}. {}", error.remedy().unwrap_or_default()).trim_end().to_owned();
        if matches!(error, Error::Usage { .. }) {
            return self.enter(LoopState::Halted(why), now);
        }
        self.note_mishap(&why, now);
        self.course.firing.iter_mut().for_each(|firing| firing.not_before = now + PAUSE_AFTER_A_FAULT);
    }

    fn count(&mut self, turn: &CycleResult, state: &State, Moment { now, zone }: &Moment) {
        let course = &mut self.course;
        let in_a_row = |holds: bool, so_far: u32| if holds { so_far + 1 } else { 0 };
        let loop_report = turn.loop_report.clone().unwrap_or_default();
        let last = LastFire {
            began: course.firing.take().map_or(*now, |firing| firing.began),
            ended: *now,
            idle_in_a_row: in_a_row(turn.is_idle(), course.last.map_or(0, |last| last.idle_in_a_row)),
            asked_delay: loop_report.next_delay_seconds.map(Duration::from_secs),
        };
        course.failures_in_a_row = in_a_row(turn.fell_short(), course.failures_in_a_row);
        course.unchanged_in_a_row = in_a_row(!turn.changed, course.unchanged_in_a_row);
        (course.last, self.fires) = (Some(last), state.fires);
        self.next_fire = self.cadence.after(&last, zone).or(self.next_fire);
        if !turn.is_idle() {
            let summary = turn.report.as_ref().map(|report| report.summary.clone()).unwrap_or_else(|| turn.claimed());
            let said =
                text::one_line(if loop_report.news.trim().is_empty() { &summary } else { &loop_report.news }, 1000);
            let verdict = match &turn.assessment {
                Some(assessment) if assessment.accepts() => "verified".into(),
                Some(assessment) if assessment.obstacles().next().is_some() => turn.verified(),
                _ if turn.changed => "unverified".into(),
                _ => "no change".into(),
            };
            self.log(HistoryKind::Fired, format!("fire {}, {}, {verdict}: {said}", self.fires, turn.spend), *now);
        }
    }

    fn reason_to_stop(&self, turn: &CycleResult, state: &State) -> Option<String> {
        let reached = |limit: Option<u32>, count: u32| limit.filter(|limit| count >= *limit);
        let is_out_of_work = turn.claim() == Some(Claim::Done) && !turn.fell_short() && state.tasks.is_empty();
        let is_spent = matches!(&self.cadence, Cadence::On { trigger, .. } if !trigger.can_recur());
        let reasons = [
            (state.ending == Some(Ending::Done)).then(|| "its task is verified".into()),
            (self.stops.when_done && is_out_of_work && self.loop_kind == LoopKind::Duty)
                .then(|| "no work is left".into()),
            reached(self.stops.count, self.fires).map(|count| format!("its count of {count} is reached")),
            reached(self.stops.failures, self.course.failures_in_a_row)
                .map(|count| format!("its limit on failures in a row, {count}, is reached")),
            reached(self.stops.unchanged, self.course.unchanged_in_a_row)
                .map(|count| format!("its limit on fires with no change, {count}, is reached")),
            is_spent.then(|| "its event cannot happen again".into()),
        ];
        reasons.into_iter().flatten().next()
    }
}
