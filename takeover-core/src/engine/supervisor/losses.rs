//! What goes wrong between the work and other commits with no test to tell of it: a side is lost, or a dropped one stays.

use std::collections::BTreeSet;

use crate::base::{Result, text};
use crate::model::{Commit, Finding, Revised, Revision, State, Task, Weight};
use crate::system::{Edit, Entry, Repository, TreeId, carried_over, dropped, restored, telling_lines};

const TAKEN_BACK: &str = "the work takes back what other people's commits had changed";

/// The conflicts that `tree` has not settled.
pub(super) async fn open_conflicts(task: &Task, tree: &TreeId, repository: &Repository) -> Result<Vec<Finding>> {
    if task.merges.iter().all(|it| it.conflicts.is_empty()) {
        return Ok(Vec::new());
    }
    let merged = task.conflicted.as_str();
    let (changed, had_markers) =
        (differing(merged, &tree.0, repository).await?, repository.with_markers(merged).await?);
    let marked = repository.with_markers(&tree.0).await?.into_iter();
    let marked = marked.filter(|path| task.was_contested(path) || !had_markers.contains(path));
    let mut findings: Vec<_> =
        marked.map(|path| Finding::blocking("a conflict is not resolved").at(path, None)).collect();
    for path in task.conflicts.iter().filter(|path| !changed.contains(*path) && !had_markers.contains(*path)) {
        if repository.entry(merged, path).await?.is_some() {
            let finding = Finding::suspect("a conflict that has no markers was left with one side's version");
            findings.push(finding.at(path, None).detail(
                "Both sides changed, moved or deleted it, and git could not join them. The parents of the latest merge \
                 commit have the two versions. Keeping this one loses what the other side did.",
            ));
        }
    }
    Ok(findings)
}

/// The files in which a claim takes back all that a merged base, or a push to its pull request, had changed.
pub(super) async fn undone_merge(state: &State, task: &Task, repository: &Repository) -> Result<Option<Finding>> {
    let between = async |one: &Commit, other: &Commit| differing(one.as_str(), other.as_str(), repository).await;
    let (Some(merged), Some(before)) = (&task.merge, &state.verified_commit) else { return Ok(None) };
    let mut undone = &between(before, merged).await? - &between(before, &task.head).await?;
    if !undone.is_empty() {
        let mut theirs =
            between(repository.in_common(before, &task.base).await?.as_ref().unwrap_or(before), &task.base).await?;
        // Of a push, one file may be the very break that the worker is there to mend, like those that lost the work.
        if undone.len() > 1 && state.revision_in_hand().is_some_and(|revision| revision.theirs.is_some()) {
            theirs.extend(between(&task.base, merged).await?);
        }
        undone = &(&undone & &theirs) - &repository.with_markers(merged.as_str()).await?;
    }
    Ok(listing(TAKEN_BACK, &undone))
}

/// What a loop's worker has lost by moving its branch back: the owner's commits, and the earlier fires. A fire may well
/// undo either by editing, as when it removes a job from a backlog.
pub(super) async fn undone_by_rewinding(state: &State, task: &Task, repository: &Repository) -> Result<Vec<Finding>> {
    let between = async |one: &Commit, other: &Commit| differing(one.as_str(), other.as_str(), repository).await;
    let (edited, delivered) = (between(&task.base, &task.head).await?, between(&state.base, &task.head).await?);
    let (mut owners, mut fires) = (BTreeSet::new(), between(&state.base, &task.base).await?);
    let mut later = BTreeSet::new();
    for it in task.merges.iter().rev() {
        let (theirs, conflicts) = (between(&it.own, &it.merged).await?, it.conflicts.iter().cloned().collect());
        let back = &(&theirs - &between(&it.own, &task.head).await?) & &edited;
        owners.extend(&(&back - &conflicts) - &later);
        // After a conflict, the accepted work is no longer in the task's base.
        if !conflicts.is_empty() {
            fires.extend(&(&between(&state.base, &it.merged).await? - &conflicts) - &later);
        }
        later.extend(theirs);
    }
    let fires = listing("the work takes back what earlier fires had changed", &(&fires - &delivered));
    Ok(listing(TAKEN_BACK, &owners).into_iter().chain(fires).collect())
}

