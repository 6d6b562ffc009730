//! Ceilings, and the arithmetic that says when one is reached.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{brief_duration, minutes};
use crate::{Error, Result, Spend, State, Timestamp, Usd};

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
    /// Total tokens, by every role. It is the ceiling for agents whose price is not known.
    #[serde(default)]
    pub tokens: Option<u64>,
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
            tokens: None,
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
    /// [`Ceilings::tokens`].
    Tokens(u64),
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
            Self::Tokens(ceiling) => write!(f, "the ceiling of {ceiling} tokens is reached"),
            Self::Until(deadline) => write!(f, "the deadline of {deadline} has passed"),
            Self::Time(ceiling) => write!(f, "the time limit of {} is reached", brief_duration(*ceiling)),
            Self::Wait(wait) => write!(f, "going on would mean a wait of {}", brief_duration(*wait)),
            Self::Overage => f.write_str("the subscription has moved on to paid overage"),
        }
    }
}

/// What may be spent. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// Money.
    pub usd: Option<Usd>,
    /// Tokens.
    pub tokens: Option<u64>,
}

impl Budget {
    /// Whether `spend` uses it up.
    pub fn is_reached_by(self, spend: Spend) -> bool {
        self.left_after(spend).is_err()
    }

    pub(crate) fn left_after(self, spend: Spend) -> Result<Self, Brake> {
        match (self.usd, self.tokens) {
            (Some(ceiling), _) if spend.usd >= ceiling => Err(Brake::Usd(ceiling)),
            (_, Some(ceiling)) if spend.tokens >= ceiling => Err(Brake::Tokens(ceiling)),
            (usd, tokens) => {
                Ok(Self { usd: usd.map(|usd| usd.less(spend.usd)), tokens: tokens.map(|tokens| tokens - spend.tokens) })
            }
        }
    }

    /// The lesser of the two, in each unit.
    pub(crate) fn within(self, other: Self) -> Self {
        Self {
            usd: self.usd.into_iter().chain(other.usd).min(),
            tokens: self.tokens.into_iter().chain(other.tokens).min(),
        }
    }

    /// The same as an amount that has been spent.
    pub(crate) fn in_full(self) -> Spend {
        Spend::estimated(self.usd.unwrap_or_default()).with_tokens(self.tokens.unwrap_or_default())
    }
}

impl State {
    /// What the next invocation may spend.
    pub(crate) fn budget(&self) -> Result<Budget> {
        let Ceilings { usd, tokens, .. } = self.settings.ceilings;
        Budget { usd: usd.get(), tokens }.left_after(self.spend).map_err(Error::Braked)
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
    pub(crate) fn nearing(&self, unsettled: Spend, now: Timestamp) -> Option<Brake> {
        let Ceilings { usd, cycles, tokens, until, time, .. } = self.settings.ceilings;
        let near = |used: u128, ceiling: u128| used * 5 >= ceiling * 4;
        let since_start = |instant: Timestamp| instant.since(self.started).as_millis();
        let spent: Spend = [self.spend, unsettled].into_iter().sum();
        [
            usd.get().filter(|ceiling| near(spent.usd.micros().into(), ceiling.micros().into())).map(Brake::Usd),
            tokens.filter(|ceiling| near(spent.tokens.into(), (*ceiling).into())).map(Brake::Tokens),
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
