//! Hooks and webhooks.

use serde_json::{Value, json};
use takeover_testkit::model::{WORKER, bash, done, going_on, http_error};
use takeover_testkit::{FIX, Inbox, until};

use crate::{BRAKED, DONE, FAILED, Rig, USAGE, asking};

pub const KEEP_EVENTS: &str = "[[hooks]]\ncommand = 'cat >> events.jsonl'\n";

impl Rig {
    pub fn notify(&self, file: &str) {
        self.write(self.home.join(".config/takeover/notify.toml"), file);
    }

    pub fn until_told(&self, event: &str) -> Vec<Value> {
        let told = || -> Vec<Value> {
            let lines = std::fs::read_to_string(self.home.join("events.jsonl")).unwrap_or_default();
            lines.lines().flat_map(serde_json::from_str::<Value>).filter(|notice| notice["event"] == event).collect()
        };
        until(event, || !told().is_empty());
        told()
    }
}

#[test]
fn a_hook_hears_of_each_kind_of_event_once() {
    let rig =
        Rig::new([asking("continue", "May this be released?").costing(8.5), http_error(401, "invalid x-api-key")]);
    rig.notify(&format!(
        "\u{feff}{KEEP_EVENTS}[[hooks]]\r\non = ['done']\r\ncommand = 'echo \"$TAKEOVER_TITLE\" >> titles'\r\n"
    ));
    rig.goal(&["--max-usd", "10", "--model", "sonnet"]).expect(FAILED);
    rig.model.script(WORKER, [going_on()]);
    rig.takeover(&["resume", "--max-cycles", "1"]).expect(BRAKED);
    rig.model.script(WORKER, [bash(FIX), done()]);
    let run = rig.takeover(&["resume", "--max-cycles", "9", "--json"]).expect(DONE).json();
    // Two ceilings draw near: money, and then cycles.
    for (event, times) in [("question", 1), ("nearing", 2), ("fault", 1), ("brake", 1), ("done", 1)] {
        let told = rig.until_told(event);
        assert_eq!((told.len(), &told[0]["run"]), (times, &run["run"]), "{told:?}");
    }
    assert!(rig.until_told("question")[0]["message"].as_str().unwrap().contains("takeover answer 1"));
    until("the couriers have gone", || rig.processes().is_empty());
    assert_eq!(rig.read(rig.home.join("titles")), "takeover in my project: done\n");
}

#[test]
fn a_run_whose_repository_is_moved_says_so_and_is_resumed_there() {
    let mut rig = Rig::new([bash(FIX), bash("sleep 600")]);
    rig.notify(KEEP_EVENTS);
    let running = rig.start_goal(&[]);
    until("the work is begun", || rig.model.asked(WORKER).len() > 1);
    let moved = rig.repo.with_file_name("moved");
    std::fs::rename(std::mem::replace(&mut rig.world.repo, moved.clone()), moved).unwrap();
    running.finish().expect(FAILED).saying("is gone from");
    assert!(rig.until_told("fault")[0]["message"].as_str().unwrap().contains("resume the run there"));
    rig.model.script(WORKER, [done()]);
    rig.takeover(&["resume"]).expect(DONE);
}

#[test]
fn a_long_wait_and_the_end_of_a_loop_are_told() {
    let rig = Rig::new([going_on()]);
    rig.notify(KEEP_EVENTS);
    rig.add_loop("once", &["--every", "1s", "--once"]).expect(DONE);
    assert!(rig.until_told("done")[0]["message"].as_str().unwrap().starts_with("The loop once is stopped"));

    let in_an_hour = takeover::Timestamp::now().unix() + 3600;
    let limit = json!({ "takeover": { "failure": { "kind": "usage_limit", "resets_at": takeover::Timestamp::from_unix(in_an_hour) }, "usd": 0 } });
    rig.write("takeover.toml", &format!("[agents.limited]\nreports = 'dollars'\ncommand = ['echo', '{limit}']\n"));
    let running = rig.start_goal(&["--model", "limited/any"]);
    assert_eq!(rig.until_told("wait").len(), 1);
    rig.takeover(&["stop"]).expect(DONE);
    running.finish().expect(crate::STOPPED);
}

