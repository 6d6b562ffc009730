//! `checkpoint` and `restore`.

use serde_json::json;
use takeover_testkit::model::{bash, done, going_on};
use takeover_testkit::{FIX, Running, until};

use crate::{DONE, Rig, STOPPED, USAGE};

const NEVER_SOON: [&str; 2] = ["--cron", "0 3 29 2 *"];

#[test]
fn restore_resumes_exactly_what_the_checkpoint_paused() {
    let rig = Rig::new([bash("sleep 3"), going_on(), bash(FIX), done()]);
    for name in ["active", "resting"] {
        rig.add_loop(name, &NEVER_SOON).expect(DONE);
    }
    rig.takeover(&["loop", "pause", "resting"]).expect(DONE);
    rig.write("draft.txt", "unsaved");
    let _server = Running::start(rig.command("sleep").arg("900"));
    let run = rig.start_goal(&[]);
    rig.until_running("sleep 3");

    let tasks = json!([{ "subject": "Review the parser", "status": "in_progress" }]);
    let saved =
        rig.takeover(&["checkpoint", "--note", "Lunch.", "--tasks", &tasks.to_string(), "--json"]).expect(DONE).json();
    assert_eq!(run.finish().expect(STOPPED).json()["state"], "paused");
    assert_eq!((&saved["loops"], &saved["dirty"][0]["paths"]), (&json!(["active"]), &json!(["draft.txt"])));
    let processes: Vec<_> = saved["processes"].as_array().unwrap().iter().map(|it| &it["command"]).collect();
    assert_eq!(processes, ["sleep 900"]);
    assert_eq!(rig.the_loop("active")["state"], "paused");

    let restored = rig.takeover(&["restore", "--json"]).expect(DONE).json();
    assert_eq!((&restored["note"], &restored["tasks"]), (&json!("Lunch."), &tasks));
    assert_eq!([&rig.the_loop("active")["state"], &rig.the_loop("resting")["state"]], ["active", "paused"]);
    until("the run is done", || rig.status()["state"] == "done");
    rig.takeover(&["restore"]).expect(USAGE).saying("there is no checkpoint");
}

#[test]
fn a_restore_that_fails_keeps_the_checkpoint() {
    let rig = Rig::new([going_on()]);
    rig.add_loop("active", &NEVER_SOON).expect(DONE);
    rig.takeover(&["checkpoint", "--tasks", "[not json"]).expect(USAGE).saying("Nothing was paused");
    rig.takeover(&["checkpoint", "--note", "Moving house."]).expect(DONE);

    rig.sh("mv .git ../git");
    rig.takeover(&["restore"]).expect(USAGE).saying("The checkpoint is kept");
    rig.sh("mv ../git .git");
    rig.takeover(&["restore"]).expect(DONE).saying("Moving house.");
    assert_eq!(rig.the_loop("active")["state"], "active");
}
