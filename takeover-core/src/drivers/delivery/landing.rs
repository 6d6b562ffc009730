//! Brings a run's work to the owner's branch, or to a remote. Nothing else writes the owner's checkout, or pushes.

use std::collections::HashSet;
use std::path::PathBuf;

use super::undo::Undo;
use crate::base::{At, Error, FREE_SOME_SPACE, OrLog, Result, off_thread, platform, text};
use crate::drivers::fleet::Fleet;
use crate::engine::Builder;
use crate::model::{Assessment, Change, Commit, Ending, Occasion, State};
use crate::store::{Receipt, Run};
use crate::system::Repository;

const OWNERS_HISTORY: [&str; 6] =
    ["HEAD", "--tags", "--exclude=takeover/*", "--branches", "--exclude=*/takeover/*", "--remotes"];

/// A run's work, on its way out of the run's branch.
pub struct Landing {
    repository: Repository,
    run: Run,
    state: State,
    /// The owner's commits that the run has built on, oldest first. There is at least one.
    bases: Vec<Commit>,
    work: Commit,
    is_forced: bool,
}

/// What [`Landing::merge`] came to.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "the merge may have been rejected"]
#[non_exhaustive]
pub enum Landed {
    /// The owner's branch is now at this commit.
    #[non_exhaustive]
    Merged {
        /// The commit.
        commit: Commit,
        /// What the verifiers made of it, if the branch had moved, so that they were asked.
        assessment: Option<Assessment>,
    },
    /// The owner's branch had the work already.
    Already,
    /// The work fails together with what the owner's branch has gained. Nothing was changed.
    Rejected(Assessment),
}

impl Landing {
    /// What `run` has had verified: a goal that is done, or the accepted part of a plan or a loop.
    pub async fn verified(run: &Run) -> Result<Self> {
        let this = Self::forced(run).await?;
        let unverified = || {
            let remedy = "Its report says how far it got. To take the work as it is, add --force.";
            Error::usage(format!("run {} has no verified work", run.id()), remedy)
        };
        Ok(Self { work: this.state.verified_work().ok_or_else(unverified)?.clone(), is_forced: false, ..this })
    }

    /// All of `run`'s work, verified or not. No verifier will be asked.
    pub async fn forced(run: &Run) -> Result<Self> {
        let mut bases = Vec::new();
        let state = State::replay_with(&run.control().records().await?, |_, state| {
            bases.extend(Some(state.base.clone()).filter(|base| bases.last() != Some(base)));
        })?;
        // A member's bases are the other members' work.
        let bases = Fleet::of(run).map_or(Ok(bases), |fleet| fleet.base().map(|base| vec![base]))?;
        let (repository, run, work) = (run.repository().clone(), run.clone(), state.head().clone());
        Ok(Self { repository, run, state, bases, work, is_forced: true })
    }

    /// The run whose work it is.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Where that stood when this was made.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The commit that holds the work.
    pub fn work(&self) -> &Commit {
        &self.work
    }

    /// Whether that is all that the run set out to do, and verified.
    pub fn is_complete(&self) -> bool {
        let is_over = self.state.ending == Some(Ending::Done) || self.state.charter.loop_kind.is_some();
        is_over && self.state.verified_work() == Some(&self.work)
    }

    /// Merges the work into the branch that is checked out. If that has moved, `verifiers` examine the result first.
    /// On any error, the branch and the checkout are as they were.
    pub async fn merge(&self, verifiers: impl FnOnce() -> Result<Builder>) -> Result<Landed> {
        let repository = &self.repository;
        let before @ (_, head) = &self.position().await?;
        let commit = self.merged_with(head).await?;
        if repository.tree(&commit).await? == repository.tree(head).await? {
            return Ok(Landed::Already);
        }
        self.check_clean().await?;
        // A plan's items have not been through a cold run until the plan is done.
        let was_cold = self.state.charter.plan.is_none() || self.state.ending == Some(Ending::Done);
        let assessment = match (commit == self.work && was_cold) || self.is_forced {
            true => None,
            false => Some(self.verify(verifiers()?, head, &commit).await?),
        };
        if let Some(refusal) = assessment.as_ref().filter(|assessment| !assessment.accepts()) {
            return Ok(Landed::Rejected(refusal.clone()));
        }
        if self.position().await? != *before {
            return Err(Error::usage("your branch moved while the merge was being verified", "Try again."));
        }
        self.fast_forward(head, &commit).await?;
        // The work is in, so nothing that follows may be reported as a failure.
        for (name, commit) in [("accepted", &self.work), ("landed", &commit)] {
            repository.set_ref(&self.own_ref(name), commit).await.or_log("noting what was merged");
        }
        if self.work == *self.state.head() && self.state.is_at_rest() {
            self.run.clean().await.or_log("removing a merged run's work copy");
        }
        Ok(Landed::Merged { commit, assessment })
    }

