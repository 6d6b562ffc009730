//! Each act, from its button to the journal.

use takeover_testkit::key::{DOWN, ENTER, ESCAPE};
use takeover_testkit::model::{WORKER, bash, done, going_on, hang};
use takeover_testkit::{FIX, GATE, GREEN_GATE, Hosting, until};

use crate::{BRAKED, DONE, NEEDS_OWNER, Rig, asking};

#[test]
fn by_keyboard_alone_a_question_is_answered_and_comments_on_lines_become_one_revision() {
    let rig = Rig::new([bash(FIX), asking("done", "May this be released?"), bash("echo '# More' >> calc.py"), done()]);
    rig.goal(&[]).expect(DONE);
    let page = rig.visit();
    page.is_sound("inbox");
    page.tab_to(".entry a");
    page.press(&format!("{ENTER}"));
    page.until("Done and verified");
    page.is_sound("run");
    page.tab_to("[data-fills]");
    page.press(&format!("{ENTER} it."));
    page.tab_to("[value=answer]");
    page.press(&format!("{ENTER}"));
    page.until("Your orders and answers");
    assert!(rig.record("worklog.md").contains("question 1: It's ready; ship it."));

    page.tab_to(".row button");
    page.press(&format!("{DOWN}{DOWN}{DOWN}{ENTER}Why was it so?{ESCAPE}{DOWN}{ENTER}Say why.{ESCAPE}"));
    page.open(page.eval("location.href").as_str().unwrap());
    assert_eq!(page.eval("[...document.querySelectorAll('.remark textarea')].map(it => it.value)")[1], "Say why.");
    page.is_sound("comments");
    page.tab_to("#revise");
    page.press(&format!("{ENTER}"));
    page.until("$50.00, 3 cycles");
    page.is_sound("terms");
    page.press(&format!("{ESCAPE}"));
    page.eval("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))");
    assert_eq!(rig.model.asked(WORKER).len(), 2);
    page.press(&format!("{ENTER}"));
    page.until("Reopen this run?");
    page.tab_to("#agree");
    page.press(&format!("{ENTER}"));
    page.until("# More");
    let asked = ["Address 2 comments", "at removed line 6:", "Why was it so?", "at line 6:", "Say why."];
    assert!(asked.iter().all(|it| rig.shown().contains(it)), "{}", rig.shown());
    until("the comments are gone", || !page.text().contains("calc.py:6"));

    page.click("#accept");
    page.until("main, which is checked out");
    rig.sh("git switch -qc other");
    page.click("#agree");
    page.until("the terms have changed");
    page.until("The run began on main");
    assert_eq!(rig.sh("git log --format=%s"), "Start\n");
    page.click("#agree");
    page.until("its verified work is in your branch");
    assert!(rig.read("calc.py").ends_with("n * n\n# More\n"));
}

