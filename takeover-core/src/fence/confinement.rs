//! Turns the owner's fence into the environment and walls of one command.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Caches, Fence, INSIDE_FENCE, Opening, Profile, secrets};
use crate::error::At;
use crate::host::Env;
use crate::launcher::{Launcher, Walls};
use crate::platform::RealPath;
use crate::{Error, Repository, Result, Settings, Tier, files, platform};

/// What one command needs beyond the fence's defaults.
pub(crate) struct Reach<'a> {
    pub(crate) opening: &'a Opening,
    pub(crate) caches: Caches,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
}

/// The fence of one run.
pub(crate) struct Confinement {
    pub(crate) launcher: Launcher,
    pub(crate) fence: Fence,
    repository: Repository,
    /// The host's environment with the project's variables.
    env: Env,
    project_variables: Vec<String>,
    hidden: Vec<PathBuf>,
    /// What must stay in view, should it lie in a runtime folder.
    needed: Vec<PathBuf>,
    caches: PathBuf,
    temp: PathBuf,
}

impl Confinement {
    pub(crate) async fn new(
        launcher: Launcher,
        settings: &Settings,
        repository: &Repository,
        scratch: &Path,
    ) -> Result<Self> {
        let host = &launcher.host;
        let mut env = host.env.clone();
        env.extend(settings.project.env.iter().map(|(name, value)| (name.into(), value.into())));
        // Version managers put links to their programs in the runtime folders.
        let search_path: Vec<_> = std::env::split_paths(env.get(std::ffi::OsStr::new("PATH")).unwrap_or(&"".into()))
            .map(|folder| if is_in_runtime_folder(&folder) { folder.real_path().unwrap_or(folder) } else { folder })
            .collect();
        env.extend(
            std::env::join_paths(&search_path).ok().filter(|path| !path.is_empty()).map(|path| ("PATH".into(), path)),
        );

        let mut hidden = secrets::credential_paths(host);
        hidden.extend(secrets::RUNTIME_FOLDERS.map(PathBuf::from));
        hidden.push(host.scratch.clone());
        hidden.extend(settings.fence.held_out.iter().map(|path| repository.locate(path)));
        hidden.extend(repository.private_paths().await?);
        let mut needed = vec![host.home(), host.folder("CARGO_HOME", ".cargo"), host.folder("RUSTUP_HOME", ".rustup")];

        needed.extend(secrets::RUNTIME_ESSENTIALS.map(PathBuf::from).into_iter().chain(search_path));

        let temp = scratch.join("tmp");
        files::remove(&temp)?;
        platform::create_private_folder(&temp).at(&temp)?;
        Ok(Self {
            fence: settings.fence.clone(),
            repository: repository.clone(),
            project_variables: settings.project.env.keys().cloned().collect(),
            needed: real(needed).into_iter().filter(|path| is_in_runtime_folder(path)).collect(),
            caches: repository.scratch().join("caches"),
            launcher,
            env,
            hidden,
            temp,
        })
    }

    /// The environment of a command that runs outside the fence.
    pub(crate) fn open_env(&self) -> Env {
        self.env.clone()
    }

