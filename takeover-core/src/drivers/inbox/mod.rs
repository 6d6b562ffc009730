//! Every run, task, loop and fleet of one user's, in every repository, by what it needs next.

mod entry;
mod index;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

pub use entry::{Entry, Kind, NextStep, Stage};
use futures_util::StreamExt;

use super::loops::{Loop, LoopState, Loops, Reading};
use super::queue::{Phase, Queue, Shift, Task};
use crate::base::{Error, Result, Usd, text};
use crate::system::{Host, Repository};

/// Repositories that are read again at the same time.
const AT_ONCE: usize = 8;

/// The entries, by stage, and within one the latest first. Queued tasks are in their order. Only what has changed since
/// the last look is read again, and a repository that is gone is left out.
pub async fn entries(host: &Host, next: NextStep<'_>) -> Result<Vec<Entry>> {
    let mut reads = Vec::new();
    Repository::registered(host)
        .into_iter()
        .for_each(|(root, folder)| reads.push(index::read(host, root, folder, next)));
    let read: Vec<_> = futures_util::stream::iter(reads).buffer_unordered(AT_ONCE).collect().await;
    let mut known: HashMap<_, _> =
        read.into_iter().flatten().map(|it| ((it.entry.project.clone(), it.entry.run.clone()), it)).collect();
    let (queue, mut all) = (Queue::of(host.clone()), Vec::new());
    let is_worked = queue.is_worked();
    for task in queue.all()?.iter().filter(|task| task.phase != Phase::Removed) {
        all.extend(match known.remove(&(task.repository.clone(), task.id.clone())) {
            Some(it) if it.awaits_its_driver && task.phase != Phase::Over => {
                Some(of_begun(it.entry, of_task(task, is_worked)))
            }
            Some(it) => Some(Entry { kind: Kind::Task, ..it.entry }),
            None => task.phase.is_waiting().then(|| of_task(task, is_worked)),
        });
    }
    let loops = Loops::of(host.clone());
    let is_scheduled = loops.scheduler().is_some();
    for it in loops.all() {
        let project =
            it.folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&it.folder).to_owned();
        let moved = known.keys().find(|(_, run)| *run == it.run && !it.folder.exists()).map(|(root, _)| root.clone());
        let project = moved.unwrap_or(project);
        let run = known.remove(&(project.clone(), it.run.clone())).map(|it| it.entry);
        all.push(of_loop(&it, project, run, is_scheduled));
    }
    all.extend(known.into_values().map(|it| it.entry));
    all.sort_by_key(|it| (it.stage, (it.stage != Stage::Queued).then_some(std::cmp::Reverse(it.at))));
    Ok(all)
}

/// The top of each repository that has had runs, or has a task. Git is not asked, so some may be gone.
pub fn projects(host: &Host) -> Vec<PathBuf> {
    let tasks = Queue::of(host.clone()).all().unwrap_or_default().into_iter().map(|task| task.repository);
    let all: BTreeSet<_> = Repository::registered(host).into_iter().map(|(root, _)| root).chain(tasks).collect();
    all.into_iter().collect()
}

/// What the queue's `shift` has spent, as far as that is booked in `entries`.
pub fn spent_in(shift: &Shift, tasks: &[Task], entries: &[Entry]) -> Usd {
    let booked: HashMap<_, _> = entries.iter().map(|it| ((&it.project, &it.run), it.spent_usd)).collect();
    let cost = |task: &Task| {
        let charge = task.charge.filter(|charge| charge.shift == shift.began)?;
        let live = booked.get(&(&task.repository, &task.id)).filter(|_| task.phase == Phase::Begun);
        let total = live.and_then(|usd| Usd::from_f64(*usd)).unwrap_or(charge.after);
        Some(total.micros().saturating_sub(charge.before.micros()))
    };
    Usd::from_micros(tasks.iter().filter_map(cost).sum())
}

/// The `tasks` that the queue would work on. One whose run was discarded has no entry.
pub fn open_tasks<'a>(tasks: &'a [Task], entries: &[Entry]) -> Vec<&'a Task> {
    let listed: BTreeSet<_> = entries.iter().map(|it| (&it.project, &it.run)).collect();
    let is_open =
        |it: &&Task| !matches!(it.phase, Phase::Over | Phase::Removed) && listed.contains(&(&it.repository, &it.id));
    tasks.iter().filter(is_open).collect()
}

