//! jest, vitest, mocha and bun, and the totals of ava, jasmine and uvu.

use regex_lite::Captures;

use super::{Outcome, Reader, Rules, Runner, counts, outcome, sum};
use crate::results::names;

pub(super) const RULES: Rules = &[
    // jest. A project's name may come before the file, and the time and the heap's size after it.
    (r"^ ?(?:PASS|FAIL) +(?:.+ )?(?:\./)?(\S+\.[cm]?[jt]sx?)(?: \([\d.]+ \w.*\))?$", |reader, it| {
        reader.run(Runner::Jest).suite = it[1].trim_start_matches("./").into();
        (reader.outline.headings, reader.outline.is_jest_listing) = (Vec::new(), true);
    }),
    (r"^  ● Test suite failed to run$", |reader, _| {
        let run = reader.run(Runner::Jest);
        let case = (names::outside_any_test(&run.suite), Outcome::Failed);
        // The summary says it again.
        if !run.batch.cases.contains(&case) {
            run.batch.cases.push(case);
        }
    }),
    (r"^Tests: +\d+ \w+.*", |reader, it| _ = reader.end(Runner::Jest, counts(&it[0]))),
    // vitest. A project's name is between bars, or between spaces where there is colour.
    (r"^ RUN +v\d", |reader, _| _ = reader.begin(Runner::Vitest)),
    (r"^ +Tests  (?:\d+ \w+|no tests).*|^No test files found", |reader, it| {
        reader.end(Runner::Vitest, counts(&it[0]));
    }),
    (
        r"^ (✓|×|↓|□) (?:\|[^|]+\| | [^>]+?  )?(\S+ > .+?)(?: \d+m?s)?(?: \((?:retry|repeat) x\d+\))*(?: \d+ MB heap used)?(?: \[[^\]]*\])?$",
        |reader, it| reader.add(Runner::Vitest, it[2].into(), &it[1]),
    ),
    // bun
    (r"^bun test v\d", |reader, _| _ = reader.begin(Runner::Bun)),
    (r"^(?:::group::)?(\S+\.[cm]?[jt]sx?):$", |reader, it| {
        reader.open(Runner::Bun).into_iter().for_each(|run| run.suite = it[1].into())
    }),
    (r"^# Unhandled error between tests$", |reader, _| {
        if let Some(run) = reader.open(Runner::Bun) {
            run.batch.cases.push((names::outside_any_test(&run.suite), Outcome::Failed));
        }
    }),
    (r"^\d+ tests? (?:skipped|todo|failed):$", |reader, _| {
        reader.open(Runner::Bun).into_iter().for_each(|run| run.is_recapping = true)
    }),
    (
        r"^(?:\((pass|fail|skip|todo)\)|(✓|✗|»|✎)) (.+?)(?: \(attempt \d+\))?(?: \[[\d.]+m?s\])?$",
        |reader, it| {
            if let Some(run) = reader.open(Runner::Bun).filter(|run| !run.is_recapping) {
                let word = it.get(1).or(it.get(2)).map_or("", |word| word.as_str());
                run.batch.cases.push((format!("{} > {}", run.suite, &it[3]), outcome(word)));
            }
        },
    ),
    (r"^Ran (\d+) tests? across \d+ files?", |reader, it| _ = reader.end(Runner::Bun, sum(it))),
    // mocha
    (r"^  (\d+) passing \(\d+\w+\)$", |reader, it| {
        reader.end(Runner::Mocha, 0);
        mocha_total(reader, it, Outcome::Passed);
    }),
    (r"^  (\d+) pending$", |reader, it| mocha_total(reader, it, Outcome::Skipped)),
    (r"^  (\d+) failing$", |reader, it| mocha_total(reader, it, Outcome::Failed)),
    // ava and uvu
    (r"^  (?:(\d+) tests? (?:passed|failed)|Passed: +(\d+))$", |reader, it| _ = reader.end(Runner::Counting, sum(it))),
    (r"^  (?:(\d+) (?:tests? skipped|known failures?)|Skipped: +(\d+))$", |reader, it| {
        reader.latest(Runner::Counting).into_iter().for_each(|batch| batch.skips = batch.skips.saturating_add(sum(it)))
    }),
    // jasmine
    (r"^(\d+) specs?, \d+ failures?(?:, (\d+) pending)?", |reader, it| {
        let number = |index| it.get(index).and_then(|number| number.as_str().parse::<usize>().ok()).unwrap_or_default();
        reader.end(Runner::Counting, number(1).saturating_sub(number(2))).batch.skips = number(2);
    }),
];

/// Jest and mocha list their tests under indented headings.
#[derive(Default)]
pub(super) struct Outline {
    /// By indent.
    headings: Vec<(usize, String)>,
    /// Jest's list runs from a file's name to a blank line.
    is_jest_listing: bool,
    /// Mocha has no first line, so these are its tests only if its totals follow.
    maybe_mocha: Vec<(String, Outcome)>,
}

pub(super) fn outline(reader: &mut Reader, line: &str) {
    let (words, outline) = (line.trim_start_matches(' '), &mut reader.outline);
    let indent = line.len() - words.len();
    outline.is_jest_listing &= indent >= 2 && !words.starts_with('●');
    if indent < 2 {
        return;
    }
    outline.headings.retain(|(depth, _)| *depth < indent);
    let (sign, title) = words.split_once(' ').unwrap_or_default();
    let is_numbered = sign.strip_suffix(')').is_some_and(|number| number.parse::<u32>().is_ok());
    let title = match sign {
        // These go on with "skipped" or "todo".
        "○" | "✎" if outline.is_jest_listing => title.split_once(' ').map_or(title, |(_, title)| title),
        "✓" | "✕" if outline.is_jest_listing => without_time(title),
        "✓" | "✔" if !outline.is_jest_listing => without_time(title),
        _ if (sign == "-" || is_numbered) && !outline.is_jest_listing => title,
        _ => return outline.headings.push((indent, words.into())),
    };
    let path: Vec<_> = outline.headings.iter().map(|(_, heading)| heading.as_str()).chain([title]).collect();
    let name = path.join(" > ");
    if outline.is_jest_listing {
        let run = reader.run(Runner::Jest);
        run.batch.cases.push((format!("{} > {name}", run.suite), outcome(sign)));
    } else {
        outline.maybe_mocha.push((name, outcome(sign)));
        reader.tests_read += 1;
    }
}

fn without_time(title: &str) -> &str {
    let is_time =
        |text: &str| text.strip_suffix("s)").is_some_and(|it| it.trim_end_matches(['m', ' ']).parse::<f32>().is_ok());
    title.rsplit_once(" (").filter(|(_, time)| is_time(time)).map_or(title, |(title, _)| title)
}

/// Takes as many of the latest lines with this outcome as mocha counts. Some of its reporters list none.
fn mocha_total(reader: &mut Reader, it: &Captures, wanted: Outcome) {
    let (total, lines) = (sum(it), &mut reader.outline.maybe_mocha);
    let listed: Vec<_> = lines.extract_if(.., |(_, outcome)| *outcome == wanted).collect();
    if let Some(batch) = reader.latest(Runner::Mocha) {
        let is_listing = batch.counted == 0 || !batch.cases.is_empty();
        batch.cases.extend(
            listed.len().checked_sub(total).filter(|_| is_listing).map_or(&[][..], |at| &listed[at..]).to_vec(),
        );
        let count = if wanted == Outcome::Skipped { &mut batch.skips } else { &mut batch.counted };
        *count = count.saturating_add(total);
    }
}
