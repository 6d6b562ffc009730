//! Records outlast whatever is done to the checkout, and a journal that is cut short forgets nothing.

use takeover_core::{Amendment, Landed, Landing, RunState, ScriptStep};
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
