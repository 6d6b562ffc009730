//! Gates that the worker never sees.

use takeover_core::{Change, Context, Error, Finding, Occasion, Result, Stage, Verdict, Verifier, async_trait};

use crate::gates::could_not_start;

/// Commands that must exit 0 on a claim of done, which for a plan is when all of it is. The worker and the reviewers learn only that one failed.
///
/// They run in a cold checkout with caches of its own, and only they can read the paths in
/// [`Fence::held_out`](takeover_core::Fence::held_out). Their output is in the run's logs, for the owner.
#[derive(Clone, Debug)]
pub struct Holdout {
    commands: Vec<String>,
}

impl Holdout {
    /// Held-out gates from shell commands.
    pub fn new(commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { commands: commands.into_iter().map(Into::into).collect() }
    }
}

#[async_trait]
impl Verifier for Holdout {
    fn name(&self) -> String {
        "holdout".into()
    }

    fn stage(&self) -> Stage {
        Stage::Claim
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.commands.join("\0"))
    }

    fn is_due(&self, change: &Change) -> bool {
        change.occasion == Occasion::Baseline || change.is_final()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        // Setup's output could give away what is in the checkout.
        let hidden = || {
            Verdict::from_iter([Finding::blocking("a held-out gate failed")
                .detail("It tests the task with cases that you cannot see. Make the work right in general.")])
        };
        let checkout = match context.held_out_checkout(&change.candidate).await {
            Err(Error::SetupFailed { .. }) if change.occasion != Occasion::Baseline => return Ok(hidden()),
            checkout => checkout?,
        };
        for command in &self.commands {
            let ran = context.run(&checkout, command).await?;
            // On a red baseline, a script that the owner does not have may be what the work is to write.
            let is_owners = |word| context.repository().project_folder().join(word).is_file();
            let needs_its_files = !change.is_blocked() || command.split_whitespace().any(is_owners);
            match (ran.exit.success(), change.occasion) {
                (true, _) => {}
                (false, Occasion::Baseline) if could_not_start(command, ran.exit, &ran.excerpt(), needs_its_files) => {
                    return Err(Error::usage(
                        format!("a held-out gate cannot start:\n{}", ran.excerpt()),
                        "Correct the command, and name the files that it needs as held-out paths.",
                    ));
                }
                // Before the work, it is meant to be red.
                (false, Occasion::Baseline) => {}
                (false, _) if ran.outage.is_some() => {
                    return Err(Error::could_not_run("a host that a held-out gate uses is down"));
                }
                (false, _) => return Ok(hidden()),
            }
            checkout.restore().await?;
        }
        context.discard(checkout).await.map(|()| Verdict::default())
    }
}
