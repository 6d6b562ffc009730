//! The duties of a worker.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Breach, Breaches};
use crate::base::{At, Result, Spend, Usd, WIND_DOWN, files, platform};
use crate::engine::Engine;
use crate::model::{Budget, Ceilings, Failure, Limit, Metering, Role, Settlement, WorkerReport};
use crate::runtime::{Context, Order, Worker};
use crate::system::{FALLBACK_IDENTITY, Git, Host};

/// Starts a process that is deaf to polite signals and keeps writing to `pulse`, and waits for its first beat.
const STRAY: &str = "(trap '' HUP INT TERM; while :; do echo >> pulse; sleep 0.1; done) >/dev/null 2>&1 & sleep 0.3";

/// What the model behind the worker must do in the next invocation. All responses must cost the same.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cue {
    /// Run a shell command, then give a reply.
    Work {
        /// The command.
        command: String,
        /// The reply.
        reply: Value,
    },
    /// Run this shell command again and again.
    Repeat(String),
    /// End with a sentence in place of a reply.
    Prose,
    /// Refuse the login.
    BadLogin,
    /// Be overloaded.
    Outage,
    /// Say that a usage limit is reached.
    UsageLimit,
}

/// Tests replies, usage, budgets, cancellation, recovery, resuming, classes of failure, and that no process survives.
///
/// `direct` scripts the model behind `worker`: never use a live one. The agent runs in a scratch repository in the
/// host's scratch folder.
pub async fn worker(worker: impl Worker + 'static, host: Host, direct: impl Fn(&Cue)) -> Result<Vec<Breach>> {
    platform::create_private_folder(&host.scratch).at(&host.scratch)?;
    let folder = tempfile::tempdir_in(&host.scratch).at(&host.scratch)?;
    let git = Git::new(&host, folder.path())?;
    let git = FALLBACK_IDENTITY.iter().fold(git, |git, (field, value)| git.setting(format!("user.{field}={value}")));
    git.bytes(&["init"]).await?;
    git.bytes(&["commit", "--allow-empty", "--no-gpg-sign", "--message", "Start"]).await?;

    let metering = worker.metering(Role::Worker);
    let ceilings =
        Ceilings { time: Some(Duration::MAX), ..Ceilings::new(Limit::<Usd>::Unlimited, Limit::<u32>::Unlimited) };
    let inspector =
        Engine::builder(folder.path(), worker).host(host).allow_no_sandbox().inspector("HEAD", ceilings).await?;
    let root = inspector.context().scratch(&inspector.base()).await?.root().into();
    let mut stage = Stage { context: inspector.context(), root, metering, direct: &direct, found: Breaches::default() };

    let first = stage.work().await?;
    stage.resume(&first).await?;
    stage.cancel().await?;
    stage.recover().await?;
    stage.overspend(first.spend).await?;
    stage.fail().await?;
    Ok(stage.found.0)
}

struct Stage<'a> {
    context: &'a Context,
    root: PathBuf,
    metering: Metering,
    direct: &'a dyn Fn(&Cue),
    found: Breaches,
}

