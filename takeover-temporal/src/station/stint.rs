//! One stint: steps until the run has to wait, with the run stored after each.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use takeover::{Ceilings, Ending, Error, Result, State, Step, Stopper, Timestamp};
use tokio::sync::watch;

use super::desk::Desk;
use super::ear::Ear;
use super::keeper::Keeper;
use super::premises::Premises;
use super::summary::Censor;
use super::tenure::Tenure;
use crate::messages::{Mail, Next, Report, Stint};
use crate::standing::Phase;

/// The least time between two reports of progress.
const REPORTING: Duration = Duration::from_secs(1);
/// A run that waits is looked at this often at least, if it has a ceiling on time.
const LONGEST_WAIT: Duration = Duration::from_secs(900);
/// A wait with less than this to go could end during a look, which would then be work.
const NEARLY_OVER: Duration = Duration::from_secs(5);

struct Sitting<'a> {
    premises: &'a Premises,
    stint: &'a Stint,
    mail: &'a watch::Sender<Mail>,
    keeper: OnceLock<Arc<Keeper>>,
    recall: &'a Stopper,
    ear: Ear,
    is_resumed: AtomicBool,
    censor: Censor<'a>,
}

pub async fn serve(
    premises: &Premises,
    desk: &Desk,
    stint: &Stint,
    reports: &watch::Sender<Option<Report>>,
    recall: &Stopper,
) -> (Report, Next) {
    let censor = Censor { secrets: premises.takeover.host().secrets(), held_out: premises.bounds.held_out() };
    let (keeper, ear, is_resumed) = Default::default();
    let sitting = Sitting { premises, stint, mail: &desk.mail, keeper, recall, ear, is_resumed, censor };
    let attend = async {
        let mut held = desk.tenure.lock().await;
        let outcome = tokio::select! {
            biased;
            interrupted = sitting.interruption() => Err(interrupted),
            outcome = sitting.work(&mut held).boxed() => outcome,
        };
        sitting.wind_up(outcome, &mut held).boxed().await
    };
    tokio::select! {
        ended = attend => ended,
        never = sitting.keep_reporting(reports) => match never {},
    }
}

fn wait(until: Timestamp, ceilings: &Ceilings) -> Duration {
    let longest = if ceilings.until.is_some() || ceilings.time.is_some() { LONGEST_WAIT } else { Duration::MAX };
    until.since(Timestamp::now()).clamp(REPORTING, longest)
}

