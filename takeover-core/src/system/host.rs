//! The machine that a run is supervised on.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Secrets;
use crate::base::{Os, minutes, platform};
use crate::model::Store;

pub(crate) type Env = BTreeMap<OsString, OsString>;

const LEAST_FREE_DISK: u64 = 200 << 20;

/// Left behind by a git hook or alias, these would point every git command at the owner's repository.
const GIT_LOCATIONS: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

/// The environment that child processes start from, and where work copies are kept. None of it is journaled.
#[derive(Clone)]
pub struct Host {
    pub(crate) env: Env,
    pub(crate) os: Os,
    /// Loops, package caches and the like.
    pub(crate) scratch: PathBuf,
    /// Work copies and checkouts.
    pub(crate) work: PathBuf,
    pub(crate) helper: Option<PathBuf>,
    pub(crate) store: Option<Arc<dyn Store>>,
    pub(crate) git_timeout: Duration,
    pub(crate) is_for_guests: bool,
    secrets: Secrets,
}

impl Host {
    /// This process's environment.
    pub fn current() -> Self {
        Self::with_env(std::env::vars_os())
    }

    /// Exactly this environment. State goes in `$XDG_STATE_HOME/takeover`, or `~/.local/state/takeover`. Work copies go
    /// there too, unless that is a hidden folder in the home folder; then they go in `~/takeover-work`.
    pub fn with_env(env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        let mut env: Env =
            env.into_iter().map(|(name, value)| (platform::variable_name(name.into()), value.into())).collect();
        env.retain(|name, _| !GIT_LOCATIONS.iter().any(|location| name == location));
        let (scratch, work, helper, store, secrets) = Default::default();
        let mut host = Self {
            env,
            os: Os::CURRENT,
            scratch,
            work,
            helper,
            store,
            secrets,
            git_timeout: minutes(30),
            is_for_guests: false,
        };
        host.env
            .iter()
            .for_each(|(name, value)| host.secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy()));
        host.secrets.add_settings(&host.folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"));
        host.scratch = host.folder("XDG_STATE_HOME", ".local/state").join("takeover");
        // Web servers, globs and linters pass over any file with a hidden folder in its path, and so fail their tests.
        let within_home = host.scratch.strip_prefix(host.home()).unwrap_or(Path::new(""));
        let is_hidden = within_home.iter().any(|folder| folder.as_encoded_bytes().starts_with(b"."));
        host.work = if is_hidden { host.home().join("takeover-work") } else { host.scratch.clone() };
        host
    }

    /// Keeps work copies, checkouts and package caches in `folder`, which must be outside the repository.
    #[must_use]
    pub fn scratch(mut self, folder: impl Into<PathBuf>) -> Self {
        self.scratch = folder.into();
        self.work.clone_from(&self.scratch);
        self
    }

    /// Names a program whose `main` begins with [`serve_helper`](crate::serve_helper). Without bubblewrap, only a
    /// helper can end an agent after its supervisor was killed, or apply Landlock. With bubblewrap and no helper,
    /// `python3` opens the way out of each command's network.
    #[must_use]
    pub fn helper(mut self, program: impl Into<PathBuf>) -> Self {
        self.helper = Some(program.into());
        self
    }

    /// Keeps every run's ledger in `store`, in place of a journal in the run's folder.
    #[must_use]
    pub fn store(self, store: impl Store + 'static) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Says that projects and their commands are not those of this machine's user, so they open nothing by naming it:
    /// no file outside the repository, no variable, and no host that has a private address. Their settings still can.
    #[must_use]
    pub fn for_guests(self) -> Self {
        Self { is_for_guests: true, ..self }
    }

    /// Sets how long one call of git may take, in place of 30 minutes. A run treats a longer one as an outage.
    #[must_use]
    pub fn git_timeout(self, git_timeout: Duration) -> Self {
        Self { git_timeout, ..self }
    }

    /// Sets a variable.
    #[must_use]
    pub fn with_var(mut self, name: &str, value: impl Into<OsString>) -> Self {
        let value = value.into();
        self.secrets.add_variable(name, &value.to_string_lossy());
        self.env.insert(name.into(), value);
        self
    }

    /// The secrets in its environment and in Claude Code's settings, and those of each project that has been worked on through it.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The free space where work copies are kept, in bytes.
    pub fn free_disk(&self) -> Option<u64> {
        self.work.ancestors().find_map(|folder| platform::free_bytes(folder).ok())
    }

    /// On a full disk the gates go red, and cycles would be paid for that cannot help.
    pub(crate) fn check_disk(&self) -> Result<(), String> {
        let scarce = self.free_disk().filter(|free| *free < LEAST_FREE_DISK);
        scarce.map_or(Ok(()), |free| {
            Err(format!("only {} MB is free for work copies in {}", free >> 20, self.work.display()))
        })
    }

    /// The first program of that name on `PATH`. A name with a slash in it is taken as a path.
    pub fn which(&self, program: impl AsRef<Path>) -> Option<PathBuf> {
        which::which_in(
            program.as_ref(),
            std::env::join_paths(self.search_path()).ok(),
            std::env::current_dir().unwrap_or_default(),
        )
        .ok()
    }

    /// Its operating system.
    pub fn os(&self) -> Os {
        self.os
    }

    /// The folder for caches and loops.
    pub fn state_folder(&self) -> &Path {
        &self.scratch
    }

    fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.var("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
    }

    /// A variable that is set and not empty.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.var(platform::HOME).map_or_else(std::env::temp_dir, PathBuf::from)
    }

    /// The folder that `variable` names, or its usual place in the home folder.
    pub fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        let named = self.var(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        named.unwrap_or_else(|| self.home().join(usual))
    }
}
