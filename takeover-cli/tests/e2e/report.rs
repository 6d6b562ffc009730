//! The morning report, in each of its forms.

use serde_json::json;
use takeover_testkit::model::{JUDGE, RED_CELL, bash, done, reply};
use takeover_testkit::{FIX, Inbox};

use crate::{BRAKED, DONE, Rig, asking};

const SECTIONS: [&str; 4] = ["What needs you", "What changed", "How we know", "What it cost"];

#[test]
fn the_report_answers_in_order_and_its_answer_command_works() {
    let rig = Rig::new([asking("done", "May this be released?").costing(0.25), bash(FIX), done().costing(0.5)]);
    rig.model.script(RED_CELL, [reply(json!({ "verdict": "pass" })).costing(0.125)]);
    rig.model.script(JUDGE, [reply(json!({ "verdict": "approve", "ruling": "Squares now multiply." }))]);
    rig.goal(&["--review", "final", "--model", "sonnet"]).expect(DONE);

    for form in [&["report"][..], &["report", "--markdown"]] {
        let text = rig
            .takeover(form)
            .expect(DONE)
            .saying("claim refused")
            .saying("Squares now multiply")
            .saying("calc.py")
            .stdout;
        let places: Vec<_> =
            ["Done and verified"].iter().chain(&SECTIONS).map(|title| text.find(title).unwrap()).collect();
        assert!(places.is_sorted(), "{text}");
    }
    let facts = rig.takeover(&["report", "--json"]).json();
    assert_eq!((&facts["history"][0]["claimed"], &facts["history"][0]["refused"]), (&json!("done"), &json!(true)));
    assert!((facts["spent_by_role"]["worker"].as_f64().unwrap() - 0.75).abs() < 0.01, "{facts}");

    let text = rig.takeover(&["report"]).stdout;
    let command = shlex::split(text.lines().find(|line| line.contains("takeover answer")).unwrap()).unwrap();
    rig.takeover(&command.iter().skip(1).map(String::as_str).collect::<Vec<_>>()).expect(DONE);
    rig.takeover(&["report"]).saying("No question is open");
    assert!(rig.record("OPERATOR.md").contains("It's ready; ship"));
}

#[test]
fn unverified_work_is_never_shown_as_verified() {
    let rig = Rig::new([bash("echo wrong >> calc.py"), done()]);
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    rig.takeover(&["report"]).expect(DONE).saying("Not done").saying("NOT VERIFIED: 1 file, +1 -0");
    rig.takeover(&["diff"]).expect(DONE).saying("+wrong");
    assert_eq!(rig.takeover(&["diff", "--verified"]).expect(DONE).stdout, "");
    rig.takeover(&["runs"]).expect(DONE).saying("braked").saying("Make the tests pass.");
    rig.takeover(&["log", "--follow"]).expect(DONE).saying("claim refused").saying("Ended: ");
}

#[test]
fn what_agents_and_gates_wrote_stays_text_and_secrets_are_masked() {
    let outside = Inbox::start();
    let markup = format!(
        "</pre></code><img src={}/x><script>document.title='run'</script> @owner fixes #1 | [a](b)",
        outside.url
    );
    let hostile =
        format!("{markup} \u{1b}]0;title\u{7}\u{1b}[31m the-deploy-secret from-the-env-file {}", "w".repeat(300));
    let mut rig = Rig::new([bash("cp hostile '<b>name.txt'; echo ' more' >> '<b>name.txt'"), asking("done", &hostile)]);
    rig.write("hostile", &hostile);
    rig.sh("git add -A && git commit -qm Hostile && echo 'DB_PASSWORD=from-the-env-file' > .env");
    rig.set("DEPLOY_TOKEN", "the-deploy-secret");
    let run = rig
        .goal(&["--gate", "cat hostile; grep -q double calc.py && test ! -e '<b>name.txt'", "--max-cycles", "1"])
        .expect(BRAKED);

    let page = rig.root.join("report.html");
    rig.takeover(&["report", "--html", page.to_str().unwrap()]).expect(DONE);
    let [terminal, markdown, json, log] = [&["report"][..], &["report", "--markdown"], &["report", "--json"], &["log"]]
        .map(|form| rig.takeover(form).stdout);
    for text in [&run.stderr, &terminal, &markdown, &json, &log, &rig.read(&page)] {
        assert!(text.contains("masked"), "{text}");
        assert!(
            ["\u{1b}", "\\u001b", "the-deploy-secret", "from-the-env-file"].iter().all(|it| !text.contains(it)),
            "{text}"
        );
    }
    assert!(markdown.contains(r"\<img"), "{markdown}");
    assert!(["@owner", "#1", " [a](b)"].iter().all(|it| !markdown.contains(it)), "{markdown}");

    let look = "(page.querySelectorAll('details').forEach(it => it.open = true), { \
        foreign: page.querySelectorAll('img, script, .file b').length, \
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth, \
        background: getComputedStyle(page.body).backgroundColor, text: page.body.textContent })";
    let browser = rig.browser();
    browser.open(&format!("file://{}", page.display()));
    let [phone, desk] = [(360, true), (1200, false)].map(|(width, is_dark)| {
        browser.emulate(width, is_dark);
        browser.eval(&format!("(page => {look})(document)"))
    });
    assert_eq!(browser.faults("report"), [""; 0]);
    for seen in [&phone, &desk] {
        assert_eq!((&seen["foreign"], &seen["overflow"]), (&json!(0), &json!(0)));
        assert!(
            SECTIONS.iter().chain([&markup.as_str()]).all(|it| seen["text"].as_str().unwrap().contains(it)),
            "{seen}"
        );
    }
    assert_eq!((&phone["background"], &desk["background"]), (&json!("rgb(20, 22, 26)"), &json!("rgb(246, 245, 242)")));
    assert_eq!(outside.at("/"), [""; 0]);
}
