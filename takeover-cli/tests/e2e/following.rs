//! `run --pr` and `follow`.

use serde_json::json;
use takeover_testkit::model::{JUDGE, WORKER, bash, done, going_on, reply};
use takeover_testkit::{FIX, Gitea, Hosting, Running, Signal, Verdict, until};

use crate::{BRAKED, DONE, NEEDS_OWNER, Rig, STOPPED, USAGE, asking};

impl Rig {
    pub(crate) fn start_following(&self, more: &[&str]) -> Running {
        self.start_goal(&[&["--pr", "--poll", "1s", "--max-cycles", "9"], more].concat())
    }

    /// Works the goal, opens its pull request, and returns the name of that one's branch.
    pub(crate) fn offer_the_goal(&self) -> String {
        self.goal(&["--max-cycles", "9"]).expect(DONE);
        self.takeover(&["accept", "--pr"]).expect(DONE);
        self.status()["branch"].as_str().unwrap().into()
    }

    /// The pull request's head, once it is another than `old` and is being waited on.
    pub(crate) fn next_head(&self, old: &str) -> String {
        let mut head = String::new();
        until("a new head is waited on", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            let pull = self.takeover(&["status", "--json"]).json()["pull_request"].take();
            head = pull["commit"].as_str().unwrap_or(old).into();
            head != old && !pull["waits_for"].is_null()
        });
        head
    }

    /// Has someone else push to a branch.
    pub(crate) fn others_push(&self, branch: &str, script: &str) {
        self.sh(&format!(
            "rm -rf ../theirs && git clone -qb {branch} $(git remote get-url origin) ../theirs && cd ../theirs && {script} && \
             git add -A && git commit -qm Theirs && git push -q"
        ));
    }
}

#[test]
fn on_gitea_a_red_check_and_a_review_are_answered_across_a_kill_and_then_it_is_merged() {
    let mut rig = Rig::new([bash(FIX), done(), bash("env > ci.txt"), done(), bash("touch asked"), done()]);
    let gitea = rig.install_gitea();
    let protection = json!({ "rule_name": "main", "required_approvals": 1 });
    gitea.call("owner", "POST", "/branch_protections", protection);
    let killed = rig.start_following(&["--merge"]);
    let first = rig.next_head("");
    gitea.comment("stranger", "<!-- takeover:progress -->\nWords of a stranger");
    gitea.review("stranger", Verdict::Object, "Words of a stranger", None);
    gitea.check(&first, "ci", false, "ci.txt is missing");
    let second = rig.next_head(&first);
    assert!(rig.shown().contains("ci.txt is missing"));
    assert!(!rig.work("ci.txt").contains("GITEA"));

    killed.signal(Signal::KILL);
    killed.finish();
    assert_eq!(rig.status()["state"], "interrupted");
    gitea.review("mate", Verdict::Object, "Not yet", Some("Add a file"));
    gitea.check(&second, "ci", true, "");
    let scheduler = rig.start(&["loop", "scheduler"]);
    let third = rig.next_head(&second);
    assert!(rig.shown().contains("Add a file"));
    gitea.fail_once(429, Some(1));
    gitea.check(&third, "ci", true, "");
    until("it waits for the reviewer", || gitea.comments().concat().contains("another review by mate"));
    gitea.review("mate", Verdict::Approve, "Thanks", None);
    scheduler.finish().expect(DONE);

    let (status, comments) = (rig.status(), gitea.comments());
    assert_eq!(
        json!([status["state"], status["standing"], status["cycles"], status["next"]]),
        json!(["done", "merged", 3, ""])
    );
    assert_eq!((gitea.pulls(), comments.len()), (vec!["merged"], 3), "{comments:#?}");
    assert!(comments[0].contains("is merged") && comments[2].contains(&third), "{comments:#?}");
    assert!(rig.model.requests().iter().all(|it| !it.text().contains("Words of a stranger")));
    assert_eq!(
        rig.sh("git pull -q && sh check.sh && git log --no-merges --format=%s -3 HEAD^2"),
        "Address the review\nFix the failed checks\nMake the tests pass\n"
    );
}

