//! Python's doctests lie in the source and the documents, so their old versions cannot be run on the new code.

use takeover_core::{Change, Context, Finding, Result, text};

use super::{Harness, is_manifest};

const LARGEST_FILE: usize = 1 << 20;

/// A finding for each example that now expects something else, or is gone from a base that `was_red`.
pub(super) async fn altered(
    change: &Change,
    gates: &[String],
    was_red: bool,
    context: &Context,
) -> Result<Vec<Finding>> {
    let repository = context.repository();
    let mut files = repository.changes(&change.base, &change.candidate).await?;
    files.retain(|file| [".py", ".md", ".rst", ".txt"].iter().any(|end| file.path.ends_with(end)));
    let (old, new): (Vec<_>, Vec<_>) =
        files.into_iter().map(|file| (file.renamed_from.unwrap_or(file.path.clone()), file.path)).unzip();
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
