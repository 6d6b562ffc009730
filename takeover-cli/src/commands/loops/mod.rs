//! `takeover loop`.

mod scheduler;
mod terms;

pub use scheduler::stop;
use serde_json::json;
use takeover::loops::{Job, Loop, LoopState};
use takeover::recipe::{Recipe, read_json_argument, read_text};
use takeover::{Error, Result};

use super::detach::ensure_scheduler;
use crate::args::loops::{Chosen, LoopCommand, Terms};
use crate::machine::{here, store};
use crate::render::{Output, loops as render, terminal};

pub async fn dispatch(command: LoopCommand) -> Result<Output> {
    match command {
        LoopCommand::Add { name, from_task, yes, terms } => terms::add(&name, from_task.as_deref(), terms, yes).await,
        LoopCommand::List => Ok(list()),
        LoopCommand::Pause(chosen) => {
            each(
                &chosen,
                |state| matches!(state, LoopState::Active | LoopState::Checkpointed),
                async |name| store().pause(name),
            )
            .await
        }
        LoopCommand::Resume { chosen, terms, .. } => resume(&chosen, terms).await,
        LoopCommand::Edit { name, append, editor, clear_stops, terms } => {
            terms::edit(&name, terms, append.as_deref(), editor, clear_stops).await
        }
        LoopCommand::Stop(chosen) => {
            each(&chosen, |state| !matches!(state, LoopState::Stopped(_)), async |name| scheduler::stop(name).await)
                .await
        }
        LoopCommand::Remove { name } => store().remove(&name).map(|()| {
            Output::new(format!("The loop {name} is removed. Its branch and records stay."), json!({ "removed": name }))
        }),
        LoopCommand::History { name, rotate } => history(&name, rotate),
        LoopCommand::Health => Ok(health()),
        LoopCommand::Adopt { jobs } => adopt(jobs.as_deref()).await,
        LoopCommand::Export { names, pause } => export(&names, pause),
        LoopCommand::Scheduler { detach, own_session } => scheduler::scheduler(detach, own_session).await,
        LoopCommand::Service { manager } => scheduler::service(manager),
    }
}

pub fn list() -> Output {
    let (loops, scheduler) = (store().all(), store().scheduler());
    let mut blocks: Vec<_> = loops.iter().map(render::block).collect();
    blocks.extend(
        loops.is_empty().then(|| "You have no loops. `takeover loop add --help` shows how to make one.".into()),
    );
    blocks.extend(
        (store().names().len() > loops.len()).then(|| "Some loops cannot be read; see `takeover loop health`.".into()),
    );
    if scheduler.is_none() && loops.iter().any(Loop::needs_a_scheduler) {
        blocks.push("THE SCHEDULER IS DOWN, so nothing fires. To start it: takeover loop scheduler --detach".into());
    }
    Output::new(
        blocks.join("\n"),
        json!({ "loops": loops.iter().map(render::json).collect::<Vec<_>>(), "scheduler_pid": scheduler }),
    )
}

/// Acts on the loop that is named, or on all that are in a state that it `suits`. A refusal does not hold up the rest.
async fn each(
    chosen: &Chosen,
    suits: fn(&LoopState) -> bool,
    act: impl AsyncFn(&str) -> Result<Loop>,
) -> Result<Output> {
    let all = || store().all().into_iter().filter(|it| suits(&it.state)).map(|it| it.name).collect();
    let (mut changed, mut refusal) = (Vec::new(), None);
    for name in chosen.name.clone().map_or_else(all, |name| vec![name]) {
        match act(&name).await {
            Ok(it) => changed.push(it),
            Err(error) => {
                refusal.replace(error).into_iter().for_each(|earlier| terminal::aside(&format!("error: {earlier}")))
            }
        }
    }
    let mut text: String = changed.iter().map(|it| format!("{} is {}\n", it.name, render::standing(it))).collect();
    if changed.is_empty() && refusal.is_none() {
        text.push_str("There was no loop to do that to.");
    }
    let output = Output::new(text, json!({ "loops": changed.iter().map(render::json).collect::<Vec<_>>() }));
    Ok(refusal.into_iter().fold(output, Output::failing))
}

