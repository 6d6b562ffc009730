//! Tasks for the queue: checking and adding them, and giving one its run.

use std::collections::HashSet;

use takeover_core::queue::{Phase, Queue, Task};
use takeover_core::{
    Assignment, Delivery, Engine, Error, Following, PreparedRun, PullState, Repository, Result, Run, RunKind, Standing,
};

use super::{Takeover, issues};
use crate::recipe::{Recipe, Resolved, Stored};

/// What became of the issues that were looked at.
#[derive(Default)]
#[non_exhaustive]
pub struct Intake {
    /// The tasks that they would be, which are not yet in the queue.
    pub tasks: Vec<Task>,
    /// The address of each that may not be taken, and why.
    pub refused: Vec<(String, &'static str)>,
}

impl Takeover {
    /// The user's queue.
    pub fn queue(&self) -> Queue {
        Queue::of(self.host.clone())
    }

    /// Checks a recipe as for a run, and makes it a task for the branch that is checked out. Nothing is written or spent.
    pub async fn task(&self, resolved: &mut Resolved, following: Option<Following>) -> Result<(Task, PreparedRun)> {
        let detached = || Error::usage("no branch is checked out", "Switch to the one that the task is for.");
        let branch = resolved.repository.current_branch().await?.ok_or_else(detached)?;
        self.settle_payer(resolved).await?;
        if following.is_some() {
            Self::check_forge(&resolved.repository, None).await?;
        }
        let (run, charter) = (self.prepare(None, resolved).await?, resolved.recipe.charter(&resolved.repository)?);
        let mut task = Task::new(&resolved.repository, branch, charter, run.settings().clone());
        (task.following, task.account) = (following, self.credentials(&resolved.recipe));
        Ok((task, run))
    }

    /// The id of the task with this name, for another to come after. One whose run was discarded is refused.
    pub async fn predecessor(&self, name: &str) -> Result<String> {
        let task = self.queue().get(name)?;
        if !task.phase.is_waiting() && task.run(&self.host).await?.state().await?.is_none() {
            let problem = format!("the run of {} was discarded, so it will never be merged", task.id);
            return Err(Error::usage(problem, "Leave it out of --after."));
        }
        Ok(task.id)
    }

    /// `pattern`, with the issue of this number for its goal. Naming it is the owner's word for it.
    pub async fn task_for_issue(&self, pattern: &Task, number: u64) -> Result<Task> {
        let tracker = issues::tracker(&self.repository(&pattern.folder).await?, &pattern.branch).await?;
        let issue = tracker
            .issue(number)
            .await?
            .ok_or_else(|| Error::usage(format!("there is no open issue {number}"), "Check the number."))?;
        let task = issues::task_for(&issue, None, pattern, &*tracker);
        let is_for_it = |it: &Task| it.issue.as_ref().is_some_and(|theirs| theirs.url == issue.url);
        match self.queue().all()?.iter().find(|it| is_for_it(it) && it.phase != Phase::Removed) {
            Some(earlier) => Err(Error::usage(
                format!("issue {number} is {} already", earlier.id),
                "To take it again, remove that from the queue.",
            )),
            None => Ok(task),
        }
    }

    /// The open issues with this label that have never been in the queue, each with `pattern` for its terms.
    pub async fn tasks_for_label(&self, pattern: &Task, label: &str) -> Result<Intake> {
        let tracker = issues::tracker(&self.repository(&pattern.folder).await?, &pattern.branch).await?;
        let known: HashSet<_> = self.queue().all()?.into_iter().filter_map(|task| Some(task.issue?.url)).collect();
        let mut intake = Intake::default();
        for issue in tracker.labelled(label).await?.iter().filter(|issue| !known.contains(&issue.url)) {
            match issues::objection(issue, label, &*tracker).await? {
                Some(why) => intake.refused.push((issue.url.clone(), why)),
                None => intake.tasks.push(issues::task_for(issue, Some(label), pattern, &*tracker)),
            }
        }
        Ok(intake)
    }

