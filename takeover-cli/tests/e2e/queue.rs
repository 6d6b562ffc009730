//! The queue and the inbox.

use serde_json::{Value, json};
use takeover_testkit::model::{Step, WORKER, bash, done, reply};
use takeover_testkit::{FIX, GREEN_GATE, Hosting, Outcome, Running, Signal, until};

use crate::notifications::KEEP_EVENTS;
use crate::{BRAKED, DONE, NEEDS_OWNER, Rig, STOPPED, TAKEOVER, USAGE, asking};

const WORK: [&str; 5] = ["queue", "run", "--max-usd", "10", "--yes"];

fn writes(name: &str) -> [Step; 2] {
    [bash(&format!("ls > {name}")), done()]
}

fn blocked() -> [Step; 2] {
    [(); 2].map(|()| asking("blocked", "May this be released?"))
}

impl Rig {
    fn enqueue(&self, words: &[&str]) -> Outcome {
        let terms = [
            "--gate",
            GREEN_GATE,
            "--max-usd",
            "5",
            "--max-cycles",
            "3",
            "--review",
            "off",
            "--mode",
            "custom",
            "--yes",
        ];
        self.takeover(&[&["queue", "add"], words, &terms].concat())
    }

    /// A command that is typed outside any repository.
    fn at_home(&self, arguments: &[&str]) -> Outcome {
        Running::start(self.command(TAKEOVER).current_dir(&self.home).args(arguments)).finish()
    }

    /// Each entry's id and stage.
    pub(crate) fn stages(&self) -> Vec<String> {
        let entries = self.at_home(&["inbox", "--json"]).expect(DONE).json()["entries"].take();
        let line = |it: &Value| format!("{} {}", it["run"].as_str().unwrap(), it["stage"].as_str().unwrap());
        entries.as_array().unwrap().iter().map(line).collect()
    }
}

#[test]
fn tasks_go_in_their_order_and_one_that_needs_the_owner_holds_up_only_those_after_it() {
    let rig = Rig::new([blocked(), writes("c")].concat());
    rig.enqueue(&["Write a."]).expect(DONE).saying("task-1");
    rig.takeover(&["stop"]).expect(USAGE).saying("takeover queue remove task-1");
    rig.enqueue(&["Write b.", "--after", "task-1"]).expect(DONE);
    rig.enqueue(&["Write b.", "--after", "task-9"]).expect(USAGE).saying("no task `task-9`");
    rig.enqueue(&["Write d."]).expect(DONE);
    rig.enqueue(&["Write c."]).expect(DONE);
    rig.at_home(&["queue", "move", "4", "2"]).expect(DONE);
    assert_eq!(rig.stages(), ["task-1 queued", "task-4 queued", "task-2 queued", "task-3 queued"]);
    rig.at_home(&["queue", "remove", "task-1"]).expect(USAGE).saying("task-2 comes after");
    rig.enqueue(&["Write e.", "--after", "3"]).expect(DONE);
    rig.at_home(&["queue", "remove", "task-3", "task-5"]).expect(DONE);
    rig.at_home(&["queue", "run", "--yes"]).expect(USAGE).saying("--max-usd");
    assert!(rig.model.requests().is_empty());

    rig.at_home(&WORK).expect(NEEDS_OWNER);
    assert_eq!(rig.stages(), ["task-1 needs_you", "task-4 ready", "task-2 queued"]);
    rig.notify(KEEP_EVENTS);
    rig.at_home(&["notify", "--digest"]).expect(DONE);
    assert!(rig.until_told("digest")[0]["message"].as_str().unwrap().contains("Needs you: 1"));
    rig.terminal(&format!("cd ~ && {TAKEOVER} watch")).until("ready to review");

    rig.model.script(WORKER, [writes("a"), writes("b")].concat());
    rig.at_home(&["answer", "1", "Yes.", "--run", "task-1"]).expect(DONE);
    rig.at_home(&WORK).expect(DONE);
    rig.at_home(&["accept", "--run", "task-1"]).expect(DONE);
    rig.at_home(&WORK).expect(DONE);
    assert_eq!(rig.stages(), ["task-2 ready", "task-4 ready", "task-1 merged"]);
    assert!(rig.show("takeover/task-2", "b").lines().any(|name| name == "a"));
}

