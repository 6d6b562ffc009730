//! How each event changes the state. Nothing here touches the world.

use std::time::Duration;

use serde::Deserialize;

use super::{CycleResult, Outage, Phase, Task};
use crate::base::{Error, Format, Result, Spend, Timestamp, Usd};
use crate::model::{
    Claim, Decision, Ending, Event, Excuse, Failure, LoopReport, Record, Referral, Request, Role, Ruling, RunKind,
    Settlement, SimplifyReport, Start, State, VerifierInfo, WorkerReport,
};

impl State {
    /// The state after `records`, which must be a whole ledger.
    pub fn replay(records: &[Record]) -> Result<Self> {
        Self::replay_with(records, |_, _| {})
    }

    /// Like [`replay`](Self::replay), showing `each` every record with the state after it.
    pub fn replay_with(records: &[Record], mut each: impl FnMut(&Record, &Self)) -> Result<Self> {
        let Some((first @ Record { event: Event::Started(start), at, .. }, rest)) = records.split_first() else {
            return Err(Error::usage("the ledger holds no run", "Start one first."));
        };
        records.iter().try_for_each(|record| Format::Journal.check(record.format.into(), &"the run"))?;
        let mut state = Self::new((**start).clone(), *at);
        each(first, &state);
        for record in rest {
            state.apply(record);
            each(record, &state);
        }
        Ok(state)
    }

    fn new(
        Start { run, kind, charter, base, tip, began_on, folder, items, settings, verifiers, tier }: Start,
        at: Timestamp,
    ) -> Self {
        Self {
            kind: kind.unwrap_or_else(|| RunKind::in_format_1(&run)),
            run,
            charter,
            settings,
            verifiers,
            tier,
            owners_plan: tip.clone(),
            tip,
            base,
            folder,
            verified_commit: None,
            items,
            cycles: 0,
            spend: Spend::reported(Usd::ZERO),
            punchlist: Vec::new(),
            decisions: Vec::new(),
            refusals: Vec::new(),
            orders: Vec::new(),
            last_turn: None,
            in_flight: None,
            waiting: None,
            ending: None,
            started: at,
            records: 1,
            invocations: 0,
            tasks: Vec::new(),
            began_on,
            pull_request: None,
            is_accepted: false,
            following: None,
            was_following: None,
            revisions: Vec::new(),
            handled: Vec::new(),
            merges: 0,
            fires: 0,
            fire: None,
            baseline: None,
            task: None,
            efforts: Default::default(),
            to_simplify: None,
            blocks_in_a_row: 0,
            closing: None,
            proofs: Default::default(),
            turn: None,
            halt: None,
            owner_spoke: None,
            owners_excuses: Vec::new(),
            warned: Vec::new(),
            outage: None,
            crashes: 0,
            last_invoked: 0,
            supervised: Duration::ZERO,
            last_seen: at,
        }
    }

