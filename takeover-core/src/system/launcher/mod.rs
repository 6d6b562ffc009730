//! The one way in which a child process is started, fenced, and ended with all its descendants.

mod bubblewrap;
mod capture;
mod descendants;
mod helper;
mod inner;
#[cfg(target_os = "linux")]
mod linux;
pub(crate) mod probe;
mod seatbelt;
mod tool;
mod tree;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use descendants::Descendants;
pub use helper::serve_helper;
pub(crate) use inner::InnerFence;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::mpsc::UnboundedSender;
pub(crate) use tool::{Input, run_tool};
use tree::Tree;

use crate::base::{Error, Exit, RealPath, Result, platform, text};
use crate::model::Tier;
use crate::system::{Env, Host};

/// How long an interrupted process gets to report its spend or tidy up. A stop must be over within five seconds.
pub(crate) const GRACE: Duration = Duration::from_millis(1500);

/// Runs before each command. The blank line proves that the fence is up, so that a fence that cannot start is never
/// taken for a failing command. If the supervisor has already died, the write fails and nothing runs.
const HANDSHAKE: &str = r#"echo >&2 && exec "$@""#;

/// Under bubblewrap, what is reserved for an agent shows beneath this folder, which its commands lose whole.
const RESERVED: &str = "/run/takeover";

/// What a fenced process can reach. Everything else is read-only. The deepest path decides; at the same path,
/// writable beats readable, which beats hidden.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileAccess {
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// An empty folder of its own, for temporary files.
    pub(crate) temp: PathBuf,
    /// A folder to show in place of the hidden home folder, and that place. Only bubblewrap can.
    pub(crate) home: Option<(PathBuf, PathBuf)>,
    /// Links in hidden folders that must still be followed, and their targets.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// What an agent gets, and an [`InnerFence`] keeps from its commands.
    pub(crate) reserved: Vec<Share>,
}

/// A file or folder that holds a login.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) path: PathBuf,
    pub(crate) is_writable: bool,
    /// What is in it and no part of the login. Landlock cannot hide that.
    pub(crate) hidden: Vec<PathBuf>,
}

impl Share {
    /// Where an agent finds what is at this real path.
    pub(crate) fn seen(path: &Path, tier: Tier) -> PathBuf {
        if tier == Tier::Bubblewrap {
            Path::new(RESERVED).join(path.strip_prefix("/").unwrap_or(path))
        } else {
            path.into()
        }
    }
}

/// The local ports that are a command's only way out.
#[derive(Clone)]
pub(crate) struct Doors {
    pub(crate) ports: Vec<u16>,
    /// Takes the sockets that listen on them, if the command has a network of its own.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(crate) opened: UnboundedSender<std::net::TcpListener>,
}

impl FileAccess {
    /// Access to everything, for a command that still needs its descendants ended.
    pub(crate) fn open() -> Self {
        Self { writable: vec!["/".into()], ..Self::default() }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.hidden.is_empty() && self.writable == [Path::new("/")]
    }

    /// Whether nothing of what is at this real path shows.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let shown = || self.readable.iter().chain(&self.writable);
        let depth = |wall: &PathBuf| path.starts_with(wall).then(|| wall.components().count());
        self.hidden.iter().filter_map(depth).max() > shown().filter_map(depth).max()
            && !shown().any(|shown| shown.starts_with(path))
    }
}

/// A command, ready to start.
#[derive(Clone, Default)]
pub(crate) struct Launch {
    pub(crate) argv: Vec<OsString>,
    pub(crate) folder: PathBuf,
    pub(crate) env: Env,
    pub(crate) stdin: Option<PathBuf>,
    pub(crate) access: Option<FileAccess>,
    /// Without them, a fenced command has no way out.
    pub(crate) doors: Option<Doors>,
    /// It starts its own commands within an [`InnerFence`].
    pub(crate) has_inner_fence: bool,
    pub(crate) is_server: bool,
    pub(crate) merges_outputs: bool,
}

impl Launch {
    /// An unfenced shell command, with its two outputs merged in order.
    pub(crate) fn shell(command: &str, folder: impl Into<PathBuf>, env: Env) -> Self {
        let argv = ["/bin/sh", "-c", command].map(OsString::from).into();
        Self { argv, folder: folder.into(), env, merges_outputs: true, ..Self::default() }
    }

