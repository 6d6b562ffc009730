//! A worker, two verifiers and an authority, who do as the seed says.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use takeover_core::{
    Authority, Change, Context, Error, Failure, Finding, Invocation, Order, Outcome, Question, Result, Role, Ruling,
    Spend, Verdict, Verifier, Weight, Worker, async_trait,
};

use super::stage::{Stage, cents};

/// What one response can cost, in cents.
pub(super) const DEAREST_RESPONSE: u64 = 20;
/// Files that a worker may leave. The gate refuses the first, and the last if two folders have it. The second is suspect.
const FLAWS: [&str; 3] = ["red", "odd", "big"];

/// It works in the folder that it is named for.
pub(super) struct Agent(pub(super) Arc<Stage>, pub(super) String);

impl Agent {
    fn edit(&self, order: &Order, chance: &mut Rng) {
        let (Self(stage, folder), name) = (self, format!("work-{}", chance.u64(..)));
        let folder = order.folder.join(folder);
        // A simplifying pass may be dropped.
        if chance.u8(..10) > 0 && std::fs::File::create(folder.join(&name)).is_ok() && order.role == Role::Worker {
            stage.facts().written.push(name);
        }
        for (flaw, odds) in FLAWS.into_iter().zip([7, 12, 2]) {
            let path = folder.join(flaw);
            // On a full disk, an agent's own edits fail too.
            let is_left = chance.u8(..if path.exists() { 2 } else { odds }) == 0;
            if is_left { std::fs::write(path, "") } else { std::fs::remove_file(path) }.ok();
        }
    }

    fn failure(&self, chance: &mut Rng) -> Option<Failure> {
        let detail = || "as the seed says".to_owned();
        let failures = [
            Failure::Unreachable { detail: detail() },
            Failure::Crashed { detail: detail() },
            Failure::UsageLimit { resets_at: None },
            Failure::UsageLimit { resets_at: Some(self.0.now() + Duration::from_secs(chance.u64(..200))) },
            Failure::Overage,
            Failure::ConversationLost,
            Failure::ContextOverflow,
            Failure::Rejected { detail: detail() },
            Failure::Filtered { detail: detail() },
            Failure::Refused { detail: detail() },
            Failure::Fatal { problem: detail(), remedy: detail() },
        ];
        chance.choice(failures).filter(|_| chance.u8(..5) == 0).inspect(|failure| self.0.trouble(failure))
    }
}

fn reply(role: Role, chance: &mut Rng) -> Value {
    let questions = json!([{ "question": format!("Which of {}?", chance.u8(..3)) }]);
    match (role, chance.u8(..20)) {
        (_, 0) => json!({ "not": "a reply" }),
        (Role::Judge, roll) => json!({ "approves": roll > 2 }),
        (_, 1..3) => json!({ "status": "blocked", "summary": "" }),
        (_, 3..5) => json!({ "status": "continue", "summary": "", "decisions_needed": questions }),
        _ => json!({ "status": "done", "summary": "" }),
    }
}

#[async_trait]
impl Worker for Agent {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        let Self(stage, name) = self;
        let (mut chance, mut spend) = (stage.chance(&format!("{name} {}", order.role)), Spend::reported(cents(0)));
        let failure = self.failure(&mut chance);
        invocation.spent(spend);
        for _ in 0..chance.u8(u8::from(failure.is_none())..3) {
            let pause = if chance.u8(..40) == 0 { Duration::MAX } else { Duration::from_millis(chance.u64(1..1500)) };
            if tokio::time::timeout(pause, invocation.cancelled()).await.is_ok() {
                return Ok(Outcome::failed(Failure::Cancelled, spend));
            }
            stage.require_no_old_stop(Duration::from_secs(1), "an agent was billed");
            let cost = cents(chance.u64(1..=DEAREST_RESPONSE));
            spend += Spend::reported(cost);
            let billed = stage.facts().billed;
            stage.facts().billed = billed + cost;
            invocation.spent(spend);
            if order.role.edits() {
                self.edit(order, &mut chance);
            }
        }
        let mut outcome =
            failure.map_or(Outcome::replied(reply(order.role, &mut chance), spend), |it| Outcome::failed(it, spend));
        outcome.conversation = Some(name.clone());
        Ok(outcome)
    }
}

/// Whether a tree with these new files is one that the gate refuses.
pub(super) fn is_red<'a>(paths: impl Iterator<Item = &'a str> + Clone) -> bool {
    let count = |flaw| paths.clone().filter(|path| path.ends_with(flaw)).count();
    count("/red") > 0 || count("/big") > 1
}

#[derive(Deserialize, JsonSchema)]
struct Opinion {
    approves: bool,
}

pub(super) enum Checker {
    Gate(Arc<Stage>, String),
    Reviewer(Arc<Stage>, String),
}

impl Checker {
    pub(super) const NAMES: [&str; 2] = ["gate", "reviewer"];
}

#[async_trait]
impl Verifier for Checker {
    fn name(&self) -> String {
        Self::NAMES[usize::from(matches!(self, Self::Reviewer(..)))].into()
    }

    fn stage(&self) -> takeover_core::Stage {
        if matches!(self, Self::Gate(..)) { takeover_core::Stage::Gate } else { takeover_core::Stage::Review }
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let (Self::Gate(stage, member) | Self::Reviewer(stage, member)) = self;
        if change.base != change.candidate && stage.chance(&format!("{member} {}", self.name())).u8(..25) == 0 {
            return Err(Error::could_not_run("a service is down"));
        }
        let changed = context.repository().changes(&stage.base, &change.candidate).await?;
        let paths = changed.iter().map(|file| file.path.as_str());
        let finding = match self {
            Self::Gate(..) => is_red(paths).then(|| Finding::blocking("red")),
            Self::Reviewer(..) => match context.ask(Role::Judge, String::new(), None).await? {
                Some(Opinion { approves: true }) => paths.clone().find(|it| it.ends_with("/odd")).map(Finding::suspect),
                _ => Some(Finding::blocking("refused")),
            },
        };
        if finding.as_ref().is_none_or(|finding| finding.weight == Weight::Suspect) {
            stage.facts().passed.insert((self.name(), change.candidate.clone()));
        }
        Ok(finding.into_iter().collect())
    }
}

#[async_trait]
impl Authority for Agent {
    async fn rule(&self, _: &Question, _: &Context) -> Result<Ruling> {
        let (answer, reason) = ("The first.".into(), String::new());
        Ok(if self.0.chance(&self.1).bool() { Ruling::Decide { answer, reason } } else { Ruling::Park { reason } })
    }
}
