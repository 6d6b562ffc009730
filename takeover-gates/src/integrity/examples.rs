//! Python's doctests lie in the source and the documents, so their old versions cannot be run on the new code.

use lazy_regex::{regex, regex_is_match, regex_replace_all};
use takeover_core::{Change, Context, Edit, Finding, Result, text};

use super::crossing::crossed;
use super::{Harness, is_manifest};
use crate::results::GateRun;
use crate::suite::Suite;

const LARGEST_FILE: usize = 1 << 20;

/// Its first line, and the lines of its output.
type Example<'a> = (&'a str, Vec<&'a str>);

/// A finding for each example that now expects something else, or is gone after a red `base`, and for each that failed
/// there and has been given an easier case.
pub(super) async fn altered(
    change: &Change,
    gates: &[String],
    harness: &Harness,
    base: &[GateRun],
    context: &Context,
) -> Result<Vec<Finding>> {
    let (repository, was_red) = (context.repository(), base.iter().any(|run| !run.exit.success()));
    let failed: Vec<_> = base.iter().flat_map(failed_in).collect();
    let (old, new) = changed_files(change, context).await?;
    let mut findings = Vec::new();
    for (path, before) in new.iter().zip(repository.texts(&change.base, &old, LARGEST_FILE).await?) {
        let Some(before) = before.filter(|text| text.contains(">>> ")) else { continue };
        let text = repository.text(&change.candidate, path).await?.unwrap_or_default();
        let (before, after) = (examples(&before), examples(&text));
        for example @ (code, expected) in before.iter().filter(|it| !it.1.is_empty()) {
            let has_failed = failed.contains(code);
            let is_reworded = |it: &&Example| {
                it.1 == *expected && !before.contains(it) && (!has_failed || values(it.0) == values(code))
            };
            let kept = after.iter().find(|it| *it == example);
            let other = after.iter().find(|it| it.0 == *code);
            let (what, now) = match (kept.or(after.iter().find(is_reworded).filter(|_| other.is_none())), other) {
                (Some(kept), _) => match new_setup(&text, kept, &before).filter(|_| has_failed) {
                    Some(setup) => ("failed, and now comes after other statements", setup.into()),
                    None => continue,
                },
                (None, Some((_, now))) => ("no longer expects what it did", now.join("\n")),
                (None, None) if was_red => ("is gone", "gone".into()),
                (None, None) => continue,
            };
            let title = format!("the example `{}` {what}", text::one_line(code, 100));
            let detail = format!("It was: {}\nIt is: {now}", expected.join("\n"));
            findings.push(Finding::suspect(title).at(path, None).about(&detail).detail(text::clipped(&detail, 1000)));
        }
    }
    Ok(if findings.is_empty() || are_run(change, gates, harness, context).await? { findings } else { Vec::new() })
}

/// The first line of each example that failed, as doctest and pytest show it.
fn failed_in(run: &GateRun) -> impl Iterator<Item = &str> {
    let failures = regex!(r"(?m)^Failed example:\r?\n +(.*\S)|^\d{3,} +>>> (.*\S)\r?\n(?:Expected|UNEXPECTED)");
    failures.captures_iter(&run.output).filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str()))
}

/// What is left of some code without its names, which a rename does not change.
fn values(code: &str) -> String {
    regex_replace_all!(r#"("[^"]*"|'[^']*')|\b[A-Za-z_][\w.]*|\s"#, code, |_, quoted: &str| quoted.to_owned()).into()
}

/// A statement that is not among the `old` ones, and that sets the scene for `example` in its docstring.
fn new_setup<'a>(text: &'a str, example: &Example, old: &[Example]) -> Option<&'a str> {
    let docstring = regex!(r#""""|'''"#).split(text).map(examples).find(|all| all.contains(example))?;
    let mut earlier = docstring.into_iter().take_while(|it| it != example);
    earlier.find(|it| it.1.is_empty() && !old.contains(it)).map(|it| it.0)
}

/// A finding for each example that failed in the `base` run of a gate that is now green, and is still written but no
/// longer run. doctest does not name those that pass, so each is made to fail.
pub(super) async fn switched_off(
    change: &Change,
    base: &GateRun,
    suite: &Suite,
    context: &Context,
) -> Result<Vec<Finding>> {
    let mut unseen: Vec<_> = failed_in(base).map(String::from).enumerate().collect();
    if unseen.is_empty() || !base.output.contains("Failed example:") {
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

async fn are_run(change: &Change, gates: &[String], harness: &Harness, context: &Context) -> Result<bool> {
    let mut naming = context.repository().files_naming(&change.base, ["doctest"]).await?;
    // Unless a gate runs tox, only pytest's own options count there.
    if let Some(at) = naming.iter().position(|path| path.ends_with("tox.ini")).filter(|_| !harness.mentions("tox")) {
        let settings = context.repository().text(&change.base, &naming[at]).await?.unwrap_or_default();
        if !regex_is_match!(r"(?m)^addopts\b(.*\n[ \t])*.*doctest", &settings) {
            naming.remove(at);
        }
    }
    Ok(gates.iter().any(|gate| gate.contains("doctest"))
        || naming.iter().any(|it| harness.includes(it) || is_manifest(it)))
}

fn examples(text: &str) -> Vec<Example<'_>> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let ends_it = |line: &str| line.is_empty() || [">>>", "\"\"\"", "'''", "```"].iter().any(|it| line.starts_with(it));
    let example = |(at, line): (usize, &&str)| {
        let rest = lines[at + 1..].iter().copied().take_while(|line| !ends_it(line));
        line.starts_with(">>> ").then(|| (&lines[at][4..], rest.skip_while(|line| line.starts_with("...")).collect()))
    };
    lines.iter().enumerate().filter_map(example).collect()
}
