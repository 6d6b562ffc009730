//! Works the queue: one more driver of the engine, with one budget for all of its runs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use takeover_core::queue::{Charge, Phase, Queue, Shift, Task};
use takeover_core::{
    Assignment, Brake, Ending, Engine, Error, Observer, Record, Result, Run, SharedBudget, Spend, State, Stopper,
    Timestamp,
};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::pull_requests::was_settled_by_hand;
use super::{Takeover, issues};
use crate::notify::Notice;

/// How often the owner's word and new tasks are looked for.
const TICK: Duration = Duration::from_millis(500);

/// How a shift ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShiftReport {
    /// Why. It is done if nothing more could be begun, and no task needs the owner.
    pub ending: Ending,
    /// What counts against its ceiling.
    pub spend: Spend,
}

/// The runs that are at work, and not only waiting on a pull request.
#[derive(Default)]
struct Slots {
    taken: Mutex<HashSet<String>>,
    /// Those that have been at work, and may have a question to ask or have answered.
    curious: Mutex<HashSet<String>>,
    changed: Notify,
}

impl Slots {
    fn set(&self, run: &str, is_taken: bool) {
        let has_changed = if is_taken { self.taken.lock().insert(run.into()) } else { self.taken.lock().remove(run) };
        if has_changed {
            self.curious.lock().insert(run.into());
            self.changed.notify_one();
        }
    }
}

impl Observer for Slots {
    fn recorded(&self, _: &Record, state: &State) {
        self.set(&state.run, state.ending.is_none() && !state.is_finished());
    }
}

/// What one look at a task came to.
enum Turn {
    /// It waits for another task, or for the owner.
    Held { needs_owner: bool, awaits_a_reply: bool },
    /// It has no more need of this shift.
    Over,
    /// Its run ended, and it should be looked at again.
    Worked,
    /// The queue's ceiling left it no room.
    Starved,
}

/// What the shift's tasks share.
#[derive(Clone)]
struct Crew {
    takeover: Takeover,
    shift: Arc<Shift>,
    budget: SharedBudget,
    slots: Arc<Slots>,
    /// The tasks that have had their run taken up, or failed to, in this process.
    tried: Arc<Mutex<HashSet<String>>>,
}

#[derive(Default)]
struct Roster {
    due: VecDeque<Task>,
    /// Each with whether it needs the owner, and whether a reply on its issue is awaited.
    held: HashMap<String, (Task, bool, bool)>,
    in_hand: HashMap<String, Task>,
    turns: JoinSet<(String, Turn)>,
    is_starved: bool,
}

impl Takeover {
    /// Works the [shift that is open](Queue::open_shift) until nothing more can be begun, or it is halted. It is safe to drop.
    pub async fn work_queue(&self) -> Result<ShiftReport> {
        let (queue, _lease) = (self.queue(), self.queue().lease().await?);
        let shift = queue
            .shift()?
            .filter(|shift| shift.ending.is_none())
            .ok_or_else(|| Error::usage("no shift is open", "Open one first."))?;
        let slots = Arc::new(Slots::default());
        let takeover = Self { stop: self.stop.child(), ..self.clone() }.observer(slots.clone());
        let crew = Crew {
            takeover,
            budget: SharedBudget::new(shift.budget()),
            shift: shift.into(),
            slots,
            tried: Arc::default(),
        };
        let failed = |error: Error| Ending::Failed {
            problem: error.to_string(),
            remedy: error.remedy().unwrap_or_default().into(),
        };
        let report = ShiftReport { ending: crew.work(&queue).await.unwrap_or_else(failed), spend: crew.budget.spent() };
        self.tell(Notice::of_shift(&report.ending, report.spend));
        queue.end_shift(Some(report.ending.clone())).map(|()| report)
    }

