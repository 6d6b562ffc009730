//! What each release has stored, in tests/formats, opened by this one.

use std::path::Path;

use serde_json::{Value, json};
use takeover::{FollowedRun, Host};
use takeover_testkit::model::{bash, done};
use takeover_testkit::{FIX, Outcome, Running, Signal, World, until};

use crate::{DONE, FAILED, Rig, TAKEOVER};

const STATE: &str = "~/.local/state/takeover";

/// A project and a home as the release that wrote format `version` left them.
fn restored(version: u32) -> World {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{version}"));
    let world = restored_from(&sample);
    let sample = sample.display();
    world.sh(&format!(
        "mkdir -p ~/.config/takeover && cp '{sample}/notify.toml' ~/.config/takeover && cp '{sample}/export.tar' .."
    ));
    world
}

fn restored_from(sample: &Path) -> World {
    let world = World::new(&[]);
    world.sh(&format!(
        "set -e; sample='{}'; git fetch -qfu \"$sample/project.bundle\" 'refs/*:refs/*'; git reset -q --hard; \
         cp -r \"$sample/records\" .takeover; mkdir -p {STATE}; cp -r \"$sample\"/state/* {STATE}; \
         find {STATE} -type f -exec sed -i \"s|PROJECT|$PWD|\" {{}} +",
        sample.display()
    ));
    world
}

fn takeover(world: &World, line: &str) -> Outcome {
    Running::start(world.command(TAKEOVER).args(line.split(' ')).arg("--json")).finish()
}

fn json(world: &World, line: &str) -> Value {
    takeover(world, line).expect(DONE).json()
}

/// Whether `now` has all that `stored` has. It may have gained fields.
fn keeps(now: &Value, stored: &Value) -> bool {
    match (now, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| keeps(&now[name], value)),
        (Value::Array(now), Value::Array(stored)) => {
            now.len() == stored.len() && now.iter().zip(stored).all(|it| keeps(it.0, it.1))
        }
        _ => now == stored,
    }
}

#[test]
fn format_1_opens_whole() {
    // Runs that do not say when they began are listed by their ids.
    opens_whole(1, "needs_owner 4 2.75; braked 1 0.5; done 1 0.75; done 1 0.75; resting 2 1.5");
}

#[test]
fn format_2_opens_whole() {
    opens_whole(2, "needs_owner 4 2.75; done 1 0.75; done 1 0.75; resting 2 1.5; braked 1 0.5");
}

fn assert_journal_is_whole(world: &World, id: &str) {
    let lines = world.read(format!(".takeover/runs/{id}/journal.jsonl"));
    let stored =
        lines.lines().map(|line| serde_json::from_str(&format!("{}}}", line.rsplit_once(",\"sum\"").unwrap().0)));
    let stored = Value::Array(stored.collect::<Result<_, _>>().unwrap());
    assert!(keeps(&json(world, &format!("log --run {id}"))["records"], &stored), "{id}");
}