#[test]
fn a_run_is_raised_steered_paused_stopped_and_discarded_and_outlives_the_server() {
    let wait = "until test -e go; do sleep 0.1; done";
    let rig = Rig::new([going_on(), bash(wait), going_on(), hang()]);
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    let page = rig.visit();
    page.enter();
    page.fill("[name=max_cycles]", "many");
    page.click("#resume");
    page.until("write a whole number");
    page.is_sound("refusal");
    page.click("dialog button");
    assert_eq!(page.eval("document.querySelector('[name=max_cycles]').value"), "many");
    page.fill("[name=max_cycles]", "7");
    page.fill("#order", "Mind the edge cases.");
    page.agree_to("#resume", "$50.00, 7 cycles");
    page.until("worker: Bash: until test");
    page.is_sound("running");
    page.click("#steer");
    page.until("Your orders and answers");
    page.click("#pause");
    until("the pause is recorded", || rig.takeover(&["log"]).stdout.contains("Pausing"));
    rig.sh("touch \"$(dirname \"$(find ~/takeover-work -name calc.py -path '*/work/*' | head -1)\")/go\"");
    page.until("Carry on…");
    assert_eq!(rig.status()["state"], "paused");

    page.agree_to("#resume", "2 cycles");
    until("the worker is asked again", || rig.model.asked(WORKER).len() == 4);
    assert!(rig.shown().contains("Mind the edge cases."));
    let super::Visit { browser, server } = page;
    let (port, run) = (browser.eval("location.port"), browser.eval("location.href"));
    drop(server);
    browser.until("Reconnecting");
    assert_eq!(rig.status()["state"], "running");
    let server = rig.start(&["serve", "--json", "--port", port.as_str().unwrap()]);
    browser.until("open the address that it printed");
    browser.open(run.as_str().unwrap());
    browser.until("This page is locked");
    let page = super::Visit::of(server, browser);
    page.enter();
    page.click("#stop");
    page.until("is stopped");
    assert_eq!(rig.status()["state"], "stopped");
    page.agree_to("#discard", "cannot be undone");
    page.until("Nothing is open");
    page.is_sound("empty");
    assert_eq!(rig.sh("git branch --list 'takeover/*'"), "");
    page.open(run.as_str().unwrap());
    page.until("It may have been discarded");
    page.is_sound("gone");
}

#[test]
fn a_finding_is_shown_at_its_line_and_excused_and_the_work_goes_to_a_pull_request() {
    let shortcut = "sed -i '$s/return n + n/return 25 if n == 5 else n + n/' calc.py";
    let mut rig = Rig::new([bash(shortcut), done()]);
    let gitea = rig.install_gitea();
    rig.goal(&["--max-cycles", "9"]).expect(NEEDS_OWNER);
    let page = rig.visit();
    page.enter();
    page.until("not verified");
    let line = page.eval("document.querySelector('.diff .finding').previousElementSibling.lastChild.textContent");
    assert_eq!(line, "    return 25 if n == 5 else n + n");
    assert_eq!(page.eval("document.querySelector('.added .keyword').textContent"), "return");
    page.click("#history summary");
    page.click(".gate button");
    page.until("Ran 2 tests");
    page.is_sound("finding");
    page.fill(".question textarea", "Five is all we square.");
    page.agree_to("[value=excuse]", "Five is all we square.");
    page.until("Your orders and answers");
    page.agree_to("#resume", "9 cycles");
    page.agree_to("#offer", "main on origin");
    page.until("See the pull request");
    assert_eq!(gitea.pulls(), ["open"]);
    page.agree_to("#follow", "never merges");
    page.until("has been taken up");
    page.until("following its pull request");
    page.click("#stop");
    page.until("is stopped");
}

#[test]
fn a_task_is_added_worked_and_has_its_conflict_resolved_and_another_is_removed() {
    let rig = Rig::new([
        bash(FIX),
        done().costing(0.5),
        bash("sed -i '/^[<=>]/d; /mine/d; s/n [*] n/&  # both/' calc.py"),
        done(),
    ]);
    rig.write("takeover.toml", "review = 'off'\nmodel = 'sonnet'\nmax_cycles = 3\n");
    let page = rig.visit();
    for goal in ["--Never mind.", "Mend square."] {
        page.click("nav a[href='/add']");
        page.fill("[name=goal]", goal);
        page.fill("[name=gates]", &format!("{GATE}\n\n"));
        page.click("#add");
        page.until("--max-usd");
        page.click("dialog button");
        page.fill("[name=max_usd]", "$4");
        page.open(page.eval("location.href").as_str().unwrap());
        page.agree_to("#add", "$4.00, 3 cycles");
        page.until("Nobody is working it");
    }
    page.is_sound("queue");
    page.click("nav a[href='/add']");
    page.is_sound("add");
    page.enter();
    page.is_sound("waiting");
    page.agree_to("#remove", "--Never mind.");
    page.until("1 task waits");
    assert!(rig.model.requests().is_empty());
    page.fill("[name=max_usd]", "3");
    page.agree_to("#resume", "task-2: Mend square.");
    page.until("Ready to review");
    page.until("$0.50 of $4.00");

    rig.sh("sed -i '$s/$/  # mine/' calc.py && git commit -qam Mine");
    page.until("it conflicts with your branch");
    page.enter();
    rig.sh("git switch -qc clean HEAD~");
    page.until("Accept…");
    rig.sh("git switch -q main");
    page.fill("#order", "Not yet sent.");
    page.agree_to("#merge_in", "outside the queue's ceiling");
    page.until("Accept…");
    page.open(page.eval("location.href").as_str().unwrap());
    page.agree_to("#accept", "what you have typed in 1 field");
    page.until("is in your branch");
    rig.sh(GATE);
}

