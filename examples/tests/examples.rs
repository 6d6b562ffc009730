//! Runs each example as its reader would.

use std::path::PathBuf;

use serde_json::json;
use takeover_core::{Ceilings, CommandWorker, Engine, Host, Metering, RunState, Usd};
use takeover_gates::Gates;
use takeover_testkit::model::{JUDGE, Model, WORKER, bash, done, reply, text, tool};
use takeover_testkit::{CALC, CLAUDE, FIX, GATE, Hosting, Outcome, Running, World, until};

/// `cargo test` builds the examples beside the folder that holds this test.
fn example(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    test.ancestors().nth(2).expect("it is within the build folder").join("examples").join(name)
}

fn with_claude() -> (World, Model) {
    let mut world = World::new(CALC);
    let model = world.install_claude(CLAUDE);
    (world, model)
}

fn run(world: &World, name: &str, arguments: &[&str]) -> Outcome {
    Running::start(world.command(example(name)).args(arguments)).finish()
}

#[test]
fn embed_holds_the_work_to_its_own_verifier() {
    let (world, model) = with_claude();
    model.script(WORKER, [bash(FIX), done(), bash("touch CHANGELOG.md"), done()]);
    run(&world, "embed", &[]).expect(0).saying("done after 2 cycles");
    assert!(model.asked(WORKER)[2].text().contains("CHANGELOG.md is missing"));
}

#[tokio::test]
async fn opencode_works_behind_its_script_and_resumes_its_conversation() {
    let mut world = World::new(CALC);
    let (model, shell) = (world.install_opencode(), |command| tool("bash", json!({ "command": command })));
    let claim = || text(r#"{"status": "done", "summary": "Fixed."}"#);
    model.script("", [shell("echo first-try"), claim(), shell(FIX), claim()]);
    world.write("opencode.py", include_str!("../opencode.py"));

    let mut agent = CommandWorker::new(["python3", "./opencode.py"]);
    (agent.reports, agent.pass_env) = (Metering::Dollars, vec!["ANTHROPIC_API_KEY".into()]);
    agent.model = Some("anthropic/claude-sonnet-5".into());
    let builder = Engine::builder(&world.repo, agent).host(Host::with_env(&world.env)).verifier(Gates::new([GATE]));
    let status = builder.start("Fix it.", Ceilings::new(Usd::dollars(1), 2)).await.unwrap().run().await.unwrap();

    assert_eq!((status.state, status.spend.usd, status.spend.tokens), (RunState::Done, Usd::from_micros(4000), 400));
    assert!(model.requests()[3].text().contains("first-try"));
}

#[test]
fn the_ratchet_refuses_work_that_is_green_but_slower() {
    let (world, model) = with_claude();
    world.sh("echo 'wc -l < calc.py' > bench.sh && git add -A && git commit -qm Bench");
    model.script(
        WORKER,
        [bash(&format!("{FIX}; echo '# slow' >> calc.py")), done(), bash("sed -i '$d' calc.py"), done()],
    );
    run(&world, "benchmark_ratchet", &[]).expect(0).saying("done after 2 cycles");
    assert!(model.asked(WORKER)[2].text().contains("the benchmark went from 6 to 7"));
}

#[test]
fn a_persons_answer_reaches_the_worker() {
    let (world, model) = with_claude();
    let asking = reply(json!({ "status": "blocked", "decisions_needed": [{ "question": "Which operator?" }] }));
    model.script(WORKER, [asking, bash(FIX), done()]);
    let shown = world.sh(&format!("echo 'The asterisk.' | {}", example("ask_a_person").display()));
    assert!(shown.starts_with("Which operator?"), "{shown}");
    assert!(shown.contains("done after 2 cycles"), "{shown}");
    assert!(model.asked(WORKER)[1].text().contains("The asterisk."));
}

#[test]
fn a_worker_that_is_no_model_is_held_to_the_gate_and_its_events_can_be_read() {
    let world = World::new(CALC);
    world.write("fix.sh", &format!("if [ -e tried ]; then {FIX}; fi; touch tried"));
    world.sh("git add -A && git commit -qm Fixer");
    run(&world, "own_worker", &[]).expect(0).saying("done after 2 cycles and $0.00");
    assert_eq!(
        run(&world, "read_events", &[]).expect(0).stdout,
        "cycle 1: claimed done; verified: the gate `sh check.sh` exited 1\n\
         cycle 2: claimed done; verified: accepted\nthe work is verified, for $0.00\n"
    );
}

#[test]
fn sqlite_conforms_and_holds_a_run() {
    let (world, model) = with_claude();
    model.script(WORKER, [bash(FIX), done()]);
    run(&world, "sqlite_ledger", &[]).expect(0).saying("done after 1 cycle");
    assert_eq!(world.sh(r#"grep -Rl '"type":"ended"' .takeover"#), ".takeover/run.db\n");
}

#[test]
fn a_range_is_reviewed_without_a_run() {
    let (world, model) = with_claude();
    world.sh(&format!("{FIX} && git commit -qam Fix"));
    run(&world, "review_a_range", &["HEAD~", "HEAD", "Make square right."]).expect(0);
    model.script(
        JUDGE,
        [reply(json!({ "verdict": "fix_required", "ruling": "No.", "fix_instructions": ["Handle None"] }))],
    );
    run(&world, "review_a_range", &["HEAD~", "HEAD", "Make square right."]).expect(1).saying("Handle None");
    assert!(model.asked(WORKER).is_empty());
    assert!(!world.repo.join(".takeover").exists());
}

#[test]
fn the_manual_shows_the_first_example_as_it_is() {
    let (_, code) = include_str!("../recipe.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../docs/embedding.md").contains(&format!("```rust\n{code}```")));
}

#[test]
fn a_pull_request_is_merged_once_its_check_is_green() {
    let (mut world, model) = with_claude();
    model.script(WORKER, [bash(FIX), done()]);
    world.write("takeover.toml", &format!("gates = ['{GATE}']\nreview = 'off'\nmode = 'custom'\n"));
    let github = world.host_on_github();
    let running = Running::start(&mut world.command(example("pull_request")));
    until("it is opened", || github.pulls() == ["open"]);
    github.check(&world.sh("git ls-remote origin 'takeover/*'")[..40], "ci", true, "");
    running.finish().expect(0).saying("/pull/1 is merged");
}
