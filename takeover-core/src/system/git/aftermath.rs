//! What the owner has done to a run's work since it was delivered: amended, rebased, edited or reverted it.

use std::collections::{HashMap, HashSet};

use super::lines::telling_lines;
use super::{Delivered, Entry, Repository};
use crate::base::Result;
use crate::model::{Commit, State};

const MOST_COMPARED: usize = 50;
const LARGEST_COMPARED: usize = 1 << 20;

impl Repository {
    /// Counts as delivered the work whose commit a branch once had, and of which it still has something, as after an
    /// amend, a rebase or a squash. `tip` is where the branch stands. Returns that work.
    pub(crate) async fn note_rewrites(&self, run: &str, tip: &Commit) -> Result<Vec<Commit>> {
        let mut missing = self.deliveries(run, &[]).await?;
        if !missing.is_empty() {
            let there = self.deliveries(run, &[tip.as_str()]).await?;
            missing.retain(|it| there.iter().all(|known| known.work != it.work));
        }
        let (past, mut rewrites) = (if missing.is_empty() { Vec::new() } else { self.past_of(tip).await? }, Vec::new());
        for Delivered { work, commit } in missing.into_iter().filter(|_| !past.is_empty()) {
            if self.beyond(&commit, &Vec::from_iter(&past)).await?.is_empty() && self.has_some_of(&commit, tip).await? {
                rewrites.push(Delivered { work, commit: tip.clone() });
            }
        }
        if !rewrites.is_empty() {
            self.note_deliveries(run, &rewrites).await?;
        }
        Ok(rewrites.into_iter().map(|it| it.work).collect())
    }

    /// Where the owner's branches that are at `tip` have stood, by their reflogs.
    async fn past_of(&self, tip: &Commit) -> Result<Vec<Commit>> {
        let names = ["for-each-ref", "--format=%(refname)", &format!("--points-at={tip}"), "refs/heads/"];
        let names = self.git.bytes(&names).await?;
        let past = if names.is_empty() { names } else { self.git.feed(&["rev-list", "-g", "--stdin"], names).await? };
        Ok(String::from_utf8_lossy(&past).lines().map(|line| Commit(line.into())).collect())
    }

    /// Whether `tip` has a file just as `commit` left it, or a line that it added.
    async fn has_some_of(&self, commit: &Commit, tip: &Commit) -> Result<bool> {
        let Some(parent) = self.resolve(&format!("{commit}^")).await? else { return Ok(false) };
        let changed = self.differences(parent.as_str(), commit.as_str()).await?;
        let paths: Vec<_> = changed.iter().take(MOST_COMPARED).map(Entry::name).collect();
        let read = async |commit| self.texts(commit, &paths, LARGEST_COMPARED).await;
        let (before, after, now) = tokio::try_join!(read(&parent), read(commit), read(tip))?;
        Ok(before.iter().zip(&after).zip(&now).any(|((before, after), now)| {
            let [old, new, kept] = [before, after, now].map(|it| telling_lines(it.as_deref().unwrap_or("").as_bytes()));
            (after == now && after != before) || new.difference(&old).any(|line| kept.contains(line))
        }))
    }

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
            let moved: HashSet<_> =
                self.changes(known, branch).await?.into_iter().filter_map(|it| it.renamed_from).collect();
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
        for Delivered { commit, .. } in
            self.deliveries(run, &[theirs.as_str()]).await?.iter().filter(|it| it.work == work)
        {
            if self.tree(commit).await? == self.tree(&work).await? {
                return Ok(None);
            }
        }
        let is_between = self.is_ancestor(was.as_str(), work.as_str()).await?
            && self.is_ancestor(work.as_str(), ours.as_str()).await?;
        Ok(is_between.then_some(work))
    }
}
