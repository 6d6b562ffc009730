//! The one way in which an agent is invoked: announced, budgeted, watched, and booked.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::base::{At, Brake, Error, Result, Spend, Timestamp, WIND_DOWN, brief_duration, files, platform, text};
use crate::model::{Budget, Call, Event, Failure, Metering, Role, Settlement, State};
use crate::runtime::{Context, Invocation, Order, Outcome, Reservation, Worker};
use crate::store::CallLogs;
use crate::system::Checkout;

/// A larger reply is not kept, and counts as none.
const LARGEST_REPLY: usize = 256 << 10;
const DENIALS_KEPT: usize = 20;
const LONGEST_CONVERSATION_ID: usize = 1000;
/// If the wall clock gains this much on the monotonic one, the machine has slept.
const SUSPEND: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(100);
/// How long an agent may be ahead of what its ledger answers for. The gateway passes nothing on meanwhile.
const OVERDRAFT: Duration = Duration::from_secs(10);

impl Context {
    /// Asks a model, in a fresh conversation, for a reply of type `T`. The name of `T` is the schema's title, and its
    /// doc comments are the schema's descriptions.
    ///
    /// The agent works in `checkout`, which should come from [`scratch`](Self::scratch), or else in an empty folder.
    /// `None` means that it gave no valid reply, which must never be taken for approval.
    pub async fn ask<T: JsonSchema + DeserializeOwned>(
        &self,
        role: Role,
        prompt: String,
        checkout: Option<&Checkout>,
    ) -> Result<Option<T>> {
        if role.edits() {
            return Err(Error::usage("only the engine may invoke the worker's role", "Ask in another role."));
        }
        let desk = self.resources.workspace.root.join("desk");
        if checkout.is_none() {
            self.resources.workspace.chores.remove(&desk).await?;
        }
        let order = self.order::<T>(role, prompt, checkout.map_or(&desk, Checkout::root));
        let Settlement { reply, failure, .. } = self.invoke(order).await?;
        match failure {
            None => Ok(reply.and_then(|reply| serde_json::from_value(reply).ok())),
            Some(Failure::OutOfBudget) => Err(self.shortage()),
            Some(failure) => self.resources.recorder.read(|state| state.setback(&failure)).map_or(Ok(None), Err),
        }
    }

    /// Why an agent that had all that it could be given ran out: the run's ceiling, or its share of a fleet's.
    fn shortage(&self) -> Error {
        let (left, ceiling) = self.resources.recorder.read(|state| (state.budget(), state.settings.ceilings.usd.get()));
        match (left, ceiling) {
            (Err(brake), _) => brake,
            (Ok(_), Some(ceiling)) if self.shared_budget.is_none() => Error::Braked(Brake::Usd(ceiling)),
            _ => Error::CouldNotRun { reason: "an agent used up its share of the budget".into(), until: None },
        }
    }

    pub(crate) fn order<Reply: JsonSchema>(&self, role: Role, prompt: String, root: &Path) -> Order {
        self.resources.recorder.read(|state| Order {
            // Agents take a leading slash for one of their own commands.
            prompt: if prompt.starts_with('/') { format!(" {prompt}") } else { prompt },
            commands: state.gate_commands(),
            shell_timeout: state.time_limits().shell,
            ..Order::blank::<Reply>(role, root, &state.base, self.repository(), &state.settings, state.tier)
        })
    }

