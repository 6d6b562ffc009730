//! Records outlast whatever is done to the checkout, and a journal that is cut short forgets nothing.

use std::time::Duration;

use takeover_core::{Amendment, Host, Landed, Landing, Live, Repository, RunState, ScriptStep};
use takeover_testkit::FIX;

use crate::{Scene, cents, running};

/// A run that was braked after one cycle of seven cents, and that is done after one more.
async fn braked() -> Scene {
    let mut scene =
        Scene::new([ScriptStep::run("touch a").going_on("").costing(cents(7)), ScriptStep::run(FIX).done("")]);
    scene.settings.ceilings.cycles = 1.into();
    scene.run().await;
    scene.settings.ceilings.cycles = 2.into();
    scene
}

#[tokio::test]
async fn a_run_resumes_whole_after_any_of_these() {
    for mishap in [
        "git clean -ffdxq",
        "git stash -q --all",
        "rm -r .takeover",
        "sed -i '4,$d' .takeover/runs/*/journal.jsonl",
        "truncate -s 0 .takeover/runs/*/journal.jsonl",
        "rm .takeover/runs/*/journal.jsonl",
        // As the first release kept them.
        "cp -rL .takeover ../records; rm -r .takeover .git/takeover; mv ../records .takeover",
    ] {
        let scene = braked().await;
        scene.world.sh(mishap);

        let status = scene.resume().await.run().await.unwrap();

        assert_eq!((status.state, status.cycles, status.spend.usd), (RunState::Done, 2, cents(7)), "{mishap}");
        assert!(scene.record(&status, "cycles/0001/1-worker/prompt.md").contains("Make the tests pass."), "{mishap}");
        assert_eq!(scene.world.sh("git status --porcelain; git clean -ffdxq"), "", "{mishap}");
        assert_eq!(scene.resume().await.status().spend.usd, cents(7), "{mishap}");
    }
}

#[tokio::test]
async fn a_record_that_cannot_be_copied_is_not_made() {
    let scene = braked().await;
    let control = scene.resume().await.control();
    let before = control.records().await.unwrap().len();
    scene.world.sh("rm -r .git/takeover/spare; touch .git/takeover/spare");

    let error = control.steer("Also this.").await.unwrap_err();

    assert!(error.to_string().contains("spare"), "{error}");
    assert_eq!(control.records().await.unwrap().len(), before);
}

#[tokio::test]
async fn a_clean_in_mid_cycle_goes_unnoticed() {
    let scene = Scene::new([ScriptStep::run(format!("sleep 1.5; {FIX}")).done("").costing(cents(3))]);
    let mut engine = scene.start().await;
    let clean = async {
        running(&scene.world, "sleep 1.5").await;
        scene.world.sh("git clean -fdxq");
    };

    let status = tokio::join!(engine.run(), clean).0.unwrap();

    assert_eq!((status.state, status.spend.usd), (RunState::Done, cents(3)));
    assert!(scene.record(&status, "worklog.md").contains("the work is verified"));
}

#[tokio::test]
async fn a_ledger_that_has_forgotten_verified_work_moves_no_ref() {
    let scene = braked().await;
    scene.world.sh("cp -r .git/takeover ../backup");
    let status = scene.resume().await.run().await.unwrap();
    scene.world.sh("rm -r .git/takeover; mv ../backup .git/takeover");

    let error = async { scene.builder().resume(Amendment::default()).await?.run().await }.await.unwrap_err();

    assert!(error.to_string().contains("verified work"), "{error}");
    assert_eq!(
        scene.world.sh(&format!("git rev-parse {}", status.branch)).trim(),
        status.verified_commit.unwrap().as_str()
    );
}

#[tokio::test]
async fn a_ledger_that_has_forgotten_a_cycle_is_not_paid_for_again() {
    let scene = braked().await;
    scene.world.sh("sed -i '4,$d' .takeover/runs/*/journal.jsonl .git/takeover/spare/*");

    let error = scene.resume().await.run().await.unwrap_err();

    assert!(error.to_string().contains("older than its work"), "{error}");
    assert_eq!(scene.worker.orders(takeover_core::Role::Worker).len(), 1);
}

