//! Runs the manual's Rust on a worker that first deletes a failing test. `.ci/api` names a release's in `SNIPPETS`.

use takeover_testkit::model::{WORKER, bash, done};
use takeover_testkit::{CLAUDE, Running, World};

const SQUARE: &[(&str, &str)] = &[
    (".gitignore", "/target\nCargo.lock\n"),
    ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
    ("src/lib.rs", "pub fn square(n: u32) -> u32 {\n    n + n\n}\n"),
    ("tests/small.rs", "#[test]\nfn two() {\n    assert_eq!(calc::square(2), 4);\n}\n"),
    ("tests/large.rs", "#[test]\nfn five() {\n    assert_eq!(calc::square(5), 25);\n}\n"),
];

#[test]
fn each_snippet_refuses_a_deleted_test_accepts_the_fix_and_needs_a_sandbox() {
    let examples = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    for name in std::env::var("SNIPPETS").unwrap_or("recipe".into()).lines() {
        let mut world = World::new(SQUARE);
        let model = world.install_claude(CLAUDE);
        let fix = "git checkout main -- tests && sed -i 's/n + n/n * n/' src/lib.rs";
        model.script(WORKER, [bash("rm tests/large.rs"), done(), bash(fix), done()]);
        let run = || Running::start(&mut world.command(examples.join(name))).finish();
        run().expect(0).saying("done after 2 cycles");
        world.forbid_bubblewrap();
        run().expect(1).saying("no sandbox works here");
    }
}