    /// Pushes the work, under the run's branch name, to the remote of the owner's branch, or else to `origin`.
    /// Returns the remote's name. It replaces nothing there but its own last push.
    pub async fn push(&self) -> Result<String> {
        let git = self.repository.git.clone().for_the_owner();
        let tracked = format!("branch.{}.remote", self.repository.current_branch().await?.unwrap_or_default());
        let (tracked, remotes) = (git.stdout_if_yes(&["config", &tracked]).await?, git.text(&["remote"]).await?);
        let wanted = tracked.as_deref().into_iter().chain(["origin"]);
        let known = wanted.filter(|name| remotes.lines().any(|remote| remote == *name));
        let remote = known.chain(remotes.lines()).next().ok_or_else(|| {
            Error::usage("this repository has no remote to push to", "Add one with `git remote add origin URL`.")
        })?;
        if let Some(dropped) = self.base_beyond(&OWNERS_HISTORY).await? {
            let problem = format!("the work builds on {}, which is on none of your branches any more", dropped.short());
            return Err(Error::usage(
                problem,
                "A push would publish it. Accept the work on a new branch, and push that.",
            ));
        }
        // A plan's accepted item takes the place of the snapshots that a draft may have shown.
        let (branch, pushed) = (format!("refs/heads/{}", self.state.branch()), self.own_ref("pushed"));
        let lease = match self.repository.resolve(&pushed).await? {
            Some(last) if !self.is_in_the_work(&last).await? => format!("--force-with-lease={branch}:{last}"),
            _ => "--no-force".into(),
        };
        git.bytes(&["push", "--no-follow-tags", &lease, "--", remote, &format!("{}:{branch}", self.work)]).await?;
        self.repository.set_ref(&pushed, &self.work).await.map(|()| remote.into())
    }

    /// Whether the owner has commits of their own on the run's branch. They are no part of the work.
    pub async fn leaves_commits_behind(&self) -> Result<bool> {
        let branch = self.repository.resolve(&format!("refs/heads/{}", self.state.branch())).await?;
        let Some(branch) = branch else { return Ok(false) };
        Ok(!self.repository.is_ancestor(branch.as_str(), self.state.tip.as_str()).await?
            && !self.repository.has_merged(&branch).await?)
    }

    fn own_ref(&self, name: &str) -> String {
        format!("refs/takeover/{}/{name}", self.state.run)
    }

    async fn is_in_the_work(&self, commit: &Commit) -> Result<bool> {
        self.repository.is_ancestor(commit.as_str(), self.work.as_str()).await
    }

    /// One of the owner's commits that the work builds on, and that these `revisions` do not reach.
    async fn base_beyond(&self, revisions: &[&str]) -> Result<Option<&Commit>> {
        let beyond = self
            .repository
            .git
            .text(&[&["rev-list", self.work.as_str(), "--not"], revisions, &["--"]].concat())
            .await?;
        let beyond: HashSet<_> = beyond.lines().collect();
        Ok(self.bases.iter().find(|base| beyond.contains(base.as_str())))
    }

    /// Where the part of the work begins that the owner does not have yet.
    async fn start_of_what_is_new(&self) -> Result<Commit> {
        let mut start = self.bases[0].clone();
        for base in self.bases.iter().rev() {
            if self.is_in_the_work(base).await? {
                start = base.clone();
                break;
            }
        }
        let Some(accepted) = self.repository.resolve(&self.own_ref("accepted")).await? else { return Ok(start) };
        let is_later = self.repository.is_ancestor(start.as_str(), accepted.as_str()).await?
            && self.is_in_the_work(&accepted).await?;
        Ok(if is_later && self.repository.is_ancestor(&self.own_ref("landed"), "HEAD").await? {
            accepted
        } else {
            start
        })
    }

    async fn position(&self) -> Result<(String, Commit)> {
        let detached = || Error::usage("no branch is checked out", "Switch to the one that should get the work.");
        Ok((self.repository.current_branch().await?.ok_or_else(detached)?, self.repository.commit("HEAD").await?))
    }