#[test]
fn one_ceiling_holds_across_a_kill_and_no_task_is_lost_or_run_twice() {
    // At the prices of the model that answers, each step is a dollar.
    let costly = |name| writes(name).map(|step| step.costing(0.5));
    let rig = Rig::new(costly("a").into_iter().chain([bash("sleep 600").costing(0.5)]));
    ["a", "b", "c"].iter().for_each(|name| drop(rig.enqueue(&[&format!("Write {name}.")]).expect(DONE)));
    let mut killed = rig.start(&["queue", "run", "--max-usd", "5", "--yes"]);
    until("the second is at work", || {
        killed.has_ended() || rig.processes().iter().any(|it| it.starts_with("sleep 600"))
    });
    assert!(!killed.has_ended(), "{}", killed.finish().stderr);
    rig.takeover(&WORK).expect(USAGE).saying("being worked already");
    killed.signal(Signal::KILL);
    killed.finish();
    until("the worker has ended", || rig.processes().is_empty());

    rig.model.script(WORKER, costly("b"));
    let braked = rig.takeover(&["queue", "run", "--max-usd", "3.9", "--yes", "--json"]).expect(BRAKED).json();
    crate::assert_dollars(&braked, 4.0);
    assert!(rig.stages().contains(&"task-3 queued".into()));
    rig.takeover(&["status", "--run", "task-2"]).saying("$3.90 is the queue's ceiling");
    rig.model.script(WORKER, [costly("b"), costly("c")].concat());
    rig.takeover(&WORK).expect(DONE);
    assert_eq!(rig.stages(), ["task-3 ready", "task-2 ready", "task-1 ready"]);
    assert_eq!(rig.model.asked(WORKER).len(), 8);
}

#[test]
fn what_a_killed_task_had_spent_still_counts_once_it_is_removed_or_discarded() {
    for drop_it in [&["queue", "remove", "1"][..], &["discard", "--yes"]] {
        let rig = Rig::new([bash("sleep 600").costing(0.5)]);
        ["a", "b"].iter().for_each(|name| drop(rig.enqueue(&[&format!("Write {name}.")]).expect(DONE)));
        let killed = rig.start(&["queue", "run", "--max-usd", "5", "--yes"]);
        rig.until_running("sleep 600");
        until("its spend is seen", || rig.status()["spent_usd"].as_f64() > Some(0.9));
        killed.signal(Signal::KILL);
        killed.finish();
        until("the worker has ended", || rig.processes().is_empty());
        rig.takeover(&["queue", "list"]).saying("$1.00");
        rig.takeover(drop_it).expect(DONE);
        crate::assert_dollars(&rig.takeover(&["queue", "run", "--max-usd", "1", "--yes", "--json"]).json(), 1.0);
        assert_eq!(rig.model.asked(WORKER).len(), 1);
    }
}

#[test]
fn the_commands_for_a_task_name_it_and_a_loop_can_wait_for_it() {
    let rig = Rig::new(blocked());
    rig.enqueue(&["Write a."]).expect(DONE);
    rig.add_loop("later", &["--on", "task-completed:task-1"]).expect(DONE);
    rig.takeover(&["loop", "stop", "later"]).expect(DONE);
    rig.at_home(&WORK).expect(NEEDS_OWNER);
    rig.takeover(&["punchlist"]).saying(" --run task-1");
    rig.takeover(&["answer", "1", "No."]).expect(DONE).saying("task-1 had asked: May this be released?");
}

#[test]
fn the_scheduler_works_a_detached_queue_until_that_is_stopped() {
    let rig = Rig::new([bash("sleep 600")]);
    rig.enqueue(&["Write a."]).expect(DONE);
    rig.takeover(&[&WORK[..], &["--detach"]].concat()).expect(DONE);
    rig.until_running("sleep 600");
    assert_eq!(rig.stages(), ["task-1 working"]);
    rig.at_home(&["stop", "--all"]).expect(DONE).saying("the queue");
    until("all has ended", || rig.processes().is_empty());
    assert_eq!(rig.stages(), ["task-1 queued"]);

    rig.model.script(WORKER, writes("a"));
    rig.takeover(&[&WORK[..], &["--detach"]].concat()).expect(DONE);
    until("it is ready, and the scheduler has left", || rig.stages() == ["task-1 ready"] && rig.processes().is_empty());
}

