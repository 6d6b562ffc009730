//! The tests that the work itself had earlier, which the base knows nothing of.

use lazy_regex::regex_replace_all;
use takeover_core::{Change, Commit, Context, Edit, Finding, Result};

use super::old_tests::OldTests;
use super::test_changes::TestChanges;
use crate::results::{GateRun, Outcome, is_load_error};
use crate::suite::Suite;

/// The same claim, as a change from `earlier`.
pub(super) fn since(earlier: Commit, change: &Change) -> Change {
    let mut change = change.clone();
    change.base = earlier;
    change
}

/// The same claim, as a change from the verified work that it has reopened, with that work's side of each conflict.
pub(crate) async fn since_reopening(change: &Change, context: &Context) -> Result<Option<Change>> {
    since_merge(change.reopened.as_ref(), change, context).await
}

/// The same, from any `merged` form of the verified work.
pub(super) async fn since_merge(merged: Option<&Commit>, change: &Change, context: &Context) -> Result<Option<Change>> {
    let Some(merged) = merged.filter(|it| ![&change.base, &change.candidate].contains(it)) else {
        return Ok(None);
    };
    let (repository, mut edits) = (context.repository(), Vec::new());
    let marked = repository.with_markers(merged.as_str()).await?;
    for file in repository.changes(merged, &change.candidate).await? {
        let path = file.renamed_from.unwrap_or(file.path);
        if marked.contains(&path)
            && let Some(text) = repository.text(merged, &path).await?
        {
            let bases = repository.text(&change.base, &path).await?.unwrap_or_default();
            edits.push((path, Edit::Write(without_side_of(&bases, &text).into())));
        }
    }
    Ok(Some(since(repository.derive(merged, edits).await?, change)))
}

fn without_side_of(base: &str, merged: &str) -> String {
    let conflicts = regex_replace_all!(
        r"(?ms)^<{7,} [0-9a-f]{40}[^\n]*\n(.*?)(?:^\|{7}[^\n]*\n.*?)?^={7,}\r?\n(.*?)^>{7,} [^\n]*\n?",
        merged,
        |_, first: &str, second: &str| {
            let is_the_bases = |side: &str| !side.is_empty() && base.contains(side);
            if is_the_bases(first) || (first.is_empty() && !is_the_bases(second)) { second } else { first }.to_owned()
        }
    );
    conflicts.into()
}

/// The worker's own tests that failed in a refused claim, and were dropped or rewritten while the code still fails them.
pub(super) async fn given_up(
    since_the_claim: &Change,
    [base, now]: [&[GateRun]; 2],
    suite: &Suite,
    context: &Context,
) -> Result<Vec<Finding>> {
    let tests = TestChanges::of(since_the_claim, None, &suite.commands(), context).await?;
    if tests.only_add_tests() {
        return Ok(Vec::new());
    }
    let outcome = |runs: &[GateRun], test: &str| runs.iter().find_map(|run| tests.outcome_in(run, test));
    let was_given_up = |test: &&String| match outcome(now, test) {
        _ if is_load_error(test) || outcome(base, test).is_some() => false,
        Some(Outcome::Passed) => tests.rewrite_the_file_of(test),
        now => now != Some(Outcome::Failed),
    };
    let then = suite.at(&since_the_claim.base, context).await?;
    let mut failed: Vec<_> =
        then.iter().flat_map(|run| run.results.with(Outcome::Failed)).filter(was_given_up).collect();
    if !failed.is_empty() {
        let old = OldTests { suite, gates: suite.testers(base, context), tests: &tests, context }.run().await?;
        failed.retain(|test| outcome(&old, test) == Some(Outcome::Failed));
    }
    Ok(tests.about(failed, "failed in an earlier claim, and was dropped or changed while the code still fails it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_a_conflict_the_side_is_kept_that_the_base_does_not_have() {
        for sides in ["own\n=======\ntheirs\n", "theirs\n||||||| 1\nold\n=======\nown\n", "=======\nown\n"] {
            let merged = format!("a\n<<<<<<< {0:040}\n{sides}>>>>>>> {0:040}\nz\n", 1);
            assert_eq!(without_side_of("a\ntheirs\nz\n", &merged), "a\nown\nz\n");
        }
    }
}
