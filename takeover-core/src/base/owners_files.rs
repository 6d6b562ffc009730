//! Files that the owner names, which may be pipes or devices, or hold something of theirs already.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use crate::base::{At, RealPath, Result};

const PIPE_PATIENCE: Duration = Duration::from_secs(3);

/// Opens a file to read. A named pipe that nobody writes to is an error after three seconds, and not a wait without end.
pub fn open_input(path: &Path) -> io::Result<File> {
    if path.is_file() || !path.exists() {
        return File::open(path);
    }
    let ((opened, opening), path) = (std::sync::mpsc::channel(), path.to_owned());
    std::thread::Builder::new().spawn(move || opened.send(File::open(path)))?;
    opening.recv_timeout(PIPE_PATIENCE).map_err(|_| io::Error::other("it is a pipe, and nothing writes to it"))?
}

/// Writes a file whole or not at all, so that a full disk leaves the old one. A link is followed.
pub fn write_output(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if path.exists() && !path.is_file() {
        return std::fs::write(path, contents).at(path);
    }
    let write = || {
        let path = path.real_path().or_else(|_| std::path::absolute(path))?;
        // A temporary file would otherwise be for its owner's eyes only.
        let mut file = tempfile::Builder::new().make_in(path.with_file_name(""), |path| File::create_new(path))?;
        path.metadata().map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        file.write_all(contents.as_ref())?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().at(path)
}
