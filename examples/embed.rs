//! Embeds the engine with a verifier of your own. Run it in a git repository; it spends up to $5.

use takeover_core::{
    Ceilings, Change, ClaudeCode, Context, Engine, Finding, Result, Usd, Verdict, Verifier, async_trait,
};
use takeover_gates::Gates;

struct HasChangelog;

#[async_trait]
impl Verifier for HasChangelog {
    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let changelog = context.file(&change.candidate, "CHANGELOG.md").await?;
        Ok(changelog.is_none().then(|| Finding::blocking("CHANGELOG.md is missing")).into_iter().collect())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut engine = Engine::builder(".", ClaudeCode::default())
        .verifier(Gates::new(["sh check.sh"]))
        .verifier(HasChangelog)
        .start("Get the tests passing.", Ceilings::new(Usd::dollars(5), 4))
        .await?;
    println!("{}", engine.run().await?);
    Ok(())
}