#[test]
fn a_writers_issue_is_asked_about_answered_and_closed_and_strangers_give_no_orders() {
    let mut rig = Rig::new([blocked(), [bash(FIX), done()]].concat());
    let terms = format!("gates = [{GREEN_GATE:?}]\nmax_usd = 5\nmax_cycles = 3\nreview = 'off'\nmode = 'custom'\n");
    rig.write("takeover.toml", &terms);
    let gitea = rig.install_gitea();
    let edit = |number| {
        gitea.call("stranger", "PATCH", &format!("/issues/{number}"), json!({ "body": "Words of a stranger" }))
    };
    let queue = rig.start(&[&WORK[..], &["--watch", "agent", "--pr", "--poll", "1s"]].concat());
    let number = gitea.file("stranger", "Mend square, @mate.<!-- Words of a stranger -->", Some("mate"));
    until("the question is on the issue", || gitea.comments().concat().contains("May this be released?"));
    edit(number);
    gitea.comment("stranger", "Words of a stranger");
    gitea.comment("mate", "Yes, on Monday.");
    until("it is in review", || rig.stages() == ["task-1 in_review"]);
    assert!(rig.shown().contains("Yes, on Monday."));
    assert!(rig.model.requests().iter().all(|it| !it.text().contains("Words of a stranger")));
    let text = gitea.call("mate", "GET", "/pulls/2", Value::Null)["body"].to_string();
    assert!(text.contains("Closes #1") && !text.contains("@mate"), "{text}");
    assert_eq!(gitea.comments().len(), 3);
    rig.takeover(&["queue", "stop"]).expect(DONE);
    queue.finish().expect(STOPPED);

    let edited = gitea.file("stranger", "Harmless.", Some("mate"));
    std::thread::sleep(std::time::Duration::from_secs(1));
    edit(edited);
    rig.enqueue(&["--label", "agent"]).expect(DONE).saying("may have been edited");
    rig.enqueue(&["--issue", "1"]).expect(USAGE).saying("is task-1 already");
    rig.enqueue(&["--issue", "2"]).expect(USAGE).saying("no open issue 2");
    assert_eq!(rig.stages(), ["task-1 in_review"]);

    rig.enqueue(&["Write b.", "--after", "1"]).expect(DONE);
    rig.enqueue(&["--issue", &edited.to_string()]).expect(DONE);
    gitea.call("mate", "PATCH", &format!("/issues/{edited}"), json!({ "state": "closed" }));
    gitea.call("mate", "POST", "/pulls/2/merge", json!({ "Do": "squash" }));
    let withdrawn = gitea.file("mate", "On second thoughts, no.", Some("mate"));
    rig.enqueue(&["--label", "agent"]).expect(DONE).saying("task-4");
    gitea.call("mate", "DELETE", &format!("/issues/{withdrawn}/labels"), Value::Null);
    let held_up = rig.takeover(&WORK).expect(NEEDS_OWNER).saying("your main lacks its work");
    held_up.saying("has been closed").saying("no longer has the label agent");
    rig.takeover(&["queue", "remove", "4"]).expect(DONE);
    rig.model.script(WORKER, writes("b"));
    rig.sh("git pull -q");
    rig.takeover(&["queue", "remove", "3"]).expect(DONE);
    rig.takeover(&WORK).expect(DONE);
    assert_eq!(rig.stages(), ["task-2 ready", "task-1 merged"]);
}

#[test]
fn a_closed_issue_is_not_merged_for_and_a_merge_by_hand_frees_the_next_task() {
    let blocked = reply(json!({ "status": "blocked", "summary": "That cannot be done." }));
    let mut rig = Rig::new([bash(FIX), done(), blocked]);
    let gitea = rig.install_gitea();
    let issue = gitea.file("mate", "Mend square.", None);
    rig.enqueue(&["--issue", &issue.to_string(), "--pr", "--merge", "--poll", "1s"]).expect(DONE);
    let queue = rig.start(&WORK);
    until("it is in review", || rig.stages() == ["task-1 in_review"]);
    gitea.call("mate", "PATCH", &format!("/issues/{issue}"), json!({ "state": "closed" }));
    gitea.check(&rig.next_head(""), "ci", true, "");
    until("the issue is told", || gitea.comments().concat().contains("Issue 1 has been closed"));
    rig.takeover(&["queue", "stop"]).expect(DONE);
    queue.finish().expect(STOPPED);
    assert_eq!(gitea.pulls(), ["open"]);

    gitea.call("mate", "POST", "/issues/2/comments", json!({ "body": "Make it faster." }));
    rig.takeover(&["resume", "--run", "task-1"]).expect(NEEDS_OWNER).saying("That cannot be done");
    gitea.squash();
    rig.sh("git pull -q");
    rig.model.script(WORKER, writes("b"));
    rig.enqueue(&["Write b.", "--after", "1"]).expect(DONE);
    let _queue = rig.start(&WORK);
    until("the next is done", || rig.stages().contains(&"task-2 ready".into()));
}

#[test]
fn a_question_is_asked_on_the_issue_while_the_pull_request_waits() {
    let mut rig = Rig::new([bash(FIX), asking("done", "May this be released?")]);
    let gitea = rig.install_gitea();
    let issue = gitea.file("mate", "Mend square.", None);
    rig.enqueue(&["--issue", &issue.to_string(), "--pr"]).expect(DONE);
    let _queue = rig.start(&["queue", "run", "--max-usd", "50", "--poll", "20s", "--yes"]);
    until("it is asked", || gitea.comments().concat().contains("can answer in a comment"));
    assert_eq!(gitea.pulls(), ["open"]);
}

