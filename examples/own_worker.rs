//! A worker of your own. It need not be a model: this one runs `sh fix.sh`, and its claims are checked like any other's.

use std::ops::ControlFlow;

use serde_json::json;
use takeover_core::{
    Ceilings, Engine, Exit, Failure, Invocation, Order, Outcome, Program, Result, Spend, Usd, Worker, async_trait,
};
use takeover_gates::Gates;

struct Fixer;

#[async_trait]
impl Worker for Fixer {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        // Through the invocation, the program is fenced, gets its orders on standard input, and ends with the run.
        let show = |line: &str| {
            invocation.doing(line);
            ControlFlow::Continue(())
        };
        let finished = invocation.run(order, Program::new(["sh", "fix.sh"]), show).await?;
        // It has to say so: spend that is unknown is booked as the whole budget.
        let free = Spend::reported(Usd::ZERO);
        Ok(match finished.exit {
            Exit::Code(0) => Outcome::replied(json!({ "status": "done", "summary": "Ran the fixer." }), free),
            Exit::Ended => Outcome::failed(Failure::Cancelled, free),
            _ => Outcome::failed(Failure::Crashed { detail: finished.stderr }, free),
        })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut engine = Engine::builder(".", Fixer)
        .verifier(Gates::new(["sh check.sh"]))
        .start("Get the tests passing.", Ceilings::new(Usd::dollars(1), 4))
        .await?;
    println!("{}", engine.run().await?);
    Ok(())
}
