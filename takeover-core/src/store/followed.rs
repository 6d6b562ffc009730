//! Notes of the runs whose pull requests are being followed, by which the scheduler finds them after a crash.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Run;
use crate::base::{Format, Result, files, text};
use crate::system::{Host, Repository};

/// Where to find a run that is being followed. Its journal has all the rest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FollowedRun {
    format: u32,
    /// The project's folder in the owner's checkout.
    pub folder: PathBuf,
    /// The run's id.
    pub run: String,
    /// A digest of the account that pays for it, so that no other does.
    pub account: Option<String>,
}

impl FollowedRun {
    /// Notes that `run` is being followed.
    pub fn note(run: &Run, account: Option<String>) -> Result<Self> {
        let (format, folder) = (Format::FollowedRun.number(), run.repository().root().into());
        let this = Self { format, folder, run: run.id().into(), account };
        files::save(&this.path(run.repository().host()), &this).map(|()| this)
    }

    /// All that are noted on this host.
    pub fn all(host: &Host) -> Vec<Self> {
        let notes = files::entries(&host.scratch.join("followed"));
        notes.iter().filter_map(|path| files::load(path, Format::FollowedRun).ok()?).collect()
    }

    /// The run itself.
    pub async fn find(&self, host: &Host) -> Result<Run> {
        Repository::discover(&self.folder, host).await?.runs().find(Some(&self.run))
    }

    /// Removes the note.
    pub fn forget(&self, host: &Host) -> Result<()> {
        files::remove(&self.path(host))
    }

    fn path(&self, host: &Host) -> PathBuf {
        let name = text::digest(self.folder.join(&self.run).as_os_str().as_encoded_bytes());
        host.scratch.join(format!("followed/{name}.json"))
    }
}
