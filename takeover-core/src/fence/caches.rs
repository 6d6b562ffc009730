//! Package caches that fenced commands may write. They are not the owner's, and they last from run to run.

use std::path::{Path, PathBuf};

use crate::error::At;
use crate::host::Env;
use crate::{Host, Result, files, platform};

/// Each tool's variable, and its folder in a set of caches.
const VARIABLES: [(&str, &str); 13] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("PNPM_HOME", "pnpm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
];

/// Gates have a set of their own, because they must read nothing that an agent can write.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caches {
    Agents,
    Gates,
    /// What held-out gates leave behind must not reach a gate whose output the worker sees.
    HeldOut,
}

impl Caches {
    /// Points `env` at this set beneath `root`, and returns its folder.
    pub(super) fn prepare(self, root: &Path, host: &Host, env: &mut Env) -> Result<PathBuf> {
        let folder = root.join(match self {
            Self::Agents => "worker",
            Self::Gates => "gates",
            Self::HeldOut => "held-out",
        });
        mirror_cargo_settings(&folder.join("cargo"), &host.folder("CARGO_HOME", ".cargo"))?;
        // A shared build folder would carry one checkout's results into another.
        env.retain(|name, _| name != "CARGO_TARGET_DIR" && name != "NPM_CONFIG_CACHE");
        env.extend(VARIABLES.map(|(name, place)| (name.into(), folder.join(place).into())));
        Ok(folder)
    }
}

/// Cargo keeps its settings beside its cache, where tested code could plant a `runner` or a subcommand for the next
/// gate. So they are put back each time, as links to the owner's, which the fence hides or shows as usual.
fn mirror_cargo_settings(cargo: &Path, owners: &Path) -> Result<()> {
    if !files::is_real_folder(cargo) {
        files::remove(cargo)?;
        platform::create_private_folder(cargo).at(cargo)?;
    }
    for name in ["config", "config.toml", "credentials", "credentials.toml", "bin"] {
        let (link, target) = (cargo.join(name), Some(owners.join(name)).filter(|target| target.exists()));
        if target.is_none() || link.read_link().ok() != target {
            files::remove(&link)?;
            // Another run may make the same link at the same moment.
            target.map(|target| platform::symlink(target, &link));
        }
    }
    Ok(())
}
