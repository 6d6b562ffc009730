//! The supervisor's loop.

mod phases;
mod tamper_check;
mod upkeep;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::assessor::Assessor;
use crate::base::{Error, Result, Stopper, Timestamp};
use crate::model::{Commit, Ending, Event, Lease, State, Status, Wait};
use crate::runtime::{Authority, Context};
use crate::store::{Control, Recorder, Run};
use crate::system::GRACE;

/// How often the ledger is read for the owner's commands.
const POLL: Duration = Duration::from_millis(100);

/// Supervises one run. While it exists, no other supervisor can.
///
/// Dropping it, or a future of its, ends every process that it started. The run can then be resumed.
pub struct Engine {
    pub(super) context: Context,
    assessor: Assessor,
    authority: Box<dyn Authority>,
    run: Run,
    pub(super) keeps_awake: bool,
    pub(super) may_continue: Option<ContinueCheck>,
    /// What the refs were last set to: the run's tip, and the latest snapshot.
    published: tokio::sync::Mutex<Option<(Commit, Option<Commit>)>>,
    _lease: Lease,
}

/// Says whether a run that belongs to something larger may begin another invocation of its worker.
pub(crate) type ContinueCheck = Box<dyn Fn() -> bool + Send + Sync>;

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
        let (keeps_awake, may_continue, published) = Default::default();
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

    /// Does one cycle, or what is left of one that was cut short. It is safe to repeat at any time.
    pub async fn step(&mut self) -> Result<Step> {
        self.recorder().catch_up().await?;
        let State { ending: None, waiting, .. } = self.state() else { return Ok(Step::Ended(self.status().into())) };
        let context = self.context.child();
        let worked = match waiting {
            Some(wait) => match self.may_go_on() {
                Ok(()) if self.recorder().now() < wait.until => return Ok(Step::Wait(wait.until)),
                Ok(()) => self.watched_cycle(&context).await,
                halted => halted,
            },
            None => self.watched_cycle(&context).await,
        };
        match worked {
            Ok(()) => self.end(self.state().natural_ending()).await,
            // A stop also reaches git and others, whose errors then mean nothing.
            Err(_) if context.check_cancelled().is_err() => self.wait_or_end(Error::Stopped).await,
            Err(error) => self.wait_or_end(error).await,
        }
    }

    async fn cycle(&self, context: &Context) -> Result<()> {
        self.recover(context).await?;
        if self.state().natural_ending().is_some() {
            return self.doubt_a_ticked_plan(context).await;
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
        let (published, verified) = tokio::join!(self.publish(), self.verify(context));
        published.and(verified)?;
        self.rule(context).await?;
        tamper_check.check(context).await?;
        self.conclude(context).await
    }

    /// Runs a cycle while looking out for the owner's stop, the deadline, and ceilings that draw near.
    async fn watched_cycle(&self, context: &Context) -> Result<()> {
        let recorder = &context.resources.recorder;
        let mut is_over = false;
        let over = CancellationToken::new();
        let watch = async {
            while !is_over {
                is_over = tokio::time::timeout(POLL, over.cancelled()).await.is_ok();
                let (unsettled, now) = (context.unsettled(), recorder.now());
                let warn = |state: &State| {
                    Ok(state
                        .nearing(unsettled, now)
                        .filter(|_| state.next_item().is_some())
                        .map(|brake| Event::Nearing { brake }))
                };
                let is_broken = recorder.record_with(warn).await.is_err();
                if !is_over
                    && (is_broken
                        || recorder
                            .read(|state| state.halt == Some(Ending::Stopped) || state.out_of_time(now).is_some()))
                {
                    context.stop.stop();
                }
            }
        };
        let cycle = async {
            let _over = over.drop_guard_ref();
            self.cycle(context).await
        };
        tokio::join!(cycle, watch).0
    }

    /// Fails if the owner or the clock has called a halt.
    fn may_go_on(&self) -> Result<()> {
        let state = self.state();
        if self.context.stop.is_stopped()
            || state.halt.is_some()
            || self.may_continue.as_ref().is_some_and(|may_go_on| !may_go_on())
            || self.context.resources.workspace.repository.runs().stop_file().exists()
        {
            return Err(Error::Stopped);
        }
        state.out_of_time(self.recorder().now()).map_or(Ok(()), |brake| Err(Error::Braked(brake)))
    }

    fn check_brakes(&self) -> Result<()> {
        self.may_go_on()?;
        let state = self.state();
        if state.to_simplify.is_some() || state.is_simplifying() { Ok(()) } else { state.room_for_a_cycle() }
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
            Error::Stopped
                if state.halt.is_none() && self.context.resources.workspace.repository.runs().stop_file().exists() =>
            {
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
                self.end(Some(Ending::Failed { problem, remedy })).await.ok();
                return Err(fault);
            }
        };
        self.end(Some(ending)).await
    }

    async fn end(&self, ending: Option<Ending>) -> Result<Step> {
        let Some(ending) = ending else { return Ok(Step::Worked) };
        let grace = if ending == Ending::Stopped { GRACE } else { Duration::from_secs(60) };
        self.context.services.lock().await.stop(grace).await;
        // A pause can be taken back until the last moment.
        let if_still_so = |state: &State| {
            Ok((ending != Ending::Paused || state.halt.is_some()).then(|| Event::Ended(ending.clone())))
        };
        self.recorder().record_with(if_still_so).await?;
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

    /// The run's records on disk.
    pub fn records(&self) -> &Run {
        &self.run
    }

    /// The owner's commands for this run.
    pub fn control(&self) -> Control {
        Control::shared(self.recorder().ledger.clone()).with_files_in(self.run.folder())
    }

    /// A way to stop this run from another task.
    pub fn stopper(&self) -> Stopper {
        self.context.stop.clone()
    }

    fn recorder(&self) -> &Recorder {
        &self.context.resources.recorder
    }
}
