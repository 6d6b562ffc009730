//! pytest, and unittest with `-v`.

use lazy_regex::regex_captures;

use super::{Reader, Rules, Runner, Stage, counts, sum};

pub(super) const RULES: Rules = &[
    // With -s, a test's name may come before the first line of a pytest that the test runs.
    (r"^(?:\S+\.py\b.*?)?=+ test session starts =+$", |reader, _| _ = reader.begin(Runner::Pytest)),
    (r"^(=+ )?(?:no tests ran|(?:\d+ [a-z ]+,? ?)+) in [\d.]+s\b", |reader, it| {
        // A run that has a first line has a rule round its last.
        if it.get(1).is_some() || reader.open(Runner::Pytest).is_none_or(|run| run.stage != Stage::Begun) {
            reader.end(Runner::Pytest, counts(&it[0]));
        }
    }),
    (r"^(\S+\.\w+::.+?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", |reader, it| {
        reader.add(Runner::Pytest, it[1].into(), &it[2])
    }),
    (
        r"^(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|SUBFAILED)(?:\(.*?\)|\[.*?\])? (\S+\.py(?:::[^\[]+?(?:\[.*?\])?)?)(?: - .*)?$",
        |reader, it| reader.add(Runner::Pytest, it[2].into(), &it[1]),
    ),
    (r"^(\w+) \(([\w.]+)\) \.\.\. (ok|FAIL|ERROR|skipped|expected failure)", |reader, it| {
        reader.add(Runner::Unittest, unittest_id(&it[1], &it[2]), &it[3])
    }),
    (r"^(\w+) \((\w+(?:\.\w+)+)\)$", |reader, it| reader.described = Some(unittest_id(&it[1], &it[2]))),
    (r"^Ran (\d+) tests? in [\d.]+s$", |reader, it| _ = reader.end(Runner::Unittest, sum(it))),
    (r"^(?:OK|FAILED) \((?:.*skipped=(\d+))?(?:.*expected failures=(\d+))?", |reader, it| {
        if let Some(batch) = reader.latest(Runner::Unittest) {
            batch.counted = batch.counted.saturating_sub(sum(it));
        }
    }),
];

/// Since Python 3.11, the place ends in the name.
fn unittest_id(name: &str, place: &str) -> String {
    if place.ends_with(&format!(".{name}")) { place.into() } else { format!("{place}.{name}") }
}

/// Takes the line after a unittest test's name, if that has the test's docstring and outcome.
pub(super) fn description(reader: &mut Reader, line: &str) -> Option<()> {
    let id = reader.described.take()?;
    let (_, outcome) = regex_captures!(r"^.* \.\.\. (ok|FAIL|ERROR|skipped|expected failure)", line)?;
    reader.add(Runner::Unittest, id, outcome);
    Some(())
}
