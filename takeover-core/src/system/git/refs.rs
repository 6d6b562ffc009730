//! A run's own refs, beneath `refs/takeover/<run>/`, taken together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Repository;
use crate::base::{Error, Result};
use crate::model::Commit;

/// A run's branch may have been pushed, and yet not be fetched by whoever takes the bundle.
const ON_A_REMOTE: [&str; 3] = ["--not", "--exclude=*/takeover/*", "--remotes"];

/// Where a run's refs belong.
#[derive(Clone, PartialEq)]
pub(crate) struct Positions {
    pub(crate) tip: Commit,
    /// The latest snapshot, if that is not the tip.
    pub(crate) work: Option<Commit>,
    pub(crate) verified: Option<Commit>,
}

impl Repository {
    /// Moves the run's refs, and its branch to the tip unless that would disturb the owner. Returns why the branch was
    /// left, if it was. Nothing moves if that would leave work behind.
    pub(crate) async fn publish(
        &self,
        run: &str,
        Positions { tip, work, verified }: &Positions,
    ) -> Result<Option<&'static str>> {
        let (branch, ours) = (format!("refs/heads/takeover/{run}"), format!("refs/takeover/{run}/tip"));
        let proven = format!("refs/takeover/{run}/verified");
        let listing = self
            .git
            .text(&["for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", &branch, &ours, &proven])
            .await?;
        let find =
            |name: &str| listing.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.split_once(' '));
        // Each of these only ever moves forward.
        for (name, what, now) in [(&proven, "verified work", verified.as_ref().unwrap_or(tip)), (&ours, "work", tip)] {
            if let Some((earlier, _)) = find(name).filter(|(earlier, _)| *earlier != now.as_str())
                && !self.is_ancestor(earlier, now.as_str()).await?
            {
                return Err(Error::usage(
                    format!("the records of {run} are older than its {what}, at {name}, so its spend is not known"),
                    "Its branch was not moved. Put the newer records back, or start a new run from that commit.",
                ));
            }
        }
        let mut updates = format!("update {ours} {tip}\n");
        updates.extend(verified.iter().map(|verified| format!("update {proven} {verified}\n")));
        updates.extend(work.iter().map(|work| format!("update refs/takeover/{run}/work {work}\n")));
        let mut obstacle = None;
        match find(&branch) {
            None => updates.push_str(&format!("create {branch} {tip}\n")),
            Some((now, _)) if now == tip.as_str() => {}
            Some((_, checked_out_at)) if !checked_out_at.is_empty() => obstacle = Some("it is checked out"),
            Some((now, _)) if find(&ours) == Some((now, "")) || self.is_ancestor(now, tip.as_str()).await? => {
                updates.push_str(&format!("update {branch} {tip} {now}\n"));
            }
            Some(_) => obstacle = Some("it has commits that are not the run's"),
        }
        self.git.feed(&["update-ref", "--stdin"], updates).await.map(|_| obstacle)
    }

    /// Puts a new commit under a ref before a ledger names it, so that `git gc` spares it if nothing is then published.
    pub(crate) async fn hold(&self, run: &str, commit: Commit) -> Result<Commit> {
        self.set_ref(&format!("refs/takeover/{run}/newest"), &commit).await.map(|()| commit)
    }

    /// The ids that have a branch or refs here, whether or not their records are still there.
    pub(crate) async fn ids_in_use(&self) -> Result<BTreeSet<String>> {
        let listing =
            self.git.text(&["for-each-ref", "--format=%(refname)", "refs/takeover/", "refs/heads/takeover/"]).await?;
        Ok(listing.lines().filter_map(|name| Some(name.split_once("takeover/")?.1.split('/').next()?.into())).collect())
    }

    /// Those that name commits, by their last part.
    pub(crate) async fn refs_of(&self, run: &str) -> Result<BTreeMap<String, Commit>> {
        let format = "--format=%(objecttype) %(objectname) %(refname:lstrip=3)";
        let listing = self.git.text(&["for-each-ref", format, &format!("refs/takeover/{run}/")]).await?;
        let pairs = listing.lines().filter_map(|line| line.strip_prefix("commit ")?.split_once(' '));
        Ok(pairs.map(|(commit, name)| (name.into(), Commit(commit.into()))).collect())
    }

    /// Sets some of them, all at once.
    pub(crate) async fn set_refs_of<'a>(
        &self,
        run: &str,
        named: impl IntoIterator<Item = (&'a str, &'a Commit)> + Send,
    ) -> Result<()> {
        let mut updates = String::new();
        for (name, commit) in named {
            // The names may come from a file, and must not be able to add a command.
            let [name, commit] = [name, commit.as_str()].map(|it| it.replace('\0', " "));
            updates.push_str(&format!("update refs/takeover/{run}/{name}\0{commit}\0\0"));
        }
        self.git.feed(&["update-ref", "-z", "--stdin"], updates).await.map(drop)
    }

    /// Deletes them, and the run's branch. Returns the branch if the owner has a use for it, so that it was kept.
    pub(crate) async fn forget(&self, run: &str) -> Result<Option<String>> {
        let (branch, refs) = (format!("takeover/{run}"), format!("refs/takeover/{run}/"));
        let is_all_ours = self.is_ancestor(&format!("refs/heads/{branch}"), &format!("{refs}tip")).await?;
        if is_all_ours {
            // Git refuses if it is checked out anywhere.
            self.git.stdout_if_ok(&["branch", "-D", &branch]).await?;
        }
        let deletions = self.git.bytes(&["for-each-ref", "--format=delete %(refname)", &refs]).await?;
        self.git.feed(&["update-ref", "--stdin"], deletions).await?;
        Ok(self.resolve(&format!("refs/heads/{branch}")).await?.map(|_| branch))
    }

    /// Writes the commits of these that no remote has to `file`, if there are any.
    pub(crate) async fn bundle(
        &self,
        run: &str,
        names: impl Iterator<Item = &String> + Send,
        file: &Path,
    ) -> Result<()> {
        let names: Vec<_> = names.map(|name| format!("refs/takeover/{run}/{name}")).collect();
        let range: Vec<_> = names.iter().map(String::as_str).chain(ON_A_REMOTE).collect();
        if self.git.text(&[&["rev-list", "--max-count=1"], &range[..]].concat()).await?.is_empty() {
            return Ok(());
        }
        self.git.bytes(&[&["bundle", "create", &file.to_string_lossy()], &range[..]].concat()).await.map(drop)
    }

    /// Takes in the commits in `file`, if it exists, and makes sure that those `wanted` are then here.
    pub(crate) async fn unbundle(&self, file: &Path, wanted: impl Iterator<Item = &Commit> + Send) -> Result<()> {
        let remedy = self.remedy_for_missing_history("Import it in a clone of the same project, after `git fetch`.");
        let lacking =
            |why: &dyn std::fmt::Display| Error::usage(format!("the run's commits cannot be taken in: {why}"), remedy);
        if file.exists() {
            self.git.bytes(&["bundle", "unbundle", &file.to_string_lossy()]).await.map_err(|error| lacking(&error))?;
        }
        for commit in wanted {
            if self.resolve(commit.as_str()).await?.as_ref() != Some(commit) {
                return Err(lacking(&format!("this repository lacks {}", commit.short())));
            }
        }
        Ok(())
    }
}
