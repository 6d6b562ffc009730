//! The workflow of one run. It decides only where and when a host works; the run's journal is the truth about the rest.

use std::pin::pin;
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use takeover::{Ending, Error, Request};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, SignalWorkflowOptions, SyncWorkflowContext,
    TimeoutType, TimerOptions, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext, WorkflowContextView,
    WorkflowResult,
};

use super::batch::BatchWorkflow;
use super::course::Course;
use crate::activities::Activities;
use crate::messages::{Need, Next, Report, Share, Statement};
use crate::standing::{Phase, Standing};

/// Heartbeats tell whether a stint is alive, and the run's own ceilings end it.
const LONGEST_STINT: Duration = Duration::from_secs(365 * 86_400);
const LONGEST_POST: Duration = Duration::from_secs(5);

type Context = WorkflowContext<RunWorkflow>;

#[workflow]
pub struct RunWorkflow {
    course: Course,
    /// The turn of the stint in hand.
    turn: Option<u64>,
}

#[workflow_methods]
impl RunWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, course: Course) -> Self {
        Self { course, turn: None }
    }

    #[run(name = "takeover-run")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<Course> {
        let ctx = &*ctx;
        // A cancellation from Temporal's own tools is a stop, so that the run ends in good order.
        let stop_on_cancellation = async {
            ctx.cancelled().await;
            ctx.state_mut(|it| it.course.take_word("cancellation".into(), Request::Stop));
            std::future::pending().await
        };
        select! {
            ended = see_through(ctx).fuse() => ended,
            never = stop_on_cancellation.fuse() => never,
        }
    }

    #[signal]
    pub fn word(&mut self, _: &mut SyncWorkflowContext<Self>, word: (String, Request)) {
        self.course.take_word(word.0, word.1);
    }

    #[signal]
    pub fn report(&mut self, ctx: &mut SyncWorkflowContext<Self>, report: Report) {
        if self.turn == Some(report.turn) {
            self.course.take_report(report);
            let mail = &mut self.course.mail;
            if ctx.continue_as_new_suggested() && !mail.winds_up {
                (mail.winds_up, mail.edition) = (true, mail.edition + 1);
            }
        }
    }

    #[signal]
    pub fn grant(&mut self, _: &mut SyncWorkflowContext<Self>, share: Share) {
        self.course.share = Some(share);
    }

    #[query]
    pub fn status(&self, _: &WorkflowContextView) -> Standing {
        self.course.standing.clone()
    }
}

async fn see_through(ctx: &Context) -> WorkflowResult<Course> {
    loop {
        match ctx.state(|it| it.course.next.clone()) {
            Next::Work | Next::Move => work(ctx).await,
            Next::Wait(Duration::ZERO) => stint(ctx, false).await,
            Next::Wait(time) => rest(ctx, Some(time), |course| !course.mail.words.is_empty()).await,
            Next::Owner => rest(ctx, None, |course| !course.mail.words.is_empty()).await,
            Next::Outage(reason) => match ctx.state_mut(|it| it.course.retry_pause()) {
                _ if ctx.state(|it| it.course.mail.has_stop()) => end_as_stopped(ctx),
                Some(pause) => rest(ctx, Some(pause), |course| course.mail.has_stop()).await,
                None => ctx.state_mut(|it| it.course.end(Phase::Braked, &format!("not waiting any longer: {reason}"))),
            },
            Next::Over(phase, problem) => {
                state_to_batch(ctx, Need::NothingMore).await;
                ctx.state_mut(|it| it.course.close(phase, problem));
                return Ok(ctx.state(|it| it.course.clone()));
            }
        }
        if ctx.continue_as_new_suggested() {
            ctx.continue_as_new(ctx.state(|it| it.course.clone()), Default::default())?;
        }
    }
}

async fn work(ctx: &Context) {
    if let (Some(batch), None, ceiling) =
        ctx.state(|it| (it.course.job.batch.clone(), it.course.share, it.course.job.ceiling))
    {
        if !state_to_batch(ctx, Need::Share(ceiling)).await {
            let error = Error::fault(format!("the workflow of its batch, {batch}, is closed"), "Resume the run.");
            return ctx.state_mut(|it| it.course.next = Next::Over(Phase::Failed, Some(error.into())));
        }
        ctx.state_mut(|it| it.course.standing.reason = Some("it waits for its share of the batch's ceiling".into()));
        until(ctx, |course| course.share.is_some() || course.mail.has_stop()).await;
        ctx.state_mut(|it| it.course.standing.reason = None);
    }
    match ctx.state(|it| (it.course.mail.has_stop(), it.course.was_taken, it.course.brake_of_the_batch())) {
        (true, false, _) => end_as_stopped(ctx),
        (false, false, Some(brake)) => ctx.state_mut(|it| it.course.end(Phase::Braked, &brake)),
        (has_stop, ..) => stint(ctx, !has_stop).await,
    }
}

