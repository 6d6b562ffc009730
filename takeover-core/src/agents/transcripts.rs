//! Follows what one invocation adds to the transcripts that its agent keeps on disk.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::output::Lines;
use crate::base::{At, Result, files};

const MARK: &str = "transcripts.json";

/// Every JSONL file under a folder that belongs to one conversation, its subagents' included.
pub(super) struct Transcripts {
    folder: PathBuf,
    mark: Mark,
    unfinished_lines: HashMap<PathBuf, Lines>,
}

/// How long each transcript was before the invocation. It is kept with the logs, for recovery after a crash.
#[derive(Serialize, Deserialize)]
struct Mark {
    session: Option<String>,
    /// By path within the folder.
    lengths: BTreeMap<String, u64>,
}

impl Transcripts {
    pub(super) fn mark(folder: PathBuf, session: Option<&str>, logs: &Path) -> Result<Self> {
        let mut this = Self::new(folder, Mark { session: session.map(String::from), lengths: BTreeMap::new() });
        this.mark.lengths = this.files().into_iter().map(|(name, _, length)| (name, length)).collect();
        let json = serde_json::to_vec(&this.mark).map_err(std::io::Error::other).at(logs)?;
        files::replace(&logs.join(MARK), json)?;
        files::sync_soon(logs.join(MARK));
        Ok(this)
    }

    /// `None` if the invocation never got as far as starting the program.
    pub(super) fn reopen(folder: PathBuf, logs: &Path) -> Option<Self> {
        files::read_json(&logs.join(MARK)).map(|mark| Self::new(folder, mark))
    }

    fn new(folder: PathBuf, mark: Mark) -> Self {
        Self { folder, mark, unfinished_lines: HashMap::new() }
    }

    /// The session, if enough of it was saved to resume it. `announced` is one that the agent chose itself.
    pub(super) fn conversation(&self, announced: Option<&str>) -> Option<String> {
        let session = announced.or(self.mark.session.as_deref())?;
        self.files().iter().any(|(name, ..)| name.contains(session)).then(|| session.into())
    }

    /// Shows `each` the new entries that mention usage.
    pub(super) fn read_on(&mut self, mut each: impl FnMut(&Value)) {
        for (name, path, length) in self.files() {
            let read = self.mark.lengths.entry(name).or_default();
            // An agent that shortens its transcript must not hide what comes next.
            *read = if length < *read { 0 } else { *read };
            let Ok(mut file) = File::open(&path) else { continue };
            if file.seek(SeekFrom::Start(*read)).is_ok() {
                *read += self.unfinished_lines.entry(path).or_default().feed_from(file, |line| {
                    if line.contains("\"usage\"") {
                        serde_json::from_str(line).iter().for_each(&mut each);
                    }
                });
            }
        }
    }

    /// The agent can write here, so only regular files in real folders are read.
    fn files(&self) -> Vec<(String, PathBuf, u64)> {
        let (mut pending, mut found) = (vec![self.folder.clone()], Vec::new());
        while let Some(path) = pending.pop() {
            match path.symlink_metadata() {
                Ok(it) if it.is_dir() => pending.extend(files::entries(&path)),
                Ok(it) if it.is_file() && path.extension().is_some_and(|end| end == "jsonl") => {
                    let name = path.strip_prefix(&self.folder).unwrap_or(&path).to_string_lossy().into_owned();
                    found.push((name, path, it.len()));
                }
                _ => {}
            }
        }
        found
    }
}
