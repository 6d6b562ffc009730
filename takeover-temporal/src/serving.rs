//! A host as two of Temporal's workers: one for the queue that all hosts share, and one for its own.

use std::sync::Arc;
use std::time::Duration;

use takeover::{Error, Result, Stopper};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::activities::Activities;
use crate::cluster::Cluster;
use crate::station::Station;
use crate::workflows::{BatchWorkflow, RunWorkflow};

/// A stint for a run that the host already has is taken at once, and waits there if it needs a slot.
const OWN_TASKS: usize = 10_000;
const WORKFLOW_TASKS: usize = 32;
/// Stints pace their own heartbeats.
const THROTTLE: Duration = Duration::from_millis(500);
/// How long a workflow waits for the host that has it in memory.
const STICKINESS: Duration = Duration::from_secs(2);

impl Station {
    /// Works the cluster's runs until `stop`. Each run at work is then stored, and goes on elsewhere.
    pub async fn work(self, cluster: &Cluster, stop: &Stopper) -> Result<()> {
        let fault = |error: &dyn std::fmt::Display| {
            Error::fault(format!("the server cannot be worked for: {error}"), "Check its namespace and your key.")
        };
        let (station, runtime) =
            (Arc::new(self), Runtime::from_current_tokio(Default::default()).map_err(|it| fault(&it))?);
        let mut shared = options(&cluster.queue, station.jobs(), &station);
        shared
            .register_workflow::<RunWorkflow>()
            .and_then(|it| it.register_workflow::<BatchWorkflow>())
            .map_err(|it| fault(&it))?;
        let worker = |options| Worker::new(&runtime, cluster.client.clone(), options).map_err(|it| fault(&it));
        let (mut shared, mut own) = (worker(shared)?, worker(options(station.queue(), OWN_TASKS, &station))?);
        let shutdowns = [shared.shutdown_handle(), own.shutdown_handle()];
        let leave = async {
            stop.stopped().await;
            station.leave();
            shutdowns.iter().for_each(|shut_down| shut_down());
            std::future::pending().await
        };
        tokio::select! {
            ended = async { tokio::try_join!(shared.run(), own.run()) } => ended.map(drop).map_err(|it| fault(&it)),
            never = leave => never,
            never = station.keep_tidy() => match never {},
        }
    }
}

fn options(queue: &str, activities: usize, station: &Arc<Station>) -> WorkerOptions {
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .workflow_task_slot_supplier(slots(WORKFLOW_TASKS))
        .activity_task_slot_supplier(slots(activities))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    WorkerOptions::new(queue)
        .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
        .tuner(tuner.build())
        // Each poll that a frozen host has open swallows a stint, which then has to time out.
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .max_heartbeat_throttle_interval(THROTTLE)
        .sticky_queue_schedule_to_start_timeout(STICKINESS)
        .register_activities(Activities(station.clone()))
        .build()
}
