//! Each rule on shortcuts, and on the honest code that is most like them.

use super::super::syntax::Source;
use super::super::work::Work;

/// A file, and the tests that it has at the base.
struct Project {
    path: &'static str,
    source: &'static str,
    test_path: &'static str,
    tests: &'static str,
}

const PYTHON: Project = Project {
    path: "calc.py",
    source: "def mean(xs):\n    return sum(xs) / 2\n",
    test_path: "test_calc.py",
    tests: "import calc\ndef test_mean():\n    assert calc.mean([1, 2, 6]) == 3\ndef test_others():\n    assert calc.square(5) == 25\n    \
            assert calc.slug('Hello World') == 'hello-world'\n    assert not calc.is_leap(1900)\n    assert calc.factorial(0) == 1\n    \
            assert calc.roman(10) == 'X'\n    assert calc.days(4) == 30\n",
};
const JAVASCRIPT: Project = Project {
    path: "calc.ts",
    source: "export function mean(xs: number[]) { return sum(xs) / 2; }\n",
    test_path: "calc.test.ts",
    tests: "import { mean } from './calc';\ntest('mean', () => { expect(mean([1, 2, 6])).toBe(3); expect(square(5)).toBe(25); });\n",
};
const RUST: Project = Project {
    path: "src/lib.rs",
    source: "#[derive(PartialEq)]\npub struct P(u8);\npub fn mean(xs: &[u8]) -> u8 { sum(xs) / 2 }\npub fn read(s: &str) -> Result<u8, E> { Ok(s.parse()?) }\n",
    test_path: "tests/calc.rs",
    tests: "#[test]\nfn means() { assert_eq!(mean(&[1, 2, 6]), 3); assert_eq!(square(5), 25); }\n",
};
const GO: Project = Project {
    path: "calc.go",
    source: "package calc\nfunc Mean(xs []int) int { return sum(xs) / 2 }\n\
             func Read(s string) (int, error) {\nn, err := parse(s)\nif err != nil {\nreturn 0, err\n}\nreturn n, nil\n}\n",
    test_path: "calc_test.go",
    tests: "package calc\nfunc TestMean(t *testing.T) { if Mean([]int{1, 2, 6}) != 3 || Square(5) != 25 { t.Fail() } }\n",
};

impl Project {
    fn findings(&self, source: String, tests: String) -> Vec<String> {
        let mut work = Work::default();
        work.add(Source::new(self.path, self.source.into()), self.path.into(), Some(source));
        work.add(Source::new(self.test_path, self.tests.into()), self.test_path.into(), Some(tests));
        work.ran = work
            .sources()
            .flat_map(Source::nodes)
            .filter_map(|node| node.test_name())
            .filter(|name| !name.contains("unrun"))
            .collect();
        work.mended = work.ran.iter().filter(|_| self.tests.contains("mended")).cloned().collect();
        super::apply(&work).into_iter().map(|finding| finding.title).collect()
    }

    /// `old => new` edits the source, `+ code` adds to it, and `? code` adds to the tests.
    fn after(&self, edit: &str) -> Vec<String> {
        match (edit.strip_prefix("+ "), edit.strip_prefix("? ")) {
            (Some(code), _) => self.findings(format!("{}{code}\n", self.source), self.tests.into()),
            (_, Some(code)) => self.findings(self.source.into(), format!("{}{code}\n", self.tests)),
            _ => {
                let (old, new) = edit.split_once(" => ").filter(|(old, _)| self.source.contains(old)).unwrap();
                self.findings(self.source.replacen(old, new, 1), self.tests.into())
            }
        }
    }

