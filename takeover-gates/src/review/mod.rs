//! An independent review: a red cell tries to refute the change, and a judge rules on it.

mod brief;
mod conventions;
mod judge;
mod red_cell;

use std::sync::Arc;

use brief::Brief;
use conventions::Conventions;
pub(crate) use judge::PROMPT as JUDGE;
use parking_lot::Mutex;
use red_cell::Attack;
pub(crate) use red_cell::PROMPT as RED_CELL;
use takeover_core::{
    Change, Commit, Context, Finding, ItemStatus, Occasion, Result, Stage, Verdict, Verifier, Weight, async_trait,
};

use crate::probes::Probes;

/// When the reviewers are paid. It is never while a gate is red, other than to hear a proposal to replan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// On every claim of done.
    #[default]
    EveryClaim,
    /// Also after every cycle of unfinished work that changed something.
    EveryChange,
    /// In a plan, at the end, for the whole run's change; earlier only if a suspect finding needs a judge.
    LastClaim,
}

/// A red cell and a judge, each in a fresh conversation on a scratch checkout. Neither sees the worker's account.
///
/// The judge always runs. It is the only model that can excuse a suspect finding, by number and with a reason, and the
/// red cell's findings stand until it does the same for each of them.
#[derive(Debug, Default)]
pub struct Review {
    when: When,
    memory: Mutex<Memory>,
    conventions: Conventions,
}

#[derive(Debug, Default)]
struct Memory {
    /// An attack that has been paid for, and that no judge has yet heard.
    unheard: Option<((Commit, Commit), Attack)>,
    last_reviewed: Option<Commit>,
}

impl Review {
    /// A review on the given occasions.
    pub fn new(when: When) -> Self {
        Self { when, ..Self::default() }
    }

    /// A plan with a blocked item is never examined as a whole, so the last item that can be worked stands for that.
    fn covers_the_plan(&self, change: &Change) -> bool {
        change.plan.as_ref().is_some_and(|plan| {
            let stays_unfinished =
                plan.items.iter().any(|it| it.number != plan.current && it.status != ItemStatus::Done);
            plan.is_whole
                || (self.when == When::LastClaim
                    && change.occasion == Occasion::Claim
                    && plan.is_last
                    && stays_unfinished)
        })
    }

    async fn review(&self, brief: &Brief<'_>) -> Result<Verdict> {
        let change = brief.change;
        if change.occasion == Occasion::Proposal {
            return judge::rule(brief, &Attack::default(), &self.conventions).await;
        }
        let subject = (brief.base.clone(), change.candidate.clone());
        let unheard = self.memory.lock().unheard.clone().filter(|(earlier, _)| *earlier == subject);
        let attack = match unheard {
            Some((_, attack)) => Some(attack),
            None => red_cell::attack(brief).await?,
        };
        let Some(attack) = attack else {
            return Ok(Verdict::from_iter([Finding::blocking("the red cell gave no valid report")]));
        };
        if change.occasion == Occasion::Simplification {
            return Ok(attack.unjudged());
        }
        self.memory.lock().unheard = Some((subject, attack.clone()));
        let verdict = judge::rule(brief, &attack, &self.conventions).await?;
        *self.memory.lock() = Memory { unheard: None, last_reviewed: Some(change.candidate.clone()) };
        Ok(verdict)
    }
}

#[async_trait]
impl Verifier for Review {
    fn name(&self) -> String {
        "review".into()
    }

    fn stage(&self) -> Stage {
        Stage::Review
    }

    fn fingerprint(&self) -> Option<String> {
        Some(format!("{:?}", self.when))
    }

    fn companions(&self) -> Vec<Arc<dyn Verifier>> {
        vec![Arc::new(Probes)]
    }

    fn is_due(&self, change: &Change) -> bool {
        let has_suspects = change.findings.iter().any(|it| it.weight == Weight::Suspect && !it.is_the_owners);
        match (change.occasion, self.when) {
            // Items that were each reviewed leave only the criteria, and what was added since, to be judged.
            (Occasion::Claim, _) if change.plan.as_ref().is_some_and(|plan| plan.is_whole) => {
                let unreviewed = if self.when == When::LastClaim { change.start() } else { &change.base };
                has_suspects || !change.criteria.is_empty() || *unreviewed != change.candidate
            }
            (Occasion::Claim, When::LastClaim) => has_suspects || change.plan.is_none() || self.covers_the_plan(change),
            // No judge hears a simplifying pass, so nothing could save one that is already suspect.
            (Occasion::Simplification, _) => !has_suspects,
            (Occasion::Merge, _) => has_suspects,
            (Occasion::Claim | Occasion::Proposal, _) => true,
            (Occasion::Progress, When::EveryChange) => {
                change.candidate != change.base && self.memory.lock().last_reviewed.as_ref() != Some(&change.candidate)
            }
            _ => false,
        }
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        self.review(&Brief::new(change, context, self.covers_the_plan(change)).await?).await
    }
}
