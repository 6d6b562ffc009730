//! An independent review: a red cell tries to refute the change, and a judge rules on it.

mod brief;
mod conventions;
mod judge;
mod red_cell;

use parking_lot::Mutex;

use takeover_core::{
    Change, Commit, Context, Finding, Occasion, Result, Stage, Verdict, Verifier, Weight, async_trait,
};

use brief::Brief;
use conventions::Conventions;
use red_cell::Attack;

pub(crate) use judge::PROMPT as JUDGE;
pub(crate) use red_cell::PROMPT as RED_CELL;

/// When the reviewers are paid. It is never while a gate is red, other than to hear a proposal to replan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// On every claim of done.
    #[default]
    EveryClaim,
    /// Also after every cycle of unfinished work that changed something.
    EveryChange,
    /// In a plan, on the last item, for the whole run's change; earlier only if a suspect finding needs a judge.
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

    fn is_due(&self, change: &Change) -> bool {
        let has_suspects = change.findings.iter().any(|finding| finding.weight == Weight::Suspect);
        match (change.occasion, self.when) {
            (Occasion::Claim, When::LastClaim) => has_suspects || change.plan.as_ref().is_none_or(|plan| plan.is_last),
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
        let covers_the_plan = self.when == When::LastClaim && change.occasion == Occasion::Claim;
        self.review(&Brief::new(change, context, covers_the_plan).await?).await
    }
}
