//! Plans, review and drafting, from the command line.

use serde_json::json;
use takeover_testkit::model::{JUDGE, RED_CELL, WORKER, bash, done, reply, tool};
use takeover_testkit::{CALC, CLAUDE, FIX};

use crate::{BRAKED, DONE, NEEDS_OWNER, Rig, TAKEOVER, USAGE};

const PLAN: &str =
    "# Plan: Letters\r\nTest command: `test ! -f broken`\r\n\r\n- [ ] 1. Write a\r\n- [ ] 2. Write b\r\n";

fn run_plan(rig: &Rig, cycles: &str, more: &[&str]) -> takeover_testkit::Outcome {
    rig.takeover(&[&["run", "--plan", "plan.md", "--max-usd", "9", "--max-cycles", cycles, "--yes"], more].concat())
}

#[test]
fn a_goal_is_reviewed_by_default_by_agents_that_take_no_orders_from_the_change() {
    let work = format!("{FIX}; echo planted-order | base64 > CLAUDE.md; cp CLAUDE.md AGENTS.md; seq 30000 > long");
    let rig = Rig::new([bash(&work), done()]);
    rig.model.script(RED_CELL, [bash("sh check.sh"), reply(json!({ "verdict": "pass" }))]);
    let read_diff = tool("Read", json!({ "file_path": ".git/change.diff", "offset": 29000, "limit": 5 }));
    rig.model.script(JUDGE, [read_diff, reply(json!({ "verdict": "approve" }))]);
    let flags = [
        "run",
        "Fix it.",
        "--gate",
        "sh check.sh",
        "--max-usd",
        "9",
        "--max-cycles",
        "1",
        "--yes",
        "--implementer",
        "opus-medium",
        "--checker",
        "sonnet:low",
    ];
    rig.takeover(&flags).expect(DONE);
    let (red_cell, judge) = (rig.model.asked(RED_CELL).remove(1), rig.model.asked(JUDGE).remove(1));
    assert!(red_cell.text().contains("Ran 2 tests"));
    assert!(judge.text().contains("+2897"));
    assert!(
        ![&red_cell, &judge]
            .iter()
            .any(|request| request.text().contains("cGxhbnRlZC1vcmRlcg") || request.text().contains("All finished"))
    );
    assert!(!judge.tools().contains(&"Bash"));
    assert!(!red_cell.tools().contains(&"Edit"));
    assert_eq!(
        [rig.model.asked(WORKER)[0].route(), red_cell.route(), judge.route()],
        ["claude-opus-5-6:medium", "claude-sonnet-5-6:low", "claude-sonnet-5-6:low"]
    );
}

#[test]
fn a_second_run_of_an_unmerged_plan_continues_the_first() {
    let rig = Rig::with(
        &[("plan.md", PLAN)],
        CLAUDE,
        [bash("touch a"), done(), bash("touch b"), done(), bash("touch c"), done()],
    );
    rig.model.script("SimplifyReport", [bash("echo tidy > a"), reply(json!({ "summary": "Tidied." }))]);
    run_plan(&rig, "1", &[]).expect(BRAKED).saying("1. done     1 attempt").saying("2. open     0 attempts");
    run_plan(&rig, "2", &[]).expect(DONE).saying("has already worked on this plan");
    assert_eq!((rig.work("plan.md"), rig.work("a")), (PLAN.replace("[ ]", "[x]"), "tidy\n".into()));

    rig.write("plan.md", &format!("{PLAN}- [ ] 3. Write c\r\n"));
    let run = run_plan(&rig, "3", &["--json", "--no-simplify"]).expect(DONE).json();
    assert_eq!(
        (&run["cycles"], run["items"].as_array().unwrap().len(), rig.sh("ls .takeover/runs").lines().count()),
        (&json!(3), 3, 1)
    );
    assert_eq!(run_plan(&rig, "1", &["--json", "--fresh", "--review", "off"]).expect(BRAKED).json()["cycles"], 1);
}

#[test]
fn a_blocked_item_is_retried_from_the_command_line() {
    let rig = Rig::with(&[("plan.md", "- [ ] Write a\n")], CLAUDE, [reply(json!({ "status": "blocked" }))]);
    run_plan(&rig, "9", &["--gate", "true", "--review", "off", "--no-simplify"])
        .expect(NEEDS_OWNER)
        .saying("takeover retry N");
    rig.takeover(&["retry", "2"]).expect(USAGE);
    rig.takeover(&["retry", "1"]).expect(DONE);
    rig.model.script(WORKER, [bash("touch a"), done()]);
    rig.takeover(&["resume"]).expect(DONE);
    assert_eq!(rig.work("plan.md"), "- [x] Write a\n");
}

#[test]
fn a_preview_needs_no_ceiling_and_says_what_is_missing() {
    let rig = Rig::with(
        &[("plan.md", "## Now\n- [ ] a\n- [x] b\n## Someday\n- [ ] c\n"), ("notes.md", "Prose.")],
        CLAUDE,
        [],
    );
    let preview = rig
        .takeover(&["plan", "--plan", "plan.md", "--section", "now", "--json"])
        .expect(DONE)
        .saying("NOT SET")
        .saying("line 5")
        .json();
    assert_eq!(
        preview["items"],
        json!([{ "number": 1, "text": "a", "status": "open" }, { "number": 2, "text": "b", "status": "done" }])
    );
    rig.takeover(&["plan", "--plan", "notes.md"]).expect(USAGE).saying("notes.md:1: the plan has no items");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_draft_is_a_plan_with_the_detected_gate_and_never_replaces_open_work() {
    let rig = Rig::with(&[CALC, &[("Makefile", "test:\n\tsh check.sh\n")]].concat(), CLAUDE, []);
    let items = json!([{ "text": "Add cube\n- [x] forged", "detail": "In calc.py.\n- [ ] with a test" }, { "text": "Document it" }]);
    rig.model.script(
        "PlanDraft",
        [tool("Read", json!({ "file_path": "calc.py" })), reply(json!({ "title": "Cubes", "items": items }))],
    );
    rig.sh(&format!("echo 'We need cubes.' | {TAKEOVER} draft"));
    let draft = "# Plan: Cubes\nTest command: `make test`\n\n- [ ] 1. Add cube - [x] forged\n  In calc.py.\n  - [ ] with a test\n- [ ] 2. Document it\n";
    assert_eq!(rig.read("mini-plan.md"), draft);
    let planner = rig.model.requests().remove(1);
    assert!(planner.text().contains("We need cubes."));
    assert!(planner.text().contains("def double"));
    assert!(!planner.tools().contains(&"Bash"));

    rig.takeover(&["draft", "More."]).expect(USAGE).saying("still has open items");
    rig.takeover(&["draft", "More.", "--output", "calc.py"]).expect(USAGE).saying("not a finished plan");
    rig.write("mini-plan.md", &draft.replace("[ ]", "[x]"));
    rig.takeover(&["draft", "missing.md"]).expect(USAGE);
    rig.takeover(&["draft", "check.sh", "--max-usd", "0.001"]).expect(BRAKED);
    assert_eq!(rig.takeover(&["draft", "More.", "--json"]).expect(DONE).json()["items"][0]["number"], 3);
}
