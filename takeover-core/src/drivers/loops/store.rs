//! A user's loops on disk, and the owner's commands for them.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::course::Moment;
use super::probe::Probe;
use super::{Cadence, Entry, HistoryKind, Loop, LoopState, Reading};
use crate::base::{At, Clock, Error, Flag, Format, Result, Timestamp, files, output, platform, text};
use crate::system::{Host, Repository};

/// All of one user's loops. Any number of processes may use them at once.
#[derive(Clone)]
pub struct Loops {
    pub(super) host: Host,
    pub(super) clock: Arc<dyn Clock>,
}

/// What the owner can say to a loop even on a full disk.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Word {
    Pause,
    Stop,
}

impl Word {
    const ALL: [Self; 2] = [Self::Pause, Self::Stop];

    fn apply(self, it: &mut Loop, at: Timestamp) {
        match (self, &it.state) {
            (Self::Stop, _) => it.enter(LoopState::Stopped(Loop::STOPPED_BY_THE_OWNER.into()), at),
            (Self::Pause, LoopState::Active | LoopState::Checkpointed) => it.enter(LoopState::Paused, at),
            (Self::Pause, _) => {}
        }
    }
}

impl Loops {
    /// The loops that are kept on this host, beside its work copies.
    pub fn of(host: Host) -> Self {
        Self { host, clock: Arc::new(Timestamp::now) }
    }

    /// Sets the clock that they are scheduled by. The default is the system's.
    #[must_use]
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Where they are kept.
    pub fn folder(&self) -> PathBuf {
        self.host.scratch.join("loops")
    }

