//! What a release left in the store, in tests/formats. The workflows' own tests replay the histories beside it.

use std::path::{Path, PathBuf};

use serde_json::json;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};

use crate::*;

fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1")
}

#[tokio::test]
#[ignore = "a sample is made once for each format, and is then never changed"]
async fn make_the_sample() {
    std::fs::create_dir_all(sample().parent().unwrap()).and_then(|()| std::fs::create_dir(sample())).unwrap();
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let question = json!({ "question": "May I publish it?", "recommendation": "Yes", "kind": "ship" });
    let report = json!({ "status": "blocked", "summary": "Stuck.", "decisions_needed": [question] });
    let script = format!("case $orders in *'By all means'*) {};; *) echo '{report}';; esac", fixing());
    let terms = ["--repo", &rig.staffed("calc", 0.1, &script), "--batch-max-usd", "20"];
    let submitted = rig.submission(&terms).finish().expect(DONE).json();
    let run = text(&submitted["runs"][0]);
    rig.wait(&run).expect(NEEDS_OWNER);
    rig.git.git("store", &format!("bundle create -q '{}' --all", sample().join("store.bundle").display()));
    rig.git.git("calc", &format!("bundle create -q '{}' --all", sample().join("calc.bundle").display()));
    rig.command(&["answer", &run, "1", "By all means."]).expect(DONE);
    rig.wait(&run).expect(DONE);

    let address = format!("http://{}", rig.server.address).parse::<temporalio_client::Url>().unwrap();
    let connection = Connection::connect(ConnectionOptions::new(address).build()).await.unwrap();
    let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
    let listed = rig.server.command(&["workflow", "list", "--output", "json"]).json();
    for id in listed.as_array().unwrap().iter().map(|it| text(&it["execution"]["workflowId"])) {
        let handle = client.get_workflow_handle::<temporalio_client::UntypedWorkflow>(&id);
        let history = handle.fetch_history(Default::default()).to_json().await.unwrap();
        std::fs::write(sample().join(if id == run { "run.json" } else { "batch.json" }), history).unwrap();
    }
}

#[test]
fn a_run_that_a_release_left_in_the_store_goes_on() {
    let mut rig = Rig::new();
    let address = rig.git.empty("calc");
    for name in ["store", "calc"] {
        rig.git.git(name, &format!("fetch -q '{}/{name}.bundle' 'refs/*:refs/*'", sample().display()));
    }
    let run = rig.git.git("store", "for-each-ref --format='%(refname:lstrip=3)'").trim().to_owned();
    let history: Value = std::fs::read_to_string(sample().join("run.json")).unwrap().parse().unwrap();
    let started = &history["events"][0]["attributes"]["WorkflowExecutionStartedEventAttributes"];
    let payload = text(&started["input"]["payloads"][0]["data"]);
    let mut input: Value = rig.owner.sh(&format!("echo {payload} | base64 -d")).parse().unwrap();
    (input["job"]["repository"], input["job"]["batch"]) = (address.into(), Value::Null);
    let start = ["workflow", "start", "--type", "takeover-run", "--task-queue", "takeover", "--workflow-id", &run];
    rig.server.command(&[&start[..], &["--input", &input.to_string()]].concat()).expect(0);
    rig.add_host(&[], |_| {});

    assert_eq!(dollars(&rig.wait(&run).expect(NEEDS_OWNER).json()), 0.2);
    rig.command(&["answer", &run, "1", "By all means."]).expect(DONE);
    let run = rig.wait(&run).expect(DONE).json();
    assert_eq!((&run["cycles"], dollars(&run)), (&json!(3), 0.3));
}
