//! `watch`, in a real terminal.

use takeover_testkit::model::{bash, going_on};

use crate::{DONE, Rig, STOPPED, TAKEOVER, USAGE, asking};

#[test]
fn a_run_is_followed_answered_steered_and_stopped_at_80_by_24() {
    let rig = Rig::new([asking("continue", "May this be \u{1b}[2Jreleased?").costing(2.0), bash("sleep 600")]);
    rig.takeover(&["watch"]).expect(USAGE).saying("needs a terminal");
    let terminal = rig.terminal(&format!("{TAKEOVER} watch; echo closed; read go; {TAKEOVER} watch"));
    terminal.until("Nothing has run here yet");
    let running = rig.start_goal(&["--model", "sonnet"]);
    let screen = terminal.until("sleep 600");
    for words in ["running", "cycle 2 of 3", "of $50.00", "✗ 1/2 sh check.sh", "1. May this be released?", "q close"]
    {
        assert!(screen.contains(words), "no {words:?} in\n{screen}");
    }
    terminal.press(&["a", "Not yet, quite", "Enter"]);
    terminal.until("Nothing needs you");
    terminal.press(&["s", "Keep it short", "Enter"]);
    terminal.until("Noted");
    assert!(["Not yet, quite", "Keep it short"].iter().all(|it| rig.record("OPERATOR.md").contains(it)));

    terminal.press(&["q"]);
    terminal.until("closed");
    assert_eq!(rig.status()["state"], "running");
    terminal.press(&["Enter"]);
    terminal.until("running");
    terminal.press(&["p"]);
    terminal.until("It pauses when");
    terminal.press(&["x", "y"]);
    assert_eq!(running.finish().expect(STOPPED).json()["state"], "stopped");
}

#[test]
fn a_loop_is_shown_and_paused() {
    let rig = Rig::new([going_on()]);
    rig.add_loop("deploy", &["--every", "1h"]).expect(DONE);
    let terminal = rig.terminal(&format!("{TAKEOVER} watch"));
    assert!(terminal.until("1 fire").contains("Watch the deploy."));
    terminal.press(&["p"]);
    rig.until_loop("deploy", "state", "paused");
}
