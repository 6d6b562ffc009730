//! Brings a run's work to a remote. Nothing else pushes.

use std::fmt;

use super::Landing;
use super::pieces::draft_ref;
use crate::base::{Error, Result, text};
use crate::engine::Builder;
use crate::model::{Assessment, Commit, PlanFile, Revised};
use crate::system::{Delivered, Edit, Heads, Target};

/// Of a pull request's commits, in a search for the base beneath them.
const MOST_REBASED: usize = 30;

/// Makes the verifiers for work that was merged with other commits.
pub type MergeChecks<'a> = &'a (dyn Fn(&Landing) -> Result<Builder> + Send + Sync);

/// What [`Landing::push`] came to.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "nothing may have been pushed"]
pub enum Pushed {
    /// The branch is at this commit, and may have been before.
    At(Commit),
    /// The work does not go together with what is there, so nothing was pushed.
    Withheld(Clash),
    /// A hook or the remote refused, in these words.
    Refused(String),
}

/// How work fails to go together with other commits.
#[derive(Clone, Debug, PartialEq)]
pub enum Clash {
    /// They conflict in these paths.
    Conflict(Vec<String>),
    /// The verifiers refuse the two together.
    Red(Assessment),
}

/// Work that others have taken out of a pull request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wiped {
    /// What it was done for, on one line.
    pub task: String,
    /// Tells it from any other, so that the owner is asked once.
    pub key: String,
}

impl fmt::Display for Clash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, all) = match self {
            Self::Conflict(paths) => ("they conflict in", paths.clone()),
            Self::Red(assessment) => ("together,", assessment.obstacles().map(ToString::to_string).collect()),
        };
        write!(f, "{what} {}", text::one_line(&all.join(", "), 300))
    }
}

impl Landing {
    /// Where its pull request goes: to the branch that the run began on.
    pub async fn target(&self) -> Result<Target> {
        self.repository.target(&format!("takeover/{}", self.id), self.began_on.clone()).await
    }

    /// Pushes the work and nothing else. Others' commits on the branch are kept, and verified together with it. Only
    /// an unverified draft of its own is ever replaced. It is safe to repeat.
    pub async fn push(&self, target: &Target, heads: &Heads, checks: MergeChecks<'_>) -> Result<Pushed> {
        let (repository, base) = (&self.repository, heads.base.as_ref().unwrap_or(self.base()));
        if self.is_same_as(self.base()).await? {
            return Err(Error::usage(format!("run {} has changed nothing", self.id), "There is nothing to propose."));
        }
        let draft = self.outdated_draft(heads).await?;
        let kept = match draft {
            Some(draft) => Some(repository.commit(&format!("{draft}^")).await?),
            None => heads.branch.clone(),
        };
        let packed = match &kept {
            Some(kept) => self.packed(kept, Some(base)).await?,
            None => self.packer().pack(base, None).await?,
        };
        let is_there = heads.branch.as_ref() == Some(&packed.tip);
        // Others may have put it there, and then no gate has seen it.
        let is_known =
            is_there && self.state.pull_request.iter().any(|it| it.work == self.work && it.commit == packed.tip);
        if !packed.conflicts.is_empty() {
            return Ok(Pushed::Withheld(Clash::Conflict(packed.conflicts)));
        } else if packed.tip == *base && !is_there {
            return Err(Error::usage(format!("{} has the work already", target.base), "There is nothing to propose."));
        } else if !is_known
            && self.needs_verifying(&packed.tip).await?
            && let Some(red) =
                self.red(&repository.merge_base(base, &packed.tip).await?, None, &packed.tip, checks).await?
        {
            return Ok(Pushed::Withheld(red));
        }
        repository.note_deliveries(&self.id, &packed.deliveries).await?;
        if is_there {
            return Ok(Pushed::At(packed.tip));
        } else if !self.is_verified() {
            repository.set_ref(&draft_ref(&self.id, &packed.tip), &self.work).await?;
        }
        self.run.journal().secure().await?;
        Ok(repository.push(target, &packed.tip, draft).await?.map_or(Pushed::At(packed.tip), Pushed::Refused))
    }

    /// What would go wrong if `pushed` were merged into `base`. Without `checks`, only conflicts are looked for.
    pub async fn clash(
        &self,
        pushed: &Commit,
        base: &Commit,
        checks: Option<MergeChecks<'_>>,
    ) -> Result<Option<Clash>> {
        let merged = self.repository.merge(base, pushed, "takeover: a trial merge").await?;
        match checks.filter(|_| ![pushed, base].contains(&&merged.commit) && !self.is_forced) {
            _ if !merged.conflicts.is_empty() => Ok(Some(Clash::Conflict(merged.conflicts))),
            Some(checks) => self.red(base, None, &merged.commit, checks).await,
            None => Ok(None),
        }
    }

    /// Whether `base` has the work through `merge`, the commit that a forge made of its pull request at `head`. If people
    /// pushed to that before they merged it, the verifiers decide. From then on, a revert of the commit is noticed.
    pub async fn has_arrived(&self, merge: &str, head: &str, base: &Commit, checks: MergeChecks<'_>) -> Result<bool> {
        let is_untouched = self.state.pull_request.as_ref().is_some_and(|pull| pull.commit.as_str() == head);
        let (repository, work) = (&self.repository, &self.work);
        let start = &repository.merge_base(work, self.base()).await?;
        let commit = match repository.resolve(merge).await? {
            Some(merge) if repository.is_ancestor(merge.as_str(), base.as_str()).await? => merge,
            _ => return repository.holds_change(start, work, base).await,
        };
        let has_arrived = is_untouched && repository.holds_change(start, work, &commit).await?
            || !repository.is_undone(work, start, &commit).await?
                && self.wiped(&commit).await?.is_none()
                && (self.is_forced
                    || self.red(start, self.before(&commit, start).await?.as_ref(), &commit, checks).await?.is_none());
        if has_arrived {
            repository.note_deliveries(&self.id, &[Delivered { work: work.clone(), commit }]).await?;
        }
        Ok(has_arrived)
    }

