//! Which of the owner's commits stand for which of a run's.
//!
//! Each pair is a ref, `refs/takeover/<run>/delivered/<work>/<commit>`, which is made before the commit goes anywhere.
//! It counts only where that commit has arrived, so one that was refused leaves no trace in later deliveries.

use std::collections::{HashMap, HashSet};

use super::Repository;
use crate::base::Result;
use crate::model::{Commit, State};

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

    /// The last words in the message of each commit that a run delivers.
    pub(crate) fn signature(run: &str) -> String {
        format!("by takeover, in run {run}.")
    }

    /// Counts as delivered what an amend or a rebase has made of a run's commits. Such a one keeps their signature,
    /// subject and author's date. Returns whether `branch` had any that were not yet known.
    pub(crate) async fn note_rewrites(&self, run: &str, branch: &Commit) -> Result<bool> {
        let mut missing = self.deliveries(run, &[]).await?;
        if !missing.is_empty() {
            let there = self.deliveries(run, &[branch.as_str()]).await?;
            missing.retain(|it| there.iter().all(|known| known.work != it.work));
        }
        let Some(first) = missing.first() else { return Ok(false) };
        let log = async |words: &[&str]| {
            self.git.text(&[&["rev-list", "--no-commit-header", "--format=%H %at %s"], words, &["--"]].concat()).await
        };
        let (signature, before) = (format!("--grep={}", Self::signature(run)), format!("^{}", first.commit));
        let (signed, mut rewrites) = (log(&["-F", &signature, branch.as_str(), &before]).await?, Vec::new());
        for Delivered { work, commit } in missing.iter().filter(|_| !signed.is_empty()) {
            let own = log(&["-1", commit.as_str()]).await?;
            let others = signed.lines().filter_map(|line| line.split_once(' '));
            let alike = others.filter(|(_, rest)| own == format!("{commit} {rest}"));
            rewrites.extend(alike.map(|(commit, _)| Delivered { work: work.clone(), commit: Commit(commit.into()) }));
        }
        if rewrites.is_empty() { Ok(false) } else { self.note_deliveries(run, &rewrites).await.map(|()| true) }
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

    /// The latest work of a run's that `revision` has received.
    pub(super) async fn latest_delivered(&self, run: &str, revision: &str) -> Result<Option<Commit>> {
        let delivered = self.deliveries(run, &[revision]).await?;
        Ok(self.independent(delivered.iter().map(|it| &it.work).collect()).await?.first().copied().cloned())
    }

    /// The files of a run's delivered work that the owner has changed since, a plan's records aside. With each comes
    /// whether it is back to what it was before the work.
    pub async fn changed_since_delivery(&self, state: &State) -> Result<Vec<(String, bool)>> {
        self.note_rewrites(&state.run, &self.commit("HEAD").await?).await?;
        let Some(work) = &self.latest_delivered(&state.run, "HEAD").await? else { return Ok(Vec::new()) };
        let known = if self.has_received(state.base.as_str(), work).await? { &state.base } else { work };
        let before = self.differences(self.merge_base(work, &state.base).await?.as_str(), work.as_str()).await?;
        let mut now = self.differences("HEAD", known.as_str()).await?;
        now.retain(|entry| state.charter.plan.iter().all(|plan| !plan.records().contains(&entry.name())));
        let now: HashMap<_, _> = now.iter().map(|entry| (&entry.path, entry)).collect();
        Ok(before.iter().filter_map(|was| Some((was.name(), *now.get(&was.path)? == was))).collect())
    }

    /// The work since `was` that `theirs` has last received of `ours`, if it has that only with changes.
    pub(super) async fn delivered_with_changes(
        &self,
        run: &str,
        [was, ours, theirs]: [&Commit; 3],
    ) -> Result<Option<Commit>> {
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
