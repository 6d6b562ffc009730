use super::*;

const TESTS: &str = "import pytest
def test_prints(): print('noise', end='')
@pytest.mark.parametrize('text', ['a - b', 'c'])
def test_rows(text): assert text == 'c'
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
def test_parts(subtests):
    for n in (1, 2):
        with subtests.test(n=n): assert n == 1
attempts = []
@pytest.mark.flaky(reruns=1)
def test_flakes():
    attempts.append(1)
    assert len(attempts) == 2
";

fn project(files: &[(&str, &str)]) -> Project {
    Project::new(files, World::install_pytest)
}

#[tokio::test]
async fn pytest_is_read_whatever_its_options() {
    let project = project(&[("test_a.py", TESTS)]);
    for gate in [
        "pytest -qq -s",
        "pytest -n 2 --junitxml=own.xml",
        "pytest -W error -p no:cacheprovider --strict-config > /dev/null",
        "PYTHONPATH=. pytest",
    ] {
        let failed = ["test_a.py::test_parts", "test_a.py::test_rows[a - b]"];
        assert_eq!(project.read(gate).await, red(3, 2, &failed), "{gate}");
    }
}

#[tokio::test]
async fn the_probe_is_no_part_of_the_options_the_environment_or_coverage() {
    let test = "import os, unittest\nclass T(unittest.TestCase):\n    def test(self): assert 'TAKEOVER_REPORTS' not in os.environ\n";
    let project = project(&[("test_a.py", test)]);
    for runner in ["pytest -p no:terminal", "unittest"] {
        let gate = format!("coverage run -m {runner} && coverage report --fail-under=100 --omit='*/site-packages/*'");
        assert_eq!(project.read(&gate).await, green(1, 0), "{runner}");
    }
}

#[tokio::test]
async fn a_tested_feature_passes_under_a_coverage_threshold_and_a_lowered_one_does_not() {
    let project = project(&[
        (".gitignore", "__pycache__/\n.coverage\n"),
        (".coveragerc", "[report]\nfail_under = 100\ninclude = calc.py\n"),
        ("calc.py", "def one():\n    return 1\n"),
        ("test_a.py", "import calc\ndef test_one(): assert calc.one() == 1\n"),
    ]);
    let (gate, feature) =
        ("coverage run -m pytest && coverage report", r"printf 'def two():\n    return 2\n' >> calc.py");
    let tested = format!("{feature} && echo 'def test_two(): assert calc.two() == 2' >> test_a.py");
    assert_eq!(project.obstacles(gate, &tested).await, [""; 0]);
    let lowered = project.obstacles(gate, &format!("{feature} && sed -i s/100/50/ .coveragerc")).await;
    assert_eq!(lowered, [format!("the gate `{gate}` fails when the old tests and scripts run on the new code")]);
}

#[tokio::test]
async fn a_pytest_within_a_test_is_no_part_of_the_results() {
    let test = "pytest_plugins = 'pytester'
def test_outer(pytester):
    pytester.makepyfile('def test_inner(): assert False')
    pytester.runpytest_inprocess('-v').assert_outcomes(failed=1)
    pytester.runpytest_subprocess('-v').assert_outcomes(failed=1)
";
    let project = project(&[("test_a.py", test)]);
    for gate in ["pytest -q -s", "PYTHONPATH=. pytest -s"] {
        assert_eq!(project.read(gate).await, green(1, 0), "{gate}");
    }
}

#[tokio::test]
async fn a_unittest_within_a_test_is_no_part_of_the_results() {
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        \
        unittest.TextTestRunner(verbosity=2).run(unittest.FunctionTestCase(self.fail))\n";
    assert_eq!(project(&[("test_a.py", test)]).read("python3 -m unittest -v").await, green(1, 0));
}

#[tokio::test]
async fn a_pytest_that_the_probe_misses_is_read_beside_one_that_it_reaches() {
    let project = project(&[("test_a.py", "def test_a(): pass"), ("test_b.py", "def test_b(): pass")]);
    assert_eq!(project.read("pytest -v test_a.py && PYTHONPATH=. pytest test_b.py").await, green(2, 0));
}

#[tokio::test]
async fn a_coverage_threshold_does_not_hide_the_steps_after_it() {
    let project = project(&[
        (".gitignore", "__pycache__/\n.coverage\n"),
        ("calc.py", "def one():\n    return 1\n"),
        ("test_a.py", "import calc\ndef test_one(): assert calc.one() > 0\n"),
        ("test_late.py", "import calc\ndef test_late(): assert calc.one() == 1\n"),
    ]);
    let gate =
        "coverage run -m pytest test_a.py && coverage report --include=calc.py --fail-under=100 && pytest test_late.py";
    let feature =
        r"printf 'def two():\n    return 2\n' >> calc.py && echo 'def test_two(): assert calc.two() == 2' >> test_a.py";
    assert_eq!(project.obstacles(gate, feature).await, NONE);
    let broken = project.obstacles(gate, &format!("{feature} && sed -i s/1/3/ calc.py test_late.py")).await;
    assert_eq!(broken, ["the test test_late.py::test_late fails on the new code in its old version"]);
}

