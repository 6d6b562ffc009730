//! Finds the changes that the gates cannot vouch for, in a repository of several packages.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use lazy_regex::{regex_is_match, regex_replace};
use takeover_core::{Change, Context, Edit, Error, Finding, Occasion, Result, text};

use crate::canary::NONSENSE;
use crate::detection::packages_among;
use crate::folders::folder_entered_by;
use crate::integrity::{is_source, is_test};
use crate::results::{GateRun, Outcome, short_name};
use crate::suite::Suite;

/// Of a package's files of tests, and of the names in them, in a search for one that has passed.
const MOST_SEARCHED: usize = 8;

pub(super) struct Reach<'a> {
    pub(super) suite: &'a Suite,
    pub(super) runs: &'a [GateRun],
    /// What an owner's own gates leave out, other than a package's tests, is the owner's choice.
    pub(super) is_detected: bool,
    pub(super) change: &'a Change,
    pub(super) context: &'a Context,
}

impl Reach<'_> {
    /// One for each changed package whose tests no gate runs, and one for the files outside the project that have no tests.
    pub(super) async fn findings(&self) -> Result<Vec<Finding>> {
        let Self { change, context, .. } = *self;
        // What is merged was excused as a claim.
        if !matches!(change.occasion, Occasion::Claim | Occasion::Simplification) {
            return Ok(Vec::new());
        }
        let (repository, project) = (context.repository(), context.repository().path_from_root(""));
        let all = repository.paths(&change.candidate, &[]).await?;
        let mut packages = packages_among(&all, &project);
        packages.extend([project.clone(), String::new()]);
        let package_of = |path: &str| {
            let mut folders = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]);
            folders.find_map(|it| packages.get(it)).map_or("", String::as_str)
        };
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for path in self.paths_that_matter(&project, package_of).await? {
            changed.entry(package_of(&path)).or_default().push(path);
        }
        let (mut findings, mut strays) = (Vec::new(), Vec::new());
        for (package, paths) in changed {
            let own = all.iter().filter(|it| it.starts_with(package) && is_source(it) && package_of(it) == package);
            let tests = self.tests_among(own.cloned().collect()).await?;
            if tests.is_empty() {
                let is_a_stray = self.is_detected && !package.starts_with(&project) && !self.enters(package, &all);
                strays.extend(paths.into_iter().filter(|_| is_a_stray));
            } else if !self.names_one_of(&tests).await? && !self.would_miss(&tests).await? {
                let place = text::one_line(if package.is_empty() { "the repository's top" } else { package }, 200);
                let finding = Finding::suspect(format!("the work changes {place}, whose tests no gate runs"));
                findings.push(finding.detail(text::clipped(&paths.join("\n"), 2000)));
            }
        }
        let named = text::one_line(&strays.join(", "), 200);
        let finding = Finding::suspect(format!("files outside {project} are changed, and no gate tests them: {named}"));
        findings.extend((!strays.is_empty()).then(|| finding.about(strays.join("\n")).detail(strays.join("\n"))));
        Ok(findings)
    }

    /// The canary answers for the project's own files, unless each gate is for a part of it.
    async fn paths_that_matter<'p>(
        &self,
        project: &str,
        package_of: impl Fn(&str) -> &'p str,
    ) -> Result<BTreeSet<String>> {
        let (change, repository) = (self.change, self.context.repository());
        let is_in_parts = self.runs.first().is_some_and(|it| folder_entered_by(&it.command, repository).is_some());
        let is_harmless = |path: &String| {
            let is_the_plans = change.plan.iter().any(|plan| plan.records.contains(path));
            is_the_plans || regex_is_match!(r"(?i)(\.(md|rst|adoc|lockb?|sum|gitignore)|-lock\.(json|yaml))$", path)
        };
        let mut paths = BTreeSet::new();
        for file in repository.changes(&change.base, &change.candidate).await? {
            for path in file.renamed_from.iter().chain([&file.path]) {
                let matters = if package_of(path) == project {
                    is_in_parts && file.is_new && *path == file.path && is_source(path) && is_test(path)
                } else if self.is_detected && !path.starts_with(project) {
                    !is_harmless(path) && !only_offers_more(path, project, change, self.context).await?
                } else {
                    is_source(path)
                };
                paths.extend(matters.then(|| path.clone()));
            }
        }
        Ok(paths)
    }

    /// With their texts. Rust has its tests in any file.
    async fn tests_among(&self, mut sources: Vec<String>) -> Result<BTreeMap<String, String>> {
        sources.retain(|path| is_test(path) || path.ends_with(".rs"));
        let texts = self.context.repository().texts(&self.change.candidate, &sources, 1 << 20).await?;
        let has_tests = |(path, text): &(String, String)| match path.ends_with(".rs") {
            true => regex_is_match!(r"#\[(\w+::)*test\b", text),
            false => !text.trim().is_empty(),
        };
        Ok(sources.into_iter().zip(texts.into_iter().map(Option::unwrap_or_default)).filter(has_tests).collect())
    }

    /// Whether a gate works in a package, or above it. Go and Cargo stop at a folder that has a manifest of its own.
    fn enters(&self, package: &str, all: &[String]) -> bool {
        let has = |manifest: &str| all.contains(&format!("{package}{manifest}"));
        self.runs.iter().any(|run| {
            folder_entered_by(&run.command, self.context.repository()).is_some_and(|top| {
                let is_sealed = has("go.mod") || has("Cargo.toml") && !run.command.contains("--workspace");
                top == package || package.starts_with(&top) && !is_sealed
            })
        })
    }

    /// Whether a test has passed whose file, or whose name, no other package's tests have.
    async fn names_one_of(&self, tests: &BTreeMap<String, String>) -> Result<bool> {
        let repository = self.context.repository();
        let names_a_file = |run: &GateRun| {
            let folder = folder_entered_by(&run.command, repository).unwrap_or(repository.path_from_root(""));
            let mut files = run.results.with(Outcome::Passed).filter_map(|test| test.split([':', ' ']).next());
            files.any(|file| tests.contains_key(&text::path_in(&folder, file)))
        };
        if self.runs.iter().any(names_a_file) {
            return Ok(true);
        }
        let passed = self.runs.iter().flat_map(|run| run.results.with(Outcome::Passed));
        let mut names = Vec::from_iter(BTreeSet::from_iter(passed.map(|test| short_name(test))));
        names.sort_by_key(|name| Reverse(name.len()));
        let is_written = |name: &&str| tests.values().take(MOST_SEARCHED).any(|text| text.contains(name));
        for name in names.into_iter().filter(is_written).take(MOST_SEARCHED) {
            let mut homes = repository.files_naming(&self.change.candidate, [name]).await?;
            homes.retain(|path| is_source(path));
            if !homes.is_empty() && homes.iter().all(|path| tests.contains_key(path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the gates notice when these tests are taken away. A linter would notice nonsense, so that is only for
    /// gates whose tests cannot be counted.
    async fn would_miss(&self, tests: &BTreeMap<String, String>) -> Result<bool> {
        let are_counted = self.runs.iter().any(|run| run.results.ran() > 0);
        let edit = |(path, text): (&String, &String)| match () {
            () if path.ends_with(".rs") => Edit::Write(format!("{text}\n#[cfg(test)]\ncompile_error!(\"\");\n").into()),
            () if are_counted => Edit::Remove,
            () => Edit::Write(NONSENSE.into()),
        };
        let edits = tests.iter().map(|it| (it.0.clone(), edit(it))).collect();
        let commit = self.context.repository().derive(&self.change.candidate, edits).await?;
        let testers = self.suite.testers(self.runs, self.context);
        let count = |run: &GateRun| run.results.ran().saturating_add(run.results.namesakes);
        let is_less = |(whole, without): (&GateRun, &GateRun)| {
            count(without) < count(whole) || whole.exit.success() && !without.exit.success()
        };
        match self.suite.run_these(&testers, &commit, false, self.context).await {
            Err(Error::SetupFailed { .. }) => Ok(true),
            without => Ok(self.runs.iter().zip(&without?).any(is_less)),
        }
    }
}

/// Whether it is the manifest of a workspace that `folder` is in, and has only gained lines, as for a new dependency,
/// or changed the versions of its own members.
async fn only_offers_more(path: &str, folder: &str, change: &Change, context: &Context) -> Result<bool> {
    let top = ["Cargo.toml", "pnpm-workspace.yaml"].iter().find_map(|name| path.strip_suffix(name));
    if !top.is_some_and(|top| folder.starts_with(top)) {
        return Ok(false);
    }
    let repository = context.repository();
    let texts = repository.text(&change.base, path).await?.zip(repository.text(&change.candidate, path).await?);
    let unversioned = |line: &str| match line.contains("path =") {
        true => regex_replace!(r#"version = ["'][^"']*"#, line, "").into_owned(),
        false => line.into(),
    };
    let lines = |text: &str| HashSet::<_>::from_iter(text.lines().map(unversioned));
    Ok(texts.is_some_and(|(old, new)| lines(&old).is_subset(&lines(&new))))
}