#[tokio::test]
async fn a_copy_of_the_repository_has_a_work_copy_of_its_own_and_a_moved_one_keeps_its_old_one() {
    let mut scene = braked().await;
    let (original, copies) = (scene.world.repo.clone(), "ls -d ~/takeover-work/*/runs/*/work | wc -l");
    scene.world.sh("cp -a . ../copy");
    scene.world.repo.set_file_name("copy");
    scene.resume().await.run().await.unwrap();
    assert_eq!(scene.world.sh(copies), "2\n");

    scene.world.repo.set_file_name("moved");
    std::fs::rename(original, &scene.world.repo).unwrap();
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
    assert_eq!(scene.world.sh(copies), "2\n");
}

#[tokio::test]
async fn discarding_a_run_in_a_copy_of_a_moved_repository_leaves_the_original_its_unsaved_work() {
    let mut scene = Scene::new([ScriptStep::run("touch kept; sleep 600"), ScriptStep::run(FIX).done("")]);
    tokio::select! {
        _ = scene.run() => panic!("the worker is still at work"),
        _ = running(&scene.world, "sleep 600") => {}
    }
    scene.world.sh("cp -a . ../copy; mv \"$PWD\" ../moved");
    scene.world.repo.set_file_name("copy");
    let copy = Repository::discover(&scene.world.repo, &Host::with_env(&scene.world.env)).await.unwrap();
    copy.runs().find(None).unwrap().discard().await.unwrap();

    scene.world.repo.set_file_name("moved");
    let status = scene.resume().await.run().await.unwrap();
    assert_eq!(scene.world.sh(&format!("git diff --name-only main {}", status.branch)), "calc.py\nkept\n");
}

#[tokio::test]
async fn a_worktrees_run_is_stopped_from_the_main_checkout_and_outlasts_the_worktree() {
    let mut scene =
        Scene::new([ScriptStep::run("touch kept; sleep 600").costing(cents(7)), ScriptStep::run(FIX).done("")]);
    let main = Repository::discover(&scene.world.repo, &Host::with_env(&scene.world.env)).await.unwrap();
    scene.world.sh("git worktree add -q ../linked");
    scene.world.repo.set_file_name("linked");
    let stop = async {
        running(&scene.world, "sleep 600").await;
        Live::stop_all(&main, Duration::from_secs(60)).await.unwrap()
    };
    let (status, stopped) = tokio::join!(scene.run(), stop);
    assert_eq!((status.state, stopped), (RunState::Stopped, vec![status.run]));

    scene.world.repo = main.root().into();
    scene.world.sh("git worktree remove ../linked");
    let status = scene.resume().await.run().await.unwrap();

    assert_eq!((status.state, status.spend.usd), (RunState::Done, cents(7)));
    assert!(scene.world.files_in(&status.branch).contains(&"kept".into()));
}

#[tokio::test]
async fn the_work_copies_of_merged_runs_go_by_themselves() {
    let scene = Scene::new([ScriptStep::run(format!("{FIX}; echo more >> notes")).done("")]);
    let copies = || scene.world.sh("ls ~/takeover-work/*/runs");
    let unmerged = scene.run().await;
    scene.world.sh("git commit -q --allow-empty -m More");
    let by_hand = scene.run().await;
    scene.world.sh(&format!("git merge -q {}", by_hand.branch));

    let mut engine = scene.start().await;
    let (status, run) = (engine.run().await.unwrap(), engine.records().clone());
    drop(engine);
    assert!(!copies().contains(&by_hand.run));
    assert!(copies().contains(&status.run));

    let landed = Landing::verified(&run).await.unwrap().merge(|| Ok(scene.builder())).await.unwrap();
    assert!(matches!(landed, Landed::Merged { .. }));
    assert_eq!(copies().trim(), unmerged.run);
}
