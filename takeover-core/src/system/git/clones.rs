//! Clones that a program makes for itself, of a repository that has no owner's checkout on this machine.

use std::path::Path;

use super::remotes::{said, unreached};
use super::{Git, Repository};
use crate::base::{At, Chores, Error, Result, platform};
use crate::system::Host;

impl Repository {
    /// Clones a branch of `url`, or its default one, into `folder`. The checkout has plain files in place of links, so
    /// no path within it leads to this machine's own files. Work copies have the links.
    pub async fn clone_of(url: &str, branch: Option<&str>, folder: &Path, host: &Host) -> Result<Self> {
        platform::create_private_folder(folder).at(folder)?;
        let git = Git::new(host, folder)?.setting("core.symlinks=false").setting("protocol.ext.allow=never");
        let branch = branch.map(|name| format!("--branch={name}"));
        let options = ["clone", "--quiet", "--origin=origin", "--no-local", "--recurse-submodules"];
        let command: Vec<_> = options.into_iter().chain(branch.as_deref()).chain(["--", url, "."]).collect();
        match git.attempt(&command, []).await? {
            output if output.status.success() => Self::discover(folder, host).await,
            output if said(host, &output.stderr).contains("not found in upstream") => {
                Err(Error::usage("the repository has no branch of that name", "Start again from one that it has."))
            }
            output => Err(unreached(host, &output)),
        }
    }

    /// Removes such a clone, with its records, work copies and caches.
    pub async fn remove_clone(folder: &Path, host: &Host) -> Result<()> {
        let (chores, found) = (Chores::default(), Self::discover(folder, host).await);
        // One that was cut short is no repository, and git would go on to any that is above it.
        if let Some(repository) = found.ok().filter(|_| folder.join(".git/HEAD").exists()) {
            chores.remove(repository.work_folder()).await?;
            chores.remove(&repository.scratch).await?;
        }
        chores.remove(folder).await
    }
}
