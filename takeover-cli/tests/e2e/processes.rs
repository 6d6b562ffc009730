//! No process outlives its run, in any tier.

use takeover_testkit::model::{bash, done, hang};
use takeover_testkit::{FIX, Signal, until};

use crate::{DONE, Rig, STOPPED, USAGE, assert_dollars};

/// Leaves a detached child that is deaf to every polite signal, and then blocks.
const STUBBORN: &str = "touch kept; setsid sh -c 'trap \"\" TERM INT HUP; sleep 600' > /dev/null 2>&1 & sleep 601";

fn stuck(has_bubblewrap: bool) -> Rig {
    let rig = Rig::new([bash(STUBBORN).costing(0.5), bash(FIX).costing(0.0), done().costing(0.0)]);
    if !has_bubblewrap {
        rig.forbid_bubblewrap();
    }
    rig
}

#[test]
fn every_way_of_stopping_ends_every_descendant_and_books_the_exact_spend() {
    for (has_bubblewrap, signal) in
        [(true, None), (true, Some(Signal::INT)), (false, None), (false, Some(Signal::TERM))]
    {
        let rig = stuck(has_bubblewrap);
        let run = rig.start_goal(&["--model", "sonnet"]);
        rig.until_running("sleep 600");
        run.signal(Signal::TSTP);
        until("the status shows the spend so far", || rig.status()["spent_usd"] == 0.5);
        rig.takeover(&["resume"]).expect(USAGE).saying("already has a supervisor");
        signal.map_or_else(|| drop(rig.takeover(&["stop"]).expect(DONE)), |signal| run.signal(signal));
        let run = run.finish().expect(STOPPED).json();
        assert_eq!(rig.processes(), Vec::<String>::new());
        assert_dollars(&run, 0.5);
        assert!(run["state"] == "stopped", "{run}");
        assert!(run["spend_estimated"] == false, "{run}");
        assert!(rig.work("kept").is_empty(), "{run}");
    }
}

#[test]
fn without_bubblewrap_the_helper_ends_everything_after_kill_9() {
    let rig = stuck(false);
    let run = rig.start_goal(&["--model", "sonnet"]);
    rig.until_running("sleep 600");
    run.signal(Signal::KILL);
    until("every process ends", || rig.processes().is_empty());
    assert_eq!(rig.model.requests().len(), 1);
    assert_dollars(&rig.takeover(&["resume", "--json"]).expect(DONE).json(), 0.5);
}

#[test]
fn a_process_left_behind_by_a_finished_cycle_is_ended() {
    for has_bubblewrap in [true, false] {
        let rig = stuck(has_bubblewrap);
        rig.model.script(
            takeover_testkit::model::WORKER,
            [bash(&format!("{FIX}; setsid nohup sleep 600 > /dev/null 2>&1 &")), done()],
        );
        rig.goal(&[]).expect(DONE);
        assert_eq!(rig.processes(), Vec::<String>::new());
    }
}

#[test]
fn a_service_is_taken_down_even_after_kill_9() {
    let rig = stuck(true);
    rig.write(
        "takeover.toml",
        "[[services]]\nname = 'db'\nup = 'touch ~/up; setsid sleep 700 &'\nready = 'test -f ~/up'\ndown = 'rm ~/up'\n",
    );
    let run = rig.start_goal(&[]);
    rig.until_running("sleep 600");
    assert!(rig.processes().contains(&"sleep 700 ".into()));
    run.signal(Signal::KILL);
    until("every process ends", || rig.processes().is_empty());
    assert!(!rig.home.join("up").exists());
}

