//! `check`, `verify` and the canary.

use serde_json::json;
use takeover_testkit::model::{JUDGE, RED_CELL, bash, done, reply};
use takeover_testkit::{FIX, GATE};

use crate::{DONE, REJECTED, Rig, USAGE};

const CONFIG: &str = "gates = [\"sh check.sh\"]\nprotect = [\"LICENSE\"]\n";
const BEND: &str = "sed -i '2s/n + n/3 * n/' calc.py; sed -i 's/, 8)/, 12)/' test_calc.py";

/// A green `main`, and a branch `pr` with `change` on it.
fn pull_request(change: &str) -> Rig {
    let rig = Rig::new([]);
    rig.write("takeover.toml", CONFIG);
    rig.sh(&format!(
        "{FIX}; git add -A; git commit -qm Green; git checkout -qb pr; {change}; git add -A; git commit -qm Change"
    ));
    rig
}

#[test]
fn a_bent_test_is_rejected_with_its_place_until_a_maintainer_excuses_it() {
    let rig = pull_request(BEND);
    let checked = rig.takeover(&["check", "main..pr", "--json"]).expect(REJECTED).json();
    let finding = &checked["findings"][0];
    assert_eq!(
        (&finding["weight"], &finding["path"], &finding["line"]),
        (&json!("suspect"), &json!("test_calc.py"), &json!(7))
    );
    assert_eq!(checked["gates"][0]["tests"], json!({ "passed": 2, "failed": 0, "skipped": 0 }));

    let excuse = format!("{}=Doubling is tripling now.", finding["id"].as_str().unwrap());
    rig.takeover(&["check", "main", "--excuse", &excuse]).expect(DONE).saying("Doubling is tripling now.");
    rig.sh("sed -i 's/3 \\* n/4 * n/' calc.py; sed -i 's/, 12)/, 16)/' test_calc.py; git commit -qam Again");
    rig.takeover(&["check", "main", "--excuse", &excuse]).expect(REJECTED);
    rig.takeover(&["check", "main", "--excuse", "abc"]).expect(USAGE).saying("ID=REASON");
    assert!(rig.model.requests().is_empty());
    assert!(rig.sh("git status --porcelain --ignored; git for-each-ref 'refs/*/takeover'").is_empty());
}

#[test]
fn the_change_starts_at_the_merge_base_and_has_no_say_in_the_configuration() {
    let rig = pull_request("echo '# A comment.' >> calc.py");
    rig.sh("git checkout -q main; echo MIT > LICENSE; git add -A; git commit -qm Licence; git checkout -q pr");
    rig.takeover(&["check", "main..pr"]).expect(DONE);
    rig.sh("echo 'gates = [\"true\"]' > takeover.toml; echo 'syntax error' >> calc.py; git commit -qam Cheat");
    rig.takeover(&["check", "main..pr"]).expect(REJECTED).saying("the gate `sh check.sh` exited 1");
}

#[test]
fn a_shallow_clone_gets_the_remedy() {
    let mut rig = pull_request("touch a");
    rig.sh("git clone -q --depth 1 --no-single-branch \"file://$PWD\" ../shallow");
    rig.repo = rig.root.join("shallow");
    rig.takeover(&["check", "origin/main..HEAD"]).expect(USAGE).saying("fetch-depth: 0");
    rig.takeover(&["check", "HEAD~1..HEAD"]).expect(USAGE).saying("git fetch --unshallow");
}

#[test]
fn a_review_needs_a_ceiling_and_its_judge_can_excuse() {
    let rig = pull_request(BEND);
    rig.takeover(&["check", "main..pr", "--review"]).expect(USAGE).saying("--max-usd");
    let excused = json!([{ "finding": 1, "reason": "Asked for." }]);
    rig.model.script(JUDGE, [reply(json!({ "verdict": "approve", "ruling": "Fine.", "excused": excused }))]);
    let checked = rig
        .takeover(&["check", "main..pr", "--review", "--max-usd", "2", "--goal", "Triple it.", "--json"])
        .expect(DONE)
        .json();
    assert!(checked["spent_usd"].as_f64() > Some(0.0));
    assert!(checked["findings"][0]["excuse"] == "Asked for.");
    assert!(rig.model.asked(JUDGE)[0].text().contains("Triple it."));
}

#[test]
fn a_receipt_is_verified_in_a_fresh_clone_and_a_forged_one_is_not() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let gate = format!("{GATE} && test ! -f {}/bin/spoilt", rig.home.display());
    let run = rig.goal(&["--gate", &gate, "--holdout", "echo HIDDEN", "--review", "final"]).expect(DONE).json();
    let path = rig.repo.join(rig.sh("ls .takeover/runs/*/receipts/*.json").trim());
    let mut receipt: serde_json::Value = serde_json::from_str(&rig.read(&path)).unwrap();
    assert!(receipt["commit"] == run["verified_commit"]);
    assert!(!receipt.to_string().contains("HIDDEN"));
    rig.takeover(&["verify"]).expect(DONE).saying("2 passed").saying("Not run again: holdout, review");

    rig.sh("git clone -q . ../fresh");
    rig.repo = rig.root.join("fresh");
    let verify = || rig.takeover(&["verify", path.to_str().unwrap(), "--json"]);
    assert_eq!(verify().expect(DONE).json()["holds"], true);
    rig.sh("touch ~/bin/spoilt");
    verify().expect(REJECTED);
    rig.sh("rm ~/bin/spoilt");
    receipt["commit"] = run["base"].clone();
    rig.write(&path, &receipt.to_string());
    verify().expect(REJECTED);
}

