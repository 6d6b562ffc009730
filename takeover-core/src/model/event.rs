//! Everything that can happen in a run. Each event is complete in itself, so a ledger may end after any of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Delivery, Followed, Revision};
use crate::base::{Brake, Spend, Timestamp};
use crate::model::{
    Assessment, Budget, Charter, Commit, Failure, Finding, Item, Question, Refusal, Role, Ruling, Settings, Tier,
    VerifierInfo,
};

/// An event, with its place in the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The version of the format that it was written in.
    pub format: u32,
    /// Its number, counting from 0.
    pub seq: u64,
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The owner confirmed the run. Always the first.
    Started(Box<Start>),
    /// Another supervisor took over a run that had not ended. A pending stop, a wait and the count of crashes all stand.
    #[non_exhaustive]
    Attached {
        /// The guarantees in force from here on.
        tier: Tier,
    },
    /// The owner, or whatever drives the run for them, set it going again.
    #[non_exhaustive]
    Resumed {
        /// The guarantees in force from here on.
        tier: Tier,
    },
    /// The owner changed the settings or the verifiers.
    #[non_exhaustive]
    Amended {
        /// The new settings, whole.
        settings: Box<Settings>,
        /// The verifiers now in force.
        verifiers: Vec<VerifierInfo>,
    },
    /// The owner's changes to the plan were taken in.
    Replanned(Replanned),
    /// Commits from elsewhere were merged into the work.
    Followed(Followed),
    /// Work that is done was merged with a fleet's, and has to be verified again.
    Merged(Followed),
    /// Work that is done has one more item.
    Revised(Revision),
    /// There is news of its pull request, perhaps from another process.
    Delivery(Delivery),
    /// Every item of a plan is done, so it is verified as a whole.
    Closing,
    /// The owner has excused all that stood against a claim, so that is verified again, with no worker.
    #[non_exhaustive]
    Reconsidered {
        /// The work that was claimed.
        commit: Commit,
    },
    /// A loop's next cycle is due.
    Fired(Fire),
    /// The gates ran on the untouched project.
    #[non_exhaustive]
    Baselined {
        /// How long that took, setup included.
        took: Duration,
        /// What they found.
        assessment: Assessment,
    },
    /// Work on an item begins, in a clean copy and a fresh conversation.
    #[non_exhaustive]
    Assigned {
        /// The item's number.
        item: u32,
        /// It is done, and this is its simplifying pass.
        simplify: bool,
    },
    /// An agent is about to be started.
    Invoked(Call),
    /// That agent has ended, and its spend is booked.
    Settled(Settlement),
    /// The work copy was stored.
    #[non_exhaustive]
    Snapshotted {
        /// The work so far. It is the same commit as before if nothing changed.
        commit: Commit,
        /// Edits that the commit could not hold.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<Finding>,
    },
    /// The verifiers examined the snapshot.
    Verified(Assessment),
    /// The authority ruled on a question of the worker's.
    #[non_exhaustive]
    Ruled {
        /// The question.
        question: Question,
        /// What became of it.
        ruling: Ruling,
    },
    /// The cycle is over.
    Concluded(Conclusion),
    /// Something outside is down, or a usage limit is reached.
    Waiting(Wait),
    /// 80% of a ceiling is used.
    #[non_exhaustive]
    Nearing {
        /// The brake that is near.
        brake: Brake,
    },
    /// The proxy refused hosts that it had not refused in this run before.
    #[non_exhaustive]
    Refused {
        /// Which, and to whom.
        refusals: Vec<Refusal>,
    },
    /// Something that the owner should know.
    #[non_exhaustive]
    Noted {
        /// What it is.
        notice: String,
    },
    /// The owner asked for something, perhaps from another process.
    #[non_exhaustive]
    Requested {
        /// What they asked for.
        request: Request,
    },
    /// The supervisor is leaving.
    Ended(Ending),
}

/// What a run begins with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Start {
    /// The run's id.
    pub run: String,
    /// Who starts and resumes it. Format 1 did not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<RunKind>,
    /// What it is for.
    pub charter: Charter,
    /// The commit that it starts from.
    pub base: Commit,
    /// Where its branch begins: the base, or a commit on it that adds the plan.
    pub tip: Commit,
    /// The owner's branch that it starts from, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began_on: Option<String>,
    /// The project's folder from the repository's root, ending in a slash; empty at the root.
    pub folder: String,
    /// What there is to do.
    pub items: Vec<Item>,
    /// How it is to be done.
    pub settings: Settings,
    /// The verifiers in force.
    pub verifiers: Vec<VerifierInfo>,
    /// The guarantees in force.
    pub tier: Tier,
}

/// Who starts and resumes a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunKind {
    /// The owner.
    Own,
    /// A loop's scheduler.
    Loop,
    /// A fleet's supervisor.
    FleetMember,
    /// Any other driver.
    Driven,
}

