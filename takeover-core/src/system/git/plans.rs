//! A plan as its owner has it, and as the run has it. They are merged by items, and never left to a worker, who could
//! tick what nobody did.

use std::path::Path;

use super::{Entry, Merged, Repository};
use crate::base::{At, Result};
use crate::model::{Commit, PlanFile, RunKind, State};

impl Repository {
    /// Whether the owner has changed a run's plan, on the branch where it began, and the run has not taken that in. Once
    /// the run is finished, only a change that leaves something to do counts.
    pub async fn has_newer_plan(&self, state: &State) -> Result<bool> {
        let Some(plan) = state.charter.plan.as_ref().filter(|_| state.kind == RunKind::Own) else { return Ok(false) };
        let source = self.locate(&plan.source);
        if !source.is_file() || self.current_branch().await? != state.began_on {
            return Ok(false);
        }
        let is_known = self.holds_known_plan(&source, state, plan).await?;
        if !state.is_finished() || (is_known && state.revisions.is_empty()) {
            return Ok(!is_known);
        }
        let ours = self.file(&state.tip, &plan.path).await?.unwrap_or_default();
        let theirs = std::fs::read(&source).at(&source)?;
        Ok(match is_known {
            // A merge has brought items, which only a reload makes the run's.
            true => plan.has_open_items(&ours) && plan.has_open_items(&theirs),
            false => plan.has_open_items(&theirs) || plan.is_outgrown(&ours, &theirs, &state.worked_items())?,
        })
    }

    /// Whether one of the owner's files is the plan, just as the run last knew it.
    pub(crate) async fn holds_known_plan(&self, file: &Path, state: &State, plan: &PlanFile) -> Result<bool> {
        let hash = ["hash-object", &format!("--path={}", plan.path), "--", &file.to_string_lossy()];
        let now = self.git.stdout_if_ok(&hash).await?;
        let mut known = vec![self.known_plan("HEAD", state, plan).await?];
        // A forge may have squashed it in, unseen by the run.
        if let Some(pull) = state.pull_request.as_ref().filter(|it| it.draft) {
            known.push(self.entry(pull.work.as_str(), &plan.path).await?);
        }
        Ok(known.into_iter().flatten().any(|known| Some(known.object) == now))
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
        let Some(latest) = self.latest_delivered(&state.run, revision).await? else { return Ok(None) };
        Ok((!self.is_ancestor(latest.as_str(), state.owners_plan.as_str()).await?).then_some(latest))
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
        let ([path, decisions], shared) = (plan.records(), self.merge_base(&one_side, &other_side).await?);
        if merged.conflicts.contains(&decisions) {
            let read = async |commit| self.file(commit, &decisions).await.map(Option::unwrap_or_default);
            let all = join_decisions(&read(&shared).await?, &read(work).await?, read(other).await?);
            self.resolve_with(merged, &decisions, Some(all)).await?;
        }
        let moved = self.changes(&shared, other).await?.into_iter().find(|it| it.renamed_from.as_ref() == Some(&path));
        let there = &moved.map_or(path.clone(), |it| it.path);
        let (ours, is_in_conflict) = (self.file(work, &path).await?, merged.conflicts.contains(there));
        let by_git = self.file(&merged.commit, there).await?;
        if by_git == ours && !is_in_conflict {
            return Ok(());
        }
        let theirs = self.entry(other.as_str(), &path).await?;
        // What the owner has committed may be older than the file that the run took in.
        let is_outdated = theirs == self.entry("HEAD", &path).await?
            && self.holds_known_plan(&self.root().join(&path), state, plan).await?;
        let never_had_it = theirs.is_none()
            && self
                .entry(self.in_common(work, other).await?.as_ref().unwrap_or(other).as_str(), &path)
                .await?
                .is_none()
            && self.latest_delivered(&state.run, other.as_str()).await?.is_none();
        let settled = if is_outdated
            || (never_had_it && *there == path)
            || theirs == self.known_plan(other.as_str(), state, plan).await?
        {
            ours
        } else {
            let earlier = self.file(&shared, &path).await?.or(self.file(&state.owners_plan, &path).await?);
            let by_lines = by_git.filter(|_| !is_in_conflict);
            let (earlier, ours) = (earlier.unwrap_or_default(), ours.unwrap_or_default());
            let merge = |later: &[u8]| {
                let by_items = plan.merge(&earlier, &ours, later)?;
                by_lines.map_or(Ok(by_items.clone()), |by_lines| plan.remark(&by_lines, &by_items))
            };
            // One that is gone, or that cannot be read, stays as they have it.
            self.file(other, there).await?.map(|later| merge(&later).unwrap_or(later))
        };
        self.resolve_with(merged, there, settled).await
    }
}

/// `theirs`, and then each decision that only `ours` has.
fn join_decisions(shared: &[u8], ours: &[u8], mut theirs: Vec<u8>) -> Vec<u8> {
    let decisions = |text: &[u8]| {
        let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').collect();
        let parts = lines.chunk_by(|_, next| !next.starts_with(b"## ")).filter(|part| part[0].starts_with(b"## "));
        parts.map(|part| part.concat().trim_ascii_end().to_vec()).collect::<Vec<_>>()
    };
    let known = [decisions(shared), decisions(&theirs)].concat();
    let line_end: &[u8] = if theirs.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" };
    for decision in decisions(ours).into_iter().filter(|it| !known.contains(it)) {
        theirs = [theirs.trim_ascii_end(), line_end, line_end, &decision, line_end].concat();
    }
    theirs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_that_share_lines_are_each_kept_whole() {
        let shared = "# Decisions\n\n## D1 — old\n\n- Why.\n";
        let [ours, theirs] = ["ours", "theirs"].map(|title| format!("{shared}\n## D2 — {title}\n\n- Why.\n"));
        let joined = join_decisions(shared.as_bytes(), ours.as_bytes(), theirs.clone().into());
        assert_eq!(String::from_utf8(joined).unwrap(), format!("{theirs}\n## D2 — ours\n\n- Why.\n"));
    }
}
