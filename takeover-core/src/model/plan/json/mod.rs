//! Plans in JSON, whose entries have priorities and depend on one another.

pub(super) mod prd;
pub(super) mod task_master;

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Entry, Flaw, Reading};
use crate::base::Result;

/// An object whose values still say where they are in the source.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

const NO_PLAN: &str = "Give a prd.json with `userStories`, or Task Master's tasks.json. Or give the file to \
    `takeover run --goal-file` as one goal, or have `takeover draft` make a plan of it.";

pub(super) fn read(source: &str, sections: &[String]) -> Result<Reading, Flaw> {
    let file: Fields = serde_json::from_str(source.trim_start_matches('\u{feff}'))
        .map_err(|error| Flaw(error.line(), error.to_string(), NO_PLAN))?;
    if file.contains_key("userStories") { prd::read(source) } else { task_master::read(source, &file, sections) }
}

/// What decides when an entry is worked.
struct Links {
    id: Value,
    needs: Vec<Value>,
    /// The lowest goes first.
    priority: f64,
}

/// By priority and then position, except that what an entry needs comes before it.
fn ordered(mut entries: Vec<Entry>, links: &[Links], remedy: &'static str) -> Result<Vec<Entry>, Flaw> {
    let numbers: Vec<_> = entries.iter().map(|entry| entry.number).collect();
    for (entry, Links { needs, .. }) in entries.iter_mut().zip(links) {
        for need in needs {
            let found: Vec<_> = numbers.iter().zip(links).filter(|(_, other)| other.id == *need).collect();
            let [(number, _)] = found[..] else {
                let problem = format!("it depends on {need}, which is the id of {} items", found.len());
                return Err(Flaw(entry.line, problem, remedy));
            };
            entry.needs.push(*number);
        }
    }
    let mut ranked: Vec<_> = entries.into_iter().zip(links).collect();
    ranked.sort_by(|(_, a), (_, b)| a.priority.total_cmp(&b.priority));
    let mut pending: VecDeque<_> = ranked.into_iter().map(|(entry, _)| entry).collect();
    let (mut ordered, mut placed) = (Vec::new(), HashSet::new());
    while let Some(line) = pending.front().map(|entry| entry.line) {
        let ready = pending.iter().position(|entry| entry.needs.iter().all(|need| placed.contains(need)));
        let entry = ready.and_then(|index| pending.remove(index));
        let entry = entry.ok_or(Flaw(line, "this item waits on a circle of dependencies".into(), remedy))?;
        placed.insert(entry.number);
        ordered.push(entry);
    }
    Ok(ordered)
}