    pub(super) fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.folder().join(format!("{name}.{extension}"))
    }

    /// Their names, in order.
    pub fn names(&self) -> Vec<String> {
        let name = |path: &PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".json")?.into());
        files::entries(&self.folder()).iter().filter_map(name).collect()
    }

    /// Those that can be read. [`health`](Self::health) names any that cannot.
    pub fn all(&self) -> Vec<Loop> {
        self.names().iter().flat_map(|name| self.get(name)).collect()
    }

    /// One of them.
    pub fn get(&self, name: &str) -> Result<Loop> {
        let name = name.to_lowercase();
        text::check_name("loop", &name)?;
        self.load(&name)?.ok_or_else(|| {
            let remedy = match self.names() {
                names if names.is_empty() => "You have none.".into(),
                names => format!("These are yours: {}.", text::clipped(&names.join(", "), 300)),
            };
            Error::usage(format!("there is no loop `{name}`"), remedy)
        })
    }

    fn load(&self, name: &str) -> Result<Option<Loop>> {
        let mut it = files::load::<Loop>(&self.path(name, "json"), Format::Loop)?;
        for (word, at) in Word::ALL.into_iter().filter_map(|word| Some((word, self.flag(name, word).raised_at()?))) {
            it.iter_mut().for_each(|it| word.apply(it, at));
        }
        Ok(it)
    }

    /// It stands in for a word that could not be saved, until the loop next is.
    fn flag(&self, name: &str, word: Word) -> Flag {
        Flag(self.path(name, &word.to_string()))
    }

    pub(super) fn has_unsaved_word(&self, name: &str) -> bool {
        Word::ALL.iter().any(|word| self.flag(name, *word).is_raised())
    }

    fn give(&self, name: &str, word: Word) -> Result<Loop> {
        let name = &self.get(name)?.name;
        let saved = self.note(name, |it, moment| word.apply(it, moment.now));
        let raise = || self.lock().and_then(|_lock| self.flag(name, word).raise());
        saved.or_else(|error| raise().map_err(|_| error).and_then(|()| self.get(name)))
    }

    /// Refuses a loop that could not be added. One that is stopped gives up its name.
    pub fn admit(&self, it: &Loop) -> Result<()> {
        it.check()?;
        if it.settings.is_some() {
            let mut it = it.clone();
            it.activate(&self.moment())?;
            if let Some(first) = it.next_fire.filter(|first| it.past_deadline(*first).is_some()) {
                let problem = format!("the loop would end before its first fire, at {first}");
                return Err(Error::usage(problem, "Give a later --until, or an earlier time to fire."));
            }
        }
        match self.load(&it.name)? {
            Some(other) if other.is_firing() || !matches!(other.state, LoopState::Stopped(_)) => Err(Error::usage(
                format!("there is already a loop `{}`", it.name),
                "Edit or stop it, or choose another name.",
            )),
            _ => Ok(()),
        }
    }

    /// Adds a loop. It is active if it has settings, and otherwise paused.
    pub fn add(&self, mut it: Loop) -> Result<Loop> {
        let (_lock, moment) = (self.lock()?, self.moment());
        self.admit(&it)?;
        if it.settings.is_some() {
            it.activate(&moment)?;
        }
        (it.recent, it.course.entries, it.since) = (Vec::new(), self.last_logged(&it.name), moment.now);
        it.log(HistoryKind::Added, format!("{}, {}", it.cadence, it.state), moment.now);

        self.save(&it).map(|()| it)
    }

    /// Lets no fire begin. One that is in progress finishes. It works on a full disk.
    pub fn pause(&self, name: &str) -> Result<Loop> {
        self.give(name, Word::Pause)
    }

    /// Pauses it for a checkpoint, if it is active.
    pub(crate) fn set_aside(&self, name: &str) -> Result<Loop> {
        self.note(name, |it, moment| {
            if it.state == LoopState::Active {
                it.enter(LoopState::Checkpointed, moment.now)
            }
        })
    }

    /// Makes a change, and then makes the loop active, or does neither. It removes its repository's stop file.
    pub async fn resume(&self, name: &str, change: impl FnOnce(&mut Loop) -> Result<()>) -> Result<Loop> {
        let runs = self.get(name)?.repository(&self.host).await?.runs();
        self.update(name, |it, moment| {
            amend(it, change, moment)?;
            it.activate(moment)?;
            files::remove(&runs.stop_file())
        })
    }

    /// If its project is gone and `repository` has its run, makes that its project.
    pub async fn follow_move(&self, name: &str, repository: &Repository) -> Result<()> {
        let it = self.get(name)?;
        let Some(run) = repository.runs().find(Some(&it.run)).ok().filter(|_| !it.folder.exists()) else {
            return Ok(());
        };
        let state = run.control().state().await?;
        if state.spend.usd < it.spend.usd || !(it.fires..=it.fires + 1).contains(&state.fires) {
            return Ok(());
        }
        let folder = repository.at(&state.folder).project_folder();
        let follow = |it: &mut Loop, moment: &Moment| {
            let within = it.stops.file.as_ref().and_then(|file| Some(folder.join(file.strip_prefix(&it.folder).ok()?)));
            it.log(HistoryKind::Edited, format!("its project has moved to {}", folder.display()), moment.now);
            (it.stops.file, it.folder) = (within.or(it.stops.file.take()), folder);
        };
        self.note(name, follow).map(drop)
    }

    /// Changes its prompt, cadence, stop conditions, settings or the branch that it follows, from the next fire on.
    /// New ceilings hold at once.
    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Loop) -> Result<()>) -> Result<Loop> {
        self.update(name, |it, moment| amend(it, change, moment))
    }

    /// Ends it for good. A fire in progress is ended too, and its work and spend are kept. It works on a full disk.
    pub fn stop(&self, name: &str) -> Result<Loop> {
        self.give(name, Word::Stop)
    }

    /// Forgets a loop that is stopped. Its history, its run and its branch stay.
    pub fn remove(&self, name: &str) -> Result<()> {
        let (_lock, it) = (self.lock()?, self.get(name)?);
        match matches!(it.state, LoopState::Stopped(_)) && !it.is_firing() {
            true => files::remove(&self.path(&it.name, "json"))
                .and_then(|()| Word::ALL.iter().try_for_each(|word| files::remove(&self.flag(&it.name, *word).0))),
            false => Err(Error::usage(format!("the loop `{name}` is not stopped"), "Stop it first.")),
        }
    }

    /// Its history since that was last rotated, oldest first.
    pub fn history(&self, name: &str) -> Result<Vec<Entry>> {
        let it = self.get(name)?;
        let mut entries = self.logged(&it.name);
        let last = entries.last().map_or(0, |entry| entry.seq);
        entries.extend(it.recent.into_iter().filter(|entry| entry.seq > last));
        Ok(entries)
    }

    /// Moves its history to a file of its own, and returns that.
    pub fn rotate(&self, name: &str) -> Result<PathBuf> {
        let (_lock, mut it) = (self.lock()?, self.get(name)?);
        self.save(&it)?;
        let (current, kept) =
            (self.path(&it.name, "jsonl"), self.path(&it.name, &format!("{}.jsonl", it.course.entries)));
        it.recent.clear();
        self.save(&it)?;
        if current.exists() {
            std::fs::rename(&current, &kept).at(&current)?;
        }
        Ok(kept)
    }

    /// Looks for a loop's trigger, if it has one, and records nothing.
    pub async fn probe(&self, it: &Loop) -> Option<Reading> {
        let Cadence::On { trigger, .. } = &it.cadence else { return None };
        let project = it.settings.as_ref().map(|settings| settings.project.clone()).unwrap_or_default();
        self.host.secrets().add_project(&project, &it.folder);
        Some(Probe { host: it.host(&self.host), folder: &it.folder }.read(trigger).await)
    }

    /// The process id of the scheduler, if one is running.
    pub fn scheduler(&self) -> Option<u32> {
        let pid = || std::fs::read_to_string(self.path("", "scheduler.pid")).ok()?.parse().ok();
        files::is_claimed(&self.path("", "scheduler")).then(pid).flatten()
    }

    /// An [`update`](Self::update) that cannot be refused.
    pub(super) fn note(&self, name: &str, change: impl FnOnce(&mut Loop, &Moment)) -> Result<Loop> {
        self.update(name, |it, moment| {
            change(it, moment);
            Ok(())
        })
    }

    fn update(&self, name: &str, change: impl FnOnce(&mut Loop, &Moment) -> Result<()>) -> Result<Loop> {
        let (_lock, before) = (self.lock()?, self.get(name)?);
        let mut it = before.clone();
        change(&mut it, &self.moment())?;
        if it != before {
            self.save(&it)?;
        }
        Ok(it)
    }

    fn lock(&self) -> Result<std::fs::File> {
        files::lock(&self.path("", "lock"))
    }

    fn moment(&self) -> Moment {
        let named = self.host.var("TZ").and_then(|name| TimeZone::get(name.to_str()?).ok());
        Moment { now: self.clock.now(), zone: named.unwrap_or_else(TimeZone::system) }
    }

    /// The state goes first and holds the latest entries, so a crash in between neither loses nor doubles one.
    fn save(&self, it: &Loop) -> Result<()> {
        files::save(&self.path(&it.name, "json"), it)?;
        Word::ALL.iter().try_for_each(|word| self.flag(&it.name, *word).lower())?;
        let (path, last) = (self.path(&it.name, "jsonl"), self.last_logged(&it.name));
        let lines: String = it
            .recent
            .iter()
            .filter(|entry| entry.seq > last)
            .map(|entry| format!("{}\n", serde_json::json!(entry)))
            .collect();
        if lines.is_empty() { Ok(()) } else { append(&path, &lines).at(&path) }
    }

    fn logged(&self, name: &str) -> Vec<Entry> {
        let mut entries = Vec::new();
        output::each_line(&self.path(name, "jsonl"), |line| entries.extend(serde_json::from_str::<Entry>(line)));
        entries
    }

    fn last_logged(&self, name: &str) -> u64 {
        let last_within = |length| {
            let end = tail(&self.path(name, "jsonl"), length).unwrap_or_default();
            end.rsplit(|byte| *byte == b'\n').find_map(|line| serde_json::from_slice::<Entry>(line).ok())
        };
        // Only an entry that keeps a replaced prompt is longer than the first.
        last_within(16 << 10).or_else(|| last_within(u64::MAX)).map_or(0, |entry| entry.seq)
    }
}