    /// Takes in the next record.
    pub fn apply(&mut self, record: &Record) {
        self.records = record.seq + 1;
        self.keep_time(record);
        match record.event.clone() {
            Event::Started(_) | Event::Noted { .. } => {}
            Event::Refused { refusals } => self.refusals.extend(refusals),
            Event::Attached { tier } => self.tier = tier,
            Event::Resumed { tier } => {
                if self.ending.take() == Some(Ending::NeedsOwner) {
                    self.reopen_task();
                    self.blocks_in_a_row = 0;
                }
                (self.tier, self.halt, self.outage, self.crashes) = (tier, None, None, 0);
            }
            Event::Amended { settings, verifiers } => {
                if !VerifierInfo::are_same(&verifiers, &self.verifiers) || settings.project != self.settings.project {
                    (self.baseline, self.proofs.settled) = Default::default();
                    self.turn.iter_mut().for_each(|turn| turn.assessment = None);
                }
                self.refusals.retain(|_| settings.fence == self.settings.fence);
                (self.settings, self.verifiers) = (*settings, verifiers);
            }
            Event::Baselined { took, assessment } => {
                self.remember(&assessment);
                self.baseline = Some((took, assessment));
            }
            Event::Closing => self.begin_closing(record.seq),
            Event::Reconsidered { commit } => self.reconsider(commit),
            Event::Replanned(replanned) => self.take_in(replanned),
            Event::Followed(followed) => self.follow(followed, record.seq),
            Event::Merged(merged) => self.begin_merge(merged, record.seq),
            Event::Revised(revision) => self.begin_revision(revision, record.seq),
            Event::Delivery(news) => self.hear(news),
            Event::Fired(fire) => self.begin_fire(fire),
            Event::Assigned { item, simplify } => {
                let (at, phase) = (|| self.tip.clone(), if simplify { Phase::Simplify } else { Phase::Build });
                self.task =
                    Some(Task { id: record.seq, item, phase, base: at(), head: at(), judged: at(), ..Task::default() });
                self.to_simplify = None;
            }
            Event::Invoked(call) => {
                (self.invocations, self.last_invoked) = (call.number, record.seq);
                self.in_flight = Some(call);
            }
            Event::Settled(settlement) => self.settle(settlement),
            Event::Snapshotted { commit, left_out } => {
                let Some(task) = &mut self.task else { return };
                self.turn.iter_mut().for_each(|turn| turn.changed = commit != task.judged);
                if self.charter.plan.is_none() || task.merge.is_some() {
                    self.tip = commit.clone();
                }
                task.has_work |= commit != task.head;
                (task.head, task.left_out, task.unsaved) = (commit, left_out, false);
            }
            Event::Verified(assessment) => {
                self.remember(&assessment);
                self.turn.iter_mut().for_each(|turn| turn.assessment = Some(assessment.clone()))
            }
            Event::Ruled { question, ruling: Ruling::Park { reason } } => {
                self.park(Referral { question, finding: None }, reason, None, self.task.is_some())
            }
            Event::Ruled { question, ruling: Ruling::Decide { answer, reason } } => {
                self.turn.iter_mut().for_each(|turn| turn.got_answer = true);
                self.decide(Decision { question, answer, reason });
            }
            Event::Concluded(conclusion) => self.conclude(conclusion),
            Event::Waiting(wait) => {
                self.outage.get_or_insert(Outage { since: record.at, tries: 0 }).tries += 1;
                self.waiting = Some(wait);
            }
            Event::Nearing { brake } => self.warned.push(brake),
            Event::Requested { request } => self.request(request, record.seq),
            Event::Ended(ending) => self.ending = Some(ending),
        }
    }

    /// Only the supervisor's own records show that it is present, and that any wait is over.
    fn keep_time(&mut self, record: &Record) {
        match record.event {
            Event::Requested { .. } | Event::Delivery(_) => return,
            Event::Attached { .. } => return self.last_seen = record.at,
            Event::Resumed { .. } => {}
            _ => self.supervised = self.supervised(record.at),
        }
        (self.last_seen, self.waiting) = (record.at, None);
    }

