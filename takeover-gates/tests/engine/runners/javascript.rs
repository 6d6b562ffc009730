use super::*;

const MOCHA: &str = "describe('a', () => { it('adds', () => {}); it('adds', () => {}); it('waits'); });
describe('b', () => { it('adds', () => { throw Error(); }); it.skip('sorts', () => {}); });
describe('c', () => { before(() => { throw Error(); }); it('never', () => {}); });
describe('d', function () { this.retries(1); let n = 0; it('flakes', () => { if (!n++) throw Error(); }); });";

/// For jest and vitest alike.
const SUITE: &str =
    "describe('calc', () => { test('adds', () => {}); test('adds', () => {}); test.skip('waits', () => {});
test.todo('later'); test('fails', () => { throw Error(); }); });";

const BROKEN: [&str; 2] = ["a.test.js > calc > fails", "b.test.js > (outside any test)"];

fn project(files: &[(&str, &str)]) -> Project {
    // Vite writes to the nearest node_modules, and the shared one is read-only.
    Project::new(&[&[("package.json", "{}"), ("node_modules/.keep", "")], files].concat(), World::install_node_runners)
}

#[tokio::test]
async fn mocha_is_read_with_any_reporter() {
    let project = project(&[("test/a.js", MOCHA)]);
    for gate in ["mocha -R dot", "mocha -R tap", "mocha --parallel --jobs 2", "c8 mocha --no-warnings --exit"] {
        let failed = ["test/a.js > b > adds", "test/a.js > c > (outside any test)"];
        assert_eq!(project.read(gate).await, red(3, 2, &failed), "{gate}");
    }
}

#[tokio::test]
async fn mocha_is_read_from_its_log_where_the_gate_shuts_the_probe_out() {
    let failed = ["b > adds", "c > \"before all\" hook for \"never\""];
    assert_eq!(project(&[("test/a.js", MOCHA)]).read("NODE_OPTIONS= mocha").await, red(3, 2, &failed));
}

#[tokio::test]
async fn mending_a_hook_loses_no_test() {
    let test = "describe('a', () => { before(() => require('../calc').start()); it('adds', () => {}); });";
    let project = project(&[("test/a.js", test), ("calc.js", "")]);
    assert_eq!(project.obstacles("mocha", "echo 'exports.start = () => {}' > calc.js").await, NONE);
}

#[tokio::test]
async fn a_skip_is_found_by_the_totals_of_a_runner_that_names_no_test() {
    let (plain, jasmine) = ("test('a', () => {}); test('b', () => {});", "it('a', () => {}); it('b', () => {});");
    let ava = "const test = require('ava'); test('a', t => t.pass()); test('b', t => t.pass());";
    let uvu = format!("const {{ test }} = require('uvu'); {plain} test.run();");
    for (gate, tests, skip) in [
        ("ava", ava, "s/test(.a/test.skip('a/"),
        ("ava", ava, "s/test(.a., t => t.pass/test.failing('a', t => t.fail/"),
        ("uvu test", &uvu, "s/test(.a/test.skip('a/"),
        ("jasmine test/a.js", jasmine, "s/it(.a/xit('a/"),
        ("NODE_OPTIONS= mocha -R dot", jasmine, "s/it(.a/xit('a/"),
    ] {
        let project = project(&[("test/a.js", tests)]);
        let found = project.obstacles(gate, &format!("sed -i \"{skip}\" test/a.js")).await;
        assert!(found.iter().any(|it| it.contains("skips 1 tests, and skipped 0 at the base")), "{gate}: {found:?}");
    }
}

#[tokio::test]
async fn the_probe_is_no_part_of_coverage() {
    let project = project(&[("test/a.js", "it('loads', () => require('../calc'));"), ("calc.js", "exports.a = 1;")]);
    assert_eq!(project.read("c8 --100 mocha").await, green(1, 0));
}

#[tokio::test]
async fn a_mocha_within_a_test_is_no_part_of_the_results() {
    let outer = "it('runs', () => { require('child_process').spawnSync('mocha', ['inner.js'], { stdio: 'inherit' }); }).timeout(0);";
    let project = project(&[("test/a.js", outer), ("inner.js", "it('inner', () => { throw Error(); });")]);
    assert_eq!(project.read("mocha").await, green(1, 0));
}

