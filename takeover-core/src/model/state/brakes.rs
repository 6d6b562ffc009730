//! The arithmetic that says when a ceiling is reached, and how long to wait.

use std::time::Duration;

use super::State;
use crate::base::{Brake, Error, Result, Spend, Timestamp, Usd, minutes};
use crate::model::{Budget, Ceilings, Ending, Failure};

/// A program that keeps dying will not be cured by waiting.
const CRASHES_TOLERATED: u32 = 3;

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

    /// Whether only its driver, or its driver's ceiling, keeps it from going on: the owner has not halted it, and it has
    /// neither reached a ceiling of its own nor an unanswered question in its way.
    pub fn awaits_its_driver(&self) -> bool {
        self.halt.is_none()
            && match &self.ending {
                None | Some(Ending::Stopped) => true,
                Some(Ending::Braked { brake: Brake::Usd(_) }) => self.budget().is_ok(),
                Some(Ending::NeedsOwner) if self.is_finished() => self.following.is_some() && self.has_unheard_word(),
                Some(Ending::NeedsOwner) => self.natural_ending().is_none(),
                Some(_) => false,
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
        let near = Brake::is_near;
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

    /// Whether the task in hand is waiting for its worker. A simplifying pass that cannot be paid for is not.
    pub(crate) fn needs_an_invocation(&self) -> bool {
        let is_unaffordable =
            self.item_budget() == Some(Usd::ZERO) || (self.is_simplifying() && self.budget().is_err());
        self.turn.is_none() && !is_unaffordable
    }

    /// What keeps the run from going straight on after a failure, if anything.
    pub(crate) fn setback(&self, failure: &Failure) -> Option<Error> {
        match failure {
            Failure::Refused { .. } if self.turn.is_none() => {
                Some(Error::fault(failure, "Reword the goal in a new run, or resume with another model."))
            }
            Failure::OutOfBudget
            | Failure::TimedOut { .. }
            | Failure::ConversationLost
            | Failure::ContextOverflow
            | Failure::Rejected { .. }
            | Failure::Filtered { .. }
            | Failure::Refused { .. } => None,
            Failure::Cancelled => Some(Error::Stopped),
            Failure::Crashed { .. } if self.crashes >= CRASHES_TOLERATED => Some(Error::fault(
                failure,
                "See the stderr.log of the latest cycle, and check that the agent runs by hand.",
            )),
            Failure::Suspended | Failure::Unreachable { .. } | Failure::Crashed { .. } => {
                Some(Error::could_not_run(failure))
            }
            Failure::UsageLimit { resets_at } => {
                Some(Error::CouldNotRun { reason: failure.to_string(), until: *resets_at })
            }
            Failure::Overage => Some(Error::Braked(Brake::Overage)),
            Failure::Fatal { problem, remedy } => Some(Error::fault(problem, remedy)),
        }
    }
}