    /// The environment and walls for a command, and its temporary folder, which is removed when dropped.
    pub(crate) fn around(&self, reach: Reach<'_>) -> Result<(Env, Walls, Option<TempDir>)> {
        let mut env = self.env.clone();
        env.insert(INSIDE_FENCE.into(), "1".into());
        if self.fence.profile == Profile::Open {
            return Ok((env, Walls::open(), None));
        }
        let Reach { opening, caches, mut readable, mut writable } = reach;
        env.retain(|name, value| {
            let name = name.to_string_lossy();
            let is_given = opening.pass_env.iter().chain(&self.project_variables).any(|given| *given == name);
            is_given || !secrets::is_secret_variable(&name, &value.to_string_lossy())
        });
        self.forbid_pushes(&mut env, caches == Caches::Agents);
        writable.push(caches.prepare(&self.caches, &self.launcher.host, &mut env)?);

        // Outside bubblewrap the path shows, and a long one would not fit in a socket's address.
        let temp = if self.launcher.tier == Tier::Bubblewrap { TempDir::new_in(&self.temp) } else { TempDir::new() };
        let temp = temp.at(&self.temp)?;
        // Named, so that opening a folder above them does not make them writable.
        readable.extend([self.repository.root().into(), self.repository.common_folder().into()]);
        readable.extend(opening.read.iter().chain(&opening.sockets).map(|path| self.repository.locate(path)));
        writable.extend(opening.write.iter().map(|path| self.repository.locate(path)));
        let mut hidden = real(self.hidden.iter().cloned());
        if self.launcher.tier == Tier::Bubblewrap {
            hidden.retain(|path| path != Path::new("/tmp"));
        }
        let readable = self.needed.iter().cloned().chain(real(readable)).collect();
        let walls = Walls { hidden, readable, writable: real(writable), temp: temp.path().into() };
        env.extend(self.temp_as_seen(&walls).map(|temp| ("TMPDIR".into(), temp.into())));
        Ok((env, walls, Some(temp)))
    }

    /// Where a command within `walls` finds its own temporary folder, if it has one.
    pub(crate) fn temp_as_seen(&self, walls: &Walls) -> Option<PathBuf> {
        let seen = if self.launcher.tier == Tier::Bubblewrap { "/tmp".into() } else { walls.temp.clone() };
        (!walls.is_open()).then_some(seen)
    }

    /// Rewrites push addresses to one that cannot work. Where files are fenced, pushes to a path are left alone:
    /// the owner's remotes are read-only, and test suites push to repositories of their own.
    fn forbid_pushes(&self, env: &mut Env, is_agent: bool) {
        let everywhere = is_agent && !self.launcher.tier.fences_files();
        let prefixes: &[&str] = if everywhere { &[""] } else { &["https://", "http://", "ssh://", "git://", "git@"] };
        for (index, prefix) in prefixes.iter().enumerate() {
            env.insert(format!("GIT_CONFIG_KEY_{index}").into(), "url.pushing-is-not-allowed://.pushInsteadOf".into());
            env.insert(format!("GIT_CONFIG_VALUE_{index}").into(), prefix.into());
        }
        env.insert("GIT_CONFIG_COUNT".into(), prefixes.len().to_string().into());
    }
}

impl Fence {
    /// Refuses a fence that cannot be put up as the owner asked.
    pub(crate) fn check(&self, launcher: &Launcher, repository: &Repository) -> Result<()> {
        if self.require_sandbox && self.profile == Profile::Open {
            return Err(Error::usage(
                "a sandbox is required, but the open profile has none",
                "Choose one or the other.",
            ));
        }
        if self.require_sandbox && launcher.tier != Tier::Bubblewrap {
            let problem = format!("the full sandbox is required, but the best available is {}", launcher.tier);
            return Err(Error::usage(problem, "Install bubblewrap, and allow it to create user namespaces."));
        }
        // A socket may appear only once its service is up.
        let opened =
            [&self.setup, &self.gates, &self.worker].into_iter().flat_map(|to| to.read.iter().chain(&to.write));
        let mut paths = opened.chain(&self.add_dirs).chain(&self.held_out).map(|path| repository.locate(path));
        paths.find(|path| !path.exists()).map_or(Ok(()), |missing| {
            Err(Error::usage(
                format!("the fence names {}, which does not exist", missing.display()),
                "Create it, or correct the path.",
            ))
        })
    }
}

fn is_in_runtime_folder(path: &Path) -> bool {
    secrets::RUNTIME_FOLDERS.iter().any(|folder| path.starts_with(folder) && path != Path::new(folder))
}

/// The paths that exist, with links resolved, once each.
fn real(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let paths: std::collections::BTreeSet<_> = paths.into_iter().filter_map(|path| path.real_path().ok()).collect();
    paths.into_iter().collect()
}
