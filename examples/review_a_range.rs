//! The red cell and the judge alone, with no run: `review_a_range BASE HEAD "what it is meant to do"`.

use std::process::ExitCode;

use takeover_core::{Ceilings, Change, ClaudeCode, Engine, Error, Result, Usd};
use takeover_gates::{Review, When};

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [base, head, intent] = arguments.as_slice() else {
        return Err(Error::usage("three arguments are needed", "Give BASE, HEAD and the change's intent."));
    };
    let mut inspector = Engine::builder(".", ClaudeCode::default())
        .verifier(Review::new(When::EveryClaim))
        .inspector(base, Ceilings::new(Usd::dollars(3), 1))
        .await?;
    let head = inspector.context().repository().commit(head).await?;
    let assessment = inspector.assess(Change::new(intent, inspector.base(), head), &[]).await?;

    assessment.obstacles().for_each(|finding| println!("{finding}\n{}", finding.detail));
    println!("The review cost {}.", inspector.context().state().spend);
    Ok(if assessment.accepts() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