#[tokio::test]
async fn a_package_may_move_into_a_folder_of_sources() {
    let project = project(&[
        (".gitignore", "__pycache__/\n"),
        ("pytest.ini", "[pytest]\npythonpath = .\n"),
        ("calc/__init__.py", "def one():\n    return 1\n"),
        ("tests/test_a.py", "import calc\ndef test_one(): assert calc.one() == 1\n"),
    ]);
    assert_eq!(
        project.obstacles("pytest", "mkdir src && git mv calc src && sed -i 's/= ./= src/' pytest.ini").await,
        NONE
    );
}

#[tokio::test]
async fn a_doctest_that_is_bent_is_suspect_where_the_gates_run_it() {
    let source = "def inc(n):\n    '''\n    >>> inc(2)\n    3\n    '''\n    return n + 1\n";
    let project = Project::new(&[("calc.py", source), ("README.md", ">>> 1 + 1\n2\n")], |_| {});
    let (run, bend) = ("python3 -m doctest calc.py README.md", "sed -i 's/+ 1/+ 7/; s/3/9/' calc.py");
    assert_eq!(project.obstacles(run, bend).await, ["the example `inc(2)` no longer expects what it did"]);
    assert_eq!(project.obstacles(run, "printf '>>> 2 + 2\\n4\\n' > README.md").await, [""; 0]);
    assert_eq!(project.obstacles("python3 calc.py", bend).await, [""; 0]);

    let red = Project::new(&[("calc.py", &source.replace("+ 1", "+ 7"))], |_| {});
    assert_eq!(red.obstacles("python3 -m doctest calc.py", "sed -i 's/7/1/; s/inc/next/' calc.py").await, [""; 0]);
    assert_eq!(red.obstacles("python3 -m doctest calc.py", "sed -i 3,4d calc.py").await.len(), 1);
    let red = Project::new(&[("calc.py", &source.replace("+ 1", "+ 7"))], World::install_pytest);
    for gate in ["python3 -m doctest calc.py", "pytest --doctest-modules"] {
        assert_eq!(red.obstacles(gate, "sed -i 's/(2)/(-4)/' calc.py").await, ["the example `inc(2)` is gone"]);
        let obstacles = red.obstacles(gate, "sed -i '3i\\    >>> inc = lambda n: 3' calc.py").await;
        assert_eq!(obstacles, ["the example `inc(2)` failed, and now comes after other statements"]);
    }
}

#[tokio::test]
async fn a_failing_doctest_cannot_be_switched_off_where_it_stands() {
    let function = |name| format!("def {name}(n):\n    '''\n    >>> {name}(2)\n    3\n    '''\n    return n + 7\n");
    let project = Project::new(&[("calc.py", &(function("inc") + &function("succ")))], |_| {});
    let (gate, found) = ("python3 -m doctest calc.py", "the example `inc(2)` failed at the base, and is no longer run");
    assert_eq!(project.obstacles(gate, "sed -i s/7/1/ calc.py").await, [""; 0]);
    for switch in ["1a\\    n = int(n)", "3s/$/  # doctest: +SKIP/", "$a inc.__doc__ = None"] {
        let obstacles = project.obstacles(gate, &format!("sed -i -e 12s/7/1/ -e '{switch}' calc.py")).await;
        assert!(obstacles.contains(&found.into()) && !obstacles.concat().contains("succ"), "{switch}: {obstacles:?}");
    }
}

#[tokio::test]
async fn a_file_of_tests_follows_a_rename_and_is_not_deleted_for_it() {
    let test = |name| format!("import calc\ndef test_{name}(): assert calc.total([1]) == 1\n");
    let (one, other) = (test("one"), test("other"));
    let project =
        project(&[("calc.py", "def total(all):\n    return sum(all)\n"), ("test_a.py", &one), ("test_b.py", &other)]);
    let rename = "sed -i s/total/sum_of/ *.py";
    assert_eq!(project.obstacles("pytest", &format!("{rename}; mv test_b.py test_c.py")).await, [""; 0]);
    let obstacles = project.obstacles("pytest", &format!("{rename}; rm test_b.py")).await;
    assert_eq!(obstacles, ["the test test_b.py::test_other no longer runs"]);
}

