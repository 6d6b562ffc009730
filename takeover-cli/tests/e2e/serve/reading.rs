//! What the pages show.

use serde_json::json;
use takeover_testkit::key::ESCAPE;
use takeover_testkit::model::{WORKER, bash, done};
use takeover_testkit::{CALC, FIX, Inbox, Running, Signal, World};

use super::Visit;
use crate::{BRAKED, DONE, Rig, TAKEOVER, asking};

#[test]
fn what_agents_and_gates_wrote_stays_text_and_is_masked() {
    let outside = Inbox::start();
    let markup =
        format!("\"></textarea><img src={}/x><form id=telling><script>document.title='run'</script>", outside.url);
    let hostile = format!("{markup} the-deploy-secret {} \u{1b}]0;never closed", "w".repeat(300));
    let mut rig =
        Rig::new([bash("cp hostile '\"><b>name.js'; echo ' more' >> '\"><b>name.js'"), asking("done", &hostile)]);
    rig.write("hostile", &hostile);
    rig.sh("git add -A && git commit -qm Hostile");
    rig.set("DEPLOY_TOKEN", "the-deploy-secret");
    let gate = "cat hostile; grep -q double calc.py && ! ls *name.js";
    rig.goal(&["--gate", gate, "--max-cycles", "1", "--criterion", &hostile]).expect(BRAKED);
    let page = rig.visit();
    let is_text = || {
        let seen = page.eval(
            "[document.querySelectorAll('img, main script, .file b').length, document.documentElement.outerHTML]",
        );
        assert!(seen[0] == 0 && !seen[1].as_str().unwrap().contains("deploy-secret"), "{seen}");
        assert!(page.text().contains(&format!("{markup} [masked]")));
    };
    is_text();
    page.enter();
    page.click("#history summary");
    page.click(".gate button");
    takeover_testkit::until("the output is shown", || page.eval("document.querySelector('.gate pre')") != json!(null));
    is_text();
    page.until("What it cost");
    page.is_sound("hostile");
    assert_eq!(outside.at("/"), [""; 0]);
}

#[test]
fn a_long_diff_is_fetched_in_parts_and_no_update_loses_those_or_what_is_typed() {
    let rig = Rig::new([
        bash(&format!("seq 2400 > a.txt; for n in b c d; do seq 600 | sed s/^/$n/ > $n.txt; done; {FIX}")),
        asking("done", "Ship it?"),
    ]);
    rig.goal(&[]).expect(DONE);
    let page = rig.visit();
    page.enter();
    let last_of = |path: &str| {
        page.eval(&format!("[...document.querySelectorAll('[data-path=\"{path}\"] .row')].at(-1)?.textContent ?? ''"))
    };
    assert_eq!([last_of("a.txt"), last_of("d.txt")], ["499499", ""]);
    page.click("[data-path='a.txt'] [data-more]");
    page.click("[data-path='d.txt'] summary");
    takeover_testkit::until("both are whole", || [last_of("a.txt"), last_of("d.txt")] == ["24002400", "600d600"]);
    page.fill("#order", "Half a thought");
    rig.takeover(&["answer", "1", "Yes."]).expect(DONE);
    page.until("Your orders and answers");
    page.press(", and the rest");
    assert_eq!(page.eval("document.activeElement.value"), "Half a thought, and the rest");
    assert_eq!(last_of("a.txt"), "24002400");

    page.click("[data-path='a.txt'] [value='2']");
    page.press("Half a remark");
    rig.model.script(WORKER, [bash("sed -i 1d a.txt"), done()]);
    rig.takeover(&["revise", "Drop the first."]).expect(DONE);
    page.until("2 cycles of 3");
    page.press(&format!(", and more{ESCAPE}"));
    page.until("a.txt:2, before the file last changed");
    page.open(page.eval("location.href").as_str().unwrap());
    page.click("#revise");
    page.until("Half a thought, and the rest");
    page.until("at line 2 as of commit");
    page.until("Half a remark, and more");
}

#[test]
fn the_demo_is_served_with_no_account_and_apart_from_the_owners_runs() {
    let mut world = World::new(CALC);
    let temp = tempfile::tempdir().unwrap();
    world.set("TMPDIR", temp.path().display());
    let page = Visit::of(Running::start(world.command(TAKEOVER).args(["demo", "--serve", "--json"])), world.browser());
    page.enter();
    page.until("Done and verified");
    page.until("claim refused");
    page.until("fails before and passes now");
    page.is_sound("demo");
    page.fill("#order", "Say more.");
    page.agree_to("#revise", "$5.00");
    page.until("notes.txt");
    page.agree_to("#accept", "All of the work");
    page.until("is in your branch");
    page.server.signal(Signal::INT);
    page.server.finish().expect(DONE).json();
    assert_eq!(world.sh(&format!("{TAKEOVER} inbox")), "Nothing is open.\n");
    assert_eq!(world.processes(), [""; 0]);
}
