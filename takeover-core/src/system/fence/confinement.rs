//! Turns the owner's fence into the environment and file access of one command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::home::{self, Home};
use super::hosts::Registries;
use super::{
    Caches, INSIDE_FENCE, OwnFolder, WEBHOOK_VARIABLE, caches, habits, secrets, tool_settings, toolchains, variables,
};
use crate::base::{At, Chores, Error, RealPath, Result, files, platform, text};
use crate::model::{Fence, Opening, Party, Profile, Project, Settings, Tier};
use crate::system::launcher::InnerFence;
use crate::system::{Env, FileAccess, Launcher, Repository};

/// The name of a command's own home folder, beside its temporary one.
pub(super) const OWN_HOME: &str = "takeover-home";

/// What one command needs beyond the fence's defaults.
pub(crate) struct ExtraAccess<'a> {
    pub(crate) opening: &'a Opening,
    pub(crate) party: Party,
    pub(crate) caches: Caches,
    /// Where those are, if not in their usual folder.
    pub(crate) own_caches: Option<&'a Path>,
    /// The top of the checkout that it works in.
    pub(crate) root: &'a Path,
    /// The owner's own commands, which may name something in their home folder.
    pub(crate) commands: Vec<String>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
}

/// What lies beside the repository, and the links that put it beside each checkout.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
}

/// The fence of one run.
pub(crate) struct Confinement {
    pub(crate) launcher: Launcher,
    pub(crate) fence: Fence,
    pub(super) repository: Repository,
    pub(super) home: Home,
    /// The host's environment with the project's variables.
    env: Env,
    project: Project,
    /// What is shown only if the owner opens it.
    secret: Vec<PathBuf>,
    surroundings: Surroundings,
    temp: PathBuf,
    pub(super) registries: Registries,
    /// Where the project's services listen.
    pub(crate) service_ports: Mutex<BTreeSet<u16>>,
    pub(super) inner_fence: OnceCell<Option<InnerFence>>,
}

impl Confinement {
    pub(crate) async fn new(
        tier: Tier,
        settings: &Settings,
        repository: &Repository,
        scratch: &Path,
        mut surroundings: Surroundings,
        registries: Registries,
    ) -> Result<Self> {
        let (host, launcher) = (&repository.host, Launcher { host: repository.host.clone(), tier });
        let mut env = host.env.clone();
        env.remove(std::ffi::OsStr::new(WEBHOOK_VARIABLE));
        variables::as_in_ci(&mut env);
        env.extend(settings.project.env.iter().map(|(name, value)| (name.into(), value.into())));
        // Version managers put links to their programs in the runtime folders.
        let resolve = |folder: PathBuf| match secrets::is_in_runtime_folder(&folder) {
            true => folder.real_path().unwrap_or(folder),
            false => folder,
        };
        let search_path: Vec<_> =
            env.get(std::ffi::OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths).map(resolve).collect();
        env.extend(
            std::env::join_paths(&search_path).ok().filter(|path| !path.is_empty()).map(|path| ("PATH".into(), path)),
        );

        let mut secret = secrets::credential_paths(host);
        secret.extend([host.scratch.clone(), host.work.clone()]);
        secret.extend(settings.fence.held_out.iter().map(|path| repository.locate(path)));
        secret.extend(repository.private_paths().await?);
        secret.append(&mut surroundings.hidden);
        let existing = real(secret.clone());
        surroundings.readable.retain(|path| !existing.iter().any(|secret| path.starts_with(secret)));
        let home = Home::survey(host, repository.checkouts().await?, &search_path, caches::downloaded(), &existing);
        secret.extend(home.with_tokens().cloned().chain(home.among_tools()));

        let temp = scratch.join("tmp");
        Chores::default().remove(&temp).await?;
        Chores::default().remove(caches::unrecorded(&repository.caches())).await?;
        platform::create_private_folder(&temp).at(&temp)?;
        let (fence, project, repository) = (settings.fence.clone(), settings.project.clone(), repository.clone());
        let (service_ports, inner_fence) = Default::default();
        Ok(Self {
            launcher,
            fence,
            repository,
            home,
            env,
            project,
            secret,
            surroundings,
            temp,
            registries,
            service_ports,
            inner_fence,
        })
    }

