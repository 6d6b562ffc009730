//! Whether the gates run one package's tests. A command's text cannot tell.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{Lazy, Regex, lazy_regex, regex, regex_is_match};
use takeover_core::{Commit, Context, Edit, Error, Result, text};

use crate::canary::NONSENSE;
use crate::folders::folder_entered_by;
use crate::integrity::{is_source, is_test};
use crate::results::{GateRun, Outcome, short_name};
use crate::suite::Suite;

/// Of the files, and of the names in them, in a search for a test that has passed.
const MOST_SEARCHED: usize = 8;

/// What tests work on or with.
static SUPPORT: Lazy<Regex> = lazy_regex!(
    r"(?x) (^|/) _* (test[-_]?(data|fixtures) | fixtures | mocks | snapshots | golden) _* /
        | (^|/) (__init__|conftest|helpers?|utils?|common|setup) \. (py|[cm]?[jt]sx?) $"
);

pub(super) struct PackageTests<'a> {
    /// With their texts.
    files: BTreeMap<String, String>,
    commit: &'a Commit,
    suite: &'a Suite,
    context: &'a Context,
}

impl<'a> PackageTests<'a> {
    /// Those among the `paths` of a `package`, if there are any. Rust has its tests in any file.
    pub(super) async fn among(
        package: &str,
        mut paths: Vec<String>,
        commit: &'a Commit,
        suite: &'a Suite,
        context: &'a Context,
    ) -> Result<Option<Self>> {
        paths.retain(|it| {
            (it.ends_with(".rs") || is_source(it) && is_test(it)) && !SUPPORT.is_match(&it[package.len()..])
        });
        let texts = context.repository().texts(commit, &paths, 1 << 20).await?;
        let has_tests = |(path, text): &(String, String)| match path.ends_with(".rs") {
            true => has_rust_tests(text),
            false => !text.trim().is_empty(),
        };
        let files = paths.into_iter().zip(texts.into_iter().map(Option::unwrap_or_default)).filter(has_tests);
        Ok(Some(Self { files: files.collect(), commit, suite, context }).filter(|it| !it.files.is_empty()))
    }

    /// Whether a test has passed whose file, or whose name, no other package has.
    pub(super) async fn are_named(&self) -> Result<bool> {
        let (repository, runs) = (self.context.repository(), self.suite.at(self.commit, self.context).await?);
        let names_a_file = |run: &GateRun| {
            let folder = folder_entered_by(&run.command, repository).unwrap_or(repository.path_from_root(""));
            let mut files = run.results.with(Outcome::Passed).filter_map(|test| test.split([':', ' ']).next());
            files.any(|file| self.files.contains_key(&text::path_in(&folder, file)))
        };
        if runs.iter().any(names_a_file) {
            return Ok(true);
        }
        let passed = runs.iter().flat_map(|run| run.results.with(Outcome::Passed));
        let mut names = Vec::from_iter(BTreeSet::from_iter(passed.map(|test| short_name(test))));
        names.sort_by_key(|name| Reverse(name.len()));
        let is_written = |name: &&str| self.files.values().take(MOST_SEARCHED).any(|text| text.contains(name));
        for name in names.into_iter().filter(is_written).take(MOST_SEARCHED) {
            let mut homes = repository.files_naming(self.commit, [name]).await?;
            homes.retain(|path| is_source(path));
            if !homes.is_empty() && homes.iter().all(|path| self.files.contains_key(path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the gates notice when they are taken away, or in Rust, added to. A linter would notice nonsense, so that is only for gates
    /// whose tests cannot be counted.
    pub(super) async fn would_be_missed(&self) -> Result<bool> {
        let (runs, repository) = (self.suite.at(self.commit, self.context).await?, self.context.repository());
        let count = |run: &GateRun| run.results.ran().saturating_add(run.results.namesakes);
        let edit = |path: &String, text: &String| match () {
            () if path.ends_with(".rs") => {
                Edit::Write(format!("{text}\n#[test]\nfn canary_() {{ panic!() }}\n").into())
            }
            () if runs.iter().all(|run| count(run) == 0) => Edit::Write(NONSENSE.into()),
            () => Edit::Remove,
        };
        let edits = self.files.iter().map(|(path, text)| (path.clone(), edit(path, text))).collect();
        let (commit, testers) = (repository.derive(self.commit, edits).await?, self.suite.testers(&runs, self.context));
        let differs = |(whole, without): (&GateRun, &GateRun)| {
            count(without) != count(whole) || whole.exit.success() && !without.exit.success()
        };
        match self.suite.run_these(&testers, &commit, false, self.context).await {
            Err(Error::SetupFailed { .. }) => Ok(true),
            without => Ok(runs.iter().zip(&without?).any(differs)),
        }
    }
}

fn has_rust_tests(text: &str) -> bool {
    let mut openings = regex!(r"(?m)^\s*//[/!]\s*```(\w*)").captures_iter(text).step_by(2);
    regex_is_match!(r"#\[(\w+::)*test\b", text) || openings.any(|it| ["", "rust", "should_panic"].contains(&&it[1]))
}
