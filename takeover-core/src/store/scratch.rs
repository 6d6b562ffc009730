//! Where a run's work copy and checkouts are, and when they may go.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Chores, Error, OrLog, Result, files, platform};
use crate::store::{Run, Runs};
use crate::system::WorkCopy;

impl Run {
    pub(super) fn usual_scratch(&self) -> PathBuf {
        self.repository().work_folder().join("runs").join(self.id())
    }

    /// Where its work copy and checkouts are, if they are anywhere. The place is noted, because the environment that
    /// chose it may differ at the next resume.
    pub(crate) fn scratch(&self) -> Option<PathBuf> {
        let noted = platform::path_from_bytes(&fs::read(self.folder().join("scratch")).ok()?).to_owned();
        Some(noted).filter(|path| path.ends_with(Path::new("runs").join(self.id())) && path.is_dir())
    }

    pub(crate) fn claim_scratch(&self) -> Result<PathBuf> {
        let scratch = self.scratch().unwrap_or_else(|| self.usual_scratch());
        files::replace_durably(&self.folder().join("scratch"), scratch.as_os_str().as_encoded_bytes())?;
        self.repository().register().map(|()| scratch)
    }

    /// Removes its work copy and checkouts, and returns whether there were any. Its branch and records stay, and it
    /// can still be resumed. It is refused while the work copy holds anything that the branch does not.
    pub async fn clean(&self) -> Result<bool> {
        let _lease = self.idle_lease().await?;
        self.stored_state().await?;
        if let Some(unstored) = self.scratch().and_then(|scratch| WorkCopy::unstored_in(&scratch)) {
            let problem = format!("run {} has files that no commit could hold, in {}", self.id(), unstored.display());
            return Err(Error::usage(problem, "Take what you need, and then delete that folder."));
        }
        self.remove_scratch().await
    }

    pub(crate) async fn remove_scratch(&self) -> Result<bool> {
        let Some(scratch) = self.scratch() else { return Ok(false) };
        Chores::default().remove(scratch).await.map(|()| true)
    }
}

impl Runs {
    /// Removes the work copies of the runs whose work is all in the owner's `HEAD`, loops that may fire again aside.
    pub(crate) async fn clean_merged(&self) {
        for run in self.all().iter().filter(|run| run.scratch().is_some()) {
            let clean = async {
                let state = run.control().state().await?;
                let is_merged = *state.head() != state.base && self.repository.has_merged(state.head()).await?;
                if is_merged && state.is_at_rest() { run.clean().await } else { Ok(false) }
            };
            clean.await.or_log("removing a merged run's work copy");
        }
    }
}
