//! What a cycle leads to, for every agenda at every ceiling.

use super::*;
use crate::base::{Brake, Error};
use crate::model::{Agenda, Ceilings, Ending, Fire, Followed, ItemOutcome, Limit, Occasion, Resolution};

const AGENDAS: [&str; 5] = ["goal", "plan", "merge", "duty", "task"];

/// A run whose worker is about to be invoked.
fn story(agenda: &str) -> Story {
    let mut run = match agenda {
        "goal" => Story::goal(),
        "plan" => Story::plan(2),
        "merge" => Story::plan(1),
        "duty" => Story::of_loop(LoopKind::Duty),
        _ => Story::of_loop(LoopKind::Task),
    };
    if agenda == "merge" {
        let (base, head, conflicts) = (commit("upstream"), commit("merged"), vec!["a.txt".into()]);
        run.conclude(accept("a")).then(Event::Merged(Followed { upstream: base.clone(), base, head, conflicts }));
    }
    run.fire_if_a_loop();
    run
}

impl Story {
    fn fire_if_a_loop(&mut self) {
        if self.charter.loop_kind.is_some() {
            self.then(Event::Fired(Fire { number: self.fires + 1, ..Fire::default() }));
        }
    }

    /// Concludes as the agenda says, and says how in a word.
    fn decide(&mut self) -> String {
        let (word, conclusion) = match Agenda::of(self).resolve(self, self.task()) {
            Resolution::Conclude(conclusion) => (format!("{:?}", conclusion.next).to_lowercase(), conclusion),
            Resolution::Accept(_) | Resolution::Record(_, ItemOutcome::Accepted(_)) => {
                ("accept".into(), accept("done").into())
            }
            Resolution::Record(_, ItemOutcome::Blocked(..)) => {
                ("block".into(), Next::Block { tip: commit("marked") }.into())
            }
            Resolution::Record(_, ItemOutcome::Replanned(_)) => unreachable!("no judge speaks here"),
        };
        self.then(Event::Concluded(conclusion));
        word
    }

    /// One cycle, which costs a dollar and 100 tokens, and takes a minute.
    fn work(&mut self, status: &str, snapshot: &str, findings: &[Finding]) -> String {
        let mut settlement = settlement(Role::Worker, 1, Some(json!({ "status": status })), None);
        settlement.spend.tokens = 100;
        self.invoke(Role::Worker)
            .later(60)
            .then(Event::Settled(settlement))
            .snapshot(snapshot)
            .verify(Stage::Gate, findings);
        let word = self.decide();
        self.fire_if_a_loop();
        word
    }

    /// Steps as the engine does, with a worker that never finishes, until something ends the run or the item.
    fn outcome(&mut self) -> String {
        for step in 0..20 {
            let brake = match self.room_for_a_cycle() {
                Err(Error::Braked(brake)) => Some(brake),
                _ => self.out_of_time(at(self.second)),
            };
            let word = match brake {
                Some(brake) => format!("{brake:?}").split('(').next().unwrap().to_lowercase(),
                None if self.needs_an_invocation() => self.work("continue", &format!("edit {step}"), &[]),
                None => self.decide(),
            };
            if word != "continue" {
                return format!("{word} after {}", self.cycles);
            }
        }
        "endless".into()
    }
}

type SetCeiling = fn(&mut Ceilings);

/// Each is reached by two cycles.
const CEILINGS: [(&str, SetCeiling); 6] = [
    ("usd", |it| it.usd = Usd::dollars(2).into()),
    ("cycles", |it| it.cycles = Limit::At(2)),
    ("tokens", |it| it.tokens = Some(200)),
    ("until", |it| it.until = Some(at(120))),
    ("time", |it| it.time = Some(Duration::from_secs(120))),
    ("item", |it| it.per_item_usd = Some(Usd::dollars(2))),
];

#[test]
fn every_ceiling_ends_the_work_of_every_agenda() {
    for (agenda, (ceiling, set)) in AGENDAS.into_iter().flat_map(|agenda| CEILINGS.map(|ceiling| (agenda, ceiling))) {
        let mut run = story(agenda);
        set(&mut run.state.settings.ceilings);
        let expected = match (ceiling, agenda) {
            ("item", "plan") => "block after 2".into(),
            ("item", "merge") => "park after 2".into(),
            // Without a plan there are no items to cap.
            ("item", _) => "cycles after 5".into(),
            _ => format!("{ceiling} after 2"),
        };
        assert_eq!(run.outcome(), expected, "{agenda} at its ceiling on {ceiling}");
    }
}

