//! `takeover queue`.

use std::time::{Duration, Instant};

use serde_json::json;
use takeover::inbox::{Kind, Stage};
use takeover::queue::{Shift, Task, Watch};
use takeover::{Ending, Error, Fact, Following, Recipe, Repository, Result};

use super::control::STOP_WITHIN;
use super::session::{QUIET, stop_on_signal};
use super::start;
use crate::args::queue::{Addition, QueueCommand, Terms};
use crate::machine::here;
use crate::render::{Code, Output, Progress, briefing, inbox, terminal};

/// It stands for the goal while an issue's terms are checked.
const ANY_ISSUE: &str = "An issue from the forge";

pub async fn dispatch(command: QueueCommand) -> Result<Output> {
    let queue = QUIET.queue();
    match command {
        QueueCommand::Add(addition) => add(*addition).await,
        QueueCommand::List => list().await,
        QueueCommand::Remove { tasks } => {
            let removed = queue.remove(&tasks).await?;
            Ok(Output::new(format!("Removed {}.", removed.join(", ")), json!({ "removed": removed })))
        }
        QueueCommand::Move { task, place } => {
            queue.move_to(&task, place.get())?;
            list().await
        }
        QueueCommand::Run(terms) => run(*terms).await,
        QueueCommand::Stop => {
            let was_going = queue.stop(STOP_WITHIN).await?;
            let text = if was_going {
                "The queue is stopped, and its work is kept."
            } else {
                "The queue is not being worked."
            };
            Ok(Output::new(text, json!({ "stopped": was_going })))
        }
    }
}

/// A task that has been checked, and what the owner is shown of it.
async fn checked(options: Recipe, following: Option<Following>) -> Result<(Task, Repository, Vec<Fact>)> {
    let mut resolved = options.resolve(&here().await?).await?;
    let (task, run) = QUIET.task(&mut resolved, following).await?;
    let mut facts = [start::facts(&resolved, &run, start::ITEMS_SHOWN).await?, run.preflight().await?].concat();
    facts.retain(|fact| !fact.is_detail && fact.value != ANY_ISSUE);
    for fact in facts.iter_mut().filter(|fact| fact.name == "Starts from") {
        fact.value = format!("{}, as that is when its turn comes", task.branch);
    }
    let merger = |it: Following| if it.merges { "takeover" } else { "someone" };
    facts.extend(following.map(|it| Fact::new("Pull request", format!("followed until {} merges it", merger(it)))));
    Ok((task, resolved.repository, facts))
}

async fn add(
    Addition { mut options, issue, label, mut after, pr, following, dry_run, yes }: Addition,
) -> Result<Output> {
    options.goal = options.goal.or((issue.is_some() || label.is_some()).then(|| ANY_ISSUE.into()));
    for name in &mut after {
        *name = QUIET.predecessor(name).await?;
    }
    let (mut task, repository, mut facts) = checked(options, pr.then(|| following.into())).await?;
    facts.push(Fact::new("After", after.join(", ")));
    task.after = after;
    let (tasks, refused) = match (issue, label) {
        (Some(number), _) => (vec![QUIET.task_for_issue(&task, number).await?], Vec::new()),
        (_, Some(label)) => QUIET.tasks_for_label(&task, &label).await.map(|intake| (intake.tasks, intake.refused))?,
        _ => (vec![task], Vec::new()),
    };
    let issues = tasks.iter().filter_map(|task| {
        Some(Fact::new(
            "Issue",
            format!("{}\n{}", task.issue.as_ref()?.url, takeover::text::clipped(&task.charter.goal, 1500)),
        ))
    });
    let facts: Vec<_> = issues.chain(facts).collect();
    if dry_run {
        return Ok(Output::new(briefing::table(&facts), json!({ "facts": facts })));
    } else if !tasks.is_empty() {
        terminal::aside(&format!("{}\n", briefing::table(&facts)));
        start::wait_for_confirmation(yes, "Queue it? [y/N]")?;
    }
    let (mut text, mut added) = (String::new(), Vec::new());
    for task in tasks {
        let task = QUIET.queue().add(task, &repository).await?;
        text.push_str(&format!("Queued {}: {}\n", task.id, task.title()));
        added.push(task.id);
    }
    text.extend(
        refused
            .iter()
            .map(|(url, why)| format!("Left out {url}, as {why}. If you have read it, name it with --issue.\n")),
    );
    let refused: Vec<_> = refused.iter().map(|(url, why)| json!({ "url": url, "reason": why })).collect();
    let text = if text.is_empty() { "No open issue with that label is new to the queue.".into() } else { text };
    Ok(Output::new(text, json!({ "task": added.first(), "tasks": added, "left_out": refused })))
}

