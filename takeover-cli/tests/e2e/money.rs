//! Spend is exact when the agent reports it, and is never lost when it does not.

use serde_json::json;
use takeover_testkit::model::{SUBAGENT, Step, WORKER, bash, done, going_on, text, tool};
use takeover_testkit::{CALC, CLAUDE, FIX, OLD_CLAUDE, Signal, until};

use crate::{BRAKED, DONE, Rig, assert_dollars};

const ALL_SONNET: [&str; 4] = ["--model", "sonnet", "--role", "research=sonnet"];

fn delegate(seat: &str) -> Step {
    tool("Agent", json!({ "subagent_type": seat, "description": "Help", "prompt": "Help." }))
}

#[test]
fn spend_is_exact_over_resumed_cycles_with_subagents_on_both_versions() {
    for version in [CLAUDE, OLD_CLAUDE] {
        let cycle = || [delegate("research").costing(0.1), bash("echo x >> log").costing(0.2), going_on().costing(0.3)];
        let rig = Rig::with(CALC, version, [cycle(), cycle(), cycle()].concat());
        rig.model.script(SUBAGENT, [text("Found it.").costing(1.0)]);
        let run = rig.goal(&ALL_SONNET).expect(BRAKED).json();
        // The older version lists sonnet at a higher price.
        assert_dollars(&run, 4.8 * if version == OLD_CLAUDE { 1.5 } else { 1.0 });
        assert_eq!((&run["spend_estimated"], rig.model.asked(SUBAGENT).len()), (&json!(false), 3));
    }
}

#[test]
fn the_cap_is_passed_by_one_response_at_most_with_a_warning_before() {
    let rig = Rig::new([
        bash("touch a").costing(0.5),
        going_on().costing(0.5),
        bash("echo x >> log; sleep 0.7").costing(0.5),
    ]);
    let run = rig
        .goal(&["--model", "sonnet", "--max-usd", "3.2"])
        .expect(BRAKED)
        .saying("80% of the ceiling of $3.20")
        .json();
    assert_dollars(&run, 3.5);
    assert_eq!((rig.model.requests().len(), &run["next"]), (7, &json!("takeover resume --max-usd 7")));
}

#[test]
fn the_cap_on_a_cycle_keeps_its_work_and_its_conversation() {
    let rig = Rig::new([bash(FIX).costing(0.6), bash("touch unpaid").costing(0.6), done().costing(0.1)]);
    let run = rig.goal(&["--model", "sonnet", "--per-cycle-usd", "1"]).expect(DONE).json();
    assert_dollars(&run, 1.3);
    assert!(run["cycles"] == 2);
    assert!(rig.shown().contains("This is cycle 1"));
    assert!(rig.shown().contains("the budget ran out"));
}

/// Kills the supervisor once `sleep 600` runs, then resumes it to the end.
fn killed_and_resumed(rig: &Rig, more: &[&str]) -> serde_json::Value {
    let run = rig.start_goal(more);
    rig.until_running("sleep 600");
    run.signal(Signal::KILL);
    until("every process ends", || rig.processes().is_empty());
    assert_eq!(rig.status()["state"], "interrupted");
    rig.model.script(WORKER, [bash(FIX).costing(0.0), done().costing(0.0)]);
    rig.takeover(&["resume", "--json"]).expect(DONE).json()
}

#[test]
fn a_killed_invocation_is_priced_from_its_tokens_with_its_subagents_and_nothing_earlier() {
    let rig = Rig::new([bash("touch a").costing(2.0), going_on().costing(0.0), delegate("research").costing(0.5)]);
    rig.model.script(SUBAGENT, [bash("touch kept; sleep 1").costing(1.0), bash("sleep 1; sleep 600").costing(0.25)]);
    let run = killed_and_resumed(&rig, &ALL_SONNET);
    assert_dollars(&run, 3.75);
    assert!(run["spend_estimated"] == true);
    assert!(run["cycles"] == 2);
    assert!(rig.work("kept").is_empty());
}

#[test]
fn the_owner_can_override_a_price() {
    let rig = Rig::new([bash("sleep 600").costing(1.0)]);
    rig.write("takeover.toml", "[prices.claude-sonnet-5-6]\ninput = 1\noutput = 30\ncache_read = 0.1\n");
    assert_dollars(&killed_and_resumed(&rig, &ALL_SONNET), 3.0);
}

#[test]
fn the_price_table_agrees_with_the_pinned_cli() {
    let usage = |input: u64| {
        json!({ "input_tokens": input, "output_tokens": 3001, "cache_read_input_tokens": 20_011, "cache_creation_input_tokens": 9007,
            "cache_creation": { "ephemeral_1h_input_tokens": 4003, "ephemeral_5m_input_tokens": 5004 } })
    };
    let models = "fable-5-2 fable-5-1 fable-5 opus-5-6 opus-5-5 opus-5 opus-4-8 sonnet-5-6 sonnet-5-5 sonnet-5 sonnet-4-6 haiku-5-5 haiku-4-5 unheard-of";
    let cases: Vec<_> = models
        .split(' ')
        .map(|model| (format!("claude-{model}"), 1009))
        .chain([("claude-haiku-5-5".into(), 80_000)])
        .collect();
    let rig = Rig::new([]);
    for (model, input) in cases {
        rig.model.script(SUBAGENT, [text("Hello.").using(usage(input))]);
        let result = rig.sh(&format!("claude -p --output-format json --tools '' --model {model} Hello < /dev/null"));
        let reported = serde_json::from_str::<serde_json::Value>(&result).unwrap()["total_cost_usd"].as_f64().unwrap();
        let ours = takeover::ClaudeCode::default().price(&model, &usage(input)).as_f64();
        assert!(reported > 0.0, "{model}: it says {reported}, we say {ours}");
        assert!((reported - ours).abs() < 2e-6, "{model}: it says {reported}, we say {ours}");
    }
}