/// The lines that others pushed to the pull request, or had on their side of a conflict, and that a claim has lost; and
/// those that they removed, and that it has brought back.
pub(super) async fn others_lines(state: &State, task: &Task, repository: &Repository) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for it in task.merges.iter().filter(|it| !it.conflicts.is_empty()) {
        findings.extend(lost_in([&it.own, &it.merged, &it.merged], &it.conflicts, state, task, repository).await?);
    }
    for ((before, after), start) in state.others_pushes().into_iter().zip(task.merge.iter().cycle()) {
        let paths = Vec::from_iter(differing(before.as_str(), after.as_str(), repository).await?);
        let more = lost_in([before, after, start], &paths, state, task, repository).await?;
        findings.extend(Vec::from_iter(more.into_iter().filter(|it| !findings.contains(it))));
    }
    Ok(findings)
}

/// The same for one merge, from `before` to `after`, and for what the worker has done since `start`.
async fn lost_in(
    [before, after, start]: [&Commit; 3],
    paths: &[String],
    state: &State,
    task: &Task,
    repository: &Repository,
) -> Result<Vec<Finding>> {
    let (changed, mut findings) = (differing(start.as_str(), task.head.as_str(), repository).await?, Vec::new());
    for path in paths.iter().filter(|path| changed.contains(*path)) {
        let versions = versions_of(path, [before, after, start, &task.head], repository).await?;
        let mut lost = Vec::from_iter(dropped(versions.each_ref().map(Vec::as_slice)));
        // A loop may since have followed their own removal of a line.
        if task.merge.is_none() {
            let [theirs] = versions_of(path, [&state.base], repository).await?;
            let theirs = telling_lines(&theirs);
            lost.retain(|line| theirs.contains(line));
        }
        for other in changed.iter().filter(|other| *other != path) {
            if !lost.is_empty() {
                let [was, now] = versions_of(other, [start, &task.head], repository).await?;
                let moved_in = &telling_lines(&now) - &telling_lines(&was);
                lost.retain(|line| !moved_in.contains(line));
            }
        }
        // Lines that were rewritten, or that gave way in the merge which brought them, are the judge's to weigh.
        let written = (&telling_lines(&versions[3]) - &telling_lines(&versions[2])).len();
        let is_that_merge = after == start
            && (task.was_contested(path) || state.revision_in_hand().is_some_and(Revision::is_only_a_merge));
        let is_weighed = is_that_merge && (state.has_a_judge() || !task.was_contested(path));
        let weight = if !is_weighed && written < lost.len() { Weight::Suspect } else { Weight::Note };
        let back = Vec::from_iter(restored(versions.each_ref().map(Vec::as_slice)).filter(|_| !is_that_merge));
        for (weight, what, lines) in [(weight, "wrote are gone", lost), (Weight::Suspect, "removed are back", back)] {
            let lines = String::from_utf8_lossy(&lines.join(&b'\n')).into_owned();
            let finding = Finding::new(weight, format!("lines that other people {what}"));
            let finding = finding.at(path, None).about(&lines).detail(text::clipped(&lines, 2000));
            findings.extend((!lines.is_empty()).then_some(finding));
        }
    }
    Ok(findings)
}

