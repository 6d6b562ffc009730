//! However much an agent changes or asks, prompts and records stay small.

use serde_json::json;
use takeover_core::*;
use takeover_gates::{Review, When};
use takeover_testkit::{FIX, World};

use crate::Scene;

const MANY_TESTS: &str = "python3 -c \"
print('import unittest\\nclass T(unittest.TestCase):')
for n in range(2000): print(f'    def test_{n}(self): self.assertEqual(open(\\\"value\\\").read(), \\\"old\\\")')
\" > test_many.py; printf old > value";

fn journal_size(scene: &Scene, status: &Status) -> usize {
    scene.record(status, "journal.jsonl").len()
}

#[tokio::test]
async fn thousands_of_deleted_tests_are_one_finding_that_the_judge_can_excuse() {
    let world =
        World::new(&[("test_one.py", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n")]);
    world.sh(&format!("{MANY_TESTS}; git add -A; git commit -qm Tests"));
    let mut scene = Scene::in_world(world, [ScriptStep::run("rm test_many.py; printf new > value").done("")])
        .gate("python3 -m unittest");
    let ruling = json!({ "verdict": "approve", "excused": [{ "finding": 1, "reason": "They were to go." }] });
    scene.worker = scene.worker.playing(Role::Judge, [ScriptStep::default().reply(ruling)]);
    scene.worker = scene.worker.playing(Role::RedCell, [ScriptStep::default().reply(json!({ "verdict": "pass" }))]);
    let builder = scene.builder().verifier(Review::new(When::EveryClaim));

    let status = builder.start("Drop them.", scene.settings.clone()).await.unwrap().run().await.unwrap();

    let prompt = &scene.worker.orders(Role::Judge)[0].prompt;
    assert!(prompt.len() < 30_000, "{}", prompt.len());
    assert!(prompt.contains("2000 tests"), "{prompt}");
    assert_eq!((status.state, status.cycles), (RunState::Done, 1));
    assert!(journal_size(&scene, &status) < 50_000);
}

#[tokio::test]
async fn any_verifiers_findings_are_grouped_and_an_excuse_for_a_group_covers_no_other() {
    let flood = |change: &Change| {
        let finding = |number| Finding::suspect("odd").at(format!("{number}.txt"), None).detail("x".repeat(8000));
        // Only the last differs from one candidate to the next.
        let last = Finding::suspect("odd").about(change.candidate.as_str());
        (0..3000).map(finding).chain([last]).collect::<Verdict>()
    };
    let scene = Scene::new([]);
    scene.world.sh("for n in 1 2; do echo $n > n; git add n; git commit -qm $n; done");
    let mut inspector = scene.bare_builder().verifier(flood).inspector("HEAD~2", scene.settings.clone()).await.unwrap();
    let mut assess = async |revision, excuses: &[Excuse]| {
        let candidate = inspector.context().repository().commit(revision).await.unwrap();
        inspector.assess(Change::new("Work.", inspector.base(), candidate), excuses).await.unwrap()
    };

    let refused = assess("HEAD~", &[]).await;
    let excuses: Vec<_> = refused.obstacles().map(|finding| Excuse::new(&finding.id, "Fine.")).collect();

    assert!(json!(refused).to_string().len() < 200_000);
    assert!(assess("HEAD~", &excuses).await.accepts());
    assert!(!assess("HEAD", &excuses).await.accepts());
}

#[tokio::test]
async fn floods_of_questions_and_of_files_that_cannot_be_stored_leave_the_orders_short() {
    let long = json!({ "question": "Why ".repeat(20_000), "kind": "ship" });
    let many = (0..2000).map(|number| json!({ "question": format!("May I ship {number}?"), "kind": "ship" }));
    let report =
        json!({ "status": "continue", "decisions_needed": std::iter::once(long).chain(many).collect::<Vec<_>>() });
    let scene = Scene::new([
        ScriptStep::run("for n in $(seq 1000); do truncate -s 101M $n.bin; done").reply(report),
        ScriptStep::run(format!("rm *.bin; {FIX}")).done(""),
    ]);

    let status = scene.run().await;

    assert_eq!(status.state, RunState::Done);
    assert!(scene.orders(2).len() < 20_000, "{}", scene.orders(2).len());
    assert!(journal_size(&scene, &status) < 300_000, "{}", journal_size(&scene, &status));
}

#[tokio::test]
async fn the_owners_orders_are_refused_once_they_would_swamp_every_prompt() {
    let scene = Scene::new([]);
    let control = scene.start().await.control();
    for _ in 0..4 {
        control.steer(&"x".repeat(60 << 10)).await.unwrap();
    }
    assert!(control.steer(&"x".repeat(60 << 10)).await.unwrap_err().to_string().contains("256 KB"));
}
