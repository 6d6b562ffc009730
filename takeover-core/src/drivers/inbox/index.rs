//! One repository's entries, as they were last read. While its files are as they were, neither git nor a journal is asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Kind, NextStep, Stage};
use crate::base::{Format, OrLog, Result, Timestamp, Usd, files, text};
use crate::drivers::delivery::Standing;
use crate::drivers::fleet::Fleet;
use crate::model::{Ending, RunKind, RunState};
use crate::store::Run;
use crate::system::{Host, Records, Repository};

const CONFLICTS: &str = "it conflicts with your branch";

#[derive(Default, Serialize, Deserialize)]
struct Index {
    format: u32,
    /// The folders of runs and of fleets.
    records: Vec<PathBuf>,
    /// The git folder that has the branches, and this checkout's own.
    git: Vec<PathBuf>,
    /// By the name of the record's folder.
    known: BTreeMap<String, Known>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Known {
    /// The files that it was read from, or that say where its work stands, and how they were.
    witnesses: Vec<(PathBuf, Stamp)>,
    /// It had a supervisor, which may go without a trace.
    is_live: bool,
    /// A fleet's member has none.
    listed: Option<Listed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    pub(super) entry: Entry,
    pub(super) awaits_its_driver: bool,
}

type Stamp = Option<(u64, SystemTime)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

impl Known {
    fn is_current(&self, folder: &Path) -> bool {
        self.witnesses.iter().all(|(path, was)| stamp(path) == *was)
            && (!self.is_live || files::is_claimed(&folder.join("journal.lease")))
    }
}

impl Index {
    fn folders(&self) -> Vec<(String, PathBuf)> {
        let all = self.records.iter().flat_map(|folder| files::entries(folder));
        all.filter_map(|folder| Some((folder.file_name()?.to_str()?.into(), folder))).collect()
    }

    fn listed(self) -> Vec<Listed> {
        self.known.into_values().filter_map(|it| it.listed).collect()
    }

    /// A ref is replaced whole, so that its folder changes with it.
    fn branches(&self, id: &str, began_on: Option<&str>) -> Vec<PathBuf> {
        let own = began_on.map_or("refs/heads".into(), |name| format!("refs/heads/{name}"));
        let rejections = Repository::rejections(id);
        let names =
            [(0, own.as_str()), (0, &rejections), (0, "packed-refs"), (0, "reftable"), (1, "HEAD"), (1, "logs/HEAD")];
        names.iter().filter_map(|(folder, name)| Some(self.git.get(*folder)?.join(name))).collect()
    }
}

pub(super) async fn read(host: &Host, root: PathBuf, folder: PathBuf, next: NextStep<'_>) -> Vec<Listed> {
    let path = folder.join("inbox.json");
    let index = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Index>(&bytes).ok());
    let mut index = index.filter(|it| it.format == Format::Inbox.number()).unwrap_or_default();
    let (folders, is_there) = (index.folders(), index.git.first().is_some_and(|git| git.exists()) && root.exists());
    let is_current = |(name, folder): &(String, PathBuf)| index.known.get(name).is_some_and(|it| it.is_current(folder));
    if is_there && folders.len() == index.known.len() && folders.iter().all(is_current) {
        return index.listed();
    }
    let Some(repository) = Repository::discover(&root, host).await.ok().filter(|it| it.root() == root) else {
        return Vec::new();
    };
    (index.format, index.records) =
        (Format::Inbox.number(), [Records::Runs, Records::Fleets].map(|kind| repository.records(kind)).into());
    index.git = vec![repository.common_folder().into(), repository.git_folder.clone()];
    let mut earlier = std::mem::take(&mut index.known);
    for (name, folder) in index.folders() {
        let known = match earlier.remove(&name).filter(|it| it.is_current(&folder)) {
            Some(known) => known,
            None => reread(&index, &repository, &name, &folder, next).await,
        };
        index.known.insert(name, known);
    }
    serde_json::to_vec(&index).ok().and_then(|bytes| files::replace(&path, bytes).or_log("keeping the inbox's index"));
    index.listed()
}

async fn reread(index: &Index, repository: &Repository, name: &str, folder: &Path, next: NextStep<'_>) -> Known {
    let fleet = Fleet::find(repository, Some(name)).ok().filter(|fleet| fleet.folder() == folder);
    let run =
        repository.runs().named(name).ok().filter(|run| run.folder() == folder && run.kind() != RunKind::FleetMember);
    // They are stamped first, so that a change during the reading shows next time.
    let source = folder.join(if fleet.is_some() { "fleet.json" } else { "journal.jsonl" });
    let mut known = Known { witnesses: vec![(source.clone(), stamp(&source))], is_live: false, listed: None };
    let read = match (fleet, run) {
        (Some(fleet), _) => of_fleet(&fleet, index, repository, &mut known).await.map(Some),
        (_, Some(run)) if run.is_listed() => of_run(&run, index, next, &mut known).await.map(Some),
        _ => Ok(None),
    };
    let unreadable = |error: crate::base::Error| {
        let (detail, next) = (error.to_string(), error.remedy().unwrap_or_default().into());
        Some(Listed { entry: Entry { detail, next, ..blank(repository, name) }, awaits_its_driver: false })
    };
    Known { listed: read.unwrap_or_else(unreadable), ..known }
}

