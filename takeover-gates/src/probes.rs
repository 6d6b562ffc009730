//! Commands that show whether a criterion holds. The red cell writes them, and the supervisor runs them.

use takeover_core::{
    Change, Commit, Context, Error, Finding, Probe, Result, Stage, Verdict, Verifier, async_trait, text,
};

/// It stands for the criterion of a command that shows a fault, and so proves none.
pub(crate) const NO_FAULT: &str = "a fault that the red cell has shown";

/// Runs the probes of earlier claims again, so that no reviewer has to remember one that failed.
#[derive(Debug)]
pub(crate) struct Probes;

#[async_trait]
impl Verifier for Probes {
    fn name(&self) -> String {
        "probes".into()
    }

    fn stage(&self) -> Stage {
        Stage::Claim
    }

    fn fingerprint(&self) -> Option<String> {
        Some(String::new())
    }

    fn is_due(&self, change: &Change) -> bool {
        change.occasion.is_claim() && !change.probes.is_empty()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        try_out(change.probes.clone(), change, context).await
    }
}

/// Runs each on the candidate, and one that passes there on the base too. One that fails is suspect, since it may
/// itself be wrong.
pub(crate) async fn try_out(mut probes: Vec<Probe>, change: &Change, context: &Context) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    let criterion = |probe: &Probe| change.asked().iter().find(|asked| probe.is_for(asked));
    for probe in &mut probes {
        let failure = failure_of(probe, &change.candidate, context).await?;
        probe.passes = failure.is_none();
        verdict.findings.extend(failure.map(|output| {
            let other = if probe.is_for(NO_FAULT) { NO_FAULT } else { "what was done for an earlier item" };
            let what = text::one_line(criterion(probe).map_or(other, String::as_str), 200);
            failing(probe, &format!("a probe fails for: {what}"))
                .detail(format!("$ {}\n{output}", text::clipped(&probe.command, 3000)))
        }));
    }
    for probe in probes.iter_mut().filter(|it| it.passes && it.fails_at_base.is_none() && criterion(it).is_some()) {
        probe.fails_at_base = match failure_of(probe, change.start(), context).await {
            // Then it would fail whatever it asked.
            Err(Error::SetupFailed { .. }) => None,
            failure => Some(failure?.is_some()),
        };
    }
    verdict.evidence.probes = probes;
    Ok(verdict)
}

/// An excuse is for the command, in whatever words its failure is told.
pub(crate) fn failing(probe: &Probe, title: &str) -> Finding {
    let mut finding = Finding::suspect(title);
    finding.id = Finding::suspect("a probe fails").about(&probe.command).id;
    finding
}

/// A model wrote it, so it runs as an agent's commands do, and on a checkout that no other has touched.
async fn failure_of(probe: &Probe, commit: &Commit, context: &Context) -> Result<Option<String>> {
    let ran = context.run(&context.scratch(commit).await?, &probe.command).await?;
    Ok((!ran.exit.success()).then(|| format!("{}\nIt {}.", text::clipped(&ran.excerpt(), 4000), ran.exit)))
}
