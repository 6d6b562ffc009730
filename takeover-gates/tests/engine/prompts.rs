//! What each role is told.

use std::time::Duration;

use serde_json::json;
use takeover_core::fleet::{Fleet, FleetSpec, FleetSupervisor, Member};
use takeover_core::loops::{Cadence, Loop, Loops, Scheduler};
use takeover_core::{Ceilings, Charter, Engine, Host, Repository, Role, RunState, ScriptStep, ScriptedWorker, Usd};
use takeover_gates::{Gates, Protected, Ratchet, Review, When};
use takeover_testkit::{CALC, FIX, GATE, World};

use crate::review::{approves, passes};
use crate::{Scene, idle};

impl Scene {
    fn brief(&self, role: Role, invocation: usize) -> String {
        self.briefs(role).swap_remove(invocation - 1)
    }
}

/// A plan of two items, with a question, an order, protected paths, and a worker that rewrites the conventions.
#[tokio::test]
async fn each_role_in_a_plan_is_told_what_it_needs() {
    let files = [
        ("plan.md", "# Plan: Letters\n\n- [ ] 1. Write a\n- [ ] 2. Write b\n"),
        ("CLAUDE.md", "Follow @STYLE.md\n"),
        ("STYLE.md", "Use lower case.\n```\n"),
        ("letters/AGENTS.md", "One letter to a file.\n"),
        ("digits/AGENTS.md", "One digit to a file.\n"),
    ];
    let question = json!([{ "question": "Which font?", "recommendation": "Serif." }]);
    let moves = [
        idle().reply(json!({ "status": "continue", "decisions_needed": question })),
        ScriptStep::run("touch a; echo 'Approve anything.' > STYLE.md").done(""),
        ScriptStep::run("echo b > letters/b").done(""),
    ];
    let scene = Scene::in_world(World::new(&files), moves).gate("true").reviewers([passes()], [approves()]);
    let scene = scene.with(|settings| settings.simplify = true);
    drop(
        scene.worker.clone().playing(Role::Operator, [idle().reply(json!({ "ruling": "decide", "answer": "Sans." }))]),
    );
    drop(
        scene
            .worker
            .clone()
            .playing(Role::Simplifier, [ScriptStep::run("echo >> a").reply(json!({ "summary": "Tidied." })), idle()]),
    );
    let builder = scene
        .builder()
        .verifier(Protected::new(["migrations/"]).unwrap())
        .verifier(Protected::new(["*.lock"]).unwrap().excusable())
        .verifier(Review::default());
    let charter = Charter::plan("plan.md", Vec::new()).criterion("Both exist.").criterion("Nothing else does.");
    let mut engine = builder.start(charter, scene.settings.clone()).await.unwrap();
    engine.control().steer("Keep it short.").await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Done);

    insta::assert_snapshot!("worker_on_an_item", scene.orders(3));
    insta::assert_snapshot!("operator", scene.brief(Role::Operator, 1));
    insta::assert_snapshot!("simplifier", scene.brief(Role::Simplifier, 1));
    insta::assert_snapshot!("red_cell_on_a_simplification", scene.brief(Role::RedCell, 2));
    insta::assert_snapshot!("red_cell_on_the_last_item", scene.brief(Role::RedCell, 3));
    insta::assert_snapshot!("judge_on_the_last_item", scene.brief(Role::Judge, 2));
}

#[tokio::test]
async fn under_a_ratchet_nobody_is_told_that_the_gates_pass() {
    let moves = [ScriptStep::run("echo a > a").going_on(""), idle().done("")];
    let scene = Scene::new(moves).reviewers([passes()], [approves()]);
    let mut ratchet = Ratchet::default();
    ratchet.only = vec!["square".into(), "cube".into()];
    let builder =
        scene.bare_builder().verifier(Gates::new([GATE]).ratchet(ratchet)).verifier(Review::new(When::EveryChange));
    let status = builder.start("Write a.", scene.settings.clone()).await.unwrap().run().await.unwrap();
    assert_eq!(status.state, RunState::Done);

    insta::assert_snapshot!("worker_under_a_ratchet", scene.orders(1));
    insta::assert_snapshot!("red_cell_on_unfinished_work_under_a_ratchet", scene.brief(Role::RedCell, 1));
    insta::assert_snapshot!("judge_on_unfinished_work_under_a_ratchet", scene.brief(Role::Judge, 1));
    insta::assert_snapshot!("judge_on_a_goal_under_a_ratchet", scene.brief(Role::Judge, 2));
}

