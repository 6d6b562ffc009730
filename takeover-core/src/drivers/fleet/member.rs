//! One member's way into the fleet's branch: work, queue, merge, verify again, and mend if need be.

use std::sync::Arc;

use super::Member;
use super::claims::Claims;
use super::supervisor::FleetShared;
use crate::base::{Result, Spend};
use crate::engine::{Builder, Engine};
use crate::model::{Commit, Ending, State};
use crate::runtime::SharedBudget;

impl FleetShared {
    /// `Done` means merged. It is safe to repeat: the member's journal says how far it got.
    pub(super) async fn see_through(self: &Arc<Self>, member: &Member, shared_budget: &SharedBudget) -> Result<Ending> {
        loop {
            let state = self.fleet.state_of(&member.name).await?;
            let engine = match state {
                Some(state) if state.ending == Some(Ending::Done) => self.offer(member, state, shared_budget).await?,
                Some(state) => Some(self.take_up(member, self.builder(member, &state.base)?, shared_budget).await?),
                None => Some(self.take_up(member, self.builder(member, self.log().tip())?, shared_budget).await?),
            };
            let Some(mut engine) = engine else { return Ok(Ending::Done) };
            match engine.run().await?.ending {
                Some(Ending::Done) => {}
                ending => return Ok(ending.unwrap_or(Ending::Stopped)),
            }
        }
    }

    /// Puts finished work through the queue. If it does not go in, the queue moves on, and the engine is returned.
    async fn offer(
        self: &Arc<Self>,
        member: &Member,
        done: State,
        shared_budget: &SharedBudget,
    ) -> Result<Option<Engine>> {
        let _turn = self.queue.lock().await;
        let tip = self.log().tip().clone();
        let builder = self.builder(member, &tip)?;
        if done.base == tip && done.verifiers == builder.verifiers_in_force() {
            return self.land(member, done.tip).await.map(|()| None);
        }
        let mut engine = self.take_up(member, builder, shared_budget).await?;
        if engine.merge(tip).await? {
            engine.step().await?;
        }
        match engine.state() {
            State { ending: Some(Ending::Done), tip, .. } => self.land(member, tip).await.map(|()| None),
            _ => Ok(Some(engine)),
        }
    }

    /// Books and stores what a dead supervisor left, and returns all that the member has spent.
    pub(super) async fn tidy(&self, member: &Member, state: &State) -> Result<Spend> {
        let (charter, settings) = self.log().spec.terms(member);
        let engine = self.builder(member, &state.base)?.resume_or_start(charter, settings).await?;
        engine.tidy().await.map(|()| engine.state().spend)
    }

    /// For work on top of the fleet's branch as it stood at `base`.
    fn builder(&self, member: &Member, base: &Commit) -> Result<Builder> {
        let mut builder = (self.assemble)(member, &self.log().merged_at(base))?;
        builder.require_a_verifier()?;
        (builder.id, builder.from) = (Some(self.fleet.run_named(&member.name).id().into()), base.to_string());
        Ok(builder.verifier(Claims(member.claims.clone())))
    }

    async fn take_up(
        self: &Arc<Self>,
        member: &Member,
        builder: Builder,
        shared_budget: &SharedBudget,
    ) -> Result<Engine> {
        let (charter, settings) = self.log().spec.terms(member);
        let (mut engine, shared) = (builder.resume_or_start(charter, settings).await?, self.clone());
        engine.tether(self.stop.child(), Box::new(move || shared.may_go_on()));
        engine.share(shared_budget.clone());
        Ok(engine)
    }
}
