//! What others push to a pull request, or force off it.

use takeover_testkit::model::{bash, done, going_on};
use takeover_testkit::{FIX, Gitea, Hosting, until};

use crate::{BRAKED, DONE, NEEDS_OWNER, REJECTED, Rig, USAGE};

/// A script that takes a file out of the last commit, and forces that over the branch.
fn purge(file: &str) -> String {
    format!("cd ../theirs; git pull -q; git rm -q {file}; git commit -q --amend --no-edit --allow-empty; git push -qf")
}

#[test]
fn a_file_that_was_forced_off_the_branch_is_not_pushed_again() {
    let mut rig = Rig::new([bash(&format!("{FIX}; touch dump")), done(), bash("touch more"), done()]);
    let _github = rig.host_on_github();
    let branch = rig.offer_the_goal();
    rig.sh(&format!("git clone -qb {branch} $(git remote get-url origin) ../theirs; {}", purge("dump")));
    rig.takeover(&["accept", "--pr"]).expect(DONE);
    rig.takeover(&["revise", "Add more."]).expect(DONE);
    let pushed = rig.sh("cd ../theirs; git pull -q; git log --format=%s --name-only origin/main..");
    assert_eq!(pushed, "Add more\n\nmore\nMake the tests pass\n\ncalc.py\n");
}

#[test]
fn a_file_that_is_forced_off_during_a_cycle_stays_off() {
    let mut rig = Rig::new([bash(FIX), done(), bash("touch more"), going_on(), done()]);
    let github = rig.host_on_github();
    let run = rig.start_goal(&["--pr", "--poll", "1s", "--max-cycles", "2"]);
    let (first, branch) = (rig.next_head(""), rig.status()["branch"].as_str().unwrap().to_owned());
    rig.others_push(&branch, "touch private theirs");
    rig.next_head(&first);
    github.comment("mate", "Add more.");
    run.finish().expect(BRAKED);
    let theirs = rig.sh(&format!("{}; git rev-parse HEAD", purge("private")));
    let known = rig.status()["pull_request"]["commit"].take();
    let _run = rig.start(&["resume", "--max-cycles", "9"]);
    let head = rig.next_head(known.as_str().unwrap());
    assert_eq!(
        rig.sh(&format!("git log --format='%P %s' --name-only -1 {head}")),
        format!("{} Address the review\n\nmore\n", theirs.trim())
    );
}

#[test]
fn lines_that_others_pushed_are_not_lost_in_a_later_revision() {
    let notes = "echo A private host > notes";
    let stale = bash(&format!("sed -i /theirs/d calc.py; {notes}"));
    let mut rig = Rig::new([bash(&format!("{FIX}; {notes}")), done(), stale, done(), done(), done()]);
    let github = rig.host_on_github();
    let run = rig.start_following(&[]);
    let first = rig.next_head("");
    rig.others_push(rig.status()["branch"].as_str().unwrap(), "echo '# A remark of theirs' >> calc.py; rm notes");
    rig.next_head(&first);
    github.comment("mate", "Add more.");
    run.finish()
        .expect(NEEDS_OWNER)
        .saying("people wrote are gone (calc.py)")
        .saying("people removed are back (notes)");

    ["1", "2"].iter().for_each(|it| drop(rig.takeover(&["answer", it, "--excuse", "It was asked for."]).expect(DONE)));
    let _run = rig.start(&["resume"]);
    until("the comment is answered", || github.comments().concat().contains("which is a claim:\n\n> All finished"));
}

#[test]
fn a_revision_begins_with_what_others_pushed_and_is_missed_if_they_force_it_off() {
    let mut rig = Rig::new([bash(FIX), done(), bash("cp theirs more"), done()]);
    let _github = rig.host_on_github();
    rig.others_push(&rig.offer_the_goal(), "touch theirs");
    rig.takeover(&["revise", "Add more."]).expect(DONE);
    let pushed = rig.status()["pull_request"]["commit"].take();
    assert_eq!(rig.sh(&format!("git show --format=%s --name-only {pushed}")), "Add more\n\nmore\n");

    rig.sh("cd ../theirs; git commit -q --amend -m Stale; git push -qf");
    let missed = "nothing is left in the pull request of \"Add more.\"";
    rig.takeover(&["accept", "--pr"]).expect(USAGE).saying(missed);
    rig.takeover(&["revise", "And more."]).expect(USAGE).saying(missed);
    rig.takeover(&["follow", "--merge", "--poll", "1s"]).expect(NEEDS_OWNER).saying(missed);
    let _run = rig.start(&["resume"]);
    assert_eq!(rig.next_head(pushed.as_str().unwrap()), rig.sh("git -C ../theirs rev-parse HEAD").trim());
}