fn blank(repository: &Repository, id: &str) -> Entry {
    let (title, detail, next, pull_request, spent_usd, max_usd) = Default::default();
    let (project, run, at) = (repository.root().into(), id.into(), Timestamp::now());
    Entry {
        project,
        run,
        kind: Kind::Run,
        title,
        stage: Stage::NeedsYou,
        detail,
        spent_usd,
        max_usd,
        next,
        pull_request,
        at,
    }
}

fn stamped(paths: Vec<PathBuf>) -> Vec<(PathBuf, Stamp)> {
    paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect()
}

async fn of_run(run: &Run, index: &Index, next: NextStep<'_>, known: &mut Known) -> Result<Listed> {
    let ((state, status), repository) = (run.control().glancing().look().await?, run.repository());
    let branches = stamped(index.branches(run.id(), state.began_on.as_deref()));
    let standing = repository.standing(&state).await.ok().flatten();
    known.is_live = status.state == RunState::Running;
    let stage = Stage::of(&state, &status, standing);
    // Otherwise each commit would have every run that was ever merged read again.
    let may_move = (standing.is_some() || state.has_unverified_work()) && stage.is_shown(status.last_seen);
    known.witnesses.extend(branches.into_iter().filter(|_| may_move));
    let waits = status.pull_request.as_ref().and_then(|pull| pull.waits_for.as_ref()).filter(|_| known.is_live);
    let question = status.punchlist.first().filter(|_| stage == Stage::NeedsYou).map(|it| it.question.question.clone());
    let why = match (&status.ending, standing) {
        (_, Some(Standing::Forced)) if stage == Stage::Merged => Some("it was NOT verified".into()),
        (_, Some(Standing::PartlyReverted)) if stage == Stage::Merged => Some("a part of it is reverted".into()),
        _ if stage != Stage::NeedsYou => waits.map(|what| format!("waits for {what}")),
        (_, Some(Standing::Damaged)) => Some("its pull request was merged without the work".into()),
        (_, Some(Standing::Conflicting)) if state.is_finished() => Some(CONFLICTS.into()),
        (ending, _) => Some(ending.as_ref().map_or("it was interrupted".into(), ToString::to_string)),
    };
    let mask = |words: &str| text::one_line(&repository.host.secrets().mask(words), 200);
    let entry = Entry {
        title: mask(state.charter.goal.lines().next().unwrap_or_default()),
        stage,
        next: match () {
            () if question.is_some() => format!("takeover punchlist --run {}", run.id()),
            () if known.is_live => format!("takeover status --run {}", run.id()),
            () if stage >= Stage::Merged => String::new(),
            () if state.charter.loop_kind.is_some() && stage == Stage::Ready => {
                format!("takeover accept --run {}", run.id())
            }
            () if state.charter.loop_kind.is_some() && standing.is_none_or(Standing::was_taken) => {
                format!("takeover diff --run {}", run.id())
            }
            () => next(run, &state, &status, standing),
        },
        detail: mask(&question.or(why).unwrap_or_default()),
        spent_usd: status.spend.usd.as_f64(),
        max_usd: state.settings.ceilings.usd.get().map(Usd::as_f64),
        pull_request: status.pull_request.as_ref().map(|pull| pull.url.clone()),
        at: status.last_seen,
        ..blank(repository, run.id())
    };
    Ok(Listed { entry, awaits_its_driver: !known.is_live && state.awaits_its_driver() })
}

async fn of_fleet(fleet: &Fleet, index: &Index, repository: &Repository, known: &mut Known) -> Result<Listed> {
    known.witnesses.extend(stamped(index.branches(fleet.id(), None)));
    let status = fleet.status().await?;
    let last = match fleet.last_merged() {
        Ok(run) => Some(run.control().state().await?),
        Err(_) => None,
    };
    let standing = fleet.standing().await.ok().flatten();
    let pull_request = last.and_then(|state| state.pull_request).map(|pull| pull.url);
    let (stage, command) = match status.state {
        RunState::Done if standing == Some(Standing::Reverted) => (Stage::Closed, None),
        RunState::Done if standing.is_some_and(Standing::is_kept) => (Stage::Merged, None),
        RunState::Done if pull_request.is_some() => (Stage::InReview, Some("status")),
        RunState::Done if standing == Some(Standing::Conflicting) => (Stage::NeedsYou, Some("accept")),
        RunState::Done => (Stage::Ready, Some("accept")),
        RunState::Running if status.members.iter().all(|it| it.punchlist.is_empty()) => {
            (Stage::Working, Some("status"))
        }
        _ => (Stage::NeedsYou, Some("status")),
    };
    // It has no journal of its own, so a live one is always read again.
    known.is_live = status.state == RunState::Running;
    let folder = text::shell_word(&repository.root().to_string_lossy());
    let entry = Entry {
        kind: Kind::Fleet,
        title: text::one_line(&status.members.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", "), 200),
        stage,
        detail: match (stage, &status.ending) {
            (Stage::NeedsYou, Some(Ending::Done)) => CONFLICTS.into(),
            (Stage::NeedsYou, Some(ending)) => ending.to_string(),
            _ => String::new(),
        },
        spent_usd: status.spend.usd.as_f64(),
        max_usd: fleet.spec()?.budget.usd.map(Usd::as_f64),
        next: command
            .map(|it| format!("cd {folder} && takeover fleet {it} --fleet {}", fleet.id()))
            .unwrap_or_default(),
        pull_request,
        at: status.members.iter().filter_map(|it| it.last_seen).max().unwrap_or_else(Timestamp::now),
        ..blank(repository, fleet.id())
    };
    Ok(Listed { entry, awaits_its_driver: false })
}