#[test]
fn a_detached_run_outlives_its_starter_and_can_be_paused() {
    let rig = Rig::new([
        bash(&format!("while [ ! -f ~/bin/go.flag ]; do sleep 0.1; done; {FIX}")),
        takeover_testkit::model::going_on(),
        done(),
    ]);
    rig.goal(&["--detach", "--gate", "pytset"]).expect(USAGE).saying("cannot start");
    assert_eq!(rig.goal(&["--detach"]).expect(DONE).json()["state"], "running");
    rig.until_running("sleep 0.1");
    rig.takeover(&["pause"]).expect(DONE);
    rig.write(rig.home.join("bin/go.flag"), "");
    until("it pauses", || rig.status()["state"] == "paused" && rig.processes().is_empty());
    assert!(rig.status()["cycles"] == 1);
    assert!(rig.record("supervisor.log").contains("Cycle 1 of 3"));
    rig.takeover(&["resume", "--detach"]).expect(DONE);
    until("it finishes", || rig.status()["state"] == "done");
}

#[test]
fn the_workers_own_commands_and_its_silence_have_time_limits() {
    let rig = Rig::new([bash("sleep 600"), bash(FIX), hang(), done()]);
    let run = rig.goal(&["--shell-timeout", "1s", "--silence-timeout", "8s"]).expect(DONE).json();
    assert!(run["cycles"] == 2);
    assert!(rig.shown().contains("timed out"));
    assert!(rig.shown().contains("no sign of life for 8s"));
}

#[test]
fn a_command_uses_the_service_that_a_run_has_up_and_leaves_it_so() {
    let rig = Rig::new([takeover_testkit::model::hang()]);
    let service = "up = 'echo up >> ~/log; touch ~/up'\nready = 'test -f ~/up'\ndown = 'echo down >> ~/log; rm ~/up'";
    rig.write("takeover.toml", &format!("[[services]]\nname = 'db'\n{service}\n"));
    rig.sh(&format!("git add -A; git commit -qm Service; {}; git commit -qam Fix", takeover_testkit::FIX));
    let running = rig.start_goal(&[]);
    until("the worker is asked", || !rig.model.requests().is_empty());
    rig.takeover(&["check", "HEAD~"]).expect(crate::DONE);
    assert_eq!(rig.read(rig.home.join("log")), "up\n");
    rig.takeover(&["stop"]).expect(crate::DONE);
    running.finish();
    assert_eq!(rig.read(rig.home.join("log")), "up\ndown\n");
}

#[test]
fn a_worker_and_a_gate_outlast_the_run_whose_service_they_use() {
    use takeover_testkit::model::{WORKER, bash, done, hang};
    for (work, gate) in [
        ("until [ -e $BIN/second ]; do sleep 0.1; done", "true"),
        ("true", "touch begun; until [ ! -e $BIN/first ]; do sleep 0.1; done; test -e $BIN/up"),
    ] {
        let rig = Rig::new([hang()]);
        let bin = rig.home.join("bin").display().to_string();
        let up = "cd ~/bin; mkdir once && touch first || touch second; touch up";
        let service = format!("up = '{up}'\nready = 'test -e ~/bin/up'\ndown = 'cd ~/bin; rm -f up first'");
        rig.write("takeover.toml", &format!("[env]\nBIN = '{bin}'\n[[services]]\nname = 'db'\n{service}\n"));
        let first = rig.start_goal(&[]);
        until("the worker is asked", || !rig.model.requests().is_empty());
        let id = rig.status()["run"].take();
        rig.model.script(WORKER, [bash(&format!("touch begun; {work}; {}", takeover_testkit::FIX)), done()]);
        let second = rig.start_goal(&["--gate", &format!("{gate} && {}", takeover_testkit::GATE)]);
        until("the second has begun", || !rig.sh("find ~/takeover-work -name begun || true").is_empty());
        rig.takeover(&["stop", "--run", id.as_str().unwrap()]).expect(crate::DONE);
        first.finish();
        second.finish().expect(crate::DONE);
    }
}

#[test]
fn the_machine_is_kept_awake_for_as_long_as_the_run() {
    let rig = stuck(true);
    rig.script("systemd-inhibit", "while [ \"${1#--}\" != \"$1\" ]; do shift; done; exec \"$@\"");
    let run = rig.start_goal(&[]);
    rig.until_running("sleep infinity");
    run.signal(Signal::TERM);
    run.finish().expect(STOPPED);
    assert_eq!(rig.processes(), Vec::<String>::new());
}
