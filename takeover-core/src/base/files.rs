//! The few file operations that need care.

use std::fs::{self, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{At, Error, Format, OrLog, Result, platform};

const LARGEST_JSON_FILE: u64 = 64 << 20;

/// Replaces a file in one step, readable by its owner alone. A link at `path` is replaced, not followed.
pub(crate) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_beside(path, contents.as_ref(), false)
}

/// Like [`replace`], and on disk when it returns.
pub(crate) fn replace_durably(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_beside(path, contents.as_ref(), true)
}

/// Has a file put on disk, for a caller on the runtime's thread, which must not wait for that.
pub(crate) fn sync_soon(path: PathBuf) {
    let sync = move || path.ancestors().take(2).try_for_each(|path| fs::File::open(path)?.sync_all());
    std::thread::Builder::new().spawn(sync).or_log("syncing a file");
}

fn write_beside(path: &Path, contents: &[u8], sync: bool) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    platform::create_private_folder(folder).at(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).at(folder)?;
    file.write_all(contents).at(path)?;
    if sync {
        file.as_file().sync_all().at(path)?;
    }
    // On Windows, `persist` fails while anyone reads the old file, and a rename does not.
    let (_, written) = file.keep().map_err(|failure| failure.error).at(path)?;
    fs::rename(&written, path).inspect_err(|_| drop(fs::remove_file(&written))).at(path)?;
    if sync { platform::sync_folder(folder).at(folder) } else { Ok(()) }
}

/// The JSON in a regular file, if there is one. An agent may have put a pipe or anything else there.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = path.is_file().then(|| fs::File::open(path).ok())??;
    serde_json::from_reader(std::io::BufReader::new(file.take(LARGEST_JSON_FILE))).ok()
}

/// Stores something of ours as JSON, in one step and durably.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    replace_durably(path, serde_json::to_vec_pretty(value).map_err(std::io::Error::other).at(path)?)
}

/// What [`save`] stored, if the file is there. One that is damaged, or in a newer format, is an error.
pub(crate) fn load<T: DeserializeOwned>(path: &Path, format: Format) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.at(path)?,
    };
    let damaged = |error| {
        Error::fault(
            format!("{} is damaged: {error}", path.display()),
            "Nothing was changed. Restore it, or remove it.",
        )
    };
    let stored: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    format.check(stored["format"].as_u64().unwrap_or_default(), &path.display())?;
    serde_json::from_value(stored).map(Some).map_err(damaged)
}

/// Opens a file that is only ever locked, never written or replaced.
fn lock_file(path: &Path) -> Result<fs::File> {
    path.parent().map_or(Ok(()), platform::create_private_folder).at(path)?;
    platform::private_file().create(true).read(true).append(true).open(path).at(path)
}

/// Holds a lock until the file is dropped, waiting for whoever has it.
pub(crate) fn lock(path: &Path) -> Result<fs::File> {
    let file = lock_file(path)?;
    file.lock().at(path).map(|()| file)
}

/// Holds a lock until the file is dropped, unless another holds it.
pub(crate) async fn claim(path: &Path) -> Result<Option<fs::File>> {
    let file = lock_file(path)?;
    // `is_claimed` holds the lock for an instant, so one refusal proves nothing.
    for _ in 0..10 {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
            Err(TryLockError::Error(error)) => return Err(Error::file(path, &error)),
        }
    }
    Ok(None)
}

/// Opens a private file to write, and makes it if need be. What it holds stays, with the room that it takes.
pub(crate) fn open_in_place(path: &Path) -> std::io::Result<fs::File> {
    platform::private_file().create(true).write(true).truncate(false).open(path)
}

/// Holds a lock that others may hold too, until the file is dropped.
pub(crate) fn share(path: &Path) -> Result<fs::File> {
    let file = lock_file(path)?;
    file.lock_shared().at(path).map(|()| file)
}

pub(crate) fn is_shared(path: &Path) -> bool {
    fs::File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn is_claimed(path: &Path) -> bool {
    fs::File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Removes whatever is at `path`, read-only folders included, and follows no link.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path)
            .or_else(|_| {
                unlock(path);
                fs::remove_dir_all(path)
            })
            .at(path),
        _ => fs::remove_file(path).at(path),
    }
}

fn unlock(folder: &Path) {
    platform::make_private(folder).ok();
    entries(folder).iter().filter(|entry| is_real_folder(entry)).for_each(|entry| unlock(entry));
}

/// `path` without `.` and `..`, going by its spelling alone.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        match part {
            std::path::Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
        path
    })
}

/// Whether `path` is a folder, and not a link to one.
pub(crate) fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// What a folder holds, in order; nothing if it cannot be read.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Whether it is named like `.env`, `.env.local`, `.envrc` or `prod.env`, and is no template for such a file.
pub(crate) fn is_named_as_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_template = name.split('.').any(|part| ["example", "sample", "template", "dist"].contains(&part));
    (name.starts_with(".env.") || name.starts_with(".envrc") || name.ends_with(".env")) && !is_template
}

pub(crate) fn is_env_file(path: &Path) -> bool {
    is_named_as_env_file(path) && path.is_file()
}
