//! An agent behind a command.

use std::time::Duration;

use takeover_core::{Brake, Builder, Ceilings, CommandWorker, Ending, Engine, Host, Limit, Metering, RunState, Usd};
use takeover_gates::Gates;
use takeover_testkit::{CALC, FIX, GATE, World};

const DONE: &str = r#"printf '{\n  "status": "done"\n}\n'"#;

fn agent(world: &World, script: &str, reports: Metering) -> Builder {
    world.write("agent.sh", script);
    let mut worker = CommandWorker::new(["sh", "./agent.sh"]);
    worker.reports = reports;
    Engine::builder(&world.repo, worker).host(Host::with_env(&world.env)).verifier(Gates::new([GATE]))
}

fn timed() -> Ceilings {
    let mut ceilings = Ceilings::new(Limit::Unlimited, 2);
    ceilings.time = Some(Duration::from_secs(600));
    ceilings
}

#[tokio::test]
async fn spend_that_cannot_be_known_needs_a_time_ceiling_and_is_never_zero() {
    let world = World::new(CALC);
    let script = format!("grep -q 'Fix it.' && grep -q WorkerReport \"$TAKEOVER_SCHEMA\" && {FIX} && {DONE}");
    for ceilings in [Ceilings::new(Usd::dollars(5), 2), Ceilings::new(Limit::Unlimited, 2)] {
        let refusal = agent(&world, &script, Metering::Nothing).propose("Fix it.", ceilings).await.err().unwrap();
        assert!(refusal.remedy().unwrap().contains("--max-time"), "{refusal}");
    }
    let mut engine = agent(&world, &script, Metering::Nothing).start("Fix it.", timed()).await.unwrap();
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.spend.to_string().as_str()), (RunState::Done, "an unknown amount"));
}

#[tokio::test]
async fn a_token_ceiling_cuts_the_agent_off() {
    let (world, mut ceilings) = (World::new(CALC), Ceilings::new(Limit::Unlimited, 9));
    ceilings.tokens = Some(250);
    let script = r#"while :; do echo '{"takeover": {"tokens": {"input": 90, "output": 10}}}'; sleep 1; done"#;
    let status = agent(&world, script, Metering::Tokens).start("Fix it.", ceilings).await.unwrap().run().await.unwrap();
    assert_eq!((status.ending, status.spend.tokens), (Some(Ending::Braked { brake: Brake::Tokens(250) }), 300));
}

#[tokio::test]
async fn only_an_object_in_the_schema_is_a_reply() {
    for said in [r#"["done"]"#, r#"{"status": "finished"}"#, r#"I am {"status": "done"}"#, ""] {
        let world = World::new(CALC);
        let builder = agent(&world, &format!("{FIX}; echo '{said}'"), Metering::Nothing);
        let status = builder.start("Fix it.", timed()).await.unwrap().run().await.unwrap();
        assert_eq!((status.state, status.verified_commit), (RunState::Braked, None), "{said}");
    }
}

#[tokio::test]
async fn an_agent_that_owes_a_figure_and_gives_none_is_booked_its_whole_budget() {
    let world = World::new(CALC);
    let mut engine =
        agent(&world, DONE, Metering::Dollars).start("Fix it.", Ceilings::new(Usd::dollars(5), 9)).await.unwrap();
    let status = engine.run().await.unwrap();
    assert_eq!((status.cycles, status.spend.to_string().as_str()), (1, "$5.00 (estimated)"));
}

#[tokio::test]
async fn a_message_that_cannot_be_read_ends_the_run() {
    for message in [r#"{"dollars": 1}"#, r#"{"usd": -1}"#] {
        let world = World::new(CALC);
        let builder = agent(&world, &format!(r#"echo '{{"takeover": {message}}}'; sleep 600"#), Metering::Dollars);
        let fault = builder.start("Fix it.", timed()).await.unwrap().run().await.unwrap_err();
        assert!(fault.to_string().contains("a message that cannot be read"), "{fault}");
    }
}
