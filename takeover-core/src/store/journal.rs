//! The default ledger: one line of JSON for each record, each with a checksum.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::base::text::digest;
use crate::base::{At, Error, Format, OrLog, Result, files, off_thread, platform};
use crate::model::{Lease, Ledger, Record};

const SUM: &str = r#","sum":""#;
const OPENING: &str = r#"{"format":"#;
/// A reading that begins further on than this many records goes straight there.
const FAR: u64 = 100;

/// A ledger in a JSONL file.
///
/// A last line that a crash cut short is ignored, and replaced by the next append. Any other damage is an error that
/// names the line, and the file is left as it is.
#[derive(Clone)]
pub struct Journal {
    path: PathBuf,
    /// A copy, byte for byte, that stands in for the file whenever it is the longer.
    spare: Option<PathBuf>,
    read: Arc<Mutex<Position>>,
}

/// The end of the records read so far, so that following a journal does not mean reading it again.
#[derive(Clone, Copy, Default)]
struct Position {
    records: u64,
    bytes: u64,
    lacks_newline: bool,
}

impl Journal {
    /// The journal at `path`. The file is created by the first append.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), spare: None, read: Arc::default() }
    }

    /// With a copy at `spare`, a journal that is cut short or deleted forgets nothing.
    pub(crate) fn with_spare(self, spare: PathBuf) -> Self {
        Self { spare: Some(spare), ..self }
    }

    /// Whether anything was ever appended.
    pub(crate) fn has_begun(&self) -> bool {
        length(self.source()) > 0
    }

    fn source(&self) -> &Path {
        self.spare.as_ref().filter(|spare| length(spare) > length(&self.path)).unwrap_or(&self.path)
    }

    /// Reads on from `position`, moving it past each whole record.
    fn read_on(&self, position: &mut Position) -> Result<Vec<Record>> {
        let mut file = match File::open(self.source()) {
            Err(error) if error.kind() == ErrorKind::NotFound && position.records == 0 => return Ok(Vec::new()),
            file => BufReader::new(file.at(&self.path)?),
        };
        if file.get_ref().metadata().at(&self.path)?.len() < position.bytes {
            return Err(self.damaged(position.records - 1, "it was removed while the journal was in use"));
        }
        file.seek(SeekFrom::Start(position.bytes)).at(&self.path)?;
        let (mut records, mut line) = (Vec::new(), Vec::new());
        while file.read_until(b'\n', &mut line).at(&self.path)? > 0 {
            let is_whole = line.ends_with(b"\n");
            if !(position.lacks_newline && line.trim_ascii().is_empty()) {
                match self.decode(&line, position.records) {
                    Ok(record) => records.push(record),
                    Err(_) if !is_whole => break,
                    Err(error) => return Err(error),
                }
                position.records += 1;
            }
            position.bytes += line.len() as u64;
            position.lacks_newline = !is_whole;
            line.clear();
        }
        Ok(records)
    }

    /// A position at or shortly before record `seq`, found by halving what lies beyond `position`.
    fn approach(&self, seq: u64, mut position: Position) -> Position {
        let mut end = length(self.source());
        while seq > position.records + FAR && end > position.bytes + 1 {
            let middle = position.bytes.midpoint(end);
            match self.line_after(middle).filter(|line| line.records <= seq) {
                Some(line) => position = line,
                None => end = middle,
            }
        }
        position
    }

    fn line_after(&self, offset: u64) -> Option<Position> {
        let (mut file, mut line) = (BufReader::new(File::open(self.source()).ok()?), Vec::new());
        let bytes = file.seek(SeekFrom::Start(offset)).ok()? + file.skip_until(b'\n').ok()? as u64;
        file.read_until(b'\n', &mut line).ok()?;
        Some(Position { records: serde_json::from_slice::<Record>(&line).ok()?.seq, bytes, lacks_newline: false })
    }

    fn decode(&self, line: &[u8], seq: u64) -> Result<Record> {
        let line = str::from_utf8(line).map_err(|error| self.damaged(seq, error))?;
        // A newer format may differ in everything else, so its number is read by itself.
        let format = line.strip_prefix(OPENING).and_then(|rest| rest.split_once(',')?.0.parse().ok());
        Format::Journal.check(format.ok_or_else(|| self.damaged(seq, "it is not a record"))?, &self.path.display())?;
        if line.trim_end().rsplit_once(SUM).is_none_or(|(body, sum)| sum.strip_suffix("\"}") != Some(&digest(body))) {
            return Err(self.damaged(seq, "it does not match its checksum"));
        }
        let record: Record = serde_json::from_str(line).map_err(|error| self.damaged(seq, error))?;
        if record.seq != seq {
            return Err(self.damaged(seq, format!("it holds record {} where {seq} belongs", record.seq)));
        }
        Ok(record)
    }

    fn damaged(&self, seq: u64, why: impl std::fmt::Display) -> Error {
        let restore = match self.spare.as_ref().filter(|spare| spare.exists() && *spare != self.source()) {
            Some(spare) => format!("Delete the file, and its copy in {} takes its place", spare.display()),
            None => "Restore the file from a backup".into(),
        };
        Error::fault(
            format!("line {} of {} is damaged: {why}", seq + 1, self.path.display()),
            format!("Nothing was changed. {restore}, or start a new run from the run's branch."),
        )
    }

    fn write(&self, end: Position, lines: &str) -> Result<()> {
        if self.source() != self.path {
            files::replace_durably(&self.path, std::fs::read(self.source()).at(self.source())?)?;
        }
        let bytes = [if end.lacks_newline { "\n" } else { "" }, lines].concat();
        write_from(&self.path, end.bytes, &bytes).and_then(|file| file.sync_data()).at(&self.path)?;
        if end.records == 0 {
            platform::sync_folder(self.path.parent().unwrap_or(Path::new("."))).at(&self.path)?;
        }
        // Nothing may come to rely on a record that has no copy.
        self.copy(end, &bytes)
            .inspect_err(|_| drop(write_from(&self.path, end.bytes, "").or_log("taking a record back")))
    }

    fn copy(&self, end: Position, bytes: &str) -> Result<()> {
        match &self.spare {
            Some(spare) if end.bytes > 0 && length(spare) == end.bytes => {
                write_from(spare, end.bytes, bytes).map(drop).at(spare)
            }
            Some(spare) => files::replace(spare, std::fs::read(&self.path).at(&self.path)?),
            None => Ok(()),
        }
    }
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// Replaces whatever follows the first `start` bytes, with all of `text` or none.
fn write_from(path: &Path, start: u64, text: &str) -> std::io::Result<File> {
    let mut file = files::open_in_place(path)?;
    file.set_len(start)?;
    file.seek(SeekFrom::End(0))?;
    file.write_all(text.as_bytes()).or_else(|error| file.set_len(start).and(Err(error))).map(|()| file)
}

