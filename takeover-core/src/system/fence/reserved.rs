//! A login that an agent must hold itself, and that is kept from the commands which it runs.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Confinement;
use super::way_out::proxy_variables;
use crate::base::{Error, RealPath, Result, files, platform, text};
use crate::model::Destination;
use crate::system::launcher::{Share, probe};
use crate::system::network::{Door, Proxy};
use crate::system::{Env, Launch};

/// What an agent gets, and its commands do not.
#[derive(Clone, Default)]
pub(crate) struct Reserved {
    pub(crate) env: Env,
    pub(crate) paths: Vec<ReservedPath>,
    pub(crate) hosts: Vec<Destination>,
}

/// One of the owner's files or folders, which is shared and never copied.
#[derive(Clone)]
pub(crate) struct ReservedPath {
    pub(crate) path: PathBuf,
    /// Says where it is. Without one, it is at its usual place in the agent's home folder.
    pub(crate) variable: Option<OsString>,
    pub(crate) is_writable: bool,
    /// Tells, by its name, whether something in the folder belongs to the login.
    pub(crate) belongs: fn(&str) -> bool,
}

impl ReservedPath {
    /// All of it, to be written too, as a refresh needs.
    pub(crate) fn whole(path: PathBuf) -> Self {
        Self { path, variable: None, is_writable: true, belongs: |_| true }
    }
}

impl Reserved {
    pub(crate) fn is_empty(&self) -> bool {
        self.env.is_empty() && self.paths.is_empty() && self.hosts.is_empty()
    }

    /// The variables, for a program that runs outside the fence.
    pub(crate) fn unfenced_env(&self) -> Env {
        let pointers = self.paths.iter().filter_map(|it| Some((it.variable.clone()?, it.path.clone().into())));
        self.env.clone().into_iter().chain(pointers).collect()
    }
}

impl fmt::Debug for Reserved {
    /// The rest holds secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserved").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

impl Confinement {
    /// Where an agent finds a reserved path.
    pub(crate) fn seen(&self, path: &Path) -> PathBuf {
        let real = path.real_path().unwrap_or_else(|_| path.into());
        if self.fences_network() { Share::seen(&real, self.launcher.tier) } else { real }
    }

    /// Opens the reserved paths and hosts to `launch`, and returns the variables that go with them.
    pub(crate) fn reserve(&self, reserved: Reserved, launch: &mut Launch, door: &Door, proxy: &mut Proxy) -> Env {
        let Some(access) = launch.access.as_mut().filter(|_| self.fences_network()) else {
            return reserved.unfenced_env();
        };
        let Reserved { mut env, paths, hosts } = reserved;
        let own_home = access.home.as_ref().map(|(own, _)| own.clone());
        let own_home = own_home.or_else(|| launch.env.get(&OsString::from(platform::HOME)).map(PathBuf::from));
        for ReservedPath { path, variable, is_writable, belongs } in paths {
            let Ok(real) = path.real_path() else { continue };
            let place = own_home.as_ref().zip(path.strip_prefix(&self.home.named).ok());
            match (variable, place.filter(|(own, _)| **own != self.home.named && access.hides(&real))) {
                (Some(variable), _) => drop(env.insert(variable, self.seen(&path).into())),
                (None, Some((own, place))) => link(&self.seen(&path), &own.join(place), own),
                (None, None) => {}
            }
            // A mount on a link would cover its target.
            let is_other = |entry: &PathBuf| {
                !entry.is_symlink() && !belongs(&entry.file_name().unwrap_or_default().to_string_lossy())
            };
            let hidden = files::entries(&real).into_iter().filter(is_other).collect();
            access.reserved.push(Share { path: real, is_writable, hidden });
        }
        if !hosts.is_empty() {
            // A gateway on this machine is reached through the proxy too, since a forwarded port is open to all.
            env.extend(proxy_variables(&door.url().replace("//", &format!("//{}@", proxy.reserve(hosts))), ""));
        }

        env
    }

    /// Adds the `reserved` variables to `launch`. Returns a shell script that runs its arguments without them, and
    /// within the inner fence.
    pub(crate) async fn inner_script(&self, reserved: Env, launch: &mut Launch) -> Result<String> {
        let fence = self.inner_fence.get_or_init(|| probe::inner_fence(&self.launcher)).await.ok_or_else(|| {
            Error::usage(
                "the agent's login cannot be kept from its commands here, as neither Landlock nor a nested sandbox works",
                "Pay with an API key, and pass no MCP server.",
            )
        })?;
        let word = |word: &OsString| text::shell_word(&word.to_string_lossy());
        let mut script = String::new();
        for (name, value) in reserved {
            script += &match launch.env.insert(name.clone(), value.clone()) {
                Some(for_commands) if for_commands == value => String::new(),
                Some(for_commands) => format!("export {}={}\n", word(&name), word(&for_commands)),
                None => format!("unset {}\n", word(&name)),
            };
        }
        let fence: Vec<_> = fence.argv(&self.launcher, launch)?.iter().map(word).collect();
        Ok(format!("{script}exec {} \"$@\"\n", fence.join(" ")))
    }
}

/// Nothing is made beneath another link, which would lead to the owner's own folder.
fn link(target: &Path, link: &Path, home: &Path) {
    if !link.ancestors().take_while(|folder| *folder != home).any(Path::is_symlink) {
        link.parent()
            .map_or(Ok(()), platform::create_private_folder)
            .and_then(|()| platform::symlink(target, link))
            .ok();
    }
}