impl RunKind {
    /// In format 1, only the id tells.
    pub(crate) fn in_format_1(id: &str) -> Self {
        [("loop-", Self::Loop), ("fleet-", Self::FleetMember)]
            .iter()
            .find(|it| id.starts_with(it.0))
            .map_or(Self::Own, |it| it.1)
    }
}

/// A plan after the owner's changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replanned {
    /// The commit that holds it.
    pub tip: Commit,
    /// Its items.
    pub items: Vec<Item>,
    /// The old and the new number of each item that is still there.
    pub renumbered: Vec<(u32, u32)>,
    /// A commit that holds the plan just as the owner has it, to tell their next changes by.
    pub owners_plan: Commit,
}

/// One fire of a loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fire {
    /// Its number, counting from 1.
    pub number: u32,
    /// What a trigger saw.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// The loop's prompt, if the owner has changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The least and the most seconds that the worker may choose to wait afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<(u64, u64)>,
}

/// One invocation of an agent, as it is intended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Its number in the run, counting from 1.
    pub number: u32,
    /// The cycle that it belongs to.
    pub cycle: u32,
    /// The part that the agent plays.
    pub role: Role,
    /// What it may spend.
    pub budget: Budget,
}

/// How an invocation ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settlement {
    /// The part that the agent played.
    pub role: Role,
    /// What it cost.
    pub spend: Spend,
    /// The conversation, if it can be continued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// The agent's reply, not yet validated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<serde_json::Value>,
    /// Why it fell short, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Tool calls that were refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denials: Vec<String>,
    /// What else the owner should know, such as a switch of model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

impl Settlement {
    /// That of an invocation whose machine is gone, with all that it knew.
    pub(crate) fn lost(call: &Call, at_most: Option<Spend>) -> Self {
        let spend = at_most.unwrap_or(call.budget.assumed_spend());
        Self {
            role: call.role,
            spend: Spend { estimated: true, ..spend },
            conversation: None,
            reply: None,
            failure: Some(Failure::Cancelled),
            denials: Vec::new(),
            notices: vec!["Its machine was lost, so the most that it can have spent is booked.".into()],
        }
    }
}

/// What a cycle leads to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conclusion {
    /// What happens to the item.
    pub next: Next,
    /// What the supervisor puts to the owner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referrals: Vec<Referral>,
    /// A simplifying pass follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simplify: bool,
}

impl From<Next> for Conclusion {
    fn from(next: Next) -> Self {
        Self { next, referrals: Vec::new(), simplify: false }
    }
}

/// What happens to an item after a cycle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Next {
    /// The worker carries on.
    Continue,
    /// The worker carries on in a fresh conversation, and is told that it has stalled.
    ChangeTack,
    /// The item is done, at this commit.
    Accept {
        /// The commit.
        commit: Commit,
        /// Its tree.
        tree: String,
    },
    /// The item waits for the owner, with its work and conversation kept.
    Park,
    /// The item waits for the owner, its work leaves the branch, and the run goes on.
    Block {
        /// The commit that records that.
        tip: Commit,
    },
    /// The work is discarded, and the plan is changed.
    Replan {
        /// The commit that records that.
        tip: Commit,
        /// The items as they now are.
        items: Vec<Item>,
    },
    /// A simplifying pass is dropped.
    Discard,
}

/// A question of the supervisor's own, for the punch-list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Referral {
    /// The question.
    pub question: Question,
    /// The id of a suspect finding that the owner's answer may excuse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
}

impl Referral {
    pub(crate) fn new(question: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { question: Question::new(question, advice), finding: None }
    }
}

/// A pause that the run takes by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// When it tries again.
    pub until: Timestamp,
    /// What it is waiting for.
    pub reason: String,
}

/// A command of the owner's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// End now.
    Stop,
    /// End when this cycle has.
    Pause,
    /// Take back a pause that has not yet come about.
    Unpause,
    /// Add an order.
    Steer(String),
    /// Reopen a blocked item.
    Retry(u32),
    /// Answer a question on the punch-list.
    Answer {
        /// The question's number.
        number: u32,
        /// The answer.
        answer: String,
        /// Also excuse the suspect finding that the question is about.
        excuse: bool,
    },
}

/// Why the supervisor left. Every ending but `Done` can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[serde(tag = "state", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The work is verified.
    #[strum(to_string = "the work is verified")]
    Done,
    /// All that is left is blocked or parked.
    #[strum(to_string = "all that is left needs the owner")]
    NeedsOwner,
    /// The owner stopped it.
    #[strum(to_string = "the owner stopped the run")]
    Stopped,
    /// The owner paused it.
    #[strum(to_string = "the owner paused the run")]
    Paused,
    /// It is a loop's, and waits for the next fire.
    #[strum(to_string = "the loop waits for its next fire")]
    Resting,
    /// A ceiling was reached.
    #[strum(to_string = "{brake}")]
    Braked {
        /// Which one.
        brake: Brake,
    },
    /// Something broke.
    #[strum(to_string = "{problem}")]
    Failed {
        /// What.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
}
