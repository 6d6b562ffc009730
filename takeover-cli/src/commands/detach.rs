//! `--detach`: hands a run to a supervisor that has no terminal.

use std::fs::OpenOptions;
use std::process::{Command, Stdio};
use std::time::Duration;

use takeover_core::{Engine, Error, Event, Result, Runs};

use super::{control, supervise};
use crate::args::Which;
use crate::config::Options;
use crate::render::Report;

/// Returns once the new supervisor has the run, so that `status` and `stop` work straight away.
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
    loop {
        let has_exited = !matches!(supervisor.try_wait(), Ok(None));
        if control.records().await?.iter().skip(before).any(|record| matches!(record.event, Event::Resumed { .. })) {
            let mut report = control::status_of(&run, runs).await?;
            report.text.push_str(&format!("\nIt carries on in the background. Progress goes to {}", log.display()));
            return Ok(report);
        }
        if has_exited {
            return Err(Error::fault(
                "the background supervisor did not start",
                format!("See {}, then resume.", log.display()),
            ));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub async fn carry_on(which: &Which) -> Result<Report> {
    rustix::process::setsid()
        .map_err(|error| Error::fault(format!("cannot leave the terminal: {error}"), "Use `resume --detach`."))?;
    supervise::resume(which, Options::default(), &Default::default(), false).await
}
