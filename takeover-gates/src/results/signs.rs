//! Signs of trouble in a gate's output that belong to no test.

use std::collections::BTreeSet;

use lazy_regex::{regex, regex_captures};

const LONGEST_LINE: usize = 500;
const MOST_FILES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Signs {
    /// The Go files that do not compile. `go test` goes on to the other packages.
    pub(crate) uncompiled: BTreeSet<String>,
    /// The failures that a gate which exits 0 has counted, in lines such as `Tests failed: 3`.
    pub(crate) admitted: usize,
}

impl Signs {
    pub(super) fn read(&mut self, line: &str, is_green: bool) {
        if line.len() > LONGEST_LINE {
            return;
        }
        if is_green && (line.contains("ail") || line.contains("AIL")) {
            let counts = regex!(
                r"(?i)\bfail(?:ed|ures?|s)? ?[:=] *(\d+)\b|(?:^|[ (])(\d+) (?:tests? )?fail(?:ed|ures?)(?:[^ :=]|$| \D)"
            );
            let count = counts.captures(line).and_then(|it| it.get(1).or(it.get(2))?.as_str().parse().ok());
            self.admitted = self.admitted.saturating_add(count.unwrap_or_default());
        } else if !is_green && line.contains(".go:") && self.uncompiled.len() < MOST_FILES {
            self.uncompiled.extend(regex_captures!(r"^(\S+\.go):\d+:\d+: ", line).map(|(_, file)| file.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_of_failures_is_admitted() {
        for (line, count) in [
            ("Tests failed: 11", 11),
            ("PASSED: 7 FAILED: 0", 0),
            ("7 passed, 2 failed", 2),
            ("3 tests failed in 2s", 3),
            ("(1 failure)", 1),
            ("ok test_4 failed_logins", 0),
            ("failover: 3", 0),
        ] {
            let mut signs = Signs::default();
            signs.read(line, true);
            assert_eq!(signs.admitted, count, "{line}");
        }
    }
}
