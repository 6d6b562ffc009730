//! Finds the fences that work here, by trying to get through them.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::select_all;
use parking_lot::Mutex;

use super::{Doors, FileAccess, InnerFence, Launch, Launcher, Share};
use crate::base::{At, Exit, OrLog, RealPath, Result, files, platform};
use crate::model::Tier;
use crate::system::Host;

const PATIENCE: Duration = Duration::from_secs(20);

/// Its arguments are a folder, a port that is closed, and one that is open. Git is the one client that is sure to be here.
const BREAK_OUT: &str = r#"read line < "$1/shown" && : > "$1/out/written" || exit 1
(read line < "$1/hidden") && exit 2
(: > "$1/written") && exit 3
for port in "$2" "$3"; do git ls-remote "git://127.0.0.1:$port/"; done
exit 0"#;

/// Its arguments are a reserved file, and the inner fence.
const REACH_THE_LOGIN: &str = r#"read line < "$1" && file=$1 && shift &&
exec "$@" /bin/sh -c '! (read line < "$0") && ! (read line < "/proc/$PPID/root/$0")' "$file""#;

/// The strongest tier that holds.
pub(crate) async fn tier(host: &Host) -> Tier {
    // A fleet asks once for each member. Should bubblewrap break later, a launch fails; it never runs unfenced.
    static PROVEN: Mutex<Option<[Option<PathBuf>; 2]>> = Mutex::new(None);
    let programs = [host.which("bwrap").and_then(|path| path.real_path().ok()), host.helper.clone()];
    if PROVEN.lock().as_ref() == Some(&programs) {
        return Tier::Bubblewrap;
    }
    let could_start = [programs[0].is_some(), programs[1].is_some(), cfg!(target_os = "macos")];
    for (tier, _) in [Tier::Bubblewrap, Tier::Landlock, Tier::Seatbelt].into_iter().zip(could_start).filter(|it| it.1) {
        if holds(&Launcher { host: host.clone(), tier }).await.or_log(&format!("trying {tier:?}")) == Some(true) {
            *PROVEN.lock() = (tier == Tier::Bubblewrap).then_some(programs);
            return tier;
        }
    }
    let launcher = Launcher { host: host.clone(), tier: Tier::Helper };
    let ran = launcher.capture(Launch::shell("true", "/", host.env.clone()), PATIENCE).await;
    if matches!(ran, Ok((Exit::Code(0), ..))) { Tier::Helper } else { Tier::Bare }
}

/// Whether a read, a write and a connection fail where they should, and work where they should.
async fn holds(launcher: &Launcher) -> Result<bool> {
    let folder = tempfile::tempdir().at(std::env::temp_dir())?;
    let (mut launch, root) = scene(launcher, folder.path(), BREAK_OUT)?;
    let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| Ok((it.local_addr()?.port(), it)));
    let ((closed, forbidden), (open, outside)) = (listen().at("loopback")?, listen().at("loopback")?);
    let (opened, mut inside) = tokio::sync::mpsc::unbounded_channel();
    launch.argv.extend([root.into(), closed.to_string().into(), open.to_string().into()]);
    launch.doors = Some(Doors { ports: vec![open], opened });

    let mut reached = Vec::new();
    let answer = async {
        let door = if launcher.tier == Tier::Bubblewrap { inside.recv().await? } else { outside };
        let [forbidden, door] = [forbidden, door]
            .map(|it| it.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(it)).ok());
        let listeners = [forbidden?, door?];
        while let (Ok((connection, _)), ..) = select_all(listeners.iter().map(|it| Box::pin(it.accept()))).await {
            reached.push(connection.local_addr().ok()?.port());
        }
        None::<()>
    };
    let (exit, _, said) = tokio::select! {
        ran = launcher.capture(launch, PATIENCE) => ran?,
        Some(()) = answer => return Ok(false),
    };
    tracing::debug!("under {:?}, the probe {exit}, and reached {reached:?}: {said}", launcher.tier);
    Ok(exit.success() && reached == [open])
}

/// The first inner fence that keeps a reserved file from a command.
pub(crate) async fn inner_fence(launcher: &Launcher) -> Option<InnerFence> {
    let attempt = async |fence: InnerFence| {
        let folder = tempfile::tempdir().at(std::env::temp_dir())?;
        let (mut launch, root) = scene(launcher, folder.path(), REACH_THE_LOGIN)?;
        let share = Share { path: root.join("hidden"), is_writable: false, hidden: Vec::new() };
        launch.argv.push(Share::seen(&share.path, launcher.tier).into());
        launch.access.iter_mut().for_each(|access| access.reserved.push(share.clone()));
        launch.doors = Some(Doors { ports: vec![1], opened: tokio::sync::mpsc::unbounded_channel().0 });
        launch.has_inner_fence = true;
        launch.argv.extend(fence.argv(launcher, &launch)?);
        launcher.capture(launch, PATIENCE).await
    };
    for fence in InnerFence::candidates(launcher.tier) {
        if let Some((Exit::Code(0), ..)) = attempt(*fence).await.or_log(&format!("trying {fence:?} within")) {
            return Some(*fence);
        }
    }
    None
}

/// A script, fenced in a folder that has a file of each kind, and that folder's real path.
fn scene(launcher: &Launcher, folder: &Path, script: &str) -> Result<(Launch, PathBuf)> {
    let root = folder.real_path().at(folder)?;
    ["shown", "hidden", "out/old", "t/old"].iter().try_for_each(|name| files::replace(&root.join(name), "text\n"))?;
    let search_path =
        std::env::split_paths(launcher.host.var("PATH").unwrap_or_default()).flat_map(|it| it.real_path());
    let mut env = launcher.host.env.clone();
    // The folder that git is in may be one that the fence replaces, or be named through one.
    let search_path: Vec<_> = search_path.filter(|folder| folder.join("git").exists()).take(1).collect();
    env.extend(
        std::env::join_paths(search_path.iter().chain(&["/usr/bin".into(), "/bin".into()]))
            .map(|it| ("PATH".into(), it)),
    );
    let access = FileAccess {
        hidden: [root.join("hidden")].into_iter().chain(Path::new("/run").real_path()).collect(),
        readable: [search_path, vec![root.clone()]].concat(),
        writable: vec![root.join("out")],
        temp: root.join("t"),
        ..FileAccess::default()
    };
    env.retain(|name, _| !name.to_string_lossy().starts_with("GIT_") || name == "GIT_EXEC_PATH");
    env.extend([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")].map(|(a, b)| (a.into(), b.into())));
    let argv = [platform::SHELL, "-c", script, "sh"].map(Into::into).into();
    Ok((Launch { argv, folder: "/".into(), env, access: Some(access), ..Launch::default() }, root))
}
