//! The part of the fold that moves items along.

use std::collections::BTreeMap;

use super::{Phase, Task, Unpaid};
use crate::base::text;
use crate::model::{Conclusion, Ending, Fire, Followed, Item, ItemStatus, LoopKind, Next, PlanFile, Replanned, State};

/// So many suggest that the trouble is not with the items.
const BLOCKS_THAT_END_A_RUN: u32 = 3;
/// A loop's task list is in every one of its orders.
const TASKS_CARRIED: usize = 100;
/// While no work waits to be accepted.
const MERGES_KEPT: usize = 10;
const MERGE: &str = "Keep this run's work, and make it pass together with the rest of the fleet's";

const CLOSING: &str = "Make the plan as a whole pass its last checks";

impl State {
    /// The items that the owner or the judge wrote.
    pub(crate) fn plan_items(&self) -> impl Iterator<Item = &Item> {
        let is_ours = |number| Some(number) == self.closing || self.revision_of(number).is_some();
        self.items.iter().filter(move |item| !is_ours(item.number) && item.text != MERGE)
    }

    /// Whether all of a plan's own items are done, although the whole may not have passed its last checks.
    pub fn has_done_its_items(&self) -> bool {
        self.plan_items().all(|item| item.status == ItemStatus::Done)
    }

    /// Whether every item of a plan is done, and the whole has yet to be verified.
    pub(crate) fn needs_closing(&self) -> bool {
        let is_idle = self.task.is_none() && self.to_simplify.is_none();
        let is_due = self.charter.plan.is_some() && self.closing.is_none() && self.merges == 0;
        is_due && is_idle && self.items.iter().all(|item| item.status == ItemStatus::Done)
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.task.as_ref().is_some_and(|task| Some(task.item) == self.closing)
    }

    pub(super) fn add_item(&mut self, text: &str, detail: String) -> u32 {
        let number = self.items.iter().map(|item| item.number).max().unwrap_or_default() + 1;
        self.items.push(Item { number, text: text.into(), detail, status: ItemStatus::Open, needs: Vec::new() });
        self.efforts.entry(number).or_default();
        number
    }

    /// The whole plan becomes one more item, which a worker is given only if the verifiers refuse it.
    pub(super) fn begin_closing(&mut self, id: u64) {
        let (item, at) = (self.add_item(CLOSING, String::new()), || self.tip.clone());
        self.task = Some(Task { id, item, base: at(), head: at(), judged: at(), ..Task::default() });
        self.closing = Some(item);
        self.begin_unpaid(Unpaid::Closing);
    }

    fn workable(&self) -> impl Iterator<Item = &Item> {
        let is_met = |need: &u32| self.items.iter().all(|item| item.number != *need || item.status == ItemStatus::Done);
        self.items.iter().filter(move |item| item.status == ItemStatus::Open && item.needs.iter().all(is_met))
    }

    /// The first open item that waits for no other.
    pub(crate) fn next_item(&self) -> Option<u32> {
        self.workable().next().map(|item| item.number)
    }

    /// Whether finishing the item in hand would leave nothing to work on.
    pub(crate) fn is_on_last_item(&self) -> bool {
        let current = self.task.as_ref().map(|task| task.item);
        let waits_on_it = |item: &Item| {
            item.status == ItemStatus::Open && current.is_some_and(|current| item.needs.contains(&current))
        };
        self.workable().all(|item| Some(item.number) == current) && !self.items.iter().any(waits_on_it)
    }

    /// The ending that the run has come to by running out of work.
    pub(crate) fn natural_ending(&self) -> Option<Ending> {
        if self.to_simplify.is_some() || self.is_simplifying() || self.needs_closing() {
            return None;
        }
        match self.items.iter().all(|item| item.status == ItemStatus::Done) {
            true => Some(Ending::Done),
            false if self.charter.loop_kind.is_some() => self.fire.is_none().then_some(Ending::Resting),
            false => (self.next_item().is_none() || self.blocks_in_a_row >= BLOCKS_THAT_END_A_RUN)
                .then_some(Ending::NeedsOwner),
        }
    }

