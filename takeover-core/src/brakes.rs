//! Ceilings, and the arithmetic that says when one is reached.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{brief_duration, minutes};
use crate::{Error, Result, State, Timestamp, Usd};

/// A ceiling, or the owner's explicit choice to have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit<T> {
    /// No more than this.
    At(T),
    /// No ceiling.
    Unlimited,
}

impl<T> Limit<T> {
    /// The ceiling, if there is one.
    pub fn get(self) -> Option<T> {
        match self {
            Self::At(ceiling) => Some(ceiling),
            Self::Unlimited => None,
        }
    }
}

impl<T> From<T> for Limit<T> {
    fn from(ceiling: T) -> Self {
        Self::At(ceiling)
    }
}

impl<T: fmt::Display> fmt::Display for Limit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(ceiling) => ceiling.fmt(f),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

/// What a run may never outrun. Money and cycles have no default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ceilings {
    /// Total spend, by every role. It can be passed by one response for each agent that is running at that moment.
    pub usd: Limit<Usd>,
    /// Invocations of the worker on the work itself.
    pub cycles: Limit<u32>,
    /// When to stop. Whatever is running then is ended, and its work is kept.
    pub until: Option<Timestamp>,
    /// Total time under supervision, waits included.
    pub time: Option<Duration>,
    /// Spend in one cycle. Reaching it ends only that cycle.
    pub per_cycle_usd: Option<Usd>,
    /// Spend on one item of a plan. Reaching it blocks only that item. A claim is still reviewed, at whatever cost.
    pub per_item_usd: Option<Usd>,
    /// The longest outage or usage limit to wait out.
    pub wait: Duration,
}

impl Ceilings {
    /// Ceilings on money and cycles, and six hours of patience.
    pub fn new(usd: impl Into<Limit<Usd>>, cycles: impl Into<Limit<u32>>) -> Self {
        Self {
            usd: usd.into(),
            cycles: cycles.into(),
            until: None,
            time: None,
            per_cycle_usd: None,
            per_item_usd: None,
            wait: minutes(360),
        }
    }
}

/// The ceiling that ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Brake {
    /// [`Ceilings::usd`].
    Usd(Usd),
    /// [`Ceilings::cycles`].
    Cycles(u32),
    /// [`Ceilings::until`].
    Until(Timestamp),
    /// [`Ceilings::time`].
    Time(Duration),
    /// A wait of this length is more than [`Ceilings::wait`] allows.
    Wait(Duration),
    /// A subscription has moved on to paid overage.
    Overage,
}

impl fmt::Display for Brake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usd(ceiling) => write!(f, "the ceiling of {ceiling} is reached"),
            Self::Cycles(ceiling) => write!(f, "the ceiling on cycles, {ceiling}, is reached"),
            Self::Until(deadline) => write!(f, "the deadline of {deadline} has passed"),
            Self::Time(ceiling) => write!(f, "the time limit of {} is reached", brief_duration(*ceiling)),
            Self::Wait(wait) => write!(f, "going on would mean a wait of {}", brief_duration(*wait)),
            Self::Overage => f.write_str("the subscription has moved on to paid overage"),
        }
    }
}

impl State {
    /// What the next invocation may spend; `None` is no limit.
    pub(crate) fn budget(&self) -> Result<Option<Usd>> {
        match self.settings.ceilings.usd.get() {
            Some(ceiling) if self.spend.usd >= ceiling => Err(Error::Braked(Brake::Usd(ceiling))),
            ceiling => Ok(ceiling.map(|ceiling| ceiling.less(self.spend.usd))),
        }
    }

    /// What is left of the cap on the item in hand; `None` is no limit.
    pub(crate) fn item_budget(&self) -> Option<Usd> {
        let (cap, task) = (self.charter.plan.as_ref().and(self.settings.ceilings.per_item_usd)?, self.task.as_ref()?);
        Some(
            cap.less(
                self.efforts.get(&task.item).map_or(Usd::ZERO, |effort| effort.spend.less(effort.before_reopening)),
            ),
        )
    }

    /// Fails if another cycle may not begin.
    pub(crate) fn room_for_a_cycle(&self) -> Result<()> {
        self.budget()?;
        match self.settings.ceilings.cycles.get() {
            Some(ceiling) if self.cycles >= ceiling => Err(Error::Braked(Brake::Cycles(ceiling))),
            _ => Ok(()),
        }
    }

    /// The ceiling on time that has passed, if one has.
    pub(crate) fn out_of_time(&self, now: Timestamp) -> Option<Brake> {
        let Ceilings { until, time, .. } = self.settings.ceilings;
        let late = until.filter(|deadline| now >= *deadline).map(Brake::Until);
        late.or(time.filter(|ceiling| self.supervised(now) >= *ceiling).map(Brake::Time))
    }

    /// A warning, not yet given, that 80% of a ceiling is used. `unsettled` is what the agent at work has spent.
    pub(crate) fn nearing(&self, unsettled: Usd, now: Timestamp) -> Option<Brake> {
        let Ceilings { usd, cycles, until, time, .. } = self.settings.ceilings;
        let near = |used: u128, ceiling: u128| used * 5 >= ceiling * 4;
        let since_start = |instant: Timestamp| instant.since(self.started).as_millis();
        let spent = self.spend.usd + unsettled;
        [
            usd.get().filter(|ceiling| near(spent.micros().into(), ceiling.micros().into())).map(Brake::Usd),
            cycles.get().filter(|ceiling| near(self.cycles.into(), (*ceiling).into())).map(Brake::Cycles),
            until.filter(|deadline| near(since_start(now), since_start(*deadline))).map(Brake::Until),
            time.filter(|ceiling| near(self.supervised(now).as_millis(), ceiling.as_millis())).map(Brake::Time),
        ]
        .into_iter()
        .flatten()
        .find(|brake| !self.warned.contains(brake))
    }

    /// When to try again after an outage: at `reset` if that is known, or else after a pause that doubles each time.
    pub(crate) fn retry_at(&self, reset: Option<Timestamp>, now: Timestamp) -> Result<Timestamp, Brake> {
        let (since, tries) = self.outage.map_or((now, 0), |outage| (outage.since, outage.tries));
        let pause = Duration::from_secs(5 << tries.min(7)).min(minutes(10));
        let until = reset.filter(|reset| *reset > now).unwrap_or(now + pause);
        let wait = until.since(since);
        if wait > self.settings.ceilings.wait { Err(Brake::Wait(wait)) } else { Ok(until) }
    }
}
