//! Has a goal worked and verified, and merges the result. Run it in a Rust project; it spends up to $5.

use takeover::{Error, Landed, Landing, Recipe, Result, Takeover, Usd};

#[tokio::main]
async fn main() -> Result<()> {
    // Gates, test integrity, watched files, review and the sandbox are all on.
    let recipe = Recipe::goal("Get the tests passing.").gate("cargo test").ceilings(Usd::dollars(5), 4);
    let takeover = Takeover::default();
    let mut engine = takeover.start(".", recipe).await?;
    println!("{}", engine.run().await?);

    let work = Landing::verified(engine.records()).await?;
    match work.merge(|| takeover.merge_checks(&work)).await? {
        Landed::Rejected(_) => Err(Error::fault("the work fails together with your branch", "Start a run from there.")),
        _ => Ok(()),
    }
}
