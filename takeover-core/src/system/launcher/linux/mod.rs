//! The parts of the fence that only Linux has.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod attributes;
mod handover;
mod landlock;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod seccomp;

use std::io;
use std::process::{Child, Command};

pub(super) use handover::{collect_listeners, hand_out_listeners};
use rustix::thread::{CapabilitySet, CapabilitySets};

pub(super) use self::landlock::hide;
use super::FileAccess;

/// Starts `command` within `access`, where it can connect only to these local `ports` and to its own servers.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) fn spawn_within(mut command: Command, access: FileAccess, ports: Vec<u16>) -> io::Result<Child> {
    let (watch, (send, calls)) = (seccomp::Watch::new(access.clone(), ports.clone()), std::sync::mpsc::channel());
    let closes_other_ports = watch.connects_for_commands;
    std::thread::spawn(move || calls.recv().map(|calls| watch.answer(calls)));
    // These bind one thread and its children, so the helper itself stays out of the command's reach.
    let fenced = std::thread::spawn(move || {
        drop_capabilities()?;
        landlock::restrict(&access, closes_other_ports.then_some(&ports))?;
        send.send(seccomp::filter()?).map_err(io::Error::other)?;
        command.spawn()
    });
    fenced.join().map_err(|_| io::Error::other("the command could not be started"))?
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn spawn_within(_: Command, _: FileAccess, _: Vec<u16>) -> io::Result<Child> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Root keeps what it needs to build and unpack files. With more, it could read the supervisor's environment.
fn drop_capabilities() -> io::Result<()> {
    let needed =
        CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::NET_BIND_SERVICE;
    let kept = rustix::thread::capabilities(None)?.permitted & needed;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
