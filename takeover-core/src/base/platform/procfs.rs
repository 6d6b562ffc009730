//! Processes on Linux. Reading `/proc` gives their start times to the tick, where `sysinfo` gives seconds.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::{Listener, Process};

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

pub(crate) fn listeners() -> Vec<Listener> {
    // Listeners come first, and the rest of a table is slow to read.
    sockets("tcp", |state| state == "0A")
}

/// The UDP sockets.
pub(crate) fn receivers() -> Vec<Listener> {
    sockets("udp", |_| true)
}

fn sockets(protocol: &str, while_in: fn(&str) -> bool) -> Vec<Listener> {
    let read = |row: String| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let port = u16::from_str_radix(fields.get(1)?.rsplit_once(':')?.1, 16).ok()?;
        while_in(fields.get(3)?).then_some(Listener { port, id: format!("socket:[{}]", fields.get(9)?) })
    };
    let tables = ["", "6"].into_iter().flat_map(|version| fs::File::open(format!("/proc/net/{protocol}{version}")));
    tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok).skip(1).map_while(read)).collect()
}

/// Whether one of these processes has it open.
pub(crate) fn is_held(listener: &Listener, pids: &[u32]) -> bool {
    let mut open = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd"))).flatten().flatten();
    open.any(|file| file.path().read_link().is_ok_and(|target| target.as_os_str() == listener.id.as_str()))
}
