//! The crash sweep.

use takeover_benches::crash::sweep::sweep;

fn swept(kind: &str) {
    let [in_journal, in_git] = sweep(env!("CARGO_BIN_EXE_crashing").as_ref(), kind);
    println!("{kind}: {in_journal} points in the journal, {in_git} in git");
    assert!(in_journal > 20);
    assert!(in_git > 20);
}

#[test]
fn a_goal_run_ends_the_same_wherever_it_crashes() {
    swept("goal");
}

#[test]
fn a_plan_run_ends_the_same_wherever_it_crashes() {
    swept("plan");
}

#[test]
fn a_pull_request_is_opened_answered_and_merged_once_wherever_it_crashes() {
    let [_, points] = sweep(env!("CARGO_BIN_EXE_crashing").as_ref(), "pull");
    println!("pull: {points} points");
    assert!(points > 20);
}
