//! The helper process: it stands between the supervisor and a command where bubblewrap cannot.
//!
//! Its standard input is a lifeline. A byte asks it to interrupt the command. The end of input, which comes however
//! the supervisor dies, makes it kill every descendant.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::descendants::Descendants;
use super::{FileAccess, GRACE, Launch};
use crate::base::{At, Result, platform};

const FLAG: &str = "--takeover-helper";

#[derive(Serialize, Deserialize)]
struct Brief {
    stdin: Option<PathBuf>,
    landlock: Option<FileAccess>,
    is_server: bool,
}

pub(super) fn argv(program: &Path, launch: &Launch, landlock: Option<FileAccess>) -> Result<Vec<OsString>> {
    let brief = Brief { stdin: launch.stdin.clone(), landlock, is_server: launch.is_server };
    let brief = serde_json::to_string(&brief).map_err(io::Error::other).at(program)?;
    Ok(vec![program.into(), FLAG.into(), brief.into()])
}

/// Acts as the helper if this process was started as one, and returns its exit code. Otherwise does nothing.
///
/// Call it first in `main`, before any thread starts, and name the program with [`Host::helper`](crate::Host::helper):
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     if let Some(code) = takeover_core::serve_helper() {
///         return code;
///     }
///     // The program's own work.
///     std::process::ExitCode::SUCCESS
/// }
/// ```
pub fn serve_helper() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [flag, brief, program, arguments @ ..] = arguments.as_slice() else { return None };
    (flag == FLAG).then(|| {
        let mut command = Command::new(program);
        command.args(arguments);
        let brief = serde_json::from_slice(brief.as_encoded_bytes()).map_err(io::Error::other);
        let code = brief.and_then(|brief| keep(command, brief)).unwrap_or_else(|error| {
            writeln!(io::stderr(), "{error}").ok();
            1
        });
        ExitCode::from(u8::try_from(code).unwrap_or(1))
    })
}

fn keep(mut command: Command, brief: Brief) -> io::Result<i32> {
    let adopts_orphans = platform::adopt_orphans();
    command.stdin(brief.stdin.map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from));
    // A `kill 0` in the command must not take the helper with it.
    platform::in_own_group(&mut command);
    let mut child = spawn(command, brief.landlock)?;

    let (signals, lifeline) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lock().bytes().map_while(Result::ok).try_for_each(|byte| signals.send(byte))
    });
    let mut descendants = Descendants::beneath(std::process::id());
    let tick = Duration::from_millis(if adopts_orphans { 10 } else { 200 });
    let mut interrupted: Option<Instant> = None;
    let code = loop {
        if let Some(code) = platform::reap(&mut child) {
            break code;
        }
        if !adopts_orphans {
            descendants.refresh();
        }
        match (lifeline.recv_timeout(tick), interrupted) {
            (Err(RecvTimeoutError::Timeout), _) | (Ok(_), Some(_)) => {}
            (_, None) => {
                platform::interrupt(child.id(), brief.is_server);
                interrupted = Some(Instant::now());
            }
            (Err(RecvTimeoutError::Disconnected), Some(at)) if at.elapsed() < GRACE => std::thread::sleep(tick),
            (Err(RecvTimeoutError::Disconnected), Some(_)) => break 137,
        }
    };
    // Bounded, because a descendant that became another user cannot be killed.
    let began = Instant::now();
    while descendants.kill() && began.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(2));
    }
    platform::reap(&mut child);
    Ok(code)
}

/// Landlock binds one thread and its children, so the helper itself stays out of the command's reach.
fn spawn(mut command: Command, landlock: Option<FileAccess>) -> io::Result<Child> {
    let fenced = std::thread::spawn(move || {
        match landlock {
            #[cfg(target_os = "linux")]
            Some(access) => super::landlock::restrict(&access)?,
            #[cfg(not(target_os = "linux"))]
            Some(_) => return Err(io::Error::other("Landlock needs Linux")),
            None => {}
        }
        command.spawn()
    });
    fenced.join().map_err(|_| io::Error::other("the command could not be started"))?
}