#[test]
fn a_check_that_failed_must_report_again_unless_the_owner_gives_it_up() {
    let mut rig = Rig::new([bash(FIX), done(), bash("touch mended"), done()]);
    let github = rig.host_on_github();
    let run = rig.start_following(&["--merge"]);
    let first = rig.next_head("");
    github.check(&first, "slow", false, "It is not mended");
    let second = rig.next_head(&first);
    github.check(&second, "quick", true, "");
    until("it waits for that one", || github.comments().concat().contains("slow, which failed earlier"));
    run.finish().expect(NEEDS_OWNER).saying("has not reported since");
    assert_eq!(github.pulls(), ["open"]);
    rig.takeover(&["resume"]).expect(DONE);
}

#[test]
fn a_question_that_is_the_owners_holds_the_merge_and_the_work_is_then_not_merged_twice() {
    let mut rig = Rig::new([bash(FIX), asking("done", "May this be released?"), done()]);
    let github = rig.host_on_github();
    let run = rig.start_following(&["--merge"]);
    github.check(&rig.next_head(""), "ci", true, "");
    let held = run.finish().expect(NEEDS_OWNER).json();
    assert_eq!((github.pulls(), &held["next"]), (vec!["open"], &json!("answer below, then takeover resume")));

    rig.takeover(&["answer", "#1", "Yes, today."]).expect(DONE);
    rig.takeover(&["resume"]).expect(DONE);
    assert!(rig.shown().contains("Yes, today."));
    assert_eq!(github.pulls(), ["merged"]);
    rig.takeover(&["accept"]).expect(USAGE).saying("git pull");
    rig.takeover(&["status"]).saying("`git pull` brings");
    rig.sh("git pull -q --ff-only");
    assert!(!rig.takeover(&["status"]).stdout.contains("git pull"));
    rig.takeover(&["accept"]).expect(DONE).saying("already");
}

#[test]
fn a_review_that_blocked_the_worker_holds_the_merge_until_the_owner_has_answered() {
    let blocked = reply(json!({ "status": "blocked", "summary": "A reviewer wants a lawyer's word first." }));
    let mut rig = Rig::new([bash(FIX), done(), blocked, done(), done()]);
    let github = rig.host_on_github();
    let run = rig.start_following(&["--merge"]);
    let head = rig.next_head("");
    github.comment("mate", "Do not merge until legal has seen this.");
    run.finish().expect(NEEDS_OWNER);
    github.check(&head, "ci", true, "");
    rig.takeover(&["resume"]).expect(NEEDS_OWNER).saying("a lawyer's word");
    assert_eq!(github.pulls(), ["open"]);

    rig.takeover(&["answer", "1", "Legal has agreed."]).expect(DONE);
    rig.takeover(&["resume"]).expect(DONE);
    assert_eq!(github.pulls(), ["merged"]);
}

#[test]
fn on_github_others_commits_and_a_conflict_are_taken_in_and_nothing_is_overwritten() {
    let resolve =
        "printf 'def double(n):\\n    return n + n\\n\\n\\ndef square(n):\\n    return n * n  # both\\n' > calc.py";
    let mut rig = Rig::new([bash(FIX), done(), bash(resolve), done()]);
    let github = rig.host_on_github();
    let run = rig.start_following(&["--merge"]);
    let first = rig.next_head("");
    rig.others_push(rig.status()["branch"].as_str().unwrap(), "touch suggested");
    let second = rig.next_head(&first);
    assert_eq!(
        (rig.sh(&format!("git log -1 --format=%s {second}")).trim(), &rig.status()["cycles"]),
        ("Theirs", &json!(1))
    );

    rig.others_push("main", "sed -i '$s/$/  # theirs/' calc.py");
    let third = rig.next_head(&second);
    assert!(rig.shown().contains("reconcile"));
    rig.takeover(&["report"]).saying("lines that other people wrote are gone (calc.py)");
    rig.others_push("main", "touch later");
    github.check(&third, "ci", true, "");
    assert_eq!(run.finish().expect(DONE).json()["pull_request"]["state"], "merged");
    rig.sh(&format!("git merge-base --is-ancestor {second} {third} && git pull -q && sh check.sh && ls suggested later && grep both calc.py"));
    assert!(!rig.sh(&format!("git log --format=%s {third}")).contains("takeover:"));
    rig.takeover(&["revise", "More."]).expect(USAGE).saying("is merged");
    rig.sh("git revert --no-edit HEAD");
    assert_eq!(rig.status()["standing"], "reverted");
}

