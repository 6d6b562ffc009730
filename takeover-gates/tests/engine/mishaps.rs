//! Outages, amendments and late answers, none of which may cost the run or its work.

use std::time::Duration;

use serde_json::json;
use takeover_core::*;
use takeover_gates::Gates;
use takeover_testkit::{FIX, GREEN_GATE};

use crate::hazards::Each;
use crate::{Scene, idle, running};

const PLAN: &str = "- [ ] First\n- [ ] Second\n";

fn planned(moves: impl IntoIterator<Item = ScriptStep>) -> Scene {
    let scene = Scene::new(moves).gate(GREEN_GATE).with(|settings| settings.simplify = false);
    scene.world.write("plan.md", PLAN);
    scene
}

fn plan() -> Charter {
    Charter::plan("plan.md", Vec::new())
}

#[tokio::test]
async fn a_setup_that_fails_on_the_base_too_is_waited_out() {
    let mut scene = Scene::new([ScriptStep::run(format!("echo new > requirements.txt; {FIX}")).done("")]);
    let down = scene.world.home.join("registry/down");
    scene.world.sh("mkdir ~/registry");
    scene.settings.project.setup = Some(format!("test ! -e {}", down.display()));
    scene.settings.fence.setup.read.push("~/registry".into());
    let outage = down.clone();
    let goes_down = Each(move |record: &Record| {
        if matches!(record.event, Event::Snapshotted { .. }) {
            std::fs::write(&outage, "").unwrap();
        }
    });
    let mut engine = scene.builder().observer(goes_down).start("Fix it.", scene.settings.clone()).await.unwrap();

    assert!(matches!(engine.step().await, Ok(Step::Wait(_))));
    std::fs::remove_file(down).unwrap();
    scene.pass_time(10);

    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles, status.items[0].attempts), (RunState::Done, 1, 1));
}

#[tokio::test]
async fn a_setup_that_cannot_reach_an_allowed_host_is_waited_out_though_the_base_needs_none() {
    let closed = takeover_testkit::free_port();
    let mut scene = Scene::new([ScriptStep::run(format!("echo new > requirements.txt; {FIX}")).done("")]);
    scene.settings.project.setup = Some(format!("test ! -e requirements.txt || curl -fsS http://localhost:{closed}"));
    scene.settings.fence.setup.hosts.push(format!("localhost:{closed}").parse().unwrap());
    let mut engine = scene.start().await;

    assert!(matches!(engine.step().await, Ok(Step::Wait(_))));
    assert!(engine.status().waiting.unwrap().reason.contains(&closed.to_string()));
}

