//! The server, as whoever submits and directs runs sees it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use takeover::{Error, Recipe, Request, Result, Usd, text, words_of_the_owner};
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowStartError,
};
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, QueryRejectCondition, WorkflowIdReusePolicy,
    WorkflowQueryOptions, WorkflowStartOptions,
};
use temporalio_common::envconfig::load_client_config_profile;

use crate::messages::Job;
use crate::standing::{Phase, Standing};
use crate::submission::{Batch, to_send};
use crate::workflows::{Accounts, BatchWorkflow, Course, RUN, RunWorkflow};

const CALLS_AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// How long the server, or a host, gets to answer.
const PATIENCE: Duration = Duration::from_secs(20);

/// A Temporal server, and the hosts that serve one of its task queues.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) queue: String,
}

/// What has become of an order, an answer or a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// The run has it.
    Heard,
    /// The server keeps it until a host takes the run up.
    Waiting,
}

impl Cluster {
    /// Connects as Temporal's own tools do: the namespace, TLS and the API key come from `TEMPORAL_*` variables and
    /// `temporal.toml`, and so does the address if none is given.
    pub async fn connect(address: Option<&str>, queue: &str) -> Result<Self> {
        let misconfigured = |error| Error::usage(format!("Temporal's settings: {}", causes(&error)), "Correct them.");
        let mut profile = load_client_config_profile(Default::default(), None).map_err(misconfigured)?;
        profile.address = address.map(String::from).or(profile.address);
        let namespace = ClientOptions::new(profile.namespace.clone().unwrap_or("default".into())).build();
        let options = ConnectionOptions::try_from(profile).map_err(misconfigured)?;
        let server = format!(
            "{}:{}",
            options.target.host_str().unwrap_or_default(),
            options.target.port_or_known_default().unwrap_or_default()
        );
        let unreached = |why: String| {
            let remedy = "Check --server, that the server is up, and the TEMPORAL_ variables for TLS and the key.";
            Error::fault(format!("the server at {server} cannot be reached: {why}"), remedy)
        };
        let connection = tokio::time::timeout(PATIENCE, Connection::connect(options)).await;
        let connection =
            connection.map_err(|_| unreached("it does not answer".into()))?.map_err(|it| unreached(causes(&it)))?;
        Ok(Self { client: Client::new(connection, namespace).map_err(|it| failed(&it))?, queue: queue.into() })
    }

    /// Starts each of the batch's runs that was not submitted before, and returns how many that is. It is safe to repeat.
    pub async fn submit(&self, batch: &Batch) -> Result<usize> {
        let accounts = self.open_accounts(batch.name(), batch.ceiling).await?.then(|| batch.name().to_owned());
        let courses = batch.jobs.iter().map(|job| Course::new(Job { batch: accounts.clone(), ..job.clone() }));
        let starts = stream::iter(courses).map(|course| self.start(course, WorkflowIdReusePolicy::RejectDuplicate));
        let started =
            starts.buffered(CALLS_AT_ONCE).try_fold(0, async |new, is_new| Ok(new + usize::from(is_new))).await?;
        self.until_listed(batch).await.map(|()| started)
    }

