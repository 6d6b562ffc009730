//! Puts a change before the verifiers, cheapest first.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::base::{Error, Result};
use crate::model::{Assessment, Change, Check, Commit, Excuse, Finding, Occasion, Stage, State, Verdict, grouped};
use crate::runtime::{Context, Verifier};
use crate::system::{GATES, Repository};

pub(super) struct Assessor {
    verifiers: Vec<CachedVerifier>,
}

struct CachedVerifier {
    verifier: Arc<dyn Verifier>,
    /// Its latest verdict, and the base, candidate and occasion that it was on. A resume starts without, since the owner may
    /// have put the machine right in the meantime.
    latest: Mutex<Option<(Subject, Verdict)>>,
}

/// The base, the candidate, and why it was examined.
type Subject = (Commit, Commit, Occasion);

impl Assessor {
    pub(super) fn new(mut verifiers: Vec<Arc<dyn Verifier>>) -> Self {
        verifiers.sort_by_key(|verifier| verifier.stage());
        Self {
            verifiers: verifiers
                .into_iter()
                .map(|verifier| CachedVerifier { verifier, latest: Mutex::default() })
                .collect(),
        }
    }

    /// Runs the gates on the run's tip: the untouched project, unless they were amended since.
    /// Whatever cannot run now is the owner's to fix, not a reason to wait.
    pub(super) async fn baseline(&self, state: &State, context: &Context) -> Result<Assessment> {
        let change = Change { occasion: Occasion::Baseline, ..state.change(&state.tip, &state.tip) };
        let assess = async {
            context.ensure_services().await?;
            self.assess(change, Vec::new(), &[], context).await
        };
        let assessment = assess.await;
        if context.resources.is_recording() && assessment.is_ok() {
            // Even an empty file says that they are known.
            context.repository().keep_hosts(&Default::default())?;
        }
        assessment.map_err(|error| match error {
            Error::CouldNotRun { reason, .. } => Error::usage(reason, "Put that right, then try again."),
            Error::SetupFailed { ref command, ref output, .. } => Error::usage(
                format!("{error} on a fresh checkout\n{output}").trim(),
                context.remedy_for_setup(command, output).ok().flatten().as_deref().unwrap_or(
                    "Give another with --setup, or `--setup none`. If it needs a token or a path that the sandbox \
                     hides, open the fence for it.",
                ),
            ),
            error => error,
        })
    }

    /// The baseline on the run's base, whatever was done since, with the hosts that it uses recorded.
    pub(super) async fn recorded_baseline(&self, context: &Context) -> Result<Assessment> {
        struct Recording<'a>(&'a Context);
        impl Drop for Recording<'_> {
            fn drop(&mut self) {
                self.0.resources.stop_recording();
            }
        }
        let (_recording, mut state) = (Recording(context), context.state());
        if context.resources.record_hosts().await? {
            context.resources.workspace.forget(GATES).await?;
        }
        state.tip = state.base.clone();
        self.baseline(&state, context).await
    }

    /// `findings` are the supervisor's own, and `excuses` the owner's.
    pub(super) async fn assess(
        &self,
        mut change: Change,
        findings: Vec<Finding>,
        excuses: &[Excuse],
        context: &Context,
    ) -> Result<Assessment> {
        if self.verifiers.is_empty() && change.occasion.is_claim() {
            return Err(no_verifier());
        }
        let own = [
            ("supervisor", Verdict::from_iter(grouped(findings, excuses))),
            ("owner", Verdict { excuses: excuses.into(), ..Verdict::default() }),
        ];
        let own = own.into_iter().filter(|(_, verdict)| *verdict != Verdict::default());
        let mut assessment = Assessment {
            commit: change.candidate.clone(),
            claimed: change.occasion.is_claim(),
            checks: own.map(|(name, verdict)| Check { verifier: name.into(), stage: Stage::Gate, verdict }).collect(),
        };
        for cached in &self.verifiers {
            let stage = cached.verifier.stage();
            change.findings =
                assessment.findings().filter(|finding| assessment.excuse(finding).is_none()).cloned().collect();
            let may_run = stage == Stage::Gate || change.occasion == Occasion::Proposal || !assessment.is_blocked();
            if may_run && cached.verifier.is_due(&change) {
                let mut verdict = cached.verdict(&change, context).await?;
                verdict.findings = grouped(verdict.findings, &[excuses, &verdict.excuses].concat());
                // A gate may print a secret that was opened to it alone, and agents are shown this.
                verdict
                    .findings
                    .iter_mut()
                    .for_each(|it| it.detail = context.repository().host.secrets().mask(&it.detail));
                assessment.checks.push(Check { verifier: cached.verifier.name(), stage, verdict });
            }
        }
        Ok(assessment)
    }
}

impl CachedVerifier {
    async fn verdict(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let subject = (change.base.clone(), change.candidate.clone(), change.occasion);
        let mut latest = self.latest.lock().await;
        if let Some((_, verdict)) = latest.as_ref().filter(|(earlier, _)| *earlier == subject) {
            return Ok(verdict.clone());
        }
        let verdict = match context.unless_stopped(self.verifier.verify(change, context)).await {
            Err(ref error @ Error::SetupFailed { ref output, .. }) if change.occasion != Occasion::Baseline => {
                return Ok(Verdict::from_iter([Finding::blocking(error.to_string()).detail(output)]));
            }
            verdict => verdict?,
        };
        // A verifier that was cut short may have swallowed the error.
        context.check_cancelled()?;
        *latest = (self.verifier.stage() != Stage::Review).then(|| (subject, verdict.clone()));
        Ok(verdict)
    }
}

impl Change {
    pub(super) async fn emptiness(&self, repository: &Repository) -> Result<Option<Finding>> {
        let is_empty = repository.tree(&self.base).await? == repository.tree(&self.candidate).await?;
        Ok(is_empty.then(|| Finding::suspect("it is claimed to be done, but nothing was changed").about(&self.item)))
    }
}

pub(crate) fn no_verifier() -> Error {
    Error::usage("there is no verifier, so nothing could be verified", "Add a gate.")
}
