//! Issues as tasks: who may hand one over, and the questions that are asked on it.

use std::sync::Arc;

use lazy_regex::regex_captures;
use takeover_core::queue::{Issue, Task};
use takeover_core::text::{clipped, escaped, plain, without_mentions};
use takeover_core::{Error, Parked, Repository, Result, Run};

use crate::forge::{self, OpenIssue, Tracker};
use crate::pull_request::replies::{is_ours, marked};

const LONGEST_GOAL: usize = 60_000;

pub async fn tracker(repository: &Repository, branch: &str) -> Result<Arc<dyn Tracker>> {
    forge::of(repository, &repository.target("takeover/RUN", Some(branch.into())).await?)
}

/// `pattern`, with the issue as it is now for its goal. What a page does not show is left out.
pub fn task_for(issue: &OpenIssue, label: Option<&str>, pattern: &Task, tracker: &dyn Tracker) -> Task {
    let (mut task, text) = (pattern.clone(), forge::visible(&issue.text, tracker.hidden_elements()));
    task.charter.goal = clipped(plain(&format!("{}\n\n{text}", issue.title)).trim(), LONGEST_GOAL);
    task.charter.issue = Some(issue.number);
    task.issue = Some(Issue { url: issue.url.clone(), label: label.map(String::from) });
    task
}

/// Refuses a task whose issue has been closed, or has lost the label for which it was taken.
pub async fn check_still_wanted(task: &Task, repository: &Repository) -> Result<()> {
    let Some(number) = task.charter.issue else { return Ok(()) };
    let tracker = tracker(repository, &task.branch).await?;
    if tracker.issue(number).await?.is_none() {
        return Err(Error::usage(format!("its issue, {number}, has been closed"), "Reopen that, or remove the task."));
    }
    match task.issue.as_ref().and_then(|issue| issue.label.as_ref()) {
        Some(label) if !tracker.labelled(label).await?.iter().any(|it| it.number == number) => Err(Error::usage(
            format!("its issue, {number}, no longer has the label {label}"),
            "Put that back, or remove the task.",
        )),
        _ => Ok(()),
    }
}

/// Why a labelled issue may not be taken, if it may not.
pub async fn objection(issue: &OpenIssue, label: &str, tracker: &dyn Tracker) -> Result<Option<&'static str>> {
    let Some((labeller, at)) = tracker.labelling(issue, label).await? else {
        return Ok(Some("the forge does not say who labelled it"));
    };
    if !tracker.may_write(&issue.url, &labeller).await? {
        return Ok(Some("whoever labelled it may not write to the repository"));
    }

    let is_as_labelled =
        tracker.may_write(&issue.url, &issue.author).await? || tracker.unedited_since(issue).await? <= at;
    Ok((!is_as_labelled)
        .then_some("its author may not write to the repository, and it may have been edited since it was labelled"))
}

/// Asks the run's open questions on its issue, each once, and passes on writers' replies as answers.
pub async fn correspond(run: &Run, issue: &str, tracker: &dyn Tracker) -> Result<()> {
    let (control, secrets) = (run.control(), run.repository().host().secrets());
    let state = control.state().await?;
    if state.open_questions().next().is_none() {
        return Ok(());
    }
    let mut comments = Vec::new();
    for comment in tracker.comments(issue).await? {
        comments.extend(tracker.may_write(issue, &comment.author).await?.then_some(comment));
    }
    let mark = |parked: &Parked| marked(&format!("question-{}-{}", run.id(), parked.number), "");
    let asked_at = |parked: &Parked| comments.iter().position(|it| it.text.starts_with(mark(parked).trim()));
    let mut open: Vec<_> = state.open_questions().collect();
    for parked in open.iter().filter(|parked| asked_at(parked).is_none()) {
        let [question, advice] = [&parked.question.question, &parked.question.recommendation]
            .map(|it| without_mentions(&escaped(&secrets.mask(it))));
        let (mark, number) = (mark(parked), parked.number);
        let advice = if advice.trim().is_empty() { String::new() } else { format!("Recommended: {advice}\n\n") };
        let text = format!(
            "{mark}**Question {number}:** {question}\n\n{advice}Someone who may write here can answer in a comment that begins `{number}:`."
        );
        tracker.comment(issue, None, &text).await?;
    }
    for (at, reply) in comments.iter().enumerate().filter(|(_, it)| !is_ours(it)) {
        let whole = clipped(plain(&forge::visible(&reply.text, tracker.hidden_elements())).trim(), 8000);
        let (number, text) = regex_captures!(r"(?s)^(\d+):\s*(.+)", &whole)
            .map_or((None, whole.as_str()), |(_, number, text)| (number.parse().ok(), text));
        let is_used = number.is_none()
            && state
                .punchlist
                .iter()
                .any(|it| it.answer.as_deref() == Some(text) && asked_at(it).is_some_and(|asked| asked < at));
        let is_for = |it: &&Parked| {
            asked_at(it).is_some_and(|asked| asked < at) && number.is_none_or(|number: u32| number == it.number)
        };
        if let Some(place) = open.iter().position(is_for).filter(|_| !is_used && !text.is_empty()) {
            control.answer(open.remove(place).number, text).await?;
        }
    }
    Ok(())
}
