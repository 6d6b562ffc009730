//! Puts the repository's neighbours beside its checkouts, so that a path such as `../common` leads where it should.

use std::path::{Path, PathBuf};

use super::{GATES, Workspace};
use crate::base::files::is_env_file;
use crate::base::{RealPath, Result, files, platform};
use crate::model::State;
use crate::system::{Repository, Surroundings, link_for};

/// What the supervisor itself keeps beside a checkout and above it. No link may take such a name.
const OWN_NAMES: &str = "work work.json unstored kept owner gates cold held-out review desk indexes agents tmp logs runs inspections caches repository";

impl Workspace {
    pub(crate) async fn surroundings(&self, state: &State) -> Result<Surroundings> {
        let (repository, fence) = (&self.repository, &state.settings.fence);
        let commands = state.verifiers.iter().flat_map(|verifier| &verifier.commands).chain(&self.project.setup);
        let neighbours = repository.neighbours(&state.base, &commands.cloned().collect::<Vec<_>>()).await?;
        let openings = [&fence.setup, &fence.gates, &fence.worker].into_iter();
        let opened = openings.flat_map(|it| it.read.iter().chain(&it.write)).chain(&fence.add_dirs);
        let opened = opened.filter(|path| path.starts_with("..")).map(|path| repository.project_folder().join(path));

        let mut surroundings = Surroundings::default();
        for folder in neighbours.iter().cloned().chain(opened.map(|path| files::normalised(&path))) {
            surroundings.links.extend(self.link_to(&folder).filter(|link| !surroundings.links.contains(link)));
        }
        for folder in neighbours.iter().filter_map(|folder| folder.real_path().ok()) {
            surroundings.hidden.extend(files::entries(&folder).into_iter().filter(|path| is_env_file(path)));
            if folder.join(".git").exists()
                && let Ok(theirs) = Repository::discover(&folder, &repository.host).await
            {
                surroundings.hidden.extend(theirs.private_paths().await?);
            }
            surroundings.readable.push(folder);
        }
        let checked_out = self.submodules.iter().filter(|it| it.pinned.is_some());
        surroundings.readable.extend(checked_out.map(|it| it.source.common_folder().join("objects")));
        Ok(surroundings)
    }

    /// Makes the link that leads to `neighbour` from every checkout, unless its place is taken or is not ours.
    fn link_to(&self, neighbour: &Path) -> Option<(PathBuf, PathBuf)> {
        let (link, target) = link_for(neighbour, self.repository.root(), &self.root.join(GATES))?;
        let is_ours = link.parent()?.starts_with(self.repository.work_folder().real_path().ok()?);
        if !is_ours || OWN_NAMES.split(' ').any(|name| link.ends_with(name)) {
            return None;
        }
        // It may be there already, from a resume or another run.
        platform::symlink(&target, &link).ok();
        link.is_symlink().then_some((link, target))
    }
}
