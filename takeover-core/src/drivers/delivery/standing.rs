//! What has become of a run's work in the owner's history.

use serde::Serialize;

use crate::base::{Result, text};
use crate::drivers::fleet::Fleet;
use crate::model::{Commit, State};
use crate::store::Receipt;
use crate::system::{Delivered, Repository};

/// Each commit of a run's takes several calls of git to look for.
const MOST_PIECES: usize = 30;

/// How work stands with the owner's branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Standing {
    /// It is not there, and would merge cleanly.
    Unmerged,
    /// It is not there, and conflicts with what is, or failed its gates together with that.
    Conflicting,
    /// It is there, or its pull request was merged.
    Merged,
    /// It was there, and nothing of it is left.
    Reverted,
    /// It came in a pull request from which others had taken it out, or in which they had broken it.
    /// It stays so until the run is revised.
    Damaged,
    /// It is there, but one of its commits was reverted, or some of its files are back to what they were before it.
    #[serde(rename = "partly_reverted")]
    #[strum(to_string = "partly reverted")]
    PartlyReverted,
    /// It is there, with a part that was not verified.
    Forced,
}

impl Standing {
    /// Whether the owner has taken the verified work, and kept at least some of it.
    pub fn is_kept(self) -> bool {
        matches!(self, Self::Merged | Self::PartlyReverted)
    }

    /// Whether the owner has taken it, whatever they have done with it since.
    pub fn was_taken(self) -> bool {
        self.is_kept() || self == Self::Reverted
    }
}

impl Fleet {
    /// How the work that it has merged, if any, [stands](Repository::standing) with the owner's branch.
    pub async fn standing(&self) -> Result<Option<Standing>> {
        let Ok(last) = self.last_merged() else { return Ok(None) };
        // That member's work is the whole fleet's, and is delivered under the fleet's name.
        let mut whole = last.control().state().await?;
        (whole.run, whole.base) = (self.id().into(), self.base()?);
        last.repository().standing(&whole).await
    }
}

impl Repository {
    /// How a run's verified work, if it has any, stands with the branch that it began on. Work that is in the branch
    /// which is checked out counts as merged too, and so does unverified work that was forced in there.
    pub async fn standing(&self, state: &State) -> Result<Option<Standing>> {
        let standing = self.standing_by_history(state).await?;
        Ok(standing.map(|it| if state.was_merged_amiss() && it.was_taken() { Standing::Damaged } else { it }))
    }

    async fn standing_by_history(&self, state: &State) -> Result<Option<Standing>> {
        if state.has_unverified_work()
            && self.deliveries(&state.run, &["HEAD"]).await?.iter().any(|it| it.work == *state.head())
        {
            return Ok(Some(Standing::Forced));
        }
        let Some(work) = state.verified_work() else { return Ok(None) };
        let (mut branches, base) = (Vec::new(), self.merge_base(work, &state.base).await?);
        if let Some(name) = &state.began_on {
            branches.extend(self.resolve(&format!("refs/heads/{name}")).await?);
        }
        // To try the work where it is, is not to take it.
        if let Some(head) = self.resolve("HEAD").await?.filter(|head| !branches.contains(head))
            && self.current_branch().await?.map_or(branches.is_empty(), |it| !it.starts_with("takeover/"))
        {
            branches.push(head);
        }
        for branch in &branches {
            if self.has_received(branch.as_str(), work).await?
                || self.note_rewrites(&state.run, branch).await?.contains(work)
            {
                return Ok(Some(if self.is_undone(work, &base, branch).await? {
                    Standing::Reverted
                } else if self.is_partly_undone(state, [&base, work], branch).await? {
                    Standing::PartlyReverted
                } else {
                    Standing::Merged
                }));
            }
        }
        if state.pull_request.as_ref().is_some_and(|pull| pull.has_delivered(work)) {
            return Ok(Some(Standing::Merged));
        }
        let Some(branch) = branches.first() else { return Ok(None) };
        self.standing_with(branch, state, work, &base).await.map(Some)
    }