fn tail(path: &Path, length: u64) -> std::io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(length)))?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

fn append(path: &Path, lines: &str) -> std::io::Result<()> {
    let is_torn = tail(path, 1).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
    let mut file = platform::private_file().create(true).append(true).open(path)?;
    file.write_all([if is_torn { "\n" } else { "" }, lines].concat().as_bytes())?;
    file.sync_data()
}

fn amend(it: &mut Loop, change: impl FnOnce(&mut Loop) -> Result<()>, moment: &Moment) -> Result<()> {
    let mut wanted = it.clone();
    change(&mut wanted)?;
    wanted.check()?;
    it.check_change(&wanted)?;
    let changes = [
        (wanted.cadence != it.cadence).then(|| format!("{} in place of {}", wanted.cadence, it.cadence)),
        (wanted.follows != it.follows).then(|| format!("follows {}", wanted.follows)),
        (wanted.stops != it.stops).then(|| "stop conditions".into()),
        (wanted.settings != it.settings).then(|| "settings".into()),
        (wanted.prompt != it.prompt).then(|| format!("the prompt, which was: {}", it.prompt)),
    ];
    let changes: Vec<_> = changes.into_iter().flatten().collect();
    if let (LoopState::Stopped(why), false) = (&it.state, changes.is_empty()) {
        return Err(Error::usage(format!("the loop `{}` is over: {why}", it.name), "Add it again."));
    }
    let Loop { prompt, cadence, stops, settings, follows, search_path, .. } = wanted;
    (it.prompt, it.stops, it.settings, it.follows, it.search_path) = (prompt, stops, settings, follows, search_path);
    if std::mem::replace(&mut it.cadence, cadence) != it.cadence {
        it.change_cadence(moment);
    }
    if !changes.is_empty() {
        it.log(HistoryKind::Edited, changes.join("; "), moment.now);
    }
    Ok(())
}
