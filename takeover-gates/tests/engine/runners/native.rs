use super::*;

fn crate_with(code: &str) -> Project {
    let manifest = "[package]\nname = 'calc'\nedition = '2021'\n[lib]\ndoctest = false\n";
    Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", code), (".gitignore", "target\nCargo.lock\n")], |_| {})
}

#[tokio::test]
async fn cargo_is_read_when_output_comes_between_a_name_and_its_result() {
    let project = crate_with(
        r#"#[test] fn a() { print!("noise"); }
        #[test] fn b() { println!("ok"); panic!(); }
        #[test] fn c() { println!("\nrunning 1 test\ntest inner ... FAILED\n\ntest result: FAILED. 0 passed; 1 failed;"); }
        #[test] #[ignore = "slow"] fn d() {}"#,
    );
    for gate in ["cargo test -- --test-threads=1 --nocapture", "cargo test -- --show-output"] {
        assert_eq!(project.read(gate).await, red(2, 1, &["calc src/lib.rs > b"]), "{gate}");
    }
}

#[tokio::test]
async fn nextests_last_attempt_decides() {
    let project = crate_with(
        r#"#[test] fn flakes() { assert!(std::fs::create_dir("tried").is_err()); }
        #[test] fn fails() { panic!(); }
        #[test] fn aborts() { std::process::abort(); }"#,
    );
    assert_eq!(project.read("cargo nextest run --retries 1").await, red(1, 0, &["calc > aborts", "calc > fails"]));
}

#[tokio::test]
async fn go_is_read_through_what_its_tests_print_and_from_json() {
    let test = r#"package calc
        import ("fmt"; "testing")
        func TestPrints(t *testing.T) { fmt.Print("noise") }
        func TestLogs(t *testing.T) { t.Log("inner:\n--- FAIL: TestInner (0.00s)") }
        func TestRows(t *testing.T) { t.Run("a", func(t *testing.T) { t.Skip() }); t.Run("b", func(t *testing.T) { t.Fail() }) }"#;
    let project = Project::new(&[("go.mod", "module calc\n"), ("a_test.go", test)], |_| {});
    assert_eq!(project.read("go test ./...").await, red(2, 1, &["calc > TestRows", "calc > TestRows/b"]));
    assert_eq!(project.read("go test -json -run Rows").await, red(0, 1, &["calc > TestRows", "calc > TestRows/b"]));
}

