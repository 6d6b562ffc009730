//! A plan as its owner has it, and as the run has it. They are merged by items, and never left to a worker, who could
//! tick what nobody did.

use super::{Entry, Merged, Repository};
use crate::base::Result;
use crate::model::{Commit, PlanFile, State};

impl Repository {
    /// Whether the owner has changed a run's plan, and the run has not taken that in.
    pub async fn has_newer_plan(&self, state: &State) -> Result<bool> {
        let Some(plan) = &state.charter.plan else { return Ok(false) };
        let source = self.locate(&plan.source);
        Ok(source.is_file() && !self.holds_known_plan(&source, state, plan).await?)
    }

    /// Whether one of the owner's files is the plan, just as the run last knew it.
    pub(crate) async fn holds_known_plan(
        &self,
        file: &std::path::Path,
        state: &State,
        plan: &PlanFile,
    ) -> Result<bool> {
        let hash = ["hash-object", &format!("--path={}", plan.path), "--", &file.to_string_lossy()];
        let now = self.git.stdout_if_ok(&hash).await?;
        Ok(self.known_plan("HEAD", state, plan).await?.is_some_and(|known| Some(known.object) == now))
    }

    async fn known_plan(&self, revision: &str, state: &State, plan: &PlanFile) -> Result<Option<Entry>> {
        let delivered = self.delivered_plan(revision, state, plan).await?;
        self.entry(delivered.as_ref().unwrap_or(&state.owners_plan).as_str(), &plan.path).await
    }

    /// The latest work that has brought its marks to the owner's plan in `revision`, since the run last read that.
    pub(crate) async fn delivered_plan(
        &self,
        revision: &str,
        state: &State,
        plan: &PlanFile,
    ) -> Result<Option<Commit>> {
        // A file outside the repository gets none.
        if self.locate(&plan.source) != self.root().join(&plan.path) {
            return Ok(None);
        }
        let delivered = self.deliveries(&state.run, &[revision]).await?;
        let Some(&latest) = self.independent(delivered.iter().map(|it| &it.work).collect()).await?.first() else {
            return Ok(None);
        };
        Ok((!self.is_ancestor(latest.as_str(), state.owners_plan.as_str()).await?).then(|| latest.clone()))
    }

    /// `owners_plan`, with a history that says that it was read after `delivered` had arrived.
    pub(crate) async fn read_after(&self, owners_plan: &Commit, delivered: &Commit) -> Result<Commit> {
        let tree = self.tree(owners_plan).await?;
        self.commit_on(&tree, &[owners_plan, delivered], "takeover: the plan as the owner has it").await
    }

    /// Settles the plan and its decisions in a merge of a run's `work` with `other`.
    pub(crate) async fn settle_plan(
        &self,
        merged: &mut Merged,
        state: &State,
        work: &Commit,
        other: &Commit,
    ) -> Result<()> {
        let (Some(plan), Some([one_side, other_side])) = (&state.charter.plan, merged.sides.clone()) else {
            return Ok(());
        };
        let [path, decisions] = plan.records();
        self.keep_both_sides(merged, &decisions).await?;
        let (ours, theirs) = (self.entry(work.as_str(), &path).await?, self.entry(other.as_str(), &path).await?);
        let by_git = self.entry(merged.commit.as_str(), &path).await?;
        let is_in_conflict = merged.conflicts.contains(&path);
        if by_git == ours && !is_in_conflict {
            return Ok(());
        }
        // What the owner has committed may be older than the file that the run took in.
        let is_outdated = theirs == self.entry("HEAD", &path).await?
            && self.holds_known_plan(&self.root().join(&path), state, plan).await?;
        let settled = if is_outdated || theirs == self.known_plan(other.as_str(), state, plan).await? {
            self.file(work, &path).await?
        } else {
            let earlier = match self.file(&self.merge_base(&one_side, &other_side).await?, &path).await? {
                None => self.file(&state.owners_plan, &path).await?,
                shared => shared,
            };
            let ours = self.file(work, &path).await?.unwrap_or_default();
            let later = self.file(if is_in_conflict { other } else { &merged.commit }, &path).await?;
            // One that is gone, or that cannot be read, stays as they have it.
            later.map(|later| plan.merge(&earlier.unwrap_or_default(), &ours, &later).unwrap_or(later))
        };
        self.resolve_with(merged, &path, settled).await
    }
}
