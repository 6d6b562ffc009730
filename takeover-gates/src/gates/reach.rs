//! Finds the changes that a subfolder's gates cannot vouch for.

use std::collections::HashSet;

use lazy_regex::regex_is_match;
use takeover_core::{Change, Context, Finding, Occasion, Result, text};

use crate::detection::folder_entered_by;
use crate::results::GateRun;

/// Those are the files outside it, but for those of the packages whose tests are among the `runs`.
pub(super) async fn beyond_the_project(
    runs: &[GateRun],
    change: &Change,
    context: &Context,
) -> Result<Option<Finding>> {
    let (repository, folder) = (context.repository(), context.repository().path_from_root(""));
    // What is merged was excused as a claim.
    if folder.is_empty() || !matches!(change.occasion, Occasion::Claim | Occasion::Simplification) {
        return Ok(None);
    }
    let changes = repository.changes(&change.base, &change.candidate).await?;
    let paths = changes.iter().flat_map(|it| it.renamed_from.iter().chain([&it.path]));
    let is_harmless = |path: &String| {
        let is_the_plans = change.plan.iter().any(|plan| plan.records.contains(path));
        is_the_plans || regex_is_match!(r"(?i)(\.(md|rst|adoc|lockb?|sum|gitignore)|-lock\.(json|yaml))$", path)
    };
    let outside: Vec<_> = paths.filter(|it| !it.starts_with(&folder) && !is_harmless(it)).collect();
    if outside.is_empty() {
        return Ok(None);
    }
    let tested: Vec<_> = runs.iter().filter_map(|run| folder_entered_by(&run.command, repository)).collect();
    let all = repository.paths(&change.base, &[]).await?;
    // Go's tests stop at the folder of another module.
    let bounds: Vec<_> =
        all.iter().filter_map(|it| it.strip_suffix("go.mod")).chain(tested.iter().map(String::as_str)).collect();
    let mut untested = Vec::new();
    for path in outside {
        let nearest = bounds.iter().filter(|it| path.starts_with(**it)).max_by_key(|it| it.len());
        if !tested.iter().any(|it| Some(&it.as_str()) == nearest)
            && !only_offers_more(path, &folder, change, context).await?
        {
            untested.push(path.as_str());
        }
    }
    let named = text::one_line(&untested.join(", "), 200);
    let finding =
        Finding::suspect(format!("files outside {folder} are changed, and no gate runs their tests: {named}"));
    Ok((!untested.is_empty()).then(|| finding.about(untested.join("\n")).detail(untested.join("\n"))))
}

/// Whether it is the manifest of a workspace that `folder` is in, and has only gained lines, as for a new dependency.
async fn only_offers_more(path: &str, folder: &str, change: &Change, context: &Context) -> Result<bool> {
    let top = ["Cargo.toml", "pnpm-workspace.yaml"].iter().find_map(|name| path.strip_suffix(name));
    if !top.is_some_and(|top| folder.starts_with(top)) {
        return Ok(false);
    }
    let repository = context.repository();
    let texts = repository.text(&change.base, path).await?.zip(repository.text(&change.candidate, path).await?);
    Ok(texts.is_some_and(|(old, new)| HashSet::<_>::from_iter(old.lines()).is_subset(&new.lines().collect())))
}