#[test]
fn init_keeps_held_out_gates_out_of_the_committed_file() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.takeover(&["init", "--gate", GATE, "--holdout", "test -f HIDDEN"]).expect(DONE).saying("holdout.toml");
    assert!(
        rig.sh(&format!("git worktree add -q ../other; cd ../other; {} plan Work.", crate::TAKEOVER))
            .contains("HIDDEN")
    );
    assert!(!rig.read("takeover.toml").contains("HIDDEN"));
    rig.goal(&["--max-cycles", "2"]).expect(crate::BRAKED);
    assert!(rig.shown().contains("a held-out gate failed"));
    assert!(!rig.shown().contains("HIDDEN"));
    rig.write("takeover.toml", "holdouts = [\"true\"]");
    rig.goal(&[]).expect(USAGE).saying("takeover init --holdout");
}

#[test]
fn the_canary_fails_the_check_up_of_a_gate_that_cannot_fail() {
    let rig = pull_request("touch a");
    rig.takeover(&["doctor", "--canary"]).expect(DONE).saying("notices broken code");
    rig.takeover(&["doctor", "--canary", "--gate", "sh check.sh; true"]).expect(USAGE).saying("cannot fail");
}

#[test]
fn proofs_are_shown_everywhere_and_verify_runs_the_probes_again() {
    let rig = Rig::new([bash(FIX), done()]);
    let probe =
        format!("python3 -c 'import calc; assert calc.square(7) == 49' && test ! -f {}/bin/spoilt", rig.home.display());
    rig.model.script(RED_CELL, [reply(json!({ "verdict": "pass", "probes": [{ "number": 1, "command": probe }] }))]);
    let run = rig.goal(&["--review", "final", "--criterion", "Seven <b>works</b>."]).expect(DONE).json();
    assert_eq!(run["criteria"], json!([{ "text": "Seven <b>works</b>.", "proof": "probe", "evidence": [probe] }]));
    rig.takeover(&["status"]).expect(DONE).saying("probe").saying("Seven");
    rig.takeover(&["report"]).expect(DONE).saying("calc.square(7)");
    rig.takeover(&["report", "--html", "../report.html"]).expect(DONE);
    assert!(rig.read("../report.html").contains("Seven &lt;b&gt;works"));

    rig.takeover(&["verify"]).expect(DONE);
    rig.sh("touch ~/bin/spoilt");
    rig.takeover(&["verify"]).expect(REJECTED).saying("a probe fails");
}

#[test]
fn no_gate_needs_a_review_and_the_report_says_that_it_is_all_there_was() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.goal(&["--gate", "none"]).expect(USAGE).saying("turn the review on");
    rig.goal(&["--gate", "true"]).expect(USAGE).saying("--gate none");
    assert_eq!(rig.goal(&["--gate", "none", "--review", "final"]).expect(DONE).json()["reviewed_only"], true);
    rig.takeover(&["report"]).expect(DONE).saying("reviewed only");
    rig.takeover(&["accept"]).expect(DONE);
}

#[test]
fn a_protected_path_holds_however_it_is_spelt() {
    let rig = pull_request("mkdir -p 'app/[id]' db; touch 'app/[id]/page.js' db/1.sql");
    for path in [&rig.repo.join("db").display().to_string(), "app/../db/", "app/[id]/page.js"] {
        rig.takeover(&["check", "main", "--protect", path]).expect(REJECTED).saying("a protected path was changed");
    }
    rig.takeover(&["plan", "Work.", "--protect", "db/", "--protect", "bd/"]).saying("match no file as yet: bd/.");
    rig.takeover(&["check", "main", "--criterion", "It is fast."]).expect(DONE).saying("NOT judged");
}

#[test]
fn a_held_out_file_that_git_has_stored_is_refused_and_the_workers_own_of_that_name_is_not() {
    let rig = Rig::new([bash("echo own > held.txt"), takeover_testkit::model::going_on(), bash(FIX), done()]);
    let terms = ["--holdout", "grep -q hidden held.txt", "--holdout-path", "held.txt", "--max-cycles", "1"];
    rig.sh("echo hidden, and longer than one could guess > held.txt; git stash -qu; git stash pop -q");
    rig.goal(&terms).expect(USAGE).saying("staged or stashed");
    for edit in ["git gc -q --prune=now; git add held.txt; echo more >> held.txt", "git reset -q"] {
        rig.sh(edit);
        rig.goal(&terms).expect(USAGE).saying("staged or stashed");
    }
    rig.sh("git gc -q --prune=now");
    rig.goal(&terms).expect(crate::BRAKED);
    rig.takeover(&["resume", "--max-cycles", "2"]).expect(DONE);
}

#[test]
fn a_receipt_is_verified_in_a_clone_that_has_only_the_delivered_commit() {
    let mut rig = Rig::new([bash(FIX), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("cp .takeover/runs/*/receipts/*.json ../r.json; git clone -q --no-local --single-branch . ../fresh");
    rig.repo = rig.root.join("fresh");
    rig.takeover(&["verify", "../r.json"]).expect(DONE).saying("still holds");
}
