//! `checkpoint` and `restore`.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use takeover::recipe::read_json_argument;
use takeover::text::one_line;
use takeover::{Checkpoint, Error, Limit, Result, Unattended};

use super::detach;
use crate::machine::HOST;
use crate::render::{Output, table, terminal};

pub async fn checkpoint(note: &str, tasks: Option<&str>, wait: Limit<Duration>) -> Result<Output> {
    let tasks = tasks.map(read_tasks).transpose()?.unwrap_or_default();
    let checkpoint = Checkpoint::take(&HOST, Path::new("."), note, tasks).await?;
    let (began, mut busy) = (Instant::now(), checkpoint.still_at_work(&HOST).await);
    if !busy.is_empty() {
        terminal::aside(&format!("Saved. Waiting for the cycles of: {}", busy.join(", ")));
    }
    while !busy.is_empty() && wait.get().is_none_or(|wait| began.elapsed() < wait) {
        tokio::time::sleep(Duration::from_millis(200)).await;
        busy = checkpoint.still_at_work(&HOST).await;
    }
    let mut output = describe(&checkpoint);
    let finishing = busy.iter().map(|name| format!("{name} pauses when its cycle ends\n")).collect::<String>();
    output.text.push_str(&table([("Not yet", finishing), ("Next", "takeover restore".into())]));
    output.json["still_at_work"] = busy.into();
    Ok(output)
}

pub async fn restore(is_dry: bool) -> Result<Output> {
    let checkpoint = Checkpoint::read(&HOST)?;
    let mut output = describe(&checkpoint);
    if is_dry {
        return Ok(output);
    }
    let supervise = async |unattended: Unattended<'_>| match unattended {
        Unattended::Run(paused) => {
            detach::start_supervisor(&paused.records(&HOST).await?, &["--resume"], detach::is_a_beginning)
                .await
                .map(drop)
        }
        Unattended::Fleet(paused) => {
            detach::start_fleet_supervisor(&paused.records(&HOST).await?, &paused.repository).await
        }
        other => Err(Error::fault(format!("{other:?} cannot be resumed"), "Upgrade takeover.")),
    };
    let resumed = checkpoint.resume(&HOST, supervise).await;
    let resumed = match super::detach::ensure_scheduler().await.and(resumed) {
        Ok(resumed) => resumed,
        Err(error) => {
            output.text.push_str("The checkpoint is kept, so that you can restore again.");
            return Ok(output.failing(error));
        }
    };
    output.text.push_str(&table([("Resumed", if resumed.is_empty() { "nothing".into() } else { resumed.join(", ") })]));
    output.json["resumed"] = resumed.into();
    let handoff = json!([checkpoint.note, checkpoint.tasks]);
    if HOST.secrets().mask_json(handoff.clone()) != handoff {
        let copy = checkpoint.keep_handoff(&HOST)?;
        output.text.push_str(&table([("Masked", format!("a secret; the whole text is in {}", copy.display()))]));
        output.json["unmasked_copy"] = json!(copy);
    }
    // The task list must have reached its reader before its only copy goes.
    Ok(output.once_delivered(|| checkpoint.discard(&HOST)))
}

fn read_tasks(given: &str) -> Result<Vec<Value>> {
    let refuse = |problem: String| {
        Error::usage(problem, r#"Give a JSON array, such as [{"subject": "Fix the parser"}]. Nothing was paused."#)
    };
    let json: Value = serde_json::from_str(&read_json_argument(given)?)
        .map_err(|error| refuse(format!("the tasks are not JSON: {error}")))?;
    json.get("tasks").unwrap_or(&json).as_array().cloned().ok_or_else(|| refuse("the tasks are not an array".into()))
}

fn describe(checkpoint: &Checkpoint) -> Output {
    fn lines<T>(all: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
        all.into_iter().map(line).collect::<Vec<_>>().join("\n")
    }
    let Checkpoint { at, note, tasks, runs, loops, fleets, unfinished, processes, dirty, .. } = checkpoint;
    let of_each_run = |list: fn(&takeover::Unfinished) -> &Vec<String>| {
        let entries =
            unfinished.iter().flat_map(|open| list(open).iter().take(10).map(move |entry| (&open.run, entry)));
        lines(entries, |(run, entry)| format!("{run}: {}", one_line(entry, 100)))
    };
    let rows = [
        ("Checkpoint", at.to_string()),
        ("Note", note.clone()),
        ("Tasks", lines(tasks, |task| task.as_str().map_or_else(|| task.to_string(), String::from))),
        ("Paused runs", lines(runs, |paused| format!("{} in {}", paused.run, paused.repository.display()))),
        ("Paused queue", if checkpoint.queue { "yes".into() } else { String::new() }),
        ("Paused loops", loops.join(", ")),
        ("Paused fleets", lines(fleets, |paused| format!("{} in {}", paused.fleet, paused.repository.display()))),
        ("Open items", of_each_run(|open| &open.items)),
        ("Questions", of_each_run(|open| &open.questions)),
        ("Processes", lines(processes, |process| format!("{} {}", process.pid, one_line(&process.command, 100)))),
        (
            "Uncommitted",
            lines(dirty, |tree| format!("{}: {}", tree.repository.display(), one_line(&tree.paths.join(", "), 200))),
        ),
    ];
    let runs: Vec<_> =
        runs.iter().map(|paused| json!({ "repository": paused.repository, "run": paused.run })).collect();
    let json = json!({ "at": at, "note": note, "tasks": tasks, "runs": runs, "loops": loops, "fleets": fleets, "unfinished": unfinished, "processes": processes, "dirty": dirty });
    Output::new(table(rows), json)
}
