//! Runs each recipe as its reader would.

use std::path::PathBuf;

use serde_json::json;
use takeover_core::{Ceilings, CommandWorker, Engine, Host, Metering, RunState, Usd};
use takeover_gates::Gates;
use takeover_testkit::model::{WORKER, bash, done, text, tool};
use takeover_testkit::{CALC, CLAUDE, FIX, GATE, Running, World};

/// `cargo test` builds the examples beside the folder that holds this test.
fn recipe(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    test.ancestors().nth(2).expect("it is within the build folder").join("examples").join(name)
}

#[test]
fn embed_holds_the_work_to_its_own_verifier() {
    let mut world = World::new(CALC);
    let model = world.install_claude(CLAUDE);
    model.script(WORKER, [bash(FIX), done(), bash("touch CHANGELOG.md"), done()]);
    Running::start(&mut world.command(recipe("embed"))).finish().expect(0).saying("done after 2 cycles");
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
