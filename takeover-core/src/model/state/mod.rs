//! Where a run stands: a pure fold over its events.

mod brakes;
mod fold;
mod items;
mod proofs;
mod punchlist;
mod revisions;
mod status;
mod task;
mod terms;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

pub use punchlist::Parked;
pub use revisions::Revised;
pub use status::{ItemReport, RunState, Status};
pub(crate) use status::{in_dollars, in_words};
pub use task::{CycleResult, Unpaid};
pub(crate) use task::{Phase, Task};
pub use terms::Terms;

use serde::{Deserialize, Serialize};

use crate::base::{Brake, Spend, Timestamp, Usd};
use crate::model::{
    Assessment, Call, Charter, Commit, Decision, Ending, Excuse, Fire, Following, Item, PullRequest, Refusal, RunKind,
    Settings, Tier, TimeLimits, VerifierInfo, Wait,
};

/// What has gone into an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Effort {
    /// Claims of done, accepted or not.
    pub(crate) attempts: u32,
    pub(crate) spend: Usd,
    pub(crate) tokens: u64,
    /// Since it was last reopened.
    pub(crate) replans: u32,
    /// The spend that no longer counts against its cap.
    pub(crate) before_reopening: Usd,
}

/// Where a run stands. The history of its cycles is in the ledger, and its serialized form changes between releases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct State {
    /// The run's id.
    pub run: String,
    /// Who starts and resumes it.
    pub kind: RunKind,
    /// What it is for.
    pub charter: Charter,
    /// The settings in force.
    pub settings: Settings,
    /// The verifiers in force.
    pub verifiers: Vec<VerifierInfo>,
    /// The guarantees in force.
    pub tier: Tier,
    /// The commit that it started from.
    pub base: Commit,
    /// The project's folder from the repository's root, ending in a slash; empty at the root.
    pub folder: String,
    /// Where the run's branch belongs.
    pub tip: Commit,
    /// The newest commit at which an item was accepted.
    pub verified_commit: Option<Commit>,
    /// What there is to do.
    pub items: Vec<Item>,
    /// Cycles used.
    pub cycles: u32,
    /// What every ended invocation cost.
    pub spend: Spend,
    /// Every question that was left to the owner, answered or not.
    pub punchlist: Vec<Parked>,
    /// What the authority decided: the latest 500 decisions. The ledger has them all.
    pub decisions: Vec<Decision>,
    /// The hosts that were refused since the fence was last changed.
    pub refusals: Vec<Refusal>,
    /// What the owner has added to the charter.
    pub orders: Vec<String>,
    /// The cycle whose work is in, and which is not yet concluded.
    pub turn: Option<CycleResult>,
    /// The latest cycle that was concluded.
    pub last_turn: Option<CycleResult>,
    /// The agent at work, if there is one.
    pub in_flight: Option<Call>,
    /// The wait in progress.
    pub waiting: Option<Wait>,
    /// Why the supervisor left, if it has.
    pub ending: Option<Ending>,
    /// When the run began.
    pub started: Timestamp,
    /// What a loop's worker has yet to finish, in its own words.
    pub tasks: Vec<String>,
    /// The owner's branch that it started from, if that is known.
    pub began_on: Option<String>,
    /// Its pull request, as that was last seen.
    pub pull_request: Option<PullRequest>,
    /// The owner has merged the work by themselves since that was opened.
    #[serde(default)]
    is_accepted: bool,
    /// How that is to be followed, until it is merged or closed.
    pub following: Option<Following>,
    /// How it was followed, once it is merged or closed.
    #[serde(default)]
    was_following: Option<Following>,
    /// What it was reopened for after it was done.
    pub revisions: Vec<Revised>,
    /// The keys of the feedback that was answered, or left to the owner.
    pub handled: Vec<String>,
    /// How many records it was folded from.
    pub records: u64,
    pub(crate) invocations: u32,
    /// How often its finished work was merged with a fleet's.
    pub(crate) merges: u32,
    /// The number of a loop's latest fire.
    pub(crate) fires: u32,
    /// That fire, until it is concluded.
    pub(crate) fire: Option<Fire>,
    pub(crate) baseline: Option<(Duration, Assessment)>,
    pub(crate) task: Option<Task>,
    pub(crate) efforts: BTreeMap<u32, Effort>,
    /// The item that is due for its simplifying pass.
    pub(crate) to_simplify: Option<u32>,
    pub(crate) blocks_in_a_row: u32,
    /// The item that stands for the plan as a whole, once all the others are done.
    pub(crate) closing: Option<u32>,
    pub(crate) proofs: proofs::Proofs,
    /// A commit that holds the plan as the owner last gave it.
    pub(crate) owners_plan: Commit,
    /// The ending that the owner has asked for.
    pub(crate) halt: Option<Ending>,
    /// The owner has said something that no worker has seen through.
    pub(crate) owner_spoke: Option<u64>,
    pub(crate) owners_excuses: Vec<Excuse>,
    pub(crate) warned: Vec<Brake>,
    pub(crate) outage: Option<Outage>,
    /// Invocations in a row in which the agent's program died.
    pub(crate) crashes: u32,
    /// The record that announced the latest invocation.
    last_invoked: u64,
    supervised: Duration,
    last_seen: Timestamp,
}