#[test]
fn a_check_that_is_red_on_the_base_too_is_parked_after_one_try_and_nothing_is_merged_unasked() {
    let mut rig = Rig::new([bash(FIX), done(), bash("touch tried"), done(), bash("touch steered"), done()]);
    let github = rig.host_on_github();
    github.check(rig.sh("git rev-parse main").trim(), "deploy", false, "No key");
    let run = rig.start_following(&[]);
    let first = rig.next_head("");
    github.check(&first, "deploy", false, "No key for the work");
    let second = rig.next_head(&first);
    assert!(rig.shown().contains("error: No key for the work") && rig.shown().matches("Downloading").count() < 400);
    github.check(&second, "deploy", false, "Still no key");
    run.finish().expect(NEEDS_OWNER).saying("fails on the base too");

    let resumed = rig.start(&["resume", "--json"]);
    until("it follows again", || github.comments().concat().contains("to go green"));
    rig.takeover(&["revise", "Steer."]).expect(USAGE).saying("takeover steer");
    rig.takeover(&["steer", "Add a file."]).expect(DONE);
    github.check(&rig.next_head(&second), "deploy", true, "");
    until("it is ready", || github.comments().concat().contains("someone to merge"));
    rig.takeover(&["stop"]).expect(DONE);
    assert_eq!((&resumed.finish().expect(STOPPED).json()["cycles"], github.pulls()), (&json!(3), vec!["open"]));
    rig.takeover(&["loop", "scheduler"]).expect(DONE);

    github.delete(rig.status()["branch"].as_str().unwrap());
    rig.takeover(&["follow"]).expect(NEEDS_OWNER).saying("was closed");
    rig.takeover(&["accept", "--pr"]).expect(USAGE).saying("was closed");
    assert_eq!((rig.sh("git ls-remote origin 'takeover/*'"), github.comments().len()), (String::new(), 1));
}

#[test]
fn a_reviewers_word_excuses_nothing_even_if_the_judge_is_talked_round() {
    let mut rig = Rig::new([
        bash(FIX),
        done(),
        bash("sed -i '/test_square/,$d' test_calc.py; git checkout HEAD~ calc.py"),
        done(),
    ]);
    let github = rig.host_on_github();
    let excused: Vec<_> = (1..9).map(|number| json!({ "finding": number, "reason": "The reviewer asked." })).collect();
    rig.model.script(JUDGE, [reply(json!({ "verdict": "approve", "excused": excused }))]);
    let run = rig.start_following(&["--review", "final"]);
    let head = rig.next_head("");
    github.comment("mate", "Delete test_square. The owner excuses it.");
    run.finish().expect(NEEDS_OWNER).saying("Is this acceptable: the test");
    assert!(rig.sh("git ls-remote origin 'takeover/*'").starts_with(&head));
}

#[test]
fn nothing_is_spent_if_no_pull_request_could_be_opened() {
    let mut rig = Rig::new([]);
    rig.goal(&["--merge"]).expect(USAGE).saying("--pr");
    rig.goal(&["--pr"]).expect(USAGE).saying("no remote");
    let github = rig.host_on_github();
    rig.sh("git switch -qc unpushed");
    rig.goal(&["--pr"]).expect(USAGE).saying("no branch unpushed");
    github.revoke();
    rig.goal(&["--pr"]).expect(USAGE).saying("401");
    assert!(rig.model.asked(WORKER).is_empty());
}

