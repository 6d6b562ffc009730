//! A run's work, on its way out of the run's branch.

use super::Standing;
use super::pieces::{Packed, Packer, Piece};
use crate::base::{Error, Result};
use crate::drivers::fleet::Fleet;
use crate::engine::Builder;
use crate::model::{Assessment, Change, Commit, Occasion, RunKind, State};
use crate::store::{Receipt, Run};
use crate::system::{Delivered, Repository};

/// A run's work, to be [merged](Self::merge) or [pushed](Self::push). For a fleet's member, it includes those that
/// were merged before.
pub struct Landing {
    pub(super) repository: Repository,
    pub(super) run: Run,
    pub(super) state: State,
    /// The run's, or its fleet's.
    pub(super) id: String,
    pub(super) work: Commit,
    pub(super) is_forced: bool,
    pub(super) began_on: Option<String>,
    pieces: Vec<Piece>,
    runs: Vec<Run>,
    lacks_members: bool,
}

impl Landing {
    /// What `run` has had verified: a goal that is done, or the accepted part of a plan or a loop.
    pub async fn verified(run: &Run) -> Result<Self> {
        Self::new(run, false).await
    }

    /// All of `run`'s work, verified or not. No verifier will be asked.
    pub async fn forced(run: &Run) -> Result<Self> {
        if run.has_unsaved_work().await? {
            return Err(run.not_all_stored());
        }
        let this = Self::new(run, true).await?;
        if this.work == this.state.base && this.state.has_unsaved_work() {
            let problem = format!("run {} is in its first cycle, and has stored no work yet", run.id());
            return Err(Error::usage(problem, "Stop it, and try again."));
        }
        Ok(this)
    }

    async fn new(run: &Run, is_forced: bool) -> Result<Self> {
        let (state, mut pieces) = Piece::all(&run.control().records().await?)?;
        let work = if is_forced { Some(state.head()) } else { state.verified_work() }.cloned().ok_or_else(|| {
            let remedy = "Its report says how far it got. To take the work as it is, add --force.";
            Error::usage(format!("run {} has no verified work", run.id()), remedy)
        })?;
        if pieces.last().is_none_or(|last| last.work != work) {
            let (is_verified, rest) = (state.verified_work() == Some(&work), Piece::at(&work, &state));
            let task = if is_verified { "Record where the plan stands".into() } else { rest.task.clone() };
            pieces.push(Piece { task, is_verified, is_amendment: is_verified, ..rest });
        }
        let (repository, id, began_on) = (run.repository().clone(), run.id().into(), state.began_on.clone());
        let (run, runs) = (run.clone(), vec![run.clone()]);
        let this = Self { repository, run, state, id, work, is_forced, began_on, pieces, runs, lacks_members: false };
        match Fleet::of(&this.run) {
            Some(fleet) => this.of_fleet(&fleet).await,
            None => Ok(this),
        }
    }

    /// Each member is one piece, and all of them build on the fleet's base.
    async fn of_fleet(self, fleet: &Fleet) -> Result<Self> {
        let (mut pieces, mut began_on, base) = (Vec::new(), None, fleet.base()?);
        let mut runs = fleet.merged_runs_at(&self.state.base)?;
        runs.retain(|run| run.id() != self.run.id());
        runs.push(self.run.clone());
        for run in &runs {
            let (state, own) = Piece::all(&run.control().records().await?)?;
            let (work, whole) = (state.tip.clone(), Piece::at(&state.tip, &state));
            let whole = match run.id() == self.run.id() {
                true => self.pieces.iter().cloned().fold(whole, Piece::followed_by),
                false => Piece { work, ..own.into_iter().fold(whole, Piece::followed_by) },
            };
            pieces.push(Piece { base: base.clone(), is_amendment: false, ..whole });
            began_on = began_on.or(state.began_on);
        }
        let lacks_members = runs.len() < fleet.spec()?.members.len();
        Ok(Self { id: fleet.id().into(), pieces, runs, began_on, lacks_members, ..self })
    }

    /// The run whose work it is.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// All the runs that had a hand in it, in order. Only a fleet has more than one.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Where the run stood when this was made.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The run's own commit that holds the work. What is delivered is another, with the same tree.
    pub fn work(&self) -> &Commit {
        &self.work
    }