/// An unbroken series of waits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub(crate) since: Timestamp,
    pub(crate) tries: u32,
}

impl State {
    /// The branch that holds the run's work.
    pub fn branch(&self) -> String {
        format!("takeover/{}", self.run)
    }

    /// What the verifiers found most lately: in the cycle in hand, in the one before, or at the baseline.
    pub fn last_assessment(&self) -> Option<&Assessment> {
        let of_turns = self.turn.iter().chain(&self.last_turn).filter_map(|turn| turn.assessment.as_ref());
        of_turns.chain(self.baseline.as_ref().map(|(_, assessment)| assessment)).next()
    }

    /// The latest snapshot of the work, verified or not.
    pub fn head(&self) -> &Commit {
        self.task.as_ref().map_or(&self.tip, |task| &task.head)
    }

    /// The newest commit that holds verified work and nothing unverified. In a plan run, that includes the marks on the
    /// items that were blocked since.
    pub fn verified_work(&self) -> Option<&Commit> {
        self.verified_commit.as_ref().map(|commit| if self.keeps_snapshots_off_the_tip() { &self.tip } else { commit })
    }

    pub(crate) fn has_unverified_work(&self) -> bool {
        self.head() != self.verified_work().unwrap_or(&self.base)
    }

    pub(crate) fn keeps_snapshots_off_the_tip(&self) -> bool {
        self.charter.plan.is_some() && self.task.as_ref().is_none_or(|task| task.merge.is_none())
    }

    /// Whether the owner chose to have no gate, so that only reviewers stand behind the work.
    pub fn is_reviewed_only(&self) -> bool {
        self.verifiers.iter().any(|verifier| verifier.name == "no-gate")
    }

    /// Whether it is done, or else has ended and has no driver that will take it up again.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| *ending == Ending::Done || self.kind == RunKind::Own)
    }

    /// The latest commit on which the setup in force is known to have worked.
    pub(crate) fn last_set_up(&self) -> Option<Commit> {
        let (_, baseline) = self.baseline.as_ref()?;
        let accepted = self.last_turn.iter().flat_map(|turn| &turn.assessment).find(|it| it.accepts());
        Some(accepted.unwrap_or(baseline).commit.clone())
    }

    /// The item being worked on.
    pub fn current_item(&self) -> Option<&Item> {
        let number = self.task.as_ref()?.item;
        self.items.iter().find(|item| item.number == number)
    }

    /// The commands that agents are told must pass.
    pub fn gate_commands(&self) -> Vec<String> {
        self.verifiers_as_applied().into_iter().flat_map(|verifier| verifier.commands).collect()
    }

    /// The verifiers, without the commands that the baseline left out.
    pub(crate) fn verifiers_as_applied(&self) -> Vec<VerifierInfo> {
        let checks = || self.baseline.iter().flat_map(|(_, assessment)| &assessment.checks);
        let mut verifiers = self.verifiers.clone();
        for verifier in &mut verifiers {
            verifier.commands.retain(|command| !checks().any(|check| check.verdict.left_out.contains(command)));
        }
        verifiers
    }

    /// The cycle that is in progress, or about to be.
    pub(crate) fn cycle_number(&self) -> u32 {
        self.turn.as_ref().map_or(self.cycles + u32::from(!self.is_simplifying()), |turn| turn.cycle)
    }

    pub(crate) fn time_limits(&self) -> TimeLimits {
        self.settings.timeouts.scaled(self.baseline.as_ref().map(|(took, _)| *took))
    }

    /// The time spent under a supervisor, given that one is present now.
    pub(crate) fn supervised(&self, now: Timestamp) -> Duration {
        self.supervised + now.since(self.last_seen)
    }
}
