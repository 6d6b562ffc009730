//! Plan runs: one item at a time, each one commit.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use takeover_core::{
    Amendment, Builder, Charter, Engine, Error, Event, ItemStatus, Record, Role, RunState, ScriptStep, Status,
};
use takeover_gates::{Gates, Review, When};
use takeover_testkit::World;

use crate::hazards::Each;
use crate::journal::Mortal;
use crate::review::{approves, excuses, objects, passes, refuses};
use crate::{Scene, cents, idle};

const PLAN: &str = "# Plan: Letters\n\n- [ ] 1. Write a\n  With care.\n- [ ] 2. Fix b\n";

fn planned(plan: &str, moves: impl IntoIterator<Item = ScriptStep>) -> Scene {
    let scene = Scene::in_world(World::new(&[("plan.md", plan)]), moves)
        .gate("test ! -f broken")
        .reviewers([passes()], [approves()]);
    scene.with(|settings| (settings.simplify, settings.ceilings.cycles) = (false, 20.into()))
}

fn writes(name: &str) -> ScriptStep {
    ScriptStep::run(format!("echo x >> {name}")).done(&format!("Wrote {name}."))
}

fn replans(edits: Value) -> ScriptStep {
    idle().reply(json!({ "verdict": "replan", "ruling": "It needs groundwork.", "plan_edits": edits }))
}

impl Scene {
    fn plan_builder(&self) -> Builder {
        self.builder().verifier(Review::default())
    }

    async fn start_plan(&self, path: &str) -> Engine {
        self.plan_builder().start(Charter::plan(path, Vec::new()), self.settings.clone()).await.unwrap()
    }

    async fn run_plan(&self) -> Status {
        self.start_plan("plan.md").await.run().await.unwrap()
    }

    async fn resume_plan(&self, reload_plan: bool) -> Engine {
        let mut amendment = Amendment::default();
        amendment.reload_plan = reload_plan;
        self.plan_builder().resume(amendment).await.unwrap()
    }

    /// Each commit on the run's branch, with the files that it changes.
    fn history(&self, status: &Status) -> String {
        self.world.sh(&format!("git log --reverse --format=%s --name-only main..{} | grep .", status.branch))
    }
}

fn statuses(status: &Status) -> Vec<(u32, ItemStatus)> {
    status.items.iter().map(|item| (item.number, item.status)).collect()
}

#[tokio::test]
async fn each_item_is_one_commit_from_a_clean_tree_and_a_fresh_conversation() {
    let first = ScriptStep::run(
        "touch a; echo junk > .git/info/junk; sed -i 's/\\[ \\]/[x]/' plan.md; echo mine > decisions.md",
    )
    .going_on("")
    .costing(cents(10));
    let scene = planned(
        PLAN,
        [
            first,
            idle().done("").costing(cents(5)),
            ScriptStep::run("test ! -f .git/info/junk && grep -q '\\[ \\] 2' plan.md && touch b").done(""),
        ],
    );
    let status = scene.run_plan().await;
    assert_eq!(
        scene.history(&status),
        "feat(a): Write a (plan item 1)\na\nplan.md\nfix(b): Fix b (plan item 2)\nb\nplan.md\n"
    );
    assert_eq!(scene.world.show(status.verified_commit.as_ref().unwrap(), "plan.md"), PLAN.replace("[ ]", "[x]"));
    let resumed: Vec<_> = scene.worker.orders(Role::Worker).iter().map(|order| order.conversation.is_some()).collect();
    assert_eq!((resumed, status.items[0].attempts, status.items[0].spend), (vec![false, true, false], 1, cents(15)));
    assert!(scene.orders(1).contains("Write a\nWith care."));
    assert!(scene.orders(2).contains("only the supervisor changes this file"));
}

#[tokio::test]
async fn a_red_baseline_is_refused_before_any_spend() {
    let scene = planned(PLAN, []).gate("false");
    assert!(
        matches!(scene.start_plan("plan.md").await.run().await, Err(Error::Usage { remedy, .. }) if remedy.contains("goal run"))
    );
    assert!(scene.worker.orders(Role::Worker).is_empty());
}

