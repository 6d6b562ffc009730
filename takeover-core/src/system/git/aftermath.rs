//! What the owner has done to a run's work since it was delivered: edited or reverted it.

use std::collections::{HashMap, HashSet};

use super::Repository;
use crate::base::Result;
use crate::model::{Commit, State};

impl Repository {
    /// The files of a run's delivered work that the owner has changed since, a plan's records aside. With each comes
    /// whether it is back to what it was before the work.
    pub async fn changed_since_delivery(&self, state: &State) -> Result<Vec<(String, bool)>> {
        let head = &self.commit("HEAD").await?;
        self.note_rewrites(&state.run, head).await?;
        let Some(work) = &self.latest_delivered(&state.run, "HEAD").await? else { return Ok(Vec::new()) };
        let known = if self.has_received(state.base.as_str(), work).await? { &state.base } else { work };
        self.changed_in(head, [&self.merge_base(work, &state.base).await?, work, known], state).await
    }

    /// The same for the change from `base` to `work`, and the files in which `branch` differs from `known`.
    pub(crate) async fn changed_in(
        &self,
        branch: &Commit,
        [base, work, known]: [&Commit; 3],
        state: &State,
    ) -> Result<Vec<(String, bool)>> {
        let before = self.differences(base.as_str(), work.as_str()).await?;
        let mut now = self.differences(branch.as_str(), known.as_str()).await?;
        now.retain(|entry| state.charter.plan.iter().all(|plan| !plan.records().contains(&entry.name())));
        let now: HashMap<_, _> = now.iter().map(|entry| (&entry.path, entry)).collect();
        let mut changed: Vec<_> =
            before.iter().filter_map(|was| Some((was.name(), *now.get(&was.path)? == was))).collect();
        if changed.iter().any(|(_, is_undone)| *is_undone) {
            let mut moved = HashSet::new();
            for file in self.changes(known, branch).await? {
                if let Some(from) = file.renamed_from.clone().filter(|from| changed.contains(&(from.clone(), true)))
                    && !self.is_a_lookalike(&file, base, branch).await?
                {
                    moved.insert(from);
                }
            }
            changed.iter_mut().for_each(|(path, is_undone)| *is_undone &= !moved.contains(path));
        }
        Ok(changed)
    }

    /// The work since `was` that `theirs` has last received of `ours`, if it has that only with changes.
    pub(super) async fn delivered_with_changes(
        &self,
        run: &str,
        [was, ours, theirs]: [&Commit; 3],
    ) -> Result<Option<Commit>> {
        self.note_rewrites(run, theirs).await?;
        let Some(work) = self.latest_delivered(run, theirs.as_str()).await? else { return Ok(None) };
        if self.has_received_unchanged(run, &work, theirs).await? {
            return Ok(None);
        }
        let is_between = self.is_ancestor(was.as_str(), work.as_str()).await?
            && self.is_ancestor(work.as_str(), ours.as_str()).await?;
        Ok(is_between.then_some(work))
    }
}
