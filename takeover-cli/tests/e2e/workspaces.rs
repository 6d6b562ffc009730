//! A run in one folder or package of a larger repository.

use takeover_testkit::CLAUDE;
use takeover_testkit::model::{bash, done};

use crate::{BRAKED, DONE, NEEDS_OWNER, REJECTED, Rig, USAGE};

const RUN: [&str; 9] = ["run", "Tidy.", "--max-usd", "9", "--max-cycles", "1", "--review", "off", "--yes"];

#[test]
fn a_subfolders_own_tests_do_not_vouch_for_the_code_above_it() {
    let rig = Rig::new([bash("sed -i 's/n + n/0/' ../calc.py"), done(), done()]);
    rig.write("util/one.py", "ONE = 1\n");
    let test = "import unittest, one\nclass One(unittest.TestCase):\n    def test_one(self): assert one.ONE == 1\n";
    rig.write("util/test_one.py", test);
    rig.sh("git add .; git commit -qm Util");
    let run = "run Tidy. --max-usd 9 --max-cycles 3 --review off --yes".split(' ').collect::<Vec<_>>();
    rig.within("util", &run)
        .expect(NEEDS_OWNER)
        .saying("util/, where")
        .saying("changes the repository's top, whose tests no");

    rig.takeover(&["init"]).expect(DONE);
    rig.takeover(&["resume", "--reload-config"]).expect(USAGE).saying("works in util/");

    rig.sh("rm takeover.toml; touch pyproject.toml; git add .; git commit -qm Manifest; echo Tidy. > util/goal.md");
    rig.within("util", &["init", "--goal-file", "goal.md"]).expect(DONE);
    assert!(rig.read("takeover.toml").contains("util/goal.md"));
    rig.sh("rm takeover.toml; echo '# A remark' >> util/one.py; git commit -qam Remark");
    rig.within("util", &["check", "HEAD~"]).expect(REJECTED).saying("test_square");
}

