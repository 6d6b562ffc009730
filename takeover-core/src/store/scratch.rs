//! Where a run's work copy and checkouts are, and when they may go.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Chores, Error, OrLog, RealPath, Result, files, platform};
use crate::store::{Run, Runs};
use crate::system::WorkCopy;

/// Beside the work copy, this names the folder of the run that it belongs to.
const OWNER: &str = "owner";

impl Run {
    pub(super) fn usual_scratch(&self) -> PathBuf {
        self.repository().work_folder().join("runs").join(self.id())
    }

    pub(crate) fn left_out_folder(&self) -> PathBuf {
        self.repository().work_folder().join("left-out").join(self.id())
    }

    /// The folder with copies of what its worker made that is not in the work, if there are any. It outlasts the work copy.
    pub fn left_out(&self) -> Option<PathBuf> {
        Some(self.left_out_folder()).filter(|folder| folder.is_dir())
    }

    /// Where its work copy and checkouts are, if they are anywhere. The place is noted, because the environment that
    /// chose it may differ at the next resume.
    pub(crate) fn scratch(&self) -> Option<PathBuf> {
        let scratch = noted(self.folder().join("scratch"))?;
        // A repository that was copied has the note too. One that was moved has left nobody behind.
        let is_ours = owner_of(&scratch).is_none_or(|owner| self.folder().real_path().is_ok_and(|ours| ours == owner));
        (is_ours && scratch.ends_with(Path::new("runs").join(self.id())) && scratch.is_dir()).then_some(scratch)
    }

    pub(crate) fn claim_scratch(&self) -> Result<PathBuf> {
        let scratch = self.scratch().unwrap_or_else(|| self.usual_scratch());
        files::replace_durably(&self.folder().join("scratch"), scratch.as_os_str().as_encoded_bytes())?;
        files::replace(&scratch.join(OWNER), self.folder().as_os_str().as_encoded_bytes())?;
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

    /// Whether its work copy has work that another copy of a moved repository may still want.
    pub(super) async fn may_share_unsaved_work(&self) -> bool {
        let Some(scratch) = self.scratch().filter(|it| it.join(OWNER).exists() && owner_of(it).is_none()) else {
            return false;
        };
        self.stored_state().await.is_err() || WorkCopy::unstored_in(&scratch).is_some()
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
                let is_merged =
                    *state.head() != state.base && self.repository.has_received("HEAD", state.head()).await?;
                if is_merged && state.is_at_rest() { run.clean().await } else { Ok(false) }
            };
            clean.await.or_log("removing a merged run's work copy");
        }
    }
}

fn noted(file: PathBuf) -> Option<PathBuf> {
    Some(platform::path_from_bytes(&fs::read(file).ok()?).to_owned())
}

/// The folder of the run that last claimed `scratch`, if that is still there.
fn owner_of(scratch: &Path) -> Option<PathBuf> {
    noted(scratch.join(OWNER))?.real_path().ok()
}