    /// The server's listing lags, and a batch's name must stand for all of its runs as soon as they are submitted.
    async fn until_listed(&self, batch: &Batch) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let listed = self.listing(&of_batch(batch.name())).await?;
            if batch.runs().all(|run| listed.contains(run)) {
                return Ok(());
            }
            tokio::time::sleep(POLL / 4).await;
        }
        Err(Error::fault(
            "the runs were started, but the server does not list them all",
            "Submit the same again, which is safe.",
        ))
    }

    async fn start(&self, course: Course, policy: WorkflowIdReusePolicy) -> Result<bool> {
        let options = WorkflowStartOptions::new(&self.queue, &course.job.run).id_reuse_policy(policy).build();
        match self.client.start_workflow(RunWorkflow::run, course, options).await {
            Ok(_) => Ok(true),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
            Err(error) => Err(failed(&error)),
        }
    }

    /// Returns whether a batch has a ceiling, and makes sure that its workflow is then open. One that has closed hands its accounts on.
    async fn open_accounts(&self, batch: &str, ceiling: Option<Usd>) -> Result<bool> {
        let workflow = self.client.get_workflow_handle::<BatchWorkflow>(batch);
        let has_runs = ceiling.is_some() && !self.listing(&of_batch(batch)).await?.is_empty();
        loop {
            match workflow.signal(BatchWorkflow::set_ceiling, ceiling, Default::default()).await {
                Err(WorkflowInteractionError::NotFound(_)) => {}
                outcome => return outcome.map(|()| true).map_err(|it| failed(&it)),
            }
            let mut accounts = match workflow.get_result(Default::default()).await {
                Ok(accounts) => accounts,
                Err(error @ WorkflowGetResultError::Rpc(_)) => return Err(failed(&error)),
                Err(WorkflowGetResultError::NotFound(_)) if has_runs => {
                    let problem =
                        format!("the batch {batch} was submitted with no ceiling, and cannot be given one now");
                    return Err(Error::usage(problem, "Stop it, and submit what is left with --fresh."));
                }
                Err(WorkflowGetResultError::NotFound(_)) if ceiling.is_some() => Accounts::default(),
                Err(WorkflowGetResultError::NotFound(_)) => return Ok(false),
                Err(_) => {
                    let problem =
                        format!("the workflow of the batch {batch} was ended by hand, so its spend is not known");
                    return Err(Error::usage(problem, "Submit the repositories that are left with --fresh."));
                }
            };
            accounts.ceiling = ceiling.unwrap_or(accounts.ceiling);
            let options = WorkflowStartOptions::new(&self.queue, batch).build();
            match self.client.start_workflow(BatchWorkflow::run, accounts, options).await {
                Err(WorkflowStartError::AlreadyStarted { .. }) => {}
                outcome => return outcome.map(|_| true).map_err(|it| failed(&it)),
            }
        }
    }

    /// The runs that a run's id or a batch's name stands for, or with neither, all that have not ended.
    pub async fn runs(&self, name: Option<&str>) -> Result<Vec<String>> {
        let runs = match name {
            None => return Ok(Vec::from_iter(self.listing("ExecutionStatus = 'Running'").await?)),
            Some(batch) if is_a_batch(batch) => self.listing(&of_batch(batch)).await?,
            Some(run) => return Ok(vec![run.into()]),
        };
        name.filter(|_| runs.is_empty()).map_or(Ok(Vec::from_iter(runs)), |name| Err(unknown(name)))
    }

    async fn listing(&self, condition: &str) -> Result<BTreeSet<String>> {
        let listing = self.client.list_workflows(format!("WorkflowType = '{RUN}' AND {condition}"), Default::default());
        listing.map_ok(|it| it.id().to_owned()).try_collect().await.map_err(|it| failed(&it))
    }

    /// Where a run stands. For one that has not ended, some host must be up to say.
    pub async fn standing(&self, run: &str) -> Result<Standing> {
        let options = WorkflowQueryOptions::builder().reject_condition(QueryRejectCondition::NotOpen).build();
        let workflow = self.client.get_workflow_handle::<RunWorkflow>(run);
        let silence =
            || Error::could_not_run(format!("no host answers for run {run}; `takeover-temporal work` starts one"));
        match tokio::time::timeout(PATIENCE, workflow.query(RunWorkflow::status, (), options))
            .await
            .map_err(|_| silence())?
        {
            Ok(standing) => Ok(standing),
            Err(WorkflowQueryError::Rejected { .. }) => {
                Ok(self.ended(run).await?.map_or_else(|| terminated(run), |it| it.standing))
            }
            Err(WorkflowQueryError::NotFound(_)) => Err(unknown(run)),
            Err(error @ WorkflowQueryError::Rpc(_)) => {
                tracing::debug!("a query failed: {}", causes(&error));
                Err(silence())
            }
            Err(error) => Err(failed(&error)),
        }
    }

    /// The same for several runs.
    pub async fn standings(&self, runs: &[String]) -> Result<Vec<Standing>> {
        stream::iter(runs).map(|run| self.standing(run)).buffered(CALLS_AT_ONCE).try_collect().await
    }

    /// What a closed workflow left, unless it was terminated.
    async fn ended(&self, run: &str) -> Result<Option<Course>> {
        match self.client.get_workflow_handle::<RunWorkflow>(run).get_result(Default::default()).await {
            Ok(course) => Ok(Some(course)),
            Err(WorkflowGetResultError::Terminated { .. }) => Ok(None),
            Err(error) => Err(failed(&error)),
        }
    }

    /// Waits until a run has ended or needs its owner, through any outage.
    pub async fn wait(&self, run: &str) -> Result<Standing> {
        let (began, mut was_silent) = (Instant::now(), false);
        loop {
            match self.standing(run).await {
                Ok(standing) if !standing.is_going() => return Ok(standing),
                Err(error @ Error::CouldNotRun { .. }) if !std::mem::replace(&mut was_silent, true) => {
                    tracing::warn!("Still waiting: {error}")
                }
                Ok(_) | Err(Error::CouldNotRun { .. }) => {}
                Err(error) => return Err(error),
            }
            tokio::time::sleep((began.elapsed() / 10).clamp(POLL, LONGEST_POLL)).await;
        }
    }

    /// Gives a run an order, an answer or a stop, and waits a little for its host to take or refuse that.
    pub async fn tell(&self, run: &str, mut request: Request) -> Result<Receipt> {
        match &mut request {
            Request::Steer(text) | Request::Answer { answer: text, .. } => *text = words_of_the_owner(text)?,
            Request::Stop | Request::Retry(_) => {}
            _ => return Err(Error::usage("a run on a host cannot be paused", "Stop it, and resume it later.")),
        }
        if is_a_batch(run) {
            return Err(Error::usage(
                format!("{run} is the name of a batch"),
                "Give the id of one run. `status` lists them.",
            ));
        }
        let (id, mut will_end) = (fastrand::u64(..).to_string(), request == Request::Stop);
        let workflow = self.client.get_workflow_handle::<RunWorkflow>(run);
        match workflow.signal(RunWorkflow::word, (id.clone(), request.clone()), Default::default()).await {
            Ok(()) => {}
            Err(WorkflowInteractionError::NotFound(_)) if will_end => {
                return self.standing(run).await.map(|_| Receipt::Heard);
            }
            Err(WorkflowInteractionError::NotFound(_)) => {
                self.leave_word(run, &id, request).await?;
                will_end = true;
            }
            Err(error) => return Err(failed(&error)),
        }
        let began = Instant::now();
        while let (Ok(standing), true) = (self.standing(run).await, began.elapsed() < PATIENCE) {
            let is_pending = if will_end { standing.is_going() } else { standing.unheard.contains(&id) };
            match standing.refused.iter().find(|(refused, _)| *refused == id) {
                Some((_, problem)) => return Err(problem.clone().into()),
                None if !is_pending => return Ok(Receipt::Heard),
                None if standing.phase == Phase::Queued && !will_end => break,
                None => tokio::time::sleep(POLL / 4).await,
            }
        }
        Ok(Receipt::Waiting)
    }

    /// Has a host record the owner's word in a run that has ended, and that stays so.
    async fn leave_word(&self, run: &str, id: &str, request: Request) -> Result<()> {
        let standing = self.standing(run).await?;
        let refusal = |why: &str, remedy| Err(Error::usage(format!("run {run} {why}"), remedy));
        match self.ended(run).await? {
            None => refusal("was terminated", TERMINATED),
            Some(_) if standing.phase == Phase::Done => refusal("is done", "Submit a new goal."),
            Some(_) if standing.kept == 0 => refusal("ended before it began", "Resume it first."),
            Some(course) => {
                match self.start(course.told(id.into(), request), WorkflowIdReusePolicy::AllowDuplicate).await? {
                    true => Ok(()),
                    false => refusal("was resumed just now", "Try again."),
                }
            }
        }
    }

    /// Carries on with a run that was stopped, braked or failed, with `changes` on top of its options, and perhaps with a new
    /// ceiling for its batch. Returns false, and changes nothing, if it is done or has not ended.
    pub async fn resume(&self, run: &str, changes: &Recipe, batch_ceiling: Option<Usd>) -> Result<bool> {
        if changes.has_task() {
            return Err(Error::usage(
                "a run's goal cannot be changed",
                "Add an order with `steer`, or submit a new goal.",
            ));
        }
        let (options, phase) = (to_send(changes.clone())?, self.standing(run).await?.phase);
        if !matches!(phase, Phase::Stopped | Phase::Braked | Phase::Failed) {
            return Ok(false);
        }
        let course = self
            .ended(run)
            .await?
            .ok_or_else(|| Error::usage(format!("the workflow of {run} was terminated"), TERMINATED))?;
        let Job { batch, ceiling, max_wait, .. } = &course.job;
        match batch {
            Some(batch) if !self.open_accounts(batch, batch_ceiling).await? => {
                return Err(Error::usage("the server no longer has its batch's accounts", TERMINATED));
            }
            None if batch_ceiling.is_some() => {
                return Err(Error::usage("its batch has no ceiling to change", "Leave out --batch-max-usd."));
            }
            _ => {}
        }
        let job = Job {
            ceiling: changes.max_usd.as_ref().map_or(*ceiling, |it| it.value.get()),
            max_wait: changes.max_wait.as_ref().map_or(*max_wait, |it| it.value.get().unwrap_or(Duration::MAX)),
            resumption: Some(options),
            ..course.job.clone()
        };
        self.start(course.resumed(job), WorkflowIdReusePolicy::AllowDuplicate).await
    }
}

const TERMINATED: &str = "Take the run from the store, or submit it again with --fresh.";

fn is_a_batch(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_hexdigit())
}

fn of_batch(name: &str) -> String {
    format!("WorkflowId STARTS_WITH '{name}-'")
}

fn terminated(run: &str) -> Standing {
    let problem = Error::fault("its workflow was terminated", TERMINATED).into();
    Standing { run: run.into(), phase: Phase::Failed, problem: Some(problem), ..Standing::default() }
}

fn unknown(name: &str) -> Error {
    Error::usage(
        format!("the server has no run or batch `{}`", text::one_line(name, 120)),
        "Check the id, and the namespace.",
    )
}

fn failed(error: &dyn std::error::Error) -> Error {
    Error::fault(format!("the server: {}", causes(error)), "Check the namespace and your key, and try again.")
}

/// Transport errors say what matters only in their deepest cause.
fn causes(error: &dyn std::error::Error) -> String {
    let deepest = std::iter::successors(error.source(), |it| it.source()).last();
    text::one_line(&deepest.map_or(error.to_string(), ToString::to_string), 300)
}
