//! What a program needs in order to drive runs itself.

use std::time::Duration;

use takeover_core::*;
use takeover_testkit::FIX;

use crate::{Scene, cents, events};

#[tokio::test]
async fn attaching_leaves_the_stop_file_and_the_ending_and_only_a_resume_clears_them() {
    let scene = Scene::new([ScriptStep::run(FIX).done("")]);
    drop(scene.start().await);
    scene.world.write(".takeover/STOP", "");
    for _ in 0..2 {
        assert_eq!(scene.builder().attach().await.unwrap().run().await.unwrap().state, RunState::Stopped);
    }
    assert!(scene.worker.orders(Role::Worker).is_empty());
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn attaching_keeps_a_wait_and_a_pending_pause() {
    let resets_at = Timestamp::from_unix(Timestamp::now().unix() + 3600);
    let scene = Scene::new([ScriptStep::default().fail(Failure::UsageLimit { resets_at })]);
    let waiting = scene.start().await.step().await.unwrap();
    let mut engine = scene.builder().attach().await.unwrap();
    assert_eq!(engine.step().await.unwrap(), waiting);
    engine.control().pause().await.unwrap();
    drop(engine);
    assert_eq!(scene.builder().attach().await.unwrap().run().await.unwrap().state, RunState::Paused);
    assert_eq!(scene.worker.orders(Role::Worker).len(), 1);
}

#[tokio::test]
async fn a_chosen_id_is_used_once_and_says_nothing_of_the_kind() {
    let scene = Scene::new([]);
    let start = async |id: &str| scene.builder().id(id).start("Fix it.", scene.settings.clone()).await;
    let run = start("loop-the-loop").await.unwrap().records().clone();
    assert_eq!((run.id(), run.kind()), ("loop-the-loop", RunKind::Own));
    assert!(start("loop-the-loop").await.err().unwrap().to_string().contains("already a run"));
    for id in ["", "../out", "Upper", "a b", "x.lock"] {
        assert!(start(id).await.err().unwrap().to_string().contains("cannot be the id"), "{id}");
    }
    drop(start("a-later-one").await.unwrap());
    assert_eq!(run.repository().runs().find(None).unwrap().id(), "a-later-one");
}

#[tokio::test]
async fn a_queue_across_repositories_shares_one_budget_and_can_be_repeated() {
    let scenes = [(); 3].map(|()| Scene::new([ScriptStep::run(FIX).done("").costing(cents(40))]));
    let mut ceiling = Budget::default();
    ceiling.usd = Some(cents(50));
    for _ in 0..2 {
        let (budget, mut states) = (SharedBudget::new(ceiling), Vec::new());
        for (number, scene) in scenes.iter().enumerate() {
            let repository = Repository::discover(&scene.world.repo, &Host::with_env(&scene.world.env)).await.unwrap();
            let run = repository.runs().named(&format!("queue-{number}")).unwrap();
            let mut assignment = Assignment::new(run, "Fix it.", scene.settings.clone());
            assignment.shared_budget = Some(budget.clone());
            let mut engine = scene.builder().take_up(assignment).await.unwrap();
            assert_eq!(engine.state().kind, RunKind::Driven);
            states.push(if engine.state().cycles > 0 { None } else { Some(engine.run().await.unwrap().state) });
        }
        assert_eq!(states[2], Some(RunState::Braked));
    }
    assert_eq!(scenes.map(|scene| scene.worker.orders(Role::Worker).len()), [1, 1, 0]);
}

#[tokio::test]
async fn a_git_that_gives_no_answer_is_an_outage() {
    let scene = Scene::new([]);
    let host = Host::with_env(&scene.world.env).git_timeout(Duration::from_secs(5));
    let mut engine = scene.builder().host(host).start("Fix it.", scene.settings.clone()).await.unwrap();
    scene.world.script("git", "exec sleep 600");
    assert!(matches!(engine.step().await.unwrap(), Step::Wait(_)));
    let Some(Event::Waiting(wait)) = events(&engine).await.pop() else { panic!("no wait was recorded") };
    assert!(wait.reason.contains("no answer in 5s"), "{}", wait.reason);
}

#[tokio::test]
async fn an_id_whose_records_are_gone_inherits_neither_work_nor_a_fresh_ceiling() {
    let mut scene = Scene::new([ScriptStep::run("touch stale").going_on(""), ScriptStep::run(FIX).done("")]);
    scene.settings.ceilings.cycles = 1.into();
    let start = async || scene.builder().id("nightly").start("Fix it.", scene.settings.clone()).await;
    start().await.unwrap().run().await.unwrap();
    scene.world.sh("rm -r .takeover .git/takeover; touch later; git add later; git commit -qm Later");
    assert!(start().await.err().unwrap().to_string().contains("no ledger"));

    scene
        .world
        .sh("git for-each-ref --format='delete %(refname)' refs/takeover refs/heads/takeover | git update-ref --stdin");
    let status = start().await.unwrap().run().await.unwrap();
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {}", status.verified_commit.unwrap())), "calc.py\n");
}

#[tokio::test]
async fn a_stop_holds_for_a_run_whose_supervisor_has_died() {
    let scene = Scene::new([]);
    let control = scene.start().await.control();
    assert!(!control.stop(Duration::ZERO).await.unwrap());
    assert_eq!(scene.builder().attach().await.unwrap().run().await.unwrap().state, RunState::Stopped);
    assert!(scene.worker.orders(Role::Worker).is_empty());
}
