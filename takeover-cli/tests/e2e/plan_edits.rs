//! A plan that its owner edits while a run has it.

use takeover_testkit::GREEN_GATE;
use takeover_testkit::model::{WORKER, bash, done, reply};

use crate::{BRAKED, DONE, NEEDS_OWNER, Rig, USAGE};

const RELOAD: &[&str] = &["resume", "--reload-plan", "--max-cycles", "9"];
const WITHOUT_RELOAD: &[&str] = &["resume", "--max-cycles", "9"];

impl Rig {
    /// Of the items a and b, the first is done and taken.
    fn halfway() -> Self {
        let rig = Self::new((1..5).flat_map(|turn| [bash(&format!("touch {turn}.txt")), done()]));
        rig.work_one_item_of("- [ ] a\n- [ ] b\n");
        rig.takeover(&["accept"]).expect(DONE);
        rig
    }

    fn work_one_item_of(&self, plan: &str) {
        self.sh(&format!("printf -- '{plan}' > plan.md && git add -A && git commit -qm Plan"));
        let options = "--plan plan.md --max-usd 9 --max-cycles 1 --review off --no-simplify --yes".split(' ');
        let run = self.takeover(&["run", "--gate", GREEN_GATE].into_iter().chain(options).collect::<Vec<_>>());
        run.expect(BRAKED).saying("verified so far: takeover accept");
    }

    fn has_unseen_edits(&self) -> bool {
        self.takeover(&["status"]).stdout.contains("your edits. To take them in: takeover resume --reload-plan")
    }

    /// The owner's plan once the work is accepted, and the files that the worker made.
    fn accepted(&self) -> String {
        assert_eq!(self.status()["next"], "takeover accept");
        self.takeover(&["accept"]).expect(DONE);
        self.sh("cat plan.md; echo *.txt; git status --porcelain")
    }
}

#[test]
fn edits_that_the_run_took_in_do_not_conflict_with_it_whether_or_not_they_were_committed() {
    let rig = Rig::halfway();
    assert!(!rig.has_unseen_edits());
    rig.sh("echo '- [ ] c' >> plan.md; git commit -qam More; printf '\\nA remark.\\n' >> plan.md");
    assert!(rig.has_unseen_edits());
    assert_eq!(rig.status()["next"], "takeover resume --reload-plan --max-cycles 2");
    rig.takeover(RELOAD).expect(DONE);
    assert!(!rig.has_unseen_edits());
    assert_eq!(rig.accepted(), "- [x] a\n- [x] b\n- [x] c\n\nA remark.\n1.txt 2.txt 3.txt\n");
}

#[test]
fn what_the_run_has_not_seen_is_delivered_open() {
    let rig = Rig::halfway();
    rig.sh("printf -- '- [ ] new\\n- [x] a\\n- [ ] b\\n- [ ] c\\n' > plan.md; git commit -qam More");
    rig.takeover(WITHOUT_RELOAD).expect(DONE).saying("WITHOUT your edits");
    assert!(rig.has_unseen_edits());
    assert_eq!(rig.accepted(), "- [ ] new\n- [x] a\n- [x] b\n- [ ] c\n1.txt 2.txt\n");
    assert!(rig.has_unseen_edits());
}

#[test]
fn no_worker_is_asked_to_merge_a_plan_and_a_later_reload_finds_its_items() {
    let rig = Rig::halfway();
    rig.sh("printf -- '- [ ] new\\n- [x] a\\n- [ ] b\\n- [ ] c\\n' > plan.md; git commit -qam More");
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    let asked = rig.model.asked(WORKER).len();
    rig.takeover(&["revise", "--merge-in", "main"]).expect(DONE);
    assert_eq!((rig.model.asked(WORKER).len(), &rig.status()["standing"]), (asked, &"unmerged".into()));
    assert_eq!(rig.work("plan.md"), "- [ ] new\n- [x] a\n- [x] b\n- [ ] c\n");
    rig.takeover(&["report"]).saying("2 of 2 items");
    rig.takeover(&["accept"]).expect(DONE).saying("is still open");
    rig.takeover(RELOAD).expect(DONE);
    assert_eq!(rig.accepted(), "- [x] new\n- [x] a\n- [x] b\n- [x] c\n1.txt 2.txt 3.txt 4.txt\n");
}

