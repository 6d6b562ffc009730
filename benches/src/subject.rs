//! The program as its packages have it, in a world of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use takeover_core::{Event, Record};
use takeover_testkit::{Outcome, Running, World};

/// It is built on first use, unless `TAKEOVER_BIN` names one.
pub static TAKEOVER: LazyLock<PathBuf> = LazyLock::new(|| built("TAKEOVER_BIN", "takeover-cli", "takeover"));
/// The same, with `TAKEOVER_TEMPORAL_BIN`.
pub static TAKEOVER_TEMPORAL: LazyLock<PathBuf> =
    LazyLock::new(|| built("TAKEOVER_TEMPORAL_BIN", "takeover-temporal", "takeover-temporal"));

fn built(variable: &str, package: &str, program: &str) -> PathBuf {
    if let Some(named) = std::env::var_os(variable) {
        return std::path::absolute(named).unwrap();
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let build = ["build", "--quiet", "--profile", "dist", "--locked", "--package", package];
    assert!(Command::new(env!("CARGO")).args(build).current_dir(root).status().unwrap().success());
    root.join("target/dist").join(program)
}

/// What a scripted agent prints to go on.
pub const GOING_ON: &str = r#"echo '{"status": "continue", "summary": "Under way."}'"#;
/// What it prints to claim that it is done.
pub const DONE: &str = r#"echo '{"status": "done", "summary": "All finished."}'"#;

/// The command for `line`, which is split as a shell would.
pub fn command(world: &World, line: &str) -> Command {
    let mut command = world.command(&*TAKEOVER);
    command.args(shlex::split(line).unwrap());
    command
}

/// Runs it to its end.
pub fn takeover(world: &World, line: &str) -> Outcome {
    Running::start(&mut command(world, line)).finish_within(std::time::Duration::from_secs(3600))
}

/// Makes a shell script the worker, with no reviewers and no simplifying pass. The gate also glances at any
/// `calc.py`, or the canary would stop the run.
pub fn employ(world: &World, script: &str, gate: &str) {
    let agent = world.script("agent", &format!("echo '{{\"takeover\": {{\"usd\": 0.001}}}}'\n{script}"));
    let gate =
        if world.repo.join("calc.py").exists() { format!("grep -q def calc.py || exit; {gate}") } else { gate.into() };
    let options =
        format!("model = 'script/any'\nreview = 'off'\nsimplify = false\nmax_usd = 1000\ngates = [{gate:?}]\n");
    world.write("takeover.toml", &format!("{options}[agents.script]\nreports = 'dollars'\ncommand = [{agent:?}]\n"));
}

/// The latest run's records.
pub fn records(world: &World) -> Vec<Record> {
    serde_json::from_value(takeover(world, "log --json").json()["records"].take()).unwrap()
}

/// The mean seconds from one cycle's end to the next, over the latest run's last `count` cycles.
pub fn seconds_per_cycle(world: &World, count: usize) -> f64 {
    seconds_per_cycle_in(&records(world), count)
}

/// The same for any records.
pub fn seconds_per_cycle_in(records: &[Record], count: usize) -> f64 {
    let ends: Vec<_> = records.iter().filter(|record| matches!(record.event, Event::Concluded(_))).collect();
    ends[ends.len() - 1].at.since(ends[ends.len() - 1 - count].at).as_secs_f64() / count as f64
}
