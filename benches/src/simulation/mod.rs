//! Seeded nights for the engine, with real git, real journals and disks that really fill, on a paused clock.
//!
//! A seed decides the kind of run, its ceilings, all that its agents do, and the mishaps that befall it.

mod agents;
mod ledger;
mod machine;
mod mishaps;
mod night;
mod promises;
mod stage;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::process::Stdio;

use machine::Machine;
use serde::{Deserialize, Serialize};

/// The first argument of a process that plays its share of the seeds.
const SERVE: &str = "--serve";

/// What came of one seed.
#[derive(Default, Serialize, Deserialize)]
pub struct Night {
    /// The seed.
    pub seed: u64,
    /// Every record, mishap and ending, in order.
    pub story: Vec<String>,
    /// Each way in which a supervisor left, after the kind of run.
    pub endings: Vec<String>,
    /// The kinds of mishap and of failure that came about.
    pub troubles: Vec<String>,
    /// The promises that were broken.
    pub violations: Vec<String>,
}

/// What came of many.
#[derive(Default)]
pub struct Summary {
    nights: usize,
    /// How often each ending came about.
    pub endings: BTreeMap<String, usize>,
    troubles: BTreeMap<String, usize>,
    /// Each broken promise, after its seed.
    pub violations: Vec<String>,
}

impl Summary {
    /// Adds them up.
    pub fn of(nights: &[Night]) -> Self {
        let mut this = Self { nights: nights.len(), ..Self::default() };
        for Night { seed, endings, troubles, violations, .. } in nights {
            endings.iter().for_each(|it| *this.endings.entry(it.clone()).or_default() += 1);
            troubles.iter().for_each(|it| *this.troubles.entry(it.clone()).or_default() += 1);
            this.violations.extend(violations.iter().map(|violation| format!("seed {seed}: {violation}")));
        }
        this
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Endings: {:?}\nTroubles: {:?}", self.endings, self.troubles)?;
        self.violations.iter().try_for_each(|violation| writeln!(f, "{violation}"))?;
        write!(f, "{} seeds, {} violations", self.nights, self.violations.len())
    }
}

/// Plays `seeds` in a process for each core. `program` must begin with [`serve`].
pub fn run(program: &Path, seeds: Range<u64>) -> Vec<Night> {
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    let share = |core: u64| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = machine::with_own_mounts(program);
        command.arg(SERVE).arg(folder.path()).args([seeds.start + core, seeds.end, cores].map(|it| it.to_string()));
        let output = command.stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "a share of the simulation ended with {}", output.status);
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect::<Vec<Night>>()
    };
    let mut nights: Vec<_> = std::thread::scope(|scope| {
        let shares: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    nights.sort_by_key(|night| night.seed);
    assert!(nights.iter().map(|night| night.seed).eq(seeds));
    nights
}

/// Plays this process's share, if [`run`] started it, and returns whether it did.
pub fn serve() -> bool {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [first, folder, numbers @ ..] = arguments.as_slice() else { return false };
    if first == SERVE {
        let (machine, number) = (Machine::new(folder.as_ref()), |index: usize| numbers[index].parse::<u64>().unwrap());
        for seed in (number(0)..number(1)).step_by(number(2) as usize) {
            let night = machine.play(seed, night::play(seed, machine.clone()));
            night.violations.iter().for_each(|violation| eprintln!("seed {seed}: {violation}"));
            println!("{}", serde_json::json!(night));
        }
    }
    first == SERVE
}
