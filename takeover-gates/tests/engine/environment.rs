//! What is green for the owner is green in a run, and a broken environment costs nothing.

use std::time::Duration;

use takeover_core::{Amendment, Builder, Error, Role, RunState, ScriptStep};
use takeover_gates::Gates;
use takeover_testkit::{CALC, FIX, GATE, World};

use crate::{Scene, idle};

fn fixing() -> Scene {
    Scene::new([ScriptStep::run(FIX).done("Fixed.")])
}

fn with_files(files: &[(&str, &str)], moves: impl IntoIterator<Item = ScriptStep>) -> Scene {
    Scene::in_world(World::new(&[CALC, files].concat()), moves)
}

/// Why the run ended at its baseline, and the remedy. No agent may have been asked.
async fn refused(scene: &Scene, builder: Builder) -> String {
    let ended = builder.start("Make the tests pass.", scene.settings.clone()).await.unwrap().run().await;
    assert!(scene.worker.orders(Role::Worker).is_empty(), "a cycle was paid for");
    match ended {
        Err(Error::Usage { problem, remedy }) => format!("{problem}\n{remedy}"),
        other => panic!("not refused: {other:?}"),
    }
}

#[tokio::test]
async fn checkouts_have_the_owners_branches_upstream_and_tags() {
    let compare = "git rev-parse main origin/main origin/HEAD v1 @{upstream} && git describe --tags";
    let scene = fixing().gate(&format!("{compare} && test -z \"$(git remote)\" && {GATE}"));
    scene.world.sh(
        "git tag v1 && git branch work && git clone -q --bare . ../origin.git && git remote add origin ../origin.git",
    );
    scene.world.sh("git fetch -q origin && git remote set-head origin main && git branch -qu origin/main");
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn no_checkout_has_a_hidden_folder_in_its_path() {
    let is_plain = r"! pwd -P | grep '/\.'";
    let scene = Scene::new([ScriptStep::run(format!("{is_plain} && {FIX}")).done("Fixed.")]);
    assert_eq!(scene.gate(&format!("{is_plain} && {GATE}")).run().await.state, RunState::Done);
}

#[tokio::test]
async fn a_path_dependency_and_its_own_resolve_read_only_and_no_other_neighbour_does() {
    let manifest = |name: &str, needs: &str| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\n{needs}")
    };
    let (app, test) = (manifest("app", "near = { path = '../near' }"), "#[test]\nfn it() { assert_eq!(near::N, 7) }");
    let edit = "cargo test --offline && ! touch ../near/x && ! grep . ../near/.env && ! ls ../unnamed && echo > NOTES";
    let scene = with_files(&[("Cargo.toml", &app), ("src/lib.rs", test)], [ScriptStep::run(edit).done("Noted.")]);
    let scene = scene.gate("cargo test --offline").with(|settings| settings.project.setup = Some("cargo fetch".into()));
    scene.world.write("../near/Cargo.toml", &manifest("near", "far = { path = '../far' }"));
    scene.world.write("../near/src/lib.rs", "pub use far::N;");
    scene.world.write("../near/.env", "A=1");
    scene.world.write("../far/Cargo.toml", &manifest("far", ""));
    scene.world.write("../far/src/lib.rs", "pub const N: u8 = 7;");
    scene.world.write("../unnamed/file", "");
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn what_setup_installed_is_active_and_is_copied_with_its_paths_changed() {
    let install = r#"printf '#!/bin/sh\necho "%s"' "$PWD" > .venv/bin/tool && chmod +x .venv/bin/tool &&
        mkdir calc.egg-info && touch calc.egg-info/PKG-INFO"#;
    let sees_its_own = r#"test "$(tool)" = "$PWD" && test "$VIRTUAL_ENV" = "$PWD/.venv" && rm calc.egg-info/PKG-INFO"#;
    let moves = [
        ScriptStep::run("echo > NOTES").going_on("Begun."),
        ScriptStep::run(format!("{sees_its_own} && {FIX}")).done("Fixed."),
    ];
    let scene = Scene::new(moves).gate(&format!("{sees_its_own} && {GATE}"));
    let scene =
        scene.with(|settings| settings.project.setup = Some("python3 -m venv --without-pip .venv && pip".into()));
    scene.world.script("pip", install);
    assert_eq!(scene.run().await.state, RunState::Done);
    // The second is the cold run's.
    assert_eq!(scene.times_run("setup"), 2);
}

#[tokio::test]
async fn what_setup_built_from_the_sources_is_built_again_for_each_commit() {
    let scene = fixing().gate("cd out && sh check.sh");
    let scene = scene.with(|settings| settings.project.setup = Some("mkdir -p out && cp *.py *.sh out".into()));
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn a_baseline_that_shows_the_fences_hand_is_refused_with_its_remedy() {
    let cases = [
        ("python3 -c 'open(\"data.local\")'", "--copy data.local"),
        ("python3 -c 'import os; os.environ[\"DB_NAME\"]'", "--copy .env.local"),
        ("python3 -c 'import os; os.environ[\"DB_TOKEN\"]'", "pass_env = [\"DB_TOKEN\"] under [fence.gates]"),
        ("python3 -c 'assert 0, \"DB_NAME is not set\"'", "--copy .env.local"),
        ("cd && cat \"$PWD\"/fixtures/a.csv", "/home/fixtures/a.csv\"] under [fence.gates]"),
        ("touch /var/lib/made-by-a-gate", "write = [\"/var/lib\"]"),
        ("echo \"Cannot find module '../data.local'\"; false", "--copy data.local"),
        ("up=..; cat $up/beside/a", "read = [\"../beside/a\"]"),
    ];
    for (gate, remedy) in cases {
        let mut scene = fixing().gate(gate);
        scene.world.set("DB_TOKEN", "made-up");
        ["data.local", "../beside/a", "../home/fixtures/a.csv"].iter().for_each(|path| scene.world.write(path, ""));
        scene.world.write(".env.local", "DB_NAME=test\n");
        let refusal = refused(&scene, scene.builder()).await;
        assert!(refusal.contains(remedy), "{refusal}");
    }
}

#[tokio::test]
async fn a_complaint_that_did_not_stop_the_tests_leaves_a_red_suite_as_work() {
    let scene = fixing().gate(&format!("cat data.local; {GATE}"));
    scene.world.write("data.local", "");
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn a_red_test_that_only_mentions_a_variable_is_work() {
    for code in ["import unittest; unittest.TestCase().assertEqual('ok', 'DB_TOKEN is not set')", "{}['DB_TOKEN']"] {
        let mut scene = fixing().gate(&format!("grep -q 'n \\* n' calc.py || python3 -c \"{code}\""));
        scene.world.set("DB_TOKEN", "made-up");
        assert_eq!(scene.run().await.state, RunState::Done, "{code}");
    }
}

#[tokio::test]
async fn a_gate_tests_the_work_and_never_the_owners_checkout() {
    let spoiling = || {
        let world = World::new(&[("src/calc.py", "N = 1\n")]);
        Scene::in_world(world, [ScriptStep::run("echo N = 22 > src/calc.py").done("Changed.")])
            .with(|settings| settings.ceilings.cycles = 1.into())
    };
    let mut scene = spoiling().gate("python3 -c 'import calc; assert calc.N == 1'");
    scene.world.set("PYTHONPATH", scene.world.repo.join("src").display());
    let mut engine = scene.start().await;
    assert_eq!(engine.run().await.unwrap().state, RunState::Braked);
    assert!(scene.orders(1).contains("The gates passed"));

    let scene = spoiling().gate("~/env/bin/python -c 'import calc; assert calc.N == 1'");
    scene
        .world
        .sh(r#"python3 -m venv --without-pip ~/env && echo "$PWD/src" > "$(echo ~/env/lib/*/site-packages)/a.pth""#);
    assert_eq!(scene.run().await.state, RunState::Braked);
    assert!(scene.orders(1).contains("No module named 'calc'"));
}

#[tokio::test]
async fn a_baseline_that_times_out_is_refused() {
    let scene = fixing().gate("echo Watching; sleep 600").with(|it| it.timeouts.gate = Some(Duration::from_secs(1)));
    let refusal = refused(&scene, scene.builder()).await;
    assert!(refusal.contains("timed out after 1s before any work:\nWatching"), "{refusal}");
}

#[tokio::test]
async fn a_red_gate_that_names_no_test_is_refused_if_detected_and_is_work_if_the_owners() {
    let mend = ScriptStep::run(format!("sed -i 1d calc.py && {FIX}")).done("Fixed.");
    let scene = with_files(&[("calc.py", &format!("import absent\n{}", CALC[2].1))], [mend]);
    let refusal = refused(&scene, scene.bare_builder().verifier(Gates::new([GATE]).detected([GATE]))).await;
    assert!(refusal.contains("No module named 'absent'"), "{refusal}");
    assert!(refusal.contains("say so with --red-is-work"), "{refusal}");
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn a_detected_gate_with_a_failing_test_is_work_unless_that_lacks_a_dependency() {
    let builder = |scene: &Scene| scene.bare_builder().verifier(Gates::new([GATE]).detected([GATE]));
    let scene = fixing();
    let status = builder(&scene).start("Fix it.", scene.settings.clone()).await.unwrap().run().await.unwrap();
    assert_eq!(status.state, RunState::Done);

    let scene = with_files(&[("calc.py", &format!("{}\ndef square(n):\n    import absent\n", CALC[2].1))], []);
    assert!(refused(&scene, builder(&scene)).await.contains("its tests lack a dependency"));
}

#[tokio::test]
async fn a_failure_that_two_cycles_leave_as_it_was_goes_to_the_owner_once() {
    let scene = Scene::new([ScriptStep::run("date +%N >> NOTES").going_on("Trying.")]);
    let scene = scene.gate("echo \"linker gave up after $(date +%N) ns\"; false");
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::NeedsOwner, 2));
    assert!(status.punchlist[0].question.question.contains("linker gave up"));
    assert_eq!(scene.resume().await.run().await.unwrap().cycles, 8);
}

#[tokio::test]
async fn a_failure_that_changes_is_left_to_the_worker() {
    let scene = Scene::new([ScriptStep::run("echo more >> NOTES").going_on("Trying.")]).gate("cat NOTES; false");
    assert_eq!(scene.run().await.state, RunState::Braked);
}

#[tokio::test]
async fn a_check_counts_if_it_is_green_at_the_base_and_still_does_after_an_amendment() {
    const GREEN: &str = "! grep -n TODO calc.py";
    let moves = [
        ScriptStep::run(format!("{FIX}; echo '# TODO' >> calc.py")).done("Fixed."),
        ScriptStep::default().done("Still."),
    ];
    let scene = Scene::new(moves).with(|settings| settings.ceilings.cycles = 1.into());
    let builder = || scene.bare_builder().verifier(Gates::new([GATE]).checks([GREEN, "test -e LICENSE"]));
    let mut engine = builder().start("Fix it.", scene.settings.clone()).await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Braked);
    assert_eq!(engine.state().gate_commands(), [GATE, GREEN]);
    assert!(scene.orders(1).contains("the check `test -e LICENSE` is left out"));
    drop(engine);

    let (mut amendment, mut settings) = (Amendment::default(), scene.settings.clone());
    (settings.ceilings.cycles, settings.project.setup) = (2.into(), Some("true".into()));
    amendment.settings = Some(settings);
    let mut engine = builder().resume(amendment).await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Braked);
    assert!(engine.state().last_turn.unwrap().verified().contains(GREEN));
}

#[tokio::test]
async fn a_projects_first_dependency_is_known_to_need_a_setup() {
    let files = [("package.json", "{}"), ("a.test.js", "require('./a');"), ("a.js", "")];
    let depend = r#"echo '{"dependencies": {"bytes": "3"}}' > package.json; echo 'require("bytes")' > a.js"#;
    let scene = Scene::in_world(World::new(&files), [ScriptStep::run(depend).done(""), idle()])
        .gate("node --test")
        .with(|settings| settings.ceilings.cycles = 2.into());
    scene.run().await;
    assert!(scene.orders(2).contains("takeover resume --setup 'npm install --no-package-lock'"));
}

#[tokio::test]
async fn a_first_dependency_may_be_the_test_runner() {
    let files =
        [("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("a.test.js", "require('./a');"), ("a.js", "")];
    let depend = r#"echo '{"scripts": {"test": "uvu"}, "devDependencies": {"uvu": "0"}}' > package.json"#;
    let scene = Scene::in_world(World::new(&files), [ScriptStep::run(depend).done(""), idle()])
        .gate("npm test")
        .with(|settings| settings.ceilings.cycles = 2.into());
    scene.run().await;
    assert!(
        scene
            .orders(2)
            .contains("takeover resume --setup 'npm install --no-package-lock' --allow-host registry.npmjs.org")
    );
}