    /// The environment of a command that runs outside the fence.
    pub(crate) fn open_env(&self) -> Env {
        self.env.clone()
    }

    /// The environment and file access for a command, and its own folder.
    pub(crate) fn around(&self, extra: ExtraAccess<'_>) -> Result<(Env, FileAccess, OwnFolder)> {
        let mut env = self.env.clone();
        env.insert(INSIDE_FENCE.into(), "1".into());
        variables::follow_checkout(self.repository.root(), extra.root, self.project.env.keys(), &mut env);
        if self.project.setup.is_some() {
            variables::activate(&self.repository.within(extra.root), extra.root, self.launcher.host.os, &mut env);
        }
        if self.fence.profile == Profile::Open {
            return Ok((env, FileAccess::open(), OwnFolder(None)));
        }
        let withheld = self.withheld(&extra);
        env.retain(|name, _| !withheld.iter().any(|withheld| name == withheld.as_str()));
        for (_, value) in env.iter_mut().filter(|(name, _)| !self.is_given(&name.to_string_lossy(), extra.opening)) {
            if let Some(options) = value.to_str().filter(|it| it.contains("-D")) {
                *value = tool_settings::without_secret_properties(options).into();
            }
        }
        self.forbid_pushes(&mut env, extra.caches == Caches::Agents);

        // Outside bubblewrap the path shows, and a long one would not fit in a socket's address.
        let own = if self.launcher.tier == Tier::Bubblewrap { TempDir::new_in(&self.temp) } else { TempDir::new() };
        let own = own.at(&self.temp)?;
        let real_own = own.path().real_path().at(&self.temp)?;
        let (mut access, opened) = self.access(&extra, &real_own)?;
        self.move_home(&real_own.join(OWN_HOME), &opened, &mut access, &mut env)?;
        let caches = extra.own_caches.map_or_else(|| extra.caches.folder(&self.repository.caches()), PathBuf::from);
        self.move_caches(caches, &mut access, &mut env)?;
        env.extend(self.temp_as_seen(&access).map(|temp| ("TMPDIR".into(), temp.into())));
        habits::redirect(self.launcher.tier, &access.temp, &mut env)?;
        Ok((env, access, OwnFolder(Some(own))))
    }

    fn is_given(&self, name: &str, opening: &Opening) -> bool {
        opening.pass_env.iter().chain(self.project.env.keys()).any(|given| given == name)
    }

    /// The names of the owner's variables that a command does not get.
    pub(super) fn withheld(&self, ExtraAccess { opening, commands, .. }: &ExtraAccess<'_>) -> Vec<String> {
        let variables = self.env.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
        let private = variables
            .filter(|(name, value)| !variables::is_needed(name, commands) || secrets::is_secret_variable(name, value));
        private.map(|(name, _)| name.into_owned()).filter(|name| !self.is_given(name, opening)).collect()
    }