async fn resume(chosen: &Chosen, mut terms: Terms) -> Result<Output> {
    terms::resolve(&mut terms.options)?;
    // One that is halted needs something changed.
    let suits: fn(&LoopState) -> bool = match terms == Terms::default() {
        true => |state| matches!(state, LoopState::Paused | LoopState::Checkpointed),
        false => |state| !matches!(state, LoopState::Active | LoopState::Stopped(_)),
    };
    let here = here().await.ok();
    let resume = async |name: &str| {
        if let Some(here) = &here {
            store().follow_move(name, here).await?;
        }
        store().resume(name, terms::change(name, &terms).await?).await
    };
    let output = each(chosen, suits, resume).await?;
    ensure_scheduler().await.map(|()| output)
}

fn history(name: &str, rotate: bool) -> Result<Output> {
    if rotate {
        let kept = store().rotate(name)?;
        return Ok(Output::new(format!("The history so far is in {}", kept.display()), json!({ "rotated_to": kept })));
    }
    let entries = store().history(name)?;
    Ok(Output::new(
        entries.iter().map(|entry| render::entry(entry, 2000)).collect::<String>(),
        json!({ "history": entries }),
    ))
}

fn health() -> Output {
    let ailments: Vec<_> = store().health().into_iter().map(|it| (render::remedy(&it, &store()), it)).collect();
    let lines = ailments.iter().map(|(remedy, it)| {
        format!("{}{}\n    {remedy}\n", it.name.iter().map(|name| format!("{name}: ")).collect::<String>(), it.found)
    });
    let text = if ailments.is_empty() { "All is well.".into() } else { lines.collect::<String>() };
    let findings = ailments
        .iter()
        .map(|(remedy, it)| json!({ "name": it.name, "lint": it.lint, "found": it.found, "remedy": remedy }));
    Output::new(text, json!({ "healthy": ailments.is_empty(), "findings": findings.collect::<Vec<_>>() }))
}

async fn adopt(jobs: Option<&str>) -> Result<Output> {
    let usual = || read_text(&std::env::home_dir().unwrap_or_default().join(".claude/.paused-loops.json"));
    let jobs = Job::parse_all(&jobs.map_or_else(usual, read_json_argument)?)?;
    let (repository, _) = Recipe::default().find_project(&here().await?).await?;
    let adopted = store().adopt(&jobs, &repository).await?;
    let ids: Vec<_> = adopted.iter().filter_map(|job| job.id_original.clone()).collect();
    let line = |job: &takeover::loops::Adopted| match job.is_new {
        true => {
            format!("{0} is paused. To start it: takeover loop resume {0} --max-usd 10 --max-cycles 100\n", job.name)
        }
        false => format!("{} was adopted before.\n", job.name),
    };
    let mut text: String =
        if jobs.is_empty() { "There was no job to adopt.".into() } else { adopted.iter().map(line).collect() };
    if !ids.is_empty() {
        text.push_str(&format!(
            "Delete these in Claude Code, with CronDelete, so that none fires twice: {}",
            ids.join(" ")
        ));
    }
    Ok(Output::new(text, json!({ "adopted": adopted, "delete_ids": ids })))
}

fn export(names: &[String], pause: bool) -> Result<Output> {
    let mut loops = names.iter().map(|name| store().get(name)).collect::<Result<Vec<_>>>()?;
    if let Some(it) = loops.iter().find(|it| it.to_job().is_none()) {
        return Err(Error::usage(
            format!("no cron line says \"{}\"", it.cadence),
            format!("Give {} a cron line or a plain interval first.", it.name),
        ));
    }
    if names.is_empty() {
        loops = store().all().into_iter().filter(|it| !matches!(it.state, LoopState::Stopped(_))).collect();
    }
    let mut jobs = Vec::new();
    for mut it in loops {
        match (it.to_job(), &it.state) {
            (None, _) => terminal::aside(&format!("{} is left out: no cron line says \"{}\".", it.name, it.cadence)),
            (Some(_), _) if pause => it = store().pause(&it.name)?,
            (Some(_), LoopState::Active) => {
                terminal::aside(&format!("{} is still active here. Pause it, or it will fire in both places.", it.name))
            }
            _ => {}
        }
        jobs.extend(it.to_job());
    }
    if crate::machine::HOST.secrets().mask_json(json!(jobs)) != json!(jobs) {
        terminal::aside("A prompt holds a secret, which is masked here. The loop itself still has it.");
    }
    Ok(Output::data(json!(jobs), json!({ "jobs": jobs })))
}
