//! The one way in which an agent is invoked: announced, budgeted, watched, and booked.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::error::At;
use crate::report::schema_of;
use crate::time::brief_duration;
use crate::{
    Brake, Call, Checkout, Context, Error, Event, Failure, Invocation, Order, Outcome, Profile, Repository, Result,
    Role, Settings, Settlement, Spend, State, Tier, Usd, files, platform, text,
};

/// A larger reply is not kept, and counts as none.
const LARGEST_REPLY: usize = 256 << 10;
const DENIALS_KEPT: usize = 20;
/// If the wall clock gains this much on the monotonic one, the machine has slept.
const SUSPEND: Duration = Duration::from_secs(60);

impl Order {
    /// An order with no prompt, for an agent in the checkout at `root`.
    pub(crate) fn blank<Reply: JsonSchema>(
        role: Role,
        root: &Path,
        repository: &Repository,
        settings: &Settings,
        tier: Tier,
    ) -> Self {
        let add_dirs = settings.fence.add_dirs.iter().filter(|_| role.edits());
        Self {
            role,
            prompt: String::new(),
            schema: schema_of::<Reply>(),
            root: root.into(),
            folder: repository.within(root),
            add_dirs: add_dirs.map(|path| repository.locate(path)).collect(),
            conversation: None,
            budget: settings.ceilings.usd.get(),
            profile: settings.fence.profile,
            is_sandboxed: tier.fences_files() && settings.fence.profile != Profile::Open,
            commands: Vec::new(),
            shell_timeout: settings.timeouts.scaled(None).shell,
            prompts: settings.prompts.clone(),
        }
    }
}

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
        let desk = self.site.workspace.root.join("desk");
        if checkout.is_none() {
            files::remove(&desk)?;
        }
        let order = self.order::<T>(role, prompt, checkout.map_or(&desk, Checkout::root));
        let Settlement { reply, failure, .. } = self.invoke(order).await?;
        match failure {
            None => Ok(reply.and_then(|reply| serde_json::from_value(reply).ok())),
            Some(failure) => self.site.recorder.read(|state| {
                let ceiling = state.settings.ceilings.usd.get().filter(|_| failure == Failure::OutOfBudget);
                ceiling
                    .map(|ceiling| Error::Braked(Brake::Usd(ceiling)))
                    .or(failure.setback(state))
                    .map_or(Ok(None), Err)
            }),
        }
    }

    pub(crate) fn order<Reply: JsonSchema>(&self, role: Role, prompt: String, root: &Path) -> Order {
        self.site.recorder.read(|state| Order {
            // Agents take a leading slash for one of their own commands.
            prompt: if prompt.starts_with('/') { format!(" {prompt}") } else { prompt },
            commands: state.gate_commands(),
            shell_timeout: state.time_limits().shell,
            ..Order::blank::<Reply>(role, root, self.repository(), &state.settings, state.tier)
        })
    }

    /// Runs an agent. Its budget is the least of what the order allows and what the run has left.
    pub(crate) async fn invoke(&self, mut order: Order) -> Result<Settlement> {
        let worker = self.site.worker.lock().await;
        self.book_abandoned(worker.as_ref()).await?;
        self.carry_on()?;
        let call = self.site.recorder.read(|state| {
            order.budget = state.budget()?.into_iter().chain(order.budget).min();
            Ok::<_, Error>(Call {
                number: state.invocations + 1,
                cycle: state.cycle_number(),
                role: order.role,
                budget: order.budget,
            })
        })?;
        let invocation = Invocation::new(self, call.clone());
        if order.conversation.is_none() {
            files::remove(invocation.home())?;
        }
        if !files::is_real_folder(&order.folder) {
            files::remove(&order.folder)?;
        }
        [invocation.home(), &order.folder]
            .into_iter()
            .try_for_each(|folder| platform::create_private_folder(folder).at(folder))?;
        files::replace(&invocation.prompt_path(), &order.prompt)?;
        self.site.recorder.record(Event::Invoked(call)).await?;

        let mut verdict_of_watch = None;
        let worked = tokio::select! {
            worked = invocation.context.unless_stopped(worker.work(&order, &invocation)) => worked,
            never = self.watch(&invocation, &mut verdict_of_watch) => match never {},
        };
        let mut outcome = worked.unwrap_or_else(|error| {
            let never_started =
                (!matches!(error, Error::Stopped)).then_some(invocation.spend_so_far().unwrap_or_default());
            Outcome { spend: never_started, failure: Some(error.into()), ..Outcome::default() }
        });
        match (&outcome.failure, verdict_of_watch) {
            (Some(Failure::Cancelled), Some(cause)) if self.carry_on().is_ok() => outcome.failure = Some(cause),
            (Some(Failure::Crashed { .. }), Some(Failure::Suspended)) => outcome.failure = Some(Failure::Suspended),
            _ => {}
        }
        self.book(&invocation, outcome).await
    }

    /// Ends an agent that is hung or overdue, and leaves the reason in `verdict`.
    async fn watch(&self, invocation: &Invocation, verdict: &mut Option<Failure>) -> std::convert::Infallible {
        let recorder = &self.site.recorder;
        let (began, began_by_the_wall, limits) = (Instant::now(), recorder.now(), recorder.read(State::time_limits));
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if recorder.now().since(began_by_the_wall) > began.elapsed() + SUSPEND {
                verdict.get_or_insert(Failure::Suspended);
            }
            let spent = invocation.spend_so_far().unwrap_or_default().usd;
            let silence = || format!("no sign of life for {}", brief_duration(limits.silence));
            let overdue = match invocation.silent_for() > limits.silence {
                true if spent == Usd::ZERO => Some(Failure::Unreachable { detail: silence() }),
                true => Some(Failure::TimedOut { detail: silence() }),
                false => (began.elapsed() > limits.cycle).then(|| Failure::TimedOut {
                    detail: format!("it ran for {}, which is the limit", brief_duration(limits.cycle)),
                }),
            };
            if let Some(overdue) = overdue {
                verdict.get_or_insert(overdue);
                invocation.context.cancel();
            }
        }
    }

    /// Books the invocation that a dead supervisor left in flight, if there is one.
    pub(crate) async fn recover(&self) -> Result<()> {
        self.book_abandoned(self.site.worker.lock().await.as_ref()).await
    }

    async fn book_abandoned(&self, worker: &dyn crate::Worker) -> Result<()> {
        let Some(call) = self.site.recorder.read(|state| state.in_flight.clone()) else { return Ok(()) };
        let invocation = Invocation::new(self, call);
        let recovered = worker.recover(&invocation).await;
        let known = recovered.spend.into_iter().chain(invocation.spend_so_far()).max_by_key(|spend| spend.usd);
        let spend = known.map(|spend| Spend { estimated: true, ..spend });
        self.book(&invocation, Outcome { spend, reply: None, failure: Some(Failure::Cancelled), ..recovered })
            .await
            .map(drop)
    }

    async fn book(&self, invocation: &Invocation, outcome: Outcome) -> Result<Settlement> {
        let Outcome { spend, reply, failure, conversation, denials, notices } = outcome;
        let assumed = invocation.spend_so_far().unwrap_or(Spend::estimated(invocation.call.budget.unwrap_or_default()));
        let lines =
            |texts: Vec<String>| texts.iter().take(DENIALS_KEPT).map(|line| text::one_line(line, 300)).collect();
        let settlement = Settlement {
            role: invocation.call.role,
            spend: spend.unwrap_or(Spend { estimated: true, ..assumed }),
            reply: reply.filter(|reply| reply.to_string().len() <= LARGEST_REPLY),
            denials: lines(denials),
            notices: lines(notices),
            conversation,
            failure,
        };
        self.site.recorder.record(Event::Settled(settlement.clone())).await?;
        Ok(settlement)
    }

    /// What the agent at work has spent, which is not yet booked.
    pub(crate) fn unsettled(&self) -> Usd {
        let call = self.site.recorder.read(|state| state.in_flight.clone());
        call.and_then(|call| crate::worker::noted_spend(&call.logs_in(&self.site.logs))).unwrap_or_default().usd
    }
}
