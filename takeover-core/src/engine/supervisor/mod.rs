//! The supervisor's loop.

mod losses;
mod phases;
mod sequel;
mod storing;
mod tamper_check;
mod upkeep;

use std::time::Duration;

pub use sequel::Reopening;

use super::assessor::Assessor;
use crate::base::{Error, OrLog, Result, Stopper, Timestamp};
use crate::model::{Ending, Event, Lease, State, Status, Wait};
use crate::runtime::{Authority, Context};
use crate::store::{Control, Recorder, Run};
use crate::system::{GRACE, Positions};

/// How often the ledger is read for the owner's commands.
const POLL: Duration = Duration::from_millis(100);

/// How long a cycle gets after a stop, to book its spend and store its work. What it leaves, the next step picks up.
const LAST_WORK: Duration = Duration::from_secs(8);

/// Supervises one run. While it exists, no other supervisor can.
///
/// Dropping it, or a future of its, ends every process that it started. The run can then be resumed.
pub struct Engine {
    pub(super) context: Context,
    assessor: Assessor,
    authority: Box<dyn Authority>,
    run: Run,
    pub(super) keeps_awake: bool,
    pub(super) may_continue: ContinueCheck,
    /// What the refs were last set to.
    published: tokio::sync::Mutex<Option<Positions>>,
    _lease: Lease,
}

/// Says whether a run that belongs to something larger may begin another invocation of its worker.
pub type ContinueCheck = Box<dyn Fn() -> bool + Send + Sync>;

/// What [`Engine::step`] came to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// There is more to do.
    Worked,
    /// There is nothing to do until then. Stepping sooner is harmless, and notices a stop.
    Wait(Timestamp),
    /// The run is over, for now or for good.
    Ended(Box<Status>),
}

impl Engine {
    pub(super) fn new(
        context: Context,
        assessor: Assessor,
        authority: Box<dyn Authority>,
        run: Run,
        lease: Lease,
    ) -> Self {
        let (keeps_awake, may_continue, published) = (false, Box::new(|| true), Default::default());
        Self { context, assessor, authority, run, keeps_awake, may_continue, published, _lease: lease }
    }

    /// Steps until the run ends. A fault is recorded, and then returned as the error.
    pub async fn run(&mut self) -> Result<Status> {
        loop {
            match self.step().await? {
                Step::Worked => {}
                Step::Wait(_) => tokio::time::sleep(POLL).await,
                Step::Ended(status) => return Ok(*status),
            }
        }
    }

    /// Does one cycle, or what is left of one that was cut short. It is safe to drop at any moment, and to repeat.
    pub async fn step(&mut self) -> Result<Step> {
        match self.step_short_of_done().await? {
            Some(step) => Ok(step),
            None => self.end(Some(Ending::Done)).await,
        }
    }

    /// The same, but where the run would end as done, it stays open and this is `None`. The driver may then
    /// [revise](Self::revise) it, do something [meanwhile](Self::meanwhile), or [end](Self::end_with) it.
    pub async fn step_short_of_done(&mut self) -> Result<Option<Step>> {
        let (stepped, repository) = (self.advance().await, self.context.repository());
        // A late write of a record may have made the bare folders again.
        if stepped.is_ok() || repository.common_folder().join("HEAD").exists() {
            return stepped;
        }
        let what = if self.state().charter.loop_kind.is_some() { "loop" } else { "run" };
        Err(Error::fault(
            format!("the repository of run {} is gone from {}", self.run.id(), repository.root().display()),
            format!("If it was moved, resume the {what} there. Its work copy is kept."),
        ))
    }

    async fn advance(&mut self) -> Result<Option<Step>> {
        self.recorder().catch_up().await?;
        let State { ending: None, waiting, .. } = self.state() else {
            return Ok(Some(Step::Ended(self.status().into())));
        };
        let worked = match waiting.map(|wait| self.may_go_on().map(|()| wait.until)).transpose() {
            Ok(Some(until)) if self.recorder().now() < until => return Ok(Some(Step::Wait(until))),
            Ok(_) => self.watched_cycle().await,
            Err(halt) => Err(halt),
        };
        match worked.map(|()| self.state().natural_ending()) {
            Ok(Some(Ending::Done)) => Ok(None),
            ending => self.end_with(ending).await.map(Some),
        }
    }

    /// Ends the run, if there is an ending. An error becomes a wait or an ending, as it would in a cycle.
    pub async fn end_with(&self, outcome: Result<Option<Ending>>) -> Result<Step> {
        match outcome {
            Ok(ending) => self.end(ending).await,
            Err(error) => self.wait_or_end(error).await,
        }
    }

    async fn cycle(&self, context: &Context) -> Result<()> {
        self.pick_up(context).await?;
        if self.state().natural_ending().is_some() {
            return Ok(());
        }
        self.prepare(context).await?;
        let tamper_check = tamper_check::TamperCheck::around(context);
        if self.state().needs_an_invocation() {
            self.check_brakes()?;
            let order = self.next_order(context)?;
            let setback = self.work(order, context).await?;
            self.snapshot().await?;
            if let Some(setback) = setback {
                return self.publish().await.and(Err(setback));
            }
        }
        let (published, verified) = tokio::join!(self.beside_the_gates(), self.verify(context));
        published.and(verified)?;
        self.rule(context).await?;
        tamper_check.check(context).await?;
        self.conclude(context).await
    }

