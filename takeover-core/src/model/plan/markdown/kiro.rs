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
        parents.extend(id_of(part.has_own_number.then_some(part.number), &part.text).map(|id| (id, (index, false))));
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

/// What the ids of an entry's parts begin with.
pub(super) fn id_of(own_number: Option<u32>, words: &str) -> Option<String> {
    let written = || words.trim_start_matches(['\\', '*', ' ']).split(['.', ' ']).next()?.parse::<u32>().ok();
    match own_number {
        Some(number) => Some(number.to_string()),
        None => task_id(words).map(String::from).or_else(|| Some(written()?.to_string())),
    }
}
