//! The fence as Landlock rules.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use crate::base::{Result, files};
use crate::system::launcher::FileAccess;

/// The first version that can keep a file from being truncated.
const REQUIRED: ABI = ABI::V3;
/// Adds ports, signals and Unix sockets, where the kernel has them.
const WANTED: ABI = ABI::V9;

const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm", "/dev/urandom"];

/// Binds the calling thread, and all that it starts, to `access`, and to connecting to `ports` if any are given.
pub(super) fn restrict(access: &FileAccess, ports: Option<&[u16]>) -> io::Result<()> {
    let (mut readable, mut writable) = (Vec::new(), DEVICES.map(PathBuf::from).to_vec());
    for path in access.readable.iter().map(PathBuf::as_path).chain([Path::new("/")]) {
        all_but(path, &beneath(path, &access.hidden), &mut readable);
    }
    let read_only = [access.hidden.as_slice(), &access.readable].concat();
    for path in access.writable.iter().chain([&access.temp]) {
        all_but(path, &beneath(path, &read_only), &mut writable);
    }
    for share in &access.reserved {
        if share.is_writable { &mut writable } else { &mut readable }.push(share.path.clone());
    }
    let is_socket = |path: &&PathBuf| path.metadata().is_ok_and(|found| found.file_type().is_socket());
    let sockets = access.readable.iter().filter(is_socket);
    let apply = || -> Result<_, RulesetError> {
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(REQUIRED))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(WANTED))?
            .scope(Scope::from_all(WANTED))?;
        if ports.is_some() {
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        let open = ports.into_iter().flatten().map(|port| NetPort::new(*port, AccessNet::ConnectTcp));
        ruleset
            .create()?
            .add_rules(open.map(Ok::<_, RulesetError>))?
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(&readable, AccessFs::from_read(WANTED)))?
            .add_rules(path_beneath_rules(sockets, AccessFs::ResolveUnix))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(WANTED)))?
            .restrict_self()
    };
    apply().map(drop).map_err(io::Error::other)
}

/// Takes `hidden` from the calling thread, apart from what is `shown` in it. The thread also loses sight of the
/// memory and the environment of the processes above it.
pub(in crate::system::launcher) fn hide(hidden: &[PathBuf], shown: &[PathBuf]) -> io::Result<()> {
    let mut allowed = shown.to_vec();
    all_but("/".as_ref(), &Vec::from_iter(hidden), &mut allowed);
    let apply = || -> Result<_, RulesetError> {
        // The first version lets no file move from one folder to another.
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V2))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(REQUIRED))?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(allowed, AccessFs::from_all(REQUIRED)))?
            .restrict_self()
    };
    apply().map(drop).map_err(io::Error::other)
}

fn beneath<'a>(folder: &Path, paths: &'a [PathBuf]) -> Vec<&'a PathBuf> {
    paths.iter().filter(|path| *path != folder && path.starts_with(folder)).collect()
}

/// Landlock can only allow, so hiding a path means naming everything around it.
fn all_but(path: &Path, hidden: &[&PathBuf], allowed: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        allowed.push(path.into());
    } else if !hidden.iter().any(|hidden| *hidden == path) {
        // A rule on a link would open its target, which may be hidden.
        files::entries(path)
            .iter()
            .filter(|entry| !entry.is_symlink())
            .for_each(|entry| all_but(entry, hidden, allowed));
    }
}
