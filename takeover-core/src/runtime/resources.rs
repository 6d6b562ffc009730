//! What one supervised run has in hand: its record, its folders and its fence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::base::Result;
use crate::model::{Destination, Event, Party, Refusal, State, Tier};
use crate::store::Recorder;
use crate::system::fence::Registries;
use crate::system::network::Traffic;
use crate::system::{Caches, Confinement, ExtraAccess, Repository, Workspace};

/// A run records no more than these.
const MOST_REFUSALS: usize = 100;

pub(crate) struct RunResources {
    pub(crate) recorder: Recorder,
    pub(crate) workspace: Workspace,
    pub(crate) confinement: Confinement,
    pub(crate) logs: PathBuf,
    logs_written: AtomicU32,
    /// The number of an invocation that is being announced, and that no worker has been given.
    pub(crate) unstarted: AtomicU32,
    /// Setup and gates can only be running code that the owner committed, so the hosts that they use are recorded.
    runs_owners_code: AtomicBool,
    /// The allowed hosts that the latest setup could not reach, and why.
    pub(crate) down_for_setup: parking_lot::Mutex<BTreeMap<Destination, String>>,
}

impl RunResources {
    pub(crate) async fn open(
        recorder: Recorder,
        tier: Tier,
        repository: Repository,
        scratch: PathBuf,
        logs: PathBuf,
    ) -> Result<Self> {
        let state @ State { settings, base, .. } = &recorder.read(State::clone);
        repository.host.secrets().add_project(&settings.project, &repository.project_folder());
        let workspace = Workspace::open(repository, scratch, settings.project.clone(), base).await?;
        let (surroundings, registries) =
            tokio::try_join!(workspace.surroundings(state), Registries::of(&workspace.repository, base))?;
        let confinement =
            Confinement::new(tier, settings, &workspace.repository, &workspace.root, surroundings, registries).await?;
        let (logs_written, unstarted, runs_owners_code, down_for_setup) = Default::default();
        Ok(Self { recorder, workspace, confinement, logs, logs_written, unstarted, runs_owners_code, down_for_setup })
    }

    /// Says that only the base's code runs until [`stop_recording`](Self::stop_recording). Returns whether its hosts are
    /// recorded, which they are not if it holds an agent's work, as a fleet member's may.
    pub(crate) async fn record_hosts(&self) -> Result<bool> {
        let (repository, base) = (&self.workspace.repository, self.recorder.read(|state| state.base.clone()));
        let is_recorded = self.confinement.fences_network() && repository.is_owners(&base).await?;
        self.runs_owners_code.store(is_recorded, Ordering::Relaxed);
        Ok(is_recorded)
    }

    pub(crate) fn stop_recording(&self) {
        self.runs_owners_code.store(false, Ordering::Relaxed);
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.runs_owners_code.load(Ordering::Relaxed)
    }

    /// Keeps the hosts that a command was the first to use, and records those that it was the first to be refused.
    pub(crate) async fn note_traffic(&self, by: Party, Traffic { recorded, refused, down }: Traffic) -> Result<()> {
        if by == Party::Setup {
            *self.down_for_setup.lock() = down;
        }
        if !recorded.is_empty() {
            self.workspace.repository.keep_hosts(&recorded)?;
            let hosts: Vec<_> = recorded.into_iter().map(String::from).collect();
            let notice =
                format!("The project's own code uses {}, so its runs may reach that from now on.", hosts.join(", "));
            self.recorder.record(Event::Noted { notice }).await?;
        }
        let mut refusals: Vec<_> = refused.into_iter().map(|host| Refusal { host, by }).collect();
        self.recorder.read(|state| {
            refusals.retain(|refusal| !state.refusals.contains(refusal));
            refusals.truncate(MOST_REFUSALS.saturating_sub(state.refusals.len()));
        });
        if refusals.is_empty() { Ok(()) } else { self.recorder.record(Event::Refused { refusals }).await }
    }

    /// A new file among the current cycle's logs. The baseline is cycle 0.
    pub(crate) fn log_path(&self, kind: &str) -> PathBuf {
        let cycle = self.recorder.read(|state| if state.baseline.is_some() { state.cycle_number() } else { 0 });
        loop {
            let number = self.logs_written.fetch_add(1, Ordering::Relaxed) + 1;
            let path = self.logs.join(format!("{cycle:04}/{kind}-{number}.log"));
            if !path.exists() {
                return path;
            }
        }
    }

    /// The fence shows what the owner's commands name, and nothing that a guest's do.
    fn of_the_owner(&self, commands: Vec<String>) -> Vec<String> {
        if self.workspace.repository.host.is_for_guests { Vec::new() } else { commands }
    }

    pub(crate) fn access_of_setup<'a>(&'a self, root: &'a Path, caches: Caches, command: &str) -> ExtraAccess<'a> {
        let (opening, commands) = (&self.confinement.fence.setup, self.of_the_owner(vec![command.into()]));
        ExtraAccess {
            opening,
            party: Party::Setup,
            caches,
            own_caches: None,
            root,
            commands,
            readable: Vec::new(),
            writable: Vec::new(),
        }
    }

    /// A command in an agents' checkout may be a model's, so what it names is not shown for that.
    pub(crate) fn access_in<'a>(&'a self, root: &'a Path, caches: Caches, command: &str) -> ExtraAccess<'a> {
        let (fence, mut commands) = (&self.confinement.fence, self.recorder.read(State::gate_commands));
        commands.extend((caches != Caches::Agents).then(|| command.into()));
        let commands = self.of_the_owner(commands);
        let held_out = fence.held_out.iter().filter(|_| caches == Caches::HeldOut);
        let readable = held_out.map(|path| self.workspace.repository.locate(path)).collect();
        let (opening, party) = match caches {
            Caches::Agents => (&fence.worker, Party::Agent),
            Caches::Gates | Caches::Downloads => (&fence.gates, Party::Gate),
            Caches::HeldOut => (&fence.gates, Party::HeldOut),
        };
        ExtraAccess { opening, party, caches, own_caches: None, root, commands, readable, writable: Vec::new() }
    }
}
