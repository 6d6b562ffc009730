//! The library and the command line, each on the other's runs.

use std::sync::{Arc, Mutex};

use serde_json::json;
use takeover::report::Form;
use takeover::*;
use takeover_testkit::model::{JUDGE, bash, done};
use takeover_testkit::{FIX, GATE};

use crate::{BRAKED, DONE, Rig, STOPPED, USAGE};

fn library(rig: &Rig) -> Takeover {
    Takeover::on(Host::with_env(&rig.env))
}

fn recipe(cycles: u32) -> Recipe {
    Recipe::goal("Make the tests pass.").gate(GATE).ceilings(Usd::from_micros(4_123_456), cycles)
}

#[tokio::test]
async fn a_recipe_brings_every_check_and_the_command_line_resumes_its_run() {
    let rig = Rig::new([
        bash("sed -i '/def test_square/,$d' test_calc.py"),
        done(),
        bash(&format!("git checkout main -- .; {FIX}")),
        done(),
    ]);
    rig.write("takeover.toml", "protect = ['check.sh']\n");
    let mut engine = library(&rig).start(&rig.repo, recipe(1).without_review()).await.unwrap();
    let (status, state) = (engine.run().await.unwrap(), engine.state());
    drop(engine);
    assert_eq!((status.state, status.verified_commit, status.tier), (RunState::Braked, None, Tier::Bubblewrap));
    let names: Vec<_> = state.verifiers.iter().map(|it| it.name.as_str()).collect();
    assert_eq!(names, ["canary", "integrity", "shortcuts", "cold", "gates", "protected", "watched"]);

    rig.takeover(&["resume", "--max-cycles", "2", "--review", "final"]).expect(DONE);
    assert_eq!(rig.model.asked(JUDGE).len(), 1);
    let run = library(&rig).repository(&rig.repo).await.unwrap().runs().find(None).unwrap();
    assert_eq!(run.control().state().await.unwrap().settings.ceilings.usd, Usd::from_micros(4_123_456).into());
}

#[tokio::test]
async fn a_program_resumes_reports_on_and_merges_the_command_lines_run() {
    let mut rig = Rig::new([bash("touch a"), done(), bash(&format!("{FIX}; echo shortword > a")), done()]);
    rig.set("DEPLOY_TOKEN", "shortword");
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    let told = Arc::new(Mutex::new(Vec::new()));
    let inbox = told.clone();
    let takeover = library(&rig).on_notice(move |notice| inbox.lock().unwrap().push(notice.event));
    let run = takeover.repository(&rig.repo).await.unwrap().runs().find(None).unwrap();
    let more = Recipe::default().ceilings(Usd::dollars(5), 9);
    assert_eq!(
        takeover.resume(&run, more, Reload::default()).await.unwrap().run().await.unwrap().state,
        RunState::Done
    );
    assert_eq!(*told.lock().unwrap(), [notify::Kind::Done]);

    let report = Report::of(&run).await.unwrap();
    assert_eq!(
        report.history.iter().map(|cycle| (cycle.refused, cycle.accepted)).collect::<Vec<_>>(),
        [(true, false), (false, true)]
    );
    assert_eq!(report.json(), rig.takeover(&["report", "--json"]).json());
    let page = report.render(Form::Html).unwrap();
    assert_eq!((page.contains(">[masked]<"), page.contains("shortword")), (true, false));

    rig.sh("touch mine; git add mine; git commit -qm Mine");
    let work = Landing::verified(&run).await.unwrap();
    assert!(matches!(
        work.merge(|| takeover.merge_checks(&work)).await.unwrap(),
        Landed::Merged { assessment: Some(_), .. }
    ));
    rig.sh(GATE);
}

#[tokio::test]
async fn a_run_with_a_programs_own_parts_is_never_taken_up_without_them() {
    let (rig, strict) = (Rig::new([]), |_: &Change| Verdict::default());
    let worker = || ScriptedWorker::new([ScriptStep::run(FIX).done("")]);
    let whole = library(&rig).worker(worker()).verifier(strict);
    let run = whole.start(&rig.repo, recipe(1).without_review()).await.unwrap().records().clone();
    rig.takeover(&["resume"]).expect(USAGE).saying("its own verifier");
    assert!(library(&rig).verifier(strict).attach(&run).await.err().unwrap().to_string().contains("its own worker"));
    assert_eq!(whole.attach(&run).await.unwrap().run().await.unwrap().state, RunState::Done);

    rig.sh("touch mine; git add mine; git commit -qm Mine");
    rig.takeover(&["accept"]).expect(USAGE).saying("its own verifier");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_recipe_is_stored_with_the_keys_of_the_configuration() {
    let stored = json!({ "goal": "Make the tests pass.", "gates": [GATE], "max_usd": 4.123456, "max_cycles": 2 });
    assert_eq!(serde_json::from_value::<Recipe>(stored).unwrap(), recipe(2));
    assert_eq!(serde_json::from_value::<Recipe>(json!(recipe(2))).unwrap(), recipe(2));
}

#[test]
fn detaching_leaves_the_stop_file_alone() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.write(".takeover/STOP", "");
    rig.goal(&["--detach"]).expect(STOPPED);
    assert!(rig.repo.join(".takeover/STOP").exists());
    assert!(rig.model.requests().is_empty());
}

#[test]
fn the_debug_log_tells_what_happens_and_keeps_secrets() {
    let mut rig = Rig::new([bash(FIX), done()]);
    rig.set("DEPLOY_TOKEN", "shortword");
    rig.set("TAKEOVER_LOG", "Debug");
    let ran = rig.goal(&["--gate", "sh check.sh shortword"]);
    assert!(!ran.stderr.contains("shortword"), "{}", ran.stderr);
    assert_eq!(ran.expect(DONE).saying("DEBUG").saying("Baselined").json()["state"], "done");
    rig.set("TAKEOVER_LOG", "loud");
    rig.takeover(&["status"]).expect(USAGE).saying("TAKEOVER_LOG cannot be `loud`");
}