    fn fence(&self) -> Option<&FileAccess> {
        self.access.as_ref().filter(|access| !access.is_open())
    }

    fn open_ports(&self) -> Vec<u16> {
        self.doors.iter().flat_map(|doors| doors.ports.clone()).collect()
    }

    fn closed_ports(&self) -> Vec<u16> {
        let (open, listening) = (self.open_ports(), platform::listeners().into_iter().map(|it| it.port));
        listening.filter(|port| !open.contains(port)).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone)]
pub(crate) struct Launcher {
    pub(crate) host: Host,
    pub(crate) tier: Tier,
}

impl Launcher {
    /// For the owner's own commands, which need no fence, but whose descendants must still be ended.
    pub(crate) fn unfenced(host: Host) -> Self {
        Self { tier: if host.helper.is_some() { Tier::Helper } else { Tier::Bare }, host }
    }

    fn fences(&self, launch: &Launch) -> bool {
        self.tier.fences_files() && launch.fence().is_some()
    }

    fn helper(&self) -> Result<&Path> {
        self.host.helper.as_deref().ok_or_else(|| missing("the helper program"))
    }

    /// By its real path, which an inner fence can be shown.
    fn bubblewrap(&self) -> Result<PathBuf> {
        self.host.which("bwrap").and_then(|path| path.real_path().ok()).ok_or_else(|| missing("bubblewrap"))
    }

    /// Runs `launch` until it exits, or until `end` resolves to the time that it has left. Either way, and also if
    /// this future is dropped, its descendants end with it.
    pub(crate) async fn run(
        &self,
        launch: Launch,
        end: impl Future<Output = Duration> + Send,
        mut output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Exit> {
        let (mut tree, stdout, stderr) = Tree::spawn(self, &launch).await?;
        let mut refusal = Some(Vec::new());
        let exit = {
            let mut drain = std::pin::pin!(drain(stdout, stderr, |stream, mut bytes| {
                if let (Stream::Stderr, Some(said)) = (stream, &mut refusal) {
                    // The handshake is a line of its own; the loader may have printed a warning before it.
                    let starts_line =
                        |at: usize| at.checked_sub(1).map_or(said.last(), |i| bytes.get(i)).is_none_or(|b| *b == b'\n');
                    let Some(at) = (0..bytes.len()).find(|at| bytes[*at] == b'\n' && starts_line(*at)) else {
                        return said.extend_from_slice(bytes);
                    };
                    (refusal, bytes) = (None, &bytes[at + 1..]);
                }
                output(stream, bytes);
            }));
            let mut supervise = std::pin::pin!(tree.supervise(end));
            tokio::select! {
                () = &mut drain => supervise.await,
                exit = &mut supervise => {
                    // Without a sandbox or a helper, an escaped process may hold the pipes open.
                    tokio::time::timeout(Duration::from_secs(1), drain).await.ok();
                    exit
                }
            }
        };
        tracing::debug!("{} {exit} under {:?}", text::clipped(&format!("{:?}", launch.argv), 400), self.tier);
        match refusal {
            Some(said) if exit != Exit::Ended => Err(Error::fault(
                format!("the sandbox could not start: {}", String::from_utf8_lossy(&said).trim()),
                "Check the paths that open the fence, then try again.",
            )),
            _ => Ok(exit),
        }
    }
}

fn missing(what: &str) -> Error {
    Error::fault(format!("{what} is not available"), "Install it, then try again.")
}

async fn drain(
    mut stdout: impl AsyncRead + Unpin,
    mut stderr: impl AsyncRead + Unpin,
    mut output: impl FnMut(Stream, &[u8]),
) {
    let (mut out, mut err) = (vec![0; 64 << 10], vec![0; 8 << 10]);
    loop {
        // A stream at its end fails the pattern, which leaves the other one to be awaited.
        tokio::select! {
            Ok(length @ 1..) = stdout.read(&mut out) => output(Stream::Stdout, &out[..length]),
            Ok(length @ 1..) = stderr.read(&mut err) => output(Stream::Stderr, &err[..length]),
            else => return,
        }
    }
}
