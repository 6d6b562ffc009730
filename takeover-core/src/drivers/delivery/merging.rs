//! Brings a run's work to the owner's branch. Nothing else writes the owner's checkout.

use std::path::PathBuf;

use super::Landing;
use super::undo::Undo;
use crate::base::{At, Error, FREE_SOME_SPACE, OrLog, Result, off_thread, platform, text};
use crate::engine::Builder;
use crate::model::{Assessment, Commit, Delivery, PullState, RunKind, State};
use crate::system::Entry;

/// Git itself refuses to overwrite any beyond these.
const MOST_NAMED: usize = 100;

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
        /// Beside new work, it has some that the owner had taken before, and had dropped from their branch.
        brings_back: bool,
    },
    /// The owner's branch had the work already.
    Already,
    /// The work fails together with what the owner's branch has gained. Nothing was changed.
    Rejected(Assessment),
}

impl Landing {
    /// Merges the work into the branch that is checked out. If that has moved, `verifiers` examine the result first.
    /// On any error, the branch and the checkout are as they were.
    pub async fn merge(&self, verifiers: impl FnOnce() -> Result<Builder>) -> Result<Landed> {
        let repository = &self.repository;
        let before @ (branch, head) = &self.position().await?;
        if branch.starts_with("takeover/") && self.began_on.as_ref() != Some(branch) {
            let remedy =
                format!("Switch to {} first.", self.began_on.as_deref().unwrap_or("the one that should get it"));
            return Err(Error::usage(format!("you have a run's own branch checked out, {branch}"), remedy));
        }
        self.check_not_merged_on_the_forge(branch).await?;
        repository.note_rewrites(&self.id, head).await?;
        let packed = self.packed(head, None).await?;
        if !packed.conflicts.is_empty() && repository.is_behind(head, &self.state).await? {
            let remedy =
                format!("Nothing was changed. Run `{}` first.", repository.command_to_pull(&self.state).await?);
            return Err(Error::usage("the work builds on commits of the remote that your branch lacks", remedy));
        } else if !packed.conflicts.is_empty() {
            let by_hand = self.command_to_apply(&packed.start).await?;
            let when = if self.can_be_revised() { "" } else { ", once the run is done" };
            let by_the_worker = match self.state.kind {
                RunKind::Own => format!(
                    "To have the worker resolve it{when}: takeover revise --merge-in {} --run {}\n",
                    text::shell_word(branch),
                    self.id
                ),
                _ => String::new(),
            };
            let remedy = match self.state.kind {
                RunKind::Loop => format!(
                    "Nothing was changed.\nA loop that follows this branch has the worker resolve it at its next fire. To settle it yourself, stop the loop, run this, and test and commit the result: {by_hand}"
                ),
                _ => format!(
                    "Nothing was changed.\n{by_the_worker}To settle it yourself, run this, test and commit the result, and discard the work: {by_hand}"
                ),
            };
            return Err(Error::usage(
                format!("the work conflicts with your branch in {}", text::one_line(&packed.conflicts.join(", "), 300)),
                remedy,
            ));
        }
        let commit = packed.tip;
        if repository.tree(&commit).await? == repository.tree(head).await? {
            return Ok(Landed::Already);
        }
        let changed = repository.differences(head.as_str(), commit.as_str()).await?;
        let plan = self.replaceable_plan().await?.map(|(path, _)| path);
        self.check_clean(&changed, plan).await?;
        self.check_room(&changed, plan).await?;
        let assessment = match self.needs_verifying(&commit).await? {
            true => Some(self.verify(verifiers()?, head, &commit, None).await?),
            false => None,
        };
        if let Some(refusal) = assessment.as_ref().filter(|assessment| !assessment.accepts()) {
            repository.note_rejection(&self.id, &self.work, head).await?;
            return Ok(Landed::Rejected(refusal.clone()));
        }
        if self.position().await? != *before {
            return Err(Error::usage("your branch moved while the merge was being verified", "Try again."));
        }
        let brings_back = self.includes_dropped_work(head).await?;
        repository.note_deliveries(&self.id, &packed.deliveries).await?;
        self.fast_forward(branch, &changed, &commit).await?;
        // The work is in, so nothing that follows may be reported as a failure.
        if self.state.pull_request.as_ref().is_some_and(|pull| pull.state != PullState::Open) {
            self.run.control().report(Delivery::Accepted).await.or_log("closing the pull request's questions");
        }
        if self.work == *self.state.head() && self.state.is_at_rest() {
            self.run.clean().await.or_log("removing a merged run's work copy");
        }
        Ok(Landed::Merged { commit, assessment, brings_back })
    }

