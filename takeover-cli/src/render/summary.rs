//! Where a run stands, and what the owner can do next.

use takeover::report::{Commands, wording};
use takeover::text::{counted, one_line};
use takeover::{Ending, ItemReport, ItemStatus, Parked, PullState, Run, RunKind, RunState, Standing, State, Status};

use super::{Output, table};

/// The output of `run`, `resume` and `status`.
pub async fn of_run(state: &State, status: &Status, run: &Run) -> Output {
    let commands = Commands::new(run);
    let standing = run.repository().standing(state).await.ok().flatten();
    let reload = match run.repository().has_newer_plan(state).await {
        Ok(true) => Some(run.repository().check_reload(state).await),
        _ => None,
    };
    let mut next = commands.next_step(state, status, standing);
    match (&reload, next.contains("--reload-plan")) {
        (Some(Ok(())), false) => next = next.replace("takeover resume", "takeover resume --reload-plan"),
        (Some(Err(_)), true) => next = next.lines().filter(|line| !line.contains("--reload-plan")).collect(),
        _ => {}
    }
    let reason = status
        .ending
        .iter()
        .filter(|ending| !matches!(ending, Ending::Done | Ending::NeedsOwner))
        .map(|ending| format!(": {ending}"));
    let doing = state.in_flight.as_ref().filter(|_| status.state == RunState::Running);
    let doing = doing.map(|call| format!("the {} is at work on cycle {}", call.role, call.cycle));
    let last = (state.turn.as_ref().or(state.last_turn.as_ref()))
        .filter(|turn| !turn.is_simplifying)
        .map(|turn| format!("claimed: {}; found: {}", turn.claimed(), turn.verified()));
    let stands = match wording::inactive_loop(status, run) {
        Some(inactive) => format!("whose loop is {inactive}"),
        None => format!("{}{}", status.state, reason.collect::<String>()),
    };
    let rows = [
        ("Run", format!("{}, {stands}", status.run)),
        ("Goal", one_line(&state.charter.goal, 100)),
        ("Revised", state.ordered_revisions().last().map(|order| one_line(order, 100)).unwrap_or_default()),
        (
            "Used",
            format!(
                "{} and {} of {}",
                status.spend,
                counted(status.cycles, "cycle"),
                wording::ceilings(&state.settings.ceilings)
            ),
        ),
        ("Items", state.charter.plan.as_ref().map(|_| items(status)).unwrap_or_default()),
        ("Plan", reload.map(|it| unseen_edits(it, status, &commands)).unwrap_or_default()),
        ("Proof", proofs(state, status)),
        ("Now", doing.unwrap_or_default()),
        (
            "Waiting",
            status
                .waiting
                .as_ref()
                .map(|wait| format!("until {}: {}", wait.until, one_line(&wait.reason, 200)))
                .unwrap_or_default(),
        ),
        ("Last cycle", last.unwrap_or_default()),
        ("Branch", status.branch.clone()),
        (
            if status.reviewed_only { "Reviewed only" } else { "Verified" },
            status.verified_commit.as_ref().map_or("nothing yet".into(), ToString::to_string),
        ),
        (
            "Delivery",
            [wording::delivery(status, standing), to_fetch(state, status, standing, run).await]
                .join("\n")
                .trim()
                .into(),
        ),
        ("Records", run.folder().display().to_string()),
        ("Next", next.clone()),
    ];
    let mut json = serde_json::json!(status);
    (json["next"], json["standing"]) = (next.into(), serde_json::json!(standing));
    Output::new(format!("{}{}", table(rows), punchlist(status, run)), json)
}

/// How to get work that is ready, where the next step does not say.
async fn to_fetch(state: &State, status: &Status, standing: Option<Standing>, run: &Run) -> String {
    let branch = state.began_on.as_ref().map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
    let is_own_part = state.kind == RunKind::Own && !matches!(status.state, RunState::Done | RunState::Running);
    match (status.pull_request.as_ref().map(|pull| pull.state), standing) {
        (None, Some(Standing::Unmerged)) if is_own_part => {
            let what = if state.revisions.is_empty() {
                "what is verified so far"
            } else {
                "the work as it was before the revision"
            };
            format!("To take {what}: {}", Commands::new(run).to("accept"))
        }
        (Some(PullState::Merged), Some(Standing::Merged))
            if !run.repository().has_work_of(&branch, state).await.unwrap_or(true) =>
        {
            let pull = run.repository().command_to_pull(state).await;
            pull.map(|pull| format!("`{pull}` brings you the work")).unwrap_or_default()
        }
        _ => String::new(),
    }
}

fn unseen_edits(reload: takeover::Result<()>, status: &Status, commands: &Commands) -> String {
    if let Err(error) = reload {
        return format!("The run cannot take in your edits: {error}\n{}", error.remedy().unwrap_or_default());
    }
    let pause =
        if status.state == RunState::Running { format!("{}, then ", commands.to("pause")) } else { String::new() };
    format!("The run has not seen your edits. To take them in: {pause}{}", commands.to("resume --reload-plan"))
}

/// A plan's items are listed already, and the report has their proofs.
fn proofs(state: &State, status: &Status) -> String {
    let is_shown =
        !state.charter.criteria.is_empty() || (state.charter.plan.is_none() && status.verified_commit.is_some());
    status
        .criteria
        .iter()
        .filter(|_| is_shown)
        .map(|it| format!("{:<7} {}\n", it.proof, one_line(&it.text, 80)))
        .collect()
}

/// Every item but those that were done before the run.
fn items(status: &Status) -> String {
    let line = |item: &ItemReport| {
        let outcome = format!("{:?}", item.status).to_lowercase();
        let attempts = counted(item.attempts, "attempt");
        format!("{:>3}. {outcome:<8} {attempts:<11} {:>8}  {}\n", item.number, item.spend, one_line(&item.text, 60))
    };
    status.items.iter().filter(|item| item.status != ItemStatus::Done || item.attempts > 0).map(line).collect()
}

/// The open questions, each with the command that answers it.
pub fn punchlist(status: &Status, run: &Run) -> String {
    let commands = Commands::new(run);
    let entry = |parked @ Parked { number, question, reason, .. }: &Parked| {
        let rows = [
            ("   Recommended", one_line(&question.recommendation, 2000)),
            ("   Why you", one_line(reason, 500)),
            ("   Answer", commands.answer(parked)),
            ("   Or", commands.excuse(parked).unwrap_or_default()),
        ];
        let rows: String = rows
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name:<16}{value}\n"))
            .collect();
        format!("\n{number}. {}\n{rows}", one_line(&question.question, 2000))
    };
    status.punchlist.iter().map(entry).collect()
}
