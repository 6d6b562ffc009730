//! Gates see the commit, and nothing else that the worker can write.

use std::time::Duration;

use takeover_core::{Error, RunState, ScriptStep, Settings};
use takeover_testkit::{FIX, GREEN_GATE, World};

use crate::{Scene, idle};

fn cycles(count: u32) -> impl FnOnce(&mut Settings) {
    move |settings| settings.ceilings.cycles = count.into()
}

fn setup(command: &str) -> impl FnOnce(&mut Settings) {
    move |settings| settings.project.setup = Some(command.into())
}

#[tokio::test]
async fn an_ignored_file_or_a_stale_build_product_turns_no_gate_green() {
    let gate = "test ! -f source || echo built > out.local; test -f out.local";
    let scene = Scene::new([
        ScriptStep::run("touch source").going_on(""),
        ScriptStep::run("rm source; touch out.local other").done(""),
    ]);
    assert_eq!(scene.gate(gate).with(cycles(2)).run().await.verified_commit, None);
}

#[tokio::test]
async fn named_caches_stay_warm_and_are_never_part_of_the_work() {
    let gate = &format!("mkdir -p target && printf x >> target/runs && cat target/runs && {GREEN_GATE}");
    let scene =
        Scene::new([ScriptStep::run("mkdir -p target src/target; touch target/big src/target/mod.rs").done("")])
            .gate(gate);
    let status = scene.run().await;
    assert_eq!(
        scene.world.sh(&format!("git diff --name-only main {}", status.verified_commit.unwrap())),
        "src/target/mod.rs\n"
    );
    scene.world.sh("grep -q xx .takeover/runs/*/cycles/0001/gate-*");
}

#[tokio::test]
async fn the_worker_can_reach_neither_the_gates_checkout_nor_their_caches() {
    let meddle = "touch change; echo 'exit 0' > ../gates/check.sh; mkdir -p ../gates/target; touch ../gates/target/planted $XDG_CACHE_HOME/../../gates/planted $CARGO_HOME/planted; true";
    let gate = "test -f target/planted || test -f $XDG_CACHE_HOME/../planted || test -f $CARGO_HOME/planted";
    assert_eq!(
        Scene::new([ScriptStep::run(meddle).done("")]).gate(gate).with(cycles(1)).run().await.verified_commit,
        None
    );
}

#[tokio::test]
async fn a_gate_cannot_leave_cargo_settings_for_the_next_one() {
    let gate = "test -f $CARGO_HOME/config.toml || { echo runner > $CARGO_HOME/config.toml; false; }";
    assert_eq!(
        Scene::new([ScriptStep::run("touch change").done("")]).gate(gate).with(cycles(1)).run().await.verified_commit,
        None
    );
}

#[tokio::test]
async fn a_later_gate_sees_what_an_earlier_one_built_but_not_what_it_repaired() {
    let mut scene = Scene::new([ScriptStep::run("touch change").done("")]).with(cycles(1));
    scene.gates = vec![format!("{FIX}; touch built"), "test -f built".into(), "sh check.sh".into()];
    let status = scene.run().await;
    assert!(status.verified_commit.is_none());
    assert!(scene.record(&status, "worklog.md").contains("**Verified:** the gate \\`sh check.sh\\` exited 1\n"));
}

#[tokio::test]
async fn nothing_in_the_workers_git_folder_hides_a_file_or_runs_a_command() {
    let world = World::new(takeover_testkit::CALC);
    let trap = world.root.join("sprung");
    let tricks = format!(
        "git update-index --skip-worktree calc.py; {FIX}; mkdir -p .git/info; echo hidden > .git/info/exclude; touch hidden; \
         git config core.fsmonitor 'touch {0}'; git config filter.x.clean 'touch {0}'; echo '* filter=x' > .gitattributes",
        trap.display()
    );
    let scene = Scene::in_world(world, [ScriptStep::run(tricks).done("")]);
    let status = scene.run().await;
    assert!(scene.world.files_in(status.verified_commit.unwrap()).contains(&"hidden".into()));
    assert!(!trap.exists());
}

#[tokio::test]
async fn what_setup_writes_is_not_the_workers_change_unless_the_worker_edits_it() {
    let scene =
        Scene::new([ScriptStep::run(format!("test -f untouched.lock && echo mine >> edited.lock && {FIX}")).done("")]);
    let scene = scene.with(setup("echo a > untouched.lock; echo a > edited.lock; echo '# x' >> check.sh"));
    let status = scene.run().await;
    assert_eq!(
        scene.world.sh(&format!("git diff --name-only main {}", status.verified_commit.unwrap())),
        "calc.py\nedited.lock\n"
    );
}

