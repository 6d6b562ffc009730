//! Loops, for people and for programs.

use serde_json::{Value, json};
use takeover::loops::{Ailment, Entry, Lint, Loop, LoopState, Loops, Stops};
use takeover::report::wording;
use takeover::text::{counted, one_line};
use takeover::{LoopKind, Timestamp, brief_duration};

use super::table;

pub fn json(it: &Loop) -> Value {
    let ceilings = it.settings.as_ref().map(|settings| settings.ceilings);
    json!({
        "name": it.name,
        "state": it.state.to_string(),
        "reason": it.state.reason(),
        "since": it.since,
        "firing": it.is_firing(),
        "next_fire": it.next_fire.filter(|_| it.state == LoopState::Active),
        "cadence": it.cadence.to_string(),
        "probe": it.reading.as_ref().map(ToString::to_string),
        "prompt": it.prompt,
        "stops": it.stops,
        "fires": it.fires,
        "spent_usd": it.spend.usd.as_f64(),
        "spend_estimated": it.spend.estimated,
        "max_usd": ceilings.and_then(|ceilings| ceilings.usd.get()).map(|usd| usd.as_f64()),
        "max_cycles": ceilings.and_then(|ceilings| ceilings.cycles.get()),
        "folder": it.folder,
        "follows": it.follows,
        "run": it.run,
        "branch": format!("takeover/{}", it.run),
        "verified_commit": it.verified_commit,
        "unverified": it.has_unverified_work,
        "recent": it.recent,
    })
}

pub fn block(it: &Loop) -> String {
    let ceilings =
        it.settings.as_ref().map_or("no ceilings yet".into(), |settings| wording::ceilings(&settings.ceilings));
    let work = match (&it.verified_commit, it.has_unverified_work) {
        (_, true) => format!("takeover/{}, with UNVERIFIED work", it.run),
        (Some(commit), false) => format!("takeover/{}, verified at {}", it.run, commit.short()),
        (None, false) => String::new(),
    };
    table([
        ("Loop", format!("{}, {}", it.name, standing(it))),
        ("Prompt", one_line(&it.prompt, 100)),
        ("Project", format!("{}, following {}", it.folder.display(), it.follows)),
        (
            "Fires",
            format!("{}{}", it.cadence, it.reading.iter().map(|reading| format!(" ({reading})")).collect::<String>()),
        ),
        ("Ends", ends(it)),
        ("Used", format!("{} in {}, of {ceilings}", it.spend, counted(it.fires, "fire"))),
        ("Branch", work),
        ("To take it", it.verified_commit.iter().map(|_| format!("takeover accept --run {}", it.run)).collect()),
        ("Lately", it.recent.iter().rev().take(3).rev().map(|it| entry(it, 120)).collect()),
    ])
}

/// Its state, and what comes next.
pub fn standing(it: &Loop) -> String {
    let next = match (it.state.reason(), it.next_fire) {
        (Some(reason), _) => format!(": {reason}"),
        _ if it.is_firing() => "; a fire is in progress".into(),
        (None, Some(due)) if it.state == LoopState::Active => match due.since(Timestamp::now()) {
            wait if wait.as_secs() == 0 => "; due now".into(),
            wait => format!("; next fire in {}, at {due}", brief_duration(wait)),
        },
        _ => String::new(),
    };
    format!("{}{next}", it.state)
}

pub fn ends(it: &Loop) -> String {
    let Stops { when_done, count, failures, unchanged, command, file, .. } = &it.stops;
    let conditions = [
        (it.loop_kind == LoopKind::Task).then(|| "when its task is verified".into()),
        when_done.then(|| "when no work is left".into()),
        count.map(|count| format!("after fire {count}")),
        failures.map(|count| format!("after {count} failed in a row")),
        unchanged.map(|count| format!("after {count} in a row with no change")),
        command.as_ref().map(|command| format!("when `{command}` passes")),
        file.as_ref().map(|file| format!("when {} exists", file.display())),
    ];
    conditions.into_iter().flatten().collect::<Vec<_>>().join(", or ")
}

pub fn entry(Entry { at, change, detail, .. }: &Entry, width: usize) -> String {
    format!(
        "{}\n",
        format!("{at}  {:<11} {}", format!("{change:?}").to_lowercase(), one_line(detail, width)).trim_end()
    )
}

pub fn remedy(Ailment { name, lint, .. }: &Ailment, loops: &Loops) -> String {
    let name = name.as_deref().unwrap_or_default();
    match lint {
        Lint::SchedulerDown | Lint::Overdue => "takeover loop scheduler --detach".into(),
        Lint::Halted | Lint::LongPaused if let Ok(it) = loops.get(name) => {
            format!("{}, or takeover loop stop {name}", it.command_to_resume())
        }
        Lint::NoStopCondition => {
            format!("takeover loop edit {name} --stop-after-unchanged 20, or another from `takeover loop edit --help`")
        }
        Lint::OversizedPrompt => format!("Move the detail to a committed file, with: takeover loop edit {name}"),
        Lint::FailingProbe => format!("Put that right, or: takeover loop edit {name} --on TRIGGER"),
        Lint::HistoryDueForRotation => format!("takeover loop history {name} --rotate"),
        _ => "Restore the file, or remove it.".into(),
    }
}
