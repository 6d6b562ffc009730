//! One ceiling for runs on several hosts.

use crate::*;

#[test]
fn a_batch_stays_within_its_ceiling_and_goes_on_when_that_is_raised() {
    let mut rig = Rig::new();
    (0..3).for_each(|_| rig.add_host(&[], |_| {}));
    rig.employ(1.0, &fixing());
    let names = ["a", "b", "c", "d", "e", "f"];
    let list: String = names.iter().map(|name| rig.git.publish(name, &rig.owner) + "\r\n").collect();
    rig.owner.write("list.txt", &format!("\u{feff}# Ours\r\n\r\n{list}{list}"));
    let terms = ["--repos", "list.txt", "--max-usd", "2", "--batch-max-usd", "4", "--wait"];
    let batch = rig.submission(&terms).finish().expect(BRAKED).saying("at most $4.00 for 6 runs").json();
    let count =
        |batch: &Value, state| batch["runs"].as_array().unwrap().iter().filter(|it| it["state"] == state).count();
    // The fourth is given the last dollar, and spends it.
    assert_eq!((dollars(&batch), count(&batch, "done"), count(&batch, "braked")), (4.0, 3, 3), "{batch}");
    assert_eq!(batch.to_string().matches("$4.00").count(), 3, "{batch}");

    assert_eq!(dollars(&rig.submission(&terms).finish().expect(BRAKED).json()), 4.0);
    let name = text(&batch["batch"]);
    assert_eq!(dollars(&rig.command(&["resume", &name, "--yes", "--wait"]).expect(BRAKED).json()), 4.0);
    let batch = rig
        .command(&["resume", &name, "--yes", "--wait", "--batch-max-usd", "20", "--max-usd", "3"])
        .expect(DONE)
        .json();
    assert_eq!((dollars(&batch), count(&batch, "done")), (7.0, 6));
    names.iter().zip(batch["runs"].as_array().unwrap()).for_each(|(name, run)| rig.assert_arrived_once(name, run));
}