    /// Runs a cycle while looking out for the owner's stop, the deadline, and ceilings that draw near.
    async fn watched_cycle(&self) -> Result<()> {
        let (context, recorder, mut broken) = (&self.context.child(), self.recorder(), None);
        let watch_the_ledger = async {
            while broken.is_none() {
                tokio::time::sleep(POLL).await;
                broken = self.warn_of_ceilings().await.err();
            }
            context.stop.stop();
            std::future::pending().await
        };
        // This must not wait for a ledger that is slow.
        let watch_the_clock = async {
            while !recorder
                .read(|state| state.halt == Some(Ending::Stopped) || state.out_of_time(recorder.now()).is_some())
                && !self.run.stop_flag().is_raised()
            {
                tokio::time::sleep(POLL / 2).await;
            }
            context.stop.stop();
            std::future::pending().await
        };
        let worked = tokio::select! {
            biased;
            worked = context.stop.within(LAST_WORK, Box::pin(self.cycle(context))) => worked,
            never = watch_the_ledger => never,
            never = watch_the_clock => never,
        };
        // A stop also reaches git and others, whose errors then mean nothing.
        let worked = broken.map_or(worked.or_else(|error| context.check_cancelled().and(Err(error))), Err);
        worked.and(self.warn_of_ceilings().await)
    }

    /// This also takes in the owner's commands.
    async fn warn_of_ceilings(&self) -> Result<()> {
        let (unsettled, now) = (self.context.unsettled(), self.recorder().now());
        let shared = self.context.shared_budget.as_ref().and_then(|it| it.nearing(unsettled));
        let near = |state: &State| shared.or(state.nearing(unsettled, now).filter(|_| state.next_item().is_some()));
        self.recorder().record_with(|state| Ok(near(state).map(|brake| Event::Nearing { brake }))).await.map(drop)
    }

    /// Fails if the owner or the clock has called a halt.
    fn may_go_on(&self) -> Result<()> {
        let now = self.recorder().now();
        let (is_halted, brake) = self.recorder().read(|state| (state.halt.is_some(), state.out_of_time(now)));
        let is_stopped = self.context.stop.is_stopped() || self.run.stop_flag().is_raised();
        if is_stopped || is_halted || !(self.may_continue)() || self.run.has_stop_file() {
            return Err(Error::Stopped);
        }
        brake.map_or(Ok(()), |brake| Err(Error::Braked(brake)))
    }

    fn check_brakes(&self) -> Result<()> {
        self.may_go_on()?;
        let state = self.state();
        let is_no_cycle = state.to_simplify.is_some() || state.is_simplifying();
        if is_no_cycle { Ok(()) } else { state.room_for_a_cycle() }
    }

    /// Turns what cut a cycle short into a wait or an ending.
    async fn wait_or_end(&self, error: Error) -> Result<Step> {
        let (state, now) = (self.state(), self.recorder().now());
        let ending = match error {
            Error::CouldNotRun { reason, until } => match state.retry_at(until, now) {
                Ok(until) => {
                    return self
                        .recorder()
                        .record(Event::Waiting(Wait { until, reason }))
                        .await
                        .map(|()| Step::Wait(until));
                }
                Err(brake) => {
                    self.recorder()
                        .record(Event::Noted { notice: format!("Not waiting any longer: {reason}.") })
                        .await?;
                    Ending::Braked { brake }
                }
            },
            Error::Braked(brake) => Ending::Braked { brake },
            Error::Stopped if self.context.stop.is_stopped() => Ending::Stopped,
            Error::Stopped if state.halt.is_none() && self.run.has_stop_file() => {
                self.recorder()
                    .record(Event::Noted { notice: "The file .takeover/STOP is present. A resume removes it.".into() })
                    .await?;
                Ending::Stopped
            }
            Error::Stopped => {
                state.out_of_time(now).map(|brake| Ending::Braked { brake }).or(state.halt).unwrap_or(Ending::Stopped)
            }
            fault => {
                let (problem, remedy) = (fault.to_string(), fault.remedy().unwrap_or_default().into());
                // If the ledger is what broke, the first error is still the one to report.
                self.context.recover().await.or_log("booking spend");
                self.end(Some(Ending::Failed { problem, remedy })).await.or_log("recording a fault");
                return Err(fault);
            }
        };
        self.end(Some(ending)).await
    }

    async fn end(&self, ending: Option<Ending>) -> Result<Step> {
        let Some(ending) = ending else { return Ok(Step::Worked) };
        let grace = if ending == Ending::Stopped { GRACE } else { Duration::from_secs(60) };
        self.context.services.lock().await.stop(grace).await;
        // Until the last moment, a pause can be taken back, and an answer can come.
        let is_still_so = |state: &State| match ending {
            Ending::Paused => state.halt.is_some(),
            Ending::NeedsOwner => state.natural_ending().is_some(),
            _ => true,
        };
        self.recorder().record_with(|state| Ok(is_still_so(state).then(|| Event::Ended(ending.clone())))).await?;
        self.context.repository().runs().prepare().or_log("putting back what a clean removed");
        Ok(if self.state().ending.is_some() { Step::Ended(self.status().into()) } else { Step::Worked })
    }

    /// Where the run stands, in full.
    pub fn state(&self) -> State {
        self.recorder().read(State::clone)
    }

    /// Where the run stands, in summary.
    pub fn status(&self) -> Status {
        self.recorder().read(|state| state.status(true))
    }

    /// The run's records.
    pub fn records(&self) -> &Run {
        &self.run
    }

    /// The owner's commands for this run.
    pub fn control(&self) -> Control {
        self.run.control()
    }

    /// A way to stop this run from another task.
    pub fn stopper(&self) -> Stopper {
        self.context.stop.clone()
    }

    fn recorder(&self) -> &Recorder {
        &self.context.resources.recorder
    }
}
