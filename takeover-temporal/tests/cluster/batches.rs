//! One ceiling for runs on several hosts.

use crate::*;

#[test]
fn a_batch_stays_within_its_ceiling_and_goes_on_when_that_is_raised() {
    let mut rig = Rig::new();
    (0..3).for_each(|_| rig.add_host(&[], |_| {}));
    // One that ends before its spend is read would be done.
    rig.employ(1.0, &format!("sleep 2; {}", fixing()));
    let names = ["a", "b", "c", "d", "e", "f"];
    let list: String = names.iter().map(|name| rig.git.publish(name, &rig.owner) + " # ours\r\n").collect();
    rig.owner.write("list.txt", &format!("\u{feff}# Ours\r\n\r\n{list}{list}"));
    let terms = ["--repos", "list.txt", "--max-usd", "2", "--batch-max-usd", "4", "--wait"];
    let batch = rig.submission(&terms).finish().expect(BRAKED).saying("at most $4.00 for 6 runs").json();
    let count =
        |batch: &Value, state| batch["runs"].as_array().unwrap().iter().filter(|it| it["state"] == state).count();
    // The fourth is given the last dollar, and spends it.
    assert_eq!((dollars(&batch), count(&batch, "done"), count(&batch, "braked")), (4.0, 3, 3), "{batch}");
    assert_eq!(batch.to_string().matches("the batch's ceiling of $4.00").count(), 3, "{batch}");

    assert_eq!(dollars(&rig.submission(&terms).finish().expect(BRAKED).json()), 4.0);
    let latecomer = rig.submission(&["--repo", &rig.git.publish("g", &rig.owner), "--max-usd", "2", "--wait"]);
    assert_eq!(dollars(&latecomer.finish().expect(BRAKED).json()), 0.0);
    let name = text(&batch["batch"]);
    assert_eq!(dollars(&rig.command(&["resume", &name, "--yes", "--wait"]).expect(BRAKED).json()), 4.0);
    let batch = rig
        .command(&["resume", &name, "--yes", "--wait", "--batch-max-usd", "20", "--max-usd", "3"])
        .expect(DONE)
        .json();
    assert_eq!((dollars(&batch), count(&batch, "done")), (8.0, 7));
    names.iter().zip(batch["runs"].as_array().unwrap()).for_each(|(name, run)| rig.assert_arrived_once(name, run));
}

#[test]
fn a_batch_that_was_just_submitted_is_stopped_whole() {
    let mut rig = Rig::new();
    rig.add_host(&["--jobs", "1"], |_| {});
    let address = rig.staffed("calc", 0.1, "sleep 170");
    rig.submit(&address, &["--max-cycles", "1"]);
    rig.host_running("sleep 170");
    rig.owner.write("list.txt", &(0..20).map(|it| format!("{address}{it}\n")).collect::<String>());
    let name = text(&rig.submission(&["--repos", "list.txt"]).finish().expect(DONE).json()["batch"]);
    assert_eq!(rig.command(&["stop", &name]).expect(DONE).json()["runs"].as_array().unwrap().len(), 20);
    assert_eq!(rig.wait(&name).expect(STOPPED).stdout.matches("the owner stopped the run").count(), 20);
}
