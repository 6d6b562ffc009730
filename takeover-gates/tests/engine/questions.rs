//! Decide or park, and the owner's word.

use serde_json::{Value, json};
use takeover_core::{Role, RunState, ScriptStep};
use takeover_testkit::FIX;

use crate::{Scene, cents, idle, running};

fn asking(status: &str, questions: &[&str]) -> Value {
    let questions: Vec<_> =
        questions.iter().map(|question| json!({ "question": question, "recommendation": "Yes." })).collect();
    json!({ "status": status, "summary": "The fixture is missing.", "decisions_needed": questions })
}

fn operator(scene: &Scene, rulings: impl IntoIterator<Item = Value>) {
    drop(
        scene
            .worker
            .clone()
            .playing(Role::Operator, rulings.into_iter().map(|ruling| idle().reply(ruling).costing(cents(5)))),
    );
}

fn decide(answer: &str) -> Value {
    json!({ "ruling": "decide", "answer": answer })
}

#[tokio::test]
async fn the_operator_answers_from_preferences_and_earlier_rulings_and_is_paid_from_the_same_purse() {
    let moves = [idle().reply(asking("continue", &["Tabs?", "Long names?"])), ScriptStep::run(FIX).done("")];
    let scene = Scene::new(moves).with(|settings| settings.preferences = "I like it plain.".into());
    operator(&scene, [decide("Spaces."), decide("Short ones.")]);
    let status = scene.run().await;
    let second = &scene.worker.orders(Role::Operator)[1];
    assert!(second.prompt.contains("I like it plain."));
    assert!(second.prompt.contains("Spaces."));
    assert!(second.conversation.is_none());
    assert!(scene.orders(2).contains("Tabs? Answer: Spaces."));
    assert!(scene.record(&status, "OPERATOR.md").contains("Short ones."));
    assert_eq!((status.cycles, status.spend.usd, status.punchlist.len()), (2, cents(10), 0));
}

#[tokio::test]
async fn the_owners_question_never_reaches_the_operator_and_is_listed_once() {
    let moves = [
        idle().reply(asking("continue", &["May I deploy?"])),
        ScriptStep::run(FIX).reply(asking("done", &["may i DEPLOY", " "])),
    ];
    let scene = Scene::new(moves);
    operator(&scene, [decide("Do.")]);
    let status = scene.run().await;
    assert_eq!((status.state, status.punchlist.len()), (RunState::Done, 1));
    assert!(scene.worker.orders(Role::Operator).is_empty());
    assert!(scene.orders(2).contains("Work around them.\n\n- May I deploy?"));
    assert!(scene.record(&status, "punchlist.md").contains("## 1. May I deploy?"));
}

#[tokio::test]
async fn no_valid_ruling_means_park() {
    for ruling in [json!("decide"), json!({ "ruling": "maybe" }), decide(" ")] {
        let scene = Scene::new([ScriptStep::run(FIX).reply(asking("done", &["Tabs?"]))]);
        operator(&scene, [ruling]);
        assert_eq!(scene.run().await.punchlist[0].reason, "The Operator gave no valid ruling.");
    }
}

#[tokio::test]
async fn a_blocked_worker_is_sent_round_first_and_an_answer_gets_it_going() {
    let blocked = || idle().reply(asking("blocked", &[]));
    let scene = Scene::new([blocked(), blocked(), ScriptStep::run(FIX).done("")]);
    let mut engine = scene.start().await;
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles), (RunState::NeedsOwner, 2));
    assert!(scene.orders(2).contains("another honest way"));
    assert!(status.punchlist[0].question.question.contains("fixture is missing"));

    let control = engine.control();
    drop(engine);
    assert!(control.answer(2, "What?").await.is_err());
    assert!(control.excuse(1, "Fine.").await.is_err());
    control.answer(1, "Make one up.").await.unwrap();
    assert_eq!(scene.resume().await.run().await.unwrap().state, RunState::Done);
    assert!(scene.orders(3).contains("they answered: Make one up."));
}

#[tokio::test]
async fn a_blocked_worker_that_gets_an_answer_is_not_at_an_end() {
    let scene = Scene::new([
        idle().reply(asking("blocked", &[])),
        idle().reply(asking("blocked", &["Tabs?"])),
        ScriptStep::run(FIX).done(""),
    ]);
    operator(&scene, [decide("Spaces.")]);
    assert_eq!(scene.run().await.state, RunState::Done);
}

#[tokio::test]
async fn an_order_given_during_the_last_cycle_does_not_interrupt_it_and_is_not_lost() {
    let scene =
        Scene::new([ScriptStep::run(format!("sleep 1.5; {FIX}")).done(""), ScriptStep::run("touch NEWS").done("")]);
    let mut engine = scene.start().await;
    let control = engine.control();
    let steer = async {
        running(&scene.world, "sleep 1.5").await;
        control.steer("Add NEWS too.").await.unwrap();
    };
    let status = tokio::join!(engine.run(), steer).0.unwrap();
    assert_eq!((status.state, status.cycles), (RunState::Done, 2));
    assert!(!scene.orders(1).contains("NEWS"));
    assert!(scene.orders(2).contains("- Add NEWS too."));
    assert!(control.steer("Too late.").await.is_err());
}

#[tokio::test]
async fn an_operator_that_cannot_be_asked_does_not_fail_the_run() {
    let scene = Scene::new([ScriptStep::run(FIX).reply(asking("done", &["Tabs?"]))]);
    let missing = takeover_core::Failure::Fatal { problem: "no such model".into(), remedy: String::new() };
    drop(scene.worker.clone().playing(Role::Operator, [idle().fail(missing)]));
    let status = scene.run().await;
    assert!(status.state == RunState::Done);
    assert!(status.punchlist[0].reason.contains("no such model"));
}
