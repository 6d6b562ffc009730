//! Work that no command tests.

use std::sync::Arc;

use takeover_core::{Change, Context, Error, Finding, Result, Stage, Verdict, Verifier, async_trait};

use crate::shortcuts::Shortcuts;

/// Stands for the owner's choice to have no gate, and marks the work as reviewed only. Add a [`Review`](crate::Review).
#[derive(Clone, Copy, Debug, Default)]
pub struct NoGate;

#[async_trait]
impl Verifier for NoGate {
    fn name(&self) -> String {
        "no-gate".into()
    }

    fn stage(&self) -> Stage {
        Stage::Claim
    }

    fn companions(&self) -> Vec<Arc<dyn Verifier>> {
        vec![Arc::new(Shortcuts::default())]
    }

    async fn verify(&self, _: &Change, context: &Context) -> Result<Verdict> {
        if context.is_a_run() && !context.state().verifiers.iter().any(|it| it.name == "review") {
            return Err(Error::usage("with no gate and no review, nothing would be verified", "Turn the review on."));
        }
        Ok(Verdict::from_iter([Finding::note("there is no gate, so the work is reviewed only")]))
    }
}
