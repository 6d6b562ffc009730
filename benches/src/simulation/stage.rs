//! What one night's agents, mishaps and owner share.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use takeover_core::{Commit, Host, Repository, Timestamp, Usd};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Night;
use super::ledger::Line;
use super::machine::Machine;

/// The start of 2027.
const EPOCH: i64 = 1_798_761_600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Goal,
    Plan,
    Loop,
    Fleet,
}

pub(super) struct Stage {
    pub(super) seed: u64,
    pub(super) kind: Kind,
    pub(super) machine: Machine,
    /// As the supervisor has it.
    pub(super) host: Host,
    /// As the owner has it, whose line to the ledger never fails.
    pub(super) repository: Repository,
    pub(super) base: Commit,
    /// The supervisor's line to the ledgers, unless they are journals.
    pub(super) line: Option<Line>,
    pub(super) began: Instant,
    pub(super) killed: Notify,
    pub(super) facts: Mutex<Facts>,
}

/// What really happened, whatever the ledgers say.
#[derive(Default)]
pub(super) struct Facts {
    pub(super) night: Night,
    /// How often each thing has been left to chance.
    draws: HashMap<String, u64>,
    pub(super) records: usize,
    /// How far the wall clock has jumped, in seconds.
    pub(super) skew: i64,
    pub(super) billed: Usd,
    /// The files that workers have written, each with a name of its own.
    pub(super) written: Vec<String>,
    /// Each verifier, with each commit that it had nothing blocking against.
    pub(super) passed: HashSet<(String, Commit)>,
    /// When the owner gave a stop that still stands.
    pub(super) stopped_at: Option<Instant>,
    pub(super) is_disk_full: bool,
}

impl Stage {
    pub(super) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }

    /// Each subject has a series of its own, so that what one member draws does not depend on another's pace.
    pub(super) fn chance(&self, subject: &str) -> Rng {
        let (mut facts, mut hasher) = (self.facts(), DefaultHasher::new());
        let draws = facts.draws.entry(subject.into()).or_default();
        *draws += 1;
        (self.seed, subject, *draws).hash(&mut hasher);
        Rng::with_seed(hasher.finish())
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_unix(EPOCH + self.facts().skew).unwrap() + self.began.elapsed()
    }

    pub(super) fn tell(&self, what: impl Into<String>) {
        self.facts().night.story.push(what.into());
    }

    /// Notes the name of a mishap or a failure, without its details.
    pub(super) fn trouble(&self, trouble: &impl std::fmt::Debug) {
        let name = format!("{trouble:?}").chars().take_while(char::is_ascii_alphabetic).collect();
        self.facts().night.troubles.push(name);
    }

    pub(super) fn require(&self, holds: bool, otherwise: impl FnOnce() -> String) {
        if !holds {
            let violation = otherwise();
            self.facts().night.violations.push(violation);
        }
    }

    /// Checks that a stop which stands was given no longer ago than it takes to hear it and `wind_down`.
    pub(super) fn require_no_old_stop(&self, wind_down: Duration, doing: &str) {
        let deaf = self.line.as_ref().map_or(Duration::ZERO, Line::delay);
        let since = self.facts().stopped_at.map_or(Duration::ZERO, |at| at.elapsed());
        self.require(since <= wind_down + deaf, || format!("{doing} {since:?} after a stop"));
    }
}

pub(super) fn cents(cents: u64) -> Usd {
    Usd::from_micros(cents * 10_000)
}
