//! The part of the fold that reopens finished work, and remembers its pull request.

use super::{CycleResult, State, Task, Unpaid};
use serde::{Deserialize, Serialize};

use crate::model::{
    Commit, Delivery, Ending, Excuse, Feedback, Finding, Following, ItemStatus, Proof, PullRequest, PullState, Revision,
};

const WIPED: &str = "wiped-";

/// A revision, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revised {
    /// What was asked.
    pub revision: Revision,
    /// The work that it began from, before any merge.
    pub(crate) reopened: Commit,
    /// What that built on.
    pub(crate) base: Commit,
    /// What the worker says that it did, once that is accepted.
    pub account: Option<String>,
    /// It was accepted with a change to the work.
    pub has_changed: bool,
    /// The work, if a judge found that it does what was asked.
    #[serde(default)]
    judged: Option<Commit>,
    /// `None` once a reloaded plan has taken its place.
    pub(super) item: Option<u32>,
}

impl Revised {
    /// How a key begins that says that others have taken this work out of the pull request. It ends with their commit.
    pub(crate) fn wiping_of(work: &Commit) -> String {
        format!("{WIPED}{work}-")
    }

    pub(crate) fn is_a_wiping_by(key: &str, head: &Commit) -> bool {
        key.starts_with(WIPED) && key.ends_with(head.as_str())
    }

    /// Tests and probes are held against the run's base, so they cannot tell a revision from the work before it.
    pub(super) fn proof(&self, handled: &[String]) -> Proof {
        let stands = |work: &Commit| !handled.iter().any(|key| key.starts_with(&Self::wiping_of(work)));
        if self.judged.as_ref().is_some_and(stands) { Proof::Judged } else { Proof::None }
    }
}

impl State {
    /// Whether all of its work is verified, although its pull request may still be followed.
    pub fn is_finished(&self) -> bool {
        self.ending == Some(Ending::Done) || self.natural_ending() == Some(Ending::Done)
    }

    /// Whether all that the owner asked for is verified, although a revision for others may be unfinished.
    pub fn has_met_its_orders(&self) -> bool {
        let is_for_others = |it: &Revision| it.order.is_empty() && (it.merged.is_some() || !it.feedback.is_empty());
        self.is_finished() || self.revision_in_hand().is_some_and(is_for_others) && !self.has_unheard_word()
    }

    /// The tests that prove its criteria.
    pub fn proving_tests(&self) -> Vec<String> {
        self.criteria().into_iter().filter(|it| it.proof == Proof::Test).flat_map(|it| it.evidence).collect()
    }

    /// Whether its pull request was merged without the work, and nothing has been done about that.
    pub(crate) fn was_merged_amiss(&self) -> bool {
        let pull = self.pull_request.as_ref().filter(|_| !self.is_accepted);
        pull.is_some_and(|pull| pull.lacks_work && self.verified_work() == Some(&pull.work))
    }

    /// How its pull request was followed, if that ended without bringing the work that it had, and the work still waits.
    pub fn unfinished_following(&self) -> Option<Following> {
        let pull = self.pull_request.as_ref().filter(|_| !self.is_accepted && self.is_finished())?;
        self.was_following.filter(|_| self.verified_work() == Some(&pull.work) && !pull.has_delivered(&pull.work))
    }

    /// Whether `pull` was merged before the run was done, so that the rest gets a pull request of its own.
    pub fn has_only_a_part_in(&self, pull: &PullRequest) -> bool {
        let is_whole = self.is_finished() && self.verified_work() == Some(&pull.work);
        pull.state == PullState::Merged && self.revisions.is_empty() && !is_whole
    }

    pub(crate) fn has_unsaved_work(&self) -> bool {
        self.in_flight.is_some() || self.task.as_ref().is_some_and(|task| task.unsaved)
    }

    /// Whether the owner has said something that no worker has seen through.
    pub fn has_unheard_word(&self) -> bool {
        self.owner_spoke.is_some()
    }

    /// What the owner has asked for in revisions, oldest first.
    pub fn ordered_revisions(&self) -> impl Iterator<Item = &str> {
        self.revisions.iter().map(|it| it.revision.order.as_str()).filter(|order| !order.is_empty())
    }

    /// All that others have reported, and that a worker was given.
    pub fn feedback(&self) -> impl Iterator<Item = &Feedback> {
        self.revisions.iter().flat_map(|it| &it.revision.feedback)
    }

    /// The revision that this item stands for, if it does.
    pub fn revision_of(&self, item: u32) -> Option<&Revision> {
        self.revisions.iter().find(|it| it.item == Some(item)).map(|it| &it.revision)
    }

    pub(crate) fn revision_in_hand(&self) -> Option<&Revision> {
        self.revision_of(self.task.as_ref()?.item)
    }

    /// Whether a revision has taken in this commit of others.
    pub fn has_taken_in(&self, head: &Commit) -> bool {
        self.revisions.iter().any(|it| it.revision.theirs.as_ref() == Some(head))
    }