/// What a new shift would begin with as spent, if the last was cut short. It is an error if that leaves nothing of `ceiling`.
pub fn carried_over(queue: &Queue, ceiling: Option<Usd>, entries: &[Entry]) -> Result<Option<Usd>> {
    let Some(last) = queue.shift()?.filter(Shift::is_unfinished) else { return Ok(None) };
    match spent_in(&last, &queue.all()?, entries) {
        spent if ceiling.is_some_and(|ceiling| ceiling <= spent) => Err(Error::usage(
            format!("the queue was cut short after spending {spent}, which leaves nothing of that ceiling"),
            "Give a higher total. To count from nothing, use `takeover queue run --fresh`.",
        )),
        spent => Ok(Some(spent)),
    }
}

fn of_task(task: &Task, is_worked: bool) -> Entry {
    let fault = task.fault.clone().or((!task.repository.exists())
        .then(|| format!("its repository is gone, so remove it: takeover queue remove {}", task.id)));
    let waits = (!task.after.is_empty()).then(|| format!("after {} is merged", task.after.join(" and ")));
    Entry {
        project: task.repository.clone(),
        run: task.id.clone(),
        kind: Kind::Task,
        title: task.title(),
        stage: if fault.is_some() { Stage::NeedsYou } else { Stage::Queued },
        next: if is_worked { String::new() } else { "takeover queue run --max-usd N".into() },
        detail: fault.or(waits).unwrap_or_default(),
        spent_usd: 0.0,
        max_usd: task.settings.ceilings.usd.get().map(Usd::as_f64),
        pull_request: None,
        at: task.added,
    }
}

/// A task whose run waits for the queue to take it up again.
fn of_begun(run: Entry, task: Entry) -> Entry {
    let (stage, detail) = match (task.stage, &run.pull_request) {
        (Stage::Queued, Some(_)) => (Stage::InReview, "nobody is following it".into()),
        (Stage::Queued, None) => (Stage::Queued, "it has begun, and keeps its work".into()),
        _ => (task.stage, task.detail),
    };
    Entry { stage, detail, kind: Kind::Task, next: task.next, ..run }
}

fn of_loop(it: &Loop, project: PathBuf, run: Option<Entry>, is_scheduled: bool) -> Entry {
    let broken = it.reading.as_ref().filter(|it| matches!(it, Reading::Broken(_))).map(ToString::to_string);
    let broken = broken.or((it.state == LoopState::Active && !is_scheduled).then(|| "the scheduler is down".into()));
    let lost = it.lost_project().filter(|_| !matches!(it.state, LoopState::Stopped(_)));
    let (stage, next) = match (&it.state, &run) {
        _ if lost.is_some() => (Stage::NeedsYou, it.command_to_resume()),
        (LoopState::Stopped(_), Some(run)) | (_, Some(run @ Entry { stage: Stage::Ready, .. })) => {
            (run.stage, run.next.clone())
        }
        (LoopState::Active, Some(run)) if run.next.starts_with("takeover punchlist") => {
            (Stage::NeedsYou, run.next.clone())
        }
        (LoopState::Stopped(_), None) => (Stage::Closed, String::new()),
        (LoopState::Active, _) if broken.is_some() => (Stage::NeedsYou, "takeover loop health".into()),
        (LoopState::Active, _) => (Stage::Working, "takeover loop list".into()),
        _ => (Stage::NeedsYou, it.command_to_resume()),
    };
    Entry {
        project,
        run: it.run.clone(),
        kind: Kind::Loop,
        title: text::one_line(&it.prompt, 200),
        stage,
        detail: lost.or(it.state.reason().map(String::from)).or(broken).unwrap_or(it.state.to_string()),
        spent_usd: run.iter().map(|run| run.spent_usd).fold(it.spend.usd.as_f64(), f64::max),
        max_usd: it.settings.as_ref().and_then(|settings| settings.ceilings.usd.get()).map(Usd::as_f64),
        next,
        at: run.as_ref().map_or(it.since, |run| run.at.max(it.since)),
        pull_request: run.and_then(|run| run.pull_request),
    }
}
