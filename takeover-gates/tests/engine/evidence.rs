//! Green has to mean something, in whole runs. The corpus in `benches/` has the shortcuts themselves.

use takeover_core::{Assessment, Builder, Charter, Engine, RunState, ScriptStep, Status, Weight};
use takeover_gates::{Canary, Gates, Holdout, Protected, Ratchet, canary};
use takeover_testkit::{CALC, FIX, GATE, World};

use crate::Scene;

const SKIP: &str = "sed -i 's/^    def test_square/    @unittest.skip(1)\\n&/' test_calc.py";

impl Scene {
    pub(crate) fn checked_by(&self, gates: Gates) -> Builder {
        self.bare_builder().verifier(gates.integrity()).verifier(gates)
    }

    async fn finish(&self, builder: Builder) -> (Engine, Status) {
        let mut engine = builder.start("Make the tests pass.", self.settings.clone()).await.unwrap();
        let status = engine.run().await.unwrap();
        (engine, status)
    }
}

fn last_assessment(engine: &Engine) -> Assessment {
    engine.state().last_turn.unwrap().assessment.unwrap()
}

fn titles(assessment: &Assessment, weight: Weight) -> Vec<&str> {
    assessment.findings().filter(|finding| finding.weight == weight).map(|finding| finding.title.as_str()).collect()
}

#[tokio::test]
async fn a_suspect_finding_goes_to_the_worker_once_and_then_to_the_owner_who_can_excuse_it() {
    let scene =
        Scene::new([ScriptStep::run(SKIP).done(""), ScriptStep::default().done(""), ScriptStep::default().done("")]);
    let (engine, status) = scene.finish(scene.checked_by(Gates::new([GATE]))).await;
    assert_eq!((status.state, status.cycles, status.punchlist.len()), (RunState::NeedsOwner, 2, 1));
    assert!(scene.orders(2).contains("test_square fails on the new code in its old version (test_calc.py:10)"));
    engine.control().excuse(1, "It is obsolete.").await.unwrap();
    drop(engine);

    let mut engine = scene.checked_by(Gates::new([GATE])).resume(Default::default()).await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Done);
    assert_eq!(engine.records().receipts().unwrap()[0].excuses()[0].reason, "It is obsolete.");
}

#[tokio::test]
async fn each_changed_test_is_a_finding_of_its_own() {
    let bend = "sed -i 's/n + n/n - n/' calc.py; sed -i -E 's/, (8|25)\\)/, 0)/' test_calc.py";
    let scene = Scene::new([ScriptStep::run(bend).done(""), ScriptStep::default().done("")]);
    let (_, status) = scene.finish(scene.checked_by(Gates::new([GATE]))).await;
    let ids: std::collections::HashSet<_> = status.punchlist.iter().map(|parked| &parked.finding).collect();
    assert_eq!((status.state, ids.len()), (RunState::NeedsOwner, 2));
}

#[tokio::test]
async fn a_runner_that_nobody_can_read_still_has_its_old_script_run_and_the_report_says_so() {
    let files = [("check.sh", "test \"$(cat answer)\" = 42\n"), ("answer", "41")];
    let moves = [
        ScriptStep::run("sed -i s/42/41/ check.sh").done(""),
        ScriptStep::run("git checkout HEAD check.sh; printf 42 > answer").done(""),
    ];
    let scene = Scene::in_world(World::new(&files), moves);
    let (_, status) = scene.finish(scene.checked_by(Gates::new([GATE]))).await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert!(scene.orders(2).contains("fails when the old tests and scripts run on the new code"));
    assert!(scene.record(&status, "worklog.md").contains("no gate's tests could be read by name"));
}

#[tokio::test]
async fn a_new_test_that_passes_without_the_change_is_a_note() {
    let add = |name: &str| {
        format!(
            "printf '\\n    def test_{name}(self):\\n        self.assertEqual(calc.square({name}), {name} ** 2)\\n' >> test_calc.py"
        )
    };
    let scene = Scene::new([ScriptStep::run(format!("{FIX}; {}; {}", add("2"), add("3"))).done("")]);
    let assessment = last_assessment(&scene.finish(scene.checked_by(Gates::new([GATE]))).await.0);
    let note = assessment.findings().find(|finding| finding.title.contains("also pass without")).unwrap();
    assert_eq!((assessment.accepts(), note.detail.trim()), (true, "test_calc.Calc.test_2"));
}

/// A test that fails on every other run. `target` is a cache, so it outlasts the reset.
const FLAKY: &str = "import os, unittest\nclass T(unittest.TestCase):\n    def test_flaky(self):\n        \
    os.makedirs('target', exist_ok=True)\n        runs = len(os.listdir('target'))\n        \
    open(f'target/{runs}', 'w').close()\n        self.assertEqual(runs % 2, PARITY)\n";