    /// The work before and after each merge of what others pushed to it.
    pub(crate) fn others_pushes(&self) -> Vec<(&Commit, &Commit)> {
        let pushes = self.revisions.iter().filter(|it| it.revision.theirs.is_some());
        pushes.filter_map(|it| Some((&it.reopened, &it.revision.merged.as_ref()?.head))).collect()
    }

    /// What it built on before each revision that changed its base, and its work there.
    pub(crate) fn former_bases(&self) -> Vec<(&Commit, &Commit)> {
        let has_moved = |it: &&Revised| it.revision.merged.as_ref().is_some_and(|merged| merged.upstream != it.base);
        self.revisions.iter().filter(has_moved).map(|it| (&it.base, &it.reopened)).collect()
    }

    /// What others have reported of the item in hand.
    pub(crate) fn quotes(&self) -> Vec<String> {
        self.revision_in_hand().iter().flat_map(|it| &it.feedback).map(|it| it.quote.clone()).collect()
    }

    /// The goal, with the items that were done for it.
    pub(crate) fn whole_task(&self) -> String {
        let worked =
            self.plan_items().filter(|item| self.charter.plan.is_some() && self.efforts.contains_key(&item.number));
        worked.fold(self.charter.goal.clone(), |all, item| format!("{all}\n- {}", item.text))
    }

    /// The owner's excuses, and for a revision, those that the work was accepted with.
    pub(crate) fn standing_excuses(&self) -> Vec<Excuse> {
        let earlier = self.proofs.excused.iter().filter(|_| self.revision_in_hand().is_some());
        self.owners_excuses.iter().chain(earlier).cloned().collect()
    }

    pub(super) fn begin_revision(&mut self, revision: Revision, id: u64) {
        let (item, mut conflicts) = (self.add_item(revision.title(), String::new()), Vec::new());
        let (reopened, former_base) = (self.tip.clone(), self.base.clone());
        if let Some(merged) = revision.merged.clone() {
            (self.base, self.tip, conflicts) = (merged.upstream, merged.head, merged.conflicts);
        }
        let (base, head, is_clean) = (self.base.clone(), self.tip.clone(), conflicts.is_empty());
        self.task = Some(Task::reopening(id, item, base, [reopened.clone(), head], conflicts));
        if revision.is_only_a_merge() && is_clean {
            self.begin_unpaid(Unpaid::Merge);
        }
        self.orders.extend(Some(revision.order.clone()).filter(|order| !order.is_empty()));
        self.revisions.push(Revised {
            revision,
            reopened,
            base: former_base,
            account: None,
            has_changed: false,
            judged: None,
            item: Some(item),
        });
    }

    /// Takes in a turn that was accepted.
    pub(super) fn keep_acceptance(&mut self, turn: &CycleResult, task: &Task) {
        if let Some(assessment) = &turn.assessment {
            let is_new = |it: &&Finding| self.proofs.excused.iter().all(|known| known.finding != it.id);
            let excuses = assessment.findings().filter(is_new).filter_map(|it| assessment.excuse(it));
            let excuses: Vec<_> =
                excuses.map(|it| Excuse::new(&it.finding, format!("Excused earlier: {}", it.reason))).collect();
            self.proofs.excused.extend(excuses.into_iter().filter(|_| self.charter.loop_kind.is_none()));
        }
        // A claim that the owner has excused is accepted in a turn of its own.
        let claim = self.last_turn.as_ref().filter(|it| turn.unpaid == Some(Unpaid::Excused) && it.item == turn.item);
        for it in self.revisions.iter_mut().filter(|it| it.item == Some(turn.item)) {
            it.account = Some(claim.unwrap_or(turn).report.iter().map(|report| report.summary.as_str()).collect());
            it.judged =
                turn.assessment.iter().any(|it| !it.evidence().judgements.is_empty()).then(|| task.head.clone());
            it.has_changed = task.merge.as_ref() != Some(&task.head);
        }
    }

    pub(super) fn hear(&mut self, news: Delivery) {
        match news {
            Delivery::Wanted(following) => self.following = Some(following),
            Delivery::Handled { key } => self.handled.push(key),
            Delivery::Accepted => {
                self.is_accepted = true;
                self.drop_questions_about_delivery();
            }
            Delivery::Opened(pull) | Delivery::Seen(pull) => {
                let is_over = pull.state != PullState::Open && !self.has_only_a_part_in(&pull);
                self.was_following = self.following.take_if(|_| is_over).or(self.was_following);
                let follows_another = self.pull_request.as_ref().is_some_and(|known| known.url != pull.url);
                self.is_accepted &= !follows_another;
                if follows_another || self.verified_work().is_some_and(|work| pull.has_delivered(work)) {
                    self.drop_questions_about_delivery();
                }
                self.pull_request = Some(pull);
                // With no work left, it can only have been the forge that was out of reach.
                if self.items.iter().all(|item| item.status == ItemStatus::Done) {
                    (self.outage, self.waiting) = (None, None);
                }
            }
        }
    }
}
