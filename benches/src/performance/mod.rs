//! The figures in docs/performance.md.

mod claims;
mod crowds;
mod cycles;
mod footprint;
mod hosts;
mod long_runs;
mod pages;
mod queues;

use std::time::Instant;

const ROUNDS: usize = 5;
/// Two timings are noisier than one.
const ROUNDS_OF_A_RATIO: usize = 11;

/// One line of the table.
pub struct Figure {
    work: String,
    measured: f64,
    most: f64,
    unit: &'static str,
    detail: String,
}

type Group = fn() -> Vec<Figure>;

/// Each group of figures, by the name that selects it.
pub const ALL: [(&str, Group); 18] = [
    ("start", cycles::start_up),
    ("claim", claims::measure),
    ("cycle", cycles::with_claude),
    ("rust", cycles::in_rust),
    ("large", cycles::in_a_large_repository),
    ("long", long_runs::measure),
    ("memory", footprint::memory),
    ("proxy", footprint::proxy),
    ("floods", footprint::floods),
    ("orders", footprint::orders),
    ("loops", crowds::idle_loops),
    ("fleet", crowds::fleet),
    ("inbox", queues::inbox),
    ("queue", queues::long_queue),
    ("pulls", queues::idle_pull_requests),
    ("pages", pages::measure),
    ("hosts", hosts::throughput),
    ("steps", hosts::added_to_a_step),
];

impl Figure {
    fn new(work: &str, measured: f64, most: f64, unit: &'static str) -> Self {
        Self { work: work.into(), measured, most, unit, detail: String::new() }
    }

    /// The median, over rounds that take turns to go first, of the seconds that `ours` gives over those of `theirs`.
    fn ratio(work: &str, most: f64, mut ours: impl FnMut() -> f64, mut theirs: impl FnMut() -> f64) -> Self {
        let round = |round| {
            let early = (round % 2 == 0).then(&mut theirs);
            (ours(), early.unwrap_or_else(&mut theirs))
        };
        let rounds: Vec<_> = (0..ROUNDS_OF_A_RATIO).map(round).collect();
        let [ours, theirs] =
            [|it: &(f64, f64)| it.0, |it: &(f64, f64)| it.1].map(|side| 1000.0 * median(rounds.iter().map(side)));
        let detail = format!(" ({ours:.0} ms against {theirs:.0} ms)");
        Self { detail, ..Self::new(work, median(rounds.iter().map(|(ours, theirs)| ours / theirs)), most, "x") }
    }

    /// Whether it is within its target.
    pub fn holds(&self) -> bool {
        self.measured <= self.most
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { work, measured, most, unit, detail } = self;
        let most = if most.is_finite() { format!("{most}{unit}") } else { "No target".into() };
        write!(f, "| {work} | {most} | {measured:.2}{unit}{detail}{} |", if self.holds() { "" } else { ", MISSED" })
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn median_of(measure: impl FnMut() -> f64) -> f64 {
    median(std::iter::repeat_with(measure).take(ROUNDS))
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The most megabytes that a live process has held.
fn peak_memory(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kilobytes.parse::<f64>().ok()? / 1024.0)
}