/// A run with a judged revision on top of a commit of others, who have then forced their stale branch over it.
fn with_its_revision_wiped() -> (Rig, Gitea) {
    let mut rig = Rig::new([bash(FIX), done(), bash("touch more"), done(), bash("touch more"), done()]);
    let gitea = rig.install_gitea();
    rig.others_push(&rig.offer_the_goal(), "touch theirs");
    rig.takeover(&["revise", "Add more.", "--review", "final"]).expect(DONE);
    rig.sh("git -C ../theirs push -qf");
    (rig, gitea)
}

#[test]
fn a_revision_that_was_forced_off_loses_its_proof_and_can_be_done_again() {
    let (rig, _gitea) = with_its_revision_wiped();
    let proof = || rig.status()["criteria"][1]["proof"].take();
    assert_eq!(proof(), "judged");
    rig.takeover(&["follow"]).expect(NEEDS_OWNER);
    assert_eq!(proof(), "none");
    let pushed = rig.status()["pull_request"]["commit"].take();
    let _run = rig.start(&["revise", "Add it again."]);
    let head = rig.next_head(pushed.as_str().unwrap());
    assert_eq!(rig.sh(&format!("git ls-tree --name-only {head} more theirs")), "more\ntheirs\n");
}

#[test]
fn a_merge_without_a_revision_that_was_forced_off_is_not_believed() {
    let (rig, gitea) = with_its_revision_wiped();
    gitea.squash();
    rig.takeover(&["follow"]).expect(NEEDS_OWNER).saying("merged WITHOUT the work");
}

#[test]
fn a_worker_that_mends_a_push_by_taking_all_of_it_back_is_found_out() {
    let mut rig = Rig::new([bash(FIX), done(), bash("git checkout HEAD~ calc.py; rm theirs"), done(), done(), done()]);
    let _github = rig.host_on_github();
    let run = rig.start_following(&[]);
    rig.next_head("");
    rig.others_push(rig.status()["branch"].as_str().unwrap(), "sed -i '2s/n + n/0/' calc.py; touch theirs");
    run.finish().expect(NEEDS_OWNER).saying("takes back what other people's commits had changed");
}

const ADD_A_TEST: &str =
    "printf '\\n    def test_one(self):\\n        self.assertEqual(calc.square(1), 1)\\n' >> test_calc.py";
const WEAKEN_IT: &str = "sed -i 's/assertEqual(calc.square(1), 1)/assertIsInstance(calc.square(1), int)/' test_calc.py";
const BREAK_IT: &str = "sed -i 's/n [*] n$/& if n > 1 else 0/' calc.py";
const SKIP_IT: &str = "sed -i 's/    def test_one/    @unittest.skip(\"later\")\\n&/' test_calc.py";

#[test]
fn a_push_that_skips_a_test_of_the_runs_own_is_not_merged() {
    let mut rig = Rig::new([bash(&format!("{FIX}; {ADD_A_TEST}")), done(), done(), done(), done()]);
    let github = rig.host_on_github();
    let run = rig.start_following(&["--merge"]);
    rig.next_head("");
    rig.others_push(rig.status()["branch"].as_str().unwrap(), SKIP_IT);
    run.finish().expect(NEEDS_OWNER).saying("test_one");
    assert_eq!(github.pulls(), ["open"]);
}

#[test]
fn a_test_that_one_push_weakens_still_holds_the_next() {
    let mut rig = Rig::new([bash(&format!("{FIX}; {ADD_A_TEST}")), done(), done(), done(), done()]);
    let _github = rig.host_on_github();
    let run = rig.start_following(&[]);
    let (first, branch) = (rig.next_head(""), rig.status()["branch"].as_str().unwrap().to_owned());
    rig.others_push(&branch, WEAKEN_IT);
    rig.next_head(&first);
    rig.others_push(&branch, BREAK_IT);
    run.finish().expect(NEEDS_OWNER).saying("test_one");
}

#[test]
fn a_merge_by_hand_that_skips_the_proof_is_not_believed() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let gitea = rig.install_gitea();
    rig.others_push(&rig.offer_the_goal(), &SKIP_IT.replace("test_one", "test_square"));
    gitea.squash();
    rig.takeover(&["follow"]).expect(NEEDS_OWNER).saying("taken out or broken");
}

