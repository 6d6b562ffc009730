//! Looks in the source for work that only seems done, with syntax trees and no model.

mod rules;
mod special_cases;
mod suppressions;
mod syntax;
mod work;

use std::sync::Arc;

use takeover_core::{
    Change, Commit, Context, Edit, Error, Finding, Result, Stage, Verdict, Verifier, async_trait, off_thread,
};
use work::Work;

use crate::results::Outcome;
use crate::suite::Suite;

/// Finds hard-coded answers, code that behaves differently under test, stubs, swallowed errors, silenced checks, and
/// new tests that prove nothing, in Python, JavaScript, TypeScript, Rust and Go. Every finding can be excused.
///
/// It comes with [`Gates`](crate::Gates). The default has no gates, and so leaves out the rules that need their results.
#[derive(Debug, Default)]
pub struct Shortcuts {
    suite: Option<Arc<Suite>>,
}

impl Shortcuts {
    pub(crate) fn new(suite: Arc<Suite>) -> Self {
        Self { suite: Some(suite) }
    }

    /// Whether a gate that passes on the candidate fails after these edits.
    async fn needs(
        &self,
        candidate: &Commit,
        edits: Vec<(String, Edit)>,
        change: &Change,
        context: &Context,
    ) -> Result<bool> {
        let Some(suite) = self.suite.as_ref().filter(|_| !edits.is_empty()) else { return Ok(false) };
        let with = suite.at_candidate(change, context).await?;
        match suite.run(&context.repository().derive(candidate, edits).await?, false, context).await {
            Err(Error::SetupFailed { .. }) => Ok(true),
            without => {
                Ok(with.iter().zip(without?).any(|(with, without)| with.exit.success() && !without.exit.success()))
            }
        }
    }
}

#[async_trait]
impl Verifier for Shortcuts {
    fn name(&self) -> String {
        "shortcuts".into()
    }

    fn stage(&self) -> Stage {
        Stage::Claim
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.suite.as_ref().map(|suite| suite.fingerprint()).unwrap_or_default())
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let mut work = Work::of(change, context.repository()).await?;
        if let Some(suite) = &self.suite {
            for run in suite.at_candidate(change, context).await? {
                work.skipped.extend(run.results.with(Outcome::Skipped).cloned());
                work.ran.extend(run.results.tests.into_keys());
            }
        }
        let (mut findings, (silencers, edits), unread) =
            off_thread(move || (rules::apply(&work), suppressions::find(&work), work.unread)).await;
        if self.needs(&change.candidate, edits, change, context).await? {
            findings.extend(silencers);
        }
        let note = Finding::note("these files are too large or too many to be read for shortcuts");
        findings.extend((!unread.is_empty()).then(|| note.detail(unread.join("\n"))));
        Ok(findings.into_iter().collect())
    }
}