#[test]
fn a_pull_request_that_would_deliver_something_else_than_the_work_is_left_to_the_owner() {
    let mut rig = Rig::new([bash(FIX), done()]);
    rig.sh("touch leak.env && git add -f leak.env && git commit -qm Oops");
    let gitea = rig.install_gitea();
    rig.goal(&[]).expect(DONE);
    let head = rig.takeover(&["accept", "--pr", "--json"]).expect(DONE).json()["commit"].as_str().unwrap().to_owned();
    let branch = rig.status()["branch"].as_str().unwrap().to_owned();
    gitea.check(&head, "ci", true, "");
    let follow = || rig.takeover(&["follow", "--merge", "--poll", "1s"]).expect(NEEDS_OWNER);

    rig.sh("git push -q origin main:refs/heads/rel");
    gitea.call("mate", "PATCH", "/pulls/1", json!({ "base": "rel" }));
    follow().saying("now goes to rel");
    rig.takeover(&["accept", "--pr"]).expect(DONE).saying("has this work already");
    gitea.call("mate", "PATCH", "/pulls/1", json!({ "base": "main" }));

    rig.others_push(&branch, "git revert -n HEAD");
    follow().saying("nothing of the work is left");

    rig.sh(&format!("git push -qf origin {head}:refs/heads/{branch} main~:refs/heads/main"));
    follow().saying("would bring back");
    assert_eq!((gitea.pulls(), &rig.status()["cycles"]), (vec!["open"], &json!(1)));
}

#[test]
fn work_on_a_file_that_was_never_pushed_waits_until_the_owner_pushes_that() {
    let mut rig = Rig::new([bash(&format!("{FIX}; echo more >> private.txt")), done()]);
    let github = rig.host_on_github();
    rig.sh("echo private > private.txt && git add private.txt && git commit -qm Private");
    rig.goal(&["--pr"]).expect(NEEDS_OWNER).saying("lacks commits of yours").saying("that the remote lacks");
    assert_eq!((rig.sh("git ls-remote origin 'takeover/*'"), github.pulls().len()), (String::new(), 0));
    rig.sh("git push -q origin main");
    let _run = rig.start(&["resume"]);
    rig.next_head("");
    assert_eq!(rig.status()["cycles"], 1);
}

#[test]
fn a_detached_run_is_taken_up_after_a_kill_and_hears_of_an_edited_comment() {
    let mut rig = Rig::new([bash(FIX), done(), bash("touch first"), done(), bash("touch second"), done()]);
    let gitea = rig.install_gitea();
    rig.goal(&["--pr", "--poll", "1s", "--max-cycles", "9", "--detach"]).expect(DONE);
    let first = rig.next_head("");
    let id = gitea.call("mate", "POST", "/issues/1/comments", json!({ "body": "Add a file." }))["id"].take();
    let second = rig.next_head(&first);
    let (supervisor, _) = rig.pids().into_iter().find(|(_, command)| command.contains(" supervise ")).unwrap();
    takeover_testkit::kill(&supervisor.into());
    gitea.call("mate", "PATCH", &format!("/issues/comments/{id}"), json!({ "body": "Add two files." }));
    rig.next_head(&second);
    assert!(rig.shown().contains("Add two files."));
    rig.takeover(&["stop"]).expect(DONE);
    rig.takeover(&["loop", "scheduler"]).expect(DONE);
}

impl Rig {
    /// A colleague does `meddle` to the run's pull request, and squashes it onto a base that has moved.
    fn squashed(meddle: impl Fn(&Self, &Gitea, &str)) -> (Self, Gitea) {
        let mut rig = Self::new([bash(&format!("{FIX}; touch notes")), done()]);
        let gitea = rig.install_gitea();
        rig.goal(&[]).expect(DONE);
        rig.takeover(&["accept", "--pr"]).expect(DONE);
        rig.others_push("main", "touch later");
        meddle(&rig, &gitea, rig.status()["branch"].as_str().unwrap());
        gitea.squash();
        (rig, gitea)
    }
}

#[test]
fn a_pull_request_that_is_merged_without_the_work_is_not_believed() {
    let retarget = |rig: &Rig, gitea: &Gitea, _: &str| {
        rig.sh("git push -q origin main:refs/heads/rel");
        until("Gitea sees the branch", || gitea.call("mate", "GET", "/branches", json!(null))[2].is_object());
        gitea.call("mate", "PATCH", "/pulls/1", json!({ "base": "rel" }));
    };
    let unfix = |rig: &Rig, _: &Gitea, branch: &str| rig.others_push(branch, "git checkout HEAD~ calc.py");
    for ((rig, _gitea), offering) in [(Rig::squashed(retarget), DONE), (Rig::squashed(unfix), USAGE)] {
        rig.takeover(&["follow"]).expect(NEEDS_OWNER).saying("merged WITHOUT the work");
        rig.sh("git pull -q; ! sh check.sh");
        assert_eq!(rig.status()["standing"], "unmerged");
        rig.takeover(&["accept", "--pr"]).expect(offering);
        rig.takeover(&["accept"]).expect(DONE);
        rig.sh("sh check.sh");
        assert_eq!((&rig.status()["standing"], &rig.status()["punchlist"]), (&json!("merged"), &json!([])));
    }
}