    /// Whether `branch` has a file of the work as it was before, or nothing of a commit that delivered a part of it.
    async fn is_partly_undone(&self, state: &State, [base, work]: [&Commit; 2], branch: &Commit) -> Result<bool> {
        let changed = self.changed_in(branch, [base, work, work], state).await?;
        if changed.is_empty() || changed.iter().any(|(_, is_undone)| *is_undone) {
            return Ok(!changed.is_empty());
        }
        let pieces = self.deliveries(&state.run, &[]).await?;
        for Delivered { commit, .. } in pieces.iter().filter(|_| (2..=MOST_PIECES).contains(&pieces.len())) {
            // The run itself may have undone it later.
            if let Some(parent) = self.resolve(&format!("{commit}^")).await?
                && self.is_undone(commit, &parent, branch).await?
                && !self.is_undone(commit, &parent, work).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a run's undelivered work [conflicts](Standing::Conflicting) with what is checked out, wherever it began.
    pub async fn conflicts_with_head(&self, state: &State) -> Result<bool> {
        let Some(work) = state.verified_work() else { return Ok(false) };
        let (head, base) = (self.commit("HEAD").await?, self.merge_base(work, &state.base).await?);
        Ok(self.standing_with(&head, state, work, &base).await? == Standing::Conflicting)
    }

    /// For work that was not delivered to `branch`.
    async fn standing_with(&self, branch: &Commit, state: &State, work: &Commit, base: &Commit) -> Result<Standing> {
        // Work that has merged the branch since has the earlier deliveries in its base.
        let (all, in_base) = (
            self.deliveries(&state.run, &[branch.as_str()]).await?,
            self.deliveries(&state.run, &[base.as_str()]).await?,
        );
        let earlier = all.iter().filter(|it| !in_base.contains(it)).map(|it| &it.work);
        let start = self.independent(earlier.chain([base]).collect()).await?;
        let mut merged =
            self.transplant(start.first().unwrap_or(&base), work, branch, "takeover: a trial merge").await?;
        self.settle_plan(&mut merged, state, work, branch).await?;
        let clashes = !merged.conflicts.is_empty() || self.was_rejected(&state.run, work, branch).await?;
        Ok(if clashes && !self.is_behind(branch, state).await? {
            Standing::Conflicting
        } else if self.tree(&merged.commit).await? == self.tree(branch).await? {
            Standing::Merged
        } else {
            Standing::Unmerged
        })
    }

    /// Whether `branch` only lacks commits of the remote's, which the run has merged for its pull request.
    pub(super) async fn is_behind(&self, branch: &Commit, state: &State) -> Result<bool> {
        let has_caught_up = state.pull_request.is_some() && !state.former_bases().is_empty() && *branch != state.base;
        Ok(has_caught_up && self.is_ancestor(branch.as_str(), state.base.as_str()).await?)
    }

    /// Whether `work` changed something from `base`, and `commit` has nothing of that.
    pub async fn is_undone(&self, work: &Commit, base: &Commit, commit: &Commit) -> Result<bool> {
        let base = self.merge_base(work, base).await?;
        Ok(self.tree(work).await? != self.tree(&base).await? && self.lacks_change(&base, work, commit).await?)
    }

    /// Whether `revision` has a run's verified work, by whatever kind of merge.
    pub async fn has_work_of(&self, revision: &str, state: &State) -> Result<bool> {
        let Some(work) = state.verified_work() else { return Ok(false) };
        Ok(self.has_received(revision, work).await?
            || self.holds_change(&state.base, work, &self.commit(revision).await?).await?)
    }

    /// What brings the owner a merged pull request. An uncommitted plan would be in the way of its marked copy.
    pub async fn command_to_pull(&self, state: &State) -> Result<String> {
        let Some(plan) = &state.charter.plan else { return Ok("git pull".into()) };
        let status = ["--literal-pathspecs", "status", "--porcelain", "--untracked-files=all", "--", &plan.path];
        Ok(match self.git.text(&status).await?.is_empty() {
            true => "git pull".into(),
            false => format!("git stash -u -- {} && git pull", text::shell_word(&format!(":/{}", plan.path))),
        })
    }

    /// `receipt`, made out to the commit that delivered its tree, if this clone lacks the run's own commits.
    pub async fn as_delivered(&self, receipt: Receipt) -> Result<Receipt> {
        if self.resolve(receipt.commit.as_str()).await?.is_some() {
            return Ok(receipt);
        }
        let listing = self.git.text(&["rev-list", "--no-commit-header", "--format=%T %H", "--all"]).await?;
        let mut pairs = listing.lines().filter_map(|line| line.split_once(' '));
        let Some((_, commit)) = pairs.rfind(|(tree, _)| *tree == receipt.tree) else { return Ok(receipt) };
        let base = self.commit(&format!("{commit}^")).await?;
        Ok(Receipt { base, commit: Commit(commit.into()), plan_from: None, ..receipt })
    }

    /// The receipts for a commit: its own, or those of the work that it delivers, which are then made out to it.
    pub async fn receipts_for(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let (all, tree): (Vec<_>, _) = (
            self.runs().all().iter().flat_map(|run| run.receipts().unwrap_or_default()).collect(),
            self.tree(commit).await?.0,
        );
        let with = |holds: &dyn Fn(&Receipt) -> bool| all.iter().filter(|it| holds(it)).cloned().collect::<Vec<_>>();
        let found = [with(&|it| it.commit == *commit), with(&|it| it.tree == tree)];
        if let Some(found) = found.into_iter().find(|it| !it.is_empty()) {
            return Ok(found.into_iter().map(|it| Receipt { commit: commit.clone(), ..it }).collect());
        }
        // It was merged with other commits, or has a plan's later marks.
        let deliveries = self.deliveries("*", &[commit.as_str()]).await?;
        let Some(delivered) = deliveries.iter().find(|it| it.commit == *commit) else { return Ok(Vec::new()) };
        for receipt in all.into_iter().rev() {
            let changes = self.changes(&receipt.commit, &delivered.work).await.ok();
            if changes.is_some_and(|all| all.iter().all(|it| receipt.gated_at_base.contains(&it.path))) {
                let base = self.commit(&format!("{commit}^")).await?;
                return Ok(vec![Receipt { base, commit: commit.clone(), tree, plan_from: None, ..receipt }]);
            }
        }
        Ok(Vec::new())
    }
}
