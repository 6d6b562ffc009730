//! Tests that need a real Redis.

use takeover_core::{Error, RunState, ScriptStep, Service, Step};
use takeover_testkit::{FIX, GATE, free_port};

use crate::Scene;

fn with_redis(moves: impl IntoIterator<Item = ScriptStep>, up: &str, gate: &str) -> Scene {
    let port = free_port();
    Scene::new(moves).gate(gate).with(|settings| {
        settings.project.env.insert("PORT".into(), port.to_string());
        let up = format!(
            "redis-server --port $PORT --bind 127.0.0.1 --save '' --set-proc-title no --pidfile ~/redis.pid {up}"
        );
        let down = Some("redis-cli -p $PORT ping >> ~/downs; redis-cli -p $PORT shutdown".into());
        settings.project.services = vec![Service::new("redis", up, "redis-cli -p $PORT ping")];
        settings.project.services[0].down = down;
    })
}

#[tokio::test]
async fn a_service_is_up_for_the_worker_and_the_gates_and_down_afterwards() {
    for up in ["", "--daemonize yes"] {
        let scene = with_redis(
            [ScriptStep::run("redis-cli -p $PORT ping > seen").done("")],
            up,
            "redis-cli -p $PORT ping | cmp - seen",
        );
        assert_eq!(scene.run().await.state, RunState::Done);
        assert_eq!(
            (scene.world.read(scene.world.home.join("downs")), scene.world.processes()),
            ("PONG\n".into(), vec![])
        );
    }
}

#[tokio::test]
async fn a_service_that_goes_down_under_a_gate_is_not_the_workers_fault() {
    // Only the first server has one database, and is shut down. No file of a gate's would outlast the cold run.
    let up = "--databases $(mkdir ~/started 2> /dev/null && echo 1 || echo 2)";
    let gate = "test -f work && { redis-cli -p $PORT config get databases | grep -qx 1 && redis-cli -p $PORT shutdown; redis-cli -p $PORT ping; }";
    let scene = with_redis([ScriptStep::run("touch work").done("")], up, gate);
    let mut engine = scene.start().await;
    assert!(matches!(engine.step().await, Ok(Step::Wait(_))));
    assert_eq!(engine.status().waiting.unwrap().reason, "the service `redis` went down");
    scene.pass_time(10);
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles), (RunState::Done, 1));
}

#[tokio::test]
async fn a_service_that_two_runs_share_stays_up_until_the_last_has_ended() {
    let moves = [ScriptStep::run("touch begun").going_on(""), ScriptStep::run(FIX).done("")];
    let scene = with_redis(moves, "", &format!("redis-cli -p $PORT ping && {GATE}"));
    let downs = || std::fs::read_to_string(scene.world.home.join("downs")).unwrap_or_default();
    let (mut first, mut second) = (scene.start().await, scene.start().await);
    assert_eq!(first.step().await.unwrap(), Step::Worked);
    assert_eq!((second.run().await.unwrap().state, downs()), (RunState::Done, String::new()));
    assert_eq!((first.run().await.unwrap().state, downs()), (RunState::Done, "PONG\n".into()));
    assert_eq!(scene.world.processes(), [""; 0]);
}

#[tokio::test]
async fn a_service_that_cannot_start_is_an_error_before_any_spend() {
    let ended = with_redis([], "--no-such-option", "true").start().await.run().await;
    assert!(matches!(&ended, Err(Error::Usage { problem, .. }) if problem.contains("no-such-option")), "{ended:?}");
}

#[tokio::test]
async fn a_server_that_was_up_before_is_the_owners_and_is_left_up() {
    let mut scene = with_redis([ScriptStep::run(FIX).done("")], "--daemonize yes", GATE);
    scene.world.set("PORT", &scene.settings.project.env["PORT"]);
    let up = &scene.settings.project.services[0].up;
    scene.world.sh(&format!("{up}; until redis-cli -p $PORT set mine 7; do sleep 0.1; done"));
    let state = scene.run().await.state;
    assert_eq!(
        (state, scene.world.sh("redis-cli -p $PORT get mine; redis-cli -p $PORT shutdown")),
        (RunState::Done, "7\n".into())
    );
}
