//! The plan as the owner has it, and taking their changes into a run.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use super::item_writer::ItemWriter;
use crate::base::{Error, Result, open_input, text};
use crate::model::plan::unticked;
use crate::model::{Commit, Item, ItemStatus, LARGEST_PLAN, Plan, PlanFile, Replanned, State};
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

    /// With what was done on the way to `base`, which the owner's checkout may lack, as in a fleet.
    pub(super) async fn brought_up_to(self, base: &Commit, file: &PlanFile, repository: &Repository) -> Result<Self> {
        let Ok(shared) = repository.merge_base(base, &repository.commit("HEAD").await?).await else { return Ok(self) };
        let (earlier, there) = (repository.file(&shared, &self.path).await?, repository.file(base, &self.path).await?);
        let Some(there) = there.filter(|there| Some(there) != earlier.as_ref()) else { return Ok(self) };
        let owners = self.plan.source.as_bytes();
        let source = match earlier.as_deref().unwrap_or(owners) {
            earlier if earlier == owners => there,
            earlier => PlanFile { path: self.path.clone(), ..file.clone() }.merge(earlier, &there, owners)?,
        };
        Ok(Self { plan: Plan::parse(&self.path, source, &file.sections)?, ..self })
    }

    /// Refuses a plan that would undo what a revision has merged into the run's.
    async fn check_has_merged_edits(&self, state: &State, repository: &Repository) -> Result<()> {
        if state.revisions.iter().all(|it| it.revision.merged.is_none()) {
            return Ok(());
        }
        let shared = repository.merge_base(&state.base, &repository.commit("HEAD").await?).await?;
        let lines =
            async |commit| Ok::<_, Error>(unticked(&repository.text(commit, &self.path).await?.unwrap_or_default()));
        let (earlier, owners) = (lines(&shared).await?, unticked(&self.plan.source));
        let known: HashSet<_> = earlier.iter().chain(&owners).collect();
        if lines(&state.base).await?.iter().all(|line| known.contains(line)) {
            return Ok(());
        }
        Err(Error::usage(
            format!("the run has merged edits to {} that yours lacks, and a reload would undo them", self.path),
            format!("Pull them, or `git merge {}`, and then try again.", state.base.short()),
        ))
    }

    /// A commit on `base` that has this plan; `base` itself if that has it already.
    pub(super) async fn commit(&self, base: &Commit, repository: &Repository) -> Result<Commit> {
        self.check_for_secrets(base, repository).await?;
        let entry = repository.store(&self.path, self.plan.source.as_bytes(), true).await?;
        if repository.entry(base.as_str(), &self.path).await?.is_some_and(|it| it.object == entry.object) {
            return Ok(base.clone());
        }
        let tree = repository.edited(&repository.tree(base).await?, &[entry]).await?;
        repository.commit_tree(&tree, base, &format!("chore(plan): add {}", self.path)).await
    }

    /// The plan is committed with the work, and delivered with it.
    async fn check_for_secrets(&self, base: &Commit, repository: &Repository) -> Result<()> {
        match repository.new_secret_in(&self.plan.source, base).await? {
            Some(why) => Err(Error::usage(
                format!("{} would be committed with the work, and {why}", self.path),
                "Take that out of the plan, and name the variable that has it.",
            )),
            None => Ok(()),
        }
    }
}

