//! Kiro's habits: a task `2.` whose parts `2.1`, `2.2` follow it without being indented.

use std::collections::HashMap;

use super::names::task_id;
use crate::model::plan::reading::{Entry, EntryKind};

/// Makes the parts the work. Their parent becomes a group, whose words go with each of them.
pub(super) fn group_parts(entries: &mut [Entry]) {
    // The latest entry with each id, and whether a first part has followed it.
    let mut parents = HashMap::<String, (usize, bool)>::new();
    for index in 0..entries.len() {
        let (earlier, [part, ..]) = entries.split_at_mut(index) else { continue };
        if let Some((of, place)) = task_id(&part.text).and_then(|id| id.rsplit_once('.'))
            && let Some((parent, has_begun)) = parents.get_mut(of)
            && earlier[*parent].headings == part.headings
        {
            // A lone `1.5` is an item that was slipped in between 1 and 2.
            *has_begun |= place == "1";
            if *has_begun && part.kind == EntryKind::Work {
                adopt(&mut earlier[*parent], part);
            }
        }
        parents.extend(id_of(part).map(|id| (id, (index, false))));
    }
}

fn adopt(parent: &mut Entry, part: &mut Entry) {
    match parent.kind {
        EntryKind::Checklist(_) => {}
        EntryKind::Optional => part.kind = EntryKind::Optional,
        EntryKind::Work | EntryKind::Group => {
            parent.kind = EntryKind::Group;
            part.group_line = Some(parent.line);
            part.context = format!("This is one part of: {}\n{}", parent.text, parent.detail).trim_end().into();
        }
    }
}

/// What its parts' ids begin with.
pub(super) fn id_of(entry: &Entry) -> Option<String> {
    let written = || {
        let first = entry.text.trim_start_matches(['\\', '*', ' ']).split(['.', ' ']).next()?;
        first.parse::<u32>().ok().map(|number| number.to_string())
    };
    match entry.has_own_number {
        true => Some(entry.number.to_string()),
        false => task_id(&entry.text).map(String::from).or_else(written),
    }
}
