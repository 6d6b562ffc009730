//! Keeps a command that shares this machine's network to its own servers and the ports that are open to it.
//!
//! Landlock knows ports, but not hosts, and on most kernels only TCP. So seccomp puts each call that names an address
//! before the helper.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, mmsghdr, seccomp_data, sock_filter};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};
use seccompy::{FilterAction, FilterWithListenerFlags, ReceiveNotificationError, SeccompNotif};

use super::attributes;
use crate::base::platform::Listener;
use crate::base::{RealPath, platform};
use crate::system::launcher::FileAccess;
use crate::system::launcher::descendants::Descendants;

/// A resolver would carry names, and whatever is spelt in them, to any host.
const DNS: u16 = 53;
/// System calls from here up belong to another interface, x32.
const OTHER_INTERFACE: i64 = 0x4000_0000;

/// Puts the filter on the calling thread, and returns where its calls arrive.
pub(super) fn filter() -> io::Result<OwnedFd> {
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |value: i64, steps| step(BPF_JMP | BPF_JEQ, value as u32, 0, steps);
    let end = |action: FilterAction| step(BPF_RET, action.into(), 0, 0);
    let argument = |number: usize| offset_of!(seccomp_data, args) + 8 * number;
    let [allow, ask, pretend, missing] = [
        FilterAction::Allow,
        FilterAction::UserNotif,
        FilterAction::Errno { errno: 0 },
        FilterAction::Errno { errno: libc::ENOSYS as u16 },
    ]
    .map(end);
    let architecture = seccompy::bpf::Architecture::compile_time_arch() as u32;
    let steps: [&[sock_filter]; 9] = [
        &[load(offset_of!(seccomp_data, arch)), step(BPF_JMP | BPF_JEQ, architecture, 1, 0), missing],
        &[load(offset_of!(seccomp_data, nr)), step(BPF_JMP | BPF_JGE, OTHER_INTERFACE as u32, 0, 1), missing],
        &[skip_unless(libc::SYS_io_uring_setup, 1), missing],
        &[libc::SYS_connect, libc::SYS_sendmsg, libc::SYS_sendmmsg].map(|it| [skip_unless(it, 1), ask]).concat(),
        &Vec::from_iter(attributes::CALLS.iter().flat_map(|(number, _)| [skip_unless(*number, 1), ask])),
        // Without an address, this is a plain `send`.
        &[skip_unless(libc::SYS_sendto, 4), load(argument(5)), skip_unless(0, 1), allow, ask],
        // The helper could not read the calls of a process that made itself private.
        &[skip_unless(libc::SYS_prctl, 3), load(argument(0)), skip_unless(libc::PR_SET_DUMPABLE.into(), 1)],
        &[pretend],
        &[allow],
    ];
    let flags = FilterWithListenerFlags { ignore_non_fatal_signals: true, ..Default::default() };
    seccompy::set_filter_with_listener(flags, &steps.concat()).map_err(io::Error::other)
}

/// The helper's side of the filter.
pub(super) struct Watch {
    access: FileAccess,
    open: Vec<u16>,
    /// Ports on which the command was seen to listen.
    own: HashSet<u16>,
    /// Then Landlock can close every other port, which leaves no time between a check and its call for the address
    /// to change. Docker forbids it.
    pub(super) connects_for_commands: bool,
}

impl Watch {
    pub(super) fn new(access: FileAccess, open: Vec<u16>) -> Self {
        Self { access, open, own: HashSet::new(), connects_for_commands: file_of(std::process::id(), 0).is_ok() }
    }

    /// Rules on each call until no process is left to make one.
    pub(super) fn answer(mut self, calls: OwnedFd) {
        let (from, mut gone_in_a_row) = (calls.as_raw_fd(), 0);
        let respond = move |call, outcome: Result<(), Errno>| {
            let refuse = |errno: Errno| seccompy::fail_syscall(call, errno.raw_os_error() as u16);
            seccompy::send_response(from, outcome.map_or_else(refuse, |()| seccompy::return_syscall(call, 0))).ok()
        };
        // One caller's death looks the same as the last one's.
        while gone_in_a_row < 1000 {
            let call = match seccompy::receive_notification(from) {
                Ok(call) => call,
                Err(ReceiveNotificationError::Interrupted | ReceiveNotificationError::Unknown(libc::EINTR)) => {
                    gone_in_a_row += 1;
                    continue;
                }
                Err(_) => return,
            };
            gone_in_a_row = 0;
            match self.rule(&call) {
                Ok(Some(server)) if self.connects_for_commands && i64::from(call.data.nr) == libc::SYS_connect => {
                    let connect = move || rustix::net::connect(file_of(call.pid, call.data.args[0] as i32)?, &server);
                    // It blocks if the server is behind.
                    std::thread::spawn(move || respond(call, connect()));
                }
                Ok(_) => drop(seccompy::send_response(from, seccompy::continue_syscall(call))),
                Err(errno) => drop(respond(call, Err(errno))),
            }
        }
    }

