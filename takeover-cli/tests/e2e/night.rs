//! One policy for each way in which the API lets a run down.

use takeover::Timestamp;
use takeover_testkit::model::{Step, WORKER, bash, done, going_on, http_error, refusal};
use takeover_testkit::{CALC, CLAUDE, FIX, OLD_CLAUDE, until};

use crate::{BRAKED, DONE, FAILED, Rig, STOPPED, USAGE};

fn window(step: Step, resets_in: i64) -> Step {
    step.header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
        .header("anthropic-ratelimit-unified-reset", Timestamp::now().unix() + resets_in)
}

fn subscriber(steps: impl IntoIterator<Item = Step>) -> Rig {
    let mut rig = Rig::new(steps);
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.log_in();
    rig
}

#[test]
fn what_only_the_owner_can_cure_ends_the_run_at_once_with_its_remedy() {
    let low_credit = http_error(400, "Your credit balance is too low to access the API.");
    for (step, remedy) in [
        (http_error(401, "invalid key"), "claude auth login"),
        (low_credit, "Add credit"),
        (refusal(), "Reword the goal"),
    ] {
        let rig = Rig::new([step]);
        let run = rig.goal(&[]).expect(FAILED).json();
        assert!(run["state"] == "failed", "{run}");
        assert!(run["cycles"] == 0, "{run}");
        assert!(run["remedy"].as_str().unwrap().contains(remedy), "{run}");
        assert!(rig.model.requests().len() <= 3);
        rig.model.script(WORKER, [bash(FIX), done()]);
        assert_eq!(rig.takeover(&["resume", "--json"]).expect(DONE).json()["cycles"], 1);
    }
}

#[test]
fn an_overload_that_outlasts_the_clis_retries_is_waited_out_and_keeps_the_work() {
    let mut rig = Rig::new([bash(FIX), http_error(529, "Overloaded"), done()]);
    rig.set("CLAUDE_CODE_MAX_RETRIES", 0);
    let run = rig
        .goal(&["--max-cycles", "1"])
        .expect(DONE)
        .saying("Waiting until")
        .saying("HTTP 529")
        .saying("529: Overloaded")
        .json();
    assert_eq!(run["cycles"], 1);
}

#[test]
fn an_unreachable_api_is_a_brake_after_the_longest_wait() {
    let mut rig = Rig::new([]);
    rig.set("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{}", takeover_testkit::free_port()));
    rig.set("CLAUDE_CODE_MAX_RETRIES", 0);
    assert_eq!(rig.goal(&["--max-wait", "7s"]).expect(BRAKED).saying("Waiting until").json()["cycles"], 0);
}

#[test]
fn a_usage_limit_shows_its_reset_and_can_be_stopped() {
    let old = Rig::with(CALC, OLD_CLAUDE, [http_error(429, "Limit").header("retry-after", 7200)]);
    for rig in [
        subscriber([window(http_error(429, "Limit"), 7200)]),
        Rig::with(CALC, CLAUDE, [window(http_error(429, "Limit"), 7200)]),
        old,
    ] {
        let run = rig.start_goal(&[]);
        until("it waits", || !rig.model.requests().is_empty() && rig.status()["waiting"].is_object());
        let until: Timestamp = serde_json::from_value(rig.status()["waiting"]["until"].clone()).unwrap();
        assert!((6900..=7200).contains(&until.since(Timestamp::now()).as_secs()), "{until}");
        rig.takeover(&["status"]).saying("running").saying("a usage limit is reached");
        rig.takeover(&["stop"]).expect(DONE);
        assert!(run.finish().expect(STOPPED).json()["cycles"] == 0);
        assert!(rig.model.requests().len() == 1);
    }
}

#[test]
fn a_limit_beyond_the_longest_wait_is_a_brake() {
    let rig = subscriber([window(http_error(429, "Limit"), 30 * 3600)]);
    assert_eq!(rig.goal(&[]).expect(BRAKED).json()["next"], "takeover resume --max-wait 30h");
}

#[test]
fn paid_overage_is_a_brake_unless_it_is_allowed_and_dollars_are_labelled() {
    let on_overage = |step| window(step, 3600).header("anthropic-ratelimit-unified-overage-status", "allowed");
    let rig = subscriber([on_overage(bash("sleep 600"))]);
    let run = rig.goal(&[]).expect(BRAKED).json();
    assert!(run["next"] == "takeover resume --allow-overage", "{run}");
    assert!(run["spend_api_equivalent"] == true, "{run}");
    rig.model.script(WORKER, [on_overage(bash(FIX)), on_overage(done())]);
    rig.takeover(&["resume", "--allow-overage"]).expect(DONE).saying("(API-equivalent)");
}

