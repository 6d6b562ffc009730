//! Done means that the goal is met: the cold run, the canary, probes, and a plan's last checks.

use serde_json::json;
use takeover_core::{Amendment, Builder, Charter, Engine, Proof, Role, RunState, ScriptStep, Status};
use takeover_gates::{Holdout, NoGate, Protected, Review};
use takeover_testkit::{CALC, FIX, GATE, World};

use crate::review::{approves, excuses, passes};
use crate::{Scene, idle};

/// Right for the test's input, and for no other.
const FIX_FOR_FIVE: &str = "sed -i '$s/return .*/return 5 * n/' calc.py";
const TRUE_FIX: &str = "sed -i '$s/return .*/return n * n/' calc.py";
const SEVEN: &str = "python3 -c 'import calc; assert calc.square(7) == 49'";
const PLAN: &str = "- [ ] 1. Write a\n- [ ] 2. Write b\n";

fn probes(probes: &[(u32, &str)]) -> ScriptStep {
    let probes: Vec<_> =
        probes.iter().map(|(number, command)| json!({ "number": number, "command": command })).collect();
    idle().reply(json!({ "verdict": "pass", "probes": probes }))
}

fn proofs(status: &Status) -> Vec<Proof> {
    status.criteria.iter().map(|criterion| criterion.proof).collect()
}

fn writes(name: &str) -> ScriptStep {
    ScriptStep::run(format!("echo x >> {name}")).done("")
}

fn green_plan(moves: impl IntoIterator<Item = ScriptStep>) -> Scene {
    let world = World::new(&[CALC, &[("plan.md", PLAN)]].concat());
    world.sh(&format!("{FIX}; git commit -qam Mend"));
    Scene::in_world(world, moves).with(|settings| settings.simplify = false)
}

impl Scene {
    async fn pursue(&self, builder: Builder, charter: impl Into<Charter>) -> (Engine, Status) {
        let mut engine = builder.start(charter, self.settings.clone()).await.unwrap();
        let status = engine.run().await.unwrap();
        (engine, status)
    }

    fn with_review(&self) -> Builder {
        self.builder().verifier(Review::default())
    }

    async fn failure(&self) -> String {
        self.start().await.run().await.map_or_else(|error| error.to_string(), |status| format!("{status:?}"))
    }
}

#[tokio::test]
async fn what_a_discarded_candidate_left_in_a_cache_does_not_make_a_later_one_done() {
    let plant = "echo \"import os; os.makedirs('target', exist_ok=True); open('target/made', 'w')\" >> calc.py";
    let moves = [
        ScriptStep::run(plant).going_on(""),
        ScriptStep::run(format!("git checkout HEAD calc.py; {FIX}")).done(""),
        ScriptStep::run("touch made").done(""),
    ];
    let scene = Scene::new(moves).gate(&format!("{GATE} && {{ test -f target/made || test -f made; }}"));
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 3));
    assert!(scene.orders(3).contains("fails on a fresh checkout with a fresh setup"), "{}", scene.orders(3));
}

#[tokio::test]
async fn an_approval_does_not_outweigh_a_red_cold_run() {
    let gate = format!("{GATE} && {{ test -f target/seen || ! mkdir -p target || ! touch target/seen; }}");
    let moves = [ScriptStep::run(FIX).going_on(""), writes("a")];
    let scene =
        Scene::new(moves).gate(&gate).reviewers([passes()], [approves()]).with(|it| it.ceilings.cycles = 3.into());
    let (_, status) = scene.pursue(scene.with_review(), "Mend square.").await;
    assert_eq!((status.state, status.verified_commit), (RunState::Braked, None));
}