async fn list() -> Result<Output> {
    let (queue, mut entries) = (QUIET.queue(), QUIET.inbox().await?);
    let order: std::collections::HashMap<_, _> = queue.all()?.into_iter().map(|task| task.id).zip(0..).collect();
    entries.retain(|it| it.kind == Kind::Task && it.stage < Stage::Merged);
    entries.sort_by_key(|it| order.get(&it.run).copied());
    let shown = |it: &takeover::inbox::Entry| {
        let mut it = it.clone();
        it.next = if it.stage == Stage::Queued { String::new() } else { it.next };
        format!("{:<15}{}", it.stage.to_string(), inbox::line(&it))
    };
    let text =
        if entries.is_empty() { "The queue is empty.".into() } else { entries.iter().map(shown).collect::<String>() };
    Ok(Output::new(text, json!({ "tasks": entries, "is_worked": queue.is_worked() })))
}

async fn run(Terms { max_usd, fresh, jobs, until, poll, watch, pr, merge, confirmation }: Terms) -> Result<Output> {
    let (queue, mut shift) = (QUIET.queue(), Shift::new(max_usd.value));
    (shift.jobs, shift.until, shift.poll, shift.is_detached) =
        (jobs.get(), until.and_then(|it| it.value.get()), poll.value, confirmation.detach);
    let entries = QUIET.inbox().await?;
    let open = takeover::inbox::open_tasks(&queue.all()?, &entries).len();
    // In the foreground, it is seen to brake.
    if confirmation.detach && !fresh {
        takeover::inbox::carried_over(&queue, shift.usd.get(), &entries)?;
    }
    let until = shift.until.map(|until| format!(", until {until}")).unwrap_or_default();
    let mut facts = vec![
        Fact::new("Tasks", format!("{open}, {jobs} at a time")),
        Fact::new("Together", format!("{}{until}", shift.usd)),
    ];
    facts.extend((jobs.get() > 1).then(|| Fact::new("Overrun", "at most one response for each agent that is at work")));
    if let Some(label) = watch {
        let (pattern, _, terms) =
            checked(Recipe::goal(ANY_ISSUE), pr.then_some(Following { poll: poll.value, merges: merge })).await?;
        // A forge that refuses is better found now than at night.
        QUIET.tasks_for_label(&pattern, &label).await?;
        facts.extend(
            [Fact::new("Watching", format!("issues labelled {label}, each on these terms"))].into_iter().chain(terms),
        );
        shift.watch = Some(Watch { label, pattern });
    }
    terminal::aside(&format!("{}\n", briefing::table(&facts)));
    start::wait_for_confirmation(confirmation.yes, "Go? [y/N]")?;
    queue.open_shift(shift, fresh).await?;
    if confirmation.detach {
        return hand_over().await;
    }
    stop_on_signal()?;
    let report = QUIET.clone().observer(Progress(Some(String::new()))).work_queue().await?;
    let (state, mut output) = (takeover::RunState::of(Some(&report.ending), false), list().await?);
    let why = match &report.ending {
        Ending::Done => "The queue has no more that it can do".into(),
        Ending::Braked { brake: brake @ takeover::Brake::Until(_) } => {
            format!("The queue is braked: {brake}. To carry on, give the command again")
        }
        Ending::Braked { brake } => {
            format!("The queue is braked: {brake}. To carry on, give a higher total, or --fresh")
        }
        _ => format!("The queue is {state}").replace("is needs", "needs"),
    };
    (output.text, output.code) =
        (format!("\n{}\n{why}. It has spent {}.", output.text, report.spend), Code::from(state));
    (output.json["state"], output.json["spent_usd"]) = (json!(state), report.spend.usd.as_f64().into());
    Ok(match report.ending {
        Ending::Failed { problem, remedy } => output.failing(Error::fault(problem, remedy)),
        _ => output,
    })
}

async fn hand_over() -> Result<Output> {
    let (queue, began) = (QUIET.queue(), Instant::now());
    while !queue.is_worked() && queue.detached_shift().is_some() {
        super::detach::ensure_scheduler().await?;
        if began.elapsed() > Duration::from_secs(30) {
            return Err(Error::fault("the scheduler has not taken up the queue", "See `takeover loop health`."));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(Output::new(
        "The scheduler is working the queue. To see how it goes: takeover inbox",
        json!({ "state": "running" }),
    ))
}