    /// Returns the address of a call that is allowed, if it is one that Landlock would refuse.
    fn rule(&mut self, call: &SeccompNotif) -> Result<Option<SocketAddr>, Errno> {
        if let Some(is_forbidden) = attributes::is_forbidden(call, &self.access) {
            return if is_forbidden { Err(Errno::PERM) } else { Ok(None) };
        }
        let mut server = None;
        for address in addresses(call).map_err(|_| Errno::ACCESS)? {
            let family = bytes(&address, 0).map_or(libc::AF_UNSPEC, |it| u16::from_ne_bytes(it).into());
            let host = match family {
                libc::AF_NETLINK => continue,
                libc::AF_UNSPEC if i64::from(call.data.nr) == libc::SYS_connect => continue,
                libc::AF_UNIX if self.hides_socket(&address[2..], call.pid) => return Err(Errno::ACCESS),
                libc::AF_UNIX => continue,
                libc::AF_INET => bytes::<4>(&address, 4).map(IpAddr::from),
                libc::AF_INET6 => bytes::<16>(&address, 8).map(IpAddr::from),
                _ => None,
            };
            let is_local = |host: &IpAddr| host.to_canonical().is_loopback() || host.is_unspecified();
            let (host, port) =
                host.filter(is_local).zip(bytes(&address, 2).map(u16::from_be_bytes)).ok_or(Errno::NETUNREACH)?;
            if !self.open.contains(&port) {
                self.check_port(port)?;
                server = Some(SocketAddr::new(host, port));
            }
        }
        Ok(server)
    }

    /// Another's server looks as if it were not there.
    fn check_port(&mut self, port: u16) -> Result<(), Errno> {
        if port == DNS {
            return Err(Errno::CONNREFUSED);
        }
        if self.own.contains(&port) {
            return Ok(());
        }
        let at_port = |all: fn() -> Vec<Listener>| Vec::from_iter(all().into_iter().filter(|it| it.port == port));
        if let Some(listeners) =
            [platform::listeners, platform::receivers].into_iter().map(at_port).find(|it| !it.is_empty())
        {
            let ours = Descendants::beneath(std::process::id()).refresh();
            if !listeners.iter().all(|listener| platform::is_held(listener, &ours)) {
                return Err(Errno::CONNREFUSED);
            }
            self.own.insert(port);
        }
        Ok(())
    }

    /// Most kernels' Landlock lets a connection through to any socket, such as Docker's.
    fn hides_socket(&self, name: &[u8], pid: u32) -> bool {
        let name = OsStr::from_bytes(name.split(|byte| *byte == 0).next().unwrap_or_default());
        let real = Path::new(&format!("/proc/{pid}/cwd")).join(name).real_path();
        real.is_ok_and(|real| !name.is_empty() && !real.starts_with(&self.access.temp) && self.access.hides(&real))
    }
}

/// The socket addresses that a call names, from its caller's memory.
fn addresses(call: &SeccompNotif) -> io::Result<Vec<Vec<u8>>> {
    let (memory, arguments) = (File::open(format!("/proc/{}/mem", call.pid))?, call.data.args);
    let read = |at: u64, length: u64| {
        let mut found = vec![0; (length as u32 as usize).min(size_of::<libc::sockaddr_storage>())];
        memory.read_exact_at(&mut found, at).map(|()| found)
    };
    // A message's header begins with its address and that one's length.
    let of_message = |number: u64| {
        let header = read(arguments[1].wrapping_add(number * size_of::<mmsghdr>() as u64), 12)?;
        let (at, length) = (bytes(&header, 0).map(u64::from_ne_bytes), bytes(&header, 8).map(u32::from_ne_bytes));
        io::Result::Ok(at.zip(length.map(u64::from)).unwrap_or_default())
    };
    let places = match call.data.nr.into() {
        libc::SYS_connect => vec![(arguments[1], arguments[2])],
        libc::SYS_sendto => vec![(arguments[4], arguments[5])],
        libc::SYS_sendmsg => vec![of_message(0)?],
        _ => (0..arguments[2].min(libc::UIO_MAXIOV as u64)).map(of_message).collect::<io::Result<_>>()?,
    };
    places.into_iter().filter(|(at, length)| *at != 0 && *length != 0).map(|(at, length)| read(at, length)).collect()
}

fn bytes<const N: usize>(all: &[u8], from: usize) -> Option<[u8; N]> {
    all.get(from..)?.first_chunk().copied()
}

/// A copy of one of a thread's open files.
fn file_of(thread: u32, number: i32) -> Result<OwnedFd, Errno> {
    let status = fs::read(format!("/proc/{thread}/status")).map_err(|_| Errno::SRCH)?;
    let status = String::from_utf8_lossy(&status);
    let pid = status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    let process = rustix::process::pidfd_open(pid.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    rustix::process::pidfd_getfd(process, number, PidfdGetfdFlags::empty())
}
