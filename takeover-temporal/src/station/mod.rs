//! A host: it takes runs from the store, works them, and puts them back. It knows nothing of Temporal.

mod bounds;
mod branch;
mod desk;
mod ear;
mod keeper;
mod premises;
mod stint;
mod summary;
mod tenure;

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs::File;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

pub use bounds::Bounds;
use desk::Desk;
use parking_lot::Mutex;
use premises::Premises;
use takeover::{Error, Host, Result, Stopper, Takeover};
use tokio::sync::watch;

use crate::messages::{Mail, Next, Report, Stint};

const TIDYING: Duration = Duration::from_secs(3600);

/// A machine that works a cluster's runs. Its logins, its tokens and its [bounds](Bounds) are its own.
pub struct Station {
    premises: Premises,
    desks: Mutex<HashMap<String, Arc<Desk>>>,
    _lock: File,
}

impl Station {
    /// Makes `host` one that works up to `jobs` runs at once, and keeps them in the git remote `store`. `equip` may add a
    /// program's own worker, verifiers or observers.
    pub async fn open(
        host: Host,
        store: &str,
        jobs: NonZeroUsize,
        bounds: Bounds,
        equip: impl FnOnce(Takeover) -> Takeover,
    ) -> Result<Self> {
        let premises = Premises::new(host, store, jobs.get(), bounds, equip)?;
        let path = premises.folder.with_extension("lock");
        let lock = File::create(&path).map_err(|error| Error::file(&path, &error))?;
        lock.try_lock().map_err(|_| {
            let remedy = "Give that one more --jobs, or give this one another XDG_STATE_HOME.";
            Error::usage(format!("another host is at work in {}", premises.folder.display()), remedy)
        })?;
        premises.check().await.map(|()| Self { premises, desks: Mutex::default(), _lock: lock })
    }

    /// What runs call it.
    pub fn name(&self) -> &str {
        &self.premises.name
    }

    pub(crate) fn queue(&self) -> &str {
        &self.premises.queue
    }

    pub(crate) fn jobs(&self) -> usize {
        self.premises.jobs
    }

    /// Has every stint store its run and give it up.
    pub(crate) fn leave(&self) {
        self.premises.leaving.stop();
    }

    /// Carries out a stint until it ends, or is recalled.
    pub(crate) async fn serve(
        &self,
        stint: Stint,
        reports: &watch::Sender<Option<Report>>,
        recall: &Stopper,
    ) -> (Report, Next) {
        let desk = self.desk(&stint.job.run);
        desk.deliver(stint.mail.clone());
        let ended = stint::serve(&self.premises, &desk, &stint, reports, recall).await;
        drop(desk);
        self.desks.lock().retain(|_, desk| Arc::strong_count(desk) > 1 || !desk.is_empty());
        ended
    }

    pub(crate) fn deliver(&self, mail: Mail) {
        self.desks.lock().get(&mail.run).into_iter().for_each(|desk| desk.deliver(mail.clone()));
    }

    fn desk(&self, run: &str) -> Arc<Desk> {
        self.desks.lock().entry(run.into()).or_default().clone()
    }

    /// Removes what is left here of runs that went on elsewhere while this host was down or cut off.
    pub(crate) async fn keep_tidy(&self) -> Infallible {
        loop {
            for run in self.premises.runs() {
                if let Err(error) = self.desk(&run).clear_if_moved(&self.premises, &run).await {
                    tracing::debug!("{run} was not tidied: {error}");
                }
            }
            tokio::time::sleep(TIDYING).await;
        }
    }
}
