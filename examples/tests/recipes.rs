//! Runs each recipe as its reader would.

use std::path::PathBuf;

use takeover_testkit::model::{WORKER, bash, done};
use takeover_testkit::{CALC, CLAUDE, FIX, Running, World};

/// `cargo test` builds the examples beside the folder that holds this test.
fn recipe(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    test.ancestors().nth(2).expect("it is within the build folder").join("examples").join(name)
}

#[test]
fn embed_holds_the_work_to_its_own_verifier() {
    let mut world = World::new(CALC);
    let model = world.install_claude(CLAUDE);
    model.script(WORKER, [bash(FIX), done(), bash("touch CHANGELOG.md"), done()]);
    Running::start(&mut world.command(recipe("embed"))).finish().expect(0).saying("done after 2 cycles");
    assert!(model.asked(WORKER)[2].text().contains("CHANGELOG.md is missing"));
}
