//! What workflows ask of a host, in Temporal's terms.

use std::sync::Arc;
use std::time::Duration;

use takeover::Stopper;
use temporalio_client::{UntypedSignal, UntypedWorkflow};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::watch;

use crate::messages::{Mail, Next, REPORT, Report, Stint};
use crate::station::Station;

/// In the time after which a host is taken for dead. It also hears in their replies that it has lost a run.
const HEARTBEATS: u32 = 8;
const RETRY: Duration = Duration::from_secs(1);

pub struct Activities(pub Arc<Station>);

#[activities]
impl Activities {
    #[activity(name = "takeover-stint")]
    pub async fn stint(self: Arc<Self>, ctx: ActivityContext, stint: Stint) -> Result<(Report, Next), ActivityError> {
        let (recall, (reports, latest)) = (Stopper::default(), watch::channel(None));
        let pause = stint.job.patience / HEARTBEATS;
        let beat = async {
            loop {
                ctx.record_heartbeat(()).await.ok();
                tokio::time::sleep(pause).await;
            }
        };
        let heed = async {
            ctx.cancelled().await;
            recall.stop();
            std::future::pending().await
        };
        tokio::select! {
            ended = self.0.serve(stint, &reports, &recall) => Ok(ended),
            never = beat => never,
            never = heed => never,
            never = pass_on(latest, &ctx) => never,
        }
    }

    #[activity(name = "takeover-post")]
    pub async fn post(self: Arc<Self>, _ctx: ActivityContext, mail: Mail) -> Result<(), ActivityError> {
        self.0.deliver(mail);
        Ok(())
    }
}

/// Signals each report to the workflow, or the latest of those that have piled up.
async fn pass_on<T>(mut reports: watch::Receiver<Option<Report>>, ctx: &ActivityContext) -> T {
    let workflow = ctx.workflow_handle::<UntypedWorkflow>();
    while let (Ok(()), Some(workflow)) = (reports.changed().await, &workflow) {
        let Some(report) = reports.borrow_and_update().clone() else { continue };
        let report = RawValue::from_value(&report, &PayloadConverter::default());
        if let Err(error) = workflow.signal(UntypedSignal::new(REPORT), report, Default::default()).await {
            tracing::debug!("a report was not passed on: {error}");
            tokio::time::sleep(RETRY).await;
            reports.mark_changed();
        }
    }
    std::future::pending().await
}
