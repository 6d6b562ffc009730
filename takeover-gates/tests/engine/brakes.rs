//! Ceilings, waits and the owner's halt.

use std::time::Duration;

use takeover_core::{
    Brake, Ending, Engine, Event, Failure, Host, Invocation, Order, Outcome, Result, Role, RunState, ScriptStep, Spend,
    Step, Timestamp, Usd, Worker, async_trait,
};
use takeover_gates::Gates;
use takeover_testkit::{FIX, GATE};

use crate::{Scene, cents, events, idle, running};

fn busy(cost: u64) -> ScriptStep {
    ScriptStep::run("echo x >> log").going_on("").costing(cents(cost))
}

fn down() -> ScriptStep {
    idle().fail(Failure::Unreachable { detail: "HTTP 529".into() })
}

#[tokio::test]
async fn each_invocation_gets_what_is_left_and_none_starts_past_the_ceiling() {
    let mut scene = Scene::new([busy(400)]);
    let mut engine = scene.start().await;
    let status = engine.run().await.unwrap();
    assert_eq!(
        (status.ending, status.spend.usd),
        (Some(Ending::Braked { brake: Brake::Usd(Usd::dollars(10)) }), Usd::dollars(12))
    );
    let warnings =
        events(&engine).await.into_iter().filter(|event| matches!(event, Event::Nearing { brake: Brake::Usd(_), .. }));
    assert_eq!(warnings.count(), 1);

    drop(engine);
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Braked);
    scene.settings.ceilings.usd = Usd::dollars(13).into();
    scene.resume().await.run().await.unwrap();
    let budgets: Vec<_> = scene.worker.orders(Role::Worker).iter().map(|order| order.budget.usd.unwrap()).collect();
    assert_eq!(budgets, [10, 6, 2, 1].map(Usd::dollars));
}

#[tokio::test]
async fn the_cap_on_a_cycle_ends_only_that_cycle() {
    let scene = Scene::new([ScriptStep::run(FIX).done("").costing(cents(150)), idle().done("")])
        .with(|settings| settings.ceilings.per_cycle_usd = Some(cents(100)));
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert!(scene.orders(2).contains("the budget ran out"));
}

#[tokio::test]
async fn unknown_spend_is_taken_for_the_whole_budget() {
    struct Reticent;
    #[async_trait]
    impl Worker for Reticent {
        async fn work(&self, _: &Order, _: &Invocation) -> Result<Outcome> {
            Ok(Outcome::default())
        }
    }
    let scene = Scene::new([]);
    let builder = Engine::builder(&scene.world.repo, Reticent)
        .host(Host::with_env(&scene.world.env))
        .verifier(Gates::new([GATE]));
    let status = builder.start("Fix it.", scene.settings.clone()).await.unwrap().run().await.unwrap();
    assert_eq!((status.state, status.cycles, status.spend), (RunState::Braked, 1, Spend::estimated(Usd::dollars(10))));
}

#[tokio::test]
async fn a_deadline_or_a_time_limit_ends_the_cycle_in_flight_and_keeps_its_work() {
    for by_deadline in [true, false] {
        let scene =
            Scene::new([ScriptStep::run("touch kept; sleep 600").done("")]).with(|settings| match by_deadline {
                true => settings.ceilings.until = Some(Timestamp::now() + Duration::from_secs(3600)),
                false => settings.ceilings.time = Some(Duration::from_secs(3600)),
            });
        let mut engine = scene.start().await;
        let overrun = async {
            running(&scene.world, "sleep 600").await;
            scene.pass_time(3600);
        };
        let status = tokio::join!(engine.run(), overrun).0.unwrap();
        assert!(matches!(status.ending, Some(Ending::Braked { brake: Brake::Until(_) | Brake::Time(_) })));
        assert!(status.cycles == 0);
        assert!(scene.world.files_in(&status.branch).contains(&"kept".into()));
    }
}

#[tokio::test]
async fn time_between_supervisors_is_not_counted() {
    let mut scene = Scene::new([busy(1), ScriptStep::run(FIX).done("")]).with(|settings| {
        (settings.ceilings.cycles, settings.ceilings.time) = (1.into(), Some(Duration::from_secs(3600)));
    });
    scene.run().await;
    scene.pass_time(86_400);
    scene.settings.ceilings.cycles = 2.into();
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_silent_or_endless_worker_loses_its_cycle_but_not_its_work() {
    for (is_silent, command) in
        [(true, "touch kept; sleep 600"), (false, "touch kept; while :; do echo; sleep 0.1; done")]
    {
        let scene = Scene::new([ScriptStep::run(command).done("").costing(cents(1)), ScriptStep::run(FIX).done("")])
            .with(|settings| {
                *if is_silent { &mut settings.timeouts.silence } else { &mut settings.timeouts.cycle } =
                    Some(Duration::from_secs(3));
            });
        let status = scene.run().await;
        assert_eq!((status.state, status.cycles), (RunState::Done, 2));
        assert!(scene.orders(2).contains(if is_silent { "no sign of life" } else { "which is the limit" }));
        assert!(scene.world.files_in(&status.branch).contains(&"kept".into()));
    }
}

#[tokio::test]
async fn a_cycle_lost_to_a_suspend_is_free() {
    let scene = Scene::new([ScriptStep::run("sleep 600").done("").costing(cents(1))])
        .with(|settings| settings.timeouts.silence = Some(Duration::from_secs(3)));
    let mut engine = scene.start().await;
    let sleep = async {
        running(&scene.world, "sleep 600").await;
        scene.pass_time(8 * 3600);
    };
    assert!(matches!(tokio::join!(engine.step(), sleep).0, Ok(Step::Wait(_))));
    assert_eq!(
        (engine.status().cycles, engine.status().waiting.unwrap().reason.as_str()),
        (0, "the machine was suspended")
    );
}

#[tokio::test]
async fn an_outage_is_waited_out_with_growing_pauses_and_uses_no_cycle() {
    let scene = Scene::new([down(), down(), down(), ScriptStep::run(FIX).done("")]);
    let mut engine = scene.start().await;
    for pause in [5, 10, 20] {
        let Step::Wait(until) = engine.step().await.unwrap() else { panic!("no wait") };
        let recorded = engine.control().records().await.unwrap().last().unwrap().at;
        assert_eq!(until.since(recorded).as_secs_f64().round(), pause as f64);
        assert_eq!(engine.step().await.unwrap(), Step::Wait(until));
        scene.pass_time(pause);
    }
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles, scene.worker.orders(Role::Worker).len()), (RunState::Done, 1, 4));
}