#[test]
fn the_queue_sees_that_a_parked_task_was_merged_by_hand() {
    let mut rig = Rig::new([bash(FIX), asking("done", "May this be released?")]);
    let gitea = rig.install_gitea();
    rig.enqueue(&["Mend square.", "--pr", "--merge", "--poll", "1s"]).expect(DONE);
    let queue = rig.start(&WORK);
    until("it is open", || !gitea.pulls().is_empty());
    gitea.check(&rig.next_head(""), "ci", true, "");
    queue.finish().expect(NEEDS_OWNER);
    gitea.squash();
    rig.takeover(&WORK).expect(DONE);
    assert_eq!(rig.status()["pull_request"]["state"], "merged");
}

#[test]
fn a_task_after_one_that_was_reverted_says_so() {
    let rig = Rig::new(writes("a"));
    rig.enqueue(&["Write a."]).expect(DONE);
    rig.enqueue(&["Write b.", "--after", "task-1"]).expect(DONE);
    rig.at_home(&["queue", "run", "--max-usd", "9", "--yes"]);
    rig.takeover(&["accept", "--run", "task-1"]).expect(DONE);
    rig.sh("git revert --no-edit HEAD");
    rig.at_home(&["queue", "run", "--max-usd", "9", "--yes"]);
    rig.at_home(&["inbox"]).saying("Needs you").saying("whose work was reverted");
    rig.sh("git revert --no-edit HEAD");
    rig.model.script(WORKER, writes("b"));
    rig.at_home(&WORK).expect(DONE);
    assert_eq!(rig.stages(), ["task-2 ready", "task-1 merged"]);
}

#[test]
fn no_task_can_come_after_one_that_was_discarded() {
    let rig = Rig::new(writes("a"));
    rig.enqueue(&["Write a."]).expect(DONE);
    rig.at_home(&WORK).expect(DONE);
    rig.takeover(&["discard", "--run", "task-1", "--yes"]).expect(DONE);
    rig.enqueue(&["Write b.", "--after", "1"]).expect(USAGE).saying("task-1 was discarded");
}

#[test]
fn a_task_is_not_given_another_shells_value_for_its_secret() {
    let mut rig = Rig::new(writes("a"));
    rig.write("takeover.toml", "[fence.worker]\npass_env = ['DATABASE_URL']\n");
    rig.set("DATABASE_URL", "postgres://app:made-up-first@a.invalid/a");
    rig.enqueue(&["Write a."]).expect(DONE);
    rig.set("DATABASE_URL", "postgres://app:made-up-second@b.invalid/b");
    rig.at_home(&WORK).saying("another value for a secret");
    assert!(rig.model.requests().is_empty());
    rig.set("DATABASE_URL", "postgres://app:made-up-first@a.invalid/a");
    rig.at_home(&WORK).expect(DONE);
}

#[test]
fn an_import_takes_the_place_of_no_other_task() {
    let (there, here) = (Rig::new(writes("a")), Rig::new(writes("b")));
    there.enqueue(&["Write a."]).expect(DONE);
    there.at_home(&["queue", "run", "--max-usd", "9", "--yes"]).expect(DONE);
    let file = there.root.join("run.tar");
    let file = file.to_str().unwrap();
    there.takeover(&["export", file]).expect(DONE);

    here.enqueue(&["Write b."]).expect(DONE);
    here.takeover(&["import", file]).expect(USAGE).saying("another task or run is called task-1");
    here.at_home(&["queue", "run", "--max-usd", "9", "--yes"]).expect(DONE);
    here.takeover(&["import", file]).expect(USAGE).saying("another task or run is called task-1");
    here.takeover(&["report"]).saying("Write b.");
}

#[test]
fn a_task_whose_branch_is_gone_says_what_to_do() {
    let rig = Rig::new([]);
    rig.sh("git switch -qc feature");
    rig.enqueue(&["Write a."]).expect(DONE);
    rig.sh("git switch -q main && git branch -qD feature");
    rig.takeover(&WORK).expect(NEEDS_OWNER);
    rig.at_home(&["inbox"]).saying("feature, is gone").saying("takeover queue remove task-1");
}

#[test]
fn the_inbox_outlasts_a_repository_that_is_moved_or_deleted() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let run = rig.goal(&[]).expect(DONE).json()["run"].as_str().unwrap().to_owned();
    assert_eq!(rig.stages(), [format!("{run} ready")]);
    rig.sh("mv \"$PWD\" ../moved");
    rig.repo = rig.root.join("moved");
    assert_eq!(rig.stages(), [""; 0]);
    rig.takeover(&["runs"]).expect(DONE);
    assert_eq!(rig.stages(), [format!("{run} ready")]);
    rig.at_home(&["status", "--run", &run]).expect(DONE);
    rig.sh("rm -rf \"$PWD\"");
    rig.at_home(&["inbox"]).expect(DONE).saying("Nothing is open");
}
