//! A started command and everything beneath it.

use std::ffi::OsString;
use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::descendants::Descendants;
use super::helper::Job;
use super::{Exit, HANDSHAKE, Launch, Launcher, Tier, bubblewrap, seatbelt};
use crate::base::{At, Result, platform};

/// What answers for the descendants.
enum Keeper {
    /// A PID namespace, which the kernel empties when bubblewrap goes.
    Namespace,
    /// The helper, which ends them when this pipe closes.
    Helper(Option<ChildStdin>),
    /// Only this process.
    Supervisor,
}

pub(super) struct Tree {
    child: Child,
    pid: u32,
    keeper: Keeper,
    descendants: Option<Descendants>,
    is_server: bool,
}

impl Tree {
    pub(super) async fn spawn(launcher: &Launcher, launch: &Launch) -> Result<(Self, ChildStdout, ChildStderr)> {
        let (keeper, mut argv) = wrapper(launcher, launch)?;
        let handshake = if launch.merges_outputs { format!("{HANDSHAKE} 2>&1") } else { HANDSHAKE.into() };
        argv.extend([platform::SHELL, "-c", &handshake, "sh"].map(OsString::from));
        argv.extend(launch.argv.iter().cloned());
        let stdin = match (&keeper, &launch.stdin) {
            (Keeper::Helper(_), _) => Stdio::piped(),
            #[cfg(target_os = "linux")]
            (Keeper::Namespace, path) if let Some(doors) = launch.fence().and(launch.doors.as_ref()) => {
                let path = path.as_deref().unwrap_or("/dev/null".as_ref());
                File::open(path).and_then(|it| super::linux::collect_listeners(&it, doors.opened.clone())).at(path)?
            }
            (_, Some(path)) => File::open(path).at(path)?.into(),
            (_, None) => Stdio::null(),
        };
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(&launch.folder).env_clear().envs(&launch.env);
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A helper that fences starts a session of its own.
        if !(matches!(keeper, Keeper::Helper(_)) && launcher.fences(launch)) {
            platform::in_own_group(&mut command);
        }

        let mut tree = spawn_from_lasting_thread(command, keeper, launch.is_server).await.at(&argv[0])?;
        match (tree.child.stdout.take(), tree.child.stderr.take()) {
            (Some(stdout), Some(stderr)) => Ok((tree, stdout, stderr)),
            _ => unreachable!("both outputs are piped"),
        }
    }

    /// Waits for the command, or interrupts it when `end` resolves, and then ends whatever is left.
    pub(super) async fn supervise(&mut self, end: impl Future<Output = Duration>) -> Exit {
        let exit = tokio::select! {
            status = self.child.wait() => Exit::Code(status.map_or(-1, platform::exit_code)),
            grace = end => {
                self.interrupt().await;
                tokio::time::timeout(grace, self.child.wait()).await.ok();
                Exit::Ended
            }
        };
        self.kill();
        self.child.wait().await.ok();
        exit
    }

    async fn interrupt(&mut self) {
        match &mut self.keeper {
            // The command is a grandchild: bubblewrap, its init, then the command.
            Keeper::Namespace => Descendants::eldest(self.pid)
                .and_then(Descendants::eldest)
                .into_iter()
                .for_each(|pid| platform::interrupt(pid, self.is_server)),
            Keeper::Helper(lifeline) => {
                if let Some(lifeline) = lifeline {
                    lifeline.write_all(b"\n").await.ok();
                }
            }
            Keeper::Supervisor => {
                self.descendants = Some(Descendants::beneath(self.pid));
                platform::interrupt(self.pid, self.is_server);
            }
        }
    }

    fn kill(&mut self) {
        let is_running = self.child.id().is_some();
        if let Keeper::Helper(lifeline) = &mut self.keeper {
            return drop(lifeline.take());
        }
        if is_running {
            self.descendants.get_or_insert_with(|| Descendants::beneath(self.pid));
        }
        if let Some(mut descendants) = self.descendants.take() {
            descendants.kill();
        }
        if is_running || matches!(self.keeper, Keeper::Supervisor) {
            platform::kill_group(std::mem::take(&mut self.pid));
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Chooses the keeper, and gives the words that go before the command.
fn wrapper(launcher @ Launcher { host, tier }: &Launcher, launch: &Launch) -> Result<(Keeper, Vec<OsString>)> {
    // A service is better off outside a PID namespace: it writes its process id down for other programs to use.
    let prefers_helper = launch.access.is_none() && host.helper.is_some();
    match tier {
        Tier::Bubblewrap if !prefers_helper => Ok((Keeper::Namespace, bubblewrap::argv(launcher, launch)?)),
        Tier::Bare => Ok((Keeper::Supervisor, Vec::new())),
        _ => {
            let fence = |by| launch.fence().filter(|_| *tier == by);
            let landlock = fence(Tier::Landlock).map(|access| (access.clone(), launch.open_ports()));
            let (stdin, is_fenced) = (launch.stdin.clone(), launcher.fences(launch));
            let job = Job::Keep { stdin, landlock, is_fenced, is_server: launch.is_server };
            let seatbelt =
                fence(Tier::Seatbelt).map(|it| seatbelt::argv(it, &launch.closed_ports(), launch.has_inner_fence));
            Ok((Keeper::Helper(None), [job.argv(launcher.helper()?)?, seatbelt.unwrap_or_default()].concat()))
        }
    }
}

/// Linux ties bubblewrap's life to the thread that spawned it, and a runtime's threads come and go.
async fn spawn_from_lasting_thread(command: Command, keeper: Keeper, is_server: bool) -> std::io::Result<Tree> {
    type Job = Box<dyn FnOnce() + Send>;
    static SPAWNER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::spawn(move || queue.into_iter().for_each(|job| job()));
        jobs
    });
    let runtime = tokio::runtime::Handle::current();
    let (reply, spawned) = tokio::sync::oneshot::channel();
    let job = move || {
        let _runtime = runtime.enter();
        let tree = tokio::process::Command::from(command).spawn().map(|mut child| Tree {
            pid: child.id().unwrap_or_default(),
            keeper: if let Keeper::Helper(_) = keeper { Keeper::Helper(child.stdin.take()) } else { keeper },
            descendants: None,
            is_server,
            child,
        });
        // If nobody waits any more, dropping the tree ends it.
        reply.send(tree).ok();
    };
    SPAWNER.send(Box::new(job)).ok();
    spawned.await.map_err(std::io::Error::other)?
}