#[test]
fn verified_work_is_accepted_even_by_the_cycle_that_reaches_a_ceiling() {
    for (agenda, (ceiling, set)) in AGENDAS.into_iter().flat_map(|agenda| CEILINGS.map(|ceiling| (agenda, ceiling))) {
        let mut run = story(agenda);
        set(&mut run.state.settings.ceilings);
        let words = [run.work("continue", "one", &[]), run.work("done", "two", &[])];
        assert_eq!(words, ["continue", "accept"], "{agenda} at its ceiling on {ceiling}");
    }
}

#[test]
fn the_cap_on_a_cycle_ends_only_that_cycle_and_a_long_wait_brakes_every_agenda() {
    for agenda in AGENDAS {
        let mut run = story(agenda);
        run.fail(Role::Worker, 1, Failure::OutOfBudget).snapshot("one").verify(Stage::Gate, &[]);
        assert_eq!(run.decide(), "continue", "{agenda}");
        run.state.settings.ceilings.wait = Duration::from_secs(10);
        assert_eq!(run.retry_at(Some(at(11)), at(0)), Err(Brake::Wait(Duration::from_secs(11))), "{agenda}");
    }
}

#[test]
fn each_agenda_has_its_own_patience() {
    let (red, odd) = (&[Finding::blocking("red")][..], &[Finding::suspect("odd")][..]);
    let cases = [
        ("done", red, true, ["endless", "block after 3", "endless", "endless", "endless"]),
        ("done", odd, true, ["park after 2", "block after 2", "park after 2", "endless", "endless"]),
        ("blocked", &[], false, ["park after 2", "block after 2", "park after 2", "endless", "endless"]),
        (
            "continue",
            &[],
            false,
            ["changetack after 4", "changetack after 4", "changetack after 4", "endless", "endless"],
        ),
    ];
    for (status, findings, edits, expected) in cases {
        let patience = |agenda| {
            let mut run = story(agenda);
            let mut words =
                (1..10).map(|cycle| (run.work(status, &format!("edit {}", cycle * u32::from(edits)), findings), cycle));
            words
                .find(|(word, _)| word != "continue")
                .map_or("endless".into(), |(word, cycle)| format!("{word} after {cycle}"))
        };
        assert_eq!(AGENDAS.map(patience), expected, "{status}, {findings:?}");
    }
}

#[test]
fn a_worker_that_stays_idle_in_a_fresh_conversation_is_given_up_on() {
    for (agenda, last) in [("goal", "park"), ("plan", "block")] {
        let mut run = story(agenda);
        let words = [(); 5].map(|()| run.work("continue", "base", &[]));
        assert_eq!(words, ["continue", "continue", "changetack", "continue", last]);
        assert_eq!(run.natural_ending(), (agenda == "goal").then_some(Ending::NeedsOwner));
    }
}

#[test]
fn the_owners_word_holds_up_only_an_acceptance_that_would_end_the_run() {
    let decide = |mut run: Story| {
        run.report("done").snapshot("one").verify(Stage::Gate, &[]).ask(Request::Steer("Also this.".into())).decide()
    };
    assert_eq!(AGENDAS.map(story).map(decide), ["continue", "accept", "continue", "accept", "continue"]);
    assert_eq!(decide(Story::plan(1)), "continue");
}

#[test]
fn a_loop_is_verified_only_when_it_has_work_or_claims_its_task() {
    let occasion = |agenda, status, has_work| {
        let mut run = story(agenda);
        run.state.verifiers.push(crate::model::VerifierInfo::of(&|_: &crate::model::Change| Default::default()));
        run.report(status);
        Agenda::of(&run).occasion(&run, run.task(), run.turn(), has_work)
    };
    let (claim, progress) = (Some(Occasion::Claim), Some(Occasion::Progress));
    assert_eq!(AGENDAS.map(|agenda| occasion(agenda, "done", false)), [claim, claim, claim, None, claim]);
    assert_eq!(AGENDAS.map(|agenda| occasion(agenda, "continue", false)), [progress, progress, progress, None, None]);
    assert_eq!(AGENDAS.map(|agenda| occasion(agenda, "continue", true)), [progress; 5]);
}

#[test]
fn only_a_plan_needs_a_green_baseline() {
    let red = Assessment::unexamined(&commit("base"), vec![Finding::blocking("red")]);
    assert_eq!(
        AGENDAS.map(|agenda| Agenda::of(&story(agenda)).accept_baseline(&red).is_ok()),
        [true, false, true, true, true]
    );
}
