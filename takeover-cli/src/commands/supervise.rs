//! Running an engine in the foreground, and `resume`.

use takeover::report::wording;
use takeover::{Ending, Engine, Recipe, Reload, Result, RunKind};

use super::detach;
use super::session::{find, stop_on_signal, takeover};
use crate::args::Which;
use crate::platform;
use crate::render::{Output, briefing, summary, table, terminal};

pub async fn supervise(mut engine: Engine, detached: bool) -> Result<Output> {
    if detached {
        return detach::hand_over(engine).await;
    }
    stop_on_signal()?;
    let ended = engine.run().await;
    terminal::aside("");
    let status = engine.state().status(false);
    let mut output = summary::of_run(&engine.state(), &status, engine.records());
    output.code = status.state.into();
    Ok(ended.err().into_iter().fold(output, Output::failing))
}

pub async fn resume(which: &Which, flags: Recipe, reload: Reload, detached: bool) -> Result<Output> {
    let run = find(which).await?;
    let starting = run.repository().runs().starting();
    let state = run.control().state().await?;
    if (state.kind, &state.ending) == (RunKind::Own, &Some(Ending::Done)) && !reload.reload_plan && !flags.has_task() {
        return Ok(summary::of_run(&state, &state.status(false), &run));
    }
    let engine = takeover().resume(&run, flags, reload).await?;
    drop(starting);
    let state = engine.state();
    let terms = [
        ("Resuming", state.run.clone()),
        ("Gates", state.gate_commands().join("\n")),
        ("Ceilings", wording::ceilings(&state.settings.ceilings)),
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
    match resumes {
        true => resume(which, Recipe::default(), Reload::default(), false).await,
        false => supervise(takeover().attach(&find(which).await?).await?, false).await,
    }
}
