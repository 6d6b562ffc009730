//! What each release has stored, in tests/formats, opened by this one.

use std::path::Path;

use serde_json::{Value, json};
use takeover_testkit::{Outcome, Running, World};

use crate::{DONE, FAILED, TAKEOVER};

const STATE: &str = "~/.local/state/takeover";

/// A project and a home as the release that wrote format `version` left them.
fn restored(version: u32) -> World {
    let (world, sample) =
        (World::new(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{version}")));
    world.sh(&format!(
        "set -e; sample='{}'; git fetch -qfu \"$sample/project.bundle\" 'refs/*:refs/*'; git reset -q --hard; \
         cp -r \"$sample/records\" .takeover; cp \"$sample/export.tar\" ..; mkdir -p {STATE} ~/.config/takeover; \
         cp -r \"$sample\"/state/* {STATE}; cp \"$sample/notify.toml\" ~/.config/takeover; \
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

fn opens_whole(version: u32, expected: &str) {
    let world = restored(version);
    let runs = json(&world, "runs")["runs"].as_array().unwrap().clone();
    let outline: Vec<_> =
        runs.iter().map(|run| format!("{} {} {}", run["state"], run["cycles"], run["spent_usd"])).collect();
    assert_eq!(outline.join("; ").replace('"', ""), expected);
    for id in runs.iter().map(|run| run["run"].as_str().unwrap()) {
        let lines = world.read(format!(".takeover/runs/{id}/journal.jsonl"));
        let stored =
            lines.lines().map(|line| serde_json::from_str(&format!("{}}}", line.rsplit_once(",\"sum\"").unwrap().0)));
        let stored = Value::Array(stored.collect::<Result<_, _>>().unwrap());
        assert!(keeps(&json(&world, &format!("log --run {id}"))["records"], &stored), "{id}");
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
