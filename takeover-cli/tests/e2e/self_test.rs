//! `doctor --self-test`.

use serde_json::Value;
use takeover_testkit::{Running, Signal, World, until};

use crate::{DONE, Rig, STOPPED, TAKEOVER, USAGE};

/// Starts a program under as many layers of Landlock as the kernel takes. Each allows the one thing that it rules on.
const WITHOUT_LANDLOCK: &str = "
import ctypes, os, struct, sys
libc, NO_NEW_PRIVS, REFER, (CREATE, ADD, RESTRICT) = ctypes.CDLL(None), 38, 1 << 13, range(444, 447)
libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
rules = libc.syscall(CREATE, struct.pack('Q', REFER), 8, 0)
libc.syscall(ADD, rules, 1, struct.pack('=Qi', REFER, os.open('/', os.O_PATH)), 0)
while libc.syscall(RESTRICT, rules, 0) == 0: pass
os.execv(sys.argv[1], sys.argv[1:])";

fn named(report: &Value, health: &str) -> String {
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["health"] == health);
    checks.map(|check| check["name"].as_str().unwrap()).collect::<Vec<_>>().join(", ")
}

#[test]
fn every_guarantee_holds_under_each_tier_and_nothing_is_left() {
    Rig::under_each_tier(|rig, _| {
        let before = rig.sh("ls -A ~");
        let report = rig.takeover(&["doctor", "--self-test", "--json"]).expect(DONE).json();
        let held = "false done, your files, your checkout, your variables, network, stop, kill, ceiling, resume";
        assert!(named(&report, "ok").ends_with(held), "{report:#}");
        assert_eq!((rig.sh("ls -A ~"), rig.model.requests().len()), (before, 0));
    });
}

#[test]
fn what_a_machine_with_no_sandbox_lets_through_is_named() {
    let world = World::new(&[]);
    world.forbid_bubblewrap();
    let mut command = world.command("python3");
    let command = command.args(["-c", WITHOUT_LANDLOCK, TAKEOVER, "doctor", "--self-test", "--json"]);
    let report = Running::start(command).finish().expect(USAGE).json();
    assert_eq!(named(&report, "fail"), "your files, your checkout, network", "{report:#}");
}

#[test]
fn a_signal_ends_it_with_no_verdict() {
    let rig = Rig::new([]);
    let running = rig.start(&["doctor", "--self-test"]);
    rig.until_running("sleep 30");
    running.signal(Signal::INT);
    assert_eq!(running.finish().expect(STOPPED).stdout, "");
    until("its processes have gone", || rig.processes().is_empty());
    assert_eq!(rig.sh("ls ~"), "bin\n");
}