impl Sitting<'_> {
    fn has_stop(&self) -> bool {
        self.mail.borrow().has_stop()
    }

    fn is_lost(&self) -> bool {
        self.keeper.get().is_some_and(|keeper| keeper.lost.is_stopped())
    }

    /// Resolves when the stint must end where it is.
    async fn interruption(&self) -> Error {
        let mut mail = self.mail.subscribe();
        let lost = async {
            while self.keeper.get().is_none() {
                tokio::time::sleep(REPORTING / 10).await;
            }
            if let Some(keeper) = self.keeper.get() {
                keeper.lost.stopped().await;
            }
        };
        tokio::select! {
            () = self.recall.stopped() => {}
            () = self.premises.leaving.stopped() => {}
            _ = mail.wait_for(|mail| mail.turn > self.stint.mail.turn) => {}
            () = lost => {}
        }
        Error::Stopped
    }

    async fn work(&self, held: &mut Option<Tenure>) -> Result<Next> {
        let (Self { premises, stint, .. }, mut mail) = (self, self.mail.subscribe());
        let places = if stint.may_work { &premises.slots } else { &premises.lookouts };
        let _place = tokio::select! {
            place = places.acquire() => Some(place),
            _ = mail.wait_for(Mail::has_stop) => None,
        };
        let tenure = Tenure::take(held, premises, stint).await?;
        let tenure = held.insert(tenure);
        let keeper = self.keeper.get_or_init(|| tenure.keeper.clone());
        match (tenure.run.state().await?, &stint.job.resumption) {
            (None, _) if self.has_stop() => return Ok(Next::Over(Phase::Stopped, None)),
            (None, _) if !stint.may_work => return Ok(Next::Work),
            (None, _) => {
                tracing::info!("{}: it begins", stint.job.run);
                tenure.start(premises, &stint.job).await?
            }
            (Some(state), Some(changes)) => tenure.resume(premises, &stint.job, &state, changes.recipe()?).await?,
            (Some(_), None) => {}
        }
        if stint.job.resumption.is_some() {
            keeper.keep().await?;
            self.is_resumed.store(true, Ordering::Relaxed);
        }
        let listen = async {
            loop {
                // A word could give a look work in mid-step, so it hears only of a stop until the step is over.
                if mail.changed().await.is_ok() && (stint.may_work || self.has_stop()) {
                    self.hear(keeper).await?;
                }
            }
        };
        tokio::select! {
            next = self.steps(tenure).boxed() => next,
            failure = listen => failure,
        }
    }

    async fn hear(&self, keeper: &Keeper) -> Result<()> {
        let (words, Some(run)) = (self.mail.borrow().words.clone(), keeper.run()) else { return Ok(()) };
        self.ear.hear(&words, run).await
    }

    async fn steps(&self, tenure: &mut Tenure) -> Result<Next> {
        let (Self { premises, stint, .. }, control) = (self, tenure.run.control());
        loop {
            self.hear(&tenure.keeper).await?;
            if !self.has_stop() {
                tenure.resume_if_answered(premises, &stint.job, &control.state().await?).await?;
            }
            tenure.attach(premises, &stint.job, &control.state().await?).await?;
            let state = control.state().await?;
            if let Some(next) = self.instead_of_a_step(&state) {
                return Ok(next);
            }
            match tenure.step(premises, stint, &state).await? {
                Step::Wait(until) => return Ok(Next::Wait(wait(until, &state.settings.ceilings))),
                _ => tenure.keeper.keep().await?,
            }
        }
    }

    fn instead_of_a_step(&self, state: &State) -> Option<Next> {
        let is_waiting = state.waiting.as_ref().is_some_and(|wait| wait.until > Timestamp::now() + NEARLY_OVER);
        let has_work = !(state.is_finished() || is_waiting || self.has_stop());
        let over = |phase| Some(Next::Over(phase, None));
        match &state.ending {
            None if has_work && (!self.stint.may_work || self.mail.borrow().winds_up) => Some(Next::Work),
            None => None,
            Some(Ending::Done) => over(Phase::Done),
            Some(Ending::NeedsOwner) if !self.has_stop() => Some(Next::Owner),
            Some(Ending::Braked { .. }) => over(Phase::Braked),
            Some(Ending::Failed { .. }) => over(Phase::Failed),
            Some(_) => over(Phase::Stopped),
        }
    }

    /// Stores the run however the stint has ended, and keeps of it here only what will be needed again.
    async fn wind_up(&self, outcome: Result<Next>, held: &mut Option<Tenure>) -> (Report, Next) {
        let run = &self.stint.job.run;
        let stored = match held.as_ref().filter(|_| self.keeper.get().is_some() && !self.is_lost()) {
            Some(tenure) => {
                tenure.put_aside(outcome.is_err(), outcome.as_ref().is_ok_and(|it| *it == Next::Work)).await
            }
            None => Ok(()),
        };
        let next = match stored.and(outcome) {
            Ok(next) => next,
            Err(_) if self.is_lost() || self.premises.leaving.is_stopped() => Next::Move,
            Err(Error::Stopped) if self.recall.is_stopped() => Next::Work,
            Err(Error::Stopped) => Next::Outage("another host has claimed the run".into()),
            Err(Error::CouldNotRun { reason, .. }) => Next::Outage(self.censor.headline(&reason)),
            Err(error) => {
                tracing::warn!("{run}: {error}");
                Next::Over(Phase::Failed, Some(self.censor.problem(error)))
            }
        };
        let report = self.report().await;
        if matches!(next, Next::Over(..) | Next::Owner | Next::Move) {
            *held = None;
        }
        match &next {
            Next::Over(phase, _) => tracing::info!("{run}: {phase}"),
            Next::Owner => tracing::info!("{run}: {}", Phase::NeedsOwner),
            Next::Move => tracing::info!("{run}: it goes on elsewhere"),
            Next::Outage(reason) => tracing::warn!("{run}: {reason}"),
            Next::Work | Next::Wait(_) => {}
        }
        let has_nothing = held.is_none() && !self.premises.has_journal(run);
        if (self.is_lost() || has_nothing || matches!(next, Next::Over(Phase::Done, _)))
            && let Err(error) = self.premises.clear(run).await
        {
            tracing::warn!("{run}: its folder was not removed: {error}");
        }
        (report, next)
    }

    async fn report(&self) -> Report {
        let is_resumed = self.is_resumed.load(Ordering::Relaxed);
        // Whatever is heard by now is in the view.
        let (heard, mut view) = (self.ear.heard(), None);
        if let Some((keeper, run)) = self.keeper.get().filter(|_| !self.is_lost()).and_then(|it| Some((it, it.run()?)))
        {
            view = self.censor.view(run, keeper.kept().max(self.stint.kept)).await;
        }
        let heard = if self.is_lost() { Vec::new() } else { heard };
        let Premises { name, queue, .. } = self.premises;
        Report { turn: self.stint.mail.turn, host: name.clone(), queue: queue.clone(), heard, is_resumed, view }
    }

    /// Reports once the stint has lasted a moment, and then whenever the store or the ear has something new.
    async fn keep_reporting(&self, reports: &watch::Sender<Option<Report>>) -> Infallible {
        let mut reported = None;
        loop {
            tokio::time::sleep(REPORTING).await;
            let news = Some((self.keeper.get().map(|keeper| keeper.writes()), self.ear.heard()));
            if std::mem::replace(&mut reported, news.clone()) != news {
                reports.send_replace(Some(self.report().await));
            }
        }
    }
}
