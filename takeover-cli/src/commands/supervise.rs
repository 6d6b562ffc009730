//! Running an engine in the foreground, and `resume`.

use takeover_core::{Amendment, Ending, Engine, Error, Result, Runs, Stopper};

use super::detach;
use crate::args::{Reload, Which};
use crate::assembly::{self, Place};
use crate::config::Options;
use crate::render::{Report, briefing, summary, table, terminal};

pub async fn supervise(mut engine: Engine, runs: &Runs, detached: bool) -> Result<Report> {
    if detached {
        return detach::hand_over(engine, runs).await;
    }
    stop_on_signal(engine.stopper())?;
    let ended = engine.run().await;
    terminal::aside("");
    let status = engine.state().status(false);
    let mut report = summary::report(&engine.state(), &status, runs);
    report.code = status.state.into();
    Ok(ended.err().into_iter().fold(report, Report::failing))
}

/// A hang-up is left alone: under `nohup` it must be ignored, and otherwise it ends the supervisor like any crash.
pub fn stop_on_signal(stopper: Stopper) -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals =
            signal(kind).map_err(|error| Error::fault(format!("cannot handle signals: {error}"), "Try again."))?;
        let stopper = stopper.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stopper.stop();
        });
    }
    Ok(())
}

pub async fn resume(which: &Which, mut flags: Options, reload: &Reload, detached: bool) -> Result<Report> {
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
    if state.ending == Some(Ending::Done) && !reload.reload_plan {
        return Ok(summary::report(&state, &state.status(false), &runs));
    }
    if !state.settings.parts.is_object() {
        return Err(Error::usage("this run was started by another program", "Resume it with that program."));
    }
    flags
        .paths_mut()
        .filter(|path| !path.starts_with("~"))
        .for_each(|path| *path = place.repository.project_folder().join(&*path));
    let mut options = Options::from_given(state.settings.parts.clone())?;
    let (mut prompts, mut deadline) = (state.settings.prompts.clone(), Some(state.settings.ceilings.until));
    if reload.reload_config {
        place.repository =
            takeover_core::Repository::discover(place.repository.root().join(&state.folder), &place.host).await?;
        let file;
        (place, file) = place.configured(&mut flags).await?;
        options = Options { plan: options.plan.clone(), ..file.options.over(&options)? };
        prompts = place.prompts(&options)?;
        deadline = deadline.filter(|_| file.options.until.is_none());
    }
    let options = flags.over(&options)?;
    let mut settings = assembly::settings(&options)?;
    settings.prompts = prompts;
    // Read again, a time of day would move on to tomorrow.
    settings.ceilings.until = deadline.filter(|_| flags.until.is_none()).unwrap_or(settings.ceilings.until);

    let mut amendment = Amendment::default();
    (amendment.run, amendment.settings, amendment.replace_verifiers) = (Some(run.id().into()), Some(settings), true);
    amendment.reload_plan = reload.reload_plan;
    let engine = place.builder(&options)?.resume(amendment).await?;
    let state = engine.state();
    let terms = [
        ("Resuming", state.run.clone()),
        ("Gates", options.gates.join("\n")),
        ("Ceilings", briefing::ceilings(&state.settings.ceilings)),
    ];
    terminal::aside(&format!(
        "{}{}",
        table(terms),
        briefing::table(&briefing::fence(&state.settings.fence, state.tier))
    ));
    supervise(engine, &runs, detached).await
}
