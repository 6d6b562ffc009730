//! The runs of one checkout, and each one's records.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{At, Chores, Error, Flag, Format, OrLog, Result, Timestamp, files, output, platform, text};
use crate::model::{Lease, Ledger, RunKind, State};
use crate::store::{Control, Journal, Receipt};
use crate::system::{Host, Records, Repository};

const ID_FROM_THE_TIME: &str = "%Y%m%d-%H%M%S";

/// The runs of one repository.
#[derive(Clone)]
pub struct Runs {
    pub(super) repository: Arc<Repository>,
}

/// One run's records: its ledger, the files derived from that, and its logs.
#[derive(Clone)]
pub struct Run {
    id: String,
    folder: PathBuf,
    runs: Runs,
    /// One that was given for this run alone.
    own_ledger: Option<Arc<dyn Ledger>>,
}

/// What it takes to list runs without opening their ledgers. Format 1 has none.
#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    kind: RunKind,
    started: Timestamp,
    /// Its ledger is in a program's own store.
    #[serde(default)]
    in_store: bool,
}

impl Repository {
    /// The runs that were started here.
    pub fn runs(&self) -> Runs {
        Runs { repository: self.clone().into() }
    }
}

impl Runs {
    /// A file whose presence ends every run here at its next cycle boundary.
    pub fn stop_file(&self) -> PathBuf {
        self.repository.shown_folder().join("STOP")
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.repository.records(Records::Runs)
    }

    /// Lets the inbox find them, if there are any, even if they were stored elsewhere or the repository has moved.
    pub fn make_known(&self) {
        if self.folder().read_dir().is_ok_and(|mut all| all.next().is_some()) {
            self.repository.register().or_log("registering the repository");
        }
    }

    /// The run with this id, in whichever of the user's repositories has it.
    pub async fn find_anywhere(host: &Host, id: &str) -> Result<Option<Run>> {
        let mut found: Vec<_> =
            Repository::known(host).await.iter().filter_map(|it| it.runs().find(Some(id)).ok()).collect();
        found.dedup_by(|one, other| one.folder == other.folder);
        if found.len() > 1 {
            let places: Vec<_> = found.iter().map(|run| run.repository().root().display().to_string()).collect();
            return Err(Error::usage(
                format!("there is a run `{id}` in each of {}", places.join(", ")),
                "Give the command in one of them.",
            ));
        }
        Ok(found.pop())
    }

    /// The runs that have begun, oldest first.
    pub fn all(&self) -> Vec<Run> {
        let named = |path: &PathBuf| self.in_folder(path.parent()?, path.file_name()?.to_str()?).ok();
        let mut all: Vec<_> = files::entries(&self.folder()).iter().filter_map(named).filter(Run::is_listed).collect();
        all.sort_by_cached_key(|run| {
            run.label().map_or(run.id.clone(), |it| it.started.utc(&format!("{ID_FROM_THE_TIME}%.9f")))
        });
        all
    }

    /// The run with this id, or else the latest that belongs to no loop or fleet.
    pub fn find(&self, id: Option<&str>) -> Result<Run> {
        let all = self.all();
        let found = all.iter().rev().find(|run| id.map_or(run.kind() == RunKind::Own, |id| id == run.id));
        found.cloned().ok_or_else(|| {
            let known = all.iter().rev().take(5).map(Run::id).collect::<Vec<_>>().join(", ");
            match id {
                _ if all.is_empty() => Error::usage("this repository has no runs", "Start one first."),
                Some(id) => Error::usage(format!("there is no run `{id}`"), format!("There are these: {known}.")),
                None if all.iter().all(|run| run.kind() == RunKind::FleetMember) => Error::usage(
                    "this repository has only the runs of fleets",
                    format!("`takeover fleet status` says what comes next. For one member, use --run: {known}."),
                ),
                None => Error::usage(
                    "this repository has only the runs of loops and fleets",
                    format!("Name one with --run: {known}."),
                ),
            }
        })
    }

