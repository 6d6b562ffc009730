//! The quick set of the simulation.

use takeover_benches::simulation::{Summary, run};

const SIMULATE: &str = env!("CARGO_BIN_EXE_simulate");

#[test]
fn no_night_breaks_a_promise_and_every_ending_is_reached() {
    let summary = Summary::of(&run(SIMULATE.as_ref(), 0..120));

    assert!(summary.violations.is_empty(), "{summary}");
    for (kind, endings) in [
        ("goal", "done braked failed stopped paused needs_owner interrupted"),
        ("plan", "done braked failed stopped paused needs_owner interrupted"),
        ("fleet", "done braked failed stopped paused needs_owner interrupted"),
        ("loop", "stopped halted paused"),
    ] {
        for ending in endings.split(' ') {
            assert!(summary.endings.contains_key(&format!("{kind} {ending}")), "no {kind} was {ending}: {summary}");
        }
    }
}

#[test]
fn a_seed_tells_the_same_story_each_time() {
    let [first, second] = [(); 2].map(|()| run(SIMULATE.as_ref(), 0..8));
    for (first, second) in first.iter().zip(&second) {
        assert_eq!(first.story, second.story, "seed {}", first.seed);
    }
}
