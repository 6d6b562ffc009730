//! The fence as bubblewrap's arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Launch, Walls};
use crate::{Result, files, platform};

/// What root needs to build and unpack files. With more, it could undo the mounts.
const ROOT_CAPABILITIES: [&str; 3] = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER"];

pub(super) fn argv(program: PathBuf, launch: &Launch) -> Result<Vec<OsString>> {
    let mut argv = vec![program.into()];
    let mut push = |words: &[&dyn AsRef<Path>]| argv.extend(words.iter().map(|word| word.as_ref().as_os_str().into()));
    push(&[&"--unshare-pid", &"--die-with-parent", &"--new-session"]);
    match &launch.walls {
        Some(walls) if !walls.is_open() => {
            push(&[&"--unshare-ipc", &"--cap-drop", &"ALL"]);
            if platform::is_root() {
                ROOT_CAPABILITIES.iter().for_each(|capability| push(&[&"--cap-add", capability]));
            }
            push(&[&"--ro-bind", &"/", &"/", &"--dev", &"/dev", &"--proc", &"/proc"]);
            push(&[&"--bind", &walls.temp, &"/tmp"]);
            // Outside the folder that the command can write.
            let empty = walls.temp.with_file_name("empty");
            for (path, mount) in mounts(walls) {
                match mount {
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
        }
        _ => push(&[&"--dev-bind", &"/", &"/", &"--proc", &"/proc"]),
    }
    push(&[&"--chdir", &launch.folder, &"--"]);
    Ok(argv)
}

#[derive(Clone, Copy)]
enum Mount {
    Hidden,
    Readable,
    Writable,
}

/// Shallowest first, since a later mount covers an earlier one.
fn mounts(walls: &Walls) -> Vec<(&PathBuf, Mount)> {
    let kinds =
        [(&walls.hidden, Mount::Hidden), (&walls.readable, Mount::Readable), (&walls.writable, Mount::Writable)];
    let mut mounts: Vec<_> = kinds.iter().flat_map(|(paths, mount)| paths.iter().map(|path| (path, *mount))).collect();
    mounts.sort_by_key(|(path, _)| path.components().count());
    mounts
}

impl Walls {
    /// Walls that stop nothing, for a command that still needs its descendants ended.
    pub(crate) fn open() -> Self {
        Self { writable: vec!["/".into()], ..Self::default() }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.hidden.is_empty() && self.writable == [Path::new("/")]
    }
}