    /// The run with this id, whether or not it has begun. An id names a folder and a branch, so it must be plain.
    pub fn named(&self, id: &str) -> Result<Run> {
        self.in_folder(&self.folder(), id)
    }

    fn in_folder(&self, folder: &Path, id: &str) -> Result<Run> {
        if !lazy_regex::regex_is_match!(r"^[a-z0-9][a-z0-9_-]{0,99}(\.\d{1,9})?$", id) {
            let problem = format!("`{}` cannot be the id of a run", text::one_line(id, 120));
            return Err(Error::usage(problem, "Use up to 100 lower-case letters, digits, hyphens and underscores."));
        }
        Ok(Run { id: id.into(), folder: folder.join(id), runs: self.clone(), own_ledger: None })
    }

    /// `stem`, numbered if a run has had that id already.
    pub(crate) async fn unused_id(&self, stem: &str) -> Result<String> {
        let in_use = self.repository.ids_in_use().await?;
        Ok(text::first_free(stem, '.', |id| {
            in_use.contains(id) || self.folder().join(id).exists() || self.spare_journal(id).exists()
        }))
    }

    /// Makes the folder for records, and `.takeover/`, private and ignored by git, if they are not there.
    pub fn prepare(&self) -> Result<()> {
        self.repository.prepare_records(Records::Runs).map(drop)
    }

    /// It is apart from the run's folder, which the owner may tidy, or put back from a backup.
    fn spare_journal(&self, id: &str) -> PathBuf {
        self.repository.kept_folder().join(format!("spare/{id}.jsonl"))
    }

    /// Makes a folder for a new run, whose id is the time in UTC, moved on until it is unique.
    pub(crate) fn create(&self, at: Timestamp) -> Result<Run> {
        let run = self.named(&at.utc(ID_FROM_THE_TIME))?;
        match fs::create_dir(&run.folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => self.create(at + Duration::from_secs(1)),
            created => created.at(&run.folder).map(|()| run),
        }
    }
}