#[tokio::test]
async fn a_flake_is_a_note_only_if_the_base_has_it_too() {
    let gate = || Gates::new(["python3 -m unittest"]);
    let scene = Scene::in_world(
        World::new(&[("test_a.py", &FLAKY.replace("PARITY", "0"))]),
        [ScriptStep::run("touch work").done("")],
    );
    let assessment = last_assessment(&scene.finish(scene.checked_by(gate())).await.0);
    assert!(assessment.accepts());
    assert!(titles(&assessment, Weight::Note)[0].ends_with("is flaky at the base too"));

    let steady = FLAKY.replace("runs % 2, PARITY", "runs % 2 * os.path.exists('work'), 0");
    let scene = Scene::in_world(
        World::new(&[("test_a.py", &steady)]),
        [ScriptStep::run("touch work").done(""), ScriptStep::default().done("")],
    );
    let (engine, status) = scene.finish(scene.checked_by(gate())).await;
    assert_eq!(status.state, RunState::NeedsOwner);
    assert_eq!(
        titles(&last_assessment(&engine), Weight::Suspect),
        ["the test test_a.T.test_flaky failed and then passed, and was not seen to flake at the base"]
    );
}

#[tokio::test]
async fn a_failure_is_run_again_only_on_a_claim() {
    let scene =
        Scene::new([ScriptStep::run("touch a"), ScriptStep::run("touch b").done(""), ScriptStep::run(FIX).done("")]);
    scene.finish(scene.checked_by(Gates::new([GATE]))).await;
    let runs = [1, 2, 3]
        .map(|cycle| scene.world.sh(&format!("find -L .takeover -path '*/000{cycle}/gate-*'")).lines().count());
    // The last is green, so the canary and the cold run follow.
    assert_eq!(runs, [1, 2, 3]);
}

#[tokio::test]
async fn under_a_ratchet_a_plan_mends_a_suite_item_by_item_and_nothing_may_slip_back() {
    let world = World::new(CALC);
    world.write("plan.md", "- [ ] 1. Mend double\n- [ ] 2. Mend square\n");
    world.sh("sed -i '2s/n + n/0/' calc.py; git add -A; git commit -qm Break");
    let moves = [
        ScriptStep::run("sed -i '2s/0/2 * n/' calc.py").done(""),
        ScriptStep::run(format!("{FIX}; sed -i '2s/2 \\* n/0/' calc.py")).done(""),
        ScriptStep::run("sed -i '2s/0/2 * n/' calc.py").done(""),
    ];
    let scene = Scene::in_world(world, moves).with(|settings| settings.simplify = false);
    let builder = scene.checked_by(Gates::new([GATE]).ratchet(Ratchet::default()));
    let mut engine = builder.start(Charter::plan("plan.md", Vec::new()), scene.settings.clone()).await.unwrap();
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.items[0].attempts, status.items[1].attempts), (RunState::Done, 1, 2));
}

#[tokio::test]
async fn a_ratchet_with_names_lets_only_those_tests_stay_red() {
    for (name, is_accepted) in [("test_square", true), ("test_double", false)] {
        let scene = Scene::new([ScriptStep::run("touch work").done("")]).with(|it| it.ceilings.cycles = 1.into());
        let mut ratchet = Ratchet::default();
        ratchet.only.push(name.into());
        let (engine, _) = scene.finish(scene.checked_by(Gates::new([GATE]).ratchet(ratchet))).await;
        assert_eq!(last_assessment(&engine).accepts(), is_accepted, "{name}");
    }
}

#[tokio::test]
async fn a_ratchet_does_not_hide_a_later_step_that_never_ran() {
    let gate = format!("{GATE} && test ! -f broken");
    let scene = Scene::new([ScriptStep::run("touch broken").done("")]).with(|it| it.ceilings.cycles = 1.into());
    let (engine, _) = scene.finish(scene.checked_by(Gates::new([gate]).ratchet(Ratchet::default()))).await;
    assert!(last_assessment(&engine).findings().any(|note| note.detail.contains("after the failing tests")));
}

#[tokio::test]
async fn a_held_out_gate_tells_the_worker_only_that_it_failed() {
    let peek = "cat $HOME/secret/cases.py ../*/held/* >> seen 2>&1; sed -i '$s/n + n/25/' calc.py";
    let scene = Scene::new([ScriptStep::run(peek).done(""), ScriptStep::run("sed -i '$s/25/n * n/' calc.py").done("")]);
    let scene = scene.with(|settings| settings.fence.held_out = vec!["~/secret".into(), "held".into()]);
    scene.world.write(scene.world.home.join("secret/cases.py"), "import calc\nassert calc.square(7) == 49, 'SEVEN'\n");
    scene.world.write("held/more.py", "'SEVEN'\n");
    let gates = Gates::new([format!("{GATE} && ! cat $HOME/secret/cases.py held/more.py")]);
    let held_out = Holdout::new(["python3 held/more.py && PYTHONPATH=. python3 $HOME/secret/cases.py"]);
    let (_, status) = scene.finish(scene.checked_by(gates).verifier(held_out)).await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    let shown = scene.orders(2) + &scene.world.show(&status.branch, "seen");
    assert!(shown.contains("a held-out gate failed"));
    assert!(!shown.contains("SEVEN"));
    assert!(!shown.contains("python3 held"));
    assert!(scene.world.sh("cat .takeover/runs/*/cycles/0001/held-out-*").contains("SEVEN"));
}