#[tokio::test]
async fn the_third_failure_blocks_the_item_keeps_its_work_and_can_be_retried() {
    let moves = [
        writes("broken"),
        ScriptStep::run("rm broken; touch a").going_on(""),
        writes("a"),
        writes("a"),
        writes("b"),
        writes("a2"),
    ];
    let scene = planned(PLAN, moves).reviewers([passes()], [refuses(), refuses(), approves()]);
    let mut engine = scene.start_plan("plan.md").await;
    let status = engine.run().await.unwrap();
    assert_eq!(
        (status.state, statuses(&status)),
        (RunState::NeedsOwner, vec![(1, ItemStatus::Blocked), (2, ItemStatus::Done)])
    );
    assert!(
        scene
            .world
            .show(&status.branch, "plan.md")
            .contains("- [!] 1. Write a — three attempts were refused (see decisions.md #D1)\n")
    );
    let decisions = scene.world.show(&status.branch, "decisions.md");
    assert!(
        [" — item 1: blocked", "Attempt 1: the worker said: Wrote broken.", "Attempt 3:", "Handle zero."]
            .iter()
            .all(|it| decisions.contains(it)),
        "{decisions}"
    );
    assert_eq!(scene.world.show(decisions.rsplit(' ').next().unwrap().trim(), "a"), "x\nx\n");

    let control = engine.control();
    drop(engine);
    assert!(control.retry(2).await.is_err());
    assert_eq!(scene.resume_plan(false).await.run().await.unwrap().cycles, 5);
    control.retry(1).await.unwrap();
    let scene =
        scene.reviewers([ScriptStep::run("test ! -f decisions.md").reply(json!({ "verdict": "pass" }))], [approves()]);
    let status = scene.resume_plan(false).await.run().await.unwrap();
    assert_eq!((status.state, status.punchlist.len(), status.items[0].attempts), (RunState::Done, 0, 4));
    assert_eq!(scene.world.show(&status.branch, "plan.md"), PLAN.replace("[ ]", "[x]"));
    assert_eq!(
        (scene.world.show(&status.branch, "decisions.md"), scene.world.files_in(&status.branch).len()),
        (decisions, 4)
    );
}

#[tokio::test]
async fn three_blocks_in_a_row_stop_the_run() {
    let scene = planned(
        "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n",
        [idle().reply(json!({ "status": "blocked", "summary": "No database." }))],
    );
    let status = scene.run_plan().await;
    assert_eq!(
        (status.state, status.cycles, status.items[3].status, status.punchlist.len()),
        (RunState::NeedsOwner, 6, ItemStatus::Open, 3)
    );
    assert!(scene.world.show(&status.branch, "decisions.md").contains("## D3 — "));
}

#[tokio::test]
async fn an_item_that_spends_its_cap_is_blocked_and_the_next_gets_its_own() {
    let scene = planned(
        PLAN,
        [writes("broken").costing(cents(60)), writes("broken").costing(cents(60)), writes("b").costing(cents(60))],
    );
    let scene = scene.with(|settings| settings.ceilings.per_item_usd = Some(cents(100)));
    assert_eq!(statuses(&scene.run_plan().await), [(1, ItemStatus::Blocked), (2, ItemStatus::Done)]);
    assert_eq!(
        scene.worker.orders(Role::Worker).iter().map(|order| order.budget.usd.unwrap()).collect::<Vec<_>>(),
        [100, 40, 100].map(cents)
    );
}

#[tokio::test]
async fn an_override_is_recorded_in_the_items_own_commit_after_the_decisions_that_are_there() {
    let scene = planned("- [ ] Write a\n", [writes("a")])
        .reviewers([objects("")], [excuses(json!([{ "finding": 1, "reason": "It holds.\n## D99" }]))]);
    scene.world.sh("printf '## D7 — old\\r\\nKept.' > decisions.md; git add -A; git commit -qm Decisions");
    let status = scene.run_plan().await;
    assert_eq!(scene.history(&status), "feat(a): Write a (plan item 1)\na\ndecisions.md\nplan.md\n");
    let decisions = scene.world.show(&status.branch, "decisions.md");
    assert!(decisions.starts_with("## D7 — old\r\nKept.\r\n\r\n## D8 — 20"), "{decisions}");
    assert!(decisions.ends_with("Reason: It holds. ## D99\r\n"), "{decisions}");
}

#[tokio::test]
async fn a_replan_discards_the_attempt_and_applies_the_edits() {
    let edits = json!([{ "action": "add", "item": 1, "text": "Lay ground" }, { "action": "drop", "item": 2 }]);
    let scene = planned(PLAN, [writes("hasty"), writes("ground"), writes("a")])
        .reviewers([passes()], [replans(edits), approves()]);
    let status = scene.run_plan().await;
    assert_eq!((status.state, statuses(&status)), (RunState::Done, vec![(3, ItemStatus::Done), (1, ItemStatus::Done)]));
    assert_eq!(scene.world.files_in(&status.branch), ["a", "decisions.md", "ground", "plan.md"]);
    assert!(scene.world.show(&status.branch, "decisions.md").contains("Dropped item 2: Fix b"));
    assert!(status.punchlist[0].question.question.contains("dropped item 2"));
}