    async fn merged_with(&self, head: &Commit) -> Result<Commit> {
        let repository = &self.repository;
        let goal = text::one_line(&repository.host.secrets().mask(&self.state.charter.goal), 60);
        let message = format!("Merge {}: {goal}", self.state.branch());
        let work = self.work.short();
        let (merged, by_hand) = match self.base_beyond(&[head.as_str()]).await? {
            None => (repository.merge(head, &self.work, &message).await?, format!("git merge {work}")),
            // A merge would also bring in commits that the owner has rewritten, or that are another branch's.
            Some(_) => {
                let start = self.start_of_what_is_new().await?;
                let by_hand = format!("git diff --binary {} {work} | git apply --3way", start.short());
                (repository.transplant(&start, &self.work, head, &message).await?, by_hand)
            }
        };
        match merged.conflicts.as_slice() {
            [] => Ok(merged.commit),
            paths => Err(Error::usage(
                format!("the work conflicts with your branch in {}", text::one_line(&paths.join(", "), 300)),
                format!("Nothing was changed. To settle it yourself: {by_hand}"),
            )),
        }
    }

    async fn check_clean(&self) -> Result<()> {
        let status = self.repository.git.clone().for_the_owner();
        let status = status.list(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"]).await?;
        let plan = self.replaceable_plan().await?.map(|(path, _)| format!(" M {path}"));
        let entries = status.iter().map(|entry| String::from_utf8_lossy(entry));
        let dirty = entries.filter(|entry| Some(entry.as_ref()) != plan.as_deref());
        match dirty.filter_map(|entry| entry.get(3..).map(String::from)).collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            paths => Err(Error::usage(
                format!("you have uncommitted changes in {}", text::one_line(&paths.join(", "), 300)),
                "Nothing was changed. Commit or stash them, then try again.",
            )),
        }
    }

    /// The owner's plan file, if it is still just as the run took it in. The run's marked copy may then replace it.
    async fn replaceable_plan(&self) -> Result<Option<(&str, PathBuf)>> {
        let (Some(plan), repository) = (&self.state.charter.plan, &self.repository) else { return Ok(None) };
        let taken_in = repository.entry(self.state.owners_plan.as_str(), &plan.path).await?;
        let now = repository.git.stdout_if_ok(&["hash-object", "--", &plan.path]).await?;
        let is_unedited = taken_in.is_some_and(|entry| Some(entry.object) == now);
        Ok(is_unedited.then(|| (plan.path.as_str(), repository.root().join(&plan.path))))
    }

    async fn verify(&self, verifiers: Builder, head: &Commit, merged: &Commit) -> Result<Assessment> {
        let excuses: Vec<_> = self.run.receipts()?.iter().flat_map(Receipt::excuses).collect();
        let change = Change::new(&self.state.charter.goal, head.clone(), merged.clone());
        let mut inspector = verifiers.inspector(head.as_str(), self.state.settings.clone()).await?;
        // The gates would otherwise run twice.
        if self.repository.hosts_file().exists() {
            inspector.keep_to_known_hosts();
        }
        let assessment = inspector.assess(Change { occasion: Occasion::Merge, ..change }, &excuses).await;
        inspector.close().await;
        assessment
    }

    async fn fast_forward(&self, head: &Commit, commit: &Commit) -> Result<()> {
        let (repository, plan) = (self.repository.clone(), self.replaceable_plan().await?);
        let changed = repository.differences(head.as_str(), commit.as_str()).await?;
        let paths = changed.iter().map(|entry| platform::path_from_bytes(&entry.path).to_owned());
        let paths = paths.chain(plan.iter().map(|(path, _)| path.into())).collect();
        // Git does not say why it could not write a file.
        let is_full = || platform::free_bytes(self.repository.root()).is_ok_and(|free| free < 1 << 20);
        let unchanged = |error: Error| match error.remedy() == Some(FREE_SOME_SPACE) || is_full() {
            true => Error::fault(error, format!("Nothing was changed. {FREE_SOME_SPACE}")),
            false => Error::usage(error, "Nothing was changed. Put right what is reported, then try again."),
        };
        let mut undo = off_thread(move || Undo::prepare(&repository, paths)).await.map_err(unchanged)?;

        // A hook that is kept in the repository would be the worker's code, run outside the fence.
        let git = self.repository.git.clone().for_the_owner().setting("core.hooksPath=/dev/null");
        let merge = async {
            if let Some((path, file)) = &plan {
                std::fs::remove_file(file).at(file)?;
                git.stdout_if_ok(&["--literal-pathspecs", "checkout", "--", path]).await?;
            }
            git.bytes(&["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", commit.as_str()])
                .await
        };
        match merge.await {
            Err(error) if self.repository.commit("HEAD").await? != *commit => {
                let error = unchanged(error);
                undo.apply().and(Err(error))
            }
            _ => {
                undo.forget();
                Ok(())
            }
        }
    }
}
