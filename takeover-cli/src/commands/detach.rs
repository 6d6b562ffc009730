//! Hands work to a process that has no terminal.

use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::Duration;

use takeover::fleet::Fleet;
use takeover::loops::{Errand, Loop};
use takeover::{Engine, Error, Event, Result, Run, RunState};

use super::control;
use crate::machine;
use crate::machine::{HOST, store};
use crate::render::{Code, Output, terminal};

const PATIENCE: Duration = Duration::from_secs(120);

/// Starts this program again, in `folder`, with its output added to `log`.
pub fn spawn(arguments: &[&str], folder: &Path, log: &Path) -> Result<Child> {
    machine::in_background(arguments, folder, log)
        .and_then(|mut command| command.spawn())
        .map_err(|error| Error::file(log, &error))
}

pub fn log_in(folder: &Path) -> PathBuf {
    folder.join("supervisor.log")
}

/// Starts a fleet's supervisor, and waits until that has it.
pub async fn start_fleet_supervisor(fleet: &Fleet, folder: &Path) -> Result<()> {
    let log = log_in(&fleet.folder());
    let mut supervisor = spawn(&["fleet", "supervise", "--fleet", fleet.id()], folder, &log)?;
    while fleet.status().await?.state != RunState::Running {
        match supervisor.try_wait().map_err(|error| Error::file(&log, &error))? {
            None => tokio::time::sleep(Duration::from_millis(25)).await,
            Some(exit) if exit.code().is_some_and(|code| code != Code::Usage as i32) => break,
            Some(_) => {
                return Err(Error::fault("the fleet's supervisor did not start", format!("See {}.", log.display())));
            }
        }
    }
    Ok(())
}

pub fn is_a_beginning(event: &Event) -> bool {
    matches!(event, Event::Resumed { .. } | Event::Attached { .. })
}

/// Starts a supervisor, and waits until it records an event that is `awaited`. Returns its exit, if it has ended.
pub async fn start_supervisor(run: &Run, flags: &[&str], awaited: fn(&Event) -> bool) -> Result<Option<ExitStatus>> {
    let mut starting = Some(run.repository().runs().starting());
    let (control, log) = (run.control(), log_in(run.folder()));
    let (before, began) = (control.records().await?.len(), std::time::Instant::now());
    let mut supervisor =
        spawn(&[&["supervise", "--run", run.id()], flags].concat(), &run.repository().project_folder(), &log)?;
    loop {
        let exit = supervisor.try_wait().map_err(|error| Error::file(&log, &error))?;
        let records = control.records().await?;
        let has = |wanted: fn(&Event) -> bool| records.iter().skip(before).any(|record| wanted(&record.event));
        let has_begun = has(is_a_beginning);
        starting.take_if(|_| has_begun);
        if exit.is_some() && !has_begun {
            return Err(Error::fault(
                format!("the supervisor of run {} did not start", run.id()),
                format!("See {}, then try again.", log.display()),
            ));
        }
        if exit.is_some() || has(awaited) || (has_begun && began.elapsed() > PATIENCE) {
            return Ok(exit);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Returns once the worker has started, so that nobody walks away from a run whose gates cannot.
pub async fn hand_over(engine: Engine) -> Result<Output> {
    let run = engine.records().clone();
    drop(engine);
    terminal::aside("Waiting until it is under way. The run goes on even if you press Ctrl-C now.");
    let exit = start_supervisor(&run, &[], |event| {
        matches!(event, Event::Invoked(_) | Event::Waiting(_) | Event::Delivery(_))
    })
    .await?;
    if exit.is_none() && run.control().state().await?.following.is_some() {
        ensure_scheduler().await?;
    }
    let mut output = control::status_of(&run).await?;
    match exit {
        None => output.text.push_str(&format!(
            "\nIt carries on in the background. Progress goes to {}",
            log_in(run.folder()).display()
        )),
        Some(exit) if exit.code() == Some(Code::Usage as i32) => output.code = Code::Usage,
        Some(_) => output.code = run.control().status().await?.state.into(),
    }
    Ok(output)
}

/// Starts the scheduler, if it has anything to do and is not running.
pub async fn ensure_scheduler() -> Result<()> {
    let (loops, began) = (store(), std::time::Instant::now());
    let is_needed = loops.all().iter().any(Loop::needs_a_scheduler) || !Errand::all(&HOST).is_empty();
    if loops.scheduler().is_some() || !is_needed {
        return Ok(());
    }
    std::fs::create_dir_all(loops.folder()).map_err(|error| Error::file(&loops.folder(), &error))?;
    let log = loops.folder().join("scheduler.log");
    let mut child = spawn(&["loop", "scheduler", "--own-session"], &loops.folder(), &log)?;
    while loops.scheduler().is_none() {
        match child.try_wait() {
            Ok(Some(exit)) if exit.success() => break,
            Ok(None) if began.elapsed() < PATIENCE => tokio::time::sleep(Duration::from_millis(25)).await,
            _ => return Err(Error::fault("the scheduler did not start", format!("See {}.", log.display()))),
        }
    }
    Ok(())
}
