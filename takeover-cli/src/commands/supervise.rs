//! Running an engine in the foreground, and `resume`, `revise` and `follow`.

use takeover::report::wording;
use takeover::{Ending, Engine, Following, Landing, PullState, Recipe, Reload, Result, Run, RunKind};

use super::session::{find, stop_on_signal, takeover};
use super::{control, detach, pull_request};
use crate::args::Which;
use crate::platform;
use crate::render::{Output, briefing, summary, table, terminal};

pub async fn supervise(mut engine: Engine, detached: bool) -> Result<Output> {
    if detached {
        return detach::hand_over(engine).await;
    }
    stop_on_signal()?;
    let ended = takeover().see_through(&mut engine).await;
    let run = engine.records().clone();
    drop(engine);
    conclude(&run, ended.err()).await
}

async fn conclude(run: &Run, mut error: Option<takeover::Error>) -> Result<Output> {
    let (state, mut code) = (run.control().state().await.map_err(|unread| error.take().unwrap_or(unread))?, None);
    // A revision goes to the pull request that the run has.
    let is_behind =
        |pull: &takeover::PullRequest| pull.state == PullState::Open && Some(&pull.work) != state.verified_work();
    if state.ending == Some(Ending::Done)
        && !state.revisions.is_empty()
        && state.pull_request.as_ref().is_some_and(is_behind)
    {
        match pull_request::offer(&Landing::verified(run).await?, false).await {
            Ok(offered) => {
                terminal::aside(&offered.text);
                (code, error) = (Some(offered.code), offered.error.or(error));
            }
            Err(failure) => error = Some(failure),
        }
    }
    terminal::aside("");
    let state = run.control().state().await?;
    let status = state.status(false);
    let output = summary::of_run(&state, &status, run).await.exiting(status.state.into());
    Ok(code.into_iter().fold(error.into_iter().fold(output, Output::failing), Output::exiting))
}

pub async fn resume(which: &Which, flags: Recipe, reload: Reload, detached: bool) -> Result<Output> {
    let run = find(which).await?;
    let starting = run.repository().runs().starting();
    let state = run.control().state().await?;
    if (state.kind, &state.ending) == (RunKind::Own, &Some(Ending::Done)) && !reload.reload_plan && !flags.has_task() {
        if reload.reload_config || !flags.given()?.is_empty() {
            terminal::aside("The run is done, so these options change nothing. `takeover revise` takes them.");
        }
        return control::status_of(&run).await;
    }
    if !reload.reload_plan && run.repository().has_newer_plan(&state).await.unwrap_or_default() {
        terminal::aside("It goes on WITHOUT your edits to the plan. To take them in, stop it and add --reload-plan.");
    }
    let engine = takeover().resume(&run, flags, reload).await?;
    drop(starting);
    carry_on(engine, detached).await
}

pub async fn revise(
    which: &Which,
    flags: Recipe,
    reload: Reload,
    merge_in: Option<&str>,
    detached: bool,
) -> Result<Output> {
    let run = find(which).await?;
    let starting = run.repository().runs().starting();
    let engine = takeover().revise(&run, flags, reload, merge_in).await?;
    drop(starting);
    carry_on(engine, detached).await
}

pub async fn follow(
    which: &Which,
    flags: Recipe,
    reload: Reload,
    following: Following,
    detached: bool,
) -> Result<Output> {
    let run = find(which).await?;
    let starting = run.repository().runs().starting();
    let engine = takeover().follow(&run, flags, reload, following).await?;
    drop(starting);
    carry_on(engine, detached).await
}

async fn carry_on(engine: Engine, detached: bool) -> Result<Output> {
    let state = engine.control().state().await?;
    let terms = [
        ("Resuming", state.run.clone()),
        ("Gates", state.gate_commands().join("\n")),
        ("Ceilings", wording::ceilings(&state.settings.ceilings)),
        ("Pull request", state.following.map(wording::following).unwrap_or_default()),
    ];
    terminal::aside(&format!(
        "{}{}",
        table(terms),
        briefing::table(&briefing::fence(&state.settings.fence, state.tier))
    ));
    supervise(engine, detached).await
}

pub async fn in_own_session(which: &Which, resumes: bool) -> Result<Output> {
    platform::leave_terminal()?;
    let run = find(which).await?;
    match resumes {
        false if run.control().state().await?.following.is_some() => {
            stop_on_signal()?;
            conclude(&run, takeover().stand_by(&run).await.err()).await
        }
        true => resume(which, Recipe::default(), Reload::default(), false).await,
        false => supervise(takeover().attach(&run).await?, false).await,
    }
}