#[test]
fn an_item_that_the_owner_unticks_is_done_again_once() {
    for commit in ["true", "git commit -qam Again"] {
        let rig = Rig::halfway();
        rig.sh(&format!("sed -i 's/x/ /' plan.md; {commit}"));
        assert!(rig.has_unseen_edits());
        rig.takeover(RELOAD).expect(DONE);
        rig.takeover(RELOAD).expect(DONE);
        assert_eq!(rig.accepted(), "- [x] a\n- [x] b\n1.txt 2.txt 3.txt\n");
    }
}

#[test]
fn work_that_the_owner_took_back_is_not_redone_on_the_runs_old_copy() {
    for (taking_back, plan) in [
        ("git revert --no-edit HEAD", "- [x] a\n- [x] b\n"),
        ("echo mine > 1.txt; sed -i 's/x/ /' plan.md; git commit -qam Again", "- [x] a\n- [x] b\n"),
        ("echo mine > 1.txt; sed -i 's/x] a/ ] c/' plan.md; git commit -qam Again", "- [x] c\n- [x] b\n"),
        ("git rm -q 1.txt; echo '- [ ] c' >> plan.md; git commit -qam Again", "- [x] a\n- [x] b\n- [x] c\n"),
    ] {
        let rig = Rig::halfway();
        rig.sh(taking_back);
        assert!(!rig.takeover(&["status"]).saying("run --plan plan.md --fresh").stdout.contains("--reload-plan"));
        rig.takeover(RELOAD).expect(USAGE).saying("your changes to 1.txt").saying("run --plan plan.md --fresh");
        let options = "--plan plan.md --fresh --max-usd 9 --max-cycles 9 --review off --no-simplify --yes".split(' ');
        rig.takeover(&["run", "--gate", GREEN_GATE].into_iter().chain(options).collect::<Vec<_>>()).expect(DONE);
        let kept = if taking_back.contains("mine") { "1.txt " } else { "" };
        assert_eq!(rig.accepted(), format!("{plan}{kept}2.txt 3.txt\n"));
    }
}

#[test]
fn a_plan_is_not_revised_as_if_it_still_had_an_item_that_was_reverted() {
    let rig = Rig::halfway();
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("git revert --no-edit HEAD");
    rig.takeover(&["revise", "Add c.", "--merge-in", "HEAD"]).expect(USAGE).saying("your changes to 2.txt");
    assert_eq!(rig.status()["state"], "done");
}

#[test]
fn an_edit_to_the_work_is_no_reason_to_refuse_a_new_item() {
    let rig = Rig::halfway();
    rig.sh("echo mine > 1.txt; echo '- [ ] c' >> plan.md; git commit -qam More");
    rig.takeover(RELOAD).expect(DONE);
    assert_eq!(rig.accepted(), "- [x] a\n- [x] b\n- [x] c\n1.txt 2.txt 3.txt\n");
}

#[test]
fn an_untick_that_the_run_has_not_seen_is_not_overwritten() {
    let rig = Rig::halfway();
    rig.sh("sed -i 's/x/ /' plan.md");
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    rig.takeover(&["accept"]).expect(USAGE).saying("--reload-plan");
    rig.sh("git commit -qam Again");
    assert_eq!(rig.accepted(), "- [ ] a\n- [x] b\n1.txt 2.txt\n");
}

