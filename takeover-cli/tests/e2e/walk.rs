//! The manual's first page. Each of its commands is run, and must print each line that the page shows.

use regex_lite::Regex;
use serde_json::json;
use takeover_testkit::model::{RED_CELL, bash, reply};
use takeover_testkit::{CALC, CLAUDE, FIX, Hosting, Running};

use crate::{DONE, Rig, TAKEOVER};

const PAGE: &str = include_str!("../../../docs/first-run.md");

/// Without what differs from one run or machine to the next: ids, commits, paths, versions and sizes.
fn steady(line: &str) -> String {
    let varying =
        Regex::new(r"\d{8}-\d{6}|\b[0-9a-f]{7,40}\b|(^| )/.*?( at |$)|https?://\S+|\d+\.\d+\.\d+|\d+ MB").unwrap();
    varying.replace_all(line.trim_end(), "*").into()
}

#[test]
fn the_first_page_of_the_manual_shows_what_takeover_prints() {
    let claim = |summary| reply(json!({ "status": "done", "summary": summary }));
    let skip = "sed -i 's/    def test_square/    @unittest.skip(\"flaky\")\\n&/' test_calc.py";
    let mend = format!("git checkout main test_calc.py && {FIX}");
    let files: Vec<_> = CALC.iter().copied().filter(|(name, _)| *name != "check.sh").collect();
    let mut rig = Rig::with(
        &files,
        CLAUDE,
        [bash(skip), claim("All tests pass."), bash(&mend), claim("square() added where it should multiply.")],
    );
    let probe = json!({ "number": 1, "command": "python3 -c 'import calc; assert calc.square(-7) == 49'" });
    rig.model.script(RED_CELL, [reply(json!({ "verdict": "pass", "probes": [probe] }))]);
    let github = rig.host_on_github();

    let mut faults = Vec::new();
    for block in PAGE.split("```console\n$ takeover ").skip(1) {
        let (command, shown) = block.split_once("\n```").unwrap().0.split_once('\n').unwrap();
        let mut command = command.to_owned();
        if command.starts_with("follow") {
            command += " --poll 1s";
            github.check(rig.status()["pull_request"]["commit"].as_str().unwrap(), "ci", true, "");
        }
        let printed = Running::start(rig.command("sh").args(["-c", &format!("{TAKEOVER} {command} 2>&1")]))
            .finish()
            .expect(DONE)
            .stdout;
        let lines: Vec<_> = printed.lines().map(steady).collect();
        let missing: Vec<_> = shown.lines().filter(|line| *line != "…" && !lines.contains(&steady(line))).collect();
        faults.extend(
            (!missing.is_empty()).then(|| format!("takeover {command} does not print {missing:#?}, but:\n{printed}")),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(github.pulls(), ["merged"]);
}