fn opens_whole(version: u32, expected: &str) {
    let world = restored(version);
    let runs = json(&world, "runs")["runs"].as_array().unwrap().clone();
    let outline: Vec<_> =
        runs.iter().map(|run| format!("{} {} {}", run["state"], run["cycles"], run["spent_usd"])).collect();
    assert_eq!(outline.join("; ").replace('"', ""), expected);
    for id in runs.iter().map(|run| run["run"].as_str().unwrap()) {
        assert_journal_is_whole(&world, id);
    }
    assert_eq!(
        json(&world, &format!("verify --run {}", runs[0]["run"].as_str().unwrap()))["receipts"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert!(keeps(
        &json(&world, "fleet status"),
        &json!({ "state": "done", "members": [{ "state": "merged" }, { "state": "merged" }] })
    ));
    assert!(keeps(
        &json(&world, "loop list"),
        &json!({ "loops": [{ "state": "paused", "fires": 2, "stops": { "failures": 3 } }] })
    ));
    takeover(&world, "loop history chore").expect(DONE).saying("halted");
    takeover(&world, "restore --dry-run").expect(DONE).saying("Half way.").saying("Carry on");
    assert!(keeps(&json(&world, "notify"), &json!({ "hooks": 1, "webhooks": 1 })));
    json(&world, "fleet validate");
}

#[test]
fn a_stored_run_is_resumed_in_place_or_from_its_export() {
    let preparations = [&[][..], &["discard --yes", "import ../export.tar"]];
    for (version, preparation) in [1, 2].into_iter().flat_map(|version| preparations.map(|it| (version, it))) {
        let world = restored(version);
        preparation.iter().for_each(|line| _ = json(&world, line));
        // The first sample's scripted judge does not report on criteria.
        world.sh(r#"sed -i '/"criteria"/!s/"approve",/& "criteria": [{"number": 1, "met": true}],/' agent.sh"#);
        let expected = json!({ "state": "done", "cycles": 2, "spent_usd": 1.25, "punchlist": [{ "question": "May this be released?" }] });
        // Nor does its gate read any source.
        let resume = ["resume", "--max-cycles", "2", "--gate", "sh -n agent.sh && ! grep -s broken *.txt", "--json"];
        let resumed = Running::start(world.command(TAKEOVER).args(resume)).finish().expect(DONE).json();
        assert!(keeps(&resumed, &expected), "{resumed}");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let world = restored(1);
    let raise = r#"-name '*.json*' -exec sed -i -E 's/"format": ?1,/"format":9,/' {} +"#;
    world.sh(&format!("mkdir ../new; tar -xf ../export.tar -C ../new; find -L .takeover {STATE} ../new {raise}; cd ../new; tar -cf ../new.tar *"));
    let stored = || world.sh(&format!("find -L .takeover {STATE} -name '*.json*' | sort | xargs cat"));
    let (before, receipt) = (stored(), world.sh("find -L .takeover -path '*/receipts/*' | head -1"));
    let lines = [
        "status",
        "resume",
        "fleet resume",
        "loop resume chore",
        "restore",
        "import ../new.tar",
        &format!("verify {}", receipt.trim()),
    ];
    for line in lines {
        takeover(&world, line)
            .expect(FAILED)
            .saying("is in format 9; this version reads up to")
            .saying("Upgrade takeover");
    }
    assert_eq!(stored(), before);
}

#[test]
fn the_inbox_has_what_the_release_stored_once_a_command_is_used_there() {
    let world = restored(1);
    let runs = json(&world, "runs")["runs"].take();
    let entries = json(&world, "inbox")["entries"].take();
    assert!(entries.as_array().unwrap().iter().any(|it| it["run"] == runs[0]["run"]), "{entries:#}");
}

/// The sample of a queue whose first task is waiting on its pull request. `make_the_sample_of_a_queue` made it.
fn queue_sample() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/queue-1")
}

#[test]
#[ignore = "a sample is made once for each format, and is then never changed"]
fn make_the_sample_of_a_queue() {
    std::fs::create_dir(queue_sample()).unwrap();
    let mut rig = Rig::new([bash(FIX), done()]);
    let _github = rig.host_on_github();
    let terms = "--max-usd 5 --max-cycles 3 --mode custom --yes";
    json(&rig, &format!("queue add Mend. --criterion Squares. --pr --merge {terms}"));
    json(&rig, &format!("queue add Extend. --after 1 {terms}"));
    let shift = rig.start(&["queue", "run", "--max-usd", "10", "--poll", "1s", "--yes"]);
    until("it waits on the forge", || {
        !takeover(&rig, "status --run task-1").json()["pull_request"]["waits_for"].is_null()
    });
    shift.signal(Signal::KILL);
    shift.finish();
    let followed = rig.start(&["follow", "--run", "task-1", "--merge"]);
    until("it is noted", || !rig.sh(&format!("ls {STATE}/followed; true")).is_empty());
    followed.signal(Signal::KILL);
    rig.sh(&format!(
        "set -e; sample='{}'; project=$PWD; git bundle create -q \"$sample/project.bundle\" --all; mkdir \"$sample/records\" \"$sample/state\"; \
         cd .takeover; find -L . -name '*.json*' -not -path '*/cycles/*' -exec cp --parents {{}} \"$sample/records\" ';'; \
         cd {STATE}; find queue followed -type f -size +0 -exec cp --parents {{}} \"$sample/state\" ';'; \
         find \"$sample/state\" -type f -exec sed -i \"s|$project|PROJECT|g; s|$HOME|/home/owner|g\" {{}} +",
        queue_sample().display()
    ));
}

#[test]
fn a_stored_queue_and_its_pull_request_open_whole() {
    let world = restored_from(&queue_sample());
    let host = Host::with_env(&world.env);
    let stored = |files: &str| world.sh(&format!("cat {STATE}/{files}")).parse::<Value>().unwrap();
    let queue = takeover::queue::Queue::of(host.clone());
    for task in queue.all().unwrap() {
        assert!(keeps(&json!(task), &stored(&format!("queue/tasks/{}.json", task.id))), "{}", task.id);
    }
    assert!(keeps(&json!(queue.shift().unwrap()), &stored("queue/shift.json")));
    assert!(keeps(&json!(FollowedRun::all(&host)), &json!([stored("followed/*")])));
    assert_journal_is_whole(&world, "task-1");
    let status = json!({ "criteria": [{ "text": "Squares." }], "pull_request": { "state": "open" } });
    assert!(keeps(&json(&world, "status --run task-1"), &status));
    assert_eq!(json(&world, "inbox")["entries"].as_array().unwrap().len(), 2);
}
