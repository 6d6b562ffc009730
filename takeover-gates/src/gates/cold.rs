//! The gates once more, from nothing.

use std::sync::Arc;

use takeover_core::{Change, Context, Error, Exit, Finding, Result, Stage, Verdict, Verifier, async_trait};

use crate::results::{GateRun, Outcome};
use crate::suite::Suite;

/// Runs the gates on finished work in a new checkout with a fresh setup, where no stale build product, altered
/// dependency or leftover of an earlier run can help them.
#[derive(Debug)]
pub(super) struct Cold {
    suite: Arc<Suite>,
}

impl Cold {
    pub(super) fn new(suite: Arc<Suite>) -> Self {
        Self { suite }
    }

    async fn findings(&self, warm: &[GateRun], change: &Change, context: &Context) -> Result<Vec<Finding>> {
        let checkout = context.cold_checkout(&change.candidate).await?;
        let cold = self.suite.run_in(&checkout, &self.suite.commands(), false, context).await?;
        context.discard(checkout).await?;
        let worse = warm.iter().zip(&cold).filter_map(|(warm, cold)| Some((cold, shortfall(warm, cold)?)));
        worse
            .map(|(cold, finding)| match &cold.outage {
                Some(outage) => Err(Error::could_not_run(format!("{finding}, and {outage}"))),
                None => Ok(finding),
            })
            .collect()
    }
}

/// A gate that is red when warm has been let through by the ratchet, and must then fail no further test.
fn shortfall(warm: &GateRun, cold: &GateRun) -> Option<Finding> {
    const HINT: &str = "It passes only with something that an earlier run left behind, in a build folder, among the \
        installed packages or in a cache. Remove those, run the setup again, and the failure should show.";
    let passes = |run: &GateRun| run.results.with(Outcome::Passed).count();
    let mut failed = cold.results.with(Outcome::Failed).peekable();
    let is_explained = !warm.exit.success() && failed.peek().is_some() && matches!(cold.exit, Exit::Code(_));
    let fails_more = failed.any(|test| warm.results.of(test) != Some(Outcome::Failed));
    let title = |what: &str| format!("the gate `{}` {what} on a fresh checkout with a fresh setup", warm.name());
    let finding = match () {
        () if fails_more || !(cold.exit.success() || is_explained) => Finding::blocking(title("fails")),
        () if passes(cold) < passes(warm) => {
            Finding::suspect(title(&format!("passes {} of its {} tests", passes(cold), passes(warm))))
        }
        () => return None,
    };
    Some(finding.detail(format!("{HINT}\n{}", cold.output)))
}

#[async_trait]
impl Verifier for Cold {
    fn name(&self) -> String {
        "cold".into()
    }

    fn stage(&self) -> Stage {
        Stage::Cold
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.suite.fingerprint())
    }

    fn is_due(&self, change: &Change) -> bool {
        change.is_final()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let warm = self.suite.at_candidate(change, context).await?;
        let mut findings = self.findings(&warm, change, context).await?;
        // As for a warm gate, a failure may be a flake.
        if !findings.is_empty() {
            findings = self.findings(&warm, change, context).await?;
        }

        Ok(findings.into_iter().collect())
    }
}
