//! cargo test and nextest.

use regex_lite::Captures;

use super::{Outcome, Reader, Rules, Runner, Stage, outcome, sum};

pub(super) const RULES: Rules = &[
    (r"^\s+Running (?:unittests )?(\S+) \(.*?([^/\\]+)-[0-9a-f]+(?:\.exe)?\)$", |reader, it| {
        reader.program = format!("{} {}", &it[2], &it[1])
    }),
    (r"^\s+Doc-tests (\S+)$", |reader, it| reader.program = format!("doctest {}", &it[1])),
    (r"^running \d+ tests?$", |reader, _| reader.begin(Runner::Cargo).suite = reader.program.clone()),
    (r"^test result: \w+\. (\d+) passed; (\d+) failed", |reader, it| {
        // One header stands for both of the runs that rustdoc may make, and a test may have printed another since.
        reader.program = reader.end(Runner::Cargo, sum(it)).suite.clone();
    }),
    (r"^test (.+?)(?: \(line \d+\))?(?: - (?:should panic|compile|compile fail))? \.\.\.(?: (.*))?$", test),
    (r"^(?:failures|successes):$", |reader, it| {
        if let Some(run) = reader.open(Runner::Cargo) {
            run.settle();
            run.is_recapping = it[0].starts_with("failures");
        }
    }),
    (r"^\s+Starting \d+ tests? across", |reader, _| _ = reader.begin(Runner::Nextest)),
    (r"^\s+Summary \[.*\] (\d+)(?:/\d+)? tests? run", |reader, it| _ = reader.end(Runner::Nextest, sum(it))),
    (
        r"^\s*(?:TRY \d+ )?(PASS|LEAK|FAIL|SKIP|TIMEOUT|TMT|ABORT|ABRT|SEGV|KILL|SIG[A-Z]+|LEAK-FAIL|FAIL \+ LEAK|FL\+LK|LKFAIL|TIMEOUT-PASS|TMPASS|FLKY-FL)(?: \d+/\d+)? \[[^\]]*\] (?:\([^)]*\) )?(\S+) (.+)$",
        |reader, it| reader.add(Runner::Nextest, format!("{} > {}", &it[2], &it[3]), &it[1]),
    ),
];

/// These match much, so the other runners' rules come first, and they are tried only within a run of cargo's.
pub(super) const LAST_RULES: Rules = &[
    (r"^    (\S.*?)(?: \(line \d+\))?$", listed_failure),
    // After output that was not captured, and did not end its line.
    (r"\Stest (\S+)(?: - should panic)? \.\.\.(?: (.*))?$", |reader, it| {
        if reader.open(Runner::Cargo).is_some_and(|run| run.stage == Stage::Begun) {
            test(reader, it);
        }
    }),
];

/// Output that is not captured may come between a test's name and its result. Then the test has passed if the run goes
/// on, unless the list of failures at the end has it.
fn test(reader: &mut Reader, it: &Captures) {
    let rest = it.get(2).map_or("", |rest| rest.as_str());
    let result = ["ok", "FAILED", "ignored"].into_iter().find(|word| rest.split([',', ' ']).next() == Some(word));
    if result.is_none() && reader.open(Runner::Cargo).is_none() {
        return;
    }
    let run = reader.run(Runner::Cargo);
    let name = format!("{} > {}", run.suite, &it[1]);
    run.settle();
    match result {
        _ if run.is_recapping => {}
        Some(word) => run.batch.cases.push((name, outcome(word))),
        None => run.pending.push((0, name, Outcome::Passed)),
    }
}

fn listed_failure(reader: &mut Reader, it: &Captures) {
    if let Some(run) = reader.open(Runner::Cargo).filter(|run| run.is_recapping) {
        let name = format!("{} > {}", run.suite, &it[1]);
        // Examples on one item share a name, and have the worst of their outcomes anyway.
        run.batch.cases.iter_mut().filter(|(test, _)| *test == name).for_each(|case| case.1 = Outcome::Failed);
    }
}
