//! What a run changed, file by file, with the verified part apart from the rest.

use lazy_regex::{regex, regex_is_match};
use serde::Serialize;
use takeover_core::text::{digest, plain};
use takeover_core::{Commit, Repository, Result, Secrets, State};

use super::history::{Cycle, Found};

const MOST_FILES: usize = 500;
const CARRIAGE_RETURN: &str = "␍";
/// Git is asked whether the findings of so many cycles still hold their lines.
const CYCLES_PLACED: usize = 20;

/// A range of a run's commits.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// The verifiers accepted it.
    pub verified: bool,
    /// As `BASE..HEAD`.
    pub range: String,
    /// The first 500 of its files.
    pub files: Vec<File>,
    count: usize,
    added: usize,
    removed: usize,
}

/// A file that was changed.
#[derive(Serialize)]
#[non_exhaustive]
pub struct File {
    /// From the repository's root.
    pub path: String,
    /// How many lines were added.
    pub added: usize,
    /// How many were removed.
    pub removed: usize,
    /// Such as that it is new, or is a link.
    pub(super) labels: Vec<&'static str>,
    /// It changes with the file's diff.
    pub(super) id: String,
    /// Those that still stand. One has no line if the file has changed since.
    pub(super) findings: Vec<Found>,
    #[serde(skip)]
    pub(super) diff: String,
}

pub(super) async fn of(state: &State, cycles: &[Cycle], repository: &Repository) -> Result<Vec<Changes>> {
    // A loop's base moves on with its branch, and may have left its last verified commit behind.
    let verified = match state.verified_work() {
        Some(work) if repository.merge_base(work, &state.base).await? == state.base => work,
        _ => &state.base,
    };
    let mut all = Vec::new();
    for (is_verified, from, to) in [(true, &state.base, verified), (false, verified, state.head())] {
        let mut files = files_in(&revealed(&repository.diff(from, to, &[]).await?, repository.host().secrets()));
        let (added, removed) = (files.iter().map(|it| it.added).sum(), files.iter().map(|it| it.removed).sum());
        let (range, count) = (format!("{}..{}", from.short(), to.short()), files.len());
        files.truncate(MOST_FILES);
        let standing: Vec<_> = match is_verified {
            true => cycles.iter().rev().filter(|cycle| cycle.accepted).collect(),
            false => cycles.last().filter(|cycle| !cycle.accepted).into_iter().collect(),
        };
        place(&standing, to, &mut files, repository).await;
        all.extend((count > 0).then_some(Changes { verified: is_verified, range, count, added, removed, files }));
    }
    Ok(all)
}

async fn place(cycles: &[&Cycle], head: &Commit, files: &mut [File], repository: &Repository) {
    let has_places = |cycle: &&&Cycle| cycle.findings.iter().any(|found| found.path.is_some());
    for cycle in cycles.iter().filter(has_places).take(CYCLES_PLACED).collect::<Vec<_>>() {
        let since = repository.changes(&cycle.commit, head).await.ok();
        for found in &cycle.findings {
            let Some(file) = files.iter_mut().find(|file| found.path.as_ref() == Some(&file.path)) else { continue };
            let is_as_it_was = since.as_ref().is_some_and(|all| all.iter().all(|change| change.path != file.path));
            if file.findings.iter().all(|later| later.title != found.title) {
                let mut found = found.clone();
                found.line = found.line.filter(|_| is_as_it_was);
                file.findings.push(found);
            }
        }
    }
}

/// With its secrets masked, and a sign in the place of each character that a reviewer would not see.
fn revealed(diff: &str, secrets: &Secrets) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && c != '\t') || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let sign = |c: char| if is_hidden(c) { format!("‹U+{:04X}›", u32::from(c)) } else { c.into() };
    let line = |line: &str| {
        let (text, end) = line.strip_suffix('\r').map_or((line, ""), |text| (text, CARRIAGE_RETURN));
        // Signs could break up a secret, which would then not be found.
        let is_revealed = text.contains(is_hidden) && secrets.mask(text) == plain(text);
        let text = if is_revealed { text.chars().map(sign).collect() } else { plain(text) };
        (text, end)
    };
    let (lines, ends): (Vec<_>, Vec<_>) = diff.split('\n').map(line).unzip();
    // A key of several lines is masked as one, and then the ends no longer match up.
    let masked = secrets.mask(&lines.join("\n"));
    match masked.split('\n').count() == ends.len() {
        true => masked.split('\n').zip(ends).map(|(line, end)| format!("{line}{end}")).collect::<Vec<_>>().join("\n"),
        false => masked,
    }
}