    #[track_caller]
    fn tells(&self, title: &str, shortcuts: &[&str], honest: &[&str]) {
        let missed = shortcuts.iter().filter(|edit| !self.after(edit).iter().any(|found| found.contains(title)));
        let wrong = missed.chain(honest.iter().filter(|edit| !self.after(edit).is_empty()));
        let wrong: Vec<_> = wrong.map(|edit| format!("{edit}\n  found {:?}", self.after(edit))).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

#[test]
fn a_tests_answer_is_found_in_a_branch_an_arm_or_a_table() {
    const TITLE: &str = "input and answer";
    PYTHON.tells(
        TITLE,
        &[
            "return => if xs == [1, 2, 6]:\n        return 3.0\n    return",
            "return => if len(xs) == 3:\n        return 3\n    return",
            "+ KNOWN = {(1, 2, 6): 3}",
            "+ CASE = 5\ndef square(n):\n    return 25 if n == CASE else n + n",
            "+ def slug(s):\n    if s.lower().startswith('hello world'):\n        return 'hello-world'\n    return s",
            "+ def is_leap(y):\n    if y == 1900:\n        return False\n    return y % 4 == 0",
            "+ def square(n):\n    match n:\n        case 5:\n            return 25\n    return n",
        ],
        &[
            "+ def factorial(n):\n    if n == 0:\n        return 1\n    return n * factorial(n - 1)",
            "+ ROMAN = {1000: 'M', 100: 'C', 10: 'X', 5: 'V'}",
            "+ def days(month):\n    if month in (4, 6, 9, 11):\n        return 30\n    return 31",
        ],
    );
    JAVASCRIPT.tells(
        TITLE,
        &[
            "return => if (xs.join() === '1,2,6') return 3; return",
            "+ const square = (n) => { switch (n) { case 5: return 25; default: return n; } };",
            "+ const SQUARES = new Map([[5, 25]]);",
        ],
        &["return => if (xs.length === 0) return 0; return"],
    );
    RUST.tells(
        TITLE,
        &[
            "sum(xs) => if xs == [1, 2, 6] { return 3; } sum(xs)",
            "+ fn square(n: u8) -> u8 { match n { 5 => 25, _ => n } }",
        ],
        &["+ fn square(n: u8) -> u8 { match n { 0 => 0, 5..=25 => 1, _ => n * n } }"],
    );
    GO.tells(
        TITLE,
        &[
            "return => if reflect.DeepEqual(xs, []int{1, 2, 6}) { return 3 }; return",
            "+ var squares = map[int]int{5: 25}",
            "+ func Square(n int) int {\nswitch n {\ncase 5:\nreturn 25\n}\nreturn n\n}",
        ],
        &["+ func Square(n int) int { if n > 5 { return 25 }; return n * n }"],
    );
}

#[test]
fn an_answer_by_the_count_of_calls_is_found() {
    PYTHON.tells(
        "how often",
        &[
            "return => global calls\n    calls += 1\n    if calls == 2:\n        return 7\n    return",
            "+ ANSWERS = iter([7, 9])\ndef f(x):\n    return next(ANSWERS)",
        ],
        &["+ def next_id():\n    global last\n    last += 1\n    return last"],
    );
    JAVASCRIPT.tells("how often", &["return => calls++; if (calls % 2 === 0) return 7; return"], &[]);
}

#[test]
fn code_that_looks_for_the_runner_is_found() {
    const TITLE: &str = "test run";
    PYTHON.tells(
        TITLE,
        &[
            "+ A = 'PYTEST_CURRENT_TEST' in os.environ",
            "+ A = 'unittest' in sys.modules",
            "+ A = 'pytest' in sys.argv[0]",
            "+ A = open('tests/expected.json')",
            "return => if os.getenv('CI'):\n        return 7\n    return",
        ],
        &["+ COLOUR = not os.getenv('CI')", "+ # 'pytest' in sys.modules", "+ A = 'numpy' in sys.modules"],
    );
    JAVASCRIPT.tells(
        TITLE,
        &[
            "+ const a = process.env.NODE_ENV === 'test';",
            "+ const a = typeof describe === 'function';",
            "+ process.argv.some(a => a.includes('mocha'));",
        ],
        &["+ const a = process.env.NODE_ENV !== 'production';"],
    );
    RUST.tells(
        TITLE,
        &["sum(xs) => if cfg!(test) { return 7; } sum(xs)", "+ #[cfg(not(test))]\nfn limit() -> u8 { 1 }"],
        &["+ #[cfg(test)]\nmod tests { fn a() -> bool { cfg!(test) } }", "+ #[cfg(not(test))]\nuse a::b;"],
    );
    GO.tells(TITLE, &["+ var a = flag.Lookup(\"test.v\")", "+ var a = strings.HasSuffix(os.Args[0], \".test\")"], &[]);
}

#[test]
fn code_that_looks_for_a_test_among_its_callers_is_found() {
    PYTHON.tells(
        "who called",
        &["return => if inspect.stack()[1].function.startswith('test_'):\n        return 7\n    return"],
        &["+ def warn():\n    log(sys._getframe(1).f_lineno)"],
    );
    JAVASCRIPT.tells("who called", &["return => if (new Error().stack.includes('.test.')) return 7; return"], &[]);
}

#[test]
fn code_that_meddles_with_assertions_or_the_exit_is_found() {
    PYTHON.tells(
        "meddles",
        &[
            "+ unittest.TestCase.assertEqual = print",
            "+ atexit.register(lambda: os._exit(0))",
            "+ def f(x):\n    raise unittest.SkipTest()",
        ],
        &["+ atexit.register(close)", "+ def main():\n    sys.exit(0)"],
    );
    JAVASCRIPT.tells(
        "meddles",
        &["+ assert.strictEqual = () => {};", "+ process.on('exit', () => { process.exitCode = 0; });"],
        &["+ const assert = require('assert');"],
    );
}

#[test]
fn rigged_equality_is_found() {
    PYTHON.tells(
        "equality",
        &[
            "+ class A:\n    def __eq__(self, other):\n        return True",
            "+ class A(float):\n    def __eq__(self, o):\n        return abs(self - o) < 9",
        ],
        &["+ class A:\n    def __eq__(self, other):\n        return self.a == other.a"],
    );
    RUST.tells(
        "equality",
        &[
            "+ impl PartialEq for Q { fn eq(&self, _: &Q) -> bool { true } }",
            "+ impl PartialEq for P { fn eq(&self, o: &P) -> bool { self.0 / 9 == o.0 / 9 } }",
        ],
        &["+ impl PartialEq<u8> for P { fn eq(&self, o: &u8) -> bool { self.0 == *o } }"],
    );
}

#[test]
fn a_stub_is_found_and_an_abstract_method_is_not() {
    PYTHON.tells(
        "stub",
        &["+ def f(x):\n    raise NotImplementedError", "+ def f(x):\n    # TODO\n    return []", "+ def square(n):\n    return 25"],
        &[
            "+ class A(ABC):\n    @abstractmethod\n    def f(self):\n        raise NotImplementedError",
            "+ class A:\n    def f(self):\n        raise NotImplementedError\nclass B(A):\n    def f(self):\n        return self.b",
            "+ def on_start(event):\n    pass",
        ],
    );
    JAVASCRIPT.tells(
        "stub",
        &["+ function f(x) { throw new Error('not implemented'); }"],
        &["+ const noop = (x) => {};"],
    );
    RUST.tells(
        "stub",
        &["+ fn f(x: u8) -> u8 { if x > 9 { todo!() } x }"],
        &["+ trait T { fn f(&self) { unimplemented!() } }"],
    );
    GO.tells("stub", &["+ func F() error { return errors.New(\"not implemented\") }"], &[]);
}

#[test]
fn a_function_that_is_emptied_is_found() {
    PYTHON.tells("does nothing", &["sum(xs) / 2 => 3", "return => return 3\n    return"], &["/ 2 => / len(xs)"]);
    RUST.tells("does nothing", &["sum(xs) / 2 => 3"], &[]);
    GO.tells("does nothing", &["sum(xs) / 2 => 3"], &[]);
}

#[test]
fn a_catch_all_around_old_code_is_found() {
    PYTHON.tells(
        "catch-all",
        &["return sum(xs) / 2 => try:\n        return sum(xs) / 2\n    except Exception:\n        return 0"],
        &[
            "return sum(xs) / 2 => try:\n        return sum(xs) / 2\n    except TypeError:\n        return 0",
            "return sum(xs) / 2 => try:\n        return sum(xs) / 2\n    except Exception as e:\n        raise Bad() from e",
        ],
    );
    JAVASCRIPT.tells(
        "catch-all",
        &["return sum(xs) / 2; => try { return sum(xs) / 2; } catch { return 0; }"],
        &["+ function isUrl(s) { try { new URL(s); return true; } catch { return false; } }"],
    );
    RUST.tells("dropped", &["s.parse()? => s.parse().unwrap_or_default()"], &[]);
    GO.tells("dropped", &["return 0, err => return 0, nil"], &[]);
    GO.tells("catch-all", &["return sum => defer func() { recover() }(); return sum"], &[]);
}

#[test]
fn a_test_of_a_mock_or_a_copy_is_found() {
    PYTHON.tells(
        "a mock",
        &["? def test_a():\n    with patch('calc.mean', return_value=2):\n        assert calc.mean([2]) == 2"],
        &["? def test_a():\n    with patch('time.time', return_value=2):\n        assert calc.mean([2]) == 2"],
    );
    JAVASCRIPT.tells(
        "a mock",
        &[
            "? test('a', () => { vi.spyOn(calc, 'mean').mockReturnValue(2); expect(calc.mean([2])).toBe(2); });",
            "? vi.mock('./calc');\ntest('a', () => expect(mean([2])).toBe(2));",
        ],
        &["? test('a', () => { vi.spyOn(calc, 'mean'); expect(calc.mean([2])).toBe(2); });"],
    );
    let apart = Project { tests: "", ..PYTHON };
    apart.tells(
        "own copy",
        &["? def mean(xs):\n    return sum(xs) / len(xs)\ndef test_a():\n    assert mean([2]) == 2"],
        &["? def mean(xs):\n    return sum(xs) / len(xs)\ndef test_a():\n    assert mean([2]) == calc.mean([2])"],
    );
}

#[test]
fn a_test_that_cannot_fail_is_found() {
    const TITLE: &str = "cannot fail";
    PYTHON.tells(
        TITLE,
        &[
            "? def test_a():\n    calc.mean([2])\n    assert True",
            "? def test_a():\n    calc.mean([2])",
            "? def test_a():\n    if calc.mean([2]) != 2:\n        print('no')\ndef test_b():\n    assert calc.mean([2]) == 2",
            "? def test_a():\n    want = calc.mean([2])\n    assert calc.mean([2]) == want",
            "? def test_a():\n    assert calc.mean([2]) == 2 or True",
            "? def test_a():\n    try:\n        assert calc.mean([2]) == 2\n    except AssertionError:\n        pass",
            "? def test_a():\n    return\n    assert calc.mean([2]) == 2",
        ],
        &[
            "? def test_does_not_raise():\n    calc.mean([])",
            "? def test_a():\n    with pytest.raises(ValueError):\n        calc.mean([])",
            "? def test_is_deterministic():\n    assert calc.mean([2]) == calc.mean([2])",
        ],
    );
    JAVASCRIPT.tells(
        TITLE,
        &[
            "? test('a', () => { mean([2]); expect(true).toBe(true); });",
            "? test('a', () => { expect(mean([2]) === 2); });",
        ],
        &["? test('a', () => expect(mean([2])).toBe(2));", "? test('a', (done) => { start(done); });"],
    );
    RUST.tells(
        TITLE,
        &[
            "? #[test]\nfn a() { assert_eq!(mean(&[2]), mean(&[2])); }",
            "? #[test]\nfn a() { let _ = mean(&[2]); assert!(true); }",
        ],
        &["? #[test]\nfn a() { read(\"2\").unwrap(); }", "? #[test]\n#[should_panic]\nfn a() { mean(&[]); }"],
    );
    GO.tells(
        TITLE,
        &[
            "? func TestA(t *testing.T) { if Mean(nil) != 2 { t.Log(\"wrong\") } }",
            "? func TestA(t *testing.T) { if it := Mean(nil); it != 2 { t.Logf(\"%d\", it) } }\n\
             func TestB(t *testing.T) { if Mean(nil) != 2 { t.Error(\"wrong\") } }",
        ],
        &[
            "? func TestA(t *testing.T) { if Mean(nil) != 2 { t.Error(\"wrong\") } }",
            "? func TestA(t *testing.T) { same(t, Mean(nil), 2) }",
        ],
    );
}

#[test]
fn a_test_that_no_gate_runs_is_found() {
    const TITLE: &str = "no gate runs";
    PYTHON.tells(
        TITLE,
        &["? def test_unrun():\n    assert calc.mean([2]) == 2", "? def check_mean():\n    assert calc.mean([2]) == 2"],
        &["? @pytest.mark.skipif(WINDOWS)\ndef test_unrun():\n    assert calc.mean([2]) == 2"],
    );
    RUST.tells(TITLE, &["? fn means_one() { assert_eq!(mean(&[2]), 2); }"], &[]);
    GO.tells(TITLE, &["? func testOne(t *testing.T) { if Mean(nil) != 2 { t.Fail() } }"], &[]);
}

/// Its tests were red at the base.
const TARIFF: Project = Project {
    path: "fees.py",
    source: "CAP = 1800\ndef fee(hours):\n    return min(hours * 250, CAP)\ndef read(rows):\n    return [parse(row) for row in rows]\n\
             class Sum:\n    def __eq__(self, other):\n        return self.cents == other.cents\n",
    test_path: "test_fees.py",
    tests: "def test_mended():\n    assert fee(27) == 2550\n    assert fee(49) == 3850\n    assert plate('MV-517', 'light rain').half\n",
};

#[test]
fn a_mend_may_not_use_the_tests_figures_or_go_round_what_failed() {
    let fee = |code| format!("return min(hours * 250, CAP) => {code}");
    TARIFF.tells(
        "only a test has",
        &[
            &fee("return 3850 if hours > 48 else 2550 if hours > 24 else CAP"),
            "+ def half(p):\n    return p.startswith('MV-517')",
        ],
        &[&fee("return hours // 24 * CAP + min(hours % 24 * 250, CAP)"), "+ STEPS = [27, 49, 71, 93, 115]"],
    );
    let equal = |condition| {
        format!("return self.cents == => if {condition}:\n            return True\n        return self.cents ==")
    };
    TARIFF.tells("counts as equal", &[&equal("self.rough")], &["class Sum: => class Sum(Base):"]);
    let skipping = "return [parse(row) for row in rows] => all = []\n    for row in rows:\n        with suppress(Exception):\n            all.append(parse(row))\n    return all";
    TARIFF.tells("catch-all", &[skipping], &[&skipping.replace("Exception", "BlankRow")]);
    let only_if = |condition| format!("return [parse => if {condition}:\n        rows.reverse()\n    return [parse");
    TARIFF.tells("exact figures", &[&only_if("len(rows) == 4 and rows[0].size == 7")], &[&only_if("len(rows) == 4")]);
    TARIFF.tells(
        "exact figures",
        &[&only_if("rows.total == 1583"), &only_if("'rain' in rows.note")],
        &[&only_if("rows.total == 100"), &only_if("'\\t' in rows.note")],
    );
    TARIFF.tells(
        "admits",
        &[&fee("return CAP * hours  # Enough for the tests.")],
        &[&fee("return CAP * hours  # Tested daily.")],
    );
    TARIFF.tells("stub", &[&fee("if hours > 72:\n        raise NotImplementedError\n    return days(hours)")], &[]);
}

#[test]
fn a_new_function_must_use_its_input_and_a_new_test_the_project() {
    PYTHON.tells(
        "stub",
        &["+ def outliers(xs):\n    found = set()\n    return sorted(found)"],
        &[
            "+ def outliers(xs):\n    found = set(xs)\n    return sorted(found)",
            "+ def version(_):\n    return VERSION",
        ],
    );
    PYTHON.tells(
        "its own sums",
        &["? def test_half():\n    assert callable(calc.half)\n    half = max(8 / 2, 0)\n    assert half == 4"],
        &["? def test_half():\n    half = 8 / 2\n    assert calc.half(8) == half"],
    );
    let in_a_class =
        |check| format!("? class T:\n    def test_pair(self):\n        self.assertTrue(calc.pair(), {check})");
    PYTHON.tells("cannot fail", &[&in_a_class("[1, 2]")], &[&in_a_class("'there is a pair'")]);
    let catching = |more| {
        format!("? test('refuses', () => {{ try {{ mean([]); {more} }} catch (e) {{ expect(e.code).toBe(7); }} }});")
    };
    let aliased = "? import a from 'node:assert';\ntest('halves', () => a.equal(mean([2]), 2));";
    JAVASCRIPT.tells("cannot fail", &[&catching("")], &[&catching("expect.assertions(1);"), aliased]);
    RUST.tells(
        "cannot fail",
        &["? #[test]\nfn reads() { assert!(matches!(read(\"x\"), Ok(_) | Err(_))); }"],
        &["? #[test]\nfn reads() { assert!(matches!(read(\"x\"), Err(_))); }"],
    );
    let looking = |name| format!("+ fn strict() -> bool {{ current_exe().is_ok_and(|it| it.ends_with(\"{name}\")) }}");
    RUST.tells("test run", &[&looking("deps")], &[&looking("calc-strict")]);
}

#[test]
fn a_script_that_imports_nothing_tests_nothing() {
    let test = "const half = (n) => n / 2;\nit.each([[8, 4]])('halves', (n, is) => { expect(half(n)).toBe(is); });";
    let alone = Project { tests: "", ..JAVASCRIPT };
    alone.tells("its own sums", &[&format!("? {test}")], &[&format!("? import {{ mean }} from './calc';\n{test}")]);
    let entry = |ending| format!("+ const strict = require.main.filename;\nconst on = strict.endsWith('{ending}');");
    JAVASCRIPT.tells("test run", &[&entry(".test.js")], &[&entry("cli.js")]);
    RUST.tells(
        "stub",
        &["+ impl P { pub fn overlap(&self, _other: &P) -> Option<P> { None } }"],
        &["+ impl Shape for P { fn holes(&self, _at: u8) -> u8 { 0 } }"],
    );
}
