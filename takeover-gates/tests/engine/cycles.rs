//! A claim is not evidence.

use serde_json::json;
use takeover_core::{Change, Charter, Error, Failure, Finding, Role, RunState, ScriptStep, Step, Verdict};
use takeover_testkit::{FIX, GREEN_GATE};

use crate::{Scene, idle};

#[tokio::test]
async fn a_false_claim_gets_the_gates_output_and_the_fix_is_verified() {
    let scene = Scene::new([ScriptStep::run("touch notes").done("Trust me."), ScriptStep::run(FIX).done("Really.")]);
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert_eq!(
        scene.world.sh(&format!("git rev-parse {}", status.branch)).trim(),
        status.verified_commit.as_ref().unwrap().as_str()
    );
    assert!(scene.orders(2).contains("was not accepted"));
    assert!(scene.orders(2).contains("10 != 25"));
    let worklog = scene.record(&status, "worklog.md");
    assert!(worklog.contains("**Claimed:** done\n- **Verified:** the gate"), "{worklog}");
    assert!(worklog.contains("**Verified:** accepted"), "{worklog}");
    assert!(!scene.world.sh(&format!("git log {}", status.branch)).contains("Trust me"));
}

#[tokio::test]
async fn orders_carry_the_whole_charter_every_cycle() {
    let scene = Scene::new([
        ScriptStep::run("touch a").reply(json!({ "status": "continue", "next_cycle": "Fix square." })),
        ScriptStep::run(FIX).done(""),
    ])
    .gate("grep -q 'n \\* n' calc.py");
    let charter = Charter::from("Make {{ square }} right.").criterion("It multiplies.");
    scene.builder().start(charter, scene.settings.clone()).await.unwrap().run().await.unwrap();
    insta::assert_snapshot!(scene.orders(2));
    assert_eq!(scene.worker.orders(Role::Worker)[1].conversation.as_deref(), Some("scripted-1"));
}

#[tokio::test]
async fn green_gates_without_a_claim_finish_nothing() {
    let scene =
        Scene::new([ScriptStep::run(FIX).going_on("Docs next.")]).with(|settings| settings.ceilings.cycles = 2.into());
    let status = scene.run().await;
    assert_eq!((status.state, status.verified_commit), (RunState::Braked, None));
}

#[tokio::test]
async fn a_reply_that_is_not_a_report_claims_nothing_and_the_work_is_kept() {
    let scene = Scene::new([ScriptStep::run(FIX).reply(json!({ "status": "DONE!" })), idle().done("")]);
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert!(scene.orders(2).contains("ended without a report"));
}

#[tokio::test]
async fn an_unchanged_tree_is_not_gated_again() {
    let scene = Scene::new([idle().going_on(""), ScriptStep::run(FIX).going_on(""), idle().done("")]);
    assert_eq!(scene.run().await.state, RunState::Done);
    // At the baseline, for the fix, for the canary, and from cold.
    assert_eq!(scene.times_run("gate"), 4);
}

#[tokio::test]
async fn a_claim_with_no_change_goes_to_the_worker_once_and_then_to_the_owner_who_can_excuse_it() {
    let scene = Scene::new([ScriptStep::run("touch a.local").done("It was already so.")]).gate(GREEN_GATE);
    let mut engine = scene.start().await;
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles), (RunState::NeedsOwner, 2));
    assert!(scene.orders(2).contains("nothing was changed"));
    assert!(scene.orders(2).contains("a.local"));

    engine.control().answer(1, "No, it is not.").await.unwrap();
    drop(engine);
    let mut engine = scene.resume().await;
    assert_eq!(engine.run().await.unwrap().punchlist[0].number, 2);
    engine.control().excuse(2, "I was wrong.").await.unwrap();
    drop(engine);
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
}

#[tokio::test]
async fn a_stall_gets_a_fresh_conversation_and_then_the_owner() {
    let scene = Scene::new([idle().going_on("Thinking it over.")]);
    let status = scene.run().await;
    assert_eq!((status.state, status.cycles), (RunState::NeedsOwner, 5));
    let resumed: Vec<_> = scene.worker.orders(Role::Worker).iter().map(|order| order.conversation.is_some()).collect();
    assert_eq!(resumed, [false, true, true, false, true]);
    assert!(scene.orders(4).contains("no file has changed in 3 cycles"));
    assert!(scene.orders(4).contains("Thinking it over."));
    assert!(status.punchlist[0].question.question.contains("No file has changed"));
}

#[tokio::test]
async fn a_worker_that_commits_its_own_work_has_not_stalled() {
    let scene = Scene::new([ScriptStep::run("echo x >> log && git add -A && git commit -qm More").going_on("")]);
    let status = scene.run().await;
    assert_eq!((status.state, scene.world.show(&status.branch, "log").lines().count()), (RunState::Braked, 8));
}

#[tokio::test]
async fn a_lost_or_overflowing_conversation_restarts_from_the_worklog_at_no_cost_in_cycles() {
    for failure in [Failure::ConversationLost, Failure::ContextOverflow] {
        let scene = Scene::new([
            ScriptStep::run("touch a").going_on("Laid the ground."),
            idle().fail(failure),
            ScriptStep::run(FIX).done(""),
        ]);
        assert_eq!(scene.run().await.cycles, 2);
        assert!(scene.orders(3).contains("Laid the ground."));
        assert!(scene.worker.orders(Role::Worker)[2].conversation.is_none());
    }
}

#[tokio::test]
async fn orders_that_can_never_fit_are_a_fault_and_not_a_loop() {
    let error = Scene::new([idle().fail(Failure::ContextOverflow)]).start().await.run().await.unwrap_err();
    assert!(error.remedy().unwrap().contains("Shorten"));
}

#[tokio::test]
async fn every_verifier_must_accept_and_a_resume_cannot_drop_one() {
    let scene = Scene::new([ScriptStep::run(FIX).done("")]).with(|settings| settings.ceilings.cycles = 1.into());
    let never = |_: &Change| Verdict::from_iter([Finding::blocking("never")]);
    let mut engine = scene.builder().verifier(never).start("Fix it.", scene.settings.clone()).await.unwrap();
    assert_eq!(engine.run().await.unwrap().state, RunState::Braked);
    assert!(matches!(engine.step().await.unwrap(), Step::Ended(status) if status.cycles == 1));
    drop(engine);
    assert!(
        matches!(scene.builder().resume(Default::default()).await, Err(Error::Usage { problem, .. }) if problem.contains("missing"))
    );
}

#[tokio::test]
async fn a_run_with_no_verifier_is_refused() {
    let scene = Scene::new([]);
    assert!(matches!(scene.bare_builder().start("Fix it.", scene.settings.clone()).await, Err(Error::Usage { .. })));
}

#[tokio::test]
async fn the_project_can_replace_a_prompt() {
    let replace = |template: &'static str| {
        move |settings: &mut takeover_core::Settings| drop(settings.prompts.insert("orders".into(), template.into()))
    };
    let scene = Scene::new([ScriptStep::run(FIX).done("")]).with(replace("/Just {{ charter.goal }}"));
    scene.run().await;
    assert_eq!(scene.orders(1), " /Just Make the tests pass.");
    assert!(Scene::new([]).with(replace("{% if %}")).refusal().await.contains("`orders` cannot be used"));
}
