//! What decides whether work is acceptable.

use std::sync::Arc;

use async_trait::async_trait;

use crate::base::{Result, text};
use crate::model::{Change, Stage, Verdict, VerifierInfo};
use crate::runtime::Context;

/// Decides whether a change is acceptable. Work is done only when the worker claims so and every verifier accepts.
///
/// A verifier judges the whole change from [`Change::base`], never the work copy. It spawns and spends only through
/// the [`Context`], and passes the context's errors up with `?`. When it cannot tell, it returns
/// [`Error::could_not_run`](crate::Error::could_not_run): an empty verdict is an approval.
///
/// A closure from `&Change` to [`Verdict`] is a verifier too.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait Verifier: Send + Sync {
    /// Names it in the journal. A run cannot be resumed without each verifier that it had, so override this
    /// if the type might be renamed.
    fn name(&self) -> String {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or(path).into()
    }

    /// When it runs.
    fn stage(&self) -> Stage {
        Stage::Gate
    }

    /// Whether it has anything to say on this occasion. Not being due is the same as accepting. Whatever this says, only
    /// the first stage runs while a finding blocks, other than at the baseline and to hear a proposal.
    fn is_due(&self, change: &Change) -> bool {
        self.stage() == Stage::Gate || change.occasion.is_claim()
    }

    /// Commands that agents are told about, and may run themselves.
    fn commands(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whatever else it would take to build it again. This goes in the journal and in receipts, so it must hold no secret.
    fn settings(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// What else tells it from another of its name. Only a digest is recorded, and a resume with another is refused.
    fn fingerprint(&self) -> Option<String> {
        None
    }

    /// Verifiers without which its verdict proves little. A builder adds them with it, and each needs a fingerprint.
    fn companions(&self) -> Vec<Arc<dyn Verifier>> {
        Vec::new()
    }

    /// Examines the change.
    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict>;
}

#[async_trait]
impl<F: Fn(&Change) -> Verdict + Send + Sync> Verifier for F {
    async fn verify(&self, change: &Change, _: &Context) -> Result<Verdict> {
        Ok(self(change))
    }
}

impl VerifierInfo {
    pub(crate) fn of(verifier: &dyn Verifier) -> Self {
        Self {
            name: verifier.name(),
            commands: verifier.commands(),
            settings: verifier.settings(),
            fingerprint: verifier.fingerprint().map(text::digest),
        }
    }
}