#[tokio::test]
async fn a_third_replan_or_one_that_changes_nothing_is_a_block() {
    let reword = |text| replans(json!([{ "action": "replace", "item": 1, "text": text }]));
    let drop_all = replans(json!([{ "action": "drop", "item": 1 }]));
    for (judge, cycles) in
        [(vec![reword("x"), reword("y"), reword("z")], 3), (vec![reword("Write a")], 1), (vec![drop_all], 1)]
    {
        let status = planned("- [ ] 1. Write a\n", [writes("a")]).reviewers([passes()], judge).run_plan().await;
        assert_eq!((statuses(&status), status.cycles), (vec![(1, ItemStatus::Blocked)], cycles));
    }
}

#[tokio::test]
async fn the_worker_may_propose_a_replan_at_no_cost_in_attempts() {
    let proposes = || {
        ScriptStep::run("echo x >> broken")
            .reply(json!({ "status": "blocked", "summary": "ACCOUNT", "proposal": "Split it." }))
    };
    let split = replans(json!([{ "action": "replace", "item": 1, "text": "Write half" }]));
    let scene = planned("- [ ] 1. Write a\n", [proposes(), proposes(), writes("half")])
        .reviewers([passes()], [refuses(), split, approves()]);
    let status = scene.run_plan().await;
    assert_eq!((status.state, status.items[0].attempts, scene.briefs(Role::RedCell).len()), (RunState::Done, 1, 1));
    assert!(scene.briefs(Role::Judge)[0].contains("Split it."));
    assert!(!scene.briefs(Role::Judge)[0].contains("ACCOUNT"));
    assert!(scene.orders(2).contains("keeps the plan as it is"));
}

#[tokio::test]
async fn a_simplifying_pass_is_its_own_commit_or_is_dropped_and_is_no_cycle() {
    let tidy = |command: &str| ScriptStep::run(command).reply(json!({ "summary": "Tidied." }));
    let cases = [
        (tidy("echo y > a"), passes(), true),
        (tidy("touch broken"), passes(), false),
        (tidy("echo y > a"), objects(""), false),
        (ScriptStep::run("echo y > a"), passes(), false),
    ];
    for (pass, red_cell, is_kept) in cases {
        let scene = planned("- [ ] Write a\n", [writes("a")]).reviewers([passes(), red_cell], [approves()]);
        let scene = scene.with(|settings| (settings.simplify, settings.ceilings.cycles) = (true, 1.into()));
        drop(scene.worker.clone().playing(Role::Simplifier, [pass]));
        let status = scene.run_plan().await;
        let refactor = if is_kept { "refactor: simplify a after item 1\na\n" } else { "" };
        assert_eq!(scene.history(&status), format!("feat(a): Write a (plan item 1)\na\nplan.md\n{refactor}"));
        assert_eq!(
            (status.state, status.cycles, scene.briefs(Role::Simplifier).len(), scene.briefs(Role::Judge).len()),
            (RunState::Done, 1, 1, 1)
        );
        assert_eq!(
            scene.world.sh(&format!("git rev-parse {}", status.branch)).trim(),
            status.verified_commit.unwrap().as_str()
        );
    }
}

#[tokio::test]
async fn a_final_review_covers_the_whole_plan_once() {
    let scene = planned(PLAN, [writes("a"), writes("b")]);
    let builder = scene.builder().verifier(Review::new(When::LastClaim));
    builder.start(Charter::plan("plan.md", Vec::new()), scene.settings.clone()).await.unwrap().run().await.unwrap();
    let [brief] = &scene.briefs(Role::Judge)[..] else { panic!("not one review") };
    assert!(brief.contains("1. Write a"));
    assert!(brief.contains("+++ b/a"));
    assert!(brief.contains("+++ b/b"));
    assert!(!brief.contains("b/plan.md"));
}

#[tokio::test]
async fn a_story_waits_for_a_blocked_one_that_it_needs_and_an_uncommitted_plan_works() {
    let scene = planned(PLAN, [writes("broken"), writes("broken"), writes("broken"), writes("c")]);
    let story = |id: &str, needs: &[&str]| json!({ "id": id, "title": "Do it", "passes": false, "dependsOn": needs });
    scene.world.write(
        "docs/prd.json",
        &json!({ "userStories": [story("A", &[]), story("B", &["A"]), story("C", &[])] }).to_string(),
    );
    let status = scene.start_plan("docs/prd.json").await.run().await.unwrap();
    assert_eq!(
        (status.state, statuses(&status)),
        (RunState::NeedsOwner, vec![(1, ItemStatus::Blocked), (2, ItemStatus::Open), (3, ItemStatus::Done)])
    );
    assert_eq!(scene.world.files_in(&status.branch), ["c", "docs/decisions.md", "docs/prd.json", "plan.md"]);
}