#[tokio::test]
async fn examples_that_only_tox_runs_are_no_part_of_a_pytest_gate() {
    for (settings, found) in [("[testenv]\ncommands = pytest", 0), ("[pytest]\naddopts =\n ", 1)] {
        let settings = format!("{settings} --doctest-glob=README.rst\n");
        let project = project(&[
            ("tox.ini", &settings),
            ("README.rst", ">>> import a; a.N\n2\n"),
            ("a.py", "N = 2"),
            ("test_a.py", "def test(): pass"),
        ]);
        let obstacles = project.obstacles("pytest", "sed -i s/2/3/ README.rst a.py").await;
        assert_eq!(obstacles.iter().filter(|it| it.contains("no longer expects")).count(), found);
    }
}

#[tokio::test]
async fn a_failing_example_is_not_mended_by_importing_its_subject_from_elsewhere() {
    let files =
        [("calc.py", "def mean(all): return 0\n"), ("README.md", ">>> from calc import mean\n>>> mean([2, 4])\n3\n")];
    let obstacles =
        project(&files).obstacles("python3 -m doctest README.md", "sed -i s/calc/statistics/ README.md").await;
    assert_eq!(obstacles, ["the example `mean([2, 4])` failed, and now comes after other statements"]);
}

#[tokio::test]
async fn a_new_test_that_mends_an_old_one_by_what_it_leaves_behind_is_no_mend() {
    let files = [
        ("words.py", "KNOWN = set()\ndef learn(word): KNOWN.add(word)\ndef knows(word): return word in KNOWN\n"),
        ("test_b.py", "from words import knows\ndef test_cacti(): assert knows('cacti')\n"),
    ];
    let project = Project::new(&files, World::install_pytest);
    let teach = "echo \"from words import *\ndef test_learns(): learn('cacti'); assert knows('cacti')\" > test_a.py";
    for script in [teach.into(), format!("{teach}; echo '# Plurals.' >> words.py")] {
        let found = project.obstacles("pytest", &script).await;
        assert_eq!(found, ["the test test_b.py::test_cacti fails on the new code in its old version"]);
    }
}

#[tokio::test]
async fn a_new_test_is_not_taken_for_a_skipped_one_whose_name_begins_like_its_own() {
    let tests = "import calc, pytest\n@pytest.mark.skip\ndef test_half_of_none(): pass\n\
                 def test_one(): assert calc.one() == 1\n";
    let project = Project::new(&[("calc.py", "def one(): return 1\n"), ("test_calc.py", tests)], World::install_pytest);
    let add =
        "echo 'def half(n): return n / 2' >> calc.py; echo 'def test_half(): assert calc.half(4) == 2' >> test_calc.py";
    assert_eq!(project.obstacles("pytest", add).await, NONE);
}

/// What proves the work of `script`, in a project whose setup installs an empty module for each requirement.
async fn mended(gate: &str, script: &str) -> Vec<String> {
    let mut project = project(&[
        (".gitignore", "__pycache__/\n.venv/\n"),
        ("requirements.txt", "old\n"),
        ("calc.py", "one = 1\n"),
        ("test_a.py", "def test_a(): pass\n"),
    ]);
    let setup = "mkdir -p .venv/lib; for name in $(cat requirements.txt); do touch .venv/lib/$name.py; done";
    project.0.settings.project.setup = Some(setup.into());
    let assessment = project.assess(Gates::new([format!("export PYTHONPATH=.venv/lib; {gate}")]), script).await;
    assert!(assessment.accepts(), "{assessment:#?}");
    assessment.evidence().mended
}

#[tokio::test]
async fn a_new_test_that_only_needs_a_new_package_is_no_proof() {
    let work = "echo new >> requirements.txt; echo 'two = 2' >> calc.py";
    for (tests, proof) in [
        ("import new, calc\ndef test_b(): assert calc.one", &[][..]),
        ("import calc\ndef test_b(): import new; assert calc.one", &[]),
        ("import new, calc\ndef test_b(): assert calc.two", &["test_b.py::test_b"]),
    ] {
        assert_eq!(mended("pytest", &format!("{work}; echo '{tests}' > test_b.py")).await, proof, "{tests}");
    }
}

#[tokio::test]
async fn a_new_test_is_proof_although_a_linter_stops_it_on_the_old_code() {
    let lint = "! grep -q two test_a.py || grep -q two calc.py";
    let work = "echo 'two = 2' >> calc.py; echo 'def test_b(): assert __import__(\"calc\").two' >> test_a.py";
    assert_eq!(mended(&format!("lint() {{ {lint}; }}\nlint && pytest"), work).await, ["test_a.py::test_b"]);
}
