//! Stores the work as commits, and keeps the refs in step with the ledger.

use super::losses;
use crate::base::Result;
use crate::engine::Engine;
use crate::model::{Event, Finding, PlanFile, State, Task, grouped};
use crate::system::{Entry, Positions, TreeId, WorkCopy};

impl Engine {
    pub(super) fn work_copy(&self) -> WorkCopy<'_> {
        WorkCopy(&self.context.resources.workspace)
    }

    /// Stores the work copy as a commit, if the worker has run since the last one.
    pub(super) async fn snapshot(&self) -> Result<()> {
        let state = self.state();
        if let Some(task @ Task { head, unsaved: true, .. }) = &state.task {
            let repository = self.context.repository();
            let (commit, left_out) = match self.capture(&state, task).await? {
                Some((tree, left_out)) if tree == repository.tree(head).await? => (head.clone(), left_out),
                Some((tree, left_out)) => {
                    let message = format!("takeover: snapshot of cycle {}", state.cycle_number());
                    let commit = repository.commit_tree(&tree, head, &message).await?;
                    (repository.hold(&state.run, commit).await?, left_out)
                }
                None => {
                    let notice = "The work copy has been removed, with any edits since the last snapshot.".into();
                    self.recorder().record(Event::Noted { notice }).await?;
                    (head.clone(), Vec::new())
                }
            };
            self.recorder().record(Event::Snapshotted { commit, left_out: grouped(left_out, &[]) }).await?;
        }
        Ok(())
    }

    /// The work, without secrets, and with a plan's records as they were when the item began.
    async fn capture(&self, state: &State, task: &Task) -> Result<Option<(TreeId, Vec<Finding>)>> {
        let Some((mut tree, mut left_out)) = self.work_copy().capture(task.id, &task.head).await? else {
            return Ok(None);
        };
        let repository = self.context.repository();
        // A finding alone would not do: a secret that is removed later would stay in the branch's history.
        if tree != repository.tree(&task.head).await? {
            let (entries, findings): (Vec<_>, Vec<_>) = repository.leaks(&task.head, &tree).await?.into_iter().unzip();
            tree = repository.edited(&tree, &entries).await?;
            left_out.extend(findings);
        }
        left_out.extend(losses::open_conflicts(task, &tree, repository).await?);
        let Some(records) = state.charter.plan.as_ref().map(PlanFile::records) else {
            return Ok(Some((tree, left_out)));
        };
        let mut meddled = repository
            .differences(if task.merge.is_some() { &task.head } else { &task.base }.as_str(), &tree.0)
            .await?;
        meddled.retain(|entry| records.contains(&entry.name()) && !task.conflicts.contains(&entry.name()));
        let note = |entry: &Entry| {
            Finding::note("an edit was left out: only the supervisor changes this file").at(entry.name(), None)
        };
        left_out.extend(meddled.iter().map(note));
        Ok(Some((repository.edited(&tree, &meddled).await?, left_out)))
    }

    /// Publishes the snapshot, and lists its changes, which the repository remembers for the verifiers.
    pub(super) async fn beside_the_gates(&self) -> Result<()> {
        self.publish().await?;
        let Some(task) = self.state().task else { return Ok(()) };
        self.context.repository().changes(&task.base, &task.head).await.map(drop)
    }

    /// Refs follow the ledger. The run's own refs keep its commits alive whatever the owner does to its branch.
    pub(super) async fn publish(&self) -> Result<()> {
        let state = self.state();
        let work = Some(state.head().clone()).filter(|head| *head != state.tip);
        let current = Positions { tip: state.tip.clone(), work, verified: state.verified_commit.clone() };
        let mut published = self.published.lock().await;
        if published.as_ref() == Some(&current) {
            return Ok(());
        }
        let repository = self.context.repository();
        if let Some(why) = repository.publish(&state.run, &current).await? {
            let notice =
                format!("The branch {} was not moved, because {why}. The work is at {}.", state.branch(), state.tip);
            self.recorder().record(Event::Noted { notice }).await?;
        }
        *published = Some(current);
        Ok(())
    }
}
