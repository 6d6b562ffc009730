//! What a run remembers of its verdicts: probes to run again, proofs to show, and claims that lack only an excuse.

use super::{CycleResult, Unpaid};
use serde::{Deserialize, Serialize};

use crate::model::{Assessment, Check, Commit, Criterion, Evidence, Excuse, ItemStatus, Probe, Proof, Stage, State};

/// Each costs a command on later claims.
const PROBES_KEPT: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proofs {
    probes: Vec<KeptProbe>,
    /// Of the accepted work.
    criteria: Vec<Criterion>,
    /// The tests that a plan's accepted items mended.
    pub(super) of_items: Evidence,
    /// The verifiers whose verdict lasts.
    pub(crate) settled: Vec<String>,
    /// For each item, its latest claim, if nothing but suspect findings stood against that.
    pub(super) doubted: Vec<CycleResult>,
    /// The reviews of the claim that is being reconsidered.
    pub(crate) heard: Vec<Check>,
    /// What accepted work was excused for.
    pub(super) excused: Vec<Excuse>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KeptProbe {
    probe: Probe,
    item: u32,
    has_failed: bool,
    /// It proved an item, and is next run when the whole is verified.
    is_put_by: bool,
}

impl State {
    /// What was asked for, with how each is known of the verified work. A plan with no criteria has its items. The
    /// owner's revisions come last.
    pub fn criteria(&self) -> Vec<Criterion> {
        let known = |text: &String| {
            let unproved = Criterion::unproved(text);
            self.proofs.criteria.iter().find(|it| it.text == unproved.text).cloned().unwrap_or(unproved)
        };
        let mut all = match (&self.charter.criteria[..], &self.charter.plan) {
            ([], None) => vec![known(&self.charter.goal)],
            ([], Some(_)) => {
                let worked = self
                    .plan_items()
                    .filter(|it| it.status == ItemStatus::Done && self.efforts.contains_key(&it.number));
                let whole = Some(known(&self.charter.goal)).filter(|it| it.proof != Proof::None);
                whole.into_iter().chain(worked.map(|item| known(&item.in_full()))).collect()
            }
            (criteria, _) => criteria.iter().map(known).collect(),
        };
        all.extend(
            self.revisions
                .iter()
                .filter(|it| !it.revision.order.is_empty())
                .map(|it| Criterion { proof: it.proof(&self.handled), ..Criterion::unproved(&it.revision.order) }),
        );
        all
    }

    /// Those of the item in hand, and of the items that are done.
    pub(crate) fn probes(&self) -> Vec<Probe> {
        let applies = |number: u32| {
            self.task.as_ref().is_some_and(|task| task.item == number)
                || self.items.iter().any(|item| item.number == number && item.status == ItemStatus::Done)
        };
        let is_the_whole =
            self.revision_in_hand().is_some() || self.task.as_ref().is_some_and(|task| self.closing == Some(task.item));
        self.proofs
            .probes
            .iter()
            .filter(|kept| applies(kept.item) && (is_the_whole || kept.has_failed || !kept.is_put_by))
            .map(|kept| kept.probe.clone())
            .collect()
    }

    pub(super) fn remember(&mut self, assessment: &Assessment) {
        let lasting = assessment.checks.iter().filter(|check| check.verdict.is_lasting);
        self.proofs.settled.extend(lasting.map(|check| check.verifier.clone()));
        let (item, kept) = (self.task.as_ref().map_or(0, |task| task.item), &mut self.proofs.probes);
        for probe in assessment.evidence().probes {
            match kept.iter_mut().find(|it| it.probe.command == probe.command && it.probe.has_the_subject_of(&probe)) {
                Some(it) => (it.has_failed, it.probe) = (it.has_failed || !probe.passes, probe),
                None if probe.passes && !probe.proves() => {}
                None => kept.push(KeptProbe { has_failed: !probe.passes, is_put_by: false, probe, item }),
            }
        }
        while kept.len() > PROBES_KEPT {
            kept.remove(kept.iter().position(|it| !it.has_failed).unwrap_or_default());
        }
    }

    /// Takes in the turn that has just been concluded.
    pub(super) fn keep_proofs(&mut self, turn: &CycleResult, is_accepted: bool, is_an_item: bool) {
        let proofs = &mut self.proofs;
        proofs.heard.clear();
        proofs.doubted.retain(|earlier| earlier.item != turn.item);
        proofs.doubted.extend((!turn.suspects().is_empty() && !turn.is_simplifying).then(|| turn.clone()));
        let Some(assessment) = turn.assessment.as_ref().filter(|_| is_accepted) else { return };
        // One that fails on accepted work was excused, and no longer proves what it did.
        let was_run = |it: &KeptProbe| it.item == turn.item || assessment.evidence().probes.contains(&it.probe);
        for KeptProbe { probe, .. } in proofs.probes.extract_if(.., |it| !it.probe.passes && was_run(it)) {
            proofs.criteria.retain(|it| it.proof != Proof::Probe || !probe.is_for(&it.text));
        }
        proofs.probes.iter_mut().filter(|it| it.item == turn.item).for_each(|it| it.is_put_by = is_an_item);
        let Evidence { lost, mended, .. } = assessment.evidence();
        for criterion in proofs.criteria.iter_mut().filter(|it| it.proof == Proof::Test) {
            criterion.evidence.retain(|test| !lost.contains(test));
        }
        proofs.criteria.retain(|it| it.proof != Proof::Test || !it.evidence.is_empty());
        proofs.of_items.mended.retain(|test| !lost.contains(test));
        proofs.criteria.retain(|earlier| assessment.criteria.iter().all(|it| it.text != earlier.text));
        proofs.criteria.extend(assessment.criteria.iter().cloned());
        proofs.of_items.mend(mended.into_iter().filter(|_| is_an_item));
    }

    /// A claim for the item that is next, which the owner has since cleared of all that stood against it.
    pub(crate) fn excused_claim(&self) -> Option<(&Commit, &Commit)> {
        let item = self.task.as_ref().map(|task| task.item).or(self.next_item())?;
        let turn = self.proofs.doubted.iter().find(|turn| turn.item == item)?;
        let claimed = &turn.assessment.as_ref()?.commit;
        let is_excused =
            turn.suspects().iter().all(|it| self.owners_excuses.iter().any(|excuse| excuse.finding == it.id));
        // A plan's item that was blocked begins again on the tip, where its work can be put back.
        let is_as_it_was = self.task.as_ref().is_none_or(|task| {
            !task.unsaved && (task.head == *claimed || (self.plan_in_hand().is_some() && task.head == task.base))
        });
        (is_excused && is_as_it_was && self.turn.is_none() && self.owner_spoke.is_none())
            .then_some((&turn.base, claimed))
    }

    pub(super) fn reconsider(&mut self, commit: Commit) {
        let Some(task) = &mut self.task else { return };
        let claim =
            self.proofs.doubted.iter().position(|turn| turn.item == task.item).map(|at| self.proofs.doubted.remove(at));
        let same = claim.and_then(|turn| turn.assessment).filter(|assessment| assessment.commit == commit);
        self.proofs.heard = same.into_iter().flat_map(|it| it.checks).filter(|it| it.stage == Stage::Review).collect();
        (task.has_work, task.head) = (commit != task.base, commit);
        self.begin_unpaid(Unpaid::Excused);
    }

    /// The task in hand goes before the verifiers as it is.
    pub(super) fn begin_unpaid(&mut self, why: Unpaid) {
        self.turn = self.task.as_ref().map(|task| CycleResult {
            cycle: self.cycles,
            item: task.item,
            base: task.base.clone(),
            unpaid: Some(why),
            changed: why == Unpaid::Merge,
            ..CycleResult::default()
        });
    }

    /// Items have new numbers, and some are gone.
    pub(super) fn renumber_proofs(&mut self, number: impl Fn(u32) -> Option<u32>) {
        self.proofs.probes.retain_mut(|kept| number(kept.item).map(|item| kept.item = item).is_some());
        self.proofs.doubted.clear();
    }
}
