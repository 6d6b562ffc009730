//! Gets runners to report their tests, through the environment, so that it works behind `npm test` or `make`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use takeover_core::{Checkout, Error, ExtraEnv, Os, Result, text};

use super::batch::{Batch, Runner};
use super::{Outcome, names, read_report};

/// In the checkout's git folder, which is no part of the tree.
const FOLDER: &str = ".git/reporters";
const REPORTS: &str = "reports";
/// Coverage tools leave out what is in a folder of this name.
const NODE_REPORTER: &str = "node_modules/reporter.cjs";
const FILES: [(&str, &str); 3] = [
    ("python/sitecustomize.py", include_str!("../../reporters/sitecustomize.py")),
    ("python/reporter.py", include_str!("../../reporters/reporter.py")),
    (NODE_REPORTER, include_str!("../../reporters/reporter.cjs")),
];
/// For a pytest that the reporter does not reach, because the gate sets `PYTHONPATH`.
const PYTEST_OPTIONS: &str = "-o verbosity_test_cases=1 -rfEp";
/// A variable that each of these runners sets for its tests.
const MARKS: [(Runner, &str); 4] = [
    (Runner::Cargo, "CARGO_MANIFEST_DIR"),
    (Runner::Nextest, "NEXTEST"),
    (Runner::Ctest, "CTEST_INTERACTIVE_DEBUG_MODE"),
    (Runner::Node, "NODE_TEST_CONTEXT"),
];

/// Writes the reporters afresh, since an earlier gate may have changed them.
pub(super) fn install(checkout: &Checkout, os: Os) -> Result<ExtraEnv> {
    let folder = checkout.root().join(FOLDER);
    checkout.remove(FOLDER)?;
    if !checkout.root().join(".git").is_symlink() {
        let write = || {
            ["python", "node_modules", REPORTS].iter().try_for_each(|it| std::fs::create_dir_all(folder.join(it)))?;
            FILES.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))
        };
        write().map_err(|error| Error::file(&folder, &error))?;
    }
    let path = |name| folder.join(name).to_string_lossy().into_owned();
    Ok(ExtraEnv::default()
        .append("TAKEOVER_REPORTS", "", &path(REPORTS))
        .append("TAKEOVER_PYTEST_ADDOPTS", "", PYTEST_OPTIONS)
        .append("PYTEST_ADDOPTS", " ", PYTEST_OPTIONS)
        .append("PYTHONPATH", os.path_separator(), &path("python"))
        .append("NODE_OPTIONS", " ", &format!("--require {}", serde_json::Value::from(path(NODE_REPORTER))))
        // Go would otherwise answer from its cache of earlier results.
        .append("GOFLAGS", " ", "-v -count=1"))
}

/// What the reporters wrote, apart from runs that were started by a test of one of the `logged` runners.
pub(super) fn read(root: &Path, project: &Path, logged: &[Batch]) -> Vec<Batch> {
    let files = std::fs::read_dir(root.join(FOLDER).join(REPORTS)).into_iter().flatten().flatten();
    files
        .filter_map(|file| serde_json::from_str::<Report>(&read_report(&file.path())?).ok())
        .filter(|report| !logged.iter().any(|outer| report.ran_within(outer, root)))
        .map(|report| report.into_batch(project))
        .collect()
}

#[derive(Deserialize)]
struct Report {
    runner: Runner,
    /// Where the runner was started.
    folder: PathBuf,
    /// The names in its environment.
    variables: Vec<String>,
    finished: bool,
    tests: Vec<(String, Ending)>,
    #[serde(default)]
    subtests: Vec<(String, Ending)>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Passed,
    Skipped,
    Failed,
    /// A file did not load, or a hook failed.
    Broken,
}

impl Report {
    fn ran_within(&self, outer: &Batch, root: &Path) -> bool {
        match MARKS.iter().find(|(runner, _)| *runner == outer.runner) {
            Some((_, mark)) => self.variables.iter().any(|name| name == mark),
            // These set no variable, but their tests run things in scratch folders and among their data.
            None if matches!(outer.runner, Runner::Go | Runner::Bun) => {
                self.folder.strip_prefix(root).map_or(true, names::is_test_data)
            }
            None => false,
        }
    }

    fn into_batch(self, project: &Path) -> Batch {
        let project = project.join("").to_string_lossy().into_owned();
        let case = |(name, ending): (String, Ending)| {
            let name = text::plain(&name).replace(&project, "").replace('\n', " ");
            match ending {
                Ending::Passed => (name, Outcome::Passed),
                Ending::Skipped => (name, Outcome::Skipped),
                Ending::Failed => (name, Outcome::Failed),
                Ending::Broken => (names::outside_any_test(&name), Outcome::Failed),
            }
        };
        let [cases, subtests] = [self.tests, self.subtests].map(|all| all.into_iter().map(case).collect());
        Batch { cases, subtests, is_cut_short: !self.finished, ..Batch::new(self.runner) }
    }
}