#[test]
fn a_reload_does_not_undo_what_a_colleague_wrote_in_the_plan() {
    let rig = Rig::halfway();
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    rig.sh("git switch -qc mate; sed -i '1i Theirs.\\n' plan.md; git commit -qam Theirs; git switch -q main");
    rig.takeover(&["revise", "--merge-in", "mate"]).expect(DONE);
    rig.sh("echo '- [ ] c' >> plan.md; git commit -qam More");
    rig.takeover(RELOAD).expect(USAGE).saying("a reload would undo them");
    rig.sh("git merge -q --no-edit mate");
    rig.takeover(RELOAD).expect(DONE);
    assert_eq!(rig.accepted(), "Theirs.\n\n- [x] a\n- [x] b\n- [x] c\n1.txt 2.txt 3.txt\n");
}

#[test]
fn a_blocked_plan_is_offered_a_reload_only_while_that_would_work() {
    let rig = Rig::halfway();
    let blocked = || reply(serde_json::json!({ "status": "blocked", "summary": "There is no way." }));
    rig.model.script(WORKER, [blocked(), blocked()]);
    rig.takeover(WITHOUT_RELOAD).expect(NEEDS_OWNER).saying("takeover retry N").saying("resume --reload-plan");
    rig.sh("git revert --no-edit HEAD");
    let status = rig.takeover(&["status"]).saying("cannot take in your edits").saying("takeover retry N");
    assert!(!status.stdout.contains("--reload-plan"), "{}", status.stdout);
}

#[test]
fn a_plan_that_was_renamed_gets_its_ticks_under_the_new_name() {
    let rig = Rig::halfway();
    rig.sh("git mv plan.md todo.md; echo '- [ ] c' >> todo.md; git commit -qam Rename");
    rig.takeover(RELOAD).expect(USAGE).saying("carries the ticks to the new name");
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("ls *.md; cat todo.md"), "todo.md\n- [x] a\n- [x] b\n- [ ] c\n");
}

#[test]
fn an_item_that_is_reworded_under_its_delivered_tick_is_done_again_once() {
    let rig = Rig::halfway();
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    for words in ["a, better", "a, better still"] {
        assert!(!rig.has_unseen_edits());
        rig.sh(&format!("sed -i '1s/a.*/{words}/' plan.md; git commit -qam Reword"));
        assert!(rig.has_unseen_edits());
        rig.takeover(RELOAD).expect(DONE).saying("reopened what was done: item 1.");
        rig.takeover(RELOAD).expect(DONE);
        assert!(rig.accepted().starts_with(&format!("- [x] {words}\n- [x] b\n")));
    }
    assert_eq!(rig.sh("echo *.txt"), "1.txt 2.txt 3.txt 4.txt\n");
}

#[test]
fn git_does_not_tick_a_new_item_that_looks_like_a_finished_one() {
    let rig = Rig::new([bash("touch 1.txt"), done()]);
    rig.work_one_item_of("# P\n- API\n  - [ ] Test\n- Docs\n  - [ ] Read\n");
    rig.sh("sed -i '1a - Web\\n  - [ ] Test' plan.md; git commit -qam More");
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("cat plan.md"), "# P\n- Web\n  - [ ] Test\n- API\n  - [x] Test\n- Docs\n  - [ ] Read\n");
}

#[test]
fn another_plan_in_the_same_file_is_a_run_of_its_own() {
    let rig = Rig::new([bash("touch 1.txt"), done(), bash("touch 2.txt"), done()]);
    rig.work_one_item_of("# CSV\n- [ ] Test\n- [ ] Ship\n");
    rig.work_one_item_of("# Login\n- [ ] Test\n- [ ] Ship\n");
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("cat plan.md; echo *.txt"), "# Login\n- [x] Test\n- [ ] Ship\n2.txt\n");
}

#[test]
fn a_reload_does_not_guess_whether_a_finished_item_is_the_same_under_a_new_title() {
    let rig = Rig::new([bash("touch 1.txt"), done(), bash("touch 2.txt"), done()]);
    rig.work_one_item_of("# CSV\n- [ ] Test\n- [ ] Ship\n");
    rig.sh("sed -i s/CSV/Export/ plan.md");
    rig.takeover(RELOAD).expect(USAGE).saying("plan.md, line 2: the run has done these very words");
    assert_eq!(rig.status()["state"], "braked");
    rig.sh("sed -i '2s/ ]/x]/' plan.md");
    rig.takeover(RELOAD).expect(DONE);
    assert_eq!(rig.accepted(), "# Export\n- [x] Test\n- [x] Ship\n1.txt 2.txt\n");
}