    /// For the scheduler, whose own end only interrupts the shift.
    pub(super) async fn work_detached(self) {
        if (Self { stop: Stopper::default(), ..self }).work_queue().await.is_err() {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}

impl Crew {
    async fn work(&self, queue: &Queue) -> Result<Ending> {
        let (stop, mut roster, mut edition, mut tended) =
            (&self.takeover.stop, Roster::default(), None, None::<Instant>);
        // Whether the held tasks have been looked at since the last run ended.
        let (mut halt, mut are_held_current) = (None, true);
        self.count_spend(queue).await?;
        loop {
            let late = self
                .shift
                .until
                .filter(|until| Timestamp::now() >= *until)
                .map(|until| Ending::Braked { brake: Brake::Until(until) });
            halt = late.or(queue.halt()).or(halt).or(stop.is_stopped().then_some(Ending::Stopped));
            halt.iter().filter(|halt| **halt != Ending::Paused).for_each(|_| stop.stop());
            let may_begin = halt.is_none() && !roster.is_starved;
            if may_begin && tended.is_none_or(|at| at.elapsed() >= self.shift.poll) {
                tended = Some(Instant::now());
                stop.within(Duration::ZERO, self.tend(&mut roster)).await.ok();
            }
            if edition.replace(queue.edition()) != edition {
                roster.held.clear();
                roster.due =
                    queue.all()?.into_iter().filter(|it| is_live(it) && !roster.in_hand.contains_key(&it.id)).collect();
            }
            while may_begin
                && self.slots.taken.lock().len() < self.shift.jobs
                && let Some(task) = roster.due.pop_front()
            {
                self.begin(task, &mut roster);
            }
            self.budget.share_among(self.slots.taken.lock().len());
            if roster.turns.is_empty() && may_begin && !std::mem::replace(&mut are_held_current, true) {
                roster.release(|_| true);
                continue;
            }
            let is_waiting =
                self.shift.watch.is_some() || roster.held.values().any(|(.., awaits_a_reply)| *awaits_a_reply);
            if roster.turns.is_empty() && !(may_begin && is_waiting) {
                return Ok(halt.unwrap_or_else(|| self.ending(&roster)));
            }
            tokio::select! {
                Some(turn) = roster.turns.join_next() => {
                    let (id, turn) = turn.map_err(|panic| Error::fault(panic, "Work the queue again."))?;
                    are_held_current &= !matches!(turn, Turn::Worked);
                    roster.note(&id, turn);
                }
                () = self.slots.changed.notified() => {}
                () = tokio::time::sleep(TICK) => {}
            }
        }
    }

    fn ending(&self, roster: &Roster) -> Ending {
        match self.shift.usd.get().filter(|_| roster.is_starved) {
            Some(ceiling) => Ending::Braked { brake: Brake::Usd(ceiling) },
            None if roster.held.values().any(|(_, needs_owner, _)| *needs_owner) => Ending::NeedsOwner,
            None => Ending::Done,
        }
    }

    /// What a dead process left in flight is booked first, or it could be spent twice.
    async fn count_spend(&self, queue: &Queue) -> Result<()> {
        for task in queue.all()? {
            let Some(charge) = task.charge.filter(|it| it.shift == self.shift.began) else { continue };
            let mut spent = Spend::reported(charge.after);
            if is_live(&task)
                && let Ok(run) = task.run(&self.takeover.host).await
                && let Ok(Some(state)) = run.state().await
            {
                spent = state.spend;
                if state.in_flight.is_some() && !run.journal().is_leased().await? {
                    let engine = self.engine(&task, &run, String::new()).await?;
                    engine.recover().await?;
                    spent = engine.state().spend;
                    self.slots.set(&task.id, false);
                }
            }
            self.budget.report(&task.id, spent);
            self.budget.disregard(charge.before);
        }
        Ok(())
    }

    /// Takes in new issues, exchanges questions and answers on old ones, and has the held tasks looked at again.
    async fn tend(&self, roster: &mut Roster) -> Result<()> {
        let (takeover, mut curious) = (&self.takeover, self.slots.curious.lock().clone());
        curious.extend(self.slots.taken.lock().iter().cloned());
        roster.release(|_| true);
        for task in roster.in_hand.values().filter(|it| it.issue.is_some() && curious.contains(&it.id)) {
            let Ok(run) = task.run(&takeover.host).await else { continue };
            self.correspond(task, &run).await;
            let is_settled = |state: State| state.is_finished() && state.open_questions().next().is_none();
            if run.state().await.ok().flatten().is_some_and(is_settled) {
                self.slots.curious.lock().remove(&task.id);
            }
        }
        let Some(watch) = &self.shift.watch else { return Ok(()) };
        let intake = async {
            let repository = takeover.repository(&watch.pattern.folder).await?;
            for task in takeover.tasks_for_label(&watch.pattern, &watch.label).await?.tasks {
                takeover.queue().add(task, &repository).await?;
            }
            Ok(())
        };
        match intake.await {
            Err(error @ (Error::Fault { .. } | Error::Usage { .. }))
                if self.tried.lock().insert(watch.label.clone() + " label") =>
            {
                takeover.tell(Some(Notice::of_task(&watch.pattern, &error)));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// It is tried again at the next poll.
    async fn correspond(&self, task: &Task, run: &Run) {
        if let Some(issue) = &task.issue
            && let Ok(tracker) = issues::tracker(run.repository(), &task.branch).await
        {
            issues::correspond(run, &issue.url, &*tracker).await.ok();
        }
    }

    fn begin(&self, task: Task, roster: &mut Roster) {
        self.slots.set(&task.id, true);
        roster.in_hand.insert(task.id.clone(), task.clone());
        let crew = self.clone();
        roster.turns.spawn(async move {
            let turn = crew.turn(&task.id).await.unwrap_or_else(|error| crew.fail(&task, &error));
            crew.slots.set(&task.id, false);
            (task.id, turn)
        });
    }

    fn fail(&self, task: &Task, error: &Error) -> Turn {
        if matches!(error, Error::Stopped | Error::CouldNotRun { .. }) {
            return Turn::Held { needs_owner: false, awaits_a_reply: true };
        }
        let fault = self.takeover.host.secrets().mask(&format!("{error}. {}", error.remedy().unwrap_or_default()));
        let Ok(_) = self.takeover.queue().update(&task.id, |task| task.fault = Some(fault)) else { return Turn::Over };
        self.tried.lock().insert(task.id.clone());
        self.takeover.tell(Some(Notice::of_task(task, error)));
        Turn::Held { needs_owner: true, awaits_a_reply: false }
    }

    async fn turn(&self, id: &str) -> Result<Turn> {
        let (queue, is_first_try) = (self.takeover.queue(), !self.tried.lock().contains(id));
        let (task, held) =
            (queue.get(id)?, |needs_owner, awaits_a_reply| Ok(Turn::Held { needs_owner, awaits_a_reply }));
        if task.fault.is_some() && !is_first_try {
            return held(true, false);
        }
        let run = task.run(&self.takeover.host).await?;
        if run.state().await?.is_some() {
            self.correspond(&task, &run).await;
        }
        let (start, before) = match run.state().await? {
            None if task.phase == Phase::Begun => {
                return queue.update(id, |task| task.phase = Phase::Over).map(|_| Turn::Over);
            }
            None => match self.takeover.starting_point(&task, run.repository()).await? {
                Some(start) => (start, Spend::default()),
                None if task.fault.is_some() => {
                    return queue.update(id, |task| task.fault = None).and(held(false, false));
                }
                None => return held(false, false),
            },
            Some(state) if state.is_finished() && state.following.is_none() && state.ending.is_some() => {
                return queue.update(id, |task| (task.phase, task.fault) = (Phase::Over, None)).map(|_| Turn::Over);
            }
            Some(_) if run.journal().is_leased().await? => return held(false, false),
            Some(state)
                if state.awaits_its_driver()
                    || (is_first_try && matches!(state.ending, Some(Ending::Failed { .. })))
                    || was_settled_by_hand(&run, &state).await.unwrap_or_default() =>
            {
                (String::new(), state.spend)
            }
            Some(state) => return held(true, task.issue.is_some() && state.ending == Some(Ending::NeedsOwner)),
        };
        if run.repository().runs().stop_file().exists() {
            return held(true, false);
        } else if self.shift.budget().is_reached_by(self.budget.spent()) {
            return Ok(Turn::Starved);
        }
        self.tried.lock().insert(id.into());
        self.run(&task, &run, start, before).await
    }

    async fn run(&self, task: &Task, run: &Run, start: String, before: Spend) -> Result<Turn> {
        let (queue, shift) = (self.takeover.queue(), self.shift.began);
        let charge = task.charge.filter(|it| it.shift == shift).unwrap_or_else(|| {
            self.budget.report(&task.id, before);
            self.budget.disregard(before.usd);
            Charge { shift, before: before.usd, after: before.usd }
        });
        let phase = if task.phase == Phase::Queued { Phase::Starting } else { task.phase };
        queue.update(&task.id, |task| (task.phase, task.fault, task.charge) = (phase, None, Some(charge)))?;
        let mut engine = self.engine(task, run, start).await?;
        queue.update(&task.id, |task| task.phase = Phase::Begun)?;
        let state = engine.control().state().await?;
        let ended = match state.following {
            Some(_) => self.takeover.follower(run, &state).await?.run(&mut engine).await,
            None => engine.run().await,
        };
        let state = engine.state();
        queue.update(&task.id, |task| task.charge = Some(Charge { after: state.spend.usd, ..charge }))?;
        match state.ending {
            None => ended.map(|_| Turn::Worked),
            Some(Ending::Braked { .. }) if state.awaits_its_driver() => Ok(Turn::Starved),
            Some(_) => Ok(Turn::Worked),
        }
    }

    async fn engine(&self, task: &Task, run: &Run, start: String) -> Result<Engine> {
        let (mut assignment, queue) =
            (Assignment::new(run.clone(), task.charter.clone(), task.settings.clone()), self.takeover.queue());
        (assignment.base, assignment.shared_budget) = (start, Some(self.budget.clone()));
        assignment.may_continue = Box::new(move || queue.halt().is_none());
        self.takeover.take_up_task(task, run, assignment).await
    }
}

impl Roster {
    /// Held tasks go before those that have not been looked at.
    fn release(&mut self, is_due: impl Fn(&Task) -> bool) {
        let mut released: Vec<_> =
            self.held.extract_if(|_, (task, ..)| is_due(task)).map(|(_, (task, ..))| task).collect();
        released.sort_by_key(|task| std::cmp::Reverse(task.added));
        released.into_iter().for_each(|task| self.due.push_front(task));
    }

    fn note(&mut self, id: &str, turn: Turn) {
        let Some(task) = self.in_hand.remove(id) else { return };
        match turn {
            Turn::Held { needs_owner, awaits_a_reply } => {
                drop(self.held.insert(id.into(), (task, needs_owner, awaits_a_reply)))
            }
            Turn::Over => self.release(|later| later.after.contains(&task.id)),
            Turn::Worked => self.due.push_front(task),
            Turn::Starved => self.is_starved = true,
        }
    }
}

fn is_live(task: &Task) -> bool {
    !matches!(task.phase, Phase::Over | Phase::Removed)
}