#[tokio::test]
async fn new_gates_do_not_strand_work_whose_setup_is_broken() {
    let mut scene = Scene::new([
        ScriptStep::run("echo broken > package.json").going_on(""),
        ScriptStep::run(format!("rm package.json; {FIX}")).done(""),
    ]);
    scene.settings.project.setup = Some("! grep -qs broken package.json".into());
    scene.settings.ceilings.cycles = 1.into();
    assert_eq!(scene.run().await.state, RunState::Braked);

    let mut amendment = Amendment::default();
    scene.settings.ceilings.cycles = 2.into();
    (amendment.settings, amendment.replace_verifiers) = (Some(scene.settings.clone()), true);
    let scene = scene.gate("true && sh check.sh");

    assert_eq!(scene.builder().resume(amendment).await.unwrap().run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_new_setup_and_new_copies_reach_the_work_copy_in_use() {
    let mut scene = Scene::new([
        ScriptStep::run("touch kept").going_on(""),
        ScriptStep::run(format!("test -e kept && test -e data.local && test -e made.local && {FIX}")).done(""),
    ]);
    scene.settings.ceilings.cycles = 1.into();
    scene.run().await;

    scene.world.write("data.local", "");
    scene.settings.ceilings.cycles = 2.into();
    (scene.settings.project.setup, scene.settings.project.copy) =
        (Some("touch made.local".into()), vec!["data.local".into()]);

    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_file_that_no_commit_could_hold_outlasts_its_blocked_item_and_a_clean() {
    let blocked = json!({ "status": "blocked" });
    let scene = planned([
        ScriptStep::run("truncate -s 101M model.bin").reply(blocked.clone()),
        idle().reply(blocked),
        ScriptStep::run("test ! -e model.bin && touch second").done(""),
    ]);
    let mut engine = scene.builder().start(plan(), scene.settings.clone()).await.unwrap();
    let (status, run) = (engine.run().await.unwrap(), engine.records().clone());
    drop(engine);

    assert_eq!(
        status.items.iter().map(|item| item.status).collect::<Vec<_>>(),
        [ItemStatus::Blocked, ItemStatus::Done]
    );
    let kept = scene.world.sh("find ~/takeover-work -name model.bin -printf %h");
    assert_ne!(kept, "");
    assert!(run.clean().await.unwrap_err().to_string().contains(kept.rsplit_once('/').unwrap().0));
    assert!(scene.record(&status, "worklog.md").contains("/kept/"));
}

#[tokio::test]
async fn a_tracked_file_that_grows_past_the_limit_is_left_out() {
    let scene = Scene::new([
        ScriptStep::run(format!("{FIX}; truncate -s 101M check.sh")).done(""),
        ScriptStep::run("git checkout check.sh").done(""),
    ]);

    assert_eq!(scene.run().await.state, RunState::Done);
    assert!(scene.orders(2).contains("larger than 100 MB (check.sh)"), "{}", scene.orders(2));
    let sizes = scene.world.sh("git cat-file --batch-all-objects --batch-check='%(objectsize)'");
    assert!(sizes.lines().all(|size| size.len() < 7), "{sizes}");
}

#[tokio::test]
async fn an_answer_that_comes_while_services_shut_down_is_acted_on() {
    let blocked = idle().reply(json!({ "status": "blocked" }));
    let mut scene = Scene::new([blocked.clone(), blocked, ScriptStep::run(FIX).done("")]);
    scene.settings.project.services = vec![Service::new("slow", "true", "true")];
    scene.settings.project.services[0].down = Some("until [ -e ~/answered ]; do sleep 0.0517; done".into());
    let mut engine = scene.start().await;
    let control = engine.control();

    let answer = async {
        running(&scene.world, "sleep 0.0517").await;
        control.answer(1, "Go on.").await.unwrap();
        scene.world.sh("touch ~/answered");
    };

    assert_eq!(tokio::join!(engine.run(), answer).0.unwrap().state, RunState::Done);
}

/// It is out of reach until a file is there.
struct Away(std::path::PathBuf);

#[async_trait]
impl Verifier for Away {
    fn stage(&self) -> Stage {
        Stage::Claim
    }

    async fn verify(&self, _: &Change, _: &Context) -> Result<Verdict> {
        if self.0.exists() { Ok(Verdict::default()) } else { Err(Error::could_not_run("it is away")) }
    }
}

#[tokio::test]
async fn a_receipt_names_its_item_though_a_reload_has_renumbered_it() {
    let scene = planned([ScriptStep::run("echo more >> work").done("")]);
    let builder = || scene.builder().verifier(Away(scene.world.home.join("back")));
    let mut engine = builder().start(plan(), scene.settings.clone()).await.unwrap();
    assert!(matches!(engine.step().await, Ok(Step::Wait(_))));
    drop(engine);

    scene.world.write("plan.md", &format!("- [ ] Zeroth\n{PLAN}"));
    scene.world.sh("touch ~/back");
    let mut amendment = Amendment::default();
    amendment.reload_plan = true;
    let mut engine = builder().resume(amendment).await.unwrap();
    engine.run().await.unwrap();

    let items: Vec<_> = engine.records().receipts().unwrap().into_iter().map(|receipt| receipt.item).collect();
    assert_eq!(items, ["First", "Zeroth", "Second", "Work through plan.md"]);
}

/// Each invocation uses a hundred tokens.
struct Wordy;

#[async_trait]
impl Worker for Wordy {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        std::fs::write(order.folder.join("work"), invocation.logs().to_str().unwrap()).unwrap();
        Ok(Outcome::replied(json!({ "status": "done" }), Spend::reported(Usd::dollars(1)).with_tokens(100)))
    }
}

#[tokio::test]
async fn a_receipt_has_its_own_items_tokens() {
    let scene = planned([]);
    let builder = Engine::builder(&scene.world.repo, Wordy).host(Host::with_env(&scene.world.env));
    let mut engine = builder.verifier(Gates::new([GREEN_GATE])).start(plan(), scene.settings.clone()).await.unwrap();
    engine.run().await.unwrap();

    let spent: Vec<_> = engine.records().receipts().unwrap().iter().map(|it| (it.spend.usd, it.spend.tokens)).collect();
    assert_eq!(spent, [(Usd::dollars(1), 100), (Usd::dollars(1), 100), (Usd::ZERO, 0)]);
}

/// Answers each question with its own words, and counts them.
#[derive(Clone, Default)]
struct Echo(std::sync::Arc<std::sync::atomic::AtomicU32>);

#[async_trait]
impl Authority for Echo {
    async fn rule(&self, question: &Question, _: &Context) -> Result<Ruling> {
        self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        Ok(Ruling::Decide { answer: format!("Yes to {}", question.question), reason: String::new() })
    }
}

#[tokio::test]
async fn a_question_that_was_decided_long_ago_gets_its_answer_again_for_nothing() {
    let asks = |numbers: std::ops::Range<u32>| {
        let questions: Vec<_> = numbers.map(|number| json!({ "question": format!("Name {number}?") })).collect();
        ScriptStep::run("echo more >> work").reply(json!({ "status": "continue", "decisions_needed": questions }))
    };
    let scene =
        Scene::new([asks(0..10), asks(10..20), asks(20..30), asks(30..40), asks(0..1), ScriptStep::run(FIX).done("")]);
    let echo = Echo::default();
    scene
        .builder()
        .authority(echo.clone())
        .start("Fix it.", scene.settings.clone())
        .await
        .unwrap()
        .run()
        .await
        .unwrap();

    assert!(!scene.orders(5).contains("Yes to Name 0?"));
    assert!(scene.orders(6).contains("Yes to Name 0?"));
    assert_eq!(echo.0.load(std::sync::atomic::Ordering::Relaxed), 40);
}

#[tokio::test]
async fn a_stop_that_cannot_be_recorded_is_obeyed() {
    let scene = Scene::new([ScriptStep::run("sleep 600"), ScriptStep::run(FIX).done("")]);
    let mut engine = scene.start().await;
    let (control, folder) = (engine.control(), engine.records().folder().to_owned());
    let stop = async {
        running(&scene.world, "sleep 600").await;
        // Nobody can open this to append a record.
        std::fs::remove_file(folder.join("journal.lock")).unwrap();
        std::os::unix::fs::symlink("nowhere/lock", folder.join("journal.lock")).unwrap();
        control.stop(Duration::from_secs(20)).await
    };
    let run = async move { engine.run().await };

    assert!(tokio::time::timeout(Duration::from_secs(30), async { tokio::join!(run, stop) }).await.unwrap().1.unwrap());
    takeover_testkit::until("the worker is gone", || scene.world.processes().is_empty());
    std::fs::remove_file(folder.join("journal.lock")).unwrap();
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_judge_that_a_filter_stops_goes_to_the_owner_and_not_to_the_worker() {
    let mut scene = Scene::new([ScriptStep::run(FIX).done("")]);
    let filtered = idle().fail(Failure::Filtered { detail: "Blocked by policy".into() });
    scene.worker = scene
        .worker
        .playing(Role::RedCell, [idle().reply(json!({ "verdict": "pass" }))])
        .playing(Role::Judge, [filtered]);
    let builder = scene.builder().verifier(takeover_gates::Review::default());

    let status = builder.start("Fix it.", scene.settings.clone()).await.unwrap().run().await.unwrap();

    assert_eq!((status.state, status.cycles), (RunState::NeedsOwner, 1));
    assert!(
        status.punchlist[0]
            .question
            .question
            .contains("the judge gave no reply, as a content filter stopped it: Blocked")
    );
}

#[tokio::test]
async fn a_pipe_is_not_copied_in() {
    let mut scene = Scene::new([ScriptStep::run(format!("test -e data.local/file && {FIX}")).done("")]);
    scene.world.sh("mkdir data.local; touch data.local/file; mkfifo data.local/pipe");
    scene.settings.project.copy = vec!["data.local/pipe".into()];
    assert!(scene.refusal().await.contains("neither a file nor a folder"));

    scene.settings.project.copy = vec!["data.local".into()];
    assert_eq!(scene.run().await.state, RunState::Done);
}