    /// A command that stages what the work changed since `start`, from any folder of the checkout.
    pub async fn command_to_apply(&self, start: &Commit) -> Result<String> {
        let (tree, message) = (self.repository.tree(&self.work).await?, format!("Apply takeover/{}", self.id));
        let whole = self.repository.commit_tree(&tree, start, &message).await?;
        // The owner's own drivers and strategy may leave work out, and say nothing.
        let plain = |key: &String| format!("-c {} ", text::shell_word(&format!("{key}=git merge-file %A %O %B")));
        let settings: String = self.repository.merge_drivers.iter().map(plain).collect();
        Ok(format!("git {settings}cherry-pick --no-commit --strategy=ort {}", whole.short()))
    }

    /// What was dropped from before a later delivery stays out.
    async fn includes_dropped_work(&self, head: &Commit) -> Result<bool> {
        let (repository, id) = (&self.repository, &self.id);
        let dropped = repository.once_had(id, head).await?;
        if dropped.is_empty() {
            return Ok(false);
        }
        let kept = repository.deliveries(id, &[head.as_str()]).await?;
        let latest = repository.independent(kept.iter().chain(&dropped).map(|it| &it.work).collect()).await?;
        Ok(dropped.iter().any(|it| it.work != self.work && latest.contains(&&it.work)))
    }

    async fn position(&self) -> Result<(String, Commit)> {
        let detached = || {
            Error::usage(
                "no branch is checked out",
                "Finish any rebase or bisect, and switch to the one that should get the work.",
            )
        };
        Ok((self.repository.current_branch().await?.ok_or_else(detached)?, self.repository.commit("HEAD").await?))
    }

    /// A second merge would part the owner's branch from the remote's.
    async fn check_not_merged_on_the_forge(&self, branch: &str) -> Result<()> {
        let State { pull_request, began_on, .. } = &self.state;
        let is_merged = pull_request.as_ref().is_some_and(|it| it.has_delivered(&self.work));
        if is_merged && began_on.as_deref() == Some(branch) && !self.repository.has_work_of("HEAD", &self.state).await?
        {
            let problem = format!("the pull request of run {} is merged already", self.id);
            let pull = self.repository.command_to_pull(&self.state).await?;
            return Err(Error::usage(problem, format!("Nothing was changed. Use `{pull}` to get the work.")));
        }
        Ok(())
    }

    /// Refuses if the owner has edited a file that the merge would change.
    async fn check_clean(&self, changed: &[Entry], plan: Option<&str>) -> Result<()> {
        let status = self.repository.git.clone().for_the_owner();
        let status = status.list(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"]).await?;
        let plan = plan.map(|path| format!(" M {path}"));
        let entries = status.iter().map(|entry| String::from_utf8_lossy(entry));
        let dirty = entries.filter(|entry| Some(entry.as_ref()) != plan.as_deref());
        let dirty = dirty.filter_map(|entry| entry.get(3..).map(String::from));
        match dirty.filter(|path| changed.iter().any(|it| it.name() == *path)).collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            [path] if self.is_the_plan(path) => Err(unread_plan(path, self.state.kind)),
            paths => Err(Error::usage(
                format!(
                    "you have uncommitted changes in {}, which the work changes too",
                    text::one_line(&paths.join(", "), 300)
                ),
                "Nothing was changed. Commit or stash them, then try again.",
            )),
        }
    }