#[test]
fn an_overflowing_conversation_is_replaced() {
    let too_long = http_error(400, "prompt is too long: 1200000 tokens > 1000000 maximum");
    let rig = Rig::new([bash("touch a"), going_on(), too_long.clone()]);
    rig.model.script(takeover_testkit::model::SUBAGENT, [too_long]);
    rig.goal(&[]).expect(FAILED).saying("outgrew the model's context, although it had only begun").saying("too long");
    assert!(rig.shown().contains("This is a new conversation"));
    assert!(!rig.shown().contains("This is cycle 1"));
}

#[test]
fn with_two_accounts_the_owner_says_who_pays_and_a_resume_keeps_to_it() {
    let mut rig = Rig::new([going_on()]);
    rig.log_in();
    rig.goal(&[]).expect(USAGE).saying("two accounts could pay").saying("--pay");
    rig.goal(&["--pay", "subscription", "--max-cycles", "1"]).expect(BRAKED);
    rig.goal(&["--pay", "api-key", "--max-cycles", "1"]).expect(BRAKED);
    rig.env.remove("ANTHROPIC_API_KEY");
    rig.takeover(&["resume", "--max-cycles", "2"]).expect(USAGE).saying("an API key is to pay");
    let credentials: Vec<_> = rig.model.requests().into_iter().map(|request| request.credential).collect();
    assert_eq!(credentials, ["Bearer made-up-access", "made-up-key"]);
}

/// The first conversation is spoilt by what a command prints: at once, or only when it is resumed.
fn spoilt<const STATUS: u16, const WHEN_RESUMED: bool>(request: &serde_json::Value) -> Step {
    let messages = request["messages"].to_string();
    match ["spoilt-77", "mended-88", "is cycle 2"].map(|words| messages.contains(words)) {
        [true, _, false] if WHEN_RESUMED => going_on(),
        [true, ..] => http_error(STATUS, "It is spoilt."),
        [_, true, _] => done(),
        [_, _, true] => bash(&format!("{FIX}; echo mended-$((80 + 8))")),
        _ => bash("touch first; echo spoilt-$((70 + 7))"),
    }
}

#[test]
fn a_conversation_that_the_api_rejects_is_replaced_whether_or_not_it_was_resumed() {
    for reflex in [spoilt::<400, true>, spoilt::<400, false>, spoilt::<413, true>, spoilt::<413, false>] {
        let rig = Rig::new([]);
        rig.model.react(WORKER, reflex);
        assert_eq!(rig.goal(&[]).expect(DONE).saying("It is spoilt.").json()["cycles"], 2);
        assert!(rig.shown().contains("This is a new conversation"));
        assert_eq!(rig.work("first"), "");
    }
}

#[test]
fn a_request_that_is_rejected_from_the_start_is_the_owners_to_mend() {
    let rig = Rig::new([http_error(400, "effort: no such level")]);
    let run = rig.goal(&[]).expect(FAILED).json();
    assert!(run["reason"].as_str().unwrap().contains("effort: no such level"), "{run}");
    assert_eq!(run["cycles"], 0);
}

#[test]
fn a_content_filter_or_a_refusal_blocks_one_item_of_a_plan() {
    let filtered = http_error(400, "Output blocked by content filtering policy");
    for (step, said) in [(filtered, "content filtering policy"), (refusal(), "grounds of policy")] {
        let rig = Rig::with(&[("plan.md", "- [ ] First\n- [ ] Second\n")], CLAUDE, [step]);
        let terms =
            ["--gate", "true", "--max-usd", "5", "--max-cycles", "1", "--review", "off", "--no-simplify", "--yes"];
        rig.takeover(&[&["run", "--plan", "plan.md"][..], &terms].concat()).expect(BRAKED);
        rig.model.script(WORKER, [bash("touch second"), done()]);

        let run = rig.takeover(&["resume", "--max-cycles", "2", "--json"]).expect(crate::NEEDS_OWNER).json();

        assert_eq!([&run["items"][0]["status"], &run["items"][1]["status"]], ["blocked", "done"]);
        assert!(run["punchlist"][0]["question"].as_str().unwrap().contains(said), "{run}");
    }
}

#[test]
fn a_program_that_lingers_after_its_result_is_ended_and_its_report_stands() {
    let rig = Rig::new([bash(FIX), done()]);
    let real = rig.home.join("bin/claude").canonicalize().unwrap();
    rig.script("claude", &format!("{} \"$@\"; case $* in *--json-schema*) exec sleep 600;; esac", real.display()));
    assert_eq!(rig.goal(&[]).expect(DONE).json()["cycles"], 1);
    assert_eq!(rig.processes(), Vec::<String>::new());
}
