//! Counts an invocation's tokens from its stream and from the transcripts that it leaves on disk.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::prices::{self, Price};
use crate::error::At;
use crate::output::Lines;
use crate::{Result, Usd, files};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tokens {
    pub(super) input: u64,
    pub(super) output: u64,
    pub(super) cache_read: u64,
    pub(super) cache_write: u64,
    pub(super) cache_write_1h: u64,
}

/// Tokens by response. A response is seen many times, with counts that only grow, so the highest stands. That also
/// means that an agent cannot lower its bill by editing its transcript.
#[derive(Default)]
pub(super) struct Tally(HashMap<String, (String, Tokens)>);

impl Tally {
    /// Takes in an API message.
    pub(super) fn message(&mut self, message: &Value) {
        if let (Some(id), Some(model)) =
            (message["id"].as_str(), message["model"].as_str().filter(|model| *model != "<synthetic>"))
        {
            self.0.entry(id.into()).or_insert_with(|| (model.into(), Tokens::default()));
            self.usage(id, &message["usage"]);
        }
    }

    pub(super) fn usage(&mut self, id: &str, usage: &Value) {
        let Some((_, tokens)) = self.0.get_mut(id) else { return };
        for (count, reported) in [
            (&mut tokens.input, &usage["input_tokens"]),
            (&mut tokens.output, &usage["output_tokens"]),
            (&mut tokens.cache_read, &usage["cache_read_input_tokens"]),
            (&mut tokens.cache_write, &usage["cache_creation_input_tokens"]),
            (&mut tokens.cache_write_1h, &usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        ] {
            *count = reported.as_u64().unwrap_or_default().max(*count);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &String> {
        self.0.values().map(|(model, _)| model)
    }

    pub(super) fn price(&self, owners: &BTreeMap<String, Price>) -> Usd {
        self.0.values().map(|(model, tokens)| prices::cost(model, tokens, owners)).sum()
    }
}

/// Follows what one invocation adds to its session's transcripts, its subagents' included.
pub(super) struct Transcripts {
    projects: PathBuf,
    mark: Mark,
    unfinished_lines: HashMap<PathBuf, Lines>,
}

/// How long each transcript was before the invocation. It is kept with the logs, for recovery after a crash.
#[derive(Serialize, Deserialize)]
struct Mark {
    session: String,
    /// By path within the configuration folder's `projects`.
    lengths: BTreeMap<String, u64>,
}

const MARK: &str = "transcripts.json";

impl Transcripts {
    pub(super) fn mark(config: &Path, session: &str, logs: &Path) -> Result<Self> {
        let mut this = Self::new(config, Mark { session: session.into(), lengths: BTreeMap::new() });
        this.mark.lengths =
            this.files().into_iter().filter_map(|(name, path)| Some((name, path.metadata().ok()?.len()))).collect();
        let json = serde_json::to_vec(&this.mark).map_err(std::io::Error::other).at(logs)?;
        files::replace_durably(&logs.join(MARK), json).map(|()| this)
    }

    /// `None` if the invocation never got as far as starting the program.
    pub(super) fn reopen(config: &Path, logs: &Path) -> Option<Self> {
        files::read_json(&logs.join(MARK)).map(|mark| Self::new(config, mark))
    }

    fn new(config: &Path, mark: Mark) -> Self {
        Self { projects: config.join("projects"), mark, unfinished_lines: HashMap::new() }
    }

    /// The session, if enough of it was saved to resume it.
    pub(super) fn conversation(&self) -> Option<String> {
        (!self.files().is_empty()).then(|| self.mark.session.clone())
    }

    pub(super) fn read_on(&mut self, tally: &mut Tally) {
        for (name, path) in self.files() {
            let read = self.mark.lengths.entry(name).or_default();
            let Ok(mut file) = File::open(&path) else { continue };
            if file.seek(SeekFrom::Start(*read)).is_ok() {
                *read += self.unfinished_lines.entry(path).or_default().feed_from(file, |line| {
                    if let Some(entry) = Some(line)
                        .filter(|line| line.contains("\"usage\""))
                        .and_then(|line| serde_json::from_str::<Value>(line).ok())
                    {
                        tally.message(&entry["message"]);
                    }
                });
            }
        }
    }

    /// The agent can write here, so only regular files in real folders are read.
    fn files(&self) -> Vec<(String, PathBuf)> {
        let session = &self.mark.session;
        let projects = files::entries(&self.projects);
        let mut pending: Vec<_> = projects
            .iter()
            .flat_map(|project| [project.join(format!("{session}.jsonl")), project.join(session)])
            .collect();
        let mut found = Vec::new();
        while let Some(path) = pending.pop() {
            if files::is_real_folder(&path) {
                pending.extend(files::entries(&path));
            } else if path.extension().is_some_and(|end| end == "jsonl")
                && path.symlink_metadata().is_ok_and(|it| it.is_file())
            {
                found.push((path.strip_prefix(&self.projects).unwrap_or(&path).to_string_lossy().into_owned(), path));
            }
        }
        found
    }
}
