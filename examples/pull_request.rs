//! Has a goal worked, and sees its pull request through to the merge. It spends up to $10.

use std::time::Duration;

use takeover::{Delivery, Following, Recipe, Result, Takeover, Usd};

#[tokio::main]
async fn main() -> Result<()> {
    let takeover = Takeover::default();
    // Nothing is spent if no pull request could be opened.
    Takeover::check_forge(&takeover.repository(".").await?, None).await?;

    // Failed checks and reviews are worked on within the same ceilings.
    let recipe = Recipe::goal("Get the tests passing.").ceilings(Usd::dollars(10), 8);
    let mut engine = takeover.start(".", recipe).await?;
    let following = Following { poll: Duration::from_secs(5), merges: true };
    engine.control().report(Delivery::Wanted(following)).await?;

    let status = takeover.see_through(&mut engine).await?;
    println!("{status}");
    status.pull_request.iter().for_each(|pull| println!("{} is {}", pull.url, pull.state));
    Ok(())
}
