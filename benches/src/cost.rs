//! Counts how often a real run starts its gate.

use takeover_core::{Ceilings, Engine, Host, ScriptStep, ScriptedWorker, Usd};
use takeover_gates::Gates;
use takeover_testkit::{CALC, FIX, GATE, World};

/// The gate's runs in each cycle of a goal, after the baseline's, when the worker makes these moves.
pub async fn gate_runs(moves: Vec<ScriptStep>) -> Vec<usize> {
    let (world, gates, cycles) = (World::new(CALC), Gates::new([GATE]), moves.len());
    let builder = Engine::builder(&world.repo, ScriptedWorker::new(moves)).host(Host::with_env(&world.env));
    let builder = builder.verifier(gates.integrity()).verifier(gates);
    let mut engine = builder.start("Make the tests pass.", Ceilings::new(Usd::dollars(9), 9)).await.unwrap();
    assert!(engine.run().await.unwrap().verified_commit.is_some());
    let runs = |cycle| world.sh(&format!("find -L .takeover -path '*/{cycle:04}/gate-*'")).lines().count();
    (1..=cycles).map(runs).collect()
}

/// The cycles that the manual quotes, and the gate's runs in each.
pub async fn table() -> [(&'static str, usize); 4] {
    let direct = gate_runs(vec![ScriptStep::run(FIX).done("")]).await;
    let late = gate_runs(vec![ScriptStep::run(FIX), ScriptStep::default().done("")]).await;
    let new_test =
        "printf '\\n    def test_one(self):\\n        self.assertEqual(calc.square(1), 1)\\n' >> test_calc.py";
    let tested = gate_runs(vec![ScriptStep::run(format!("{FIX}; {new_test}")).done("")]).await;
    [
        ("A claim of done that touches no test", direct[0]),
        ("Progress, with no claim", late[0]),
        ("A claim of done on an unchanged tree", late[1]),
        ("A claim of done that adds a test", tested[0]),
    ]
}