    /// Runs an agent. Its budget is the least of what the order allows and what the run has left.
    pub(crate) async fn invoke(&self, mut order: Order) -> Result<Settlement> {
        let worker = self.worker.lock().await;
        self.book_abandoned(worker.as_ref()).await?;
        self.check_cancelled()?;
        let metering = worker.metering(order.role);
        let (left, number, cycle) = self.resources.recorder.read(|state| {
            metering.check(order.role, &state.settings.ceilings)?;
            Ok::<_, Error>((state.budget()?, state.invocations + 1, state.cycle_number()))
        })?;
        order.budget = order.budget.within(left);
        let reservation = self.reserve(&mut order.budget).await?;
        let call = Call { number, cycle, role: order.role, budget: order.budget };
        let mut invocation = Invocation::new(&self.resources, &self.stop, call.clone());
        invocation.enforced.usd = invocation.enforced.usd.filter(|_| metering != Metering::OwnCap);
        self.resources.stop_recording();
        if order.conversation.is_none() {
            self.resources.workspace.chores.remove(invocation.home()).await?;
        }
        if !files::is_real_folder(&order.folder) {
            files::remove(&order.folder)?;
        }
        [invocation.home(), &order.folder]
            .into_iter()
            .try_for_each(|folder| platform::create_private_folder(folder).at(folder))?;
        files::replace(&invocation.prompt_path(), &order.prompt)?;
        invocation.meter.logs.prepare()?;
        self.resources.unstarted.store(number, Ordering::Relaxed);
        self.resources.recorder.record(Event::Invoked(call)).await?;
        invocation.meter.cover.send_replace(self.resources.recorder.ledger.cover(Spend::default()).await?);
        self.resources.unstarted.store(0, Ordering::Relaxed);

        let (mut verdict_of_watch, mut uncovered) = (None, None);
        let worked = tokio::select! {
            worked = invocation.stop.within(WIND_DOWN, worker.work(&order, &invocation)) => worked,
            never = self.watch(&invocation, metering, &mut verdict_of_watch) => match never {},
            never = self.keep_covered(&invocation, &mut uncovered) => match never {},
        };
        let mut outcome = worked.unwrap_or_else(|error| {
            let never_started =
                (!matches!(error, Error::Stopped)).then_some(invocation.spend_so_far().unwrap_or_default());
            Outcome { spend: never_started, failure: Some(error.into()), ..Outcome::default() }
        });
        let mask = |said: &str| invocation.host().secrets().mask(said);
        invocation.meter.correct(&mut outcome.spend, &mut outcome.failure, &mut outcome.notices, mask);
        match (&outcome.failure, verdict_of_watch.or(invocation.is_out_of_budget().then_some(Failure::OutOfBudget))) {
            (Some(Failure::Cancelled), Some(cause)) if self.check_cancelled().is_ok() => outcome.failure = Some(cause),
            (Some(Failure::Crashed { .. }), Some(Failure::Suspended)) => outcome.failure = Some(Failure::Suspended),
            _ => {}
        }
        let has_no_history = order.conversation.is_none() && outcome.spend.is_some_and(|spend| !spend.is_something());
        if let (Some(failure @ Failure::Rejected { .. }), true) = (&mut outcome.failure, has_no_history) {
            let remedy = "Put right what it reports, such as the model's name or its effort, then resume.".into();
            *failure = Failure::Fatal { problem: format!("for the {}, {failure}", order.role), remedy };
        }
        let settlement = settle(&invocation, outcome);
        if let Some(reservation) = reservation {
            let limit = settlement.failure.as_ref().and_then(|failure| self.usage_limit(failure));
            reservation.settle(settlement.spend, limit);
        }
        self.resources.recorder.record(Event::Settled(settlement.clone())).await?;
        uncovered.filter(|_| settlement.failure == Some(Failure::Cancelled)).map_or(Ok(settlement), Err)
    }

    /// Under a shared budget, cuts `budget` down to a share of the common one, waiting for that if others hold it all.
    async fn reserve(&self, budget: &mut Budget) -> Result<Option<Reservation>> {
        let Some(shared_budget) = self.shared_budget.as_ref() else { return Ok(None) };
        let run = self.resources.recorder.read(|state| state.run.clone());
        let reservation = tokio::select! {
            reservation = shared_budget.reserve(&run, *budget, || self.resources.recorder.now()) => reservation?,
            () = self.cancelled() => return Err(Error::Stopped),
        };
        *budget = reservation.budget;
        Ok(Some(reservation))
    }

    /// When to try again, if this is a usage limit.
    fn usage_limit(&self, failure: &Failure) -> Option<Timestamp> {
        let Failure::UsageLimit { resets_at } = failure else { return None };
        let now = self.resources.recorder.now();
        resets_at.filter(|reset| *reset > now).or(self.resources.recorder.read(|state| state.retry_at(None, now)).ok())
    }

    /// Ends an agent that is hung or overdue, and leaves the reason in `verdict`.
    async fn watch(
        &self,
        invocation: &Invocation,
        metering: Metering,
        verdict: &mut Option<Failure>,
    ) -> std::convert::Infallible {
        let recorder = &self.resources.recorder;
        let (began, began_by_the_wall, limits) = (Instant::now(), recorder.now(), recorder.read(State::time_limits));
        loop {
            tokio::time::sleep(GLANCE).await;
            if recorder.now().since(began_by_the_wall) > began.elapsed() + SUSPEND {
                verdict.get_or_insert(Failure::Suspended);
            }
            let was_answered =
                metering == Metering::Nothing || invocation.spend_so_far().is_some_and(|spend| spend.is_something());
            let silence = || format!("no sign of life for {}", brief_duration(limits.silence));
            let overdue = match invocation.silent_for() > limits.silence {
                true if !was_answered => Some(Failure::Unreachable { detail: silence() }),
                true => Some(Failure::TimedOut { detail: silence() }),
                false => (began.elapsed() > limits.cycle).then(|| Failure::TimedOut {
                    detail: format!("it ran for {}, which is the limit", brief_duration(limits.cycle)),
                }),
            };
            if let Some(overdue) = overdue {
                verdict.get_or_insert(overdue);
                invocation.stop.stop();
            }
        }
    }

