//! The demonstrations' projects, and what their scripted agents do.

use serde_json::json;
use takeover::{Role, ScriptStep, ScriptedWorker, Usd};

const PLAIN_CASES: &str = "expect 'word' word\nexpect 'two words' two-words\n";
const LOWER_CASE: &str = "expect 'Title Case' title-case\nexpect 'SHOUTING' shouting\n";
const PUNCTUATION: &str = "expect 'Hello, world!' hello-world\nexpect 'why?' why\n";
const SPACES: &str = "expect 'far   apart' far-apart\n";

const TO_LOWER_CASE: &str = "tr A-Z a-z";
const DROP_PUNCTUATION: &str = "tr -d '[:punct:]'";

pub const PLAN: &str = "# Plan: Make slugs fit for URLs\n\n\
    - [ ] 1. Turn capitals into lower case\n- [ ] 2. Drop punctuation\n- [ ] 3. Squeeze runs of spaces\n";

/// The tests that the project starts with, and a worker that first claims too much.
pub fn goal() -> (String, ScriptedWorker) {
    let worker = ScriptedWorker::new([
        ScriptStep::run(add_stage(TO_LOWER_CASE)).done("(scripted) Fixed it. All tests pass."),
        ScriptStep::run(add_stage(DROP_PUNCTUATION)).done("(scripted) Punctuation was still there; now it is removed."),
    ]);
    ([PLAIN_CASES, LOWER_CASE, PUNCTUATION].concat(), worker)
}

/// The same for [`PLAN`], with reviewers, a question, made-up costs, and pauses in which to look around.
pub fn plan() -> (String, ScriptedWorker) {
    let cents = |cents: u64| Usd::from_micros(cents * 10_000);
    let work = |stage, cases: &str| {
        ScriptStep::run(format!("{}\nprintf %s \"{cases}\" >> cases.sh\nsleep 4", add_stage(stage)))
    };
    let question = json!({
        "question": "Links to existing posts will change. Should the old ones redirect?",
        "recommendation": "Yes, add redirects before the release",
        "kind": "ship",
    });
    let worker = ScriptedWorker::new([
        work(TO_LOWER_CASE, LOWER_CASE)
            .reply(json!({ "status": "done", "summary": "(scripted) Slugs are in lower case.", "decisions_needed": [question] }))
            .costing(cents(62)),
        work("tr -d ,", PUNCTUATION).done("(scripted) Punctuation is gone. All tests pass.").costing(cents(71)),
        work(DROP_PUNCTUATION, "").done("(scripted) Only commas were dropped; now all of it is.").costing(cents(38)),
        work("tr -s '[:blank:]'", SPACES).done("(scripted) Runs of spaces become one hyphen.").costing(cents(55)),
    ]);
    let no_findings = json!({ "verdict": "pass", "findings": [] });
    let approval = json!({ "verdict": "approve", "ruling": "(scripted) It does what the item asks, and is tested." });
    let worker = worker
        .playing(Role::RedCell, [ScriptStep::default().reply(no_findings).costing(cents(24))])
        .playing(Role::Judge, [ScriptStep::default().reply(approval).costing(cents(13))]);
    (PLAIN_CASES.into(), worker)
}

/// A command that puts one more stage in the pipeline in `slug.sh`.
fn add_stage(stage: &str) -> String {
    format!(r#"sed "s/| tr ' '/| {stage} &/" slug.sh > new && mv new slug.sh"#)
}
