//! Processes on macOS and Windows.

use std::path::PathBuf;

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Listener, Process};

pub(crate) fn processes() -> Vec<Process> {
    let system = look(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    let describe = |process: &sysinfo::Process| {
        // A dead parent's id is not cleared, and may since have gone to a younger process.
        let parent = process.parent().and_then(|pid| system.process(pid));
        let parent = parent.filter(|parent| parent.start_time() <= process.start_time() && process.start_time() > 0);
        let parent = parent.map_or(0, |parent| parent.pid().as_u32());
        Process { pid: process.pid().as_u32(), parent, started: process.start_time().to_string() }
    };
    system.processes().values().filter(|it| it.status() != ProcessStatus::Zombie).map(describe).collect()
}

pub(super) fn working_folders(_: &[Process]) -> Vec<(u32, PathBuf, String)> {
    let system = look(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always));
    let describe =
        |it: &sysinfo::Process| Some((it.pid().as_u32(), it.cwd()?.into(), it.name().to_string_lossy().into()));
    system.processes().values().filter_map(describe).collect()
}

pub(super) fn look(which: ProcessesToUpdate<'_>, detail: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, detail);
    system
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn listeners() -> Vec<Listener> {
    let netstat = if cfg!(windows) { "netstat" } else { "/usr/sbin/netstat" };
    let printed = std::process::Command::new(netstat).args(["-an", "-p", "tcp"]).output();
    printed.map(|printed| listeners_in(&String::from_utf8_lossy(&printed.stdout))).unwrap_or_default()
}

pub(super) fn listeners_in(netstat: &str) -> Vec<Listener> {
    let port = |row: &str| row.split_whitespace().nth_back(2)?.rsplit(['.', ':']).next()?.parse().ok();
    let ports = netstat.lines().filter(|row| row.contains("LISTEN")).filter_map(port);
    ports.map(|port| Listener { port, id: String::new() }).collect()
}

/// `netstat` does not say.
#[cfg(not(target_os = "linux"))]
pub(crate) fn is_held(_: &Listener, _: &[u32]) -> bool {
    false
}