    /// Tells the ledger of spend as it happens, and ends an agent that it no longer answers for.
    async fn keep_covered(&self, invocation: &Invocation, why: &mut Option<Error>) -> std::convert::Infallible {
        let (meter, mut told) = (&invocation.meter, Spend::default());
        let error = loop {
            tokio::time::sleep(GLANCE).await;
            let Some(spent) = meter.so_far().filter(|spent| *spent != told) else { continue };
            let overdrawn = async {
                while tokio::time::timeout(OVERDRAFT, meter.covered()).await.is_ok() {
                    tokio::time::sleep(GLANCE).await;
                }
            };
            tokio::select! {
                biased;
                cover = self.resources.recorder.ledger.cover(spent) => match cover {
                    Ok(cover) => (told, _) = (spent, meter.cover.send_replace(cover)),
                    Err(error) => break error,
                },
                () = overdrawn => break Error::could_not_run("an agent's spend could not be recorded in time"),
            }
        };
        *why = Some(error);
        invocation.stop.stop();
        std::future::pending().await
    }

    /// Books the invocation that a dead supervisor left in flight, if there is one.
    pub(crate) async fn recover(&self) -> Result<()> {
        self.book_abandoned(self.worker.lock().await.as_ref()).await
    }

    async fn book_abandoned(&self, worker: &dyn Worker) -> Result<()> {
        let Some(call) = self.resources.recorder.read(|state| state.in_flight.clone()) else { return Ok(()) };
        let is_unstarted = self.resources.unstarted.load(Ordering::Relaxed) == call.number;
        let invocation = Invocation::new(&self.resources, &self.stop, call);
        let recovered = worker.recover(&invocation).await;
        let known =
            recovered.spend.into_iter().chain(invocation.spend_so_far()).max_by_key(|spend| (spend.usd, spend.tokens));
        let spend =
            if is_unstarted { Some(Spend::default()) } else { known.map(|spend| Spend { estimated: true, ..spend }) };
        let outcome = Outcome { spend, reply: None, failure: Some(Failure::Cancelled), ..recovered };
        self.resources.recorder.record(Event::Settled(settle(&invocation, outcome))).await?;
        self.report_spend();
        Ok(())
    }

    pub(crate) fn report_spend(&self) {
        self.resources
            .recorder
            .read(|state| self.shared_budget.iter().for_each(|it| it.report(&state.run, state.spend)));
    }

    /// What the agent at work has spent, which is not yet booked.
    pub(crate) fn unsettled(&self) -> Spend {
        let call = self.resources.recorder.read(|state| state.in_flight.clone());
        call.and_then(|call| CallLogs::of(&call, &self.resources.logs).spend()).unwrap_or_default()
    }
}

fn settle(invocation: &Invocation, outcome: Outcome) -> Settlement {
    let Outcome { spend, mut reply, failure, conversation, denials, notices } = outcome;
    let (Call { role, budget, .. }, secrets) = (&invocation.call, invocation.host().secrets());
    // An explorer's reply is all commands.
    reply.iter_mut().filter(|_| *role != Role::Explorer).for_each(|reply| secrets.strike_from(reply));
    let assumed = invocation.spend_so_far().unwrap_or(budget.assumed_spend());
    let lines = |texts: Vec<String>| {
        texts.iter().take(DENIALS_KEPT).map(|line| text::one_line(&secrets.mask(line), 300)).collect()
    };
    Settlement {
        role: *role,
        spend: spend.unwrap_or(Spend { estimated: true, ..assumed }),
        // An array would pass for a struct.
        reply: reply.filter(|reply| reply.is_object() && reply.to_string().len() <= LARGEST_REPLY),
        denials: lines(denials),
        notices: lines(notices),
        conversation: conversation.filter(|id| id.len() <= LONGEST_CONVERSATION_ID),
        failure,
    }
}