#[test]
fn webhooks_get_their_own_forms_with_mentions_disarmed_and_their_urls_stay_secret() {
    let inbox = Inbox::start();
    let mut rig = Rig::new([
        bash(&format!("{FIX}; env; cat ~/.config/takeover/* /proc/*/environ")),
        asking("done", "Ship it, @everyone <!channel> <@U1>?"),
    ]);
    let webhook = |format| {
        format!("[[webhooks]]\nurl = '{}/{format}/secret-path'\nformat = '{format}'\non = ['question']\n", inbox.url)
    };
    rig.notify(&["slack", "discord", "ntfy"].map(webhook).concat());
    rig.set("TAKEOVER_WEBHOOK", format!("{}/flaky/secret-path", inbox.url));
    let run = rig.goal(&[]).expect(DONE);
    until("all is delivered", || inbox.at("/").len() == 6);

    let [slack, discord] =
        ["/slack", "/discord"].map(|path| serde_json::from_str::<Value>(&inbox.at(path)[0]).unwrap());
    assert!(slack["text"].as_str().unwrap().contains("&lt;!channel&gt;"), "{slack}");
    assert_eq!(discord["allowed_mentions"], json!({ "parse": [] }));
    assert!(inbox.at("/ntfy")[0].starts_with("takeover in my project: a question for you\nShip it"));
    assert!(inbox.at("/flaky").iter().any(|body| serde_json::from_str::<Value>(body).unwrap()["event"] == "done"));
    assert!(inbox.at("/").iter().all(|body| !body.contains("@everyone") && !body.contains("@U1")));
    assert!(rig.shown().contains("TAKEOVER_INSIDE"));
    assert!(!format!("{}{}", rig.shown(), run.stderr).contains("secret-path"));
    assert_eq!(rig.sh("grep -rl secret-path .takeover .git/takeover ~/.local/state ~/takeover-work || true"), "");
}

#[test]
fn a_run_ends_while_its_notifications_still_hang_and_failures_are_logged_without_the_url() {
    let inbox = Inbox::start();
    let rig = Rig::new([bash(FIX), done()]);
    let webhooks = format!(
        "[[webhooks]]\nurl = '{0}/hang/secret-path'\n[[webhooks]]\nurl = '{0}/refuse/secret-path'\n",
        inbox.url
    );
    rig.notify(&format!("[[hooks]]\ncommand = 'setsid sleep 600 & sleep 600'\n{webhooks}"));
    rig.goal(&[]).expect(DONE);
    rig.until_running("sleep 600");
    until("the courier gives up, and leaves nothing", || rig.processes().is_empty());
    let log = rig.read(rig.home.join(".local/state/takeover/notifications.log"));
    assert!(["timed out after 30s", "403", "webhook 1"].iter().all(|it| log.contains(it)), "{log}");
    assert!(!log.contains("secret-path"), "{log}");
}

#[test]
fn mistakes_in_the_file_are_found_before_the_go_and_a_test_says_what_failed() {
    let rig = Rig::new([done()]);
    rig.takeover(&["notify", "--test"]).expect(USAGE).saying("notify.toml");
    for mistake in ["[[webhooks]]\nurl = http://127.0.0.1/secret-path", "\nwebhooks = ['http://127.0.0.1/secret-path']"]
    {
        rig.notify(mistake);
        assert!(!rig.goal(&[]).expect(USAGE).saying("notify.toml, line 2").stderr.contains("secret-path"));
    }
    rig.notify("[[hooks]]\ncommand = 'true'\n[[hooks]]\ncommand = 'echo no display; exit 3'");
    rig.takeover(&["notify", "--test"])
        .expect(FAILED)
        .saying("hook 1: delivered")
        .saying("hook 2: FAILED: it exited 3. no display");
}

#[test]
fn a_webhook_is_tried_for_as_long_as_its_server_asks_it_to_wait() {
    let (inbox, mut rig) = (Inbox::start(), Rig::new([]));
    rig.set("TAKEOVER_WEBHOOK", format!("{}/busy", inbox.url));
    rig.takeover(&["notify", "--test"]).expect(DONE);
    assert_eq!(inbox.at("/busy").len(), 5);
}
