//! The folder `.takeover/` in the owner's repository, and the runs in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::{At, Error, Result, Timestamp, files, platform};
use crate::model::{Lease, Ledger, State, is_managed};
use crate::store::{Control, Journal, Receipt};
use crate::system::Repository;

/// The runs of one repository.
#[derive(Clone, Debug)]
pub struct Runs {
    pub(crate) folder: PathBuf,
}

/// One run's records: its journal, the files derived from that, and its logs.
#[derive(Clone, Debug)]
pub struct Run {
    id: String,
    folder: PathBuf,
}

impl Repository {
    /// The runs that were started here.
    pub fn runs(&self) -> Runs {
        Runs::at(self.root())
    }
}

impl Runs {
    pub(crate) fn at(root: &Path) -> Self {
        Self { folder: root.join(".takeover") }
    }

    /// A file whose presence ends every run here at its next cycle boundary.
    pub fn stop_file(&self) -> PathBuf {
        self.folder.join("STOP")
    }

    /// The runs that have a journal, oldest first.
    pub fn all(&self) -> Vec<Run> {
        let runs = self.ids().into_iter().map(|id| self.named(id));
        runs.filter(Run::has_begun).collect()
    }

    /// The run with this id, or else the latest that belongs to no loop or fleet.
    pub fn find(&self, id: Option<&str>) -> Result<Run> {
        let all = self.all();
        let found = all.iter().rev().find(|run| id.map_or(!run.is_managed(), |id| id == run.id));
        found.cloned().ok_or_else(|| {
            let known = all.iter().rev().take(5).map(Run::id).collect::<Vec<_>>().join(", ");
            match id {
                _ if all.is_empty() => Error::usage("this repository has no runs", "Start one first."),
                Some(id) => Error::usage(format!("there is no run `{id}`"), format!("There are these: {known}.")),
                None => Error::usage(
                    "this repository has only the runs of loops and fleets",
                    format!("Name one with --run: {known}."),
                ),
            }
        })
    }

    /// `stem`, numbered if a run has that id already.
    pub(crate) fn unused_id(&self, stem: &str) -> String {
        let (taken, numbered) = (self.ids(), (2..u32::MAX).map(|number| format!("{stem}.{number}")));
        std::iter::once(stem.into()).chain(numbered).find(|id| !taken.contains(id)).unwrap_or_default()
    }

    fn ids(&self) -> Vec<String> {
        files::entries(&self.folder.join("runs"))
            .iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.into()))
            .collect()
    }

    pub(crate) fn named(&self, id: String) -> Run {
        Run { folder: self.folder.join("runs").join(&id), id }
    }

    /// Makes the folder, private and ignored by git, if it is not there.
    pub fn prepare(&self) -> Result<()> {
        let runs = self.folder.join("runs");
        platform::create_private_folder(&runs).and_then(|()| platform::make_private(&self.folder)).at(&runs)?;
        // One that is there may be the owner's own, so ours is repeated where the records are.
        for ignore in [self.folder.join(".gitignore"), runs.join(".gitignore")].iter().filter(|path| !path.exists()) {
            files::replace(ignore, "*\n")?;
        }
        Ok(())
    }

    /// Makes a folder for a new run. Its id, if none is given, is the time in UTC, moved on until it is unique.
    pub(crate) fn create(&self, id: Option<String>, mut at: Timestamp) -> Result<Run> {
        self.prepare()?;
        loop {
            let run = self.named(id.clone().unwrap_or_else(|| at.utc("%Y%m%d-%H%M%S")));
            match fs::create_dir(&run.folder) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists && id.is_some() => return Ok(run),
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => at = at + Duration::from_secs(1),
                created => {
                    return created
                        .and_then(|()| platform::sync_folder(&self.folder.join("runs")))
                        .at(&run.folder)
                        .map(|()| run);
                }
            }
        }
    }
}

impl Run {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether a loop or a fleet starts and resumes it, rather than the owner.
    pub fn is_managed(&self) -> bool {
        is_managed(&self.id)
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn has_begun(&self) -> bool {
        fs::metadata(self.journal_path()).is_ok_and(|journal| journal.len() > 0)
    }

    pub(crate) fn journal_path(&self) -> PathBuf {
        self.folder.join("journal.jsonl")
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

    /// Its journal.
    pub fn journal(&self) -> Journal {
        Journal::at(self.journal_path())
    }

    /// The owner's commands for it.
    pub fn control(&self) -> Control {
        Control::new(self.journal()).with_files_in(&self.folder)
    }

    /// Where its work copy and checkouts are, if they are anywhere. The place is noted, because the environment that
    /// chose it may differ at the next resume.
    pub(crate) fn scratch(&self) -> Option<PathBuf> {
        let noted = platform::path_from_bytes(&fs::read(self.folder.join("scratch")).ok()?).to_owned();
        Some(noted).filter(|path| path.ends_with(Path::new("runs").join(&self.id)) && path.is_dir())
    }

    pub(crate) fn claim_scratch(&self, repository: &Repository) -> Result<PathBuf> {
        let scratch = self.scratch().unwrap_or_else(|| repository.work_folder().join("runs").join(&self.id));
        files::replace_durably(&self.folder.join("scratch"), scratch.as_os_str().as_encoded_bytes())?;
        repository.register()?;
        Ok(scratch)
    }

    /// Removes its work copy and checkouts, and returns whether there were any. Its branch and records stay, and it
    /// can still be resumed. It is refused while the work copy holds anything that the branch does not.
    pub async fn clean(&self) -> Result<bool> {
        let _lease = self.idle_lease().await?;
        self.stored_state().await?;
        self.scratch().map_or(Ok(false), |scratch| files::remove(&scratch).map(|()| true))
    }

    /// The records go last, so that a removal which is cut short can be repeated.
    pub(crate) async fn remove(&self, repository: &Repository) -> Result<Option<String>> {
        let _lease = self.idle_lease().await?;
        self.scratch().map_or(Ok(()), |scratch| files::remove(&scratch))?;
        let kept = repository.forget(self.id()).await?;
        files::remove(self.folder()).map(|()| kept)
    }

    /// Keeps any supervisor away.
    pub(crate) async fn idle_lease(&self) -> Result<Lease> {
        self.journal()
            .lease()
            .await?
            .ok_or_else(|| Error::usage(format!("run {} is running", self.id), "Stop it first."))
    }

    /// Its state, provided that its commits hold all of its work.
    pub(crate) async fn stored_state(&self) -> Result<State> {
        let state = self.control().state().await?;
        if state.in_flight.is_some() || state.task.as_ref().is_some_and(|task| task.unsaved || task.is_unsettled()) {
            let problem = format!("run {} has work that is only in its work copy", self.id);
            return Err(Error::usage(problem, "Resume it, so that the work is stored."));
        }
        Ok(state)
    }
}