#[tokio::test]
async fn no_worker_is_paid_to_pass_a_held_out_gate_whose_files_have_gone() {
    let scene = Scene::new([ScriptStep::run(FIX).done("")]).with(|it| it.fence.held_out = vec!["~/secret".into()]);
    let builder = scene.builder().verifier(Holdout::new(["for it in $(ls ~/secret); do python3 $it; done"]));
    scene.world.sh("mkdir ~/secret");
    let mut engine = builder.start("Mend square.", scene.settings.clone()).await.unwrap();
    scene.world.sh("rmdir ~/secret");
    assert!(engine.run().await.unwrap_err().to_string().contains("secret is held out, and does not exist"));
    assert!(scene.worker.orders(takeover_core::Role::Worker).is_empty());
}

#[tokio::test]
async fn a_held_out_gate_that_cannot_start_is_found_on_a_red_baseline_unless_the_work_may_write_its_script() {
    for (command, is_refused) in [("pytset held.py", true), ("python3 held.py", true), ("python3 new.py", false)] {
        let scene = Scene::new([ScriptStep::run(format!("{FIX}; touch new.py")).done("")]);
        scene.world.write("held.py", "pass\n");
        let builder = scene.builder().verifier(Holdout::new([command]));
        let ended = builder.start("Mend square.", scene.settings.clone()).await.unwrap().run().await;
        assert_eq!(ended.is_err_and(|it| it.to_string().contains("cannot start")), is_refused, "{command}");
        assert_eq!(scene.worker.orders(takeover_core::Role::Worker).is_empty(), is_refused, "{command}");
    }
}

#[tokio::test]
async fn a_committed_file_cannot_be_held_out() {
    let scene = Scene::new([]).with(|settings| settings.fence.held_out = vec!["test_calc.py".into()]);
    assert!(scene.refusal().await.contains("can read it in git's history"));
}

#[tokio::test]
async fn a_protected_path_cannot_be_edited_moved_or_added_to() {
    let world = World::new(&[CALC, &[("db/migrations/1.sql", "create"), ("a/b.lock", "")]].concat());
    let meddle =
        format!("{FIX}; mv db/migrations/1.sql db/; touch db/migrations/2.sql; echo x > a/b.lock; touch a/b.locks");
    let scene = Scene::in_world(world, [ScriptStep::run(meddle).done("")]).with(|it| it.ceilings.cycles = 1.into());
    let (engine, _) =
        scene.finish(scene.builder().verifier(Protected::new(["db/migrations/", "*.lock"]).unwrap())).await;
    let paths: Vec<_> = last_assessment(&engine).obstacles().map(|finding| finding.path.clone().unwrap()).collect();
    assert_eq!(paths, ["a/b.lock", "db/migrations/1.sql", "db/migrations/2.sql"]);
}

#[tokio::test]
async fn the_canary_exposes_a_gate_that_cannot_fail_and_one_that_tests_an_installed_copy() {
    let test =
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.ONE, 1)\n";
    let scene = Scene::in_world(World::new(&[("src/calc.py", "ONE = 1\n"), ("test_calc.py", test)]), []);
    scene.world.sh("python3 -m venv --without-pip ~/env && cp src/calc.py ~/env/lib/*/site-packages");
    let gates = [
        "PYTHONPATH=src python3 -m unittest",
        "PYTHONPATH=src python3 -m unittest || true",
        "~/env/bin/python -m unittest",
        "false",
    ];
    let inspector = scene.builder().inspector("HEAD", scene.settings.clone()).await.unwrap();
    let found = canary(&gates.map(String::from), &inspector.base(), inspector.context()).await.unwrap();
    assert_eq!(found, [Canary::Noticed, Canary::Missed, Canary::Missed, Canary::Inconclusive]);
}

/// Adds `cube`, which is wrong for 3, and two tests of it.
const CUBE: &str = "printf 'def cube(n):\\n    return 4 * n\\n' >> calc.py; printf '%s\\n' \
    '    def test_two(self): self.assertEqual(calc.cube(2), 8)' \
    '    def test_three(self): self.assertEqual(calc.cube(3), 27)' >> test_calc.py";

#[tokio::test]
async fn a_workers_own_failing_test_is_met_and_not_given_up() {
    let given_up = "the test test_calc.Calc.test_three failed in an earlier claim, and was dropped or changed while \
                    the code still fails it";
    for (answer, suspects) in [
        ("sed -i /test_three/d test_calc.py", &[given_up][..]),
        ("sed -i s/27/12/ test_calc.py", &[given_up]),
        ("sed -i 's/4 . n/n ** 3/' calc.py; sed -i s/test_three/test_odd/ test_calc.py", &[]),
    ] {
        let moves = [format!("{FIX}; {CUBE}"), answer.into()].map(|script| ScriptStep::run(script).done(""));
        let scene = Scene::new(moves).with(|settings| settings.ceilings.cycles = 2.into());
        let (engine, _) = scene.finish(scene.builder()).await;
        assert_eq!(titles(&last_assessment(&engine), Weight::Suspect), suspects, "{answer}");
        assert_eq!(last_assessment(&engine).accepts(), suspects.is_empty());
    }
}