    /// The file access, and the paths that were opened in it as they were spelt.
    fn access(&self, extra: &ExtraAccess<'_>, own: &Path) -> Result<(FileAccess, Vec<PathBuf>)> {
        let ExtraAccess { opening, commands, .. } = extra;
        let spelt = |path: &PathBuf| files::normalised(&self.repository.project_folder().join(self.home.expand(path)));
        let secret = real(self.secret.clone());
        let mut readable: Vec<_> = opening.read.iter().chain(&opening.sockets).map(spelt).collect();
        readable.extend(extra.readable.iter().cloned());
        readable.extend(commands.iter().chain(self.project.env.values()).flat_map(|it| self.named_in(it, &secret)));
        let writable: Vec<_> = opening.write.iter().map(spelt).chain(extra.writable.iter().cloned()).collect();
        let opened = [readable.clone(), writable.clone()].concat();

        let writable = real(writable.into_iter().chain([extra.root.into()]));
        let essentials = real(secrets::RUNTIME_ESSENTIALS.map(PathBuf::from));
        let essentials = essentials.iter().filter(|path| self.home.covers(path));
        let needed = self.home.shown().chain(&self.surroundings.readable).chain(essentials);
        let is_writable = |path: &PathBuf| writable.iter().any(|folder| path.starts_with(folder));
        readable.extend(needed.filter(|path| !is_writable(path)).cloned());
        let mut hidden = [secret, real(secrets::RUNTIME_FOLDERS.map(PathBuf::from))].concat();
        // Named, so that opening a folder above them does not show them. Through an editable install, a gate that
        // could read the owner's checkout would test that, and pass any work.
        hidden.extend(self.home.private.iter().cloned());
        readable.push(self.repository.common_folder().join("objects"));
        if self.launcher.tier == Tier::Bubblewrap {
            hidden.retain(|path| path != Path::new("/tmp"));
        }
        let temp = own.join("t");
        platform::create_private_folder(&temp).at(&temp)?;
        let links = self.surroundings.links.clone();
        Ok((FileAccess { hidden, readable: real(readable), writable, temp, links, ..Default::default() }, opened))
    }

    /// What a command of the owner's names in their home folder or their checkout, secrets aside.
    fn named_in(&self, command: &str, secret: &[PathBuf]) -> Vec<PathBuf> {
        let words = text::command_words(command).map(String::from);
        let words = words.chain(shlex::Shlex::new(command)).chain([command.into()]);
        let may_be_shown =
            |real: PathBuf| !self.home.is_within(&real) && !secret.iter().any(|secret| real.starts_with(secret));
        let paths = words.map(|word| self.home.expand(Path::new(&word)));
        let named = paths.filter(|path| self.home.holds(path));
        let needed = named.flat_map(|path| toolchains::with_what_it_needs(path, &self.home.named));
        needed.filter(|path| self.home.holds(path) && path.real_path().is_ok_and(may_be_shown)).collect()
    }

    /// Hides the owner's home, and makes `own` the command's. Where files are not fenced that would protect nothing.
    fn move_home(&self, own: &Path, opened: &[PathBuf], access: &mut FileAccess, env: &mut Env) -> Result<()> {
        let is_opened = |home: &PathBuf| access.readable.contains(home) || access.writable.contains(home);
        if !self.launcher.tier.fences_files() || self.home.real.as_ref().is_some_and(is_opened) {
            return Ok(());
        }
        // Toolchains have their own paths written into them, so the home keeps its path where it can.
        let place = self.home.real.clone().filter(|_| self.launcher.tier == Tier::Bubblewrap);
        platform::create_private_folder(own).at(own)?;
        self.home.furnish(own, opened, place.is_some())?;
        let movers = || home::MOVERS.iter().map(|(name, _)| *name).filter(|name| !self.project.env.contains_key(*name));
        env.retain(|name, _| !movers().any(|mover| name == mover));
        access.hidden.extend(self.home.real.clone());
        match place {
            Some(place) => access.home = Some((own.into(), place)),
            None => {
                access.writable.push(own.into());
                env.insert(platform::HOME.into(), own.into());
            }
        }
        Ok(())
    }