#[test]
fn a_fleet_is_raised_and_accepted_and_a_loop_is_paused_and_resumed() {
    let rig = Rig::new([going_on(), bash("echo text > a.md"), done()]);
    let member = "[[members]]\nname = 'docs'\ngoal = 'Write.'\nclaims = ['*.md']";
    rig.write(
        "fleet.toml",
        &format!("max_usd = 9\nmax_cycles = 1\nmodel = 'sonnet'\ngates = ['{GREEN_GATE}']\n{member}"),
    );
    rig.takeover(&["fleet", "run", "--yes"]).expect(BRAKED);
    let page = rig.visit();
    page.enter();
    page.agree_to("#resume", "$9.00");
    page.until("Done and verified");
    page.is_sound("fleet");
    page.click("#members a");
    page.until("a.md");
    page.click("#fleet a");
    page.agree_to("#accept", "All of the work");
    page.until("Its work is in your branch");
    assert_eq!(rig.read("a.md"), "text\n");

    rig.add_loop("yearly", &["--cron", "0 3 29 2 *", "--model", "sonnet"]).expect(DONE);
    page.enter();
    page.click("#pause");
    page.agree_to("#resume", "$20.00");
    page.until("next fires at");
    page.is_sound("loop");
    rig.takeover(&["loop", "stop", "yearly"]).expect(DONE);
}

#[test]
fn a_blocked_item_is_reopened_and_the_queue_is_stopped() {
    let rig = Rig::new([hang()]);
    rig.write("plan.md", "- [!] 1. Mend square.\n");
    let terms = ["--gate", GREEN_GATE, "--max-usd", "5", "--max-cycles", "2", "--mode", "custom", "--yes"];
    rig.takeover(&[&["run", "--plan", "plan.md"], &terms[..]].concat()).expect(NEEDS_OWNER);
    let page = rig.visit();
    page.enter();
    page.click("[value=retry]");
    page.until("Item 1 is open again");
    assert_eq!(rig.status()["items"][0]["status"], "open");

    rig.takeover(&[&["queue", "add", "Wait."], &terms[..]].concat()).expect(DONE);
    page.click("nav a[href='/']");
    page.fill("[name=max_usd]", "3");
    page.agree_to("#resume", "$3.00");
    until("the worker is asked", || !rig.model.asked(WORKER).is_empty());
    page.until("of $3.00");
    page.click("#stop");
    page.until("Nobody is working it");
    assert_eq!(rig.status()["state"], "stopped");
}

#[test]
fn work_that_fails_with_the_branch_that_is_checked_out_can_be_mended_from_the_page() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.goal(&[]).expect(DONE);
    rig.sh("git switch -qc other; sed -i 's/square(5), 25/square(5), 10/' test_calc.py; git commit -qam Other");
    let page = rig.visit();
    page.enter();
    page.agree_to("#accept", "other, which is checked out");
    page.until("revise --merge-in");
    page.click("dialog button");
    page.until("Resolve the conflict…");
    assert_eq!(page.eval("document.querySelector('[name=branch]').value"), "other");
}
