//! The fold, the brakes and the agendas, with events alone: no process, file or clock.

mod agendas;
mod brakes;
mod cycles;
mod items;

use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};

use crate::base::{Format, Spend, Timestamp, Usd};
use crate::model::{
    Assessment, Budget, Call, Ceilings, Charter, Check, Claim, Commit, Conclusion, CycleResult, Event, Failure,
    Finding, Item, ItemStatus, LoopKind, Next, Question, Record, Referral, Request, Role, Settlement, Stage, Start,
    State, Tier,
};

/// A run's state, and the second at which its next event happens.
struct Story {
    state: State,
    second: u64,
}

fn at(second: u64) -> Timestamp {
    Timestamp::default() + Duration::from_secs(second)
}

fn commit(name: &str) -> Commit {
    Commit(name.into())
}

fn item(number: u32, text: &str, status: ItemStatus) -> Item {
    Item { number, text: text.into(), detail: String::new(), status, needs: Vec::new() }
}

fn settlement(role: Role, dollars: u32, reply: Option<Value>, failure: Option<Failure>) -> Settlement {
    let (spend, conversation) = (Spend::reported(Usd::dollars(dollars)), Some("talk".into()));
    Settlement { role, spend, conversation, reply, failure, denials: Vec::new(), notices: Vec::new() }
}

fn referral(question: &str, finding: Option<&str>) -> Referral {
    Referral { question: Question::new(question, ""), finding: finding.map(String::from) }
}

fn accept(name: &str) -> Next {
    Next::Accept { commit: commit(name), tree: String::new() }
}

impl Story {
    /// With `count` open items, $10 and 5 cycles, and item 1 in hand.
    fn of(charter: Charter, count: u32) -> Self {
        let start = Start {
            began_on: None,
            run: "1".into(),
            kind: None,
            charter,
            base: commit("base"),
            tip: commit("base"),
            folder: String::new(),
            items: (1..=count).map(|number| item(number, &format!("item {number}"), ItemStatus::Open)).collect(),
            settings: Ceilings::new(Usd::dollars(10), 5).into(),
            verifiers: Vec::new(),
            tier: Tier::Bare,
        };
        let first = Record { format: Format::Journal.number(), seq: 0, at: at(0), event: Event::Started(start.into()) };
        let mut this = Self { state: State::replay(&[first]).unwrap(), second: 0 };
        this.assign(1);
        this
    }

    fn goal() -> Self {
        Self::of("Goal.".into(), 1)
    }

    fn plan(count: u32) -> Self {
        Self::of(Charter::plan("plan.md", Vec::new()), count)
    }

    fn of_loop(loop_kind: LoopKind) -> Self {
        Self::of(Charter { loop_kind: Some(loop_kind), ..Charter::from("Duty.") }, 1)
    }

    fn then(&mut self, event: Event) -> &mut Self {
        self.state.apply(&Record {
            format: Format::Journal.number(),
            seq: self.state.records,
            at: at(self.second),
            event,
        });
        assert_eq!(serde_json::from_value::<State>(json!(self.state)).unwrap(), self.state, "a bookmark would differ");
        self
    }

    fn later(&mut self, seconds: u64) -> &mut Self {
        self.second += seconds;
        self
    }

    fn assign(&mut self, item: u32) -> &mut Self {
        self.then(Event::Assigned { item, simplify: false })
    }

    fn ask(&mut self, request: Request) -> &mut Self {
        self.then(Event::Requested { request })
    }

    fn resume(&mut self) -> &mut Self {
        self.then(Event::Resumed { tier: Tier::Bare })
    }

    fn invoke(&mut self, role: Role) -> &mut Self {
        let call = Call { number: self.invocations + 1, cycle: self.cycle_number(), role, budget: Budget::default() };
        self.then(Event::Invoked(call))
    }

    /// The worker spends a dollar, and reports `status`.
    fn report(&mut self, status: &str) -> &mut Self {
        self.reply(json!({ "status": status, "summary": "said" }))
    }

    fn reply(&mut self, reply: Value) -> &mut Self {
        self.invoke(Role::Worker).then(Event::Settled(settlement(Role::Worker, 1, Some(reply), None)))
    }

    fn fail(&mut self, role: Role, dollars: u32, failure: Failure) -> &mut Self {
        self.invoke(role).then(Event::Settled(settlement(role, dollars, None, Some(failure))))
    }

    fn snapshot(&mut self, name: &str) -> &mut Self {
        self.then(Event::Snapshotted { commit: commit(name), left_out: Vec::new() })
    }

    fn verify(&mut self, stage: Stage, findings: &[Finding]) -> &mut Self {
        let check = Check { verifier: "check".into(), stage, verdict: findings.iter().cloned().collect() };
        let claimed = self.turn().claim() == Some(Claim::Done);
        self.then(Event::Verified(Assessment {
            criteria: Vec::new(),
            commit: self.head().clone(),
            claimed,
            checks: vec![check],
        }))
    }

    fn conclude(&mut self, next: Next) -> &mut Self {
        self.then(Event::Concluded(next.into()))
    }

    fn refer(&mut self, next: Next, referral: Referral) -> &mut Self {
        self.then(Event::Concluded(Conclusion { referrals: vec![referral], ..next.into() }))
    }

    /// A whole cycle, after which the worker carries on.
    fn cycle(&mut self, status: &str, snapshot: &str, findings: &[Finding]) -> &mut Self {
        self.report(status).snapshot(snapshot).verify(Stage::Gate, findings).conclude(Next::Continue)
    }

    fn task(&self) -> &super::Task {
        self.state.task.as_ref().unwrap()
    }

    fn turn(&self) -> &CycleResult {
        self.state.turn.as_ref().unwrap()
    }

    fn statuses(&self) -> Vec<ItemStatus> {
        self.items.iter().map(|item| item.status).collect()
    }

    fn open_numbers(&self) -> Vec<u32> {
        self.open_questions().map(|parked| parked.number).collect()
    }
}

impl Deref for Story {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}
