//! The workflow that keeps a batch's ceiling.

use std::time::Duration;

use takeover::Usd;
use temporalio_client::UntypedSignal;
use temporalio_common::UntypedWorkflow;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::{join_all, select};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use super::accounts::Accounts;
use crate::messages::{Need, Statement};

/// How long it stays open with no run alive, for those that are yet to ask.
const LINGER: Duration = Duration::from_secs(3600);
/// The server limits how many signals may be on their way.
const GRANTS_AT_ONCE: usize = 100;
/// A run's workflow knows this one, so this one knows it only by the name of its signal.
const GRANT: &str = "grant";

#[workflow]
pub struct BatchWorkflow {
    accounts: Accounts,
    has_news: bool,
}

#[workflow_methods]
impl BatchWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, accounts: Accounts) -> Self {
        Self { accounts, has_news: false }
    }

    #[run(name = "takeover-batch")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<Accounts> {
        loop {
            Self::give_shares(ctx).await;
            if ctx.state(|it| it.accounts.has_live_runs()) {
                ctx.wait_condition(|it| it.has_news).await?;
            } else {
                select! {
                    news = ctx.wait_condition(|it| it.has_news) => news?,
                    _ = ctx.timer(LINGER) => return Ok(ctx.state(|it| it.accounts.clone())),
                }
            }
            if ctx.continue_as_new_suggested() {
                ctx.continue_as_new(ctx.state(|it| it.accounts.clone()), Default::default())?;
            }
        }
    }

    #[signal]
    pub fn statement(&mut self, _: &mut SyncWorkflowContext<Self>, statement: Statement) {
        self.accounts.take_in(statement);
        self.has_news = true;
    }

    #[signal]
    pub fn set_ceiling(&mut self, _: &mut SyncWorkflowContext<Self>, ceiling: Option<Usd>) {
        self.accounts.ceiling = ceiling.unwrap_or(self.accounts.ceiling);
        self.has_news = true;
    }
}

impl BatchWorkflow {
    async fn give_shares(ctx: &WorkflowContext<Self>) {
        let grants: Vec<_> =
            ctx.state_mut(|it| std::iter::from_fn(|| it.accounts.grant()).take(GRANTS_AT_ONCE).collect());
        ctx.state_mut(|it| it.has_news = grants.len() == GRANTS_AT_ONCE);
        let runs: Vec<_> = grants.iter().map(|(run, _)| ctx.external_workflow(run, None)).collect();
        let sent = runs.iter().zip(&grants).map(|(run, (_, share))| {
            let share = RawValue::from_value(share, ctx.payload_converter());
            run.signal(UntypedSignal::<UntypedWorkflow>::new(GRANT), share, Default::default())
        });
        for ((run, share), outcome) in grants.iter().zip(join_all(sent).await) {
            // Its workflow was terminated, so the share would never come back.
            if outcome.is_err() {
                let statement = Statement { run: run.clone(), spent: share.total, need: Need::NothingMore };
                ctx.state_mut(|it| (it.has_news, ()) = (true, it.accounts.take_in(statement)));
            }
        }
    }
}
