//! Processes on macOS and Windows.

use std::path::PathBuf;

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::Process;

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