fn encode(record: &Record) -> Result<String> {
    let json = serde_json::to_string(record).map_err(|error| {
        Error::usage(format!("an event cannot be recorded: {error}"), "Use UTF-8 paths in settings.")
    })?;
    let body = json.strip_suffix('}').unwrap_or(&json);
    Ok(format!("{body}{SUM}{}\"}}\n", digest(body)))
}

#[async_trait]
impl Ledger for Journal {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        let lines = records.iter().map(encode).collect::<Result<String>>()?;
        let this = self.clone();
        off_thread(move || {
            let mut end = *this.read.lock();
            let _lock = files::lock(&this.path.with_extension("lock"))?;
            this.read_on(&mut end)?;
            if end.records == expected_seq { this.write(end, &lines).map(|()| true) } else { Ok(false) }
        })
        .await
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        let this = self.clone();
        off_thread(move || {
            let mut read = this.read.lock();
            // Without the lock, a reader could see a torn line joined to the record that replaces it.
            let lock = File::open(this.path.with_extension("lock")).ok();
            lock.iter().try_for_each(File::lock_shared).at(&this.path)?;
            let mut position = this.approach(seq, if seq < read.records { Position::default() } else { *read });
            let mut records = this.read_on(&mut position)?;
            *read = position;
            records.retain(|record| record.seq >= seq);
            Ok(records)
        })
        .await
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        Ok(files::claim(&self.path.with_extension("lease")).await?.map(Lease::new))
    }

    async fn is_leased(&self) -> Result<bool> {
        Ok(files::is_claimed(&self.path.with_extension("lease")))
    }
}