    /// What the base was before `merge`. A rebase leaves the pull request's own commits between the two.
    async fn before(&self, merge: &Commit, start: &Commit) -> Result<Option<Commit>> {
        for steps in 1..=MOST_REBASED {
            match self.repository.resolve(&format!("{merge}~{steps}")).await? {
                Some(earlier) if !self.repository.is_undone(&self.work, start, &earlier).await? => {}
                earlier => return Ok(earlier),
            }
        }
        Ok(None)
    }

    /// Notes that `merge`, the commit that a forge made of its pull request, stands for the earlier work which that had,
    /// whatever people changed in it. Only the rest is then delivered.
    pub async fn note_early_merge(&self, merge: &str, base: &Commit) -> Result<()> {
        let (repository, pull) = (&self.repository, self.state.pull_request.as_ref());
        if let Some((pull, commit)) = pull.zip(repository.resolve(merge).await?)
            && repository.is_ancestor(commit.as_str(), base.as_str()).await?
            && !repository.has_received(base.as_str(), &pull.work).await?
            && !repository.is_undone(&pull.work, self.base(), &commit).await?
        {
            repository.note_deliveries(&self.id, &[Delivered { work: pull.work.clone(), commit }]).await?;
        }
        Ok(())
    }

    /// Whether `head` has commits of others that no revision has taken in. Only the gates have seen those, if anything has.
    pub async fn has_strange_commits(&self, head: &Commit, base: &Commit) -> Result<bool> {
        let taken_in = self.state.revisions.iter().filter_map(|it| it.revision.theirs.as_ref());
        let known: Vec<_> = taken_in.chain([base, &self.work]).collect();
        let own = self.repository.deliveries(&self.id, &[]).await?;
        Ok(self.repository.beyond(head, &known).await?.iter().any(|commit| own.iter().all(|it| it.commit != *commit)))
    }

    /// A revision or an item that its pull request had, and of which nothing is left in `head`, as after a revert or
    /// a force-push from a stale checkout. One that was [left to the owner](crate::Delivery::Handled) no longer counts.
    pub async fn wiped(&self, head: &Commit) -> Result<Option<Wiped>> {
        let (repository, pieces) = (&self.repository, self.packer().pieces);
        let Some(pull) = self.state.pull_request.as_ref().filter(|it| pieces.len() > 1 && it.commit != *head) else {
            return Ok(None);
        };
        let pushed = pieces.iter().rposition(|it| it.work == pull.work).map_or(pieces.len(), |last| last + 1);
        let (pieces, unpushed) = pieces.split_at(pushed);
        // It was looked at before it was taken in.
        if unpushed.iter().any(|it| it.theirs.as_ref() == Some(head) && it.theirs != pieces[pushed - 1].theirs) {
            return Ok(None);
        }
        // A commit on top that rewrites the lines is a suggestion, and only one that takes them back is a loss.
        let is_forced = !repository.is_ancestor(pull.commit.as_str(), head.as_str()).await?;
        let records: Vec<_> = self.state.charter.plan.iter().flat_map(PlanFile::records).collect();
        let later = pieces.windows(2).filter_map(|it| match &it[1] {
            piece if piece.theirs != it[0].theirs => Some((piece.theirs.as_ref()?, piece)),
            piece => (piece.base == it[0].base).then_some((&it[0].work, piece)),
        });
        for (start, piece) in [(&pieces[0].base, &pieces[0])].into_iter().chain(later).collect::<Vec<_>>() {
            let key = format!("{}{head}", Revised::wiping_of(&piece.work));
            // Its ticked box may well be left.
            let unmarked = records.iter().map(|path| (path.clone(), Edit::AsIn(start.clone())));
            let work = repository.derive(&piece.work, unmarked.collect()).await?;
            let lacks = async |commit: &Commit| {
                let lacks = repository.lacks_change(start, &work, commit).await?;
                Ok::<_, Error>(lacks && (is_forced || repository.holds_change(&work, start, commit).await?))
            };
            if !self.state.handled.contains(&key) && lacks(head).await? && !lacks(&pull.commit).await? {
                return Ok(Some(Wiped { task: text::one_line(&piece.task, 200), key }));
            }
        }
        Ok(None)
    }

    /// What `commit` has of `upstream`, or else of `base`, is no change to the work's tests.
    async fn red(
        &self,
        base: &Commit,
        upstream: Option<&Commit>,
        commit: &Commit,
        checks: MergeChecks<'_>,
    ) -> Result<Option<Clash>> {
        let (start, onto) = (self.repository.merge_base(&self.work, self.base()).await?, upstream.unwrap_or(base));
        let work = self.repository.transplant(&start, &self.work, onto, "takeover: a trial merge").await?;
        let work = if work.conflicts.is_empty() { work.commit } else { self.work.clone() };
        let proved = (work, self.state.proving_tests());
        let assessment = self.verify(checks(self)?, base, commit, Some(proved)).await?;
        Ok((!assessment.accepts()).then_some(Clash::Red(assessment)))
    }

    async fn outdated_draft<'a>(&self, heads: &'a Heads) -> Result<Option<&'a Commit>> {
        let Some(head) = &heads.branch else { return Ok(None) };
        let drafted = self.repository.resolve(&draft_ref(&self.id, head)).await?;
        Ok(drafted.filter(|work| *work != self.work || self.is_verified()).map(|_| head))
    }
}
