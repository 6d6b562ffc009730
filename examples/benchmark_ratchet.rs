//! A verifier of your own: the work may not make a benchmark worse. `sh bench.sh` prints its cost as its last line.

use takeover_core::{
    Ceilings, Change, ClaudeCode, Commit, Context, Engine, Finding, Result, Stage, Usd, Verdict, Verifier, async_trait,
};
use takeover_gates::{Gates, Protected};

const TOLERANCE: f64 = 1.05;

struct NoSlower;

#[async_trait]
impl Verifier for NoSlower {
    /// It is slow, so it waits for a claim of done with green gates.
    fn stage(&self) -> Stage {
        Stage::Claim
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let finding = match (cost(&change.base, context).await?, cost(&change.candidate, context).await?) {
            (Some(before), Some(after)) if after <= before * TOLERANCE => return Ok(Verdict::default()),
            (Some(before), Some(after)) => format!("the benchmark went from {before} to {after}"),
            _ => "the benchmark gave no figure".into(),
        };
        Ok(Verdict::from_iter([Finding::blocking(finding)]))
    }
}

/// The context runs it on a clean checkout, within the fence.
async fn cost(commit: &Commit, context: &Context) -> Result<Option<f64>> {
    let ran = context.run(&context.checkout(commit).await?, "sh bench.sh").await?;
    let mut figure = None;
    ran.each_line(|line| figure = line.trim().parse().ok());
    Ok(figure.filter(|_| ran.exit.success()))
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut engine = Engine::builder(".", ClaudeCode::default())
        .verifier(Gates::new(["sh check.sh"]))
        .verifier(Protected::new(["bench.sh"])?)
        .verifier(NoSlower)
        .start("Get the tests passing.", Ceilings::new(Usd::dollars(5), 4))
        .await?;
    println!("{}", engine.run().await?);
    Ok(())
}