impl Repository {
    /// Fails if the run could not take in the owner's plan as it is now. It changes nothing.
    pub async fn check_reload(&self, state: &State) -> Result<()> {
        let no_plan = || Error::usage("this run has no plan to reload", "Resume it without reloading.");
        let file = state.charter.plan.as_ref().ok_or_else(no_plan)?;
        if !self.locate(&file.source).exists() {
            return Err(Error::usage(
                format!("the run knows its plan as {}, which is not there", file.source.display()),
                "Put it back, or resume without reloading. If you have renamed it, `takeover accept` carries the ticks \
                 to the new name, and a new run of that goes on from there.",
            ));
        }
        let read = OwnerPlan::read(file, self)?;
        read.check_for_secrets(&state.base, self).await?;
        let is_known = self.holds_known_plan(&self.locate(&file.source), state, file).await?;
        if is_known && self.delivered_plan("HEAD", state, file).await?.is_none() {
            return Ok(());
        }
        read.check_has_merged_edits(state, self).await?;
        check_nothing_taken_back(state, self).await?;
        let ours = self.file(&state.tip, &file.path).await?.unwrap_or_default();
        file.check_nothing_moved(&ours, &read.plan, &state.worked_items())
    }
}

/// Refuses to go on with a plan of which the owner has reverted a part. The run still has that work, and counts its item
/// as done, so it would be ticked with nothing to deliver.
pub(super) async fn check_nothing_taken_back(state: &State, repository: &Repository) -> Result<()> {
    let Some(file) = &state.charter.plan else { return Ok(()) };
    let (changed, undone): (Vec<_>, Vec<_>) = repository.changed_since_delivery(state).await?.into_iter().unzip();
    if changed.is_empty() {
        return Ok(());
    }
    let known = repository.delivered_plan("HEAD", state, file).await?.unwrap_or(state.owners_plan.clone());
    let known = repository.file(&known, &file.path).await?.unwrap_or_default();
    let loses_a_tick = || OwnerPlan::read(file, repository).map_or(Ok(false), |it| file.takes_back(&known, &it.plan));
    if !(undone.contains(&true) || loses_a_tick()?) {
        return Ok(());
    }
    Err(Error::usage(
        format!(
            "you have taken back some of the run's work, with your changes to {}",
            text::one_line(&changed.join(", "), 300)
        ),
        format!(
            "`takeover accept` takes any verified work that is left. Then go on from your branch, \
             with a new run: takeover run --plan {} --fresh",
            text::shell_word(&file.source.to_string_lossy())
        ),
    ))
}

/// Takes in the plan as the owner has it now. `None` if they have not changed it.
pub(super) async fn reload(
    writer @ ItemWriter { state, file, repository, .. }: &ItemWriter<'_>,
) -> Result<Option<Replanned>> {
    let read = OwnerPlan::read(file, repository)?;
    let mut owners_plan = read.commit(&state.owners_plan, repository).await?;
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
    let renumbered = files.take_in(&earlier, &later, &state.worked_items())?;
    if let Some(delivered) = &delivered {
        let is_open = |number| state.items.iter().any(|it| (it.number, it.status) == (number, ItemStatus::Open));
        let open: Vec<_> = renumbered.iter().filter(|(was, _)| is_open(*was)).map(|(_, now)| *now).collect();
        files.reopen_unmarked(&source(delivered).await?, &later, &open)?;
    }
    let tip = writer.commit(&files, &state.tip, "chore(plan): take in the owner's changes").await?;
    // The work in hand is kept, since its item may be about to go.
    writer.keep_attempt().await?;
    Ok(Some(Replanned { tip, items: files.plan.items(), renumbered, owners_plan }))
}

/// Names the items that were done, and that a reload has opened, since they are about to be paid for again.
pub(super) fn reopened(state: &State, Replanned { items, renumbered, .. }: &Replanned) -> Option<String> {
    let find = |items: &[Item], number: u32, status| items.iter().any(|it| (it.number, it.status) == (number, status));
    let is_reopened =
        |(was, now): &&(u32, u32)| find(&state.items, *was, ItemStatus::Done) && find(items, *now, ItemStatus::Open);
    let numbers: Vec<_> = renumbered.iter().filter(is_reopened).map(|(_, now)| now.to_string()).collect();
    (!numbers.is_empty()).then(|| {
        format!(
            "Your edits have reopened what was done: item {}. To spare one, pause, take it out of the plan, and reload.",
            text::clipped(&numbers.join(", "), 200)
        )
    })
}