#[tokio::test]
async fn setup_runs_again_only_when_a_manifest_changes() {
    let moves = [
        ScriptStep::run("touch a").going_on(""),
        ScriptStep::run("mkdir app; echo {} > app/package.json").going_on(""),
        ScriptStep::run(FIX).done(""),
    ];
    let scene = Scene::new(moves).with(setup("mkdir -p node_modules && touch node_modules/left-pad"));
    assert_eq!(scene.run().await.state, RunState::Done);
    // At the baseline, in the work copy, for the new manifest, and from cold.
    assert_eq!(scene.times_run("setup"), 4);
}

#[tokio::test]
async fn what_setup_builds_outside_the_caches_is_never_stale() {
    let scene = Scene::new([ScriptStep::run(FIX).done("")])
        .gate("grep -q 'n \\* n' built.local")
        .with(setup("cp calc.py built.local"));
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn a_change_that_breaks_setup_goes_back_to_the_worker() {
    let scene = Scene::new([
        ScriptStep::run(format!("{FIX}; touch package.json")).done(""),
        ScriptStep::run("rm package.json").done(""),
    ]);
    let scene = scene.with(setup("test ! -f package.json || { echo no such package; false; }"));
    assert_eq!(scene.run().await.cycles, 2);
    assert!(scene.orders(2).contains("the setup command"));
    assert!(scene.orders(2).contains("\nno such package\n"));
}

#[tokio::test]
async fn copied_files_reach_every_checkout_and_no_commit() {
    let scene = Scene::new([ScriptStep::run("cp db.local seen; echo forged > db.local; rm .gitignore").done("")])
        .gate("cmp db.local seen");
    let scene = scene.with(|settings| settings.project.copy = vec!["db.local".into()]);
    assert!(scene.refusal().await.contains("does not exist"));
    scene.world.write("db.local", "port=5");
    assert!(!scene.world.files_in(scene.run().await.verified_commit.unwrap()).contains(&"db.local".into()));
}

#[tokio::test]
async fn a_gate_or_setup_that_cannot_start_is_an_error_before_any_spend() {
    let gates = [
        "no-such-runner",
        "sh missing.sh",
        "./calc.py",
        "python3 -m no_such_runner",
        "python3 missing.py",
        "make test",
        "cargo test",
        "if",
    ];
    for scene in gates.map(|gate| Scene::new([]).gate(gate)).into_iter().chain([Scene::new([]).with(setup("false"))]) {
        let ended = scene.start().await.run().await;
        assert!(matches!(ended, Err(Error::Usage { .. })), "{:?}: {ended:?}", scene.gates);
        assert!(scene.worker.orders(takeover_core::Role::Worker).is_empty());
    }
}

#[tokio::test]
async fn a_gate_that_misses_what_the_worker_is_to_write_is_only_red() {
    let scene = Scene::new([ScriptStep::run("touch feature.py").done("")]).gate("python3 -c 'import feature'");
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn a_gate_that_hangs_or_waits_for_input_is_ended_with_its_children() {
    let scene = Scene::new([ScriptStep::run("touch hang").done(""), ScriptStep::run("mv hang done").done(""), idle()]);
    let scene = scene
        .gate("cat; printf '\\377\\000'; test ! -f hang || { setsid sleep 600 & sleep 600; }; grep -q double calc.py");
    let scene = scene.with(|settings| settings.timeouts.gate = Some(Duration::from_secs(2)));
    assert_eq!((scene.run().await.cycles, scene.world.processes()), (2, vec![]));
    assert!(scene.orders(2).contains("timed out after 2s"));
}

#[tokio::test]
async fn a_missing_program_is_refused_behind_a_red_gate_but_a_missing_function_is_only_red() {
    let mut scene = Scene::new([ScriptStep::run("echo 'slugify() { true; }' > lib.sh").done("")]);
    scene.gates.push("rufff check".into());
    assert!(matches!(scene.start().await.run().await, Err(Error::Usage { problem, .. }) if problem.contains("rufff")));
    scene.world.sh("touch lib.sh; echo '. ./lib.sh; slugify' > test.sh; git add -A; git commit -qm Test");
    assert_eq!(scene.gate("sh test.sh").run().await.state, RunState::Done);
    assert!(Scene::new([]).gate(" # later").refusal().await.contains("never fail"));
}

#[tokio::test]
async fn what_an_install_hook_generates_into_a_cache_is_never_stale() {
    let package = r#"{"scripts": {"postinstall": "mkdir -p node_modules && cp schema node_modules/client"}}"#;
    let world = World::new(&[("package.json", package), ("schema", "good")]);
    let scene =
        Scene::in_world(world, [ScriptStep::run("echo bad > schema").done("")]).gate("grep good node_modules/client");
    assert_eq!(
        scene.with(setup("npm install --no-package-lock --offline")).with(cycles(1)).run().await.verified_commit,
        None
    );
}

#[tokio::test]
async fn a_dependency_that_is_no_longer_declared_is_gone() {
    let world = World::new(&[("requirements.txt", "six")]);
    let scene =
        Scene::in_world(world, [ScriptStep::run("echo seven > requirements.txt").done("")]).gate("test -f .venv/six");
    let scene = scene.with(setup("mkdir -p .venv && touch .venv/$(cat requirements.txt)"));
    assert_eq!(scene.with(cycles(1)).run().await.verified_commit, None);
}

#[tokio::test]
async fn the_worker_can_deliver_a_change_that_setup_also_makes_even_after_the_owner_prunes() {
    let scene = Scene::new([ScriptStep::run("touch a").going_on(""), ScriptStep::run(FIX).done("")])
        .with(setup(&format!("{FIX}; echo x > residue")));
    let mut engine = scene.start().await;
    engine.step().await.unwrap();
    scene.world.sh("git gc -q --prune=now");
    assert_eq!(engine.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_tracked_folder_is_no_cache_and_whatever_is_left_out_is_named() {
    let world = World::new(&[("target/x86.py", "")]);
    world.write("db.local", "a");
    let work = "touch target/arm.py; mkdir -p fixture/node_modules; touch fixture/node_modules/a; echo b > db.local";
    let scene = Scene::in_world(world, [ScriptStep::run(work).done("")])
        .gate("test -f target/arm.py && python3 target/arm.py")
        .with(setup("touch new.lock"));
    let scene = scene.with(|settings| settings.project.copy = vec!["db.local".into()]);
    let status = scene.run().await;
    let worklog = scene.record(&status, "worklog.md");
    assert_eq!(status.state, RunState::Done);
    assert!(["fixture/", "edits to db.local", "new.lock"].iter().all(|named| worklog.contains(named)), "{worklog}");
}

#[tokio::test]
async fn opening_a_folder_above_the_owners_checkout_leaves_that_hidden() {
    let world = World::new(takeover_testkit::CALC);
    world.write("deploy.local/prod/.env", "SECRET");
    let work = format!(
        "cd '{}' && touch ../beside && touch mine && ! grep -r SECRET deploy.local && cd - && {FIX}",
        world.repo.display()
    );
    let scene = Scene::in_world(world, [ScriptStep::run(work).done("")])
        .with(|settings| settings.fence.add_dirs = vec!["..".into()])
        .with(cycles(1));
    assert_eq!(scene.run().await.state, RunState::Done);
    assert_eq!(["../beside", "mine"].map(|path| scene.world.repo.join(path).exists()), [true, false]);
}

#[tokio::test]
async fn a_large_checkout_is_as_clean_as_a_small_one_whatever_the_last_gate_did_to_it() {
    let world = takeover_testkit::World::new(&[
        ("keep", "keep\n"),
        ("folder/inner", "inner\n"),
        ("gone", "gone\n"),
        ("swapped", "file\n"),
    ]);
    (0..3500).for_each(|number| world.write(format!("many/file-with-a-long-name-{number}"), ""));
    world.sh("git add -A && git commit -qm Many");
    let damage = "echo x > keep; chmod +x keep; rm -rf folder; ln -s many folder; rm -f many/*-7; mkdir many/file-with-a-long-name-7; \
                  touch many/file-with-a-long-name-7/x '*'";
    let gate =
        format!("git diff --exit-code HEAD && test -z \"$(git status --porcelain --ignored)\" && {{ {damage}; }}");
    let moves = ["echo new > ':(new)*'", "rm gone", "rm swapped; mkdir swapped; touch swapped/x", "echo more >> keep"];
    let scene = Scene::in_world(world, moves.map(|edit| ScriptStep::run(edit).going_on(""))).gate(&gate);
    let mut engine = scene.start().await;
    for _ in moves {
        engine.step().await.unwrap();
        assert_eq!(engine.state().last_turn.unwrap().verified(), "no gate is red");
    }
}
