//! Compares texts by their lines, in whatever order and however indented.

use std::collections::{BTreeMap, HashSet};

/// A shorter line, such as a brace, could be anybody's.
const SHORTEST_TELLING: usize = 8;

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

pub(crate) fn telling_lines(text: &[u8]) -> HashSet<&[u8]> {
    lines(text).filter(|line| line.len() >= SHORTEST_TELLING).collect()
}

/// How often each text has each line.
fn counted<const N: usize>(texts: [&[u8]; N]) -> BTreeMap<&[u8], [usize; N]> {
    let mut counts = BTreeMap::new();
    for (side, text) in texts.into_iter().enumerate() {
        lines(text).for_each(|line| counts.entry(line).or_insert([0; N])[side] += 1);
    }
    counts
}

/// The lines that came with the second version, of which the third had no more and the fourth has fewer, and that
/// the fifth adds to the fourth.
pub(crate) fn carried_over(versions: [&[u8]; 5]) -> impl Iterator<Item = &[u8]> {
    let is_carried = |&[shared, dropped, work, base, now]: &[usize; 5]| {
        dropped > shared && work <= dropped && base < dropped && now > base
    };
    counted(versions)
        .into_iter()
        .filter(move |(line, it)| line.len() >= SHORTEST_TELLING && is_carried(it))
        .map(|it| it.0)
}

/// The lines that came with the second version, and that the fourth has lost from the third.
pub(crate) fn dropped(versions: [&[u8]; 4]) -> impl Iterator<Item = &[u8]> {
    let is_marker = |line: &[u8]| [b"<<<<<<<", b"|||||||", b">>>>>>>"].iter().any(|it| line.starts_with(*it));
    let is_dropped = |&[before, after, start, now]: &[usize; 4]| after > before && now < start.min(after);
    let telling = counted(versions).into_iter().filter(|(line, _)| line.len() >= SHORTEST_TELLING);
    telling.filter(move |(line, it)| is_dropped(it) && !is_marker(line)).map(|it| it.0)
}

/// The lines that went with the second version, and that the fourth has again.
pub(crate) fn restored(versions: [&[u8]; 4]) -> impl Iterator<Item = &[u8]> {
    let is_back = |&[before, after, start, now]: &[usize; 4]| before > 0 && after + start == 0 && now > 0;
    counted(versions).into_iter().filter(move |(line, it)| line.len() >= SHORTEST_TELLING && is_back(it)).map(|it| it.0)
}

/// Whether `now` has no line that is new in `after`, and has back each that `after` took from `before`.
pub(super) fn has_the_old_lines(before: &[u8], after: &[u8], now: &[u8]) -> bool {
    let mut counts = counted([before, after, now]);
    // One more of a line that was there before, such as a brace, could be anybody's.
    counts.retain(|_, [before, after, _]| after < before || (*before == 0 && *after > 0));
    !counts.is_empty()
        && counts.into_values().all(|[before, _, now]| if before == 0 { now == 0 } else { now >= before })
}

/// How much of a change to a file is in a later version of it, in bytes of the lines that it added or removed.
pub(super) struct Share {
    pub(super) kept: usize,
    pub(super) whole: usize,
}

impl Share {
    pub(super) fn of(versions @ [_, after, now]: [Option<&str>; 3]) -> Self {
        let [old, new, later] = versions.map(|it| lines(it.unwrap_or_default().as_bytes()).collect::<HashSet<_>>());
        let changed = || old.symmetric_difference(&new);
        // A file that is empty, or was only put in another order, counts too.
        let whole = changed().map(|line| line.len()).sum::<usize>().max(1);
        let kept = changed().filter(|line| later.contains(*line) == new.contains(*line)).map(|line| line.len());
        Self { kept: if after == now { whole } else { kept.sum() }, whole }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_carried_over_only_if_it_went_with_the_base_and_was_not_the_works_own() {
        let is_carried = |counts: [usize; 5]| {
            let versions = counts.map(|count| "return None\n".repeat(count));
            carried_over(versions.each_ref().map(String::as_bytes)).count() == 1
        };
        assert_eq!([[0, 1, 1, 0, 1], [0, 1, 2, 0, 1], [0, 1, 1, 1, 2]].map(is_carried), [true, false, false]);
    }
}
