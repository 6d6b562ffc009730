//! What the server keeps going: a workflow for each run, and one for each batch that has a ceiling. They do no I/O.

mod accounts;
mod batch;
mod course;
mod run;

pub use accounts::Accounts;
pub use batch::BatchWorkflow;
pub use course::Course;
pub use run::RunWorkflow;

/// The type of a run's workflow.
pub const RUN: &str = "takeover-run";

#[cfg(test)]
mod tests {
    use temporalio_client::WorkflowHistory;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::*;

    /// A server keeps open workflows across an upgrade of the hosts, which then replay them.
    #[tokio::test]
    async fn the_histories_that_a_release_left_on_a_server_replay() {
        let mut options = WorkflowReplayerOptions::new().build();
        options.register_workflow::<RunWorkflow>().unwrap().register_workflow::<BatchWorkflow>().unwrap();
        let replayer = WorkflowReplayer::new(options).unwrap();
        for name in ["run", "batch"] {
            let stored = std::fs::read(format!("{}/tests/formats/1/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
            replayer.replay_workflow(WorkflowHistory::from_json(&stored).unwrap()).await.unwrap();
        }
    }
}
