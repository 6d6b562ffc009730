//! What must hold in the morning, by the ledgers, git and the disk against what really happened.

use takeover_core::fleet::Fleet;
use takeover_core::{Commit, Conclusion, Ending, Event, ItemStatus, Next, Record, Request, State, Usd};

use super::agents::{Checker, DEAREST_RESPONSE, is_red};
use super::machine::FOLDERS;
use super::stage::{Kind, Stage, cents};

pub(super) async fn check(stage: &Stage, ceiling: Usd) {
    let (mut booked, mut verified) = (Usd::ZERO, Vec::new());
    for run in stage.repository.runs().all() {
        let Ok(status) = run.control().status().await else { continue };
        booked = booked + status.spend.usd;
        verified.extend(accepted_in(stage, &run.control().records().await.unwrap()));
    }
    for fleet in Fleet::all(&stage.repository) {
        let merged = fleet.status().await.unwrap().verified_commit;
        stage.require(merged.iter().all(|it| verified.contains(it)), || "a fleet took in what was not accepted".into());
    }

    let (billed, agents) = (stage.facts().billed, if stage.kind == Kind::Fleet { FOLDERS.len() as u64 } else { 1 });
    stage.require(booked >= billed, || format!("{billed} was billed, and {booked} is booked"));
    stage.require(billed < ceiling + cents(agents * DEAREST_RESPONSE), || {
        format!("{billed} was billed under {ceiling}")
    });

    // Work that has had no snapshot yet is still in its work copy.
    let listing = "git -C Repository/project log --all --name-only --format=%H; find State -name 'work-*'";
    let (kept, written) = (stage.machine.sh(listing), stage.facts().written.clone());
    for lost in
        written.iter().map(String::as_str).chain(verified.iter().map(Commit::as_str)).filter(|it| !kept.contains(it))
    {
        stage.require(false, || format!("{lost} is lost"));
    }
    if let Some(latest) = verified.last() {
        let files = stage.machine.sh(&format!("git -C Repository/project ls-tree -r --name-only {latest}"));
        stage.require(!is_red(files.lines()), || format!("{latest} was accepted, and is red"));
    }
}

/// The commits that a ledger accepts, each of which every verifier must have passed.
fn accepted_in(stage: &Stage, records: &[Record]) -> Vec<Commit> {
    let (mut accepted, mut was_excused) = (Vec::new(), false);
    let each = |record: &Record, state: &State| match &record.event {
        Event::Requested { request: Request::Answer { excuse, .. }, .. } => was_excused |= excuse,
        Event::Concluded(Conclusion { next: Next::Accept { commit, .. }, .. }) => {
            let assessment = state.last_turn.as_ref().and_then(|turn| turn.assessment.as_ref()).unwrap();
            for name in Checker::NAMES {
                let has_passed = stage.facts().passed.contains(&(name.into(), assessment.commit.clone()));
                stage.require(has_passed, || format!("{commit} was accepted without the {name}"));
            }
            let is_odd = assessment.findings().any(|finding| finding.title.ends_with("/odd"));
            stage.require(!is_odd || was_excused, || format!("{commit} was accepted with no excuse"));
            accepted.push(commit.clone());
        }
        Event::Ended(Ending::Done) => {
            let is_whole = state.items.iter().all(|item| item.status == ItemStatus::Done);
            stage
                .require(is_whole && accepted.last() == Some(&state.tip), || "it is done, and not all verified".into());
        }
        _ => {}
    };
    State::replay_with(records, each).unwrap();
    accepted
}
