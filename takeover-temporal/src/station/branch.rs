//! Delivers a run that has no pull request. It is done only when its work is on a branch of its repository.

use takeover::{Ending, Engine, Landing, Pushed, Question, Reopening, Result, Step, Takeover, text};

pub async fn step(engine: &mut Engine, takeover: &Takeover) -> Result<Step> {
    match engine.step_short_of_done().await? {
        Some(step) => Ok(step),
        None => engine.end_with(engine.meanwhile(Box::pin(push(engine, takeover))).await).await,
    }
}

async fn push(engine: &Engine, takeover: &Takeover) -> Result<Option<Ending>> {
    let state = engine.state();
    // A plan may have had nothing left to do.
    if state.verified_work().is_none() || state.pull_request.is_some() {
        return Ok(Some(Ending::Done));
    }
    let landing = Landing::verified(engine.records()).await?;
    let target = landing.target().await?;
    let heads = landing.run().repository().heads(&target).await?;
    let obstacle = match landing.push(&target, &heads, &|it| takeover.merge_checks(it)).await? {
        Pushed::At(_) => return Ok(Some(Ending::Done)),
        _ if state.has_unheard_word() => return engine.revise(Reopening::default()).await.map(|()| None),
        Pushed::Withheld(clash) => format!("The work does not go with what the repository has: {clash}."),
        Pushed::Refused(reason) => format!("The push was refused. It said: {}", text::one_line(&reason, 1500)),
    };
    let question = format!("How should the work get to its branch? {obstacle}");
    let question = Question::new(question, "Remove the obstacle and say so, or say what should change.");
    engine.park(question, "Only the owner can see to the repository.").await.map(|()| Some(Ending::NeedsOwner))
}
