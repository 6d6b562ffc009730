//! What people may do to a pull request or its base that no worker should be left to mend.

use takeover_core::text::one_line;
use takeover_core::{Clash, Commit, Landing, PullRequest, PullState, Question, Result, Wiped};

/// A question that holds up a pull request.
pub struct Upset {
    pub question: Question,
    /// Is recorded with it, so that the same matter is not raised again.
    pub key: Option<String>,
}

impl Upset {
    pub fn once(question: Question, key: String) -> Self {
        Self { question, key: Some(key) }
    }
}

impl From<Question> for Upset {
    fn from(question: Question) -> Self {
        Self { question, key: None }
    }
}

pub fn retargeted(now: &str, meant: &str) -> Question {
    Question::new(
        format!(
            "The pull request now goes to {}, but the work was made for {meant}. What should be done?",
            one_line(now, 100)
        ),
        "Change its base back and resume, or see it through by hand.",
    )
}

pub fn absent(check: &str) -> Question {
    Question::new(
        format!("The check \"{check}\" failed earlier, and has not reported since. Is it gone?"),
        "If it was renamed or removed, resume, and it is waited for no longer. If not, have it report first.",
    )
}

pub fn withdrawn(issue: u64) -> Question {
    Question::new(
        format!("Issue {issue} has been closed, so the pull request is not merged. Is the work still wanted?"),
        "If it is, reopen the issue and resume, or merge by hand. If not, close the pull request.",
    )
}

/// For one that is over, and has not brought all of the work to `base`.
pub fn of_ending(pull: &PullRequest, base: &str) -> Question {
    match pull.state {
        PullState::Merged if pull.lacks_work => Question::new(
            format!(
                "The pull request was merged, but into another branch than {base}, or with the work taken out or broken. Is the work still wanted?"
            ),
            "If it went to another branch, `takeover accept --pr` offers it anew. Otherwise pull, and then `takeover accept` merges what your branch lacks, or says how to have it mended.",
        ),
        PullState::Merged => Question::new(
            "The pull request was merged before its last revision was pushed. Is that still wanted?",
            "If it is, `takeover accept --pr` offers it in a new one.",
        ),
        _ => Question::new(
            "The pull request was closed, or its branch deleted. What should become of the work?",
            "Reopen it and resume, or run `takeover discard`.",
        ),
    }
}

pub fn wiped(wiped: &Wiped, pull: &PullRequest) -> Question {
    Question::new(
        format!("Others have pushed, and nothing is left in the pull request of \"{}\". Is that meant?", wiped.task),
        format!(
            "If it is, resume. If not, answer that it is to be done again, or put it back on the branch from {}.",
            pull.commit.short()
        ),
    )
}

/// Whether merging `head` would deliver none of the work, or more than the work.
pub async fn of_history(landing: &Landing, pull: &PullRequest, head: &Commit, base: &Commit) -> Result<Option<Upset>> {
    let (repository, state, key) = (landing.run().repository(), landing.state(), format!("emptied-{head}"));
    // The answer goes to a worker, whose claim is then held to the whole task.
    let is_being_taken_in = state.revisions.last().is_some_and(|it| it.revision.theirs.as_ref() == Some(head));
    let is_answered = state.handled.contains(&key) && (state.has_unheard_word() || is_being_taken_in);
    if *head != pull.commit && !is_answered && repository.is_undone(&pull.work, &state.base, head).await? {
        let question = Question::new(
            "Others have pushed to the pull request, and nothing of the work is left in it. What should be done?",
            "If it was only moved, or is to be done again, answer so and resume. Or put it back on its branch and resume, or run `takeover discard`.",
        );
        return Ok(Some(Upset::once(question, key)));
    }
    let built_on = repository.merge_base(head, &state.base).await?;
    let question = format!(
        "The base was rewritten, and merging the pull request would bring back {}. What should be done?",
        built_on.short()
    );
    let question = Question::new(question, "Rebase its branch on the new base, and resume.");
    Ok((!repository.is_ancestor(built_on.as_str(), base.as_str()).await?).then(|| question.into()))
}

/// Whether the clash comes of commits that `base` lacks. To mend it, a worker would publish what they hold.
pub async fn of_clash(landing: &Landing, base: &Commit, clash: &Clash) -> Result<Option<Question>> {
    let (repository, start) = (landing.run().repository(), &landing.state().base);
    let unpublished = repository.changes(&repository.merge_base(start, base).await?, start).await?;
    let is_a_cause = |path: &String| !matches!(clash, Clash::Conflict(paths) if !paths.contains(path));
    Ok(unpublished.iter().flat_map(|it| it.renamed_from.iter().chain([&it.path])).any(is_a_cause).then(|| {
        Question::new(
            format!("The work builds on commits that the remote lacks, and does not go with what it has: {clash}. What should be done?"),
            "Push those commits and resume. To do without them, fetch, and run `takeover revise --merge-in` with the remote's branch.",
        )
    }))
}
