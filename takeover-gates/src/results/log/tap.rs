//! TAP and node:test's own reporter, which both name a suite after its tests.

use regex_lite::Captures;

use super::{Outcome, Reader, Rules, Run, Runner, Stage, outcome};
use crate::results::names;

pub(super) const RULES: Rules = &[
    (r"^TAP version \d+", |reader, _| _ = reader.begin(Runner::Tap)),
    (r"^1\.\.\d+\b", |reader, _| _ = reader.end(Runner::Tap, 0)),
    (r"(?i)^( *)(ok|not ok) \d+ (- )?(.*?)(?: # (skip|todo).*| # time=.*)?$", point),
    // Only node:test ends its TAP with this.
    (r"^# duration_ms [\d.]+$", |reader, _| {
        if let Some(batch) = reader.latest(Runner::Tap) {
            batch.runner = Runner::Node;
        }
    }),
    (r"^# (.+)$", |reader, it| {
        if let Some(run) = reader.open(Runner::Tap).filter(|run| run.stage == Stage::Begun) {
            run.suite = it[1].into();
        }
    }),
    (r"^ℹ tests \d+", |reader, _| _ = reader.end(Runner::Node, 0)),
    (r"^✖ failing tests:", |reader, _| reader.is_node_recapping = true),
    // mocha's lines are alike, but are always indented, and have whole milliseconds.
    (r"^(?:( +)(✔|✖|﹣|⚠) (.+) \(\d+\.\d+ms\)|(✔|✖|﹣|⚠) (.+) \([\d.]+ms\))( # .*)?$", |reader, it| {
        let part = |one, other| it.get(one).or(it.get(other)).map_or("", |part| part.as_str());
        let outcome = if it.get(6).is_some() { Outcome::Skipped } else { outcome(part(2, 4)) };
        // A pass belongs to the next run.
        reader.is_node_recapping &= outcome != Outcome::Passed;
        if !reader.is_node_recapping {
            reader.run(Runner::Node).nest(part(1, 1).len(), part(3, 5), outcome);
        }
    }),
];

fn point(reader: &mut Reader, it: &Captures) {
    let run = reader.run(Runner::Tap);
    // tape has a point for each assertion, with no dash, under a comment that names the test.
    let is_tape = it.get(3).is_none() && !run.suite.is_empty();
    let name = if is_tape { run.suite.clone() } else { it[4].into() };
    run.nest(it[1].len(), &name, if it.get(5).is_some() { Outcome::Skipped } else { outcome(&it[2]) });
}

impl Run {
    /// A result that follows deeper ones is their suite.
    fn nest(&mut self, indent: usize, name: &str, outcome: Outcome) {
        let children = self.pending.iter_mut().rev().take_while(|(depth, ..)| *depth > indent);
        let mut has_failed_child = None;
        for (depth, child, outcome) in children {
            (*depth, *child) = (indent, format!("{name} > {child}"));
            *has_failed_child.get_or_insert(false) |= *outcome == Outcome::Failed;
        }
        match has_failed_child {
            None => self.pending.push((indent, name.into(), outcome)),
            Some(false) if outcome == Outcome::Failed => {
                self.pending.push((indent, names::outside_any_test(name), outcome));
            }
            Some(_) => {}
        }
    }
}
