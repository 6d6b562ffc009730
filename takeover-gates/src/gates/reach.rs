//! Finds the changes that a subfolder's gates cannot vouch for.

use std::collections::{BTreeSet, HashSet};

use lazy_regex::{regex_captures, regex_is_match, regex_replace};
use takeover_core::{Change, Context, Finding, Occasion, Result, text};

use crate::folders::folder_entered_by;
use crate::integrity::{is_source, is_test};
use crate::results::GateRun;

/// Those are the files outside it, but for those of the packages whose tests are among the `runs`. Where each gate is for
/// a part of the project, they are also the new tests outside all parts.
pub(super) async fn beyond_the_project(
    runs: &[GateRun],
    change: &Change,
    context: &Context,
) -> Result<Option<Finding>> {
    let (repository, folder) = (context.repository(), context.repository().path_from_root(""));
    // What is merged was excused as a claim.
    let is_in_parts = runs.first().is_some_and(|it| folder_entered_by(&it.command, repository).is_some());
    if folder.is_empty() && !is_in_parts || !matches!(change.occasion, Occasion::Claim | Occasion::Simplification) {
        return Ok(None);
    }
    let changes = repository.changes(&change.base, &change.candidate).await?;
    let paths = changes.iter().flat_map(|it| it.renamed_from.iter().chain([&it.path]));
    let is_harmless = |path: &String| {
        let is_the_plans = change.plan.iter().any(|plan| plan.records.contains(path));
        is_the_plans || regex_is_match!(r"(?i)(\.(md|rst|adoc|lockb?|sum|gitignore)|-lock\.(json|yaml))$", path)
    };
    let new_tests = changes.iter().filter(|it| is_in_parts && it.is_new && is_source(&it.path) && is_test(&it.path));
    let outside = paths.filter(|it| !it.starts_with(&folder) && !is_harmless(it));
    let outside = BTreeSet::from_iter(outside.chain(new_tests.map(|it| &it.path)));
    if outside.is_empty() {
        return Ok(None);
    }
    let tested: Vec<_> =
        runs.iter().filter_map(|run| Some((folder_entered_by(&run.command, repository)?, run))).collect();
    let all = repository.paths(&change.base, &[]).await?;
    let packages: Vec<_> = all.iter().filter_map(|it| Package::of(it)).collect();
    let mut untested = Vec::new();
    for path in outside {
        let package = packages.iter().filter(|it| path.starts_with(it.folder)).max_by_key(|it| it.folder.len());
        let mut is_covered = false;
        for (top, run) in tested.iter().filter(|(top, _)| path.starts_with(top)) {
            is_covered |= match package {
                // A part's own gate is for all that is in it.
                Some(it) if path.starts_with(&folder) && !it.is_sealed => true,
                Some(it) => it.is_tested_from(top, run, &all) || it.has_no_test_script(change, context).await?,
                None => true,
            };
        }
        if !is_covered && !only_offers_more(path, &folder, change, context).await? {
            untested.push(path.as_str());
        }
    }
    let named = text::one_line(&untested.join(", "), 200);
    let place = if is_in_parts { "the project's parts" } else { &folder };
    let finding = Finding::suspect(format!("files outside {place} are changed, and no gate runs their tests: {named}"));
    Ok((!untested.is_empty()).then(|| finding.about(untested.join("\n")).detail(untested.join("\n"))))
}

struct Package<'a> {
    manifest: &'a str,
    folder: &'a str,
    /// Go and Cargo stop at its folder, unless they are told to go on.
    is_sealed: bool,
}

impl<'a> Package<'a> {
    fn of(manifest: &'a str) -> Option<Self> {
        let (_, folder, sealing) = regex_captures!(
            r"^((?:.*/)?)(?:(go\.mod|Cargo\.toml)|package\.json|pyproject\.toml|setup\.py)$",
            manifest
        )?;
        (!is_test(manifest)).then_some(Self { manifest, folder, is_sealed: !sealing.is_empty() })
    }

    /// Such a member leaves its tests to the top of its workspace, whose runner may name no files.
    async fn has_no_test_script(&self, change: &Change, context: &Context) -> Result<bool> {
        let text = context.repository().text(&change.base, self.manifest).await?.unwrap_or_default();
        Ok(self.manifest.ends_with(".json") && !text.contains("\"test"))
    }

    /// Whether a `run` in the folder `top` has run whatever tests it has among the repository's `paths`.
    fn is_tested_from(&self, top: &str, run: &GateRun, paths: &[String]) -> bool {
        let Some(way) = self.folder.strip_prefix(top).filter(|way| !way.is_empty()) else { return true };
        let has_tests = || paths.iter().any(|it| it.starts_with(self.folder) && is_source(it) && is_test(it));
        self.manifest.ends_with(".json") && regex_is_match!(r" --(workspaces|recursive)\b", &run.command)
            || self.manifest.ends_with("Cargo.toml") && run.command.contains("cargo test --workspace")
            || !self.is_sealed && (run.results.tests.keys().any(|test| test.contains(way)) || !has_tests())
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