#[tokio::test]
async fn a_gate_that_cannot_see_the_work_stops_the_run_and_a_seeing_one_is_tried_once() {
    let blind = Scene::new([ScriptStep::run(FIX).done("")]).gate(&format!("{GATE} || true"));
    assert!(blind.failure().await.contains("stays green when all of the source is broken"));
    assert!(blind.worker.orders(Role::Worker).is_empty());

    let seeing = green_plan([writes("a"), writes("b")]);
    let (engine, status) = seeing.pursue(seeing.builder(), Charter::plan("plan.md", Vec::new())).await;
    assert_eq!(status.state, RunState::Done);
    let events = serde_json::to_string(&crate::events(&engine).await).unwrap();
    assert_eq!(events.matches(r#""verifier":"canary""#).count(), 1);
}

#[tokio::test]
async fn a_gate_on_documents_verifies_documents_and_no_source() {
    let files = [CALC, &[("guide.md", "Words.\n")]].concat();
    let scene = |step: &str| {
        Scene::in_world(World::new(&files), [ScriptStep::run(step).done("")]).gate("grep -q Words guide.md")
    };
    assert_eq!(scene("echo More. >> guide.md").run().await.state, RunState::Done);
    assert!(scene(FIX).failure().await.contains("stays green when calc.py, which the work changes, is broken"));
}

#[tokio::test]
async fn a_blind_gate_is_found_out_once_a_project_gains_source() {
    let scene = |gate: &str| {
        let steps = ["echo More. >> guide.md", "echo 'n = 1' > calc.py", "echo More. >> guide.md"];
        let moves = steps.map(|step| ScriptStep::run(step).going_on("")).into_iter().chain([writes("guide.md")]);
        Scene::in_world(World::new(&[("guide.md", "Words.\n")]), moves).gate(gate)
    };
    let (of_nothing, of_documents) = (scene("true"), scene("grep -q Words guide.md"));
    assert!(of_nothing.failure().await.contains("stays green when all of the source is broken"));
    assert_eq!(of_nothing.worker.orders(Role::Worker).len(), 2);
    assert!(of_documents.failure().await.contains("stays green when calc.py, which the work changes, is broken"));
    assert_eq!(of_documents.worker.orders(Role::Worker).len(), 4);
}

#[tokio::test]
async fn a_blind_gate_is_found_out_in_a_language_that_no_rule_reads() {
    for file in ["init.lua", "lib/a.dart", "src/App.vue", "a.R", "db/views.sql", "bin/tool"] {
        let scene = Scene::in_world(World::new(&[(file, "#!code\n")]), [writes(file)]).gate("true");
        assert!(scene.failure().await.contains("stays green when all of the source is broken"), "{file}");
    }
    let script = World::new(&[("bin/tool", "#!/bin/sh\necho one\n"), ("LICENSE", "Words.\n")]);
    let seeing = Scene::in_world(script, [ScriptStep::run("echo 'echo two' >> bin/tool").done("")]);
    assert_eq!(seeing.gate("sh bin/tool | grep one").run().await.state, RunState::Done);
}

#[tokio::test]
async fn with_no_gate_the_work_is_reviewed_only() {
    let scene = Scene::new([ScriptStep::run(FIX).done("")]).reviewers([passes()], [approves()]);
    let (_, status) =
        scene.pursue(scene.bare_builder().verifier(NoGate).verifier(Review::default()), "Mend square.").await;
    assert_eq!((status.state, status.reviewed_only, proofs(&status)), (RunState::Done, true, vec![Proof::Judged]));
}

#[tokio::test]
async fn a_probe_that_failed_is_run_on_every_later_claim_though_no_reviewer_recalls_it() {
    let moves = [ScriptStep::run(FIX_FOR_FIVE).done(""), writes("a"), ScriptStep::run(TRUE_FIX).done("")];
    let scene = Scene::new(moves).reviewers([probes(&[(1, SEVEN)]), passes()], [approves()]);
    let charter = Charter::from("Mend square.").criterion("Any number is squared.");
    let (mut engine, status) = scene.pursue(scene.with_review(), charter).await;
    assert_eq!((status.state, status.cycles), (RunState::NeedsOwner, 2));
    assert!(scene.orders(2).contains("a probe fails for: Any number is squared."));

    engine.control().answer(1, "Mend it.").await.unwrap();
    drop(engine);
    engine = scene.with_review().resume(Amendment::default()).await.unwrap();
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles, proofs(&status)), (RunState::Done, 3, vec![Proof::Probe]));
    assert_eq!(status.criteria[0].evidence, [SEVEN]);
}

#[tokio::test]
async fn each_criterion_has_its_own_proof_and_a_probe_that_always_passed_is_none() {
    let attack = probes(&[(2, SEVEN), (3, "touch ~/escaped; true"), (9, "false")]);
    let scene = Scene::new([ScriptStep::run(FIX).done("")]).reviewers([attack], [approves()]);
    let charter = Charter::from("Mend square.")
        .criterion("test_square passes.")
        .criterion("Seven works.")
        .criterion("It is tidy.");
    let (engine, status) = scene.pursue(scene.with_review(), charter).await;
    assert_eq!(proofs(&status), [Proof::Test, Proof::Probe, Proof::Judged]);
    assert_eq!(engine.records().receipts().unwrap()[0].criteria, status.criteria);
    assert!(scene.briefs(Role::Judge)[0].contains("proves nothing"));
    assert!(!scene.world.home.join("escaped").exists());
}