    fn settle(&mut self, Settlement { role, spend, conversation, reply, failure, denials, notices }: Settlement) {
        self.in_flight = None;
        self.spend += spend;
        self.crashes = if matches!(failure, Some(Failure::Crashed { .. })) { self.crashes + 1 } else { 0 };
        if let Some(task) = &self.task {
            let effort = self.efforts.entry(task.item).or_default();
            (effort.spend, effort.tokens) = (effort.spend + spend.usd, effort.tokens.saturating_add(spend.tokens));
        }
        let is_an_item = self.plan_in_hand().is_some();
        let (true, Some(task)) = (role.edits(), &mut self.task) else {
            return self.turn.iter_mut().for_each(|turn| {
                turn.spend += spend;
                turn.notices.extend(notices.iter().cloned());
                let why = failure
                    .as_ref()
                    .filter(|it| it.ends_the_conversation())
                    .map(|it| format!("the {role} gave no reply, as {it}"));
                turn.notices.extend(why.iter().map(|why| format!("In this cycle {why}.")));
                if matches!(role, Role::RedCell | Role::Judge) {
                    turn.barred = why.filter(|_| {
                        failure
                            .as_ref()
                            .is_some_and(|it| it.is_about_the_item() || matches!(it, Failure::Rejected { .. }))
                    });
                }
            });
        };
        if spend.is_something() {
            self.outage = None;
        }
        let was_fresh = task.conversation.is_none();
        task.unsaved = true;
        let goes_on = !failure.as_ref().is_some_and(Failure::ends_the_conversation);
        task.conversation = conversation.or(task.conversation.take()).filter(|_| goes_on);
        let is_simplifying = role == Role::Simplifier;
        let is_turn = match &failure {
            None | Some(Failure::OutOfBudget | Failure::TimedOut { .. } | Failure::Filtered { .. }) => true,
            // It is never tried again, unless it never began.
            Some(Failure::Unreachable { .. } | Failure::UsageLimit { .. }) if !spend.is_something() => false,
            Some(_) if is_simplifying => true,
            // A fresh conversation that went bad did a cycle's work. Were it free, it could repeat without end.
            Some(Failure::ContextOverflow | Failure::Rejected { .. }) => was_fresh && spend.is_something(),
            Some(Failure::Refused { .. }) => is_an_item,
            Some(_) => false,
        };
        let loop_report =
            self.charter.loop_kind.map(|_| reply.iter().flat_map(LoopReport::deserialize).next().unwrap_or_default());
        let report = reply.filter(|_| failure.is_none()).and_then(|reply| match is_simplifying {
            true => serde_json::from_value::<SimplifyReport>(reply).ok().map(WorkerReport::from),
            false => serde_json::from_value(reply).ok(),
        });
        if is_turn || spend.is_something() {
            let why = failure.as_ref().map_or("you gave no valid one".into(), Failure::to_string);
            task.cut_off = report.is_none().then_some(why);
        }
        task.spent_before_cycle = if is_turn { Usd::ZERO } else { task.spent_before_cycle + spend.usd };
        if is_turn && !is_simplifying {
            self.cycles += 1;
            self.owner_spoke = self.owner_spoke.filter(|seq| *seq > self.last_invoked);
            let is_claim = report.as_ref().is_some_and(|report| report.status == Claim::Done);
            self.efforts.entry(task.item).or_default().attempts += u32::from(is_claim);
        }
        if is_turn {
            self.turn = Some(CycleResult {
                cycle: self.cycles,
                item: task.item,
                base: task.base.clone(),
                is_simplifying,
                report,
                loop_report,
                barred: failure.as_ref().filter(|it| it.is_about_the_item()).map(ToString::to_string),
                failure,
                denials,
                notices,
                spend,
                ..CycleResult::default()
            });
        }
    }

    fn request(&mut self, request: Request, seq: u64) {
        match request {
            Request::Stop => return self.halt = Some(Ending::Stopped),
            Request::Pause => return self.halt = self.halt.take().or(Some(Ending::Paused)),
            Request::Unpause => return self.halt = self.halt.take().filter(|halt| *halt != Ending::Paused),
            Request::Retry(item) => return self.reopen(item),
            Request::Steer(order) => self.orders.push(order),
            Request::Answer { number, answer, excuse } => {
                let Some(parked) = self.punchlist.iter_mut().find(|parked| parked.number == number) else { return };
                self.owners_excuses.retain(|earlier| Some(&earlier.finding) != parked.finding.as_ref());
                let finding = parked.finding.clone().filter(|_| excuse);
                self.owners_excuses.extend(finding.map(|finding| Excuse { finding, reason: answer.clone() }));
                parked.answer = Some(answer);
                parked.item.into_iter().for_each(|item| self.reopen(item));
                // An excuse asks nothing of the worker.
                if excuse {
                    return self.reopen_task();
                }
            }
        }
        self.owner_spoke = Some(seq);
        self.reopen_task();
    }
}
