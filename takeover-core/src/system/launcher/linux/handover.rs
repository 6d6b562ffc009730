//! Gets listening sockets out of a private network. They stay in that network, whoever accepts on them.
//!
//! The first program in the sandbox has a Unix socket for its standard input. Over that it gets the real one, and
//! sends the listeners.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::sync::mpsc::UnboundedSender;

/// The supervisor's side. Returns the standard input for the sandbox.
pub(in crate::system::launcher) fn collect_listeners(
    stdin: &File,
    opened: UnboundedSender<TcpListener>,
) -> io::Result<Stdio> {
    let (ours, theirs) = UnixStream::pair()?;
    send(&ours, stdin)?;
    ours.set_nonblocking(true)?;
    let ours = tokio::net::UnixStream::from_std(ours)?;
    tokio::spawn(async move {
        while let Ok(listener) = ours.async_io(Interest::READABLE, || receive(&ours)).await {
            opened.send(listener.into()).ok();
        }
    });
    Ok(OwnedFd::from(theirs).into())
}

/// The sandbox's side. Returns the standard input for the command.
pub(in crate::system::launcher) fn hand_out_listeners(ports: &[u16]) -> io::Result<Stdio> {
    let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    // There may be no IPv6, and only root can have a low port.
    let listeners = ports.iter().flat_map(|port| loopback.map(|address| TcpListener::bind((address, *port))));
    listeners.flatten().try_for_each(|listener| send(io::stdin(), listener))?;
    Ok(receive(io::stdin())?.into())
}

fn send(socket: impl AsFd, file: impl AsFd) -> io::Result<()> {
    let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(socket, &[IoSlice::new(b".")], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn receive(socket: impl AsFd) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