    /// Refuses if the owner has an untracked file where the merge would put one.
    async fn check_room(&self, changed: &[Entry], plan: Option<&str>) -> Result<()> {
        let repository = &self.repository;
        let mut added: Vec<_> = changed.iter().filter(|it| it.is_absent()).map(Entry::name).collect();
        added.retain(|path| Some(path.as_str()) != plan && repository.root().join(path).exists());
        if added.is_empty() {
            return Ok(());
        }
        let listing = ["--literal-pathspecs", "ls-files", "--others", "--"].into_iter();
        let listing: Vec<_> = listing.chain(added.iter().take(MOST_NAMED).map(String::as_str)).collect();
        match repository.git.text(&listing).await?.lines().collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            [path] if self.is_the_plan(path) => Err(unread_plan(path, self.state.kind)),
            paths => Err(Error::usage(
                format!(
                    "the work would overwrite your untracked or ignored {}",
                    text::one_line(&paths.join(", "), 300)
                ),
                "Nothing was changed. Move what is in the way, then try again.",
            )),
        }
    }

    fn is_the_plan(&self, path: &str) -> bool {
        self.state.charter.plan.as_ref().is_some_and(|plan| plan.path == path)
    }

    /// The owner's plan file, if it is still just as the run took it in. The run's marked copy may then replace it.
    async fn replaceable_plan(&self) -> Result<Option<(&str, PathBuf)>> {
        let (Some(plan), repository) = (&self.state.charter.plan, &self.repository) else { return Ok(None) };
        let file = repository.root().join(&plan.path);
        Ok(repository.holds_known_plan(&file, &self.state, plan).await?.then_some((plan.path.as_str(), file)))
    }

    async fn fast_forward(&self, branch: &str, changed: &[Entry], commit: &Commit) -> Result<()> {
        // The owner may have edited the plan while the merge was verified.
        let (repository, plan) = (self.repository.clone(), self.replaceable_plan().await?);
        let paths = changed.iter().map(|entry| platform::path_from_bytes(&entry.path).to_owned());
        let paths = paths.chain(plan.iter().map(|(path, _)| path.into())).collect();
        // Git does not say why it could not write a file.
        let is_full = || platform::free_bytes(self.repository.root()).is_ok_and(|free| free < 1 << 20);
        let unchanged = |error: Error| match error.remedy() == Some(FREE_SOME_SPACE) || is_full() {
            true => Error::fault(error, format!("Nothing was changed. {FREE_SOME_SPACE}")),
            false if error.to_string().contains("does not have a GPG signature") => Error::usage(
                error,
                "Nothing was changed. Your merge.verifySignatures needs it signed, which it is once commit.gpgSign is on.",
            ),
            false => Error::usage(error, "Nothing was changed. Put right what is reported, then try again."),
        };
        let mut undo = off_thread(move || Undo::prepare(&repository, paths)).await.map_err(unchanged)?;

        // A hook that is kept in the repository would be the worker's code, run outside the fence.
        let git = self.repository.git.clone().for_the_owner().setting("core.hooksPath=/dev/null");
        // If this process is killed, nothing is left to undo half a merge, so git must get to finish.
        let git = git.apart().env("TAKEOVER_OPTIONS", "--no-squash");
        let merge = async {
            if let Some((path, file)) = &plan {
                std::fs::remove_file(file).at(file)?;
                git.stdout_if_ok(&["--literal-pathspecs", "checkout", "--", path]).await?;
            }
            // The owner's own options and strategy for merges may squash the work, or leave it out.
            let no_options = format!("--config-env=branch.{branch}.mergeOptions=TAKEOVER_OPTIONS");
            let merge = [&no_options, "merge", "--quiet", "--ff-only", "--strategy=ort", "--no-overwrite-ignore"];
            git.bytes(&[&merge[..], &["--no-autostash", commit.as_str()]].concat()).await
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

fn unread_plan(path: &str, kind: RunKind) -> Error {
    let remedy = match kind {
        RunKind::Own => "`takeover resume --reload-plan` takes them in. Or commit them, and they stay open.",
        _ => "Commit them. They stay open, for a later run of the plan.",
    };
    Error::usage(
        format!("you have uncommitted changes in {path}, which the run has not taken in"),
        format!("Nothing was changed. {remedy}"),
    )
}
