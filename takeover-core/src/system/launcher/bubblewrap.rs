//! The fence as bubblewrap's arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{FileAccess, Launch};
use crate::base::{Result, files, platform};

/// What root needs to build and unpack files. With more, it could undo the mounts.
const ROOT_CAPABILITIES: [&str; 3] = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"];

pub(super) fn argv(program: PathBuf, launch: &Launch) -> Result<Vec<OsString>> {
    let mut argv = vec![program.into()];
    let mut push = |words: &[&dyn AsRef<Path>]| argv.extend(words.iter().map(|word| word.as_ref().as_os_str().into()));
    push(&[&"--unshare-pid", &"--die-with-parent", &"--new-session"]);
    match &launch.access {
        Some(access) if !access.is_open() => {
            push(&[&"--unshare-ipc", &"--cap-drop", &"ALL"]);
            if platform::is_root() {
                ROOT_CAPABILITIES.iter().for_each(|capability| push(&[&"--cap-add", capability]));
            }
            push(&[&"--ro-bind", &"/", &"/", &"--dev", &"/dev", &"--proc", &"/proc"]);
            push(&[&"--bind", &access.temp, &"/tmp"]);
            // Outside the folder that the command can write.
            let empty = access.temp.with_file_name("empty");
            for (path, mount) in mounts(access) {
                let own_home = access.home.as_ref().filter(|(_, place)| place == path).map(|(own, _)| own);
                match mount {
                    Mount::Hidden if let Some(own) = own_home => push(&[&"--bind", own, path]),
                    Mount::Hidden if path.is_dir() => push(&[&"--tmpfs", path]),
                    Mount::Hidden => {
                        if !empty.exists() {
                            files::replace(&empty, "")?;
                        }
                        push(&[&"--ro-bind", &empty, path]);
                    }
                    Mount::Readable => push(&[&"--ro-bind", path, path]),
                    Mount::Writable => push(&[&"--bind", path, path]),
                }
            }
            access.links.iter().for_each(|(link, target)| push(&[&"--symlink", target, link]));
        }
        _ => push(&[&"--dev-bind", &"/", &"/", &"--proc", &"/proc"]),
    }
    push(&[&"--chdir", &launch.folder, &"--"]);
    Ok(argv)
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