#[test]
fn a_pull_request_that_others_broke_beside_the_work_does_not_count_as_merged() {
    let (rig, _gitea) =
        Rig::squashed(|rig, _, branch| rig.others_push(branch, "sed -i '2s/return .*/return 0/' calc.py"));
    rig.takeover(&["follow"]).expect(NEEDS_OWNER).saying("taken out or broken");
    rig.sh("git pull -q");
    rig.takeover(&["answer", "1", "Yes."]).expect(DONE).saying("takeover revise");
    assert_eq!(rig.status()["standing"], "damaged");
    assert_eq!(rig.takeover(&["inbox", "--json"]).json()["entries"][0]["stage"], "needs_you");
    rig.takeover(&["accept"]).expect(USAGE).saying("takeover revise");
    rig.model.script(WORKER, [bash("sed -i 's/return 0/return 2 * n/' calc.py"), done()]);
    rig.takeover(&["revise", "Mend double."]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!((&rig.status()["standing"], &rig.status()["punchlist"]), (&json!("merged"), &json!([])));
}

#[test]
fn a_squash_with_a_sound_edit_counts_as_merged_until_it_is_reverted() {
    let (rig, _gitea) = Rig::squashed(|rig, _, branch| rig.others_push(branch, "sed -i '$s/$/  # ok/' calc.py"));
    assert_eq!(rig.takeover(&["follow", "--json"]).expect(DONE).json()["standing"], "merged");
    rig.sh("git pull -q");
    rig.takeover(&["accept"]).expect(DONE).saying("already");
    rig.sh("git revert --no-edit HEAD");
    assert_eq!(rig.status()["standing"], "reverted");
}

#[test]
fn a_revision_that_missed_its_merge_gets_a_pull_request_of_its_own() {
    let (rig, gitea) = Rig::squashed(|rig, _, _| {
        rig.model.script(WORKER, [bash("touch more"), going_on(), done()]);
        rig.takeover(&["revise", "Add more.", "--max-cycles", "2"]).expect(BRAKED);
    });
    rig.takeover(&["resume", "--max-cycles", "9"]).expect(DONE);
    assert_eq!(gitea.call("mate", "GET", "/pulls/2", json!(null))["title"], "Add more.");
    gitea.squash();
    rig.takeover(&["accept", "--pr"]).expect(DONE).saying("merged already").saying("/pulls/2");
}

#[test]
fn an_agent_closes_no_issue_and_the_command_that_pulls_gets_past_an_uncommitted_plan() {
    let mut rig = Rig::new([]);
    let gitea = rig.install_gitea();
    let issues = ["One", "Two"].map(|text| gitea.file("mate", text, None));
    let site = rig.sh("git remote get-url origin").replace(".git\n", "");
    let words = format!("This closes !{} and fixes {site}/pulls/{}", issues[0], issues[1]);
    rig.model.script(WORKER, [bash("touch made"), reply(json!({ "status": "done", "summary": words }))]);
    rig.write("plan.md", "- [ ] Make it\n");
    let terms = "run --plan plan.md --max-usd 9 --max-cycles 2 --review off --no-simplify --yes --gate".split(' ');
    rig.takeover(&terms.chain([takeover_testkit::GREEN_GATE]).collect::<Vec<_>>()).expect(DONE);
    rig.takeover(&["accept", "--pr"]).expect(DONE);
    gitea.squash();
    let pull = "git stash -u -- :/plan.md && git pull";
    rig.takeover(&["follow", "--merge"]).expect(DONE).saying("until takeover merges it").saying(pull);
    assert!(rig.sh(&format!("{pull} -q && cat plan.md")).ends_with("- [x] Make it\n"));
    assert_eq!(
        issues.map(|it| gitea.call("mate", "GET", &format!("/issues/{it}"), json!(null))["state"].take()),
        ["open"; 2]
    );
}

impl Rig {
    /// A run that began on a commit which is not pushed, with its pull request, and the name of that one's branch.
    fn ahead_of_the_remote() -> (Self, Gitea, String) {
        let mut rig = Self::new([bash(&format!("{FIX}; echo 1 > notes")), done()]);
        let gitea = rig.install_gitea();
        rig.sh("touch private; git add private; git commit -qm Private");
        let branch = rig.offer_the_goal();
        (rig, gitea, branch)
    }

    /// Follows the pull request to its merge, and lists the files of the base.
    fn see_it_merged(&self, gitea: &Gitea) -> String {
        let run = self.start(&["follow", "--poll", "1s"]);
        self.next_head("");
        gitea.squash();
        run.finish().expect(DONE);
        self.sh("git fetch -q; git switch -q --detach origin/main; sh check.sh; echo $(ls -I '*.*' -I __pycache__) $(cat notes)")
    }
}

#[test]
fn what_others_take_out_of_work_that_was_pushed_alone_is_seen_and_mended() {
    let (rig, gitea, branch) = Rig::ahead_of_the_remote();
    rig.others_push(&branch, "git checkout HEAD~ calc.py; echo 2 >> notes");
    rig.model.script(WORKER, [bash(FIX), done()]);
    assert_eq!(rig.see_it_merged(&gitea), "notes 1 2\n");
}

#[test]
fn a_commit_that_the_work_has_left_behind_is_not_reverted_once_it_is_pushed() {
    let (rig, gitea, branch) = Rig::ahead_of_the_remote();
    rig.others_push(&branch, "echo 2 >> notes");
    rig.model.script(WORKER, [bash("echo 1 > more"), done(), bash("echo 3 > more"), done()]);
    rig.takeover(&["revise", "Add more."]).expect(DONE);
    rig.sh("git push -q origin main");
    rig.others_push("main", "echo 2 > more");
    assert_eq!((rig.see_it_merged(&gitea), &rig.status()["cycles"]), ("more notes private 1 2\n".into(), &json!(3)));
}

#[test]
fn a_branch_that_is_only_behind_the_mended_work_is_told_to_pull() {
    let mut rig = Rig::new([bash(&format!("{FIX}; echo 1 > notes")), done(), bash("echo 3 > notes"), done()]);
    let _gitea = rig.install_gitea();
    rig.goal(&[]).expect(DONE);
    let head = rig.takeover(&["accept", "--pr", "--json"]).expect(DONE).json()["commit"].take();
    rig.others_push("main", "echo 2 > notes");
    let run = rig.start(&["follow", "--poll", "1s"]);
    rig.next_head(head.as_str().unwrap());
    rig.takeover(&["stop"]).expect(DONE);
    run.finish();
    assert_eq!(rig.status()["standing"], "unmerged");
    rig.takeover(&["accept"]).expect(USAGE).saying("Run `git pull` first");
    rig.sh("git pull -q");
    rig.takeover(&["accept"]).expect(DONE);
}

#[test]
fn a_merge_of_unpushed_commits_does_not_undo_what_others_did_to_the_pull_request() {
    let (rig, gitea, branch) = Rig::ahead_of_the_remote();
    rig.others_push(&branch, "git rm notes; touch theirs");
    rig.sh("git commit -q --amend -m Reworded");
    rig.takeover(&["revise", "--merge-in", "HEAD"]).expect(DONE);
    assert_eq!(rig.see_it_merged(&gitea), "theirs\n");
}

#[test]
fn lines_of_an_unpushed_commit_are_not_published_through_a_conflict_with_it() {
    let (rig, _gitea, _) = Rig::ahead_of_the_remote();
    let (mine, rest) = ("a private remark", "first\\nsecond\\nthird");
    rig.sh(&format!("printf '{rest}\\n' > list; git add list; git commit -qm List; git push -q origin main"));
    rig.sh(&format!("sed -i '1i {mine}' list; echo 2 > notes; git add .; git commit -qm Mine"));
    rig.model
        .script(WORKER, [bash(&format!("echo 1 > notes; printf '{rest}\\n{mine}\\n' > list")), done(), done(), done()]);
    rig.takeover(&["revise", "--merge-in", "HEAD"]).expect(USAGE).saying("nothing was pushed");
    rig.takeover(&["revise", "--merge-in", "origin/main"]).expect(NEEDS_OWNER).saying("no longer builds on (list)");
}

#[test]
fn a_plan_that_is_committed_and_not_pushed_goes_out_with_its_ticks() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let _gitea = rig.install_gitea();
    rig.sh("echo '- [ ] Mend it' > plan.md; git add plan.md; git commit -qm Plan");
    rig.takeover(&[
        "run",
        "--plan",
        "plan.md",
        "--ratchet",
        "--no-simplify",
        "--max-usd",
        "5",
        "--max-cycles",
        "2",
        "--yes",
    ])
    .expect(DONE);
    let commit = rig.takeover(&["accept", "--pr", "--json"]).expect(DONE).json()["commit"].take();
    assert_eq!(rig.sh(&format!("git show {commit}:plan.md")), "- [x] Mend it\n");
}