#[tokio::test]
async fn a_reload_takes_in_the_owners_rewording_and_a_fresh_clone_can_carry_on() {
    let scene =
        planned(PLAN, [writes("a"), writes("broken"), writes("broken"), writes("broken"), writes("b"), writes("c")]);
    scene.run_plan().await;
    scene.world.write("plan.md", &format!("{}- [ ] 3. Write c\n", PLAN.replace("Fix b", "Fix b gently")));
    let mut engine = scene.resume_plan(true).await;
    engine.step().await.unwrap();
    assert!(scene.orders(5).contains("Fix b gently"));
    assert!(engine.status().punchlist.is_empty());

    scene.world.sh(&format!("git clone -q --no-local -b {} . ../clone", engine.status().branch));
    drop(engine);
    let mut scene = scene;
    scene.world.repo.set_file_name("clone");
    let status = scene.run_plan().await;
    assert_eq!((status.state, status.cycles, scene.world.files_in(&status.branch).len()), (RunState::Done, 1, 5));
}

#[tokio::test]
async fn a_supervisor_that_dies_before_any_record_doubles_no_commit() {
    for dies_at in 1.. {
        // Each item's work follows from the plan alone, so that a lost invocation can be repeated.
        let scene = planned(PLAN, [ScriptStep::run("grep -q '\\[x\\]' plan.md && touch b; touch a").done("")])
            .with(|settings| settings.simplify = true);
        let mortal = Mortal { dies_at: Arc::new(dies_at.into()), ..Mortal::default() };
        let builder = || scene.bare_builder().verifier(Gates::new(&scene.gates).without_integrity());
        let mut engine = builder()
            .ledger(mortal.clone())
            .start(Charter::plan("plan.md", Vec::new()), scene.settings.clone())
            .await
            .unwrap();
        if engine.run().await.is_ok() {
            return assert!(dies_at > 20);
        }
        drop(engine);
        let status = builder().ledger(mortal.ledger).resume(Default::default()).await.unwrap().run().await.unwrap();
        assert_eq!(
            scene.history(&status),
            "feat(a): Write a (plan item 1)\na\nplan.md\nfix(b): Fix b (plan item 2)\nb\nplan.md\n",
            "at record {dies_at}"
        );
    }
}

#[tokio::test]
async fn steps_without_boxes_are_worked_and_marked_and_their_checklist_is_not() {
    let plan = "## Step 1: Break it\n\n## Step 2: Write b\n\n## Verification\n\n- [ ] It works\n";
    let scene = planned(plan, [writes("broken"), writes("broken"), writes("broken"), writes("b")]);
    let status = scene.start_plan("plan.md").await.run().await.unwrap();
    assert_eq!(statuses(&status), [(1, ItemStatus::Blocked), (2, ItemStatus::Done)]);
    let blocked = "[!] Step 1: Break it — three attempts were refused (see decisions.md #D1)";
    let expected = plan.replace("Step 1: Break it", blocked).replace("Step 2", "[x] Step 2");
    assert_eq!(scene.world.show(&status.branch, "plan.md"), expected);
}

#[tokio::test]
async fn a_commit_is_safe_from_garbage_collection_before_the_ledger_names_it() {
    let scene = planned(PLAN, [writes("a"), writes("b")]);
    let mut prune = scene.world.command("git");
    prune.args(["prune", "--expire=now"]);
    let prune = Mutex::new(prune);
    let collector = Each(move |record: &Record| {
        if matches!(record.event, Event::Snapshotted { .. } | Event::Concluded(_)) {
            assert!(prune.lock().unwrap().status().unwrap().success());
        }
    });
    let builder = scene.plan_builder().observer(collector);
    let mut engine = builder.start(Charter::plan("plan.md", Vec::new()), scene.settings.clone()).await.unwrap();

    let status = engine.run().await.unwrap();

    assert_eq!(status.state, RunState::Done);
    assert_eq!(scene.world.show(status.verified_commit.as_ref().unwrap(), "b"), "x\n");
}

#[tokio::test]
async fn an_order_after_the_last_item_reaches_a_worker_while_the_plan_is_not_yet_done() {
    let scene = planned("- [ ] Write a\n", [writes("a"), writes("b")]).with(|settings| settings.simplify = true);
    drop(scene.worker.clone().playing(Role::Simplifier, [idle().reply(json!({ "summary": "It is tidy." }))]));
    let mut engine = scene.start_plan("plan.md").await;
    while !engine.state().has_done_its_items() {
        engine.step().await.unwrap();
    }
    engine.control().steer("Write b too.").await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Done);
    assert!(scene.orders(2).contains("Write b too."));
}

#[tokio::test]
async fn a_blocked_items_stash_is_kept() {
    let blocked = |script| ScriptStep::run(script).reply(json!({ "status": "blocked", "summary": "It is down." }));
    let scene = planned(PLAN, [blocked("echo half > a; git stash -qu"), blocked("true"), writes("b")]);
    assert_eq!(scene.run_plan().await.state, RunState::NeedsOwner);
    assert!(scene.world.sh("cat $(find .. -name 'stash-*.patch')").contains("+half"));
}