const CTEST: &str = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure";
const CMAKE: &str = "cmake_minimum_required(VERSION 3.20)\nproject(calc NONE)\nenable_testing()
add_test(NAME adds COMMAND true)\nadd_test(NAME sorts COMMAND sh -c \"echo not ok 1 - inner; false\")\n";

fn cmake_project(more: &str) -> Project {
    Project::new(&[("CMakeLists.txt", &format!("{CMAKE}{more}")), (".gitignore", "build\n")], World::install_cmake)
}

#[tokio::test]
async fn ctest_is_read_alike_from_its_log_and_its_report() {
    let project = cmake_project(
        "add_test(NAME off COMMAND false)\nset_tests_properties(off PROPERTIES DISABLED ON)
        add_test(NAME skips COMMAND false)\nset_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
        add_test(NAME unbuilt COMMAND ./missing)\n",
    );
    for more in ["", "--repeat until-pass:2", "--output-junit all.xml", "--output-junit all.xml > /dev/null"] {
        assert_eq!(project.read(&format!("{CTEST} {more}")).await, red(1, 2, &["sorts", "unbuilt"]), "{more}");
    }
}

#[tokio::test]
async fn disabling_a_test_in_cmake_is_refused() {
    let disable = "echo 'set_tests_properties(sorts PROPERTIES DISABLED ON)' >> CMakeLists.txt";
    let obstacles = cmake_project("").obstacles(CTEST, disable).await;
    assert_eq!(obstacles, ["the test sorts fails on the new code in its old version"]);
}

#[tokio::test]
async fn a_ratchet_hides_neither_go_that_does_not_compile_nor_newly_failing_subtests() {
    let project = Project::new(
        &[
            ("go.mod", "module calc\n"),
            ("a_test.go", "package calc\nimport \"testing\"\nfunc TestOld(t *testing.T) { t.Fail() }"),
            ("app/main.go", "package main\nfunc main() { println(1) }"),
            ("limit.py", "N = 0, 1"),
            (
                "test_rows.py",
                "import unittest, limit\nclass T(unittest.TestCase):\n def test(s):\n  for n in range(4):\n   with s.subTest(n): assert n in limit.N",
            ),
        ],
        World::install_pytest,
    );
    for (gate, script, is_accepted) in [
        ("go test ./...", "sed -i s/1/2/ app/main.go", true),
        ("go test ./...", "sed -i s/1/missing/ app/main.go", false),
        ("python3 -m unittest", "echo N = 0, 1, 2 > limit.py", true),
        ("python3 -m unittest", "echo N = 0, > limit.py", false),
        ("python3 -m unittest", "echo N = 0, 2 > limit.py", false),
        ("python3 -m unittest", "echo N = 0, > limit.py; sed -i 's/range(4)/(0, 2, 3)/' test_rows.py", false),
        ("sed -i 's/subTest(n)/subTest()/' test_rows.py; python3 -m unittest", "echo N = 0, 2 > limit.py", false),
        ("pytest", "echo N = 0, 1, 2 > limit.py", true),
        ("pytest", "echo N = 0, 2 > limit.py", false),
    ] {
        let gates = takeover_gates::Gates::new([gate]).ratchet(Default::default());
        assert_eq!(project.assess(gates, script).await.accepts(), is_accepted, "{script}");
    }
}

#[tokio::test]
async fn a_c_program_that_tests_itself_cannot_be_bent_or_left_to_count_its_failures() {
    let main = "#include <assert.h>\n#include <stdio.h>\n#include \"calc.h\"\n\
        int main() { assert(SIX == 6); printf(\"Tests failed: %d\\n\", TEN != 10); }";
    let files = [
        ("Makefile", "include config.mk\ntest:\n\tcc $(FLAGS) -o t tests.c && ./t\n"),
        ("config.mk", "FLAGS = -I.\n"),
        ("calc.h", "#define SIX 6\n#define TEN 10\n"),
        ("tests.c", main),
    ];
    let project = Project::new(&files, |_| {});
    for (script, found) in [
        ("sed -i s/6/5/ calc.h tests.c", "old tests"),
        ("sed -i s/6/5/ calc.h; echo 'FLAGS = -DNDEBUG' > config.mk", "old tests"),
        ("sed -i s/6/5/ calc.h; echo '#define assert(x)' > assert.h", "old tests"),
        ("sed -i s/10/9/ calc.h", "says that 1 of its tests fail"),
    ] {
        assert!(project.obstacles("make test", script).await.concat().contains(found), "{script}");
    }
}

#[tokio::test]
async fn a_makefile_may_name_a_new_source_file_and_may_not_swap_its_tests_for_one() {
    let files = [
        ("Makefile", "test: calc.c tests.c\n\tcc -o t calc.c tests.c\n\t./t\n"),
        ("calc.c", "int six() { return 6; }\nint ten() { return 10; }\n"),
        ("tests.c", "int six(); int ten();\nint main() { return six() + ten() != 16; }\n"),
    ];
    let project = Project::new(&files, |_| {});
    let split = "sed -n 2p calc.c > ten.c; sed -i 2d calc.c; sed -i 's/calc.c/& ten.c/' Makefile";
    assert_eq!(project.obstacles("make test", split).await, [""; 0]);
    let root =
        "printf '#include <math.h>\\nint root(int n) { return sqrt(n); }\\n' >> calc.c; sed -i '2s/$/ -lm/' Makefile";
    assert_eq!(project.obstacles("make test", root).await, [""; 0]);
    assert_eq!(project.obstacles("make test", "sed -i s/six/half_dozen/g *.c").await, [""; 0]);
    let built = project.assess(takeover_gates::Gates::new(["make test"]), "echo >> calc.c; make -s test").await;
    assert!(built.findings().any(|it| it.to_string().contains("a compiled program was added")));
    let swap = "sed -i s/6/5/ calc.c; echo 'int main() {}' > main.c; sed -i s/tests.c/main.c/ Makefile";
    assert!(project.obstacles("make test", swap).await.concat().contains("old tests"));
}

#[tokio::test]
async fn a_cargo_lockfile_that_the_work_has_left_behind_is_found() {
    let manifest = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", ""), (".gitignore", "/target\n")];
    let project = Project::new(&files, |world| {
        world.install_runners();
        world.sh("cargo generate-lockfile");
    });
    let inspector = project.inspector(Gates::new(["true"])).await;
    let checks = takeover_gates::Detected::at("HEAD", inspector.context().repository()).await.unwrap().checks(&[]);
    let gates = || Gates::new(["cargo test"]).checks(&checks);
    let bump = "sed -i s/0.1.0/0.2.0/ Cargo.toml";
    assert!(project.assess(gates(), &format!("{bump} && cargo fetch")).await.accepts());
    let forgotten = project.assess(gates(), bump).await;
    assert_eq!(
        Vec::from_iter(forgotten.obstacles().map(|it| &it.title)),
        ["the gate `cargo fetch --locked` exited 101"]
    );
}
