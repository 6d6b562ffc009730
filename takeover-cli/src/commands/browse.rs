//! `runs`, `report`, `log` and `diff`.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use takeover::report::{Form, Report};
use takeover::text::one_line;
use takeover::{Commit, Landing, Record, Repository, Result, Run, RunKind, Standing, State, write_output};

use super::session::find;
use crate::args::Which;
use crate::machine::here;
use crate::render::{Output, describe, terminal};

/// Git is asked what has become of the work of so many runs.
const LATEST: usize = 20;
const GLANCE: Duration = Duration::from_millis(200);

pub async fn runs() -> Result<Output> {
    let all = here().await?.runs().all();
    let width = all.iter().map(|run| run.id().len()).max().unwrap_or_default();
    let (mut text, mut listed) = (String::new(), Vec::new());
    for (at, run) in all.iter().enumerate() {
        let (line, json) = match run.control().glancing().look().await {
            Ok((state, status)) => {
                let goal = one_line(&state.charter.goal, 50);
                let mut json = json!(status);
                (json["goal"], json["started"]) = (json!(state.charter.goal), json!(state.started));
                let is_recent = at + LATEST >= all.len();
                let standing = if is_recent { run.repository().standing(&state).await.ok().flatten() } else { None };
                json["standing"] = json!(standing);
                let is_done = status.state == takeover::RunState::Done;
                let shown = standing.filter(|it| *it == Standing::Forced || (*it != Standing::Unmerged && is_done));
                let url = status.pull_request.as_ref().map(|pull| format!("  {}", pull.url)).unwrap_or_default();
                (
                    format!(
                        "{:<15} {:>6} {:>9}  {goal}{url}",
                        shown.map_or(status.state.to_string(), |it| it.to_string()),
                        status.cycles,
                        status.spend.usd
                    ),
                    json,
                )
            }
            Err(error) => (format!("unreadable: {error}"), json!({ "run": run.id(), "error": error.to_string() })),
        };
        text.push_str(&format!("{:<width$}  {line}\n", run.id()));
        listed.push(json);
    }
    let heading = format!("{:<width$}  {:<15} {:>6} {:>9}  Goal\n", "Run", "State", "Cycles", "Spent");
    let text = if listed.is_empty() { "This repository has no runs.".into() } else { heading + &text };
    Ok(Output::new(text, json!({ "runs": listed })))
}

pub async fn report(which: &Which, markdown: bool, html: Option<&Path>) -> Result<Output> {
    let report = Report::of(&find(which).await?).await?;
    let text = match html {
        Some(file) => {
            super::delivery::may_overwrite(file, "html")?;
            write_output(file, report.render(Form::Html)?)?;
            format!("The report is in {}", file.display())
        }
        None => report.render(if markdown { Form::Markdown } else { Form::Terminal })?,
    };
    Ok(Output::new(text, report.json()))
}

pub async fn log(which: &Which, follow: bool) -> Result<Output> {
    log_of(&find(which).await?, follow).await
}

/// When following, lines are shown as they come, and the output holds only the events.
pub async fn log_of(run: &Run, follow: bool) -> Result<Output> {
    // This learns the secrets in its project.
    run.control().state().await?;
    let (journal, mut text) = (run.journal(), String::new());
    let mut records = journal.read_from(0).await?;
    let mut state = State::replay_with(&records, |record, state| text.push_str(&entry(record, state)))?;
    let mut is_live = follow;
    while is_live {
        is_live = journal.is_leased().await?;
        for record in journal.read_from(records.len() as u64).await? {
            state.apply(&record);
            text.push_str(&entry(&record, &state));
            records.push(record);
        }
        is_live &= text.is_empty() || terminal::live(&std::mem::take(&mut text));
        tokio::time::sleep(GLANCE).await;
    }
    Ok(Output::new(text, json!({ "run": run.id(), "records": records })))
}

fn entry(record: &Record, state: &State) -> String {
    let text = match &record.event {
        takeover::Event::Started(_) => format!("Started: {}", one_line(&state.charter.goal, 200)),
        takeover::Event::Ended(ending) => format!("Ended: {ending}"),
        event => describe(event, state).unwrap_or_default(),
    };
    text.lines().filter(|line| !line.is_empty()).map(|line| format!("{}  {line}\n", record.at)).collect()
}

pub async fn diff(which: &Which, verified: bool) -> Result<Output> {
    diff_of(&find(which).await?, verified).await
}

pub async fn diff_of(run: &Run, verified: bool) -> Result<Output> {
    let state = run.control().state().await?;
    if verified && state.verified_work().is_some() && state.kind != RunKind::FleetMember {
        // The run may have taken in later commits since.
        let landing = Landing::verified(run).await?;
        return diff_between(landing.base(), landing.work(), run.repository()).await;
    }
    let head = if verified { state.verified_work().unwrap_or(&state.base) } else { state.head() };
    if !verified && run.has_unsaved_work().await? {
        terminal::aside(
            "The run was interrupted. What its last cycle wrote is only in its work copy, until it is resumed.",
        );
    } else if !verified && state.in_flight.as_ref().is_some_and(|call| call.role == takeover::Role::Worker) {
        terminal::aside("The worker is in a cycle. What it has written in that is shown once the cycle ends.");
    }
    diff_between(&state.base, head, run.repository()).await
}

pub async fn diff_between(base: &Commit, head: &Commit, repository: &Repository) -> Result<Output> {
    let diff = repository.diff(base, head, &[]).await?;
    if diff.is_empty() {
        terminal::aside("Nothing is changed.");
    } else if diff.contains(['\r', '\u{fffd}']) || terminal::cleaned(&diff) != diff {
        let patch = format!("git diff --binary {} {}", base.short(), head.short());
        terminal::aside(&format!("This is masked or cleaned for reading, so do not apply it. The patch is `{patch}`."));
    }
    Ok(Output::new(&diff, json!({ "base": base, "head": head, "diff": diff })))
}