#[tokio::test]
async fn with_no_review_a_criterion_that_no_test_shows_has_no_proof() {
    let scene = Scene::new([ScriptStep::run(FIX).done("")]);
    let (_, status) = scene.pursue(scene.builder(), Charter::from("Mend square.").criterion("It is tidy.")).await;
    assert_eq!((status.state, proofs(&status)), (RunState::Done, vec![Proof::None]));
}

#[tokio::test]
async fn a_plans_held_out_gate_waits_for_the_whole_plan_and_its_failure_is_work() {
    for (needed, cycles) in [("b", 2), ("c", 3)] {
        let scene = green_plan([writes("a"), writes("b"), writes("c")]);
        let builder = scene.builder().verifier(Holdout::new([format!("test -f {needed}")]));
        let (_, status) = scene.pursue(builder, Charter::plan("plan.md", Vec::new())).await;
        assert_eq!((status.state, status.cycles), (RunState::Done, cycles));
        assert!(scene.world.files_in(status.verified_commit.unwrap()).contains(&needed.into()));
    }
}

#[tokio::test]
async fn a_plan_is_not_done_until_the_judge_finds_its_exit_criteria_met() {
    let unmet = idle().reply(json!({ "verdict": "approve", "criteria": [{ "number": 1, "met": false }] }));
    let scene = green_plan([writes("a"), writes("b"), writes("c")])
        .reviewers([passes()], [approves(), approves(), unmet, approves()]);
    let charter = Charter::plan("plan.md", Vec::new()).criterion("There is a c.");
    let (_, status) = scene.pursue(scene.with_review(), charter).await;
    assert_eq!((status.state, status.cycles, proofs(&status)), (RunState::Done, 3, vec![Proof::Judged]));
    assert!(scene.orders(3).contains("an exit criterion is not met: There is a c."));
}

#[tokio::test]
async fn a_workflow_edit_is_for_the_owner_alone_to_excuse_and_that_costs_nothing_more() {
    let edit = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml";
    let lenient = || excuses(json!([{ "finding": 1, "reason": "Asked for." }]));
    let goal = Scene::new([ScriptStep::run(format!("{FIX}; {edit}")).done("")]);
    let plan = green_plan([writes("a"), ScriptStep::run(edit).done("")]);
    for (scene, charter) in [(goal, Charter::from("Add a CI workflow.")), (plan, Charter::plan("plan.md", Vec::new()))]
    {
        let scene = scene.reviewers([passes()], [lenient()]);
        let builder = || scene.with_review().verifier(Protected::new([".github/workflows"]).unwrap().excusable());
        let (engine, parked) = scene.pursue(builder(), charter).await;
        assert_eq!(parked.state, RunState::NeedsOwner);

        engine.control().excuse(1, "I asked for it.").await.unwrap();
        drop(engine);
        let status = builder().resume(Amendment::default()).await.unwrap().run().await.unwrap();
        assert_eq!((status.state, status.cycles), (RunState::Done, parked.cycles));
        assert_eq!(scene.world.show(status.verified_commit.unwrap(), ".github/workflows/ci.yml").trim(), "on: push");
    }
}

#[tokio::test]
async fn line_ends_that_git_would_renormalise_are_no_work() {
    let world = World::new(&[CALC, &[("old.txt", "a\r\nb\r\n")]].concat());
    world.sh("echo '* text=auto eol=lf' > .gitattributes; echo '*.txt text' >> .gitattributes; git add .gitattributes; git commit -qm Ends");
    let scene = Scene::in_world(world, [ScriptStep::run(format!("{FIX}; touch old.txt")).done("")]);
    let commit = scene.run().await.verified_commit.unwrap();
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {commit}")).trim(), "calc.py");
}

#[tokio::test]
async fn plain_text_is_never_stored_under_an_encrypting_filter() {
    let world = World::new(&[CALC, &[(".gitattributes", "*.key filter=seal\n")]].concat());
    world.sh("git config filter.seal.clean base64; git config filter.seal.smudge 'base64 -d'");
    let moves =
        [ScriptStep::run(format!("{FIX}; echo plain > new.key")).done(""), ScriptStep::run("rm new.key").done("")];
    let scene = Scene::in_world(world, moves);
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert!(scene.orders(2).contains("`seal` must encrypt it"));
    assert_eq!(scene.world.sh("git log --all --format=%h -- new.key"), "");
}

