//! What can be told from a test's name.

use std::path::Path;

use lazy_regex::{Lazy, Regex, lazy_regex};

const OUTSIDE_ANY_TEST: &str = "(outside any test)";

/// How runners name a file that did not load, or a fixture that failed, where no reporter names it for them.
static LOAD_ERROR: Lazy<Regex> = lazy_regex!(
    r#"(?x)
    ^ [^\x20]+ \. (py|[cm]?[jt]sx?) $
  | ^ (unittest\.loader\._FailedTest|(setUp|tearDown)(Class|Module)\x20)
  | "(before|after)\x20(all|each)"\x20hook | \x20 \(unnamed\) $"#
);

/// Temporary paths, UUIDs, times, addresses, hashes, and numbers long enough to be ports, process ids or clock readings.
static CHANCE: Lazy<Regex> = lazy_regex!(
    r"(?x)
    (/var/folders|/(var/)?tmp|\\Temp) [/\\] [^\s\]'\x22,)]+ | \b tmp [a-z0-9_]{8} \b
  | (?i: [0-9a-f]{8} ([-_][0-9a-f]{4}){3} [-_] [0-9a-f]{12} )
  | (\d{4}-\d\d-\d\d[T\x20_])? \d\d:\d\d:\d\d ([.,]\d+)?
  | (?i: 0x[0-9a-f]{4,} | [0-9a-f]{8,} ) | @ [0-9a-f]{5,} \b
  | (\d+\.)? \d{4,}"
);

/// A test's own name, without its file, module, suite, parameters or number.
pub(crate) fn short_name(test: &str) -> &str {
    let name = test.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(test, |it| it.0);
    let name = name.split('[').next().unwrap_or(name).trim_end();
    let name = name.rsplit(" > ").next().unwrap_or(name);
    if name.contains(' ') && !name.contains("::") {
        name
    } else {
        name.rsplit([':', '.', '/', ' ']).next().unwrap_or(name)
    }
}

/// The name of one among several tests that have the same.
pub(super) fn numbered(test: &str, number: usize) -> String {
    if number == 1 { test.into() } else { format!("{test} #{number}") }
}

/// The name for a failure of a file or a suite itself.
pub(super) fn outside_any_test(suite: &str) -> String {
    format!("{suite} > {OUTSIDE_ANY_TEST}")
}

/// A file that could not be loaded, or a suite that could not be set up, is reported as if it were one failing test,
/// which goes when the cause is mended.
pub(crate) fn is_load_error(test: &str) -> bool {
    test.contains(OUTSIDE_ANY_TEST) || LOAD_ERROR.is_match(test)
}

/// The parts of a name that look as if they were drawn at random.
pub(crate) fn chance_parts(test: &str) -> impl Iterator<Item = &str> {
    CHANCE.find_iter(test).map(|part| part.as_str())
}

/// The name without its [`chance_parts`], if it has any.
pub(crate) fn shape(test: &str) -> Option<String> {
    CHANCE.is_match(test).then(|| CHANCE.replace_all(test, "\0").into())
}

/// Whether a path in the checkout holds what tests work on, so that results there are not the project's.
pub(super) fn is_test_data(path: &Path) -> bool {
    const FOLDERS: [&str; 7] = ["testdata", "fixtures", "__fixtures__", "resources", "test-classes", "it", "its"];
    path.iter().any(|folder| FOLDERS.iter().any(|name| folder == *name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_by_chance_have_one_shape() {
        for [one, other] in [
            ["id 0f8fad5b-d9cb-469f-a165-70867728950e", "id 7c9e6679-7425-40de-944b-e07fc1f90ae7"],
            ["t[<A object at 0x7f3a9c2d41b0>]", "t[<A object at 0x55d0c0ffee00>]"],
            ["t[/tmp/tmpab_1cd2e/a.txt]", "t[/tmp/tmpzzzzzzzz/a.txt]"],
            ["at 2026-12-29T23:59:59.120Z", "at 2026-12-30T00:00:01.004Z"],
            ["listens on 41873", "listens on 9001"],
            ["halves 0.8444218515250481", "halves 0.75795440294"],
            ["[1] Point@1b6d358", "[1] Point@4554617c"],
        ] {
            assert_eq!(shape(one).unwrap(), shape(other).unwrap());
        }
    }

    #[test]
    fn a_row_with_a_small_number_has_no_part_that_looks_random() {
        assert_eq!(shape("tests/test_a.py::test_square[5-25]"), None);
    }

    #[test]
    fn failures_of_files_and_fixtures_are_told_from_tests() {
        for name in ["tests/test_a.py", "a.test.tsx", "setUpClass (a.B)", "calc > \"before all\" hook for \"adds\""] {
            assert!(is_load_error(name), "{name}");
        }
        for name in ["tests/test_a.py::test_b", "loads index.js", "a.test.js > index.js"] {
            assert!(!is_load_error(name), "{name}");
        }
    }
}
