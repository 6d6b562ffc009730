//! An authority of your own: the worker's questions go to whoever is at the terminal.

use takeover_core::text::one_line;
use takeover_core::{Authority, Ceilings, ClaudeCode, Context, Engine, Question, Result, Ruling, Usd, async_trait};
use takeover_gates::Gates;

struct Person;

#[async_trait]
impl Authority for Person {
    async fn rule(&self, question: &Question, _: &Context) -> Result<Ruling> {
        // An agent wrote the question, so escape sequences are taken out of it.
        println!("{}\nYour answer, or nothing to park it:", one_line(&question.question, 500));
        // Blocking here would keep the engine from noticing a stop or a deadline.
        let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await;
        Ok(match line.ok().flatten().filter(|answer| !answer.trim().is_empty()) {
            Some(answer) => Ruling::Decide { answer, reason: "The owner said so.".into() },
            None => Ruling::Park { reason: "Nobody answered.".into() },
        })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut engine = Engine::builder(".", ClaudeCode::default())
        .verifier(Gates::new(["sh check.sh"]))
        .authority(Person)
        .start("Get the tests passing.", Ceilings::new(Usd::dollars(5), 4))
        .await?;
    println!("{}", engine.run().await?);
    Ok(())
}