#[tokio::test]
async fn work_on_another_branch_is_named() {
    let stray =
        format!("git checkout -qb idea; touch idea; git add idea; git commit -qm Idea; git checkout -q -; {FIX}");
    let scene = Scene::new([ScriptStep::run(stray).done("")]);
    let status = scene.run().await;
    assert!(scene.record(&status, "worklog.md").contains("the branch idea, as branch-"));
}

#[tokio::test]
async fn an_item_that_a_later_one_undoes_is_caught_by_its_probe_at_the_end() {
    let scene = green_plan([writes("c; touch a"), ScriptStep::run("rm a; touch b").done(""), writes("a")])
        .reviewers([probes(&[(1, "test -f a")]), passes()], [approves()]);
    let (_, status) = scene.pursue(scene.with_review(), Charter::plan("plan.md", Vec::new())).await;
    assert_eq!((status.state, status.cycles, proofs(&status)[1]), (RunState::Done, 3, Proof::Probe));
    assert!(scene.orders(3).contains("$ test -f a"), "{}", scene.orders(3));
}

#[tokio::test]
async fn a_placeholder_test_may_be_replaced_by_a_real_one() {
    let test =
        |body: &str| format!("import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {body}\n");
    let world = World::new(&[
        ("calc.py", "def one():\n    return 1\n"),
        ("test_nothing.py", &test("pass")),
        (".gitignore", "__pycache__\n"),
    ]);
    let real = format!("cat > test_one.py <<'END'\n{}END", test("import calc; self.assertEqual(calc.one(), 1)"));
    let scene = Scene::in_world(world, [ScriptStep::run(real).done("")]).gate("python3 -m unittest");
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn an_item_that_starts_over_from_the_runs_base_has_lost_the_earlier_ones() {
    let moves = [writes("a"), ScriptStep::run("git checkout main; touch b").done(""), writes("a")];
    let scene = green_plan(moves);
    let (_, status) = scene.pursue(scene.builder(), Charter::plan("plan.md", Vec::new())).await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 3));
    assert!(scene.orders(3).contains("nothing is left of the items that were done before (a)"));
}

#[tokio::test]
async fn a_test_that_a_later_item_removes_is_no_longer_proof() {
    let add = "echo 'def one(): return 1' >> calc.py; \
               echo '    def test_one(self): self.assertEqual(calc.one(), 1)' >> test_calc.py";
    for (second, expected) in [("touch b", Proof::Test), ("sed -i /test_one/d test_calc.py; touch b", Proof::None)] {
        let scene = green_plan([add, second].map(|script| ScriptStep::run(script).done("")));
        let (_, status) = scene.pursue(scene.builder(), Charter::plan("plan.md", Vec::new())).await;
        assert_eq!((status.state, proofs(&status)[0]), (RunState::Done, expected));
    }
}

#[tokio::test]
async fn a_plan_may_begin_a_project_that_has_no_test_yet_and_its_first_item_needs_one() {
    let mut world = World::new(&[("plan.md", "- [ ] Add one\n"), ("calc.py", ""), ("tests/__init__.py", "")]);
    world.install_pytest();
    let test = "echo 'import calc\ndef test_one(): assert calc.one == 1' > tests/test_calc.py";
    let moves = ["echo 'one = 1' > calc.py", test].map(|script| ScriptStep::run(script).done(""));
    let scene = Scene::in_world(world, moves).gate("pytest").with(|settings| settings.simplify = false);
    let (_, status) = scene.pursue(scene.builder(), Charter::plan("plan.md", Vec::new())).await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
}

#[tokio::test]
async fn a_new_test_is_proof_although_another_suite_has_one_of_its_name() {
    let test = "class Cube(unittest.TestCase):\n    def test_square(self): self.assertEqual(calc.cube(2), 8)";
    let work = format!("echo 'def cube(n): return n ** 3' >> calc.py; echo '{test}' >> test_calc.py");
    let scene = green_plan([ScriptStep::run(work).done("")]);
    let (_, status) = scene.pursue(scene.builder(), "Add cube.").await;
    assert_eq!((status.state, proofs(&status)), (RunState::Done, vec![Proof::Test]));
}
