//! Where a fleet stands.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Fleet, Log, Member, kill_switch};
use crate::base::{Result, Spend, Timestamp};
use crate::model::{Commit, Ending, Parked, RunState, in_dollars, in_words};

/// A summary of a fleet. Its JSON form is what `takeover fleet status --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FleetStatus {
    /// The fleet's id.
    pub fleet: String,
    /// Where it stands. It is done when every member is merged.
    pub state: RunState,
    /// Why its supervisor left, if it has.
    #[serde(rename = "reason", serialize_with = "in_words")]
    pub ending: Option<Ending>,
    /// The repository's kill switch is on.
    pub kill_switch: bool,
    /// What all members have spent.
    #[serde(flatten, serialize_with = "in_dollars")]
    pub spend: Spend,
    /// The branch that holds the merged work.
    pub branch: String,
    /// The commit that it started from.
    pub base: Commit,
    /// The newest merge, which was verified as a whole.
    pub verified_commit: Option<Commit>,
    /// Its members.
    pub members: Vec<MemberStatus>,
}

/// A summary of a member.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MemberStatus {
    /// Its name.
    pub name: String,
    /// Where it stands.
    pub state: MemberState,
    /// Its run, once that has started.
    pub run: Option<String>,
    /// What it is doing, what it waits for, or why it ended.
    pub detail: String,
    /// How often its worker has claimed to be done.
    pub attempts: u32,
    /// Cycles used.
    pub cycles: u32,
    /// Its last sign of life.
    pub last_seen: Option<Timestamp>,
    /// What it has spent.
    #[serde(flatten, serialize_with = "in_dollars")]
    pub spend: Spend,
    /// The fleet's tip after it was merged.
    pub merged_commit: Option<Commit>,
    /// Its questions for the owner.
    pub punchlist: Vec<Parked>,
}

/// Where a member stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemberState {
    /// It has not started.
    Waiting,
    /// It is at work, or has ended short of done.
    Run(RunState),
    /// It passes alone, and is not yet merged.
    Queued,
    /// It is being verified or mended together with the others' work.
    Merging,
    /// It is in the fleet's branch.
    Merged,
}

impl fmt::Display for MemberState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => f.pad("waiting"),
            Self::Run(state) => state.fmt(f),
            Self::Queued => f.pad("queued"),
            Self::Merging => f.pad("merging"),
            Self::Merged => f.pad("merged"),
        }
    }
}

impl Serialize for MemberState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Run(state) => state.serialize(serializer),
            own => serializer.collect_str(own),
        }
    }
}

impl Fleet {
    /// Where it stands, whether or not a supervisor is at work on it.
    pub async fn status(&self) -> Result<FleetStatus> {
        let (was_supervised, log) = (self.is_supervised(), self.load()?);
        let mut members = Vec::new();
        for member in &log.spec.members {
            members.push(self.status_of(member, &log).await?);
        }
        Ok(FleetStatus {
            fleet: self.id.clone(),
            state: RunState::of(log.ending.as_ref(), was_supervised || self.is_supervised()),
            kill_switch: kill_switch(&self.repository).exists(),
            spend: members.iter().map(|member| member.spend).sum(),
            branch: self.branch(),
            verified_commit: log.merges.last().map(|merge| merge.commit.clone()),
            base: log.base,
            ending: log.ending,
            members,
        })
    }

    async fn status_of(&self, member: &Member, log: &Log) -> Result<MemberStatus> {
        let unmerged: Vec<_> = member.needs.iter().filter(|need| !log.has_merged(need)).cloned().collect();
        let unstarted = MemberStatus {
            name: member.name.clone(),
            state: MemberState::Waiting,
            run: None,
            detail: if unmerged.is_empty() { String::new() } else { format!("for {}", unmerged.join(", ")) },
            attempts: 0,
            cycles: 0,
            last_seen: None,
            spend: Spend::default(),
            merged_commit: log
                .merges
                .iter()
                .find(|merge| merge.member == member.name)
                .map(|merge| merge.commit.clone()),
            punchlist: Vec::new(),
        };
        let run = self.run_named(&member.name)?;
        if run.state().await?.is_none() {
            return Ok(unstarted);
        }
        let (state, status) = run.control().look().await?;
        let waiting = status.waiting.map(|wait| format!("until {}: {}", wait.until, wait.reason));
        let ending = status.ending.filter(|ending| *ending != Ending::Done).map(|ending| ending.to_string());
        Ok(MemberStatus {
            state: match status.state {
                _ if unstarted.merged_commit.is_some() => MemberState::Merged,
                RunState::Done => MemberState::Queued,
                RunState::Running if state.merges > 0 => MemberState::Merging,
                state => MemberState::Run(state),
            },
            run: Some(status.run),
            detail: waiting.or(ending).or(status.doing).unwrap_or_default(),
            attempts: status.items.iter().map(|item| item.attempts).sum(),
            cycles: status.cycles,
            last_seen: Some(status.last_seen),
            spend: status.spend,
            punchlist: status.punchlist,
            ..unstarted
        })
    }
}
