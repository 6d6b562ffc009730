//! The fence as bubblewrap's arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::helper::Job;
use super::{FileAccess, Launch, Launcher, RESERVED, Share, missing};
use crate::base::{Result, files, platform};
use crate::model::Tier;

/// What root needs to build and unpack files. With more, it could undo the mounts.
const ROOT_CAPABILITIES: [&str; 4] = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_NET_BIND_SERVICE"];

pub(super) fn argv(launcher: &Launcher, launch: &Launch) -> Result<Vec<OsString>> {
    let mut argv = vec![launcher.bubblewrap()?.into()];
    let mut push = |words: &[&dyn AsRef<Path>]| argv.extend(words.iter().map(|word| word.as_ref().as_os_str().into()));
    push(&[&"--unshare-pid", &"--die-with-parent", &"--new-session", &"--chdir", &launch.folder]);
    let Some(mut access) = launch.fence().cloned() else {
        push(&[&"--dev-bind", &"/", &"/", &"--proc", &"/proc", &"--"]);
        return Ok(argv);
    };
    push(&[&"--unshare-ipc", &"--unshare-net", &"--cap-drop", &"ALL"]);
    // Root cannot enter an inner fence's user namespace without this.
    let to_nest = launch.has_inner_fence.then_some(&"CAP_SETFCAP");
    for capability in ROOT_CAPABILITIES.iter().chain(to_nest).filter(|_| platform::is_root()) {
        push(&[&"--cap-add", capability]);
    }
    push(&[&"--ro-bind", &"/", &"/", &"--dev", &"/dev", &"--proc", &"/proc", &"--bind", &access.temp, &"/tmp"]);

    let starter = starter(launcher, launch)?;
    let programs = starter.first().map(PathBuf::from).into_iter().chain([launcher.bubblewrap()?]);
    let is_covered = |program: &PathBuf| access.hides(program) || program.starts_with("/tmp");
    access.readable.extend(programs.filter(is_covered).collect::<Vec<_>>());
    // Outside the folder that the command can write.
    let empty = access.temp.with_file_name("empty");
    files::replace(&empty, "")?;
    let cover = |real: &Path, seen: &Path| -> Vec<PathBuf> {
        if real.is_dir() {
            vec!["--tmpfs".into(), seen.into()]
        } else {
            vec!["--ro-bind".into(), empty.clone(), seen.into()]
        }
    };
    let bind = |is_writable| PathBuf::from(if is_writable { "--bind" } else { "--ro-bind" });
    let mut words = Vec::new();
    for (path, mount) in mounts(&access) {
        let own_home = access.home.as_ref().filter(|(_, place)| place == path).map(|(own, _)| own);
        words.extend(match (mount, own_home) {
            (Mount::Hidden, Some(own)) => vec![bind(true), own.clone(), path.clone()],
            (Mount::Hidden, None) => cover(path, path),
            _ => vec![bind(mount == Mount::Writable), path.clone(), path.clone()],
        });
    }
    words.extend(access.links.iter().flat_map(|(link, target)| ["--symlink".into(), target.clone(), link.clone()]));
    words.extend(["--dir", RESERVED].map(PathBuf::from).into_iter().filter(|_| launch.has_inner_fence));
    let seen = |path: &PathBuf| Share::seen(path, Tier::Bubblewrap);
    for Share { path, is_writable, hidden } in &access.reserved {
        words.extend([bind(*is_writable), path.clone(), seen(path)]);
        words.extend(hidden.iter().flat_map(|path| cover(path, &seen(path))));
    }
    Ok(argv.into_iter().chain(words.into_iter().map(Into::into)).chain(["--".into()]).chain(starter).collect())
}

/// The first program in the sandbox, which opens the doors.
fn starter(Launcher { host, .. }: &Launcher, launch: &Launch) -> Result<Vec<OsString>> {
    let ports = launch.open_ports();
    if ports.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(helper) = &host.helper {
        return Job::OpenDoors { ports }.argv(helper);
    }
    // A version manager's stand-in would obey the work's own settings.
    let python = ["/usr/bin/python3", "python3"].iter().find_map(|name| host.which(name));
    let python = python.ok_or_else(|| missing("python3, which a program without a helper needs,"))?;
    let ports = ports.iter().map(u16::to_string).collect::<Vec<_>>().join(",");
    Ok(vec![python.into(), "-IS".into(), "-c".into(), include_str!("handover.py").into(), ports.into()])
}

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    Hidden,
    Readable,
    Writable,
}

/// Shallowest first, since a later mount covers an earlier one. Each takes time, so one that changes nothing is left out.
fn mounts(access: &FileAccess) -> Vec<(&PathBuf, Mount)> {
    let kinds =
        [(&access.hidden, Mount::Hidden), (&access.readable, Mount::Readable), (&access.writable, Mount::Writable)];
    let mut all: Vec<_> = kinds.iter().flat_map(|(paths, mount)| paths.iter().map(|path| (path, *mount))).collect();
    all.sort_by_key(|(path, _)| path.components().count());
    all.into_iter().fold(Vec::new(), |mut mounts, (path, mount)| {
        let around = mounts.iter().rev().find(|(outer, _)| path.starts_with(outer)).map(|(_, mount)| *mount);
        let is_home = access.home.as_ref().is_some_and(|(_, place)| place == path);
        mounts.extend((around != Some(mount) || is_home).then_some((path, mount)));
        mounts
    })
}
