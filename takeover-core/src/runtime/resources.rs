//! What one supervised run has in hand: its record, its folders and its fence.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::base::Result;
use crate::model::{State, Tier};
use crate::store::Recorder;
use crate::system::{Caches, Confinement, ExtraAccess, Repository, Workspace};

pub(crate) struct RunResources {
    pub(crate) recorder: Recorder,
    pub(crate) workspace: Workspace,
    pub(crate) confinement: Confinement,
    pub(crate) logs: PathBuf,
    logs_written: AtomicU32,
    /// The number of an invocation that is being announced, and that no worker has been given.
    pub(crate) unstarted: AtomicU32,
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
        let surroundings = workspace.surroundings(state).await?;
        let confinement =
            Confinement::new(tier, settings, &workspace.repository, &workspace.root, surroundings).await?;
        Ok(Self { recorder, workspace, confinement, logs, logs_written: 0.into(), unstarted: 0.into() })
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

    pub(crate) fn access_of_setup<'a>(&'a self, root: &'a Path, caches: Caches, command: &str) -> ExtraAccess<'a> {
        let (opening, commands) = (&self.confinement.fence.setup, vec![command.into()]);
        ExtraAccess { opening, caches, root, commands, readable: Vec::new(), writable: Vec::new() }
    }

    /// A command in an agents' checkout may be a model's, so what it names is not shown for that.
    pub(crate) fn access_in<'a>(&'a self, root: &'a Path, caches: Caches, command: &str) -> ExtraAccess<'a> {
        let (fence, mut commands) = (&self.confinement.fence, self.recorder.read(State::gate_commands));
        commands.extend((caches != Caches::Agents).then(|| command.into()));
        let held_out = fence.held_out.iter().filter(|_| caches == Caches::HeldOut);
        let readable = held_out.map(|path| self.workspace.repository.locate(path)).collect();
        let opening = if caches == Caches::Agents { &fence.worker } else { &fence.gates };
        ExtraAccess { opening, caches, root, commands, readable, writable: Vec::new() }
    }
}
