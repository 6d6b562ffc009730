//! Finds the changes that the gates cannot vouch for, in a repository of several packages.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use lazy_regex::{regex_is_match, regex_replace};
use takeover_core::{Change, Context, Finding, Occasion, Result, text};

use super::package_tests::PackageTests;
use crate::detection::packages_among;
use crate::folders::folder_entered_by;
use crate::integrity::{is_source, is_test};
use crate::results::GateRun;
use crate::suite::Suite;

/// Each is a run of the gates.
const MOST_TRIALS: usize = 4;
const ADD_A_GATE: &str = "The owner can have them run, with a --gate for each present gate and one more for these.";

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
        // One whose manifest the work has removed still counts.
        let changes = repository.changes(&change.base, &change.candidate).await?;
        let changes = changes.into_iter().map(|it| it.renamed_from.unwrap_or(it.path));
        let mut packages = packages_among(all.iter().cloned().chain(changes).collect(), &project);
        packages.extend([project.clone(), String::new()]);
        let package_of = |path: &str| {
            let mut folders = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]);
            folders.find_map(|it| packages.get(it)).map_or("", String::as_str)
        };
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for path in self.paths_that_matter(&project, package_of).await? {
            changed.entry(package_of(&path)).or_default().push(path);
        }
        let (mut findings, mut strays, mut trials) = (Vec::new(), Vec::new(), 0..MOST_TRIALS);
        for (package, paths) in changed {
            let own = all.iter().filter(|it| it.starts_with(package) && is_source(it) && package_of(it) == package);
            let place = text::one_line(if package.is_empty() { "the repository's top" } else { package }, 200);
            match self.tests_of(package, own.cloned().collect(), &paths).await? {
                None if !self.is_detected || package.starts_with(&project) || self.enters(package, &all) => {}
                None => strays.extend(paths),
                Some(tests) if tests.are_named().await? => {}
                Some(_) if trials.next().is_none() => {
                    findings.push(Finding::note(format!("it was not tried whether a gate runs the tests of {place}")));
                }
                Some(tests) if tests.would_be_missed().await? => {}
                Some(_) => {
                    let finding = Finding::suspect(format!("the work changes {place}, whose tests no gate runs"));
                    findings.push(finding.detail(format!("{ADD_A_GATE}\n{}", text::clipped(&paths.join("\n"), 2000))));
                }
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

    /// The tests that no gate may run: those that the package has, or else those that the work has taken from it.
    async fn tests_of(
        &self,
        package: &str,
        sources: Vec<String>,
        changed: &[String],
    ) -> Result<Option<PackageTests<'_>>> {
        let (&Self { suite, change, context, .. }, has_sources) = (self, !sources.is_empty());
        let tests = PackageTests::among(package, sources, &change.candidate, suite, context).await?;
        if tests.is_some() || !has_sources {
            return Ok(tests);
        }
        let taken = PackageTests::among(package, changed.into(), &change.base, suite, context).await?;
        // The change may be what mends the base's setup.
        Ok(if taken.is_some() && suite.at_base(change, context).await.is_ok() { taken } else { None })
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
