//! Standing loops, with the real scheduler process.

use serde_json::{Value, json};
use takeover_testkit::model::{Step, WORKER, bash, going_on, hang, reply, text, tool};
use takeover_testkit::{Outcome, Running, kill, until};

use crate::{DONE, Rig, USAGE, assert_dollars};

const CEILINGS: [&str; 5] = ["--max-usd", "20", "--max-cycles", "20", "--yes"];

impl Rig {
    pub fn add_loop(&self, name: &str, more: &[&str]) -> Outcome {
        self.takeover(&[&["loop", "add", name, "Watch the deploy."], more, &CEILINGS].concat())
    }

    fn loops(&self) -> Value {
        self.takeover(&["loop", "list", "--json"]).expect(DONE).json()
    }

    pub fn the_loop(&self, name: &str) -> Value {
        self.loops()["loops"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    }

    pub fn until_loop(&self, name: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        until(&format!("{field} is {value}"), || self.the_loop(name)[field] == value);
        self.the_loop(name)
    }
}

fn news(news: &str) -> Step {
    reply(json!({ "status": "continue", "summary": "Looked.", "news": news }))
}

#[test]
fn a_loop_is_paused_edited_resumed_and_killed_and_still_ends_on_its_count() {
    let rig = Rig::new([
        news("First.").costing(0.25),
        bash("echo half >> notes.txt").costing(0.5),
        hang(),
        news("Second.").costing(1.0),
        news("Third.").costing(2.0),
    ]);
    rig.add_loop("deploy", &["--every", "1h", "--count", "3", "--model", "sonnet"]).expect(DONE).saying("UNVERIFIED");
    rig.until_loop("deploy", "fires", 1);
    rig.takeover(&["loop", "pause", "deploy"]).expect(DONE);
    until("the scheduler leaves", || rig.loops()["scheduler_pid"].is_null());

    rig.takeover(&["loop", "edit", "deploy", "--append", "Mind the database."]).expect(DONE);
    rig.takeover(&["loop", "resume", "deploy", "--every", "1s"]).expect(DONE);
    until("the second fire hangs", || rig.model.asked(WORKER).len() == 3);
    assert!(rig.shown().contains("Mind the database."));
    until("its first response is on disk", || {
        rig.takeover(&["status", "--run", "loop-deploy", "--json"]).json()["spent_usd"] == 0.75
    });
    kill(&rig.loops()["scheduler_pid"]);
    until("nothing survives", || rig.processes().is_empty());
    rig.takeover(&["loop", "health"]).expect(DONE).saying("the scheduler is down");
    rig.takeover(&["inbox"]).saying("Needs you").saying("the scheduler is down").saying("$0.75");

    rig.takeover(&["loop", "scheduler", "--detach"]).expect(DONE);
    let it = rig.until_loop("deploy", "state", "stopped");
    assert_eq!((&it["fires"], &it["reason"]), (&json!(3), &json!("its count of 3 is reached")));
    assert_dollars(&it, 3.75);
    assert_eq!(rig.show("takeover/loop-deploy", "notes.txt"), "half\n");
    let history = rig.takeover(&["loop", "history", "deploy", "--json"]).json();
    let changes: Vec<_> = history["history"].as_array().unwrap().iter().map(|line| line["change"].clone()).collect();
    let expected =
        ["added", "fired", "paused", "edited", "edited", "resumed", "interrupted", "fired", "fired", "stopped"];
    assert_eq!(changes, expected);
    until("the scheduler leaves", || rig.processes().is_empty());
}

#[test]
fn a_loop_that_has_ended_with_unverified_work_needs_its_owner() {
    let rig = Rig::new([bash("echo seen >> notes.txt"), news("Noted.")]);
    rig.add_loop("deploy", &["--every", "1h", "--count", "1", "--mode", "custom"]).expect(DONE);
    until("the scheduler leaves", || rig.the_loop("deploy")["fires"] == 1 && rig.loops()["scheduler_pid"].is_null());

    let entry = rig.takeover(&["inbox", "--json"]).json()["entries"][0].take();
    assert_eq!(json!([entry["stage"], entry["next"]]), json!(["needs_you", "takeover diff --run loop-deploy"]));
    let status = rig.takeover(&["status", "--run", "loop-deploy"]).saying("its count of 1 is reached").stdout;
    assert!(!status.contains("next fire"), "{status}");
    rig.takeover(&["report", "--run", "loop-deploy"]).saying("its count of 1 is reached");

    rig.takeover(&["accept", "--force", "--run", "loop-deploy"]).expect(DONE);
    assert_eq!(rig.takeover(&["inbox", "--json"]).json()["entries"][0]["stage"], "merged");
    rig.takeover(&["loop", "remove", "deploy"]).expect(DONE);
    rig.takeover(&["status", "--run", "loop-deploy"]).saying("none of your loops will fire it");
}

#[test]
fn a_loop_that_ends_on_failures_tells_its_owner_that_it_needs_them() {
    let rig = Rig::new([reply(json!({ "status": "blocked", "summary": "No access." }))]);
    rig.notify(crate::notifications::KEEP_EVENTS);
    rig.add_loop("deploy", &["--every", "1h", "--stop-after-failures", "1", "--mode", "custom"]).expect(DONE);
    assert!(rig.until_told("needs_owner")[0]["message"].as_str().unwrap().contains("failures in a row"));
    until("the scheduler leaves", || rig.processes().is_empty());
}

#[test]
fn a_trigger_that_breaks_shows_in_the_inbox() {
    let rig = Rig::new([]);
    rig.write("look.sh", "exit 1");
    rig.add_loop("deploy", &["--on", "watch-cmd:sh look.sh", "--poll", "1s", "--mode", "custom"]).expect(DONE);
    rig.write("look.sh", "exit 127");
    until("it needs its owner", || rig.takeover(&["inbox", "--json"]).json()["entries"][0]["stage"] == "needs_you");
    rig.takeover(&["loop", "stop", "--all"]).expect(DONE);
}

#[test]
fn all_loops_are_resumed_with_a_raised_ceiling_and_not_without() {
    let rig = Rig::new([news("First."), news("Second.")]);
    let terms = ["--every", "1s", "--max-usd", "9", "--max-cycles", "1", "--mode", "custom", "--yes"];
    rig.takeover(&[&["loop", "add", "deploy", "Watch."], &terms[..]].concat()).expect(DONE);
    rig.until_loop("deploy", "state", "halted");
    rig.takeover(&["loop", "resume", "--all"]).expect(DONE);
    assert_eq!(rig.the_loop("deploy")["state"], "halted");
    rig.takeover(&["loop", "resume", "--all", "--max-cycles", "2", "--yes"]).expect(DONE);
    rig.until_loop("deploy", "fires", 2);
    until("the scheduler leaves", || rig.processes().is_empty());
    assert!(!rig.takeover(&["loop", "history", "deploy"]).stdout.contains("interrupted"));
}

#[test]
fn a_bad_interval_cron_line_or_trigger_shows_an_accepted_form_and_changes_nothing() {
    let rig = Rig::new([going_on()]);
    for (flags, form) in [
        (&["--every", "5"][..], "45m"),
        (&["--every", "-5m"], "45m"),
        (&["--cron", "61 * * * *"], "* *"),
        (&["--cron", "0 0 30 2 *"], "* *"),
        (&["--cron", "0 3 29 2 *", "--until", "12:00"], "a later --until"),
        (&["--on", "pr-merged:soon"], "pr-merged:"),
        (&["--on", "moon"], "port-open:"),
        (&["--every", "5m", "--window", "9-5"], "09:00-18:00"),
        (&[], "--every 5m"),
    ] {
        rig.add_loop("bad", flags).expect(USAGE).saying(form);
    }
    rig.takeover(&["loop", "add", "bad", "Watch.", "--every", "5m", "--yes"]).expect(USAGE).saying("--max-usd");
    rig.add_loop("../bad", &["--every", "5m"]).expect(USAGE);
    assert_eq!(rig.loops(), json!({ "loops": [], "scheduler_pid": null }));
}

#[test]
fn an_edited_trigger_is_tried_first_and_keeps_the_poll_that_was_chosen() {
    let rig = Rig::new([]);
    rig.add_loop("flag", &["--on", "watch-cmd:test -f one", "--poll", "7h", "--mode", "custom"]).expect(DONE);
    rig.takeover(&["loop", "edit", "flag", "--on", "watch-cmd:tesst -f two"]).expect(USAGE).saying("exited 127");
    rig.takeover(&["loop", "edit", "flag", "--on", "watch-cmd:test -f two"]).expect(DONE);
    let stored: Value =
        serde_json::from_str(&rig.read(rig.home.join(".local/state/takeover/loops/flag.json"))).unwrap();
    assert!(["test -f two", "25200"].iter().all(|it| stored["cadence"].to_string().contains(it)), "{stored}");
}

#[test]
fn the_editor_changes_the_prompt_unless_it_fails() {
    let mut rig = Rig::new([going_on()]);
    rig.add_loop("nightly", &["--cron", "0 3 29 2 *"]).expect(DONE);
    rig.set("EDITOR", "sed -i s/deploy/queue/");
    rig.takeover(&["loop", "edit", "nightly"]).expect(DONE);
    rig.set("EDITOR", "false");
    rig.takeover(&["loop", "edit", "nightly"]).expect(USAGE);
    assert_eq!(rig.the_loop("nightly")["prompt"], "Watch the queue.");
}

#[test]
fn during_a_fire_new_ceilings_hold_at_once_and_a_task_cannot_be_changed() {
    let rig = Rig::new([bash("sleep 600").costing(1.0), bash("sleep 600")]);
    let add = ["loop", "add", "item", "--from-task", "Fix it.", "--every", "1s", "--model", "sonnet"];
    rig.takeover(&[&add[..], &CEILINGS].concat()).expect(DONE);
    rig.until_running("sleep 600");
    for change in [["--append", "And more."], ["--gate", "false"]] {
        rig.takeover(&[&["loop", "edit", "item"], &change[..]].concat()).expect(USAGE).saying("takeover steer");
    }
    rig.takeover(&["loop", "edit", "item", "--max-usd", "0.5"]).expect(DONE);
    assert_eq!(rig.until_loop("item", "state", "halted")["reason"], "the ceiling of $0.50 is reached");

    rig.takeover(&["loop", "resume", "item", "--max-usd", "9", "--max-time", "1s"]).expect(DONE);
    rig.until_loop("item", "state", "halted");
    rig.takeover(&["loop", "resume", "item"]).expect(USAGE).saying("loop resume item --max-time 2s");
}

#[test]
fn a_plan_item_becomes_a_loop_that_ends_when_it_is_verified() {
    let rig = Rig::new([bash(takeover_testkit::FIX), takeover_testkit::model::done()]);
    rig.write("plan.md", "Test command: `sh check.sh`\n\n- [x] Write double\n- [ ] Repair square\n");
    let add = ["loop", "add", "item", "--from-task", "plan.md#2", "--every", "1s"];
    rig.takeover(&[&add[..], &CEILINGS].concat()).expect(DONE).saying("sh check.sh");
    let it = rig.until_loop("item", "state", "stopped");
    assert_eq!((&it["reason"], &it["prompt"]), (&json!("its task is verified"), &json!("Repair square")));
    assert!(it["verified_commit"].is_string());
}

#[test]
fn a_merged_pull_request_is_seen_through_the_real_gh() {
    let mut rig = Rig::new([going_on()]);
    let github = rig.install_github();
    let pull_request = |state| json!({ "data": { "repository": { "pullRequest": { "number": 7, "state": state } } } });
    let trigger = ["--on", "pr-merged:7", "--poll", "1s"];
    rig.add_loop("merged", &trigger).expect(USAGE).saying("404");

    github.answer("pullRequest", pull_request("OPEN"));
    rig.add_loop("merged", &trigger).expect(DONE);
    rig.until_loop("merged", "probe", "not yet");
    github.answer("pullRequest", pull_request("CLOSED"));
    rig.until_loop("merged", "probe", "BROKEN: pull request 7 was closed without being merged");
    assert_eq!(rig.model.requests().len(), 0);

    github.answer("pullRequest", pull_request("MERGED"));
    assert_eq!(rig.until_loop("merged", "state", "stopped")["fires"], 1);
    rig.env.retain(|name, _| name != "GH_TOKEN" && name != "GH_HOST");
    rig.add_loop("merged", &trigger).expect(USAGE).saying("gh auth login");
}

#[test]
fn finished_checks_are_seen_through_the_real_gh() {
    let mut rig = Rig::new([going_on()]);
    let github = rig.install_github();
    let run = |sha, status, conclusion: Option<&str>| json!({ "check_runs": [{ "head_sha": sha, "name": "build", "status": status, "conclusion": conclusion }] });
    github.answer("commits/main/status", json!({ "sha": "aaa", "state": "pending", "statuses": [] }));
    github.answer("commits/main/check-runs", run("aaa", "in_progress", None));
    rig.add_loop("ci", &["--on", "ci-status:main", "--poll", "1s"]).expect(DONE);
    rig.until_loop("ci", "probe", "not yet");

    github.answer("commits/main/check-runs", run("aaa", "completed", Some("failure")));
    rig.until_loop("ci", "fires", 1);
    assert!(rig.shown().contains("build: failure"));
    github.answer("commits/main/check-runs", run("bbb", "completed", Some("success")));
    rig.until_loop("ci", "fires", 2);
    rig.takeover(&["loop", "stop", "--all"]).expect(DONE);
}

#[test]
fn jobs_as_the_real_cron_list_returns_them_arrive_paused_and_need_ceilings() {
    let job = json!({ "cron": "*/5 * * * *", "prompt": "Check the queue.", "recurring": true });
    let rig = Rig::new([going_on()]);
    rig.model.script("", [tool("CronCreate", job), tool("CronList", json!({})), text("Listed.")]);
    let session =
        ["-p", "List.", "--output-format", "stream-json", "--verbose", "--allowedTools", "CronCreate,CronList"];
    let stream = Running::start(rig.command("claude").args(session)).finish().expect(DONE).stdout;
    let events = stream.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let listed = events.map(|event| event["tool_use_result"].clone()).find(|result| result["jobs"].is_array()).unwrap();

    let adopted = rig.takeover(&["loop", "adopt", &listed.to_string(), "--json"]).expect(DONE).json();
    assert_eq!(adopted["delete_ids"], json!([listed["jobs"][0]["id"]]));
    let it = rig.the_loop("check-the-queue");
    assert_eq!((&it["state"], &it["prompt"]), (&json!("paused"), &json!("Check the queue.")));
    rig.takeover(&["loop", "resume", "--all"]).expect(USAGE).saying("--max-usd");
    rig.takeover(&[&["loop", "resume", "--all"][..], &CEILINGS].concat()).expect(DONE).saying("active");
}

#[test]
fn a_paused_loops_file_is_adopted_once_and_exported_with_a_canary() {
    let rig = Rig::new([going_on()]);
    let prompt = "Line one.\n\n$(touch pwned) `x` \u{1b}[31m".to_owned() + &" more".repeat(500);
    let job = json!({ "cron": "7 9 * * 1-5", "prompt": prompt, "recurring": true, "label": "Stand Up",
        "cadence_human": "weekday mornings", "paused_at": "2026-01-05T10:00:00Z", "id_original": "ab12", "canary_added": false });
    rig.write(rig.home.join(".claude/.paused-loops.json"), &format!("\u{feff}[\r\n{job}\r\n]\r\n"));
    rig.takeover(&["loop", "adopt"]).expect(DONE).saying("ab12");
    rig.takeover(&["loop", "adopt"]).expect(DONE).saying("adopted before");
    assert_eq!(rig.the_loop("stand-up")["prompt"], prompt);

    let exported = rig.takeover(&["loop", "export"]).expect(DONE).json();
    let text = exported[0]["prompt"].as_str().unwrap();
    assert!(text.starts_with(&prompt));
    assert!(text.ends_with("tell the user that it fired."));
    for field in ["cron", "recurring", "label", "cadence_human", "id_original"] {
        assert_eq!(exported[0][field], job[field]);
    }
    assert_eq!(exported[0]["canary_added"], true);
}

#[test]
fn service_units_start_this_program() {
    let rig = Rig::new([]);
    rig.takeover(&["loop", "service", "systemd"])
        .expect(DONE)
        .saying(&format!("ExecStart=\"{}\" loop scheduler", crate::TAKEOVER));
    rig.write("unit.plist", &rig.takeover(&["loop", "service", "launchd"]).expect(DONE).stdout);
    let read =
        rig.sh(r#"python3 -c 'import plistlib; print(*plistlib.load(open("unit.plist", "rb"))["ProgramArguments"])'"#);
    assert_eq!(read.trim(), format!("{} loop scheduler", crate::TAKEOVER));
}

#[test]
fn a_loops_commit_has_each_wording_of_its_prompt_and_its_health_names_the_ceiling() {
    let rig = Rig::new((1..4).flat_map(|turn| [bash(&format!("touch {turn}.txt")), takeover_testkit::model::done()]));
    let terms = "--every 1s --review off --mode custom --max-usd 9 --max-cycles 1 --yes".split(' ');
    let add = ["loop", "add", "notes", "Write notes.", "--gate", takeover_testkit::GREEN_GATE];
    rig.takeover(&add.into_iter().chain(terms).collect::<Vec<_>>()).expect(DONE);
    rig.until_loop("notes", "state", "halted");
    rig.takeover(&["loop", "health"]).saying("takeover loop resume notes --max-cycles 2, or");
    rig.takeover(&["loop", "edit", "notes", "--prompt", "Write docs."]).expect(DONE);
    rig.takeover(&["loop", "resume", "notes", "--max-cycles", "3"]).expect(DONE);
    until("the scheduler leaves", || rig.the_loop("notes")["fires"] == 3 && rig.loops()["scheduler_pid"].is_null());
    rig.takeover(&["accept", "--run", "loop-notes"]).expect(DONE);
    assert!(rig.sh("git log -1 --format=%B").starts_with("Write notes\n\nRevised: Write docs.\n\n"));
    assert_eq!(rig.sh("git log -1 --format=%B | grep -c Revised; echo *.txt"), "1\n1.txt 2.txt 3.txt\n");
}

#[test]
fn a_loop_gets_neither_another_shells_secret_nor_one_that_its_trigger_prints() {
    let mut rig = Rig::new([news("Seen.")]);
    rig.write("takeover.toml", "[fence.worker]\npass_env = ['DATABASE_URL']\n");
    rig.write(".env", "DB_PASSWORD=made-up-in-a-file\n");
    rig.set("DATABASE_URL", "postgres://app:made-up-first@a.invalid/a");
    rig.add_loop("first", &["--on", "watch-cmd:cat .env; echo $DATABASE_URL", "--mode", "custom"]).expect(DONE);
    rig.until_loop("first", "fires", 1);
    assert!(rig.shown().contains("DB_PASSWORD=[masked]") && !rig.shown().contains("made-up-first"));

    rig.set("DATABASE_URL", "postgres://app:made-up-second@b.invalid/b");
    rig.add_loop("second", &["--every", "1s", "--mode", "custom"]).expect(DONE);
    let it = rig.until_loop("second", "state", "halted");
    assert!(it["reason"].to_string().contains("DATABASE_URL has another value"), "{it}");
    assert_eq!(rig.model.asked(WORKER).len(), 1);
    rig.takeover(&["loop", "stop", "--all"]).expect(DONE);
}

#[test]
fn work_that_was_refused_does_not_meet_a_loops_success_command() {
    let done = takeover_testkit::model::done;
    let rig = Rig::new([bash("sed -i '/test_square/,$d' test_calc.py"), done(), done()]);
    let gate = takeover_testkit::GATE;
    let terms = ["--every", "1s", "--gate", gate, "--stop-when", gate, "--stop-after-failures", "2", "--review", "off"];
    rig.add_loop("mend", &terms).expect(DONE);
    assert_eq!(rig.until_loop("mend", "state", "stopped")["reason"], "its limit on failures in a row, 2, is reached");
}

#[test]
fn a_loop_whose_project_has_moved_is_resumed_in_the_new_place() {
    let mut rig = Rig::new([news("First."), news("Second.")]);
    rig.add_loop("deploy", &["--every", "1h", "--count", "2", "--mode", "custom"]).expect(DONE);
    rig.until_loop("deploy", "fires", 1);
    let moved = rig.repo.with_file_name("moved");
    std::fs::rename(std::mem::replace(&mut rig.world.repo, moved.clone()), moved).unwrap();
    rig.takeover(&["runs"]).expect(DONE);
    rig.takeover(&["loop", "health"]).saying("the project is gone");
    assert_eq!(rig.stages(), ["loop-deploy needs_you"]);
    let at_home = ["loop", "resume", "deploy"];
    Running::start(rig.command(crate::TAKEOVER).current_dir(&rig.home).args(at_home)).finish().saying("its new place");
    rig.takeover(&["loop", "resume", "deploy", "--every", "1s"]).expect(DONE);
    rig.until_loop("deploy", "fires", 2);
    until("the scheduler leaves", || rig.processes().is_empty());
    assert!(!rig.takeover(&["loop", "history", "deploy"]).stdout.contains("interrupted"));
}
