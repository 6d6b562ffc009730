use super::*;

#[test]
fn every_rule_compiles() {
    assert_eq!(COMPILED.len(), RULES.concat().len());
}

fn batches(log: &str) -> Vec<Batch> {
    let mut reader = Reader::new(Path::new("/project"));
    log.lines().for_each(|line| reader.read(line));
    reader.finish()
}

fn cases(log: &str) -> Vec<String> {
    batches(log).into_iter().flat_map(|it| it.cases).map(|(name, outcome)| format!("{outcome:?} {name}")).collect()
}

#[test]
fn bun_is_read_without_its_recap() {
    let log = "bun test v1.5.0 (9749a871a)\n\nb.test.js:\n\n# Unhandled error between tests\n\na.test.js:\n\
        (pass) c > a [0.05ms]\n(skip) c > s\n(fail) c > f [0.08ms]\n\n1 tests failed:\n(fail) c > f [0.08ms]\n\n\
        Ran 3 tests across 2 files. [134.00ms]";
    let wanted = [
        "Failed b.test.js > (outside any test)",
        "Passed a.test.js > c > a",
        "Skipped a.test.js > c > s",
        "Failed a.test.js > c > f",
    ];
    assert_eq!(cases(log), wanted);
}

#[test]
fn a_unittest_test_with_a_docstring_is_read_from_its_two_lines() {
    let log = "test_a (t.C.test_a)\nIt adds ... ok ... FAIL\ntest_b (t.C) ... ok\ntest_c (t.C)\nLater. ... skipped 'why'\n\
        Loading ... ok\n\nFAIL: test_a (t.C.test_a)\nIt adds ... ok\nRan 3 tests in 0.001s";
    assert_eq!(cases(log), ["Failed t.C.test_a", "Passed t.C.test_b", "Skipped t.C.test_c"]);
}

#[test]
fn a_mocha_test_has_one_name_whether_it_is_slow_or_fast() {
    let log = "  calc\n    ✔ adds\n    ✔ loads (52ms)\n\n  2 passing (99ms)";
    assert_eq!(cases(log), ["Passed calc > adds", "Passed calc > loads"]);
}

#[test]
fn a_list_with_no_totals_after_it_is_not_mochas() {
    assert_eq!(cases("  Building\n    ✔ compiled (52ms)\n    - fetching\n    1) a warning"), [""; 0]);
}

#[test]
fn the_test_in_which_cargo_died_has_not_passed() {
    assert_eq!(cases("running 2 tests\ntest a ... noise\nok\ntest b ... noise"), ["Passed  > a"]);
}

#[test]
fn runners_that_name_no_test_are_counted() {
    for (log, counted) in [
        ("  ․․․\n\n  3 passing (2ms)\n  1 pending\n  1 failing", 4),
        ("  1 test failed\n  1 test skipped\n  2 tests passed", 3),
        ("4 specs, 1 failure, 1 pending spec", 3),
        ("  Total:     3\n  Passed:    2\n  Skipped:   1", 2),
    ] {
        assert_eq!(batches(log).iter().map(|batch| batch.counted).sum::<usize>(), counted, "{log}");
    }
}