    fn move_caches(&self, folder: PathBuf, access: &mut FileAccess, env: &mut Env) -> Result<()> {
        let host = &self.launcher.host;
        caches::prepare(&folder, host, &self.home, env)?;
        // Maven finds `.m2` by Java's idea of home. From 3.9 on it also looks in the owner's, which stays read-only.
        let owners = host.home().join(".m2/repository");
        let is_opened = access.writable.iter().any(|folder| owners.starts_with(folder));
        let options = [
            format!("-Duser.home={}", if is_opened { host.home() } else { folder.clone() }.display()),
            format!("-Dmaven.repo.local.tail={}", owners.display()),
        ];
        for option in options.iter().filter(|option| !option.contains(char::is_whitespace)) {
            variables::append(env, "MAVEN_OPTS", " ", option);
        }
        access.writable.push(folder.real_path().at(&folder)?);
        Ok(())
    }

    /// Where a command within `access` finds its own temporary folder, if it has one.
    pub(crate) fn temp_as_seen(&self, access: &FileAccess) -> Option<PathBuf> {
        let seen = if self.launcher.tier == Tier::Bubblewrap { "/tmp".into() } else { access.temp.clone() };
        (!access.is_open()).then_some(seen)
    }

    /// Rewrites push addresses to one that cannot work. Where files are fenced, pushes to a path are left alone:
    /// the owner's remotes are read-only, and test suites push to repositories of their own.
    fn forbid_pushes(&self, env: &mut Env, is_agent: bool) {
        let everywhere = is_agent && !self.launcher.tier.fences_files();
        let prefixes: &[&str] = if everywhere { &[""] } else { &["https://", "http://", "ssh://", "git://", "git@"] };
        prefixes.iter().for_each(|it| variables::set_for_git(env, "url.pushing-is-not-allowed://.pushInsteadOf", it));
    }
}

impl Fence {
    /// Refuses a fence that cannot be put up as the owner asked.
    pub(crate) fn check(&self, tier: Tier, repository: &Repository) -> Result<()> {
        if self.require_sandbox && self.profile == Profile::Open {
            return Err(Error::usage(
                "a sandbox is required, but the open profile has none",
                "Choose one or the other.",
            ));
        }
        if self.require_sandbox && tier != Tier::Bubblewrap {
            let problem = format!("the full sandbox is required, but the best available is {tier}");
            return Err(Error::usage(problem, "Install bubblewrap, and allow it to create user namespaces."));
        }
        let named = [&self.setup, &self.gates, &self.worker].into_iter().flat_map(|to| &to.hosts);
        let mut low = named.filter(|host| host.is_local() && host.port() < 1024);
        if let Some(host) = low.next().filter(|_| tier == Tier::Bubblewrap && !platform::is_root()) {
            let problem = format!("{host} cannot be forwarded, as only root can listen on a port below 1024");
            return Err(Error::usage(problem, "Have that server listen on a higher port as well."));
        }
        // A socket may appear only once its service is up.
        let opened =
            [&self.setup, &self.gates, &self.worker].into_iter().flat_map(|to| to.read.iter().chain(&to.write));
        let mut paths = opened.chain(&self.add_dirs).map(|path| repository.locate(path));
        self.locate_held_out(repository)?;
        paths.find(|path| !path.exists()).map_or(Ok(()), |missing| {
            Err(Error::usage(
                format!("the fence names {}, which does not exist", missing.display()),
                "Create it, or correct the path.",
            ))
        })
    }

    /// Without one of these, a gate would fail whatever the worker did, or pass with nothing to test.
    pub(crate) fn locate_held_out(&self, repository: &Repository) -> Result<Vec<PathBuf>> {
        let paths: Vec<_> = self.held_out.iter().map(|path| repository.locate(path)).collect();
        let Some(missing) = paths.iter().find(|path| !path.exists()) else { return Ok(paths) };
        Err(Error::usage(
            format!("{} is held out, and does not exist", missing.display()),
            "Put it there, name other files with --holdout-path, or pass `--holdout none`. A run that is done takes \
             those with `takeover revise --merge-in HEAD`.",
        ))
    }
}

/// The paths that exist, with links resolved, once each.
fn real(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let paths: BTreeSet<_> = paths.into_iter().filter_map(|path| path.real_path().ok()).collect();
    paths.into_iter().collect()
}
