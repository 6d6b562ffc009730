//! Starts members when they are ready, and says how the fleet ends.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::member::FleetShared;
use super::{Fleet, FleetStatus, Log, Member, kill_switch};
use crate::base::{Error, Result, Stopper, files};
use crate::engine::Builder;
use crate::model::Ending;
use crate::runtime::SharedBudget;

/// How often the kill switch is looked at.
const POLL: Duration = Duration::from_millis(100);

/// The one supervisor of a [`Fleet`]. Dropping it ends every process that it started, and loses nothing.
pub struct FleetSupervisor {
    shared: Arc<FleetShared>,
    _lease: File,
}

impl FleetSupervisor {
    /// Takes up a fleet, new or not.
    ///
    /// `assemble` gives a member's worker and verifiers. It is also told which members' work is already in the tree:
    /// if their gates differ from this one's, add them, so that a merge is held to all.
    pub async fn claim(
        fleet: Fleet,
        assemble: impl Fn(&Member, &[&Member]) -> Result<Builder> + Send + Sync + 'static,
    ) -> Result<Self> {
        Fleet::check_kill_switch(&fleet.repository)?;
        let (lease, log) = (fleet.lease().await?, Log { ending: None, ..fleet.load()? });
        files::remove(&fleet.pause_file())?;
        fleet.stop_flag().lower()?;
        fleet.save(&log)?;
        fleet.repository.register()?;
        let (stop, queue, chores) = Default::default();
        let (assemble, budget, log) = (Box::new(assemble), SharedBudget::new(log.spec.budget), Arc::new(log.into()));
        Ok(Self { shared: Arc::new(FleetShared { fleet, assemble, stop, queue, budget, log, chores }), _lease: lease })
    }

    /// A way to stop it from another task.
    pub fn stopper(&self) -> Stopper {
        self.shared.stop.clone()
    }

    /// Works until every member is merged or can go no further. A member's fault is in the status, and is no error.
    pub async fn run(self) -> Result<FleetStatus> {
        let ending = self.work().await.unwrap_or_else(|error| failed(&error));
        self.shared.update(|log| log.ending = Some(ending)).await?;
        self.shared.fleet.status().await
    }

    async fn work(&self) -> Result<Ending> {
        let shared = &self.shared;
        shared.publish().await?;
        let spec = shared.log().spec;
        self.count_spend().await?;
        let (mut begun, mut tasks, mut endings) = (BTreeSet::new(), JoinSet::new(), Vec::new());
        loop {
            if kill_switch(&shared.fleet.repository).exists() || shared.fleet.stop_flag().is_raised() {
                shared.stop.stop();
            }
            let mut ready = self.ready(&begun);
            while let Some(member) = ready.pop_front().filter(|_| tasks.len() < spec.jobs && shared.may_go_on()) {
                begun.insert(member.name.clone());
                let shared = shared.clone();
                tasks.spawn(async move { shared.see_through(&member).await.map_err(|error| (member.name, error)) });
            }
            shared.budget.share_among(tasks.len());
            match tokio::time::timeout(POLL, tasks.join_next()).await {
                Ok(None) => return Ok(self.ending(endings)),
                Ok(Some(Ok(Ok(ending)))) => endings.push(ending),
                Ok(Some(Ok(Err((name, error))))) => {
                    endings.push(failed(&Error::fault(format!("{name}: {error}"), error.remedy().unwrap_or_default())))
                }
                Ok(Some(Err(panic))) => endings.push(failed(&Error::fault(panic, "Resume the fleet."))),
                Err(_) => {}
            }
        }
    }

    /// What a dead supervisor left in flight is booked first, or it could be spent twice.
    async fn count_spend(&self) -> Result<()> {
        let shared = &self.shared;
        for member in &shared.log().spec.members {
            match shared.fleet.run_named(&member.name)?.state().await? {
                Some(state) if state.in_flight.is_some() => {
                    shared.take_up(member, &state.base).await?.recover().await?
                }
                state => state.iter().for_each(|state| shared.budget.report(&state.run, state.spend)),
            }
        }
        Ok(())
    }

    fn ready(&self, begun: &BTreeSet<String>) -> VecDeque<Member> {
        let log = self.shared.log.lock();
        let is_ready = |member: &&Member| {
            !begun.contains(&member.name)
                && !log.has_merged(&member.name)
                && member.needs.iter().all(|need| log.has_merged(need))
        };
        log.spec.members.iter().filter(is_ready).take(log.spec.jobs).cloned().collect()
    }

    /// The owner's own word, or else the gravest of the members' endings.
    fn ending(&self, members: Vec<Ending>) -> Ending {
        let gravity = |ending: &Ending| match ending {
            Ending::Failed { .. } => 4,
            Ending::Braked { .. } => 3,
            Ending::NeedsOwner => 2,
            Ending::Done => 0,
            _ => 1,
        };
        let log = self.shared.log();
        match () {
            () if log.spec.members.iter().all(|member| log.has_merged(&member.name)) => Ending::Done,
            () if self.shared.stop.is_stopped() => Ending::Stopped,
            () if self.shared.fleet.pause_file().exists() => Ending::Paused,
            () => members.into_iter().filter(|it| *it != Ending::Done).max_by_key(gravity).unwrap_or(Ending::Stopped),
        }
    }
}

fn failed(error: &Error) -> Ending {
    Ending::Failed { problem: error.to_string(), remedy: error.remedy().unwrap_or_default().into() }
}
