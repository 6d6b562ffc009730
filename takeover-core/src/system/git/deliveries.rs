//! Which of the owner's commits stand for which of a run's.
//!
//! Each pair is a ref, `refs/takeover/<run>/delivered/<work>/<commit>`, which is made before the commit goes anywhere.
//! It counts only where that commit has arrived, so one that was refused leaves no trace in later deliveries.

use std::collections::HashSet;

use super::Repository;
use crate::base::Result;
use crate::model::{Commit, PullRequest, State};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Delivered {
    /// The run's own commit.
    pub(crate) work: Commit,
    pub(crate) commit: Commit,
}

impl Repository {
    pub(crate) async fn note_deliveries(&self, run: &str, all: &[Delivered]) -> Result<()> {
        let update = |Delivered { work, commit }: &Delivered| {
            format!("update refs/takeover/{run}/delivered/{work}/{commit} {commit}\n")
        };
        let updates: HashSet<_> = all.iter().map(update).collect();
        self.git.feed(&["update-ref", "--stdin"], String::from_iter(updates)).await.map(drop)
    }

    /// Those of a run, or with `*` of any run, that are in the history of any of these revisions.
    pub(crate) async fn deliveries(&self, run: &str, within: &[&str]) -> Result<Vec<Delivered>> {
        let filters = within.iter().map(|revision| format!("--merged={revision}"));
        let words: Vec<_> = filters.chain([format!("refs/takeover/{run}/delivered/*/*")]).collect();
        let command = ["for-each-ref", "--format=%(refname:lstrip=-2)"].into_iter();
        let listing = self.git.text(&command.chain(words.iter().map(String::as_str)).collect::<Vec<_>>()).await?;
        let pairs = listing.lines().filter_map(|line| line.split_once('/'));
        Ok(pairs.map(|(work, commit)| Delivered { work: Commit(work.into()), commit: Commit(commit.into()) }).collect())
    }

    /// Notes that `work` failed its gates when it was merged with the owner's commit `onto`.
    pub(crate) async fn note_rejection(&self, run: &str, work: &Commit, onto: &Commit) -> Result<()> {
        self.set_ref(&format!("{}/{onto}", Self::rejections(run)), work).await
    }

    pub(crate) async fn was_rejected(&self, run: &str, work: &Commit, onto: &Commit) -> Result<bool> {
        Ok(self.resolve(&format!("{}/{onto}", Self::rejections(run))).await?.as_ref() == Some(work))
    }

    /// The folder of those refs.
    pub(crate) fn rejections(run: &str) -> String {
        format!("refs/takeover/{run}/rejected")
    }

    /// Whether `work`, or a commit that stands for it, is in the history of `revision`.
    pub(crate) async fn has_received(&self, revision: &str, work: &Commit) -> Result<bool> {
        Ok(self.is_ancestor(work.as_str(), revision).await?
            || self.deliveries("*", &[revision]).await?.iter().any(|it| it.work == *work))
    }

    /// Whether the history of `theirs` has a delivery of `work` with just its files.
    pub(super) async fn has_received_unchanged(&self, run: &str, work: &Commit, theirs: &Commit) -> Result<bool> {
        for Delivered { commit, .. } in
            self.deliveries(run, &[theirs.as_str()]).await?.iter().filter(|it| it.work == *work)
        {
            if self.tree(commit).await? == self.tree(work).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A run's pull request, if that has the work apart from the commits which the run still builds on.
    pub async fn transplanted<'a>(&self, state: &'a State) -> Result<Option<&'a PullRequest>> {
        let Some(pull) = &state.pull_request else { return Ok(None) };
        let is_apart = self.is_ancestor(state.base.as_str(), pull.work.as_str()).await?
            && !self.has_received_unchanged(&state.run, &pull.work, &pull.commit).await?;
        Ok(is_apart.then_some(pull))
    }

    /// The latest work of a run's that `revision` has received.
    pub(super) async fn latest_delivered(&self, run: &str, revision: &str) -> Result<Option<Commit>> {
        let delivered = self.deliveries(run, &[revision]).await?;
        Ok(self.independent(delivered.iter().map(|it| &it.work).collect()).await?.first().copied().cloned())
    }

    /// `ours`, with its deliveries in `theirs` as further parents. Git would otherwise take them for rival changes.
    pub(super) async fn linked_to_deliveries(&self, run: &str, ours: &Commit, theirs: &Commit) -> Result<Commit> {
        let (unlinked, mut links) = (self.beyond(theirs, &[ours]).await?, Vec::new());
        for Delivered { work, commit } in self.deliveries(run, &[theirs.as_str()]).await? {
            if unlinked.contains(&commit)
                && self.tree(&work).await? == self.tree(&commit).await?
                && self.is_ancestor(work.as_str(), ours.as_str()).await?
            {
                links.push(commit);
            }
        }
        let links = self.independent(links.iter().collect()).await?;
        match links.is_empty() {
            true => Ok(ours.clone()),
            false => {
                self.commit_on(&self.tree(ours).await?, &[vec![ours], links].concat(), "takeover: delivered").await
            }
        }
    }

    /// The history of `commit`, but for that of the `known`.
    pub(crate) async fn beyond(&self, commit: &Commit, known: &[&Commit]) -> Result<HashSet<Commit>> {
        let range = known.iter().fold(format!("{commit}\n"), |range, it| format!("{range}^{it}\n"));
        let listing = self.git.feed(&["rev-list", "--stdin"], range).await?;
        Ok(String::from_utf8_lossy(&listing).lines().map(|line| Commit(line.into())).collect())
    }

    /// Those that are not in the history of another, in the order given.
    pub(crate) async fn independent<'a>(&self, mut commits: Vec<&'a Commit>) -> Result<Vec<&'a Commit>> {
        if commits.len() > 1 {
            let command = ["merge-base", "--independent"].into_iter().chain(commits.iter().map(|it| it.as_str()));
            let listing = self.git.text(&command.collect::<Vec<_>>()).await?;
            let mut kept: HashSet<_> = listing.lines().collect();
            commits.retain(|it| kept.remove(it.as_str()));
        }
        Ok(commits)
    }

    /// The first lines of the latest commits' messages.
    pub(crate) async fn subjects(&self, commit: &Commit) -> Result<Vec<String>> {
        let command = ["rev-list", "--no-commit-header", "--no-merges", "-30", "--format=%s", commit.as_str(), "--"];
        Ok(self.git.text(&command).await?.lines().map(String::from).collect())
    }
}
