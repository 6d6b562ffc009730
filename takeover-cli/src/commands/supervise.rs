//! Running an engine in the foreground, and `resume`.

use takeover_core::{Amendment, Ending, Engine, Error, Result, Runs, Settings};

use super::detach;
use crate::args::{Reload, Which};
use crate::assembly::{self, Place};
use crate::config::Options;
use crate::platform::stop_on_signal;
use crate::render::{Output, briefing, summary, table, terminal};

pub async fn supervise(mut engine: Engine, runs: &Runs, detached: bool) -> Result<Output> {
    if detached {
        return detach::hand_over(engine, runs).await;
    }
    stop_on_signal(engine.stopper())?;
    let ended = engine.run().await;
    terminal::aside("");
    let status = engine.state().status(false);
    let mut output = summary::of_run(&engine.state(), &status, runs);
    output.code = status.state.into();
    Ok(ended.err().into_iter().fold(output, Output::failing))
}

pub async fn resume(which: &Which, mut flags: Options, reload: &Reload, detached: bool) -> Result<Output> {
    if flags.has_goal() || !flags.criteria.is_empty() || !flags.sections.is_empty() {
        return Err(Error::usage(
            "a run's goal cannot be changed",
            "Add an order with `takeover steer`, or start a new run. To name a run, use --run ID.",
        ));
    }
    flags.expand();
    let mut place = Place::here().await?;
    let runs = place.repository.runs();
    let run = runs.find(which.run.as_deref())?;
    let state = run.control().state().await?;
    if run.is_managed() {
        let remedy = "Use `takeover loop resume` or `takeover fleet resume`.";
        return Err(Error::usage(format!("run {} belongs to a loop or a fleet", run.id()), remedy));
    }
    if state.ending == Some(Ending::Done) && !reload.reload_plan {
        return Ok(summary::of_run(&state, &state.status(false), &runs));
    }
    flags
        .paths_mut()
        .filter(|path| !path.starts_with("~"))
        .for_each(|path| *path = place.repository.project_folder().join(&*path));
    let mut settings = assembly::amended(&state.settings, &flags)?;
    if reload.reload_config {
        settings = reloaded(&mut place, &state.folder, settings).await?;
    }
    let (options, _) = assembly::recall(&settings)?;

    let mut amendment = Amendment::default();
    (amendment.run, amendment.settings, amendment.replace_verifiers) = (Some(run.id().into()), Some(settings), true);
    amendment.reload_plan = reload.reload_plan;
    let engine = place.builder(&options)?.resume(amendment).await?;
    let state = engine.state();
    let terms = [
        ("Resuming", state.run.clone()),
        ("Gates", state.gate_commands().join("\n")),
        ("Ceilings", briefing::ceilings(&state.settings.ceilings)),
    ];
    terminal::aside(&format!(
        "{}{}",
        table(terms),
        briefing::table(&briefing::fence(&state.settings.fence, state.tier))
    ));
    supervise(engine, &runs, detached).await
}

/// The run's flags, over its project's file and prompts as they are now.
async fn reloaded(place: &mut Place, folder: &str, earlier: Settings) -> Result<Settings> {
    let (options, flags) = assembly::recall(&earlier)?;
    let file;
    (*place, file) = Place::at(place.repository.root().join(folder)).await?.configured(&mut Options::default()).await?;
    let file = Options { goal: None, goal_file: None, plan: options.plan, sections: options.sections, ..file.options };
    let reloaded = place.layered(&flags, &file).await?;
    let mut settings = assembly::settings(&reloaded)?;
    (settings.prompts, settings.parts) = (place.prompts(&reloaded)?, assembly::record(&reloaded, &flags)?);
    if reloaded.until == options.until {
        settings.ceilings.until = earlier.ceilings.until;
    }
    Ok(settings)
}
