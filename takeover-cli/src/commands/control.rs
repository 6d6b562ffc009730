//! The commands that look at a run, or direct it, from outside.

use std::time::Duration;

use serde_json::json;
use takeover::report::Commands;
use takeover::text::one_line;
use takeover::{Result, Run, RunKind, RunState};

use super::session::find;
use crate::args::Which;
use crate::render::{Output, summary, terminal};

pub const STOP_WITHIN: Duration = Duration::from_secs(30);

pub async fn status(which: &Which) -> Result<Output> {
    status_of(&find(which).await?).await
}

pub async fn status_of(run: &Run) -> Result<Output> {
    let (state, status) = run.control().glancing().look().await?;
    Ok(summary::of_run(&state, &status, run).await)
}

/// A sentence for people, and the status for programs.
pub async fn acknowledge(run: &Run, text: String) -> Result<Output> {
    Ok(Output::new(text, status_of(run).await?.json))
}

pub async fn punchlist(which: &Which) -> Result<Output> {
    let run = find(which).await?;
    let status = run.control().status().await?;
    let text =
        if status.punchlist.is_empty() { "Nothing needs you.".into() } else { summary::punchlist(&status, &run) };
    Ok(Output::new(text.trim_start(), json!({ "run": status.run, "punchlist": status.punchlist })))
}

pub async fn answer(which: &Which, number: u32, text: &str, excuse: bool) -> Result<Output> {
    let run = find(which).await?;
    let control = run.control();
    if excuse { control.excuse(number, text).await } else { control.answer(number, text).await }?;
    for parked in control.state().await?.punchlist.iter().filter(|it| it.number == number) {
        terminal::aside(&format!("Run {} had asked: {}", run.id(), one_line(&parked.question.question, 300)));
    }
    noted(&run).await
}

pub async fn steer(which: &Which, text: &str) -> Result<Output> {
    let run = find(which).await?;
    run.control().steer(text).await?;
    noted(&run).await
}

pub async fn retry(which: &Which, item: u32) -> Result<Output> {
    let run = find(which).await?;
    run.control().retry(item).await?;
    let next = match run.control().status().await?.state {
        RunState::Running => "It comes after the item in hand.".into(),
        _ => format!("To carry on: {}", way_on(&run)),
    };
    acknowledge(&run, format!("Item {item} is open again. {next}")).await
}

async fn noted(run: &Run) -> Result<Output> {
    let (state, status) = run.control().look().await?;
    let text = match status.state {
        RunState::Running => "Noted. The worker gets it in its next cycle.".into(),
        _ if status.state == RunState::Done || (state.is_finished() && state.following.is_none()) => {
            let revise = Commands::new(run).to("revise \"WHAT TO CHANGE\"");
            format!("Noted. The run is done, so no worker will act on it. If the work must change: {revise}")
        }
        _ => format!("Noted. The worker gets it when you carry on: {}", way_on(run)),
    };
    acknowledge(run, text).await
}

pub async fn clean(id: Option<&str>, all: bool) -> Result<Output> {
    let runs = super::session::home_of(id).await?.runs();
    let mut cleaned = Vec::new();
    for run in if id.is_some() { vec![runs.find(id)?] } else { runs.all() } {
        let clean = async {
            let is_chosen = id.is_some() || all || run.control().status().await?.state == RunState::Done;
            if is_chosen { run.clean().await } else { Ok(false) }
        };
        match clean.await {
            Ok(removed) => cleaned.extend(removed.then(|| run.id().to_owned())),
            Err(error) if id.is_none() => {
                terminal::aside(&format!("Left alone: {error}. {}", error.remedy().unwrap_or_default()))
            }
            Err(error) => return Err(error),
        }
    }
    let text = if cleaned.is_empty() {
        "There was nothing to remove.".into()
    } else {
        format!("Removed the work copies of {}.", cleaned.join(", "))
    };
    Ok(Output::new(text, json!({ "cleaned": cleaned })))
}

/// A task that is resumed by itself would be outside the queue's ceiling.
fn way_on(run: &Run) -> String {
    let queue = super::session::QUIET.queue();
    match (run.kind(), queue.task_of(run)) {
        (RunKind::FleetMember, _) => "takeover fleet resume".into(),
        (RunKind::Loop, _) => "at the loop's next fire, which `takeover loop list` shows".into(),
        (_, Some(_)) if queue.is_worked() => "the queue, which is being worked, takes it up".into(),
        (_, Some(_)) => "takeover queue run --max-usd N".into(),
        _ => Commands::new(run).to("resume"),
    }
}
