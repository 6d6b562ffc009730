//! Results are read by name from the real test runners.

mod chance;
mod javascript;
mod jvm;
mod native;
mod python;

use takeover_core::{Assessment, Change, Inspector, Weight};
use takeover_gates::{Gates, Ratchet};
use takeover_testkit::World;

use crate::Scene;

/// What was read from one run of a gate.
#[derive(Debug, PartialEq)]
struct Reading {
    is_green: bool,
    passed: u32,
    skipped: u32,
    failed: Vec<String>,
}

fn green(passed: u32, skipped: u32) -> Reading {
    Reading { is_green: true, passed, skipped, failed: Vec::new() }
}

fn red(passed: u32, skipped: u32, failed: &[&str]) -> Reading {
    Reading { is_green: false, passed, skipped, failed: failed.iter().map(ToString::to_string).collect() }
}

/// A repository, whose gates are run as in CI.
struct Project(Scene);

impl Project {
    fn new(files: &[(&str, &str)], install: impl FnOnce(&mut World)) -> Self {
        let mut world = World::new(files);
        world.set("CI", "true");
        install(&mut world);
        world.sh("git add -A && git commit -q --allow-empty -m Install");
        Self(Scene::in_world(world, []))
    }

    async fn inspector(&self, gates: Gates) -> Inspector {
        self.0.checked_by(gates).inspector("HEAD", self.0.settings.clone()).await.unwrap()
    }

    async fn read(&self, gate: &str) -> Reading {
        // A ratchet's note lists the tests that fail.
        let baseline = self.inspector(Gates::new([gate]).ratchet(Ratchet::default())).await.baseline().await.unwrap();
        let measurement = baseline.measurements().next().unwrap();
        let counts = measurement.tests.unwrap_or_else(|| panic!("no test was named: {baseline:#?}"));
        let failed = baseline.findings().flat_map(|note| note.detail.lines().take(counts.failed as usize));
        Reading {
            is_green: measurement.exit_code == Some(0),
            passed: counts.passed,
            skipped: counts.skipped,
            failed: failed.map(String::from).collect(),
        }
    }

    /// Commits what a script does, and judges that.
    async fn assess(&self, gates: Gates, script: &str) -> Assessment {
        let mut inspector = self.inspector(gates).await;
        let commit = self.0.world.sh(&format!(
            "{script} && git add -A && git commit -qm Work && git rev-parse HEAD && git reset -q --hard HEAD~"
        ));
        let candidate = inspector.context().repository().commit(commit.trim()).await.unwrap();
        inspector.assess(Change::new("Work.", inspector.base(), candidate), &[]).await.unwrap()
    }

    /// The titles of the findings that stand in the way of what a script does.
    async fn obstacles(&self, gate: &str, script: &str) -> Vec<String> {
        let assessment = self.assess(Gates::new([gate]), script).await;
        assessment.findings().filter(|it| it.weight != Weight::Note).map(|it| it.title.clone()).collect()
    }
}

const NONE: [&str; 0] = [];

#[tokio::test]
async fn one_gate_may_start_several_runners_and_each_test_counts_once() {
    let files = [
        ("a.test.js", "require('node:test')('adds', () => {});"),
        ("test_b.py", "def test_sorts(): pass\ndef test_finds(): pass"),
        ("other.txt", r#"<testsuite><testcase classname="Php" name="parses"/></testsuite>"#),
    ];
    let gate = "node --test && pytest -v --junitxml=pytest.xml && cp other.txt other.xml";
    assert_eq!(Project::new(&files, World::install_pytest).read(gate).await, green(4, 0));
}

#[tokio::test]
async fn a_runner_that_a_test_of_another_starts_is_no_part_of_the_results() {
    let outer = "require('node:test')('runs pytest', () => { require('child_process').spawnSync('pytest'); });";
    let files = [("a.test.js", outer), ("test_b.py", "def test_inner(): assert False")];
    assert_eq!(Project::new(&files, World::install_pytest).read("node --test").await, green(1, 0));
}
