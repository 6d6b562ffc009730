//! What differs between operating systems.

#[cfg(any(test, not(target_os = "linux")))]
mod portable;
#[cfg(target_os = "linux")]
mod procfs;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(not(target_os = "linux"))]
pub(crate) use portable::*;
#[cfg(target_os = "linux")]
pub(crate) use procfs::*;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// A live process.
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    /// Tells it from a later one with the same id.
    pub(crate) started: String,
}

/// A socket that waits to be reached.
pub(crate) struct Listener {
    pub(crate) port: u16,
    /// What tells who holds it, where the system says.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    id: String,
}

/// Every process but this one, its ancestors, and those that are `program` or were started by it: its id, its working
/// folder and its command.
pub(crate) fn other_processes(program: Option<&Path>) -> Vec<(u32, PathBuf, String)> {
    let all = processes();
    let parent = |pid: &u32| all.iter().find(|process| process.pid == *pid).map(|process| process.parent);
    let lineage = |pid| std::iter::successors(Some(pid), parent).take(all.len());
    let (ours, mut found) = (Vec::from_iter(lineage(std::process::id())), working_folders(&all));
    let is_program = |command: &str| {
        let name = command.split(' ').next().and_then(|it| Path::new(it).file_name());
        program.is_some_and(|it| it.file_name() == name || command.starts_with(&*it.to_string_lossy()))
    };
    let others = found.iter().filter(|(pid, _, command)| !ours.contains(pid) && is_program(command));
    let roots: Vec<_> = others.map(|(pid, ..)| *pid).collect();
    found.retain(|(pid, ..)| !ours.contains(pid) && !lineage(*pid).any(|it| roots.contains(&it)));
    found
}

/// [`Path::canonicalize`], without the prefix that it adds on Windows and that git does not take.
pub(crate) trait RealPath {
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_portable_listing_agrees_with_linux_about_a_child() {
        let mut child = std::process::Command::new("sleep").arg("60").current_dir("/usr").spawn().unwrap();
        let pid = child.id();
        let parent = |all: Vec<Process>| all.iter().find(|it| it.pid == pid).map(|it| it.parent);
        let parents = [parent(portable::processes()), parent(procfs::processes())];
        let folder = portable::working_folders(&[]).into_iter().find(|it| it.0 == pid).map(|it| it.1);
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(parents, [Some(std::process::id()); 2]);
        assert_eq!(folder, Some("/usr".into()));
        assert_eq!(parent(portable::processes()), None);
    }

    #[test]
    fn a_listener_is_found_with_its_holder() {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = socket.local_addr().unwrap().port();
        let listener = procfs::listeners().into_iter().find(|it| it.port == port).unwrap();
        assert!(procfs::is_held(&listener, &[std::process::id()]));
        assert!(!procfs::is_held(&listener, &[]));
    }

    #[test]
    fn netstat_is_read_as_macos_and_windows_print_it() {
        let printed = "tcp4  0  0  127.0.0.1.5432  *.*  LISTEN\ntcp46  0  0  *.8080  *.*  LISTEN\n\
                       tcp4  0  0  10.0.0.2.50000  10.0.0.3.443  ESTABLISHED\n  TCP  [::]:135  [::]:0  LISTENING\n";
        assert_eq!(portable::listeners_in(printed).iter().map(|it| it.port).collect::<Vec<_>>(), [5432, 8080, 135]);
    }
}
