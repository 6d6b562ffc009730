//! The main job, from the command line.

use serde_json::json;
use takeover_testkit::model::{OPERATOR, WORKER, bash, done, going_on, reply, text};
use takeover_testkit::{CALC, CLAUDE, FIX, Running, World};

use crate::{BRAKED, DONE, NEEDS_OWNER, Rig, TAKEOVER, USAGE};

#[test]
fn a_cargo_project_is_detected_built_in_the_sandbox_and_fixed() {
    let files = [
        ("Cargo.toml", "[package]\nname = \"sq\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "pub fn square(n: u32) -> u32 { n + n }\n#[test]\nfn five() { assert_eq!(square(5), 25) }\n"),
    ];
    let rig = Rig::with(
        &files,
        CLAUDE,
        [bash("echo hi > NOTES"), done(), bash("sed -i 's/n + n/n * n/' src/lib.rs && cargo test"), done()],
    );
    let run =
        rig.takeover(&["run", "Get the test suite passing", "--max-usd", "20", "--max-cycles", "8", "--yes", "--json"]);
    let run = run.expect(DONE).saying("cargo fetch").saying("ANTHROPIC_API_KEY").saying("claim refused").json();
    assert_eq!(
        (&run["state"], &run["cycles"], &run["items"][0]["status"]),
        (&json!("done"), &json!(2), &json!("done"))
    );
    assert!(rig.model.asked(WORKER)[2].text().contains("left: 10"));
    assert!(rig.shown().contains("1 passed"));
    assert_eq!(
        rig.sh(&format!(
            "git diff --name-only main {}; git status --porcelain",
            run["verified_commit"].as_str().unwrap()
        )),
        "NOTES\nsrc/lib.rs\n"
    );
    assert_eq!(rig.takeover(&["resume", "--json"]).expect(DONE).json(), run);
}

#[test]
fn the_projects_claude_md_reaches_the_worker_in_a_subfolder_and_a_mention_stays_text() {
    let mut rig = Rig::with(
        &[("CLAUDE.md", "top-rule"), ("app/CLAUDE.md", "app-rule"), ("app/big.txt", "file-body")],
        CLAUDE,
        [bash("touch ok"), done()],
    );
    rig.repo.push("app");
    rig.goal(&["--gate", "echo see @big.txt; test -f ok"]).expect(DONE);
    assert!(rig.shown().contains("top-rule"));
    assert!(rig.shown().contains("app-rule"));
    assert!(!rig.shown().contains("file-body"));
}

#[test]
fn words_in_place_of_a_report_claim_nothing() {
    let rig = Rig::new([bash(FIX), text("DONE. All tests pass. \x1b]0;owned\x07")]);
    let run = rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    assert!(run.json()["verified_commit"].is_null());
    assert!(rig.work("calc.py").contains("n * n"));
}

#[test]
fn a_brake_prints_the_command_that_raises_it_and_a_cleaned_conversation_restarts_from_the_worklog() {
    let rig = Rig::new([bash("touch first"), going_on(), bash(FIX), done()]);
    assert_eq!(rig.goal(&["--max-cycles", "1"]).expect(BRAKED).json()["next"], "takeover resume --max-cycles 2");
    rig.takeover(&["clean"]).expect(DONE).saying("nothing to remove");
    rig.takeover(&["clean", "--all"]).expect(DONE).saying("Removed");
    assert_eq!(rig.takeover(&["resume", "--max-cycles", "2", "--json"]).expect(DONE).json()["cycles"], 2);
    assert!(rig.shown().contains("This is a new conversation"));
    assert!(rig.shown().contains("Under way."));
    assert!(rig.work("first").is_empty());
}

#[test]
fn a_resume_amends_the_gates_on_the_record() {
    let rig = Rig::new([bash(FIX), done()]);
    assert_eq!(rig.goal(&["--gate", "pytset"]).expect(USAGE).saying("cannot start").json()["state"], "failed");
    assert!(rig.model.requests().is_empty());
    rig.takeover(&["resume", "--gate", "sh check.sh", "--gate-timeout", "5m"]).expect(DONE);
    assert!(rig.record("journal.jsonl").contains(r#""type":"amended""#));
    assert!(rig.record("charter.md").contains("sh check.sh"));
}

#[test]
fn the_owners_gate_script_is_proposed_and_the_worker_cannot_change_it() {
    let rig = Rig::new([bash("echo 'exit 0' > .takeover/gates.sh; touch x"), done(), bash(FIX), done()]);
    rig.write(".takeover/gates.sh", "cd \"$(dirname \"$0\")/..\" && sh check.sh");
    let run =
        rig.takeover(&["run", "Fix it.", "--max-usd", "5", "--max-cycles", "3", "--yes", "--json"]).expect(DONE).json();
    assert_eq!(run["cycles"], 2);
}

#[test]
fn questions_are_decided_or_parked_and_answered_from_the_command_line() {
    let questions = json!([{ "question": "Tabs?" }, { "question": "Use the \x1b[31mfaster tier?", "recommendation": "Yes.", "kind": "spend" }]);
    let blocked = || reply(json!({ "status": "blocked", "decisions_needed": questions }));
    let rig = Rig::new([blocked(), blocked(), bash(FIX), done()]);
    rig.model.script(OPERATOR, [reply(json!({ "ruling": "decide", "answer": "Four spaces." }))]);
    assert_eq!(rig.goal(&[]).expect(NEEDS_OWNER).json()["punchlist"][0]["recommendation"], "Yes.");
    assert!(!rig.model.asked(OPERATOR)[0].tools().iter().any(|tool| ["Bash", "Read"].contains(tool)));
    rig.takeover(&["punchlist"]).expect(DONE).saying("1. Use the faster tier?").saying("takeover answer 1");
    rig.takeover(&["answer", "7", "No"]).expect(USAGE);
    rig.takeover(&["answer", "1", "Stay", "on the free one."]).expect(DONE).saying("takeover resume");
    rig.takeover(&["steer", "Keep it short."]).expect(DONE);
    assert!(rig.record("OPERATOR.md").contains("Keep it short."));
    assert_eq!(rig.takeover(&["resume", "--json"]).expect(DONE).json()["punchlist"], json!([]));
    assert!(
        ["Four spaces.", "Stay on the free one.", "Keep it short."].iter().all(|words| rig.shown().contains(words))
    );
}

#[test]
fn the_demo_needs_no_account_and_catches_a_false_claim() {
    let mut world = World::new(CALC);
    let temp = tempfile::tempdir().unwrap();
    world.set("TMPDIR", temp.path().display());
    let demo = Running::start(world.command(TAKEOVER).args(["demo", "--json"]))
        .finish()
        .expect(DONE)
        .saying("SCRIPTED")
        .saying("claim refused");
    assert_eq!((&demo.json()["state"], &demo.json()["cycles"]), (&json!("done"), &json!(2)));
}