#[tokio::test]
async fn a_usage_limit_is_slept_through_unless_it_is_too_long() {
    let limit = |hours: u64| {
        idle().fail(Failure::UsageLimit { resets_at: Some(Timestamp::now() + Duration::from_secs(hours * 3600)) })
    };
    let scene = Scene::new([limit(5), ScriptStep::run(FIX).done("")]);
    let mut engine = scene.start().await;
    assert!(matches!(engine.step().await, Ok(Step::Wait(until)) if until.since(Timestamp::now()).as_secs() > 4 * 3600));
    scene.pass_time(5 * 3600);
    assert_eq!(engine.run().await.unwrap().state, RunState::Done);
    assert!(matches!(Scene::new([limit(7)]).run().await.ending, Some(Ending::Braked { brake: Brake::Wait(_) })));
}

#[tokio::test]
async fn a_program_that_keeps_dying_is_a_fault() {
    let scene = Scene::new([idle().fail(Failure::Crashed { detail: "signal 11".into() })]);
    let mut engine = scene.start().await;
    while engine.step().await.is_ok() {
        scene.pass_time(60);
    }
    assert_eq!((engine.status().state, scene.worker.orders(Role::Worker).len()), (RunState::Failed, 3));
}

#[tokio::test]
async fn a_pause_lets_the_cycle_finish_and_a_stop_does_not() {
    let scene = Scene::new([
        ScriptStep::run("sleep 1.5; touch late").going_on(""),
        ScriptStep::run("touch early; sleep 600; touch never"),
    ]);
    let mut engine = scene.start().await;
    let control = engine.control();
    let pause = async {
        running(&scene.world, "sleep 1.5").await;
        assert!(control.pause().await.unwrap());
    };
    let status = tokio::join!(engine.run(), pause).0.unwrap();
    assert_eq!((status.state, status.cycles), (RunState::Paused, 1));

    drop(engine);
    let mut engine = scene.resume().await;
    let stop = async {
        running(&scene.world, "sleep 600").await;
        assert!(control.stop(Duration::from_secs(60)).await.unwrap());
    };
    let status = tokio::join!(engine.run(), stop).0.unwrap();
    assert_eq!((status.state, status.cycles, scene.world.processes()), (RunState::Stopped, 1, vec![]));
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {}", status.branch)), "early\nlate\n");
}

#[tokio::test]
async fn the_stop_file_ends_a_wait_and_a_resume_removes_it() {
    let scene = Scene::new([down(), ScriptStep::run(FIX).done("")]);
    let mut engine = scene.start().await;
    engine.step().await.unwrap();
    scene.world.write(".takeover/STOP", "");
    assert_eq!(engine.run().await.unwrap().state, RunState::Stopped);
    drop(engine);
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_stop_during_the_gates_resumes_at_the_gates() {
    let scene = Scene::new([ScriptStep::run("touch slow").done("")]).gate("test -f slow && sleep 2.5");
    let mut engine = scene.start().await;
    let stopper = engine.stopper();
    let stop = async {
        running(&scene.world, "sleep 2.5").await;
        stopper.stop();
    };
    assert_eq!(tokio::join!(engine.run(), stop).0.unwrap().verified_commit, None);
    drop(engine);
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
    assert_eq!(scene.worker.orders(Role::Worker).len(), 1);
}

#[tokio::test]
async fn retries_within_a_cycle_share_its_cap() {
    let scene = Scene::new([down().costing(cents(60)), busy(1)])
        .with(|settings| settings.ceilings.per_cycle_usd = Some(cents(100)));
    let mut engine = scene.start().await;
    for _ in 0..3 {
        engine.step().await.unwrap();
        scene.pass_time(10);
    }
    let budgets: Vec<_> = scene.worker.orders(Role::Worker).iter().map(|order| order.budget.usd.unwrap()).collect();
    assert_eq!(budgets, [100, 40, 100].map(cents));
}