    pub(crate) fn is_simplifying(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.phase == Phase::Simplify)
    }

    pub(super) fn conclude(&mut self, Conclusion { next, referrals, simplify }: Conclusion) {
        let (is_an_item, is_closing) = (self.plan_in_hand().is_some(), self.is_closing());
        let Some(mut task) = self.task.take() else { return };
        let (item, turn) = (task.item, self.turn.take());
        turn.iter().for_each(|turn| self.keep_proofs(turn, matches!(next, Next::Accept { .. }), is_an_item));
        turn.iter().filter(|_| matches!(next, Next::Accept { .. })).for_each(|turn| self.keep_acceptance(turn, &task));
        (self.last_turn, self.outage) = (turn, None);
        self.last_turn.iter().for_each(|turn| task.count(turn));
        if self.fire.take().is_some() {
            task.conversation = None;
            if let Some(tasks) = self.last_turn.as_ref().and_then(|turn| turn.loop_report.as_ref()?.tasks.as_ref()) {
                self.tasks = tasks.iter().take(TASKS_CARRIED).map(|task| text::one_line(task, 1000)).collect();
            }
        }
        let holds_up = (!matches!(next, Next::Replan { .. })).then_some(item);
        match next {
            Next::Continue => self.task = Some(task),
            Next::ChangeTack => {
                task.streaks.changed_tack = true;
                self.task = Some(Task { conversation: None, ..task });
            }
            Next::Park => {
                self.task = Some(task);
                self.mark(item, ItemStatus::Blocked);
            }
            Next::Accept { commit, .. } if self.charter.loop_kind == Some(LoopKind::Duty) => {
                self.drop_questions_about(item);
                (task.merges, task.was_rewound) = Default::default();
                self.task = Some(Task { base: commit.clone(), has_work: false, streaks: Default::default(), ..task });
                self.verified_commit = Some(commit);
            }
            Next::Accept { commit, .. } => {
                self.mark(item, ItemStatus::Done);
                self.drop_questions_about(item);
                // A plan that came with every box ticked has no work of the run's.
                let has_work = !is_closing || self.verified_commit.is_some() || commit != task.base;
                (self.tip, self.verified_commit) = (commit.clone(), has_work.then_some(commit));
                (self.to_simplify, self.blocks_in_a_row) = (simplify.then_some(item), 0);
            }
            Next::Block { tip } => {
                self.mark(item, ItemStatus::Blocked);
                (self.tip, self.blocks_in_a_row) = (tip, self.blocks_in_a_row + 1);
            }
            Next::Replan { tip, items } => {
                self.efforts.entry(item).or_default().replans += 1;
                (self.tip, self.items) = (tip, items);
            }
            Next::Discard => {}
        }
        let reason = if holds_up.is_some() {
            "The work cannot go on without the owner."
        } else {
            "It changes what the plan delivers."
        };
        referrals.into_iter().for_each(|referral| self.park(referral, reason.into(), holds_up, false));
    }

    pub(super) fn begin_fire(&mut self, fire: Fire) {
        if let (Some(prompt), Some(item)) = (&fire.prompt, self.items.first_mut()) {
            (self.charter.goal, item.text) = (prompt.clone(), prompt.clone());
        }
        (self.fires, self.fire) = (fire.number, Some(fire));
    }

    /// The task gets a new id, so that its work copy is made again.
    pub(super) fn follow(&mut self, Followed { upstream, base, head, conflicts }: Followed, id: u64) {
        let mut task = self.task.take().unwrap_or(Task { item: 1, ..Task::default() });
        if !task.has_work {
            task.merges.drain(..task.merges.len().saturating_sub(MERGES_KEPT));
            task.was_rewound = false;
        }
        let own = std::mem::replace(&mut self.tip, head.clone());
        self.base = upstream;
        self.task = Some(Task { id, has_work: base != head, base, ..task }.on([own, head], conflicts));
    }

    /// The merge becomes one more item. If it is clean, it goes straight to the verifiers.
    pub(super) fn begin_merge(&mut self, Followed { upstream, base, head, conflicts }: Followed, id: u64) {
        let item = self.add_item(MERGE, format!("That work was: {}", self.whole_task()));
        self.merges += 1;
        let own = std::mem::replace(&mut self.tip, head.clone());
        (self.base, self.turn) = (upstream, None);
        let is_clean = conflicts.is_empty();
        self.task = Some(Task::reopening(id, item, base, [own, head], conflicts));
        if is_clean {
            self.begin_unpaid(Unpaid::Merge);
        }
    }

    /// The plan that the item in hand is from, if it is from one.
    pub(crate) fn plan_in_hand(&self) -> Option<&PlanFile> {
        self.charter.plan.as_ref().filter(|_| self.keeps_snapshots_off_the_tip() && !self.is_closing())
    }

    /// The numbers of the items that the run has taken in hand.
    pub(crate) fn worked_items(&self) -> Vec<u32> {
        self.efforts.keys().copied().collect()
    }

    /// The item in hand goes on only if it is still there, and still says the same.
    pub(super) fn take_in(&mut self, Replanned { tip, items, renumbered, owners_plan }: Replanned) {
        let numbers: BTreeMap<_, _> =
            renumbered.into_iter().filter(|(was, _)| self.plan_items().any(|it| it.number == *was)).collect();
        self.renumber_proofs(|number| numbers.get(&number).copied());
        self.revisions.iter_mut().for_each(|it| it.item = None);
        let now = |number: u32| items.iter().find(|item| Some(&item.number) == numbers.get(&number));
        let is_unchanged = self.current_item().is_some_and(|was| {
            now(was.number).is_some_and(|is| (is.in_full(), is.status) == (was.in_full(), was.status))
        });
        match &mut self.task {
            Some(task) if is_unchanged => task.item = numbers.get(&task.item).copied().unwrap_or(task.item),
            _ => (self.task, self.turn) = (None, None),
        }
        self.turn.iter_mut().for_each(|turn| turn.item = numbers.get(&turn.item).copied().unwrap_or(turn.item));
        let reopened =
            self.items.iter().filter(|was| was.status == ItemStatus::Blocked).filter_map(|was| now(was.number));
        let reopened: Vec<_> = reopened.filter(|is| is.status != ItemStatus::Blocked).map(|is| is.number).collect();
        for parked in &mut self.punchlist {
            parked.is_moot |= parked.item.is_some_and(|item| now(item).is_none() && parked.lapses_with(item));
            parked.item = parked.item.map(|item| numbers.get(&item).copied().unwrap_or_default());
        }
        self.efforts =
            self.efforts.iter().filter_map(|(number, effort)| Some((*numbers.get(number)?, *effort))).collect();
        self.to_simplify = self.to_simplify.and_then(|number| numbers.get(&number).copied());
        (self.tip, self.items, self.owners_plan, self.closing) = (tip, items, owners_plan, None);
        reopened.into_iter().for_each(|item| self.start_afresh(item));
    }

    pub(super) fn reopen(&mut self, number: u32) {
        if self.items.iter().any(|item| item.number == number && item.status == ItemStatus::Blocked) {
            self.mark(number, ItemStatus::Open);
            self.start_afresh(number);
        }
    }

    fn start_afresh(&mut self, item: u32) {
        let effort = self.efforts.entry(item).or_default();
        (effort.replans, effort.before_reopening, self.blocks_in_a_row) = (0, effort.spend, 0);
        // A question about a finding stays, since only an excuse gets past that.
        self.punchlist
            .iter_mut()
            .for_each(|parked| parked.is_moot |= parked.lapses_with(item) && parked.finding.is_none());
    }

    /// Gives the item in hand its patience back.
    pub(super) fn reopen_task(&mut self) {
        if let Some(task) = &mut self.task {
            task.streaks = Default::default();
            let item = task.item;
            self.reopen(item);
        }
    }

    fn drop_questions_about(&mut self, item: u32) {
        self.punchlist.iter_mut().for_each(|parked| parked.is_moot |= parked.lapses_with(item));
    }

    fn mark(&mut self, number: u32, status: ItemStatus) {
        self.items.iter_mut().filter(|item| item.number == number).for_each(|item| item.status = status);
    }
}
