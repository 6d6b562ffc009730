//! Fleets, through the binary.

use serde_json::{Value, json};
use takeover_testkit::model::{bash, done, going_on, hang};
use takeover_testkit::{Signal, until};

use crate::{BRAKED, DONE, Rig, STOPPED, USAGE, assert_dollars};

const FLEET: &str = r#"
max_usd = 10
max_cycles = 4
jobs = 1
model = "sonnet"
gates = ["grep -q double calc.py"]

[[members]]
name = "Docs"
goal = "Write the docs."
claims = ["docs/"]

[[members]]
name = "notes"
goal = "Write the notes."
claims = ["*.txt"]
gates = ["grep -q double calc.py && test -e docs/a.md"]
needs = ["docs"]
"#;

fn fleet(rig: &Rig) -> Value {
    rig.takeover(&["fleet", "status", "--json"]).expect(DONE).json()
}

#[test]
fn a_killed_fleet_resumes_with_nothing_merged_twice_and_no_spend_lost() {
    let rig = Rig::new([
        bash("mkdir docs; echo text > docs/a.md"),
        done(),
        bash("echo note > n.txt").costing(2.0),
        hang(),
        done(),
    ]);
    rig.write("fleet.toml", &format!("\u{feff}{}", FLEET.replace('\n', "\r\n")));
    rig.takeover(&["fleet", "run"]).expect(USAGE).saying("--yes");
    let run = rig.start(&["fleet", "run", "--yes"]);
    until("the second member hangs", || {
        rig.model.asked("WorkerReport").len() == 4 && fleet(&rig)["spent_usd"].as_f64() > Some(2.0)
    });
    let members = fleet(&rig)["members"].clone();
    assert_eq!([&members[0]["state"], &members[1]["state"]], ["merged", "running"]);
    assert_eq!(members[1]["detail"], "worker: Bash: echo note > n.txt");
    run.signal(Signal::KILL);
    until("nothing survives", || rig.processes().is_empty());
    assert_eq!(fleet(&rig)["state"], "interrupted");

    let ended = rig.takeover(&["fleet", "resume", "--json"]).expect(DONE).json();
    assert_eq!(ended["members"][0]["merged_commit"], members[0]["merged_commit"]);
    assert_eq!(rig.show(ended["branch"].as_str().unwrap(), "n.txt"), "note\n");
    let reviews = 4.0 * 0.002;
    assert_dollars(&ended, 2.003 + reviews);
    rig.takeover(&["fleet", "log", "docs"]).expect(DONE).saying("Ended: the work is verified");
    assert!(!rig.takeover(&["fleet", "diff", "notes"]).expect(DONE).saying("+note").stdout.contains("+text"));
    rig.takeover(&["fleet", "diff"]).expect(DONE).saying("+text");
}

#[test]
fn stop_holds_until_resume_and_a_ceiling_can_be_raised() {
    let rig = Rig::new([bash("sleep 600"), going_on().costing(11.0)]);
    rig.write("fleet.toml", FLEET);
    let run = rig.start(&["fleet", "run", "--yes"]);
    rig.until_running("sleep 600");
    rig.takeover(&["fleet", "stop"]).expect(DONE);
    run.finish().expect(STOPPED);
    assert_eq!((rig.processes(), &fleet(&rig)["kill_switch"]), (Vec::new(), &json!(true)));
    rig.takeover(&["fleet", "run", "--yes"]).expect(USAGE).saying("takeover fleet resume");

    rig.takeover(&["fleet", "resume"]).expect(BRAKED).saying("fleet resume --max-usd 22");
    assert_dollars(&rig.takeover(&["fleet", "resume", "--max-usd", "22", "--json"]).expect(BRAKED).json(), 22.001);
}

#[test]
fn a_members_own_ceiling_is_raised_in_the_file_and_the_fleets_is_warned_of() {
    let rig = Rig::new([going_on().costing(9.0)]);
    rig.write("fleet.toml", &FLEET.replace("name = \"Docs\"", "name = \"Docs\"\nmax_usd = 2"));
    rig.takeover(&["fleet", "run", "--yes"]).expect(BRAKED).saying("raise the member's max_usd in the fleet's file");
    rig.takeover(&["fleet", "log", "docs"]).saying("80%").saying("$10.00");
}

#[test]
fn a_checkpoint_pauses_a_fleet_and_a_restore_resumes_it() {
    let rig = Rig::new([bash("sleep 2"), going_on(), bash("sleep 600")]);
    rig.write("fleet.toml", FLEET);
    rig.takeover(&["fleet", "run", "--yes", "--detach"]).expect(DONE).saying("in the background");
    rig.until_running("sleep 2");
    rig.takeover(&["checkpoint"]).expect(DONE).saying("Paused fleets");
    assert_eq!(fleet(&rig)["state"], "paused");
    rig.takeover(&["restore"]).expect(DONE);
    rig.until_running("sleep 600");
    rig.takeover(&["fleet", "stop"]).expect(DONE);
}

#[test]
fn validate_names_each_mistake_before_any_spend() {
    let rig = Rig::new([]);
    rig.write("fleet.toml", FLEET);
    rig.takeover(&["fleet", "validate"]).expect(DONE).saying("The fleet is valid");
    for (from, to, said) in [
        (
            "claims = [\"*.txt\"]\ngates = [\"grep -q double calc.py && test -e docs/a.md\"]\nneeds = [\"docs\"]",
            "claims = [\"docs/a.md\"]",
            "which overlap",
        ),
        ("claims = [\"docs/\"]", "claims = [\"docs/\"]\nneeds = [\"notes\"]", "docs needs notes needs docs"),
        ("claims = [\"docs/\"]", "claim = [\"docs/\"]", "`claim` is not one of"),
        ("claims = [\"docs/\"]", "claims = [\"../docs\"]", "cannot be claimed"),
        ("max_usd = 10", "", "one ceiling"),
        ("max_usd", "max_dollars", "max_dollars"),
        ("goal = \"Write the docs.\"", "plan = \"missing.md\"", "missing.md"),
        ("name = \"notes\"", "name = \"docs\"", "twice"),
    ] {
        rig.write("fleet.toml", &FLEET.replace(from, to));
        rig.takeover(&["fleet", "validate"]).expect(USAGE).saying(said);
        rig.takeover(&["fleet", "run", "--yes"]).expect(USAGE).saying(said);
    }
    assert!(rig.model.requests().is_empty());
    assert!(!rig.repo.join(".takeover").exists());
}

#[test]
fn the_flags_still_beat_a_file_that_is_read_again() {
    let rig = Rig::new([going_on().costing(1.0), going_on().costing(1.0), going_on()]);
    rig.write("fleet.toml", FLEET);
    rig.takeover(&["fleet", "run", "--yes", "--max-usd", "1", "--max-cycles", "2"]).expect(BRAKED);
    assert_dollars(&rig.takeover(&["fleet", "resume", "fleet.toml", "--json"]).expect(BRAKED).json(), 1.0);
    let raised = rig.takeover(&["fleet", "resume", "fleet.toml", "--max-usd", "9", "--json"]).expect(BRAKED).json();
    assert_eq!(raised["members"][0]["cycles"], 2);
    rig.write("fleet.toml", &FLEET.replacen("[[members]]", "[env]\nmax_time = '1h'\n[[members]]", 1));
    rig.takeover(&["fleet", "validate"]).expect(USAGE).saying("`max_time` is under [env]");
}
