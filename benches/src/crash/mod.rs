//! Ends the supervisor in mid-run, resumes, and compares the outcome with an undisturbed run's.

pub mod forge;
pub mod kills;
pub mod sweep;

use serde_json::Value;
use takeover_testkit::{World, until};

/// All about a finished run that must not depend on how often it crashed. It also checks that nothing survives.
fn outcome(world: &World, status: &Value) -> String {
    until("every process has ended", || world.processes().is_empty());
    let (branch, verified) = (status["branch"].as_str().unwrap(), status["verified_commit"].as_str().unwrap());
    let history = world.sh(&format!(
        "git fsck --no-dangling && git log --format='%T %s' {branch} && git rev-parse {verified}^{{tree}}"
    ));
    let receipts = world.sh("find -L .takeover -path '*/receipts/*.json' | wc -l; git status --porcelain");
    let items: Vec<_> =
        status["items"].as_array().unwrap().iter().map(|item| [&item["status"], &item["attempts"]]).collect();
    format!(
        "{} after {} cycles\n{items:?}\n{} questions\n{history}{receipts}",
        status["state"],
        status["cycles"],
        status["punchlist"].as_array().unwrap().len()
    )
}