#[test]
fn a_claim_that_the_canary_stopped_is_not_shown_with_the_verdict_before_it() {
    let rig = Rig::new([bash("echo More. >> guide.md"), done(), bash("echo '# more' >> calc.py"), done()]);
    rig.sh("echo Words. > guide.md; printf -- '- [ ] a\\n- [ ] b\\n' > plan.md; git add -A; git commit -qm Plan");
    let options = "--plan plan.md --max-usd 9 --max-cycles 9 --review off --no-simplify --yes".split(' ');
    let run = ["run", "--gate", "grep -q Words guide.md"].into_iter().chain(options);
    rig.takeover(&run.collect::<Vec<_>>()).expect(USAGE).saying("stays green");
    rig.takeover(&["status"]).saying("found: not yet");
}

#[test]
fn what_the_owner_squashed_away_does_not_come_back_with_a_later_item() {
    let rig = Rig::new([bash("echo the first line > 1.txt; touch junk.txt"), done(), bash("touch 2.txt"), done()]);
    rig.work_one_item_of("- [ ] a\n- [ ] b\n");
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("git reset -q --soft HEAD~; git rm -qf junk.txt; git commit -qm Mine --date 2020-01-01T00:00");
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    assert_eq!(rig.accepted(), "- [x] a\n- [x] b\n1.txt 2.txt\n");
}

#[test]
fn an_item_that_was_delivered_as_blocked_and_then_answered_stays_open_through_a_reload() {
    let rig = Rig::halfway();
    rig.model.script(WORKER, [(); 2].map(|()| crate::asking("blocked", "May this be released?")));
    rig.takeover(WITHOUT_RELOAD).expect(crate::NEEDS_OWNER);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("grep -q '!] b' plan.md; sed -i '1i - [ ] new' plan.md; git commit -qam More");
    rig.takeover(&["retry", "2"]).expect(DONE);
    rig.model.script(WORKER, (2..4).flat_map(|turn| [bash(&format!("touch {turn}.txt")), done()]));
    rig.takeover(RELOAD).expect(DONE);
    assert_eq!(rig.accepted(), "- [x] new\n- [x] a\n- [x] b\n1.txt 2.txt 3.txt\n");
}

#[test]
fn an_item_that_was_reverted_shows_although_its_file_has_anothers_work_and_a_later_one_is_ticked() {
    let blocked = || crate::asking("blocked", "May this be released?");
    let rig = Rig::new([bash("seq 10 30 > all.txt"), done()]);
    rig.work_one_item_of("- [ ] a\n- [ ] b\n- [ ] c\n");
    rig.model.script(WORKER, [blocked(), blocked(), bash("seq 50 60 >> all.txt"), done(), bash("touch b.txt"), done()]);
    rig.takeover(WITHOUT_RELOAD).expect(crate::NEEDS_OWNER);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("echo mine | cat - all.txt > new; mv new all.txt; git commit -qam Mine");
    assert_eq!(rig.status()["standing"], "merged");
    rig.sh("git revert --no-edit HEAD~");
    assert_eq!(rig.status()["standing"], "partly_reverted");
    rig.takeover(&["retry", "2"]).expect(DONE);
    rig.takeover(WITHOUT_RELOAD).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("cat plan.md"), "- [x] a\n- [x] b\n- [ ] c\n");
}

#[test]
fn accept_says_when_it_brings_back_work_that_was_dropped() {
    for (drop, is_told) in [("git reset -q --hard HEAD~", true), ("true", false)] {
        let rig = Rig::halfway();
        rig.sh(drop);
        rig.takeover(WITHOUT_RELOAD).expect(DONE);
        assert_eq!(rig.takeover(&["accept"]).expect(DONE).stdout.contains("brings back"), is_told);
    }
}