#[test]
fn work_in_one_package_must_pass_the_tests_of_those_that_depend_on_it() {
    let rename = bash("sed -i s/double/twice/g index.js test.js");
    let weaken =
        bash("sed -i 's/.next(1), 4/.next(1), 2/' ../app/test.js; sed -i 's/double(n + 1)/twice(n)/' ../app/index.js");
    let mend = bash("git checkout main ../app; sed -i s/double/twice/g ../app/index.js");
    let rig = Rig::new([rename, done(), weaken, done(), mend, done()]);
    let package = |name: &str, needs: &str, source: &str, call: &str| {
        let manifest = format!(
            r#"{{"name": "{name}", "version": "1.0.0", "scripts": {{"test": "node --test"}}, "dependencies": {{{needs}}}}}"#
        );
        rig.write(format!("libs/{name}/package.json"), &manifest);
        rig.write(format!("libs/{name}/index.js"), source);
        let test = format!("require('node:test')('{name}', () => require('assert').equal(require('.').{call}, 4));\n");
        rig.write(format!("libs/{name}/test.js"), &test);
    };
    package("core", "", "exports.double = (n) => n * 2;\n", "double(2)");
    package("app", r#""core": "*""#, "exports.next = (n) => require('core').double(n + 1);\n", "next(1)");
    rig.write("package.json", r#"{"workspaces": ["libs/*"]}"#);
    rig.sh("git add .; git commit -qm Packages");

    rig.within("libs/core", &RUN).expect(BRAKED).saying("the gate `cd ../app && npm test` exited 1");
    rig.takeover(&["resume", "--max-cycles", "2"])
        .expect(BRAKED)
        .saying("app fails on the new code in its old version");
    rig.takeover(&["resume", "--max-cycles", "3"]).expect(DONE);
}

#[test]
fn a_dependents_tests_do_not_vouch_for_another_go_module_inside_it() {
    let test = |package: &str| {
        format!(
            "package {package}\nimport \"testing\"\nfunc TestOne(t *testing.T) {{ if One() != 1 {{ t.Fail() }} }}\n"
        )
    };
    let (of_core, of_app) = (test("core"), test("app"));
    let files = [
        ("core/go.mod", "module a.test/core\n"),
        ("core/a.go", "package core\nfunc One() int { return 1 }\n"),
        ("core/a_test.go", &of_core),
        ("app/go.mod", "module a.test/app\nrequire a.test/core v0.0.0\nreplace a.test/core => ../core\n"),
        ("app/a.go", "package app\nimport \"a.test/core\"\nfunc One() int { return core.One() }\n"),
        ("app/a_test.go", &of_app),
        ("app/tool/go.mod", "module a.test/tool\n"),
        ("app/tool/a.go", "package tool\n"),
    ];
    let rig =
        Rig::with(&files, CLAUDE, [bash("echo '// A remark' | tee -a a.go ../app/a.go ../app/tool/a.go"), done()]);
    rig.within("core", &RUN).expect(BRAKED).saying("no gate tests them: app/tool/a.go");
}

#[test]
fn a_workspaces_manifest_may_gain_lines_but_not_lose_them() {
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[workspace]\nresolver = '2'\nmembers = ['one']\n[workspace.dependencies]\none = { path = 'one', version = '0.1.0' }\n",
        ),
        ("one/Cargo.toml", "[package]\nname = 'one'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("one/src/lib.rs", "pub const ONE: u8 = 1;\n#[test]\nfn one() { assert_eq!(ONE, 1) }\n"),
    ];
    let gain = bash(
        "git checkout main ../Cargo.toml; sed -i s/0.1.0/0.2.0/ Cargo.toml ../Cargo.toml; echo '[profile.dev]' >> ../Cargo.toml",
    );
    let rig = Rig::with(&files, CLAUDE, [bash("sed -i /resolver/d ../Cargo.toml"), done(), gain, done()]);
    rig.within("one", &RUN).expect(BRAKED).saying("no gate tests them: Cargo.toml");
    rig.takeover(&["resume", "--max-cycles", "2"]).expect(DONE);
}

#[test]
fn a_package_without_a_test_command_is_tested_from_the_top_of_its_workspace() {
    let files = [
        ("package.json", r#"{"workspaces": ["libs/*"], "scripts": {"test": "node --test"}}"#),
        ("libs/one/package.json", r#"{"name": "one", "version": "1.0.0"}"#),
        ("libs/one/index.js", "exports.one = 1;\n"),
        ("test.js", "require('node:test')('one', () => require('assert').equal(require('one').one, 1));\n"),
    ];
    let rig = Rig::with(&files, CLAUDE, [bash("sed -i s/1/2/ libs/one/index.js"), done()]);
    rig.within("libs/one", &RUN).expect(BRAKED).saying("the gate `npm test` exited 1");
}

#[test]
fn the_top_of_a_workspace_vouches_only_for_the_members_whose_tests_it_runs() {
    let test = "require('node:test')('one', () => require('assert').equal(require('one').one, 1));\n";
    let files = [
        (
            "package.json",
            r#"{"workspaces": ["libs/*"], "scripts": {"test": "node --test top.test.js libs/two/a.test.js"}}"#,
        ),
        ("top.test.js", test),
        ("libs/one/package.json", r#"{"name": "one", "version": "1.0.0", "scripts": {"test": "node --test"}}"#),
        ("libs/one/index.js", "exports.one = 1;\n"),
        ("libs/one/a.test.js", test),
        ("libs/two/package.json", r#"{"name": "two", "version": "1.0.0"}"#),
        ("libs/two/a.test.js", test),
        ("libs/three/package.json", r#"{"name": "three", "version": "1.0.0", "scripts": {"test": "node --test"}}"#),
        ("libs/three/a.test.js", test),
    ];
    let rig = Rig::with(&files, CLAUDE, [bash("echo '// A remark' | tee -a index.js ../t{wo,hree}/index.js"), done()]);
    let ended = rig.within("libs/one", &RUN).expect(BRAKED).saying("changes libs/three/, whose tests no gate runs");
    assert!(!ended.stdout.contains("changes libs/two/"));
}

#[test]
fn a_new_packages_tests_are_not_taken_on_trust() {
    let test = "require('node:test')('one', () => {});\n";
    let files = [("one/package.json", r#"{"scripts": {"test": "node --test"}}"#), ("one/a.test.js", test)];
    let rig = Rig::with(
        &files,
        CLAUDE,
        [bash("mkdir two; echo {} > two/package.json; echo 'throw 1' > two/b.test.js"), done()],
    );
    rig.takeover(&[&RUN[..], &["--red-is-work"]].concat())
        .expect(BRAKED)
        .saying("changes two/, whose tests no gate runs");
}

#[test]
fn a_sibling_that_the_work_begins_to_need_is_not_fetched_from_a_registry() {
    let files = [
        ("inflection/pyproject.toml", "[project]\nname = 'inflection'\nversion = '1'\n"),
        ("app/pyproject.toml", "[project]\nname = 'app'\nversion = '1'\ndependencies = ['six']\n"),
        ("app/one.py", "ONE = 1\n"),
        (
            "app/test_one.py",
            "import unittest, one\nclass One(unittest.TestCase):\n    def test_one(self): assert one.ONE == 1\n",
        ),
    ];
    let rig = Rig::with(&files, CLAUDE, [bash("sed -i s/six/inflection/ pyproject.toml"), done()]);
    rig.within("app", &RUN)
        .expect(BRAKED)
        .saying("the repository's own ../inflection/, until `takeover resume --setup");
}

#[test]
fn a_changed_package_needs_a_gate_that_runs_its_tests_whoever_chose_the_gates() {
    let manifest = |name| format!(r#"{{"name": "{name}", "version": "1.0.0", "scripts": {{"test": "node --test"}}}}"#);
    let (one, two) = (manifest("one"), manifest("two"));
    let test = "require('node:test')('works', () => require('assert').equal(require('.').n, 1));\n";
    let files = [
        ("package.json", r#"{"workspaces": ["libs/*"], "scripts": {"test": "npm test -w one"}}"#),
        ("libs/one/package.json", &one),
        ("libs/one/index.js", "exports.n = 1;\n"),
        ("libs/one/a.test.js", test),
        ("libs/two/package.json", &two),
        ("libs/two/index.js", "exports.n = 1;\n"),
        ("libs/two/a.test.js", test),
    ];
    let work = || [bash("echo '// A remark' | tee -a libs/*/index.js"), done()];
    let untested = "the work changes libs/two/, whose tests no gate runs";
    for gate in [&[][..], &["--gate", "npm test -w one"]] {
        let ended = Rig::with(&files, CLAUDE, work()).takeover(&[&RUN, gate].concat()).expect(BRAKED).saying(untested);
        assert!(!ended.stdout.contains("changes libs/one/"));
    }
    Rig::with(&files, CLAUDE, work()).takeover(&[&RUN[..], &["--gate", "npm test --workspaces"]].concat()).expect(DONE);
    for gone in ["a.test.js", "package.json"] {
        let hide = bash(&format!("echo '// A remark' >> libs/two/index.js; rm libs/two/{gone}"));
        Rig::with(&files, CLAUDE, [hide, done()]).takeover(&RUN).expect(BRAKED).saying(untested);
    }
    let only_a_fixture = [&files[..6], &[("libs/two/test/fixtures/a.js", "1;\n")]].concat();
    Rig::with(&only_a_fixture, CLAUDE, work()).takeover(&RUN).expect(DONE);
}

#[test]
fn a_crate_that_is_compiled_is_not_thereby_tested() {
    let package = |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let (top, inner) = (package("top") + "[workspace]\n[dependencies]\ninner.path = 'inner'\n", package("inner"));
    let files = [
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", &top),
        ("src/lib.rs", "#[test]\nfn works() { assert_eq!(inner::ONE, 1) }\n"),
        ("inner/Cargo.toml", &inner),
        ("inner/src/lib.rs", "/// ```\n/// assert_eq!(inner::ONE, 1)\n/// ```\npub const ONE: u8 = 1;\n"),
    ];
    let rig = || Rig::with(&files, CLAUDE, [bash("echo '// A remark' >> inner/src/lib.rs"), done()]);
    rig().takeover(&[&RUN[..], &["--gate", "cargo test"]].concat()).expect(BRAKED).saying("changes inner/, whose");
    rig().takeover(&RUN).expect(DONE);
    let thin = rig();
    thin.sh("echo 'pub use inner::ONE;' > src/lib.rs; git commit -qam Thin");
    thin.takeover(&[&RUN[..], &["--gate", "cargo test"]].concat()).expect(BRAKED).saying("changes inner/, whose");
}

#[test]
fn a_part_that_the_work_renames_is_tested_once_the_owner_has_run_the_command_in_the_report() {
    let files = [
        ("api/package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("api/index.js", "exports.n = 1;\n"),
        ("api/a.test.js", "require('node:test')('works', () => require('assert').equal(require('.').n, 1));\n"),
    ];
    let (bend, mend) = (
        bash("git mv api server; mkdir api; touch api/README.md; sed -i s/1/2/ server/*.js"),
        bash("sed -i s/2/1/ server/*.js"),
    );
    let rig = Rig::with(&files, CLAUDE, [bend, done(), done(), mend, done()]);
    let gate = "cd server && npm test";
    rig.takeover(&[&RUN[..], &["--check", "true"]].concat())
        .expect(BRAKED)
        .saying(&format!("no longer fit the project, until `takeover resume --gate '{gate}' --check true`"));
    rig.takeover(&["resume", "--gate", gate, "--max-cycles", "2"]).expect(BRAKED).saying("in its old version");
    rig.takeover(&["resume", "--max-cycles", "3"]).expect(DONE).saying("Proof         none");
}

#[test]
fn a_module_may_move_within_its_go_workspace() {
    let files = [
        ("go.work", "go 1.18\nuse ./api\n"),
        ("api/go.mod", "module a.test/api\ngo 1.18\n"),
        ("api/a.go", "package api\nfunc One() int { return 1 }\n"),
        (
            "api/a_test.go",
            "package api\nimport \"testing\"\nfunc TestOne(t *testing.T) { if One() != 1 { t.Fail() } }\n",
        ),
    ];
    let rig = Rig::with(&files, CLAUDE, []);
    rig.sh("git mv api server; sed -i s/api/server/ go.work; git commit -qam Move");
    let gate = "cd server && go test ./...";
    rig.takeover(&["check", "HEAD~"]).expect(REJECTED).saying(&format!("it calls for `--gate '{gate}'"));
    rig.takeover(&["check", "HEAD~", "--gate", gate, "--setup", "none"]).expect(DONE);
}
