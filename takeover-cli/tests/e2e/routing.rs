//! Each role gets its model and effort, as seen on the wire.

use serde_json::json;
use takeover_testkit::model::{OPERATOR, Request, SUBAGENT, Step, WORKER, bash, done, http_error, reply, text, tool};
use takeover_testkit::{CALC, CLAUDE, FIX, OLD_CLAUDE};

use crate::{BRAKED, DONE, FAILED, Rig, assert_dollars};

fn delegate(seat: &str) -> Step {
    tool("Agent", json!({ "subagent_type": seat, "description": "Help", "prompt": "Help." }))
}

fn routes(requests: Vec<Request>) -> Vec<String> {
    requests.iter().map(|request| request.route().replace("claude-", "")).collect()
}

/// The routes of the orchestrator, the three subagents and the Operator, which must not differ in a resumed cycle.
fn seen_on_the_wire(flags: &[&str]) -> Vec<String> {
    let cycle = |question| {
        [
            delegate("research"),
            delegate("build"),
            delegate("mechanical"),
            reply(json!({ "status": "continue", "decisions_needed": [{ "question": question }] })),
        ]
    };
    let mut rig = Rig::new([cycle("Tabs?"), cycle("Names?")].concat());
    rig.set("CLAUDE_CODE_EFFORT_LEVEL", "low");
    rig.set("CLAUDE_CODE_SUBAGENT_MODEL", "fable");
    let run = rig.goal(&[flags, &["--max-cycles", "2"]].concat()).expect(BRAKED);
    assert!(!run.stderr.contains("notice"), "{}", run.stderr);
    let (mut main, subagents, operator) =
        (routes(rig.model.asked(WORKER)), routes(rig.model.asked(SUBAGENT)), routes(rig.model.asked(OPERATOR)));
    assert_eq!((&subagents[..3], &operator[0]), (&subagents[3..], &operator[1]));
    main.dedup();
    [&main[..], &subagents[..3], &operator[..1]].concat()
}

#[test]
fn lab_mode_is_the_default() {
    let rig = Rig::new([]);
    let brief =
        rig.takeover(&["plan", "Work."]).expect(DONE).saying("build         sonnet:medium    claude-sonnet").stdout;
    assert!(brief.contains("--effort ultracode") && brief.contains("--json-schema …") && brief.len() < 2500, "{brief}");
    assert!(!brief.contains("no model that takeover knows"), "{brief}");
    rig.takeover(&["plan", "Work.", "--checker", "opsu"]).expect(DONE).saying("`opsu` is no model that takeover knows");
    rig.takeover(&["plan", "Work.", "--full"]).expect(DONE).saying("decisions_needed").saying("CLAUDE_CONFIG_DIR=");
    // A subagent with no effort of its own gets the model's default.
    assert_eq!(
        seen_on_the_wire(&["--mode", "lab"]),
        ["opus-5-6:xhigh", "haiku-5-5:medium", "sonnet-5-6:medium", "haiku-5-5:medium", "opus-5-6:high"]
    );
}

#[test]
fn max_mode_under_flags() {
    let flags = ["--mode", "max", "--model", "fable", "--effort", "high", "--role", "build=sonnet:low"];
    assert_eq!(
        seen_on_the_wire(&flags),
        ["fable-5-2:high", "opus-5-6:high", "sonnet-5-6:low", "opus-5-6:medium", "opus-5-6:xhigh"]
    );
}

#[test]
fn custom_mode_presets_nothing() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.goal(&["--mode", "custom"]).expect(DONE).saying("no effort flag, with no subagents");
    assert!(!rig.model.requests()[0].tools().contains(&"Agent"));
    assert!(!rig.model.requests()[0].tools().contains(&"Workflow"));
}

#[test]
fn a_workflow_runs_and_is_metered_under_ultracode_on_both_versions() {
    let script = "export const meta = { name: 'fix', description: 'Fix it' }\nreturn await agent('Fix it.')";
    for (version, price) in [(CLAUDE, 1.0), (OLD_CLAUDE, 1.5)] {
        let rig =
            Rig::with(CALC, version, [tool("Workflow", json!({ "script": script })).costing(0.5), done().costing(0.0)]);
        rig.model.script(SUBAGENT, [bash(FIX).costing(1.0), text("Fixed.").costing(2.0)]);
        let run = rig
            .goal(&["--model", "sonnet", "--max-cycles", "1"])
            .expect(DONE)
            .saying("ultracode (xhigh effort and workflows)")
            .json();
        assert_dollars(&run, 3.5 * price);
        assert!(rig.model.requests()[0].text().contains("Ultracode is on"));
    }
}

#[test]
fn the_tier_steps_down_to_what_the_model_and_the_cli_support() {
    let mut rig = Rig::new([]);
    let plan = |rig: &Rig, model| {
        rig.takeover(&["plan", "Fix it.", "--gate", "true", "--max-usd", "1", "--max-cycles", "1", "--model", model])
            .expect(DONE)
    };
    plan(&rig, "claude-sonnet-4-6")
        .saying("high effort, with subagents")
        .saying("ultracode is not available")
        .saying("--effort high");
    assert!(!plan(&rig, "claude-haiku-4-5").saying("no effort flag, with subagents").stdout.contains("--effort"));
    rig.set("CLAUDE_CODE_DISABLE_WORKFLOWS", 1);
    plan(&rig, "opus").saying("xhigh effort, with subagents");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_switch_of_model_is_prevented_or_recorded() {
    let rig = Rig::new([http_error(403, "Forbidden")]);
    rig.goal(&["--mode", "lab"]).expect(FAILED);
    assert!(routes(rig.model.requests()).iter().all(|route| route.starts_with("opus-5-6")));

    let overruled =
        tool("Agent", json!({ "subagent_type": "build", "description": "Help", "prompt": "Help.", "model": "fable" }));
    let overloaded = || http_error(529, "Overloaded");
    rig.model.script(WORKER, [overloaded(), overloaded(), overloaded(), overruled, bash(FIX), done()]);
    rig.takeover(&["resume", "--fallback-model", "sonnet"]).expect(DONE);
    let worklog = rig.record("worklog.md");
    assert!(worklog.contains("switched from claude-opus-5-6 to claude-sonnet-5-6"), "{worklog}");
    assert!(worklog.contains("chose fable"), "{worklog}");
    assert!(worklog.contains("claude-fable-5-2 was used"), "{worklog}");
}