    /// Where a task is to start from, unless one that it comes after is not yet merged. What no waiting would mend is an error.
    pub(super) async fn starting_point(&self, task: &Task, repository: &Repository) -> Result<Option<String>> {
        let (mut start, mut merged_on_the_forge) = (format!("refs/heads/{}", task.branch), Vec::new());
        let reverted = |id: &str| {
            Error::usage(
                format!("it comes after {id}, whose work was reverted"),
                "Revert that revert and work the queue again, or add this again without --after.",
            )
        };
        for earlier in &task.after {
            let earlier = self.queue().get(earlier)?;
            let run = earlier.run(&self.host).await?;
            let Some(state) = run.state().await? else {
                let gone = Error::usage(
                    format!("it comes after {}, whose run was discarded", earlier.id),
                    "Add it again without --after.",
                );
                return if matches!(earlier.phase, Phase::Begun | Phase::Over) { Err(gone) } else { Ok(None) };
            };
            let pull = state.pull_request.as_ref().map(|pull| pull.state);
            if pull == Some(PullState::Closed) && !repository.has_work_of(&start, &state).await.unwrap_or_default() {
                return Err(Error::usage(
                    format!("it comes after {}, whose pull request was closed", earlier.id),
                    "Reopen that, or add this again without --after.",
                ));
            }
            let standing = if state.has_met_its_orders() { run.repository().standing(&state).await? } else { None };
            if standing == Some(Standing::Reverted) {
                return Err(reverted(&earlier.id));
            } else if !standing.is_some_and(Standing::is_kept) {
                return Ok(None);
            } else if earlier.repository != task.repository {
                continue;
            }
            // Work that is to be accepted here must build on the owner's own branch.
            let is_on_the_forge =
                task.following.is_some() && state.pull_request.as_ref().is_some_and(|it| it.has_delivered(&it.work));
            if !is_on_the_forge && !repository.has_work_of(&start, &state).await? {
                return Err(Error::usage(
                    format!("{} is merged, but your {} lacks its work", earlier.id, task.branch),
                    "Pull or merge it there, and work the queue again.",
                ));
            }
            merged_on_the_forge.extend(is_on_the_forge.then_some(state));
        }
        if !merged_on_the_forge.is_empty() {
            let target = repository.target("takeover/RUN", Some(task.branch.clone())).await?;
            let base = repository.heads(&target).await?.base;
            let base = base.ok_or_else(|| Error::could_not_run("its base is out of reach"))?;
            for state in merged_on_the_forge {
                if repository.is_undone(&state.tip, &state.base, &base).await? {
                    return Err(reverted(&state.run));
                }
            }
            start = base.to_string();
        }
        if let Err(Error::Usage { .. }) = repository.commit(&start).await {
            let remedy = format!("Bring that back, or remove the task: takeover queue remove {}", task.id);
            return Err(Error::usage(format!("its branch, {}, is gone", task.branch), remedy));
        }
        issues::check_still_wanted(task, repository).await?;
        Ok(Some(start))
    }

    /// An engine for a task's run, which begins now if it has not. `assignment` has the queue's part.
    pub(super) async fn take_up_task(&self, task: &Task, run: &Run, mut assignment: Assignment) -> Result<Engine> {
        let settings = run.state().await?.map_or(task.settings.clone(), |state| state.settings);
        let recipe = self.admit(Stored::of(&settings)?)?;
        if task.account != self.credentials(&Recipe::of(&task.settings)?) {
            return Err(Error::usage(
                "the queue has another login, or another value for a secret that the task passes on, than the task was added with",
                "Work it from a shell that has those, or add it again. With --detach, they are the scheduler's.",
            ));
        }
        (assignment.kind, assignment.began_on, assignment.settings) =
            (RunKind::Own, Some(task.branch.clone()), settings);
        let host = task.search_path.iter().fold(self.host.clone(), |host, path| host.with_var("PATH", path));
        let engine = self.builder(&task.folder, &recipe)?.host(host).take_up(assignment).await?;
        let state = engine.state();
        if let Some(following) = task.following.filter(|_| state.following.is_none() && state.pull_request.is_none()) {
            engine.control().report(Delivery::Wanted(following)).await?;
        }
        Ok(engine)
    }
}
