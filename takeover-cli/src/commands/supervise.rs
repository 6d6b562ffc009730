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
    let listen =
        |kind| signal(kind).map_err(|error| Error::fault(format!("cannot handle signals: {error}"), "Try again."));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut suspend = listen(SignalKind::from_raw(rustix::process::Signal::TSTP.as_raw()))?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => stopper.stop(),
                _ = terminate.recv() => stopper.stop(),
                // The worker would go on with nobody watching it.
                _ = suspend.recv() => terminal::aside("A run cannot be suspended. Ctrl-C stops it, and `takeover resume --detach` carries on in the background."),
            }
        }
    });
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
    flags
        .paths_mut()
        .filter(|path| !path.starts_with("~"))
        .for_each(|path| *path = place.repository.project_folder().join(&*path));
    let (mut options, earlier_flags) = assembly::recall(&state.settings)?;
    let (mut prompts, mut deadline) =
        (state.settings.prompts.clone(), Some(state.settings.ceilings.until).filter(|_| flags.until.is_none()));
    let all_flags = flags.over(&earlier_flags)?;
    if reload.reload_config {
        place.repository =
            takeover_core::Repository::discover(place.repository.root().join(&state.folder), &place.host).await?;
        let file;
        (place, file) = place.configured(&mut Options::default()).await?;
        let file = Options {
            goal: None,
            goal_file: None,
            plan: options.plan.clone(),
            sections: options.sections.clone(),
            ..file.options
        };
        let reloaded = place.layered(&all_flags, &file).await?;
        deadline = deadline.filter(|_| reloaded.until == options.until);
        (prompts, options) = (place.prompts(&reloaded)?, reloaded);
    }
    let options = flags.over(&options)?;
    let mut settings = assembly::settings(&options)?;
    (settings.prompts, settings.parts) = (prompts, assembly::record(&options, &all_flags)?);
    // Read again, a time of day would move on to tomorrow.
    settings.ceilings.until = deadline.unwrap_or(settings.ceilings.until);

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