/// If a push is being taken in, the work as a worker last left it, on the present base. One push may weaken a test, and
/// the next break what it held. The search ends at a push whose losses the owner has agreed to.
pub(super) async fn before_the_push(state: &State, repository: &Repository) -> Result<Option<Commit>> {
    let is_agreed = |head: &Commit| state.handled.iter().any(|key| Revised::is_a_wiping_by(key, head));
    if state.revision_in_hand().is_none_or(|it| it.theirs.is_none()) {
        return Ok(None);
    }
    let mut first = None::<&Revised>;
    for it in state.revisions.iter().rev() {
        let Some(merged) = &it.revision.merged else { break };
        if first.is_some_and(|later| later.reopened != merged.head)
            || it.revision.theirs.as_ref().is_some_and(is_agreed)
        {
            break;
        }
        first = Some(it);
    }
    Ok(match first {
        Some(Revised { base, reopened, .. }) if *base != state.base => {
            Some(repository.transplant(base, reopened, &state.base, "takeover: the work before a push").await?.commit)
        }
        first => first.map(|it| it.reopened.clone()),
    })
}

/// The files of a plan's accepted items, if a claim has nothing of those items left, as after a reset to the run's base.
pub(super) async fn undone_items(state: &State, task: &Task, repository: &Repository) -> Result<Option<Finding>> {
    let Some(plan) = state.plan_in_hand().filter(|_| state.verified_commit.is_some()) else { return Ok(None) };
    let (start, records) = (state.base.as_str(), plan.records());
    let mut undone = &differing(start, task.base.as_str(), repository).await?
        - &differing(start, task.head.as_str(), repository).await?;
    for moved in repository.changes(&task.base, &task.head).await?.iter().filter_map(|it| it.renamed_from.as_ref()) {
        undone.remove(moved);
    }
    if undone.is_empty() {
        return Ok(None);
    }
    let unmarked = records.into_iter().map(|path| (path, Edit::AsIn(state.base.clone())));
    let items = repository.derive(&task.base, unmarked.collect()).await?;
    let is_undone = repository.lacks_change(&state.base, &items, &task.head).await?;
    Ok(listing("nothing is left of the items that were done before", &undone).filter(|_| is_undone))
}

/// The files in which the work has lines of commits that it no longer builds on, as from a conflict with them. The owner
/// has dropped those commits or kept them back, and may not want them published.
pub(super) async fn remnants(state: &State, task: &Task, repository: &Repository) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (former, work) in state.former_bases() {
        let Some(shared) = &repository.in_common(former, &task.base).await? else { continue };
        let mut paths = differing(shared.as_str(), former.as_str(), repository).await?;
        if !paths.is_empty() {
            paths = &paths & &differing(task.base.as_str(), task.head.as_str(), repository).await?;
        }
        for path in paths.iter().filter(|path| state.charter.plan.iter().all(|plan| !plan.records().contains(path))) {
            let versions = versions_of(path, [shared, former, work, &task.base, &task.head], repository).await?;
            let lines = Vec::from_iter(carried_over(versions.each_ref().map(Vec::as_slice))).join(&b'\n');
            let finding = Finding::suspect("the work has lines of the owner's commits that it no longer builds on");
            let finding = finding.at(path, None).about(&lines).detail(String::from_utf8_lossy(&lines));
            findings.extend((!lines.is_empty()).then_some(Finding { is_the_owners: true, ..finding }));
        }
    }
    Ok(findings)
}

/// One that is missing is empty.
async fn versions_of<const N: usize>(
    path: &str,
    commits: [&Commit; N],
    repository: &Repository,
) -> Result<[Vec<u8>; N]> {
    let mut versions = [const { Vec::new() }; N];
    for (version, commit) in versions.iter_mut().zip(commits) {
        *version = repository.file(commit, path).await?.unwrap_or_default();
    }
    Ok(versions)
}

async fn differing(one: &str, other: &str, repository: &Repository) -> Result<BTreeSet<String>> {
    Ok(repository.differences(one, other).await?.iter().map(Entry::name).collect())
}

fn listing(title: &str, paths: &BTreeSet<String>) -> Option<Finding> {
    let names: String = paths.iter().map(|path| format!("{path}\n")).collect();
    Some(Finding::suspect(title).at(paths.first()?, None).about(&names).detail(text::clipped(&names, 2000)))
}