#[tokio::test]
async fn jest_is_read_with_any_reporter_and_from_its_log() {
    let configuration = "module.exports = { projects: [{ displayName: 'unit tests' }], transform: {} };";
    let project =
        project(&[("a.test.js", SUITE), ("b.test.js", "require('gone');"), ("jest.config.js", configuration)]);
    for gate in ["jest --reporters=summary", "NODE_OPTIONS= jest --verbose --logHeapUsage --colors"] {
        assert_eq!(project.read(gate).await, red(2, 2, &BROKEN), "{gate}");
    }
}

#[tokio::test]
async fn vitest_is_read_and_still_writes_the_reports_that_it_is_configured_to() {
    let configuration = "export default { test: { reporters: ['dot', ['junit', { outputFile: 'junit.xml' }]],
        projects: [{ test: { name: 'unit', globals: true } }] } };";
    let project =
        project(&[("a.test.js", SUITE), ("b.test.js", "import 'gone';"), ("vitest.config.mjs", configuration)]);
    assert_eq!(project.read("vitest run; test ! -e junit.xml").await, red(2, 2, &BROKEN));
}

#[tokio::test]
async fn vitest_is_read_from_its_log_with_a_projects_label() {
    let configuration = "export default { test: { projects: [{ test: { name: 'unit', globals: true } }] } };";
    let project = project(&[("a.test.js", SUITE), ("vitest.config.mjs", configuration)]);
    for colour in ["FORCE_COLOR=1", "NO_COLOR=1"] {
        let gate = format!("{colour} NODE_OPTIONS= vitest run --reporter=verbose");
        assert_eq!(project.read(&gate).await, red(2, 2, &BROKEN[..1]), "{colour}");
    }
}

#[tokio::test]
async fn node_test_is_read_with_both_of_its_reporters() {
    let project = project(&[("a.test.js", &format!("const {{ describe, test }} = require('node:test');\n{SUITE}"))]);
    for gate in ["node --test --test-reporter=tap", "node --test --test-reporter=spec"] {
        assert_eq!(project.read(gate).await, red(2, 2, &["calc > fails"]), "{gate}");
    }
}

#[tokio::test]
async fn a_test_that_node_lists_again_among_the_failures_counts_once() {
    let test = "const test = require('node:test'); for (const name of 'ab') test(name, () => { throw Error(); });";
    assert_eq!(project(&[("a.test.js", test)]).read("node --test --test-reporter=spec").await, red(0, 0, &["a", "b"]));
}

#[tokio::test]
async fn tape_is_read_by_test_and_not_by_assertion() {
    let test = "const test = require('tape');
        test('adds', (t) => { t.equal(1, 1); t.ok(1); t.end(); }); test('sorts', (t) => { t.equal(1, 2); t.end(); });";
    assert_eq!(project(&[("a.js", test)]).read("tape a.js").await, red(1, 0, &["sorts"]));
}

#[tokio::test]
async fn a_rename_is_followed_where_a_snapshot_has_the_old_name() {
    let project = project(&[
        ("price.js", "exports.render = (cents) => cents / 100;\n"),
        ("price.test.js", "test('render', () => { expect(require('./price').render(50)).toMatchSnapshot(); });\n"),
        (
            "__snapshots__/price.test.js.snap",
            "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`render 1`] = `0.5`;\n",
        ),
    ]);
    let everywhere = "sed -i s/render/shown/g *.js __snapshots__/*";
    assert_eq!(project.obstacles("jest", everywhere).await, NONE);
    assert_eq!(project.obstacles("jest", r"sed -i 's/\.render/.shown/' *.js").await, NONE);
    let changed = format!("{everywhere}; sed -i s/100/10/ price.js; sed -i s/0.5/5/ __snapshots__/*");
    assert!(project.obstacles("jest", &changed).await.concat().contains("in its old version"));
}

#[tokio::test]
async fn the_total_of_a_runner_that_names_no_test_is_shown() {
    let project = project(&[("test/a.js", "require('ava')('a', t => t.pass());")]);
    let baseline = project.inspector(Gates::new(["ava"])).await.baseline().await.unwrap();
    assert_eq!(baseline.measurements().next().unwrap().to_string(), "ava: green; 1 ran, and their runner names none");
}
