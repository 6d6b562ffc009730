//! Landlock has no rule for a file's mode, owner, times or extended attributes, so the helper rules on those calls too.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use seccompy::SeccompNotif;

use crate::base::RealPath;
use crate::system::launcher::FileAccess;

/// How a call names its file.
#[derive(Clone, Copy)]
pub(super) enum Naming {
    Descriptor,
    Path,
    /// A path whose last link is not followed.
    Link,
    /// A folder's descriptor and a path, with flags in this argument if it takes any.
    At(Option<usize>),
}

/// The last three have one number everywhere, and `libc` lacks some: `fchmodat2`, `setxattrat` and `removexattrat`.
pub(super) const CALLS: &[(i64, Naming)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Naming::Link),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, Naming::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, Naming::At(None)),
    (libc::SYS_fchmod, Naming::Descriptor),
    (libc::SYS_fchown, Naming::Descriptor),
    (libc::SYS_fsetxattr, Naming::Descriptor),
    (libc::SYS_fremovexattr, Naming::Descriptor),
    (libc::SYS_setxattr, Naming::Path),
    (libc::SYS_removexattr, Naming::Path),
    (libc::SYS_lsetxattr, Naming::Link),
    (libc::SYS_lremovexattr, Naming::Link),
    (libc::SYS_fchmodat, Naming::At(None)),
    (libc::SYS_fchownat, Naming::At(Some(4))),
    (libc::SYS_utimensat, Naming::At(Some(3))),
    (452, Naming::At(Some(3))),
    (463, Naming::At(Some(2))),
    (466, Naming::At(Some(2))),
];

/// Whether the call is one of these, and its file is one that the command may not write. A call that names no file is
/// left for the kernel to refuse.
pub(super) fn is_forbidden(call: &SeccompNotif, access: &FileAccess) -> Option<bool> {
    let (_, naming) = CALLS.iter().find(|(number, _)| *number == i64::from(call.data.nr))?;
    let shared = access.reserved.iter().filter(|share| share.is_writable).map(|share| &share.path);
    let own = access.writable.iter().chain([&access.temp]).chain(shared).map(PathBuf::as_path);
    let mut own = own.chain(["/dev/shm", "/dev/pts"].map(Path::new));
    Some(target(call, *naming).is_some_and(|file| !own.any(|folder| file.starts_with(folder))))
}

fn target(call: &SeccompNotif, naming: Naming) -> Option<PathBuf> {
    let (process, arguments) = (PathBuf::from(format!("/proc/{}", call.pid)), call.data.args);
    let held = |number: u64| match number as i32 {
        libc::AT_FDCWD => process.join("cwd"),
        number => process.join(format!("fd/{number}")),
    };
    let (folder, address, follows) = match naming {
        Naming::Descriptor => (held(arguments[0]), 0, true),
        Naming::Path | Naming::Link => (process.join("cwd"), arguments[0], matches!(naming, Naming::Path)),
        Naming::At(flags) => {
            let follows = flags.is_none_or(|at| arguments[at] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0);
            (held(arguments[0]), arguments[1], follows)
        }
    };
    let mut bytes = vec![0; libc::PATH_MAX as usize];
    if address != 0 {
        File::open(process.join("mem")).ok()?.read_at(&mut bytes, address).ok()?;
    }
    let named = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()));
    let path = match named.strip_prefix("/proc/self").or_else(|_| named.strip_prefix("/proc/thread-self")) {
        Ok(rest) => process.join(rest),
        Err(_) if named.as_os_str().is_empty() => return folder.real_path().ok(),
        Err(_) => folder.join(named),
    };
    match follows || !path.is_symlink() {
        true => path.real_path().ok(),
        false => Some(path.parent()?.real_path().ok()?.join(path.file_name()?)),
    }
}
