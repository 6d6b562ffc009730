//! Whether a run slows down as it goes on.

use takeover_core::{Event, Journal, Ledger};
use takeover_testkit::{CALC, World};

use super::{Figure, median, median_of, seconds};
use crate::subject::{GOING_ON, command, employ, records, seconds_per_cycle, takeover};

pub(super) fn run(cycles: usize) -> World {
    let world = World::new(CALC);
    employ(
        &world,
        &format!("date +%s%N > notes.txt; {GOING_ON}"),
        "printf 'TAP version 13\\nok 1 - one\\nok 2 - two\\n'",
    );
    takeover(&world, &format!("run Work. --max-cycles {cycles} --yes")).expect(3);
    world
}

/// The median seconds of 11 runs of a command, from start to exit.
fn time(world: &World, line: &str) -> f64 {
    median((0..11).map(|_| seconds(|| assert!(command(world, line).output().unwrap().status.success()))))
}

/// A world whose journal holds the cycles of `other`'s, ten times over.
fn tenfold(other: &World) -> World {
    let (world, all) = (World::new(CALC), records(other));
    let first = all.iter().position(|record| matches!(record.event, Event::Invoked(_))).unwrap();
    let cycles = all[first..all.len() - 1].iter().cycle().take(10 * (all.len() - 1 - first));
    let mut longer: Vec<_> = all[..first].iter().chain(cycles).cloned().collect();
    (0..).zip(&mut longer).for_each(|(seq, record)| record.seq = seq);
    let journal = Journal::at(world.repo.join(".takeover/runs/1/journal.jsonl"));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert!(runtime.block_on(journal.append(0, &longer)).unwrap());
    // An order brings the files beside the journal up to date, as the run's supervisor would have kept them.
    takeover(&world, "steer Continue.").expect(0);
    assert_eq!(takeover(&world, "status --json").json()["cycles"], 10_000);
    world
}

pub fn measure() -> Vec<Figure> {
    let (old, mut cycles) = (run(1000), 1000);
    let older = tenfold(&old);
    let status = Figure::new("`status` after 1,000 cycles", 1000.0 * median_of(|| time(&old, "status")), 25.0, " ms");
    let growth = Figure::ratio(
        "`status` after 10,000 cycles, against that",
        1.5,
        || time(&older, "status"),
        || time(&old, "status"),
    );
    let report = Figure::new(
        "`report --html` after 1,000 cycles",
        1000.0 * time(&old, "report --html ../report.html"),
        1000.0,
        " ms",
    );
    let late = || {
        cycles += 11;
        takeover(&old, &format!("resume --max-cycles {cycles}")).expect(3);
        seconds_per_cycle(&old, 10)
    };
    vec![
        Figure::ratio("Cycle 1,000, against cycle 10", 1.2, late, || seconds_per_cycle(&run(15), 10)),
        status,
        growth,
        report,
    ]
}