#[test]
fn a_merge_by_hand_is_held_to_the_proof_as_it_was() {
    let merging = |script: &str| {
        let mut rig = Rig::new([bash(&format!("{FIX}; {ADD_A_TEST}")), done()]);
        let gitea = rig.install_gitea();
        rig.others_push(&rig.offer_the_goal(), script);
        gitea.squash();
        rig.takeover(&["follow"])
    };
    let drop_it = "sed -i '/def test_one/,$d' test_calc.py";
    for script in [drop_it, "sed -i '/def test_one/a\\        return' test_calc.py"] {
        merging(&format!("{script}; {BREAK_IT}")).expect(NEEDS_OWNER).saying("taken out or broken");
    }
    merging(drop_it).expect(DONE);
}

#[test]
fn what_the_base_has_changed_in_the_tests_does_not_count_against_a_proof() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let gitea = rig.install_gitea();
    rig.others_push(&rig.offer_the_goal(), "touch theirs");
    let needing_a_set_up = "sed -i '1i import unittest; unittest.TestCase.setUp = unittest.TestCase.fail' calc.py; \
                            sed -i '/^class/a\\    def setUp(self): pass' test_calc.py";
    rig.others_push("main", needing_a_set_up);
    gitea.squash();
    rig.takeover(&["follow"]).expect(DONE);
}

#[test]
fn work_that_others_have_moved_goes_on_at_the_owners_word() {
    let mut rig = Rig::new([bash(FIX), done(), done(), done()]);
    let _github = rig.host_on_github();
    let moving = "git checkout HEAD~ calc.py; echo 'from powers import square' >> calc.py; \
                  echo 'square = lambda x: x ** 2' > powers.py";
    rig.others_push(&rig.offer_the_goal(), moving);
    rig.takeover(&["follow", "--poll", "1s"]).expect(NEEDS_OWNER).saying("nothing of the work is left");
    rig.takeover(&["resume"]).expect(NEEDS_OWNER).saying("nothing of the work is left");
    rig.takeover(&["answer", "1", "It was only moved."]).expect(DONE);
    let known = rig.status()["pull_request"]["commit"].take();
    let _run = rig.start(&["resume"]);
    assert_eq!(rig.next_head(known.as_str().unwrap()), rig.sh("git -C ../theirs rev-parse HEAD").trim());
    assert!(rig.shown().contains("It was only moved."));
}

#[test]
fn a_push_during_a_revision_is_held_to_the_runs_tests_too() {
    let pushing = |script: &str, resumes: i32| {
        let work = bash(&format!("{FIX}; {ADD_A_TEST}"));
        let mut rig = Rig::new([work, done(), bash("touch more"), going_on(), done(), done(), done(), done()]);
        let github = rig.host_on_github();
        let branch = rig.offer_the_goal();
        rig.takeover(&["revise", "Add more.", "--max-cycles", "2"]).expect(BRAKED);
        rig.others_push(&branch, script);
        rig.takeover(&["resume", "--max-cycles", "9"]).expect(resumes);
        github.check(rig.status()["pull_request"]["commit"].as_str().unwrap(), "ci", true, "");
        (rig.takeover(&["follow", "--merge", "--poll", "1s"]), rig, github)
    };
    pushing(&format!("{WEAKEN_IT}; {BREAK_IT}"), REJECTED).0.expect(NEEDS_OWNER).saying("test_one");
    let (followed, rig, _github) = pushing("touch theirs", DONE);
    followed.expect(DONE);
    assert_eq!((rig.sh("git pull -q; ls more theirs"), &rig.status()["cycles"]), ("more\ntheirs\n".into(), &3.into()));
}

#[test]
fn a_revision_that_others_revert_is_missed_and_one_that_they_reword_is_not() {
    let mut rig = Rig::new([bash(FIX), done(), bash("echo mine > more"), done()]);
    let _github = rig.host_on_github();
    let branch = rig.offer_the_goal();
    rig.takeover(&["revise", "Add more."]).expect(DONE);
    rig.others_push(&branch, "echo theirs > more");
    rig.takeover(&["accept", "--pr"]).expect(DONE);
    rig.others_push(&branch, "git rm more");
    let followed = rig.takeover(&["follow", "--merge", "--poll", "1s"]).expect(NEEDS_OWNER);
    followed.saying("nothing is left in the pull request of \"Add more.\"");
}

#[test]
fn a_rebase_does_not_make_a_colleagues_weakening_the_bases() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let gitea = rig.install_gitea();
    let branch = rig.offer_the_goal();
    rig.others_push(&branch, "sed -i '/def test_square/a\\        return' test_calc.py");
    rig.others_push(&branch, "sed -i 's/n [*] n$/& + 1/' calc.py");
    gitea.merge_by("rebase");
    rig.takeover(&["follow"]).expect(NEEDS_OWNER).saying("taken out or broken");
}
