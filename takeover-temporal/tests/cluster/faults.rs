//! Whatever dies or stalls, the work arrives once, verified, within its ceiling.

use takeover_testkit::model::{Step, WORKER, bash, done, going_on};
use takeover_testkit::{FIX, Signal, until};

use crate::*;

const NAP: &str = "sleep 170";

/// One whole cycle for $1, and then $2 in a second that stalls. Whoever comes next finishes for next to nothing.
fn stalling(command: &str) -> Vec<Step> {
    vec![bash("echo kept > notes.txt").costing(1.0), going_on(), bash(command).costing(2.0), bash(FIX), done()]
}

fn submit(rig: &Rig, address: &str) -> String {
    rig.submit(address, &["--model", "sonnet", "--review", "off"])
}

/// Waits until the store has the stalled cycle's spend.
fn until_covered(rig: &Rig, run: &str) {
    until("the spend is stored", || rig.journal(run).contains(r#""usd":5666"#));
}

#[test]
fn a_host_that_is_killed_in_mid_cycle_is_replaced_from_the_last_step() {
    let (mut rig, address) = Rig::of_three(stalling(NAP));
    let id = submit(&rig, &address);
    let first = rig.host_running(NAP);
    until_covered(&rig, &id);
    let before = rig.status(&id);
    rig.hosts[first].process = None;

    let run = rig.wait(&id).expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert_ne!(run["host"], before["host"]);
    assert_eq!(rig.git.git("calc", &format!("show takeover/{id}:notes.txt")), "kept\n");
    // The first cycle, what the second had spent, and a third of the $11 that it was given.
    assert!((6.66..6.7).contains(&dollars(&run)) && run["spend_estimated"] == true, "{run}");
    assert_eq!((run["cycles"].as_u64(), rig.hosts[first].world.processes()), (Some(2), Vec::new()));

    assert_ne!(rig.folders(first), 0);
    rig.boot(first, &[]);
    until("what is left of the run is removed", || rig.folders(first) == 0);
}

#[test]
fn a_host_that_is_frozen_and_then_let_go_neither_records_nor_pushes() {
    let (rig, address) = Rig::of_three(stalling("sleep 8; echo stale > stale.txt"));
    let id = submit(&rig, &address);
    let frozen = rig.host_running("sleep 8");
    until_covered(&rig, &id);
    rig.process(frozen).signal(Signal::STOP);

    let run = rig.wait(&id).expect(DONE).json();
    let stored = rig.git.git("store", "for-each-ref");
    rig.process(frozen).signal(Signal::CONT);
    until("the stale host gives the run up", || rig.folders(frozen) == 0);
    until("it has ended its agent", || rig.hosts[frozen].world.pids().len() == 1);

    rig.assert_arrived_once("calc", &run);
    assert_eq!(rig.git.git("store", "for-each-ref"), stored);
    assert!(!rig.git.git("calc", &format!("ls-tree takeover/{id}")).contains("stale"));
    assert!((6.66..6.7).contains(&dollars(&run)), "{run}");
}

#[test]
fn a_host_that_is_frozen_on_its_way_to_the_push_is_refused_by_the_store() {
    let mut rig = Rig::new();
    // The signature of the delivered commit is the last thing that is made before the push.
    rig.add_host(&[], |world| {
        let signer = world.script("signer", "sleep 5; echo '[GNUPG:] SIG_CREATED ' >&2; echo signed");
        world.sh(&format!(
            "git config --global commit.gpgSign true; git config --global gpg.program {}",
            signer.display()
        ));
    });
    let id = rig.submit(&rig.staffed("calc", 1.0, &fixing()), &["--patience", "8s"]);
    rig.host_running("sleep 5");
    rig.process(0).signal(Signal::STOP);
    let refuse = "#!/bin/sh\necho 'Not yet.'; exit 1";
    rig.git.world.write("calc/hooks/pre-receive", refuse);
    rig.git.world.sh("chmod +x calc/hooks/pre-receive");
    rig.add_host(&[], |_| {});
    rig.wait(&id).expect(NEEDS_OWNER).saying("Not yet.");
    rig.git.world.sh("rm calc/hooks/pre-receive");
    // It could otherwise hear of its loss from the server first.
    rig.server.kill();
    rig.process(0).signal(Signal::CONT);
    until("the stale host gives the run up", || rig.folders(0) == 0);
    assert_eq!(rig.git.git("calc", "branch"), "* main\n");

    rig.server.revive();
    rig.command(&["answer", &id, "1", "It is let through now."]).expect(DONE);
    let run = rig.wait(&id).expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert_eq!(dollars(&run), 1.0);
}

#[test]
fn a_restart_of_the_server_costs_nothing_but_time() {
    // The server may recall the host on its return. That must fall within the nap, as the script repeats no lost reply.
    let (mut rig, address) = Rig::of_three(stalling("sleep 25"));
    let waiting = rig.submission(&["--repo", &address, "--model", "sonnet", "--review", "off", "--wait"]);
    rig.host_running("sleep 25");
    rig.server.kill();
    std::thread::sleep(std::time::Duration::from_secs(11));
    rig.server.revive();

    let run = waiting.finish().expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert!((3.0..3.1).contains(&dollars(&run)), "{run}");
    assert!(!rig.git.git("store", "log --all").contains("Move"));
    assert_eq!(rig.model.asked(WORKER).len(), 5);
}

#[test]
fn a_host_that_was_taken_for_dead_and_comes_back_keeps_its_run_and_books_only_what_was_spent() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let script = format!("test -e notes.txt || {{ echo kept > notes.txt; {NAP}; }}; {}", fixing());
    let id = rig.submit(&rig.staffed("calc", 1.0, &script), &["--patience", "5s"]);
    until("the run has spent", || dollars(&rig.status(&id)) > 0.0);
    rig.host_running(NAP);
    rig.process(0).signal(Signal::STOP);
    until("the server gives up on it", || rig.server.history(&id).contains("ActivityTaskTimedOut"));
    rig.process(0).signal(Signal::CONT);

    let run = rig.wait(&id).expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert_eq!(dollars(&run), 2.0);
}

#[test]
fn a_store_that_refuses_pushes_fails_the_run_before_it_spends() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    rig.git.world.sh("printf '#!/bin/sh\\nexit 1' > store/hooks/pre-receive; chmod +x store/hooks/pre-receive");
    let id = rig.submit(&rig.staffed("calc", 1.0, &fixing()), &[]);
    assert_eq!(dollars(&rig.wait(&id).expect(USAGE).saying("the store cannot be written").json()), 0.0);
    rig.git.world.sh("rm store/hooks/pre-receive");
    assert_eq!(dollars(&rig.command(&["resume", &id, "--yes", "--wait"]).expect(DONE).json()), 1.0);
}

