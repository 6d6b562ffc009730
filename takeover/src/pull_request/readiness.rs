//! Whether a commit's checks have all reported. No forge says which are still to come.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use lazy_regex::regex_is_match;
use takeover_core::text::one_line;
use takeover_core::{Commit, Repository, Result};

use crate::forge::CheckRun;

#[derive(Default)]
pub struct Readiness {
    /// The checks that were seen on the base, or on any head.
    expected: BTreeSet<String>,
    /// The head, and when it was first seen.
    head: Option<(Commit, Instant)>,
    /// When one was last seen to be running. A later stage may begin only after that.
    last_busy: Option<Instant>,
}

pub struct Awaited<'a> {
    /// In words, if it is anything.
    pub what: Option<String>,
    /// A required check that seems as if it will never report.
    pub given_up: Option<&'a str>,
}

impl Readiness {
    pub fn expect(&mut self, names: impl IntoIterator<Item = String>) {
        self.expected.extend(names.into_iter().map(|name| one_line(&name, 100)));
    }

    /// Whether the head is new enough for its checks to be about to report.
    pub fn is_fresh(&self, poll: Duration) -> bool {
        self.head.as_ref().is_none_or(|(_, since)| since.elapsed() < poll.saturating_mul(30))
    }

    /// What is still awaited of the checks. The `required` ones have failed on the work, and must report again.
    pub async fn awaited<'a>(
        &mut self,
        head: &Commit,
        checks: &[CheckRun],
        required: &[&'a str],
        poll: Duration,
        repository: &Repository,
    ) -> Result<Awaited<'a>> {
        let is_first_look = self.head.as_ref().is_none_or(|(seen, _)| seen != head);
        self.head.take_if(|_| is_first_look);
        let since = self.head.get_or_insert((head.clone(), Instant::now())).1;
        self.last_busy = checks.iter().any(|it| it.passed.is_none()).then(Instant::now).or(self.last_busy);
        let is_overdue = since.max(self.last_busy.unwrap_or(since)).elapsed()
            > poll.saturating_mul(5).clamp(Duration::from_secs(30), Duration::from_secs(600));
        self.expect(checks.iter().map(|it| it.name.clone()));
        let is_in = |name: &str| checks.iter().any(|it| one_line(&it.name, 100) == name);
        let (are_all_in, absent) =
            (self.expected.iter().all(|it| is_in(it)), required.iter().copied().find(|it| !is_in(it)));
        let have_reported = match checks.is_empty() {
            true => is_overdue && self.expected.is_empty() && !has_pipeline(head, repository).await?,
            false => !is_first_look && (are_all_in || is_overdue),
        };
        let named = |passed| {
            checks.iter().filter(|it| it.passed == passed).map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let what = match (named(Some(false)), named(None)) {
            (red, _) if !red.is_empty() => Some(format!("these checks to go green: {}", one_line(&red, 200))),
            (_, pending) if !pending.is_empty() || !have_reported && absent.is_none() => {
                Some("the checks to report".into())
            }
            _ => absent.map(|name| format!("the check {name}, which failed earlier, to report again")),
        };
        Ok(Awaited { what, given_up: absent.filter(|_| is_overdue && !self.is_fresh(poll)) })
    }
}

async fn has_pipeline(commit: &Commit, repository: &Repository) -> Result<bool> {
    let is_one = |path: &String| {
        regex_is_match!(
            r"^(\.(github|gitea|forgejo)/workflows/|\.(circleci|buildkite|woodpecker|drone|travis|cirrus)|Jenkinsfile|azure-pipelines)",
            path
        )
    };
    Ok(repository.paths(commit, &[]).await?.iter().any(is_one))
}