/// Waits with no slot and no share, and then has a host look at the run.
async fn rest(ctx: &Context, time: Option<Duration>, is_woken: impl Fn(&Course) -> bool) {
    if ctx.state(|it| it.course.share.is_some() && !it.course.is_in_doubt) {
        state_to_batch(ctx, Need::NothingNow).await;
    }
    if let Some(duration) = time {
        let alarm = WorkflowCancellationToken::new();
        select! {
            () = until(ctx, is_woken).fuse() => alarm.cancel(),
            _ = ctx.timer(TimerOptions::builder(duration).cancellation_token(alarm.clone()).build()) => {}
        }
    } else {
        until(ctx, is_woken).await;
    }
    stint(ctx, false).await;
}

/// Gives the run to its host, or else to any, and passes on what the owner says meanwhile.
async fn stint(ctx: &Context, may_work: bool) {
    let now = ctx.workflow_time().and_then(|now| now.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let stint = ctx.state_mut(|it| it.course.begin_stint(may_work, now.as_millis() as u64));
    ctx.state_mut(|it| it.turn = Some(stint.mail.turn));
    let (queue, patience, recall) =
        (ctx.state(|it| it.course.queue.clone()), stint.job.patience, WorkflowCancellationToken::new());
    let (is_last_try, mut posted) = (stint.mail.has_stop() && queue.is_none(), stint.mail.edition);
    let options = ActivityOptions::with_start_to_close_timeout(LONGEST_STINT)
        .heartbeat_timeout(patience)
        .maybe_schedule_to_start_timeout((queue.is_some() || is_last_try).then_some(patience))
        .maybe_task_queue(queue.clone())
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(recall.clone())
        .do_not_eagerly_execute(true);
    let mut activity = pin!(ctx.execute_activity(Activities::stint, stint, options.build()));
    let outcome = loop {
        // A stop does not wait in line for a slot.
        let may_recall = queue.is_none() && !is_last_try && !recall.is_cancelled();
        let has_news = |course: &Course| match course.is_at_work {
            true => course.mail.edition != posted,
            false => may_recall && course.mail.has_stop(),
        };
        select! {
            outcome = activity => break outcome,
            () = until(ctx, has_news).fuse() => {}
        }
        match ctx.state(|it| it.course.is_at_work) {
            true => posted = post(ctx).await.unwrap_or(posted),
            false => recall.cancel(),
        }
    };
    ctx.state_mut(|it| it.turn = None);
    match outcome {
        Ok((report, next)) => ctx.state_mut(|it| it.course.end_stint(report, next)),
        Err(ActivityExecutionError::Cancelled(_)) => ctx.state_mut(|it| it.course.next = Next::Work),
        Err(_) if is_last_try => end_as_stopped(ctx),
        Err(error) => ctx.state_mut(|it| match error.as_timeout() {
            Some(timeout) => {
                it.course.lose_stint(timeout.timeout_type() != TimeoutType::ScheduleToStart);
                it.course.next = if may_work { Next::Work } else { Next::Wait(Duration::ZERO) };
            }
            None => {
                it.course.lose_stint(true);
                it.course.next = Next::Outage(format!("its host failed: {error}"));
            }
        }),
    }
}

/// Returns the edition of the mail that the host now has.
async fn post(ctx: &Context) -> Option<u64> {
    let (mail, queue) = ctx.state(|it| (it.course.mail.clone(), it.course.queue.clone()));
    let options = ActivityOptions::with_schedule_to_close_timeout(LONGEST_POST)
        .maybe_task_queue(queue)
        .cancellation_token(WorkflowCancellationToken::new());
    let edition = mail.edition;
    ctx.execute_activity(Activities::post, mail, options.build()).await.ok().map(|()| edition)
}

/// Gives back its share, if it is in a batch, and returns whether the batch has heard.
async fn state_to_batch(ctx: &Context, need: Need) -> bool {
    let Some(batch) = ctx.state(|it| it.course.job.batch.clone()) else { return true };
    let statement = ctx.state(|it| Statement { run: it.course.job.run.clone(), spent: it.course.at_most(), need });
    ctx.state_mut(|it| it.course.share = None);
    let options = SignalWorkflowOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
    ctx.external_workflow(batch, None).signal(BatchWorkflow::statement, statement, options).await.is_ok()
}

fn end_as_stopped(ctx: &Context) {
    ctx.state_mut(|it| it.course.end(Phase::Stopped, &Ending::Stopped.to_string()));
}

async fn until(ctx: &Context, holds: impl Fn(&Course) -> bool) {
    let options = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
    ctx.wait_condition_with_options(|it| holds(&it.course), options).await.ok();
}