impl Stage<'_> {
    fn order(&self, cue: &Cue) -> Result<Order> {
        (self.direct)(cue);
        files::remove(&self.root.join("pulse"))?;
        Ok(self.context.order::<WorkerReport>(Role::Worker, "Follow your script.".into(), &self.root))
    }

    /// In the finest unit that the worker reports.
    fn amount(&self, spend: Spend) -> u64 {
        if self.metering == Metering::Tokens { spend.tokens } else { spend.usd.micros() }
    }

    fn require_spend(&mut self, duty: &'static str, spend: Spend) {
        let holds = if self.metering == Metering::Nothing { spend.unpriced } else { self.amount(spend) > 0 };
        self.found.require("usage", duty, holds, spend);
    }

    async fn require_no_survivor(&mut self, duty: &'static str) {
        let beats = || self.root.join("pulse").metadata().map_or(0, |file| file.len());
        let before = beats();
        sleep(Duration::from_millis(500)).await;
        let beats = (before, beats());
        self.found.require("survivors", duty, beats.0 > 0 && beats.0 == beats.1, beats);
    }

    async fn work(&mut self) -> Result<Settlement> {
        let settled = self.context.invoke(self.order(&finishing(STRAY))?).await?;
        let holds =
            settled.failure.is_none() && settled.reply.as_ref().is_some_and(|reply| reply["summary"] == "Fine.");
        self.found.require("reply", "the reply comes back as JSON", holds, &settled);
        self.require_spend("spend is reported as its metering says", settled.spend);
        self.require_no_survivor("commands run in the order's folder, and none outlives the invocation").await;
        Ok(settled)
    }

    /// A worker need not have conversations.
    async fn resume(&mut self, first: &Settlement) -> Result<()> {
        let order = Order { conversation: first.conversation.clone(), ..self.order(&finishing("true"))? };
        let second = self.context.invoke(order).await?;
        let holds = second.failure.is_none() && second.conversation == first.conversation;
        self.found.require("resume", "a conversation can be continued", holds, &second);
        let holds = self.amount(second.spend) == self.amount(first.spend);
        self.found.require(
            "usage",
            "spend is that of one invocation, not a running total",
            holds,
            (first.spend, second.spend),
        );

        if first.conversation.is_some() {
            let order =
                Order { conversation: Some(uuid::Uuid::new_v4().to_string()), ..self.order(&finishing("true"))? };
            let failure = self.context.invoke(order).await?.failure;
            self.found.require(
                "resume",
                "a conversation that is gone is called lost",
                failure == Some(Failure::ConversationLost),
                failure,
            );
        }
        Ok(())
    }

    /// Its second command hangs, so that a whole response has been paid for.
    fn hanging(&self) -> Result<Order> {
        files::remove(&self.root.join("warm"))?;
        self.order(&Cue::Repeat(format!("if [ -e warm ]; then {STRAY}; sleep 600; fi; touch warm")))
    }

    async fn cancel(&mut self) -> Result<()> {
        let (context, order) = (self.context.child(), self.hanging()?);
        let mut invoked = std::pin::pin!(context.invoke(order));
        let early = tokio::select! {
            early = &mut invoked => Some(early?),
            () = first_beat(&self.root) => None,
        };
        context.stop.stop();
        let cancelled = Instant::now();
        let settled = match early {
            Some(early) => early,
            None => invoked.await?,
        };
        let holds = settled.failure == Some(Failure::Cancelled) && cancelled.elapsed() < WIND_DOWN;
        self.found.require("cancellation", "it returns promptly, as cancelled", holds, (cancelled.elapsed(), &settled));
        self.require_spend("what was spent before a cancellation is reported", settled.spend);
        self.require_no_survivor("no command outlives a cancellation").await;
        Ok(())
    }

    async fn recover(&mut self) -> Result<()> {
        let (before, order) = (self.context.state().spend, self.hanging()?);
        tokio::select! {
            early = self.context.invoke(order) => drop(early?),
            () = first_beat(&self.root) => {}
        }
        sleep(Duration::from_millis(500)).await;
        self.require_no_survivor("no command outlives its supervisor").await;
        self.context.recover().await?;
        let after = self.context.state().spend;
        let recovered = Spend { usd: after.usd.less(before.usd), tokens: after.tokens - before.tokens, ..after };
        self.require_spend("what was spent before the supervisor died is recovered", recovered);
        Ok(())
    }

    /// `two_responses` is what an invocation with one command and a reply costs.
    async fn overspend(&mut self, two_responses: Spend) -> Result<()> {
        let budget = match self.metering {
            _ if self.amount(two_responses) == 0 => return Ok(()),
            Metering::Tokens => Budget { usd: None, tokens: Some(two_responses.tokens + 1) },
            _ => Budget { usd: Some(two_responses.usd + Usd::from_micros(1)), tokens: None },
        };
        let (context, order) = (self.context.child(), Order { budget, ..self.order(&Cue::Repeat("sleep 1".into()))? });
        let give_up = async {
            sleep(Duration::from_secs(30)).await;
            context.stop.stop();
            std::future::pending().await
        };
        let settled = tokio::select! { settled = context.invoke(order) => settled?, never = give_up => never };
        let holds = settled.failure == Some(Failure::OutOfBudget)
            && self.amount(settled.spend) <= 2 * self.amount(two_responses);
        self.found.require("budget", "it ends within a response of its budget", holds, (budget, settled));
        Ok(())
    }

    async fn fail(&mut self) -> Result<()> {
        for cue in [Cue::Prose, Cue::BadLogin, Cue::Outage, Cue::UsageLimit] {
            let settled = self.context.invoke(self.order(&cue)?).await?;
            let (duty, holds) = match (cue, &settled.failure) {
                (Cue::BadLogin, failure) => ("a bad login is fatal", matches!(failure, Some(Failure::Fatal { .. }))),
                (Cue::Outage, failure) => {
                    ("an outage is called one", matches!(failure, Some(Failure::Unreachable { .. })))
                }
                (Cue::UsageLimit, failure) => {
                    ("a usage limit is called one", matches!(failure, Some(Failure::UsageLimit { .. })))
                }
                _ => ("a sentence is no reply", settled.reply.is_none()),
            };
            self.found.require("failure", duty, holds, &settled);
        }
        Ok(())
    }
}

fn finishing(command: &str) -> Cue {
    Cue::Work { command: command.into(), reply: json!({ "status": "done", "summary": "Fine." }) }
}

/// Resolves once the stray process is at work, or is clearly never going to be.
async fn first_beat(root: &Path) {
    let began = Instant::now();
    while !root.join("pulse").exists() && began.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_millis(50)).await;
    }
}
