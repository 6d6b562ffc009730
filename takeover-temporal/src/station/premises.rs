//! What all of a host's stints share.

use std::path::PathBuf;
use std::sync::Arc;

use lazy_regex::regex_is_match;
use takeover::{Depot, Error, Host, Repository, Result, Stopper, Takeover, text};
use tokio::sync::Semaphore;

use super::bounds::Bounds;
use super::keeper::{Keeper, Keepers};

pub struct Premises {
    pub name: String,
    pub queue: String,
    /// It has a folder for each run. The fence hides it, with the rest of takeover's state.
    pub folder: PathBuf,
    pub store: String,
    pub bounds: Bounds,
    pub takeover: Takeover,
    pub keepers: Keepers,
    pub jobs: usize,
    /// For stints that work.
    pub slots: Semaphore,
    /// For those that only look, so that no pull request waits for another run's cycles.
    pub lookouts: Semaphore,
    pub leaving: Stopper,
}

impl Premises {
    pub fn new(
        host: Host,
        store: &str,
        jobs: usize,
        bounds: Bounds,
        equip: impl FnOnce(Takeover) -> Takeover,
    ) -> Result<Self> {
        // Each store has a folder of its own, so that one machine can serve two clusters.
        let folder = host.state_folder().join(format!("temporal/{:.8}", text::digest(store)));
        std::fs::create_dir_all(&folder).map_err(|error| Error::file(&folder, &error))?;
        let machine = gethostname::gethostname().to_string_lossy().into_owned();
        let name = format!("{machine}-{:.6}", text::digest(folder.as_os_str().as_encoded_bytes()));
        host.secrets().add_command(&format!("STORE={}", text::shell_word(store)));
        let (keepers, slots, lookouts) = (Keepers::default(), Semaphore::new(jobs), Semaphore::new(jobs));
        let (takeover, queue) =
            (equip(Takeover::on(host.for_guests().store(keepers.clone()))), format!("takeover-host-{name}"));
        let (store, leaving) = (store.into(), Stopper::default());
        Ok(Self { name, queue, folder, store, bounds, takeover, keepers, jobs, slots, lookouts, leaving })
    }

    /// A host with no sandbox, or no way to the store, would fail each run that it took.
    pub async fn check(&self) -> Result<()> {
        if !self.takeover.host().tier().await.fences_files() && !self.bounds.allows_no_sandbox() {
            let remedy = "Install bubblewrap, and allow it to create user namespaces. To go without, put \
                          `allow_no_sandbox = true` under [add.\"\"] in the host's settings.";
            return Err(Error::usage("no sandbox works here, so runs could reach all of this machine", remedy));
        }
        let probe = self.folder.with_extension("probe");
        let reached = Depot::open(&self.store, "runs/none", &probe, self.takeover.host()).await?.fetch().await;
        reached.map_err(|error| {
            let remedy = "Give --store the address of a private git repository that this machine may push to.";
            Error::usage(format!("the store cannot be used: {error}"), remedy)
        })
    }

    /// The runs that have a folder here.
    pub fn runs(&self) -> Vec<String> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    fn folder_of(&self, run: &str) -> Result<PathBuf> {
        let refusal =
            || Error::usage("the run's id is not one that `submit` makes", "Submit it with takeover-temporal.");
        regex_is_match!(r"^[a-z0-9][a-z0-9-]{0,99}$", run).then(|| self.folder.join(run)).ok_or_else(refusal)
    }

    pub fn clone_folder(&self, run: &str) -> Result<PathBuf> {
        Ok(self.folder_of(run)?.join("clone"))
    }

    pub fn has_journal(&self, run: &str) -> bool {
        self.folder_of(run).is_ok_and(|folder| folder.join(Keeper::JOURNAL).exists())
    }

    pub async fn keeper(&self, run: &str) -> Result<Arc<Keeper>> {
        let folder = self.folder_of(run)?;
        // The worker's clone borrows the objects of the run's own, so the store's are kept apart.
        let depot =
            Depot::open(&self.store, &format!("runs/{run}"), &folder.join("store"), self.takeover.host()).await?;
        Ok(Arc::new(Keeper::new(depot, folder, &self.name)))
    }

    /// Removes all that is here of a run.
    pub async fn clear(&self, run: &str) -> Result<()> {
        let folder = self.folder_of(run)?;
        // The journal goes first, so that a folder which is half removed is never taken up.
        std::fs::remove_file(folder.join(Keeper::JOURNAL)).ok();
        Repository::remove_clone(&self.clone_folder(run)?, self.takeover.host()).await?;
        Repository::remove_clone(&folder, self.takeover.host()).await
    }
}
