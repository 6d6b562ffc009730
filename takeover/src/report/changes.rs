//! What a run changed, file by file, with the verified part apart from the rest.

use serde::Serialize;
use takeover_core::text::digest;
use takeover_core::{Commit, Repository, Result, State};

use super::history::{Cycle, Found};

const MOST_FILES: usize = 500;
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
        let mut files = files_in(&repository.host().secrets().mask(&repository.diff(from, to, &[]).await?));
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

fn files_in(diff: &str) -> Vec<File> {
    let file = |section: &str| {
        let (header, hunks) = section.split_at(section.find("\n@@").map_or(section.len(), |at| at + 1));
        let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
        // A binary file, a rename or a change of mode has only its header to show.
        let said = header.lines().skip(1).filter(|line| !line.starts_with("index "));
        let said =
            said.filter(|line| hunks.is_empty() || line.starts_with("rename from") || line.starts_with("new mode"));
        let diff = said.chain(hunks.lines()).collect::<Vec<_>>().join("\n");
        File {
            path: path_in(header),
            added: count('+'),
            removed: count('-'),
            id: digest(section),
            findings: Vec::new(),
            diff,
        }
    };
    format!("\n{diff}").split("\ndiff --git ").skip(1).map(file).collect()
}

/// Unless the file was renamed, the first line is `a/PATH b/PATH`, perhaps in quotes.
fn path_in(header: &str) -> String {
    let names = header.lines().next().unwrap_or_default();
    let second = names.get(names.len() / 2..).unwrap_or(names).trim_start().replacen("b/", "", 1);
    header.lines().find_map(|line| line.strip_prefix("rename to ")).map_or(second, String::from)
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
        assert_eq!(seen, [("my b/x.md".into(), 2, 1, 4), ("newer".into(), 0, 0, 2)]);
    }
}
