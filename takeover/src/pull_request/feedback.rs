//! Which of a pull request's checks and remarks become work, and which are beyond the worker.

use std::collections::{BTreeMap, HashSet};

use lazy_regex::regex;
use takeover_core::text::{clipped, one_line, plain, words};
use takeover_core::{Commit, Feedback, Result, State, failing_part};

use super::replies;
use super::replies::key_of;
use crate::forge::{CheckRun, Forge, Remark, RemarkKind};

const LONGEST_QUOTE: usize = 8000;
/// A check that is still red after so many tries is left to the owner.
const TRIES: usize = 3;

/// Tells a writer's remarks from a stranger's.
#[derive(Default)]
pub struct Writers {
    /// Asking about each of them at every look would use up the rate limit.
    strangers: HashSet<String>,
}

impl Writers {
    async fn include(&mut self, login: &str, forge: &dyn Forge, pull: &str) -> Result<bool> {
        let may_write = !self.strangers.contains(login) && forge.may_write(pull, login).await?;
        self.strangers.extend((!may_write).then(|| login.into()));
        Ok(may_write)
    }

    /// Their remarks that ask for something, and that no worker has been given.
    pub async fn requests(
        &mut self,
        remarks: &[Remark],
        state: &State,
        forge: &dyn Forge,
        pull: &str,
    ) -> Result<Vec<Feedback>> {
        let mut requests = Vec::new();
        for remark in remarks {
            let (key, what, says_something) = (key_of(remark), remark.kind, !remark.text.trim().is_empty());
            let asks = match what {
                RemarkKind::Dismissed => false,
                RemarkKind::Approval => !remark.on_lines.is_empty(),
                _ => (says_something && !replies::is_ours(remark)) || !remark.on_lines.is_empty(),
            };
            if asks && state.feedback().all(|it| it.key != key) && self.include(&remark.author, forge, pull).await? {
                let kind = if what == RemarkKind::Comment { "A comment" } else { "A review" };
                let parts = [&remark.text].into_iter().chain(&remark.on_lines);
                let parts: Vec<_> = parts.map(|part| crate::forge::visible(part, forge.hidden_elements())).collect();
                let quote = format!("{kind} by {}:\n{}", remark.author, parts.join("\n"));
                requests.push(Feedback { key, check: None, quote: clipped(plain(&quote).trim(), LONGEST_QUOTE) });
            }
        }
        Ok(requests)
    }

    /// Those whose last verdict is a request for changes.
    pub async fn objectors(&mut self, remarks: &[Remark], forge: &dyn Forge, pull: &str) -> Result<Vec<String>> {
        let verdicts = remarks.iter().filter(|it| !matches!(it.kind, RemarkKind::Comment | RemarkKind::Review));
        let mut objectors = Vec::new();
        for (author, kind) in verdicts.map(|it| (&it.author, it.kind)).collect::<BTreeMap<_, _>>() {
            if kind == RemarkKind::Objection && self.include(author, forge, pull).await? {
                objectors.push(author.clone());
            }
        }
        Ok(objectors)
    }
}

pub fn key_of_check(check: &CheckRun, head: &Commit) -> String {
    format!("check-{head}-{}", takeover_core::text::digest(&check.name))
}

/// A failed check, with the failing part of its log.
pub async fn of_check(
    check: &CheckRun,
    head: &Commit,
    is_red_on_base: bool,
    forge: &dyn Forge,
    pull: &str,
) -> Result<Feedback> {
    let log = forge.log(pull, head, check).await?.unwrap_or_default();
    let log = regex!(r"(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ").replace_all(&log, "").replace("##[error]", "error: ");
    let (name, also) = (one_line(&check.name, 100), if is_red_on_base { ", as it does on the base" } else { "" });
    let quote =
        format!("The check \"{name}\" fails{also}.\n{}\n{}", clipped(&plain(&check.summary), 2000), failing_part(&log));
    Ok(Feedback { key: key_of_check(check, head), check: Some(name), quote: quote.trim().into() })
}

/// Why the worker should not be paid for this failure, if it has had its try.
pub fn beyond_the_worker(failure: &Feedback, is_red_on_base: bool, state: &State) -> Option<&'static str> {
    let revisions = state.revisions.iter().rev().filter(|it| it.revision.merged.is_none());
    let tries: Vec<_> =
        revisions.map_while(|it| it.revision.feedback.iter().find(|it| it.check == failure.check)).collect();
    // Numbers are mostly times.
    let steady = |it: &Feedback| {
        words(&it.quote).into_iter().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect::<Vec<_>>()
    };
    match tries.first() {
        _ if state.feedback().any(|it| it.key == failure.key) => Some("the worker changed nothing for it"),
        None => None,
        Some(_) if is_red_on_base => Some("it fails on the base too"),
        Some(last) if steady(last) == steady(failure) => Some("it fails just as it did before the worker's try"),
        Some(_) => (tries.len() >= TRIES).then_some("the worker has had three tries"),
    }
}
