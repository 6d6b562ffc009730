//! Drops a run for good.

use crate::base::{Error, Result};
use crate::drivers::fleet::Fleet;
use crate::drivers::loops::{LoopState, Loops};
use crate::drivers::queue::Queue;
use crate::store::Run;

impl Run {
    /// Removes its records, transcripts, work copies, refs and branch. A branch that has the owner's own commits, or is
    /// checked out, is kept, and its name is returned.
    ///
    /// It is refused while the run is running, or holds the spend of a fleet or of a loop.
    pub async fn discard(&self) -> Result<Option<String>> {
        let repository = self.repository();
        if let Some(fleet) = Fleet::of(self) {
            let remedy = format!("Discard the whole fleet: takeover fleet discard --fleet {}", fleet.id());
            return Err(Error::usage(format!("run {} belongs to a fleet", self.id()), remedy));
        }
        let mut live = Loops::of(repository.host.clone())
            .all()
            .into_iter()
            .filter(|it| !matches!(it.state, LoopState::Stopped(_)));
        if let Some(it) = live.find(|it| it.run == self.id() && it.folder.starts_with(repository.root())) {
            let remedy = format!("Stop that first: takeover loop stop {}", it.name);
            return Err(Error::usage(format!("run {} belongs to a loop", self.id()), remedy));
        }
        Queue::of(repository.host.clone()).charge_for(self).await?;
        self.remove().await
    }
}
