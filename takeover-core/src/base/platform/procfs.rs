//! Processes on Linux. Reading `/proc` gives their start times to the tick, where `sysinfo` gives seconds.

use std::fs;
use std::path::{Path, PathBuf};

use super::Process;

pub(crate) fn processes() -> Vec<Process> {
    let read = |folder: &Path| {
        let pid = folder.file_name()?.to_str()?.parse().ok()?;
        let stat = fs::read(folder.join("stat")).ok()?;
        // The command's name comes first, in brackets, and may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let (state, parent, threads, started) = (*fields.first()?, fields.get(1)?, *fields.get(17)?, fields.get(19)?);
        let is_dead = state == "Z" && threads == "1";
        (!is_dead).then_some(Process { pid, parent: parent.parse().ok()?, started: (*started).into() })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| read(&entry.path())).collect()
}

pub(super) fn working_folders(processes: &[Process]) -> Vec<(u32, PathBuf, String)> {
    let describe = |Process { pid, .. }: &Process| {
        let command = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).ok()?).replace('\0', " ");
        Some((*pid, fs::read_link(format!("/proc/{pid}/cwd")).ok()?, command))
    };
    processes.iter().filter_map(describe).collect()
}