impl Run {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who starts and resumes it.
    pub fn kind(&self) -> RunKind {
        self.label().map_or_else(|| RunKind::in_format_1(&self.id), |label| label.kind)
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The repository that it is in.
    pub fn repository(&self) -> &Repository {
        &self.runs.repository
    }

    /// Its ledger: the one that it was given, or the one in the host's store, or else the journal in its folder.
    pub fn journal(&self) -> Arc<dyn Ledger> {
        let repository = self.repository();
        let stored = || Some(repository.host.store.as_ref()?.open(repository.root(), &self.id));
        self.own_ledger.clone().or_else(stored).unwrap_or_else(|| Arc::new(self.journal_file()))
    }

    pub(crate) fn on(self, own_ledger: Option<Arc<dyn Ledger>>) -> Self {
        Self { own_ledger, ..self }
    }

    pub(crate) fn has_stop_file(&self) -> bool {
        self.runs.stop_file().exists()
    }

    fn journal_file(&self) -> Journal {
        Journal::at(self.folder.join("journal.jsonl")).with_spare(self.runs.spare_journal(&self.id))
    }

    /// It stands in for a stop that the ledger could not take.
    pub(crate) fn stop_flag(&self) -> Flag {
        Control::stop_flag(&self.folder)
    }

    fn label(&self) -> Option<Label> {
        files::load(&self.folder.join("run.json"), Format::RunLabel).ok()?
    }

    /// Call it before the first record is appended.
    pub(crate) fn write_label(&self, kind: RunKind, started: Timestamp) -> Result<()> {
        let (format, in_store) = (Format::RunLabel.number(), self.repository().host.store.is_some());
        files::save(&self.folder.join("run.json"), &Label { format, kind, started, in_store })?;
        platform::sync_folder(&self.runs.folder()).at(&self.folder)
    }

    pub(crate) fn is_listed(&self) -> bool {
        let has_journal = self.journal_file().has_begun();
        if self.repository().host.store.is_some() { !has_journal && self.label().is_some() } else { has_journal }
    }

    /// Where it stands; `None` if it has not begun.
    pub async fn state(&self) -> Result<Option<State>> {
        let records = self.journal().read_from(0).await?;
        // Taken for one that has not begun, it would be paid for again.
        if records.is_empty() && self.label().is_some_and(|it| it.in_store != self.repository().host.store.is_some()) {
            let problem = format!("the ledger of run {} is kept where this program does not look", self.id);
            return Err(Error::usage(problem, "Use the program that started it."));
        }
        (!records.is_empty()).then(|| State::replay(&records)).transpose()
    }

    /// The receipts of its accepted commits, oldest first.
    pub fn receipts(&self) -> Result<Vec<Receipt>> {
        let paths = files::entries(&self.folder.join("receipts"))
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"));
        let mut receipts = paths.map(|path| Receipt::read(&path)).collect::<Result<Vec<_>>>()?;
        receipts.sort_by_key(|receipt| receipt.at);
        Ok(receipts)
    }

    /// The first failures and the end of what a gate printed, by the name of its log, if that is still there.
    pub fn output(&self, log: &str) -> Option<String> {
        let is_a_gates = lazy_regex::regex_is_match!(r"^\d+/gate-\d+\.log$", log);
        Some(self.folder.join("cycles").join(log))
            .filter(|path| is_a_gates && path.is_file())
            .map(|it| output::excerpt(&it))
    }

    /// The owner's commands for it.
    pub fn control(&self) -> Control {
        Control::new(self.journal()).of_run_in(&self.folder, self.runs.repository.clone())
    }

    /// Refuses an id that has been used, and clears away the work copy of a namesake of which nothing else is left.
    pub(crate) async fn make_way(&self) -> Result<()> {
        let (id, repository) = (&self.id, self.repository());
        if self.clone().on(None).state().await?.is_some() {
            return Err(Error::usage(
                format!("there is already a run `{id}`"),
                "Attach to it, resume it, or choose another id.",
            ));
        }
        if repository.ids_in_use().await?.contains(id) {
            let problem = format!("the id `{id}` has a branch or refs here, but no ledger, so its spend is not known");
            let remedy =
                format!("Use another id or name. To use this one, first delete takeover/{id} and refs/takeover/{id}/.");
            return Err(Error::usage(problem, remedy));
        }
        self.remove_scratch().await?;
        Chores::default().remove(self.left_out_folder()).await?;
        Chores::default().remove(self.usual_scratch()).await
    }

    /// The records go last, so that a removal which is cut short can be repeated.
    pub(crate) async fn remove(&self) -> Result<Option<String>> {
        let (_lease, repository) = (self.idle_lease().await?, self.repository());
        if !self.may_share_unsaved_work().await {
            self.remove_scratch().await?;
        }
        Chores::default().remove(self.left_out_folder()).await?;
        let kept = repository.forget(&self.id).await?;
        if let Some(store) = &repository.host.store {
            store.remove(repository.root(), &self.id).await?;
        }
        files::remove(&self.runs.spare_journal(&self.id))?;
        Chores::default().remove(&self.folder).await.map(|()| kept)
    }

    /// Keeps any supervisor away.
    pub(crate) async fn idle_lease(&self) -> Result<Lease> {
        self.journal()
            .lease()
            .await?
            .ok_or_else(|| Error::usage(format!("run {} is running", self.id), "Stop it first."))
    }

    /// Whether it was interrupted before its latest work was stored. [`Engine::recover`](crate::Engine::recover) stores that.
    pub async fn has_unsaved_work(&self) -> Result<bool> {
        Ok(self.control().state().await?.has_unsaved_work() && !self.journal().is_leased().await?)
    }

    /// Its state, provided that its commits hold all of its work.
    pub(crate) async fn stored_state(&self) -> Result<State> {
        let state = self.control().state().await?;
        if state.has_unsaved_work() || state.task.as_ref().is_some_and(|task| task.is_unsettled()) {
            return Err(self.not_all_stored());
        }
        Ok(state)
    }

    pub(crate) fn not_all_stored(&self) -> Error {
        let problem = format!("run {} has work that is only in its work copy", self.id);
        Error::usage(problem, "Resume it, so that the work is stored.")
    }
}
