//! Puts a change before the verifiers, cheapest first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;

use crate::base::{Error, Result};
use crate::model::{
    Assessment, Change, Check, Commit, Excuse, Finding, Occasion, Probe, Stage, State, Verdict, Weight, grouped,
};
use crate::runtime::{Context, Verifier};
use crate::system::{GATES, Repository};

pub(super) struct Assessor {
    verifiers: Vec<CachedVerifier>,
    /// The cold stage has fallen short, so no reviewer is paid beside it again.
    is_wary: AtomicBool,
}

struct CachedVerifier {
    verifier: Arc<dyn Verifier>,
    /// Its latest verdict, and the base, candidate and occasion that it was on. A resume starts without, since the owner may
    /// have put the machine right in the meantime.
    latest: Mutex<Option<(Subject, Verdict)>>,
}

/// The base, the candidate, why it was examined, and the probes that it had to pass.
type Subject = (Commit, Commit, Occasion, Vec<Probe>);

impl Assessor {
    pub(super) fn new(mut verifiers: Vec<Arc<dyn Verifier>>) -> Self {
        verifiers.sort_by_key(|verifier| verifier.stage());
        Self {
            verifiers: verifiers
                .into_iter()
                .map(|verifier| CachedVerifier { verifier, latest: Mutex::default() })
                .collect(),
            is_wary: false.into(),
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
        change: Change,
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
            criteria: Vec::new(),
        };
        let hearing = Hearing { change: &change, excuses };
        for stage in [Stage::Gate, Stage::Claim] {
            assessment = self.ask(stage, hearing, assessment, context).await?;
        }
        assessment = self.ask_last(hearing, assessment, context).await?;
        if change.occasion == Occasion::Claim {
            assessment.criteria = change.proofs(&hearing.after(&assessment).evidence);
        }
        Ok(assessment)
    }

    /// The cold stage and the review, at the same time if neither can disturb the other.
    async fn ask_last(&self, hearing: Hearing<'_>, so_far: Assessment, context: &Context) -> Result<Assessment> {
        let change = hearing.after(&so_far);
        let is_due = |stage| {
            self.verifiers.iter().any(|it| it.verifier.stage() == stage && it.is_due(&change, &so_far, context))
        };
        let is_reviewed = is_due(Stage::Review);
        if !is_reviewed && so_far.obstacles().next().is_some() {
            return Ok(so_far);
        }
        let is_side_by_side = is_reviewed && is_due(Stage::Cold) && context.keeps_commands_apart();
        if !is_side_by_side || self.is_wary.load(Ordering::Relaxed) {
            let cold = self.ask(Stage::Cold, hearing, so_far, context).await?;
            return self.ask(Stage::Review, hearing, cold, context).await;
        }
        let (reviewers, earlier) = (context.child(), so_far.checks.len());
        let cold = async {
            let cold = self.ask(Stage::Cold, hearing, so_far.clone(), context).await;
            if cold.as_ref().map_or(true, Assessment::is_blocked) {
                self.is_wary.store(true, Ordering::Relaxed);
                reviewers.stop.stop();
            }
            cold
        };
        let (cold, reviewed) = tokio::join!(cold, self.ask(Stage::Review, hearing, so_far.clone(), &reviewers));
        let mut assessment = cold?;
        match reviewed {
            Ok(reviewed) => assessment.checks.extend(reviewed.checks.into_iter().skip(earlier)),
            Err(_) if assessment.is_blocked() => context.recover().await?,
            Err(error) => return Err(error),
        }
        Ok(assessment)
    }

    /// Adds the verdicts of one stage.
    async fn ask(
        &self,
        stage: Stage,
        hearing: Hearing<'_>,
        mut so_far: Assessment,
        context: &Context,
    ) -> Result<Assessment> {
        for cached in self.verifiers.iter().filter(|it| it.verifier.stage() == stage) {
            let (change, name) = (hearing.after(&so_far), cached.verifier.name());
            if !cached.is_due(&change, &so_far, context) {
                continue;
            }
            let heard = context
                .resources
                .recorder
                .read(|state| state.proofs.heard.iter().find(|it| it.verifier == name).cloned());
            let mut verdict = match heard {
                Some(check) => check.verdict,
                None => cached.verdict(&change, context).await?,
            };
            // A judge who has read what others ask for could be talked round by it.
            if stage != Stage::Review && !change.feedback.is_empty() {
                let suspects = verdict.findings.iter_mut().filter(|it| it.weight == Weight::Suspect);
                suspects.for_each(|it| it.is_the_owners |= !it.is_about_own_test);
            }
            verdict.findings = grouped(verdict.findings, &[hearing.excuses, &verdict.excuses].concat());
            // A gate may print a secret that was opened to it alone, and agents are shown this.
            verdict.findings.iter_mut().for_each(|it| it.detail = context.repository().host.secrets().mask(&it.detail));
            so_far.checks.push(Check { verifier: name, stage, verdict });
        }
        Ok(so_far)
    }
}

/// A change, and the owner's excuses.
#[derive(Clone, Copy)]
struct Hearing<'a> {
    change: &'a Change,
    excuses: &'a [Excuse],
}

impl Hearing<'_> {
    /// The change as the next verifier is shown it.
    fn after(self, so_far: &Assessment) -> Change {
        let mut change = self.change.clone();
        change.findings = so_far.findings().filter(|finding| so_far.excuse(finding).is_none()).cloned().collect();
        change.evidence.add(&so_far.evidence());
        change
    }
}

impl CachedVerifier {
    fn is_due(&self, change: &Change, so_far: &Assessment, context: &Context) -> bool {
        let may_run = self.verifier.stage() == Stage::Gate
            || matches!(change.occasion, Occasion::Proposal | Occasion::Baseline)
            || !so_far.is_blocked();
        let is_settled =
            || context.resources.recorder.read(|state| state.proofs.settled.contains(&self.verifier.name()));
        may_run && self.verifier.is_due(change) && !is_settled()
    }

    async fn verdict(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let subject = (change.base.clone(), change.candidate.clone(), change.occasion, change.probes.clone());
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
        let is_whole = self.plan.as_ref().is_some_and(|plan| plan.is_whole);
        let is_empty = !is_whole && repository.tree(&self.base).await? == repository.tree(&self.candidate).await?;
        Ok(is_empty.then(|| Finding::suspect("it is claimed to be done, but nothing was changed").about(&self.item)))
    }
}

pub(crate) fn no_verifier() -> Error {
    Error::usage("there is no verifier, so nothing could be verified", "Add a gate.")
}
