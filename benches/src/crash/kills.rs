//! `kill -9` at random moments of runs with the real binary and the real Claude Code.

use std::time::Duration;

use serde_json::Value;
use takeover_testkit::model::{JUDGE, Model, RED_CELL, Step, WORKER, bash, done, reply};
use takeover_testkit::{CLAUDE, Running, Signal, World, until};

use crate::subject::{command, takeover};

const PLAN: &str = "- [ ] 1. First\n- [ ] 2. Second\n";
/// What each of the scripted model's responses costs.
const CENT: f64 = 0.01;
/// A review takes longer than the time between kills, and would otherwise draw nearly all of them.
const KILLS_PER_RUN: usize = 10;

/// What the kills came to.
#[derive(Debug, Default)]
pub struct Tally {
    /// How many there were.
    pub kills: usize,
    /// How many runs they hit, all of which ended as an undisturbed one does.
    pub runs: usize,
    /// The responses that the model sent in those runs.
    pub responses: usize,
    /// Those of them that were never booked, because the agent died before it had read them.
    pub unbooked: usize,
}

/// Writes a file that is named after the items done so far, and then claims to be done.
fn worker(request: &Value) -> Step {
    let messages = request["messages"].as_array().unwrap();
    let last = messages.iter().rfind(|message| message["role"] == "user").unwrap().to_string();
    let has_worked = last.contains("it is written") && !last.contains("Cycle");
    let work = r#"echo sound > "file-$(grep -c '\[x\]' plan.md)"; echo it is written"#;
    if has_worked { done() } else { bash(work) }.costing(CENT)
}

fn world() -> (World, Model) {
    let mut world = World::new(&[("plan.md", PLAN)]);
    let model = world.install_claude(CLAUDE);
    model.react(WORKER, worker);
    model.script(RED_CELL, [reply(serde_json::json!({ "verdict": "pass" })).costing(CENT)]);
    model.script(JUDGE, [reply(serde_json::json!({ "verdict": "approve" })).costing(CENT)]);
    (world, model)
}

fn next_command(world: &World, work: &str) -> String {
    match takeover(world, "status").code {
        Some(0) => "resume --json".into(),
        _ => format!(
            "run {work} --gate true --model sonnet --checker sonnet --no-simplify --max-usd 50 --max-cycles 9 --yes --json"
        ),
    }
}

/// Kills supervisors until it has done so `count` times. It panics at the first run that ends differently.
pub fn kill(count: usize, seed: u64) -> Tally {
    let (mut random, mut tally) = (fastrand::Rng::with_seed(seed), Tally::default());
    let undisturbed = ["Work.", "--plan plan.md"].map(|work| {
        let (world, _model) = world();
        let status = takeover(&world, &next_command(&world, work)).expect(0).json();
        (work, super::outcome(&world, &status))
    });
    while tally.kills < count {
        let ((work, expected), (world, model), before) = (&undisturbed[tally.runs % 2], world(), tally.kills);
        let status = loop {
            let recorded = || world.sh("cat .takeover/runs/*/journal.jsonl 2>/dev/null | wc -l");
            let (earlier, mut supervisor) =
                (recorded(), Running::start(&mut command(&world, &next_command(&world, work))));
            // Otherwise, most kills would fall in start-up, when there is least to lose.
            if random.f64() < 0.9 {
                until("the run is under way", || recorded() != earlier || supervisor.has_ended());
            }
            std::thread::sleep(Duration::from_secs_f64(random.f64()));
            if supervisor.has_ended() || tally.kills == count.min(before + KILLS_PER_RUN) {
                break supervisor.finish().expect(0).json();
            }
            supervisor.signal(Signal::KILL);
            tally.kills += 1;
            until("nothing survives the kill", || world.processes().is_empty());
        };
        assert_eq!(super::outcome(&world, &status), *expected, "after kill {}", tally.kills);
        let (sent, booked) = (model.requests().len(), (status["spent_usd"].as_f64().unwrap() / CENT).round() as usize);
        assert!(sent.abs_diff(booked) <= tally.kills - before, "{sent} responses were sent, and {booked} booked");
        (tally.runs, tally.responses, tally.unbooked) =
            (tally.runs + 1, tally.responses + sent, tally.unbooked + sent.saturating_sub(booked));
    }
    tally
}