#[test]
fn a_host_that_is_shut_down_hands_on_the_work_of_its_cycle() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let script = format!("test -e notes.txt || {{ echo kept > notes.txt; {NAP}; }}; {}", fixing());
    let id = rig.submit(&rig.staffed("calc", 1.0, &script), &["--patience", "10m"]);
    rig.host_running(NAP);
    rig.process(0).signal(Signal::TERM);
    rig.hosts[0].process.take().unwrap().finish().expect(DONE);
    assert_eq!(rig.hosts[0].world.processes(), [""; 0]);

    rig.add_host(&[], |_| {});
    let run = rig.wait(&id).expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert_eq!(dollars(&run), 2.0);
}

#[test]
fn an_agent_does_not_outspend_what_the_store_has_while_that_is_down() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    rig.model.script(WORKER, [bash("sleep 4"), bash("true").costing(1.5)]);
    let id = submit(&rig, &rig.git.publish("calc", &rig.owner));
    rig.host_running("sleep 4");
    rig.git.world.sh("mv store away");
    until("the run waits for the store", || {
        rig.status(&id)["reason"].as_str().is_some_and(|it| it.contains("the store cannot be used"))
    });
    // The cover was $4, and the third response passed it.
    assert_eq!(rig.model.asked(WORKER).len(), 4);

    rig.model.script(WORKER, [bash(FIX), done()]);
    rig.git.world.sh("mv away store");
    let run = rig.wait(&id).expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert!((4.5..4.6).contains(&dollars(&run)), "{run}");
}

#[test]
fn a_host_with_another_store_does_not_pay_for_the_run_again() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let id = rig.submit(&rig.staffed("calc", 1.0, NAP), &["--patience", "5s"]);
    until("the run has spent", || dollars(&rig.status(&id)) > 0.0);
    rig.hosts[0].process = None;
    rig.store = rig.git.empty("other");
    rig.add_host(&[], |_| {});
    rig.wait(&id).expect(FAILED).saying("the same --store");
}
