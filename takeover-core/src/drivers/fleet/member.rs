//! One member's way into the fleet's branch: work, queue, merge, verify again, and mend if need be.

use std::sync::Arc;

use parking_lot::Mutex;

use super::claims::Claims;
use super::{Fleet, Log, Member, Merge, kill_switch};
use crate::base::{Chores, OrLog, Result, Stopper};
use crate::engine::{Assignment, Builder, Engine, no_verifier};
use crate::model::{Commit, Ending, RunKind, State, VerifierInfo};
use crate::runtime::SharedBudget;
use crate::system::Positions;

type Assemble = dyn Fn(&Member, &[&Member]) -> Result<Builder> + Send + Sync;

/// What the members' tasks share.
pub(super) struct FleetShared {
    pub(super) fleet: Fleet,
    pub(super) assemble: Box<Assemble>,
    pub(super) stop: Stopper,
    /// Held while a merge is made and verified. It is granted in the order of asking.
    pub(super) queue: tokio::sync::Mutex<()>,
    pub(super) budget: SharedBudget,
    pub(super) log: Arc<Mutex<Log>>,
    pub(super) chores: Chores,
}

impl FleetShared {
    pub(super) fn log(&self) -> Log {
        self.log.lock().clone()
    }

    pub(super) async fn update(&self, change: impl FnOnce(&mut Log) + Send + 'static) -> Result<()> {
        let (fleet, held) = (self.fleet.clone(), self.log.clone());
        let save = move || {
            let mut log = held.lock().clone();
            change(&mut log);
            fleet.save(&log).map(|()| *held.lock() = log)
        };
        self.chores.run(save).await
    }

    pub(super) fn may_go_on(&self) -> bool {
        let (fleet, runs) = (&self.fleet, self.fleet.repository.runs());
        !self.stop.is_stopped()
            && ![kill_switch(&fleet.repository), fleet.pause_file(), runs.stop_file()].iter().any(|it| it.exists())
    }

    /// The record comes first and the branch follows it, so a crash in between merges nothing twice.
    async fn land(&self, member: &Member, commit: Commit) -> Result<()> {
        let merge = Merge { member: member.name.clone(), commit };
        self.update(|log| log.merges.push(merge)).await?;
        self.publish().await
    }

    pub(super) async fn publish(&self) -> Result<()> {
        let (Fleet { id, repository }, log) = (&self.fleet, self.log());
        let verified = log.merges.last().map(|merge| merge.commit.clone());
        repository.publish(id, &Positions { tip: log.tip().clone(), work: None, verified }).await.map(drop)
    }

    /// `Done` means merged. It is safe to repeat: the member's journal says how far it got.
    pub(super) async fn see_through(self: &Arc<Self>, member: &Member) -> Result<Ending> {
        loop {
            let engine = match self.fleet.run_named(&member.name)?.state().await? {
                Some(state) if state.ending == Some(Ending::Done) => self.offer(member, state).await?,
                state => Some(self.take_up(member, &state.map_or(self.log().tip().clone(), |it| it.base)).await?),
            };
            let Some(mut engine) = engine else {
                self.fleet.run_named(&member.name)?.clean().await.or_log("removing a merged member's work copy");
                return Ok(Ending::Done);
            };
            match engine.run().await?.ending {
                Some(Ending::Done) => {}
                ending => return Ok(ending.unwrap_or(Ending::Stopped)),
            }
        }
    }

    /// Puts finished work through the queue. If it does not go in, the queue moves on, and the engine is returned.
    async fn offer(self: &Arc<Self>, member: &Member, done: State) -> Result<Option<Engine>> {
        let _turn = self.queue.lock().await;
        let tip = self.log().tip().clone();

        if done.base == tip && VerifierInfo::are_same(&done.verifiers, &self.builder(member, &tip)?.verifiers()) {
            return self.land(member, done.tip).await.map(|()| None);
        }
        let mut engine = self.take_up(member, &tip).await?;
        if engine.merge(tip).await? {
            engine.step().await?;
        }
        match engine.state() {
            State { ending: Some(Ending::Done), tip, .. } => {
                drop(engine);
                self.land(member, tip).await.map(|()| None)
            }
            _ => Ok(Some(engine)),
        }
    }

    fn builder(&self, member: &Member, base: &Commit) -> Result<Builder> {
        let builder = (self.assemble)(member, &self.log().merged_at(base))?;
        if builder.verifiers().is_empty() {
            return Err(no_verifier());
        }
        Ok(builder.stopper(&self.stop).verifier(Claims { paths: member.claims.clone(), origin: self.fleet.base()? }))
    }

    /// An engine for work on top of the fleet's branch as it stood at `base`.
    pub(super) async fn take_up(self: &Arc<Self>, member: &Member, base: &Commit) -> Result<Engine> {
        let ((charter, settings), shared) = (self.log().spec.terms(member), self.clone());
        let assignment = Assignment {
            kind: RunKind::FleetMember,
            base: base.to_string(),
            may_continue: Box::new(move || shared.may_go_on()),
            shared_budget: Some(self.budget.clone()),
            ..Assignment::new(self.fleet.run_named(&member.name)?, charter, settings)
        };
        self.builder(member, base)?.take_up(assignment).await
    }
}
