//! The owner's commands, from a machine that is no host.

use serde_json::json;
use takeover_testkit::until;

use crate::*;

#[test]
fn a_question_and_a_usage_limit_wait_without_a_slot() {
    let mut rig = Rig::new();
    rig.add_host(&["--jobs", "1"], |_| {});
    let question = json!({ "question": "May I publish it?", "recommendation": "Yes", "kind": "ship" });
    let report = json!({ "status": "blocked", "summary": "Stuck.", "decisions_needed": [question] });
    let script = format!("case $orders in *'By all means'*) {};; *) echo '{report}';; esac", fixing());
    let asking = rig.submit(&rig.staffed("asking", 0.1, &script), &[]);
    let limit = r#"echo "{\"takeover\": {\"failure\": {\"kind\": \"usage_limit\", \"resets_at\": \"$(date -ud '1 hour' +%FT%TZ)\"}}}""#;
    let limited = rig.submit(&rig.staffed("limited", 0.1, limit), &[]);
    let run = rig.wait(&asking).expect(NEEDS_OWNER).json();
    assert_eq!(run["punchlist"][0]["question"], "May I publish it?");
    until("the limit is waited for", || rig.server.history(&limited).contains("TimerStarted"));
    assert_eq!(rig.status(&limited)["waiting"]["reason"], "a usage limit is reached");

    rig.submission(&["--repo", &rig.staffed("third", 0.1, &fixing()), "--wait"]).finish().expect(DONE);
    assert_eq!(rig.command(&["status"]).expect(DONE).json()["runs"].as_array().unwrap().len(), 2);

    rig.command(&["answer", &asking, "7", "Yes."]).expect(USAGE).saying("there is no question 7");
    rig.command(&["answer", &asking, "1", "By all means."]).expect(DONE);
    rig.assert_arrived_once("asking", &rig.wait(&asking).expect(DONE).json());
    rig.command(&["steer", &asking, "More."]).expect(USAGE).saying("is done");

    rig.server.command(&["workflow", "cancel", "--workflow-id", &limited]).expect(0);
    rig.wait(&limited).expect(STOPPED);
}

#[test]
fn an_order_is_heard_once_in_mid_cycle_and_a_stop_keeps_the_work() {
    let mut rig = Rig::new();
    rig.add_host(&["--jobs", "1"], |_| {});
    let script = format!("case $orders in *briskly*) {};; *) echo kept > notes.txt; sleep 170;; esac", fixing());
    let id = rig.submit(&rig.staffed("calc", 1.0, &script), &[]);
    rig.host_running("sleep 170");

    let queued = rig.submit(&rig.staffed("queued", 1.0, &fixing()), &[]);
    assert_eq!(rig.status(&queued)["state"], "queued");
    rig.command(&["stop", &queued]).expect(DONE);
    assert_eq!(dollars(&rig.wait(&queued).expect(STOPPED).json()), 0.0);

    assert_eq!(rig.command(&["steer", &id, "Work briskly."]).expect(DONE).json()["runs"][0]["heard"], true);
    rig.command(&["stop", &id]).expect(DONE);
    assert_eq!(dollars(&rig.wait(&id).expect(STOPPED).json()), 1.0);
    assert_eq!(rig.hosts[0].world.pids().len(), 1);

    rig.command(&["steer", &id, "Mind the gap."]).expect(DONE);
    assert!(rig.status(&id)["state"] == "stopped" && rig.journal(&id).contains("Mind the gap."));

    rig.hosts[0].process = None;
    rig.add_host(&[], |_| {});
    let run = rig.command(&["resume", &id, "--yes", "--wait"]).expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert_eq!(rig.git.git("calc", &format!("show takeover/{id}:notes.txt")), "kept\n");
    assert_eq!(rig.journal(&id).matches("briskly").count(), 1);
    rig.command(&["resume", &queued, "--yes", "--wait"]).expect(DONE);
}

#[test]
fn an_order_outlives_the_host_that_heard_it_and_is_not_repeated() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let script = format!("case $orders in *twice*) {};; *) sleep 170;; esac", fixing());
    let id = rig.submit(&rig.staffed("calc", 1.0, &script), &["--patience", "8s"]);
    rig.host_running("sleep 170");
    for order in ["Measure once.", "Measure twice."] {
        rig.command(&["steer", &id, order]).expect(DONE);
    }
    // The same host has the order in its own journal, and is given it again.
    rig.hosts[0].process = None;
    rig.boot(0, &[]);
    rig.assert_arrived_once("calc", &rig.wait(&id).expect(DONE).json());
    assert_eq!(rig.journal(&id).matches("Measure").count(), 2);
}

#[test]
fn a_braked_run_goes_on_under_a_higher_ceiling() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let script = format!("if test -e notes.txt; then {}; else touch notes.txt; {GO_ON}; fi", fixing());
    let id = rig.submit(&rig.staffed("calc", 1.0, &script), &["--max-cycles", "1"]);
    rig.wait(&id).expect(BRAKED);
    rig.command(&["resume", &id, "--yes", "--wait", "--profile", "open"]).expect(USAGE).saying("does not allow");
    rig.command(&["resume", &id, "--yes", "--wait"]).expect(BRAKED);
    rig.assert_arrived_once(
        "calc",
        &rig.command(&["resume", &id, "--yes", "--wait", "--max-cycles", "2"]).expect(DONE).json(),
    );
}
