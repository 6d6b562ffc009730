//! A worker with no model behind it, for tests and demonstrations.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::base::{Error, Exit, Result, Spend, Usd, platform};
use crate::model::{Failure, Metering, Role};
use crate::runtime::{Finished, Invocation, Order, Outcome, Program, Worker};

/// What a [`ScriptedWorker`] does in one invocation. The default does nothing, costs nothing and gives no reply.
#[derive(Clone, Debug, Default)]
pub struct ScriptStep {
    command: Option<String>,
    cost: Usd,
    reply: Option<Value>,
    failure: Option<Failure>,
}

impl ScriptStep {
    /// Runs a shell command in the order's folder, within the fence. If it fails, so does the run.
    pub fn run(command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::default() }
    }

    /// Then replies with this.
    #[must_use]
    pub fn reply(self, reply: Value) -> Self {
        Self { reply: Some(reply), ..self }
    }

    /// Then reports that the task is done.
    #[must_use]
    pub fn done(self, summary: &str) -> Self {
        self.reply(json!({ "status": "done", "summary": summary }))
    }

    /// Then reports that there is more to do.
    #[must_use]
    pub fn going_on(self, summary: &str) -> Self {
        self.reply(json!({ "status": "continue", "summary": summary }))
    }

    /// Then fails.
    #[must_use]
    pub fn fail(self, failure: Failure) -> Self {
        Self { failure: Some(failure), ..self }
    }

    /// Reports this much spend, as one response.
    #[must_use]
    pub fn costing(self, cost: Usd) -> Self {
        Self { cost, ..self }
    }
}

/// Plays a script for each role. A finished script repeats its last move. Clones share their scripts.
#[derive(Clone, Default)]
pub struct ScriptedWorker(Arc<Mutex<Scripts>>);

#[derive(Default)]
struct Scripts {
    moves: BTreeMap<Role, VecDeque<ScriptStep>>,
    orders: Vec<Order>,
}

impl ScriptedWorker {
    /// A worker that makes these moves, one for each cycle.
    pub fn new(moves: impl IntoIterator<Item = ScriptStep>) -> Self {
        Self::default().playing(Role::Worker, moves)
    }

    /// Sets the script for a role.
    #[must_use]
    pub fn playing(self, role: Role, moves: impl IntoIterator<Item = ScriptStep>) -> Self {
        self.scripts().moves.insert(role, moves.into_iter().collect());
        self
    }

    /// The orders that it was given in a role, oldest first.
    pub fn orders(&self, role: Role) -> Vec<Order> {
        self.scripts().orders.iter().filter(|order| order.role == role).cloned().collect()
    }

    fn scripts(&self) -> MutexGuard<'_, Scripts> {
        self.0.lock()
    }

    fn next(&self, order: &Order) -> (ScriptStep, usize) {
        let mut scripts = self.scripts();
        scripts.orders.push(order.clone());
        let moves = scripts.moves.entry(order.role).or_default();
        let next = if moves.len() > 1 { moves.pop_front() } else { moves.front().cloned() };
        (next.unwrap_or_default(), scripts.orders.len())
    }
}

#[async_trait]
impl Worker for ScriptedWorker {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        let (ScriptStep { command, cost, reply, mut failure }, count) = self.next(order);
        invocation.spent(Spend::reported(cost));
        if order.budget.is_reached_by(Spend::reported(cost)) {
            failure = Some(Failure::OutOfBudget);
        }
        if let Some(command) = command {
            invocation.doing(&command);
            let shell = Program::new([platform::SHELL, "-c", &command]);
            let Finished { exit, stderr } = invocation.run(order, shell, |_| ControlFlow::Continue(())).await?;
            match exit {
                Exit::Code(0) => {}
                Exit::Ended => failure = Some(Failure::Cancelled),
                _ => {
                    failure =
                        Some(Error::fault(format!("the scripted `{command}` {exit}\n{stderr}"), "Correct it.").into())
                }
            }
        }
        let conversation = order.conversation.clone().or_else(|| Some(format!("scripted-{count}")));
        Ok(Outcome { spend: Some(Spend::reported(cost)), reply, failure, conversation, ..Outcome::default() })
    }

    fn metering(&self, _: Role) -> Metering {
        Metering::OwnCap
    }

    async fn recover(&self, invocation: &Invocation) -> Outcome {
        Outcome { spend: Some(invocation.spend_so_far().unwrap_or_default()), ..Outcome::default() }
    }
}
