//! What a claim of done costs beyond a warm cycle.

use takeover_core::{Event, Record, Role};
use takeover_testkit::{CALC, FIX, GATE, World};

use super::{Figure, median_of};
use crate::subject::{DONE, GOING_ON, employ, records, takeover};

const PROBES: usize = 10;

/// The records of one cycle that fixes the project and ends with `report`, and whose red cell writes so many probes.
fn cycle(report: &str, review: &str, probes: usize) -> Vec<Record> {
    let probe = |n| serde_json::json!({ "number": 1, "command": format!("python3 -c 'import calc; assert calc.square({n}) == {n} * {n}'") });
    let attack = serde_json::json!({ "verdict": "pass", "probes": (6..).take(probes).map(probe).collect::<Vec<_>>() });
    let ruling = r#"{"verdict": "approve", "ruling": "It is sound.", "criteria": [{"number": 1, "met": true}]}"#;
    let world = World::new(CALC);
    world.write("attack.json", &attack.to_string());
    world.sh("git add -A && git commit -qm Attack");
    let script = format!(
        "case $TAKEOVER_ROLE in red-cell) cat attack.json;; judge) echo '{ruling}';; *) {FIX}; {report};; esac"
    );
    employ(&world, &script, GATE);
    takeover(&world, &format!("run Work. --max-cycles 1 --review {review} --yes")).expect(if report == DONE {
        0
    } else {
        3
    });
    records(&world)
}

/// From the worker's exit to the verdict, in milliseconds.
fn verifying(report: &str, review: &str, probes: usize) -> f64 {
    median_of(|| {
        let records = cycle(report, review, probes);
        let at = |is_it: fn(&Event) -> bool| records.iter().find(|record| is_it(&record.event)).unwrap().at;
        let worked = at(|event| matches!(event, Event::Settled(settlement) if settlement.role == Role::Worker));
        1000.0 * at(|event| matches!(event, Event::Verified(_))).since(worked).as_secs_f64()
    })
}

pub fn measure() -> Vec<Figure> {
    let added = |work, more: f64, less: f64| Figure {
        detail: format!(" ({more:.0} ms against {less:.0} ms)"),
        ..Figure::new(work, more - less, f64::INFINITY, " ms")
    };
    vec![
        added("Added by a claim of done, with its cold run", verifying(DONE, "off", 0), verifying(GOING_ON, "off", 0)),
        added("Added by ten probes", verifying(DONE, "final", PROBES), verifying(DONE, "final", 0)),
    ]
}