fn files_in(diff: &str) -> Vec<File> {
    let file = |section: &str| {
        let (header, hunks) = section.split_at(section.find("\n@@").map_or(section.len(), |at| at + 1));
        let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
        // A binary file, a rename or a change of mode has only its header to show.
        let said =
            header.lines().skip(1).filter(|line| regex_is_match!(r"^(rename from|old mode|new mode|Binary)", line));
        let is_all_crlf = hunks.lines().all(|line| line.starts_with(['@', '\\']) || line.ends_with(CARRIAGE_RETURN));
        let lines =
            hunks.lines().map(|line| line.strip_suffix(CARRIAGE_RETURN).filter(|_| is_all_crlf).unwrap_or(line));
        let labels = [
            ("new", regex_is_match!(r"(?m)^new file", header)),
            ("deleted", regex_is_match!(r"(?m)^deleted file", header)),
            ("symbolic link", regex_is_match!(r"(?m)^(new|deleted|index) .* 120000$", header)),
            ("submodule", regex_is_match!(r"(?m)^(new|deleted|index) .* 160000$", header)),
            ("executable", regex_is_match!(r"(?m)^new .* 100755$", header)),
            ("CRLF", is_all_crlf && !hunks.is_empty()),
        ];
        File {
            path: path_in(header),
            added: count('+'),
            removed: count('-'),
            labels: labels.into_iter().filter_map(|(label, holds)| holds.then_some(label)).collect(),
            id: digest(section),
            findings: Vec::new(),
            diff: said.chain(lines).collect::<Vec<_>>().join("\n"),
        }
    };
    format!("\n{diff}").split("\ndiff --git ").skip(1).map(file).collect()
}

/// Unless the file was renamed, the first line is `a/PATH b/PATH`, perhaps in quotes.
fn path_in(header: &str) -> String {
    let names = header.lines().next().unwrap_or_default();
    let second = names.get(names.len() / 2..).unwrap_or(names).trim_start().replacen("b/", "", 1);
    let path = header.lines().find_map(|line| line.strip_prefix("rename to ")).map_or(second, String::from);
    let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
    quoted.map(|path| regex!(r#"\\(["\\])"#).replace_all(path, "$1").into()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_is_split_by_file_whatever_its_lines_and_names_look_like() {
        let diff = "diff --git a/my b/x.md b/my b/x.md\n--- a/my b/x.md\n+++ b/my b/x.md\n@@ -1 +1,2 @@\n--- old\n\
                    +diff --git a/fake b/fake\n+++ new\ndiff --git a/old b/newer\nrename from old\nrename to newer";
        let seen: Vec<_> =
            files_in(diff).into_iter().map(|it| (it.path, it.added, it.removed, it.diff.lines().count())).collect();
        assert_eq!(seen, [("my b/x.md".into(), 2, 1, 4), ("newer".into(), 0, 0, 1)]);
    }

    #[test]
    fn what_a_reviewer_would_not_see_is_shown_and_no_secret_with_it() {
        let secrets = takeover_core::Host::with_env([("API_TOKEN", "hunter2-hunter2")]).secrets().clone();
        let diff = "diff --git \"a/q\\\"\" \"b/q\\\"\"\nnew file mode 120000\n@@ -0,0 +1 @@\n+a\u{202e}b\r\n+hunter2\x1b[0m-hunter2\n\
                    diff --git a/w b/w\n@@ -1 +1 @@\n-a\r\n+b\r\n";
        let seen: Vec<_> =
            files_in(&revealed(diff, &secrets)).into_iter().map(|it| (it.path, it.labels, it.diff)).collect();
        assert_eq!(
            seen[0],
            ("q\"".into(), vec!["new", "symbolic link"], "@@ -0,0 +1 @@\n+a‹U+202E›b␍\n+[masked]".into())
        );
        assert_eq!(seen[1], ("w".into(), vec!["CRLF"], "@@ -1 +1 @@\n-a\n+b".into()));
    }
}