    /// Whether that is all that the run set out to do, and verified.
    pub fn is_complete(&self) -> bool {
        let is_over = self.state.is_finished() || self.state.charter.loop_kind.is_some();
        is_over && self.is_verified() && !self.lacks_members
    }

    /// Whether it is a fleet's, and some members' work is not in it.
    pub fn lacks_members(&self) -> bool {
        self.lacks_members
    }

    /// Whether the verifiers accepted it.
    pub fn is_verified(&self) -> bool {
        self.state.verified_work() == Some(&self.work)
    }

    /// Whether the run could be reopened, so that its worker resolves a conflict.
    pub fn can_be_revised(&self) -> bool {
        self.state.kind == RunKind::Own && self.state.is_finished()
    }

    /// How the verified work stands with the owner's branch. For a fleet's last member, that is the whole fleet's.
    pub async fn standing(&self) -> Result<Option<Standing>> {
        match Fleet::of(&self.run).filter(|it| it.last_merged().is_ok_and(|last| last.id() == self.run.id())) {
            Some(fleet) => fleet.standing().await,
            None => self.repository.standing(&self.state).await,
        }
    }

    /// Whether `commit` has just the files that the work has.
    pub async fn is_same_as(&self, commit: &Commit) -> Result<bool> {
        Ok(self.repository.tree(commit).await? == self.repository.tree(&self.work).await?)
    }

    /// Whether the owner has commits of their own on the run's branch. They are no part of the work.
    pub async fn leaves_commits_behind(&self) -> Result<bool> {
        let branch = self.repository.resolve(&format!("refs/heads/{}", self.state.branch())).await?;
        let Some(branch) = branch else { return Ok(false) };
        Ok(!self.repository.is_ancestor(branch.as_str(), self.state.tip.as_str()).await?
            && !self.repository.has_merged(&branch).await?)
    }

    /// The owner's commit that the work builds on.
    pub fn base(&self) -> &Commit {
        self.pieces.last().map_or(&self.state.base, |piece| &piece.base)
    }

    pub(super) fn packer(&self) -> Packer<'_> {
        let Self { repository, state, id, pieces, work, .. } = self;
        let goal = if self.runs.len() > 1 { "Apply the fleet's work" } else { &self.state.charter.goal };
        Packer { repository, state, id, goal, pieces, work }
    }

    /// The work's commits, merged into `onto`.
    pub(super) async fn packed(&self, onto: &Commit, also: Option<&Commit>) -> Result<Packed> {
        let mut packed = self.packer().pack(onto, also).await?;
        let mut merged = self.repository.merge(onto, &packed.tip, "takeover: a merge").await?;
        self.repository.settle_plan(&mut merged, &self.state, &self.work, onto).await?;
        packed.conflicts.extend(merged.conflicts);
        if ![onto, &packed.tip].contains(&&merged.commit) && packed.conflicts.is_empty() {
            let message = format!("Merge takeover/{}", self.id);
            packed.tip = self.repository.commit_as_owner(&merged.commit, &[onto, &packed.tip], &message).await?;
            packed.deliveries.push(Delivered { work: self.work.clone(), commit: packed.tip.clone() });
        } else if merged.commit == *onto {
            packed.tip = merged.commit;
        }
        Ok(packed)
    }

    pub(super) async fn needs_verifying(&self, commit: &Commit) -> Result<bool> {
        // A plan's items have not been through a cold run until the plan is done.
        let was_cold =
            self.state.charter.plan.is_none() || self.state.is_finished() || !self.state.revisions.is_empty();
        Ok(!(self.is_forced || (was_cold && self.is_same_as(commit).await?)))
    }

    pub(super) async fn verify(
        &self,
        verifiers: Builder,
        head: &Commit,
        merged: &Commit,
        proved: Option<(Commit, Vec<String>)>,
    ) -> Result<Assessment> {
        let excuses: Vec<_> = self.run.receipts()?.iter().flat_map(Receipt::excuses).collect();
        let change = Change::new(&self.state.charter.goal, head.clone(), merged.clone());
        let mut inspector = verifiers.inspector(head.as_str(), self.state.settings.clone()).await?;
        // The gates would otherwise run twice.
        if self.repository.hosts_file().exists() {
            inspector.keep_to_known_hosts();
        }
        let assessment = inspector.assess(Change { occasion: Occasion::Merge, proved, ..change }, &excuses).await;
        inspector.close().await;
        assessment
    }
}
