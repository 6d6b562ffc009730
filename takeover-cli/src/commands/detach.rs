//! `--detach`: hands a run to a supervisor that has no terminal.

use std::fs::OpenOptions;
use std::process::{Command, Stdio};
use std::time::Duration;

use takeover_core::{Engine, Error, Event, Result, Runs};

use super::{control, supervise};
use crate::args::Which;
use crate::config::Options;
use crate::render::{Code, Report, terminal};

const PATIENCE: Duration = Duration::from_secs(120);

/// Returns once the worker has started, so that nobody walks away from a run whose gates cannot.
pub async fn hand_over(engine: Engine, runs: &Runs) -> Result<Report> {
    let run = engine.records().clone();
    let (control, log) = (run.control(), run.folder().join("supervisor.log"));
    let before = control.records().await?.len();
    drop(engine);
    let spawn = || {
        let output = OpenOptions::new().create(true).append(true).open(&log)?;
        let mut supervisor = Command::new(std::env::current_exe()?);
        supervisor
            .args(["supervise", "--run", run.id()])
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
    };
    let mut supervisor = spawn().map_err(|error| Error::file(&log, &error))?;
    terminal::aside("Waiting for the baseline. The run goes on even if you press Ctrl-C now.");
    let began = std::time::Instant::now();
    loop {
        let exit = supervisor.try_wait().map_err(|error| Error::file(&log, &error))?;
        let records = control.records().await?;
        let has = |wanted: fn(&Event) -> bool| records.iter().skip(before).any(|record| wanted(&record.event));
        let has_begun = has(|event| matches!(event, Event::Resumed { .. }));
        if exit.is_some() && !has_begun {
            return Err(Error::fault(
                "the background supervisor did not start",
                format!("See {}, then resume.", log.display()),
            ));
        }
        if exit.is_some()
            || has(|event| matches!(event, Event::Invoked(_) | Event::Waiting(_)))
            || (has_begun && began.elapsed() > PATIENCE)
        {
            let mut report = control::status_of(&run, runs).await?;
            match exit {
                None => report
                    .text
                    .push_str(&format!("\nIt carries on in the background. Progress goes to {}", log.display())),
                Some(exit) if exit.code() == Some(Code::Usage as i32) => report.code = Code::Usage,
                Some(_) => report.code = control.status().await?.state.into(),
            }
            return Ok(report);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub async fn carry_on(which: &Which) -> Result<Report> {
    rustix::process::setsid()
        .map_err(|error| Error::fault(format!("cannot leave the terminal: {error}"), "Use `resume --detach`."))?;
    supervise::resume(which, Options::default(), &Default::default(), false).await
}
