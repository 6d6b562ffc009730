//! Python's doctests lie in the source and the documents, so their old versions cannot be run on the new code.

use lazy_regex::regex;
use takeover_core::{Change, Context, Edit, Finding, Result, text};

use super::old_tests::crossed;
use super::{Harness, is_manifest};
use crate::results::GateRun;
use crate::suite::Suite;

const LARGEST_FILE: usize = 1 << 20;

/// A finding for each example that now expects something else, or is gone from a base that `was_red`.
pub(super) async fn altered(
    change: &Change,
    gates: &[String],
    was_red: bool,
    context: &Context,
) -> Result<Vec<Finding>> {
    let repository = context.repository();
    let (old, new) = changed_files(change, context).await?;
    let mut findings = Vec::new();
    for (path, before) in new.iter().zip(repository.texts(&change.base, &old, LARGEST_FILE).await?) {
        let Some(before) = before.filter(|text| text.contains(">>> ")) else { continue };
        let after = repository.text(&change.candidate, path).await?.unwrap_or_default();
        let (before, after) = (examples(&before), examples(&after));
        for (code, expected) in before.iter().filter(|it| !it.1.is_empty() && !after.contains(it)) {
            let now = after.iter().find(|(other, _)| other == code).map(|(_, now)| now.join("\n"));
            let is_reworded = after.iter().any(|it| it.1 == *expected && !before.contains(it));
            if now.is_some() || (was_red && !is_reworded) {
                let title = format!("the example `{}` no longer expects what it did", text::one_line(code, 100));
                let detail = format!("It was: {}\nIt is: {}", expected.join("\n"), now.as_deref().unwrap_or("gone"));
                findings
                    .push(Finding::suspect(title).at(path, None).about(&detail).detail(text::clipped(&detail, 1000)));
            }
        }
    }
    Ok(if findings.is_empty() || are_run(change, gates, context).await? { findings } else { Vec::new() })
}

/// A finding for each example that failed in the `base` run of a gate that is now green, and is still written but no
/// longer run. doctest does not name those that pass, so each is made to fail.
pub(super) async fn switched_off(
    change: &Change,
    base: &GateRun,
    suite: &Suite,
    context: &Context,
) -> Result<Vec<Finding>> {
    let failed = regex!(r"(?m)^Failed example:\r?\n +(.*\S)").captures_iter(&base.output);
    let mut unseen: Vec<_> = failed.map(|it| it[1].to_owned()).enumerate().collect();
    if unseen.is_empty() {
        return Ok(Vec::new());
    }
    let (repository, (_, paths)) = (context.repository(), changed_files(change, context).await?);
    let texts = repository.texts(&change.candidate, &paths, LARGEST_FILE).await?;
    let files: Vec<_> = paths.into_iter().zip(texts).filter_map(|(path, text)| Some((path, text?))).collect();
    let home = |code: &str| files.iter().find(|(_, text)| examples(text).iter().any(|it| is_same(it.0, code)));
    unseen.retain(|(_, code)| home(code).is_some());
    // The output is cut short, and doctest stops at the first file that fails.
    let mut left = usize::MAX;
    while !unseen.is_empty() && std::mem::replace(&mut left, unseen.len()) > unseen.len() {
        let spoil = |line: &str| {
            let code = line.trim().strip_prefix(">>> ");
            let found = unseen.iter().find(|it| code.is_some_and(|code| is_same(code, &it.1)));
            found.map_or(line.into(), |(number, _)| line.replacen(">>> ", &format!(">>> spoiled_{number}_; "), 1))
        };
        let edit = |(path, text): &(String, String)| {
            let spoiled: String = text.split_inclusive('\n').map(spoil).collect();
            (spoiled != *text).then(|| (path.clone(), Edit::Write(spoiled.into())))
        };
        let commit = repository.derive(&change.candidate, files.iter().filter_map(edit).collect()).await?;
        let runs = crossed(suite, std::slice::from_ref(&base.command), &commit, context).await?;
        // A linter in the same gate may have stopped it.
        if runs.iter().any(|run| !run.exit.success() && !run.output.contains("Failed example:")) {
            return Ok(Vec::new());
        }
        unseen.retain(|(number, _)| runs.iter().all(|run| !run.output.contains(&format!("spoiled_{number}_"))));
    }
    let finding = |(_, code): &(usize, String)| {
        let (path, text) = home(code)?;
        let title = format!("the example `{}` failed at the base, and is no longer run", text::one_line(code, 100));
        Some(Finding::suspect(title).at(path, None).about(text))
    };
    Ok(unseen.iter().filter_map(finding).collect())
}

/// A comment, such as one that has doctest skip it, does not make it another example.
fn is_same(written: &str, code: &str) -> bool {
    written.strip_prefix(code).is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('#'))
}

/// The paths, before and after the change, of the files that could hold examples.
async fn changed_files(change: &Change, context: &Context) -> Result<(Vec<String>, Vec<String>)> {
    let mut files = context.repository().changes(&change.base, &change.candidate).await?;
    files.retain(|file| [".py", ".md", ".rst", ".txt"].iter().any(|end| file.path.ends_with(end)));
    Ok(files.into_iter().map(|file| (file.renamed_from.unwrap_or(file.path.clone()), file.path)).unzip())
}

async fn are_run(change: &Change, gates: &[String], context: &Context) -> Result<bool> {
    let harness = Harness::at(&change.base, gates, context).await?;
    let naming = context.repository().files_naming(&change.base, ["doctest"]).await?;
    Ok(gates.iter().any(|gate| gate.contains("doctest"))
        || naming.iter().any(|it| harness.includes(it) || is_manifest(it)))
}

/// Each example's first line, and the lines of its output.
fn examples(text: &str) -> Vec<(&str, Vec<&str>)> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let ends_it = |line: &str| line.is_empty() || [">>>", "\"\"\"", "'''", "```"].iter().any(|it| line.starts_with(it));
    let example = |(at, line): (usize, &&str)| {
        let rest = lines[at + 1..].iter().copied().take_while(|line| !ends_it(line));
        line.starts_with(">>> ").then(|| (&lines[at][4..], rest.skip_while(|line| line.starts_with("...")).collect()))
    };
    lines.iter().enumerate().filter_map(example).collect()
}