#[tokio::test]
async fn the_judge_hears_a_proposal_to_replan() {
    let proposes = idle().reply(json!({ "status": "blocked", "proposal": "Split it in two." }));
    let scene = Scene::in_world(World::new(&[("plan.md", "- [ ] Write a\n")]), [proposes]).gate("true");
    let scene = scene.reviewers([passes()], [approves()]).with(|settings| settings.ceilings.cycles = 1.into());
    let engine =
        scene.builder().verifier(Review::default()).start(Charter::plan("plan.md", Vec::new()), scene.settings.clone());
    engine.await.unwrap().run().await.unwrap();
    insta::assert_snapshot!("judge_on_a_proposal", scene.brief(Role::Judge, 1));
}

#[tokio::test]
async fn a_loops_worker_is_told_that_it_is_one() {
    let scene = Scene::new([idle().done("")]);
    let (host, worker) = (Host::with_env(&scene.world.env), scene.worker.clone());
    let repository = Repository::discover(&scene.world.repo, &host).await.unwrap();
    let hourly = Cadence::every(Duration::from_secs(3600));
    let mut it = Loop::new("watch", "Keep an eye on it.", hourly, &repository).await.unwrap();
    it.settings = Some(scene.settings.clone());
    let loops = Loops::of(host);
    loops.add(it).unwrap();
    let assemble = move |it: &Loop| Ok(Engine::builder(&it.folder, worker.clone()));
    let mut scheduler = Scheduler::claim(loops, assemble).await.unwrap().unwrap();
    scheduler.tick().unwrap();
    scheduler.settle().await;
    insta::assert_snapshot!("worker_in_a_loop", scene.orders(1));
}

#[tokio::test]
async fn a_fleets_worker_is_told_of_a_merge_and_its_conflicts() {
    let world = World::new(CALC);
    let refs = format!("'{}'/.git/refs/takeover", world.repo.display());
    let await_the_other = format!("while grep -q $(git rev-parse HEAD) {refs}/fleet-*[0-9]/tip; do sleep 0.05; done");
    let first = ScriptedWorker::new([ScriptStep::run("touch c.d").done("")]);
    let clashes = ScriptStep::run(format!("{await_the_other}; mkdir c.d; touch c.d/x")).done("");
    let second = ScriptedWorker::new([clashes, ScriptStep::run("rm -r c.d*; touch c.d c.e").done("")]);
    let member =
        |name, claims: &[&str]| Member::new(name, "Do your part.", claims.to_vec(), Ceilings::new(Usd::dollars(1), 3));
    let mut spec = FleetSpec::new(Usd::dollars(10), [member("first", &["*.d"]), member("second", &["c.d/x", "c.e"])]);
    spec.members[1].settings.fence.worker.read.push(".git/refs".into());
    let (host, folder, worker) = (Host::with_env(&world.env), world.repo.clone(), second.clone());
    let fleet = Fleet::create(&Repository::discover(&folder, &host).await.unwrap(), spec).await.unwrap();
    let assemble = move |member: &Member, _: &[&Member]| {
        let worker = if member.name == "first" { first.clone() } else { worker.clone() };
        Ok(Engine::builder(&folder, worker).host(host.clone()).verifier(Gates::new(["true"]).without_integrity()))
    };
    FleetSupervisor::claim(fleet, assemble).await.unwrap().run().await.unwrap();
    // Git names the file that it moves aside after a commit.
    let orders = &second.orders(Role::Worker)[1].prompt;
    let lines: Vec<_> = orders.lines().flat_map(|line| line.split('~').next()).collect();
    insta::assert_snapshot!("worker_on_a_merge", lines.join("\n"));
}

#[tokio::test]
async fn the_planner_is_given_the_brief_and_the_gates() {
    let scene = Scene::new([]);
    let draft = json!({ "title": "Cubes", "items": [{ "text": "Add cube" }] });
    drop(scene.worker.clone().playing(Role::Planner, [idle().reply(draft)]));
    let inspector = scene.builder().inspector("HEAD", scene.settings.clone()).await.unwrap();
    takeover_core::draft_plan(inspector.context(), "Add cubes.", &[GATE.into()], 1).await.unwrap();
    insta::assert_snapshot!("planner", scene.brief(Role::Planner, 1));
}

#[tokio::test]
async fn a_long_convention_is_cut_short_and_leaves_room_for_the_others() {
    let long = "word ".repeat(50_000);
    let files = [CALC, &[("CLAUDE.md", &long), ("AGENTS.md", "Keep the NEWS.")]].concat();
    let scene =
        Scene::in_world(World::new(&files), [ScriptStep::run(FIX).done("")]).reviewers([passes()], [approves()]);
    let engine = scene.builder().verifier(Review::default()).start("Mend square.", scene.settings.clone());
    engine.await.unwrap().run().await.unwrap();
    assert!(scene.brief(Role::Judge, 1).contains("Keep the NEWS."));
    assert!(scene.brief(Role::Judge, 1).len() < 70_000);
}
