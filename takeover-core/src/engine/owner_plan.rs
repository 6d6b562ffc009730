//! The plan as the owner has it, and taking their changes into a run.

use std::io::Read;
use std::path::Path;

use super::item_writer::ItemWriter;
use crate::base::{Error, Result, open_input};
use crate::model::{Commit, LARGEST_PLAN, Plan, PlanFile, Replanned};
use crate::system::Repository;

impl Plan {
    /// Reads a plan of up to 1 MB. With `sections`, only what is under a heading that holds one of them is an item.
    /// A file with no items, or one that could be read in two ways, is an error that names the line.
    pub fn read(path: &Path, sections: &[String]) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = open_input(path).and_then(|file| file.take(LARGEST_PLAN + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::usage(format!("{}: {error}", path.display()), "Check the plan's path."))?;
        if !path.is_file() && bytes.len() as u64 <= LARGEST_PLAN {
            return Err(Error::usage(
                format!("{} is not a file, and a plan is read more than once", path.display()),
                "Save it as one.",
            ));
        }
        Self::parse(&path.to_string_lossy(), bytes, sections)
    }
}

/// The plan as it is in the owner's checkout, committed or not.
pub(super) struct OwnerPlan {
    pub(super) plan: Plan,
    /// Where it belongs in the repository.
    pub(super) path: String,
}

impl OwnerPlan {
    pub(super) fn read(file: &PlanFile, repository: &Repository) -> Result<Self> {
        let source = repository.locate(&file.source);
        let plan = Plan::read(&source, &file.sections)?;
        let is_usable = |path: &&Path| !path.iter().any(|part| part == ".git" || part == ".takeover");
        let within = source
            .strip_prefix(repository.root())
            .ok()
            .filter(is_usable)
            .map(|path| path.to_string_lossy().into_owned());
        let path = within
            .unwrap_or_else(|| repository.path_from_root(&source.file_name().unwrap_or_default().to_string_lossy()));
        if path.rsplit('/').next() == Some("decisions.md") {
            return Err(Error::usage(
                "a plan cannot be called decisions.md, which is where decisions go",
                "Rename it.",
            ));
        }
        Ok(Self { plan, path })
    }

    /// A commit on `base` that has this plan; `base` itself if that has it already.
    pub(super) async fn commit(&self, base: &Commit, repository: &Repository) -> Result<Commit> {
        let entry = repository.store(&self.path, self.plan.source.as_bytes(), true).await?;
        let before = repository.tree(base).await?;
        match repository.entry(base.as_str(), &self.path).await? {
            Some(committed) if committed.object == entry.object => Ok(base.clone()),
            _ => {
                repository
                    .commit_tree(
                        &repository.edited(&before, &[entry]).await?,
                        base,
                        &format!("chore(plan): add {}", self.path),
                    )
                    .await
            }
        }
    }
}

/// Takes in the plan as the owner has it now. `None` if they have not changed it.
pub(super) async fn reload(
    writer @ ItemWriter { state, file, repository, .. }: &ItemWriter<'_>,
) -> Result<Option<Replanned>> {
    let mut owners_plan = OwnerPlan::read(file, repository)?.commit(&state.owners_plan, repository).await?;
    let delivered = repository.delivered_plan("HEAD", state, file).await?;
    match &delivered {
        Some(delivered) => owners_plan = repository.read_after(&owners_plan, delivered).await?,
        None if owners_plan == state.owners_plan => return Ok(None),
        None => {}
    }
    repository.set_ref(&format!("refs/takeover/{}/plan", state.run), &owners_plan).await?;
    let source = async |commit| repository.file(commit, &file.path).await.map(Option::unwrap_or_default);
    let mut files = writer.open().await?;
    let (earlier, later) = (source(&state.owners_plan).await?, source(&owners_plan).await?);
    let renumbered = files.take_in(&earlier, &later)?;
    if let Some(delivered) = &delivered {
        files.reopen_unmarked(&source(delivered).await?, &later)?;
    }
    let tip = writer.commit(&files, &state.tip, "chore(plan): take in the owner's changes").await?;
    // The work in hand is kept, since its item may be about to go.
    writer.keep_attempt().await?;
    Ok(Some(Replanned { tip, items: files.plan.items(), renumbered, owners_plan }))
}