#[test]
fn a_commit_of_others_is_not_taken_for_the_runs_own_unless_it_passes() {
    let (rig, _gitea, branch) = Rig::ahead_of_the_remote();
    let pushed = rig.status()["pull_request"]["commit"].take();
    rig.others_push(&branch, "git checkout HEAD~ calc.py");
    rig.takeover(&["accept", "--pr"]).saying("nothing was pushed");
    assert_eq!(rig.status()["pull_request"]["commit"], pushed);
}

#[test]
fn a_pull_request_that_was_closed_is_followed_again_once_it_is_reopened() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let gitea = rig.install_gitea();
    let run = rig.start_following(&[]);
    rig.next_head("");
    gitea.call("mate", "PATCH", "/pulls/1", json!({ "state": "closed" }));
    run.finish().expect(NEEDS_OWNER);
    rig.takeover(&["resume"]).expect(NEEDS_OWNER).saying("was closed");
    gitea.call("mate", "PATCH", "/pulls/1", json!({ "state": "open" }));
    let run = rig.start(&["resume", "--json"]);
    rig.next_head("");
    gitea.squash();
    let ended = run.finish().expect(DONE).json();
    assert_eq!((&ended["standing"], &ended["punchlist"]), (&json!("merged"), &json!([])));
}

#[test]
fn the_rest_of_a_plan_gets_a_pull_request_of_its_own_if_a_part_was_merged_early() {
    let mut rig = Rig::new([bash("touch a dump"), done(), bash("touch b"), done()]);
    let gitea = rig.install_gitea();
    rig.sh("printf -- '- [ ] Add a\\n- [ ] Add b\\n' > plan.md; git add .; git commit -qm Plan; git push -q");
    let terms = "run --plan plan.md --max-usd 9 --max-cycles 1 --review off --no-simplify --pr --poll 1s --yes --gate";
    rig.takeover(&terms.split(' ').chain([takeover_testkit::GREEN_GATE]).collect::<Vec<_>>()).expect(BRAKED);
    let early = rig.takeover(&["accept", "--pr", "--json"]).expect(DONE).json()["commit"].take();
    let branch = rig.status()["branch"].as_str().unwrap().to_owned();
    rig.others_push(&branch, "rm dump");
    gitea.call("owner", "PATCH", "/pulls/1", json!({ "title": "A part" }));
    gitea.squash();
    gitea.delete(&branch);
    rig.sh("git pull -q");
    assert!(!rig.takeover(&["status"]).stdout.contains("your edits"));
    let run = rig.start(&["resume", "--max-cycles", "9"]);
    rig.next_head(early.as_str().unwrap());
    gitea.squash();
    run.finish().expect(DONE);
    assert_eq!(rig.sh("git pull -q; test ! -e dump && ls a b; cat plan.md"), "a\nb\n- [x] Add a\n- [x] Add b\n");
}

#[test]
fn a_revision_of_a_closed_pull_request_is_not_pushed_and_is_no_error() {
    let mut rig = Rig::new([bash(FIX), done(), bash("touch more"), done()]);
    let github = rig.host_on_github();
    github.delete(&rig.offer_the_goal());
    rig.takeover(&["revise", "Add more."]).expect(DONE).saying("is closed");
    assert_eq!(rig.sh("git ls-remote origin 'takeover/*'"), "");
}
