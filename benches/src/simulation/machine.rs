//! Two disks that can fill, a repository, and a runtime whose clock moves only when nothing is at work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use rustix::process::{WaitId, WaitIdOptions, waitid};
use takeover_core::Host;

/// Each member of a fleet has a folder, and any other run uses the first.
pub(super) const FOLDERS: [&str; 2] = ["a", "b"];
const ROOMY: u64 = 1 << 30;
/// In real time. A night takes less than a second.
const HUNG: Duration = Duration::from_secs(120);

/// A disk is named for what is on it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Disk {
    Repository,
    State,
}

#[derive(Clone)]
pub(super) struct Machine(PathBuf);

/// A command that may mount file systems, which only it sees.
pub(super) fn with_own_mounts(program: &Path) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount"]).arg(program);
    command
}

impl Machine {
    pub(super) fn new(folder: &Path) -> Self {
        let this = Self(folder.into());
        this.sh(&format!(
            "mkdir bin Repository State template; ln -s $(command -v git) bin; \
             for disk in Repository State; do mount -t tmpfs -o size={ROOMY} disk $disk; done; \
             cd template; git init -q -b main --template=; for folder in {}; do mkdir $folder; \
             printf -- '- [ ] One\\n- [ ] Two\\n' > $folder/plan.md; done; git add -A; git commit -qm Start",
            FOLDERS.join(" ")
        ));
        this
    }

    pub(super) fn repository(&self) -> PathBuf {
        self.0.join("Repository/project")
    }

    /// With nothing but git on `PATH`, no time goes on a sandbox, which the scripted agents would not use.
    pub(super) fn host(&self) -> Host {
        let path = ("PATH".into(), self.0.join("bin").display().to_string());
        Host::with_env(self.env().into_iter().chain([path])).scratch(self.0.join("State/takeover"))
    }

    fn env(&self) -> Vec<(String, String)> {
        let fields = [("NAME", "Owner"), ("EMAIL", "owner@example.com"), ("DATE", "2027-01-01T00:00:00Z")];
        let of = |who| fields.map(|(field, value)| (format!("GIT_{who}_{field}"), value.into()));
        let own = [("HOME".into(), self.0.display().to_string()), ("GIT_CONFIG_NOSYSTEM".into(), "1".into())];
        [of("AUTHOR"), of("COMMITTER")].into_iter().flatten().chain(own).collect()
    }

    /// Runs a script in the folder that holds the disks, and returns what it printed.
    pub(super) fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.0).envs(self.env()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Leaves `disk` with this many blocks free. A disk that git is writing to may have outgrown that already.
    pub(super) fn fill(&self, disk: Disk, spare_blocks: u64) {
        let usage = rustix::fs::statvfs(self.0.join(format!("{disk:?}"))).unwrap();
        let size = (usage.f_blocks - usage.f_bfree + spare_blocks).max(1) * usage.f_frsize;
        self.sh(&format!("mount -o remount,size={size} {disk:?} 2> /dev/null || true"));
    }

    pub(super) fn make_room(&self) {
        self.sh(&format!("for disk in Repository State; do mount -o remount,size={ROOMY} $disk; done"));
    }

    /// Plays one night on a fresh repository.
    pub(super) fn play<T>(&self, seed: u64, night: impl Future<Output = T>) -> T {
        self.sh("rm -rf Repository/project State/takeover; cp -r template Repository/project");
        let (_playing, ended) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || {
            if ended.recv_timeout(HUNG) == Err(RecvTimeoutError::Timeout) {
                eprintln!("seed {seed} hangs");
                std::process::exit(1);
            }
        });
        let (mut builder, is_held) = (tokio::runtime::Builder::new_current_thread(), Arc::new(AtomicBool::new(false)));
        let runtime = builder.enable_all().start_paused(true).on_thread_park(move || hold_the_clock(&is_held)).build();
        runtime.unwrap().block_on(night)
    }
}

/// Tokio moves a paused clock on whenever its tasks all wait, unless a blocking one is running. So one runs for as long
/// as git does, which then takes no time.
fn hold_the_clock(is_held: &Arc<AtomicBool>) {
    let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    if waitid(WaitId::All, exited | WaitIdOptions::NOHANG).is_ok() && !is_held.swap(true, Ordering::SeqCst) {
        let is_held = is_held.clone();
        tokio::task::spawn_blocking(move || {
            waitid(WaitId::All, exited).ok();
            is_held.store(false, Ordering::SeqCst);
        });
    }
}
