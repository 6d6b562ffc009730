//! `accept`, `discard`, `export` and `import`.

use std::os::unix::process::CommandExt;

use serde_json::json;
use takeover_testkit::model::{WORKER, bash, done, going_on};
use takeover_testkit::{FIX, GREEN_GATE, Hosting, Outcome, Running, Signal, until};

use crate::{BRAKED, DONE, REJECTED, Rig, STOPPED, TAKEOVER, USAGE, assert_dollars};

impl Rig {
    fn verified() -> Self {
        let rig = Self::new([bash(&format!("{FIX}; echo new > new.txt")), done()]);
        rig.goal(&[]).expect(DONE);
        rig
    }

    /// With a run whose worker ran `script`, and whose work was accepted.
    pub(crate) fn having_taken(script: &str) -> Self {
        let rig = Self::new([bash(script), done()]);
        rig.goal(&["--gate", GREEN_GATE]).expect(DONE);
        rig.takeover(&["accept"]).expect(DONE);
        rig
    }

    /// All that a refused command must leave as it was.
    fn checkout(&self) -> String {
        self.sh("git rev-parse HEAD; git status --porcelain --ignored; git diff HEAD; cat *.*")
    }

    #[track_caller]
    fn refuses(&self, arguments: &[&str], code: i32) -> Outcome {
        let before = self.checkout();
        let outcome = self.takeover(arguments).expect(code);
        assert_eq!(self.checkout(), before);
        outcome
    }

    fn stage(&self) -> serde_json::Value {
        self.takeover(&["inbox", "--json"]).expect(DONE).json()["entries"][0]["stage"].take()
    }

    fn add_remote(&self) {
        self.sh("git init -q --bare -b main ../remote.git && git remote add origin ../remote.git && git push -qu origin main");
    }
}

#[test]
fn verified_work_is_merged_once_and_never_over_the_owners_files() {
    let rig = Rig::verified();
    rig.sh("echo '# mine' >> calc.py");
    rig.refuses(&["accept"], USAGE).saying("uncommitted changes in calc.py");
    rig.sh("git checkout -q calc.py; echo '# mine' >> check.sh; echo mine > new.txt");
    rig.refuses(&["accept"], USAGE).saying("untracked or ignored new.txt");
    rig.sh("echo new.txt > .git/info/exclude");
    rig.refuses(&["accept"], USAGE).saying("untracked or ignored new.txt");
    rig.sh("rm new.txt; echo mine > other.txt; printf '#!/bin/sh\ntouch hooked' > .git/hooks/post-merge; chmod +x .git/hooks/*");

    let accepted = rig.takeover(&["accept", "--json"]).expect(DONE).json();
    assert_eq!(json!([accepted["verified"], accepted["verified_again"]]), json!([true, false]));
    rig.sh(&format!("git diff --quiet HEAD {}", rig.status()["verified_commit"]));
    assert_eq!(rig.sh("sh check.sh; git status --porcelain"), " M check.sh\n?? other.txt\n");
    rig.refuses(&["accept"], DONE).saying("already");
    rig.takeover(&["report"]).saying("is in your branch");
    assert_eq!(rig.stage(), "merged");
    rig.sh("git revert --no-edit HEAD");
    assert_eq!(rig.stage(), "closed");
    rig.sh("git reset -q --keep HEAD~2");
    assert_eq!(rig.stage(), "ready");
}

#[test]
fn the_owners_options_for_merges_do_not_keep_the_work_out() {
    let rig = Rig::verified();
    let settings = ["branch.a=b.mergeOptions --squash", "branch.a=b.mergeOptions '-s ours'", "pull.twohead ours"];
    for setting in settings {
        rig.sh(&format!("git switch -qC a=b main; git config {setting}"));
        rig.takeover(&["accept"]).expect(DONE);
        assert_eq!(rig.sh("git show HEAD:new.txt; git status --porcelain"), "new\n", "{setting}");
    }
}

#[test]
fn the_owners_merge_driver_drops_nothing_of_the_work() {
    let rig = Rig::verified();
    rig.sh("git config merge.ours.driver true; echo 'calc.py merge=ours' > .git/info/attributes");
    rig.sh("sed -i '$s/n + n/n ** 2/' calc.py; git commit -qam Mine");
    let advice = rig.refuses(&["accept"], USAGE).saying("conflicts with your branch in calc.py").stderr;
    let by_hand = advice.rsplit_once("discard the work: ").unwrap().1.trim();
    assert!(rig.sh(&format!("git config pull.twohead ours; {by_hand} || cat calc.py")).contains("n * n"));
    rig.sh("git reset -q --hard HEAD~; sed -i '1i # Mine' calc.py; git commit -qam Mine");
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("sed -n '1p;$p' calc.py"), "# Mine\n    return n * n\n");
}

#[test]
fn a_project_in_a_folder_that_the_checkout_lacks_is_still_worked_and_taken() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.sh("mkdir app; git mv *.py check.sh app; git commit -qm App");
    let add = "queue add Fix. --max-usd 9 --max-cycles 2 --review off --yes --gate".split(' ');
    rig.within("app", &add.chain([takeover_testkit::GATE]).collect::<Vec<_>>()).expect(DONE);
    rig.sh("git sparse-checkout set other; test ! -e app");
    assert_eq!(rig.stage(), "queued");
    rig.takeover(&["queue", "run", "--max-usd", "9", "--yes"]).expect(DONE);
    rig.sh("git commit -q --allow-empty -m Later; touch more; git add more; git commit -qm More");
    rig.takeover(&["accept"]).expect(DONE);
    assert!(rig.show("main", "app/calc.py").contains("n * n"));
}

#[test]
fn work_that_is_only_tried_on_its_own_branch_is_not_merged() {
    let rig = Rig::verified();
    let branch = rig.status()["branch"].as_str().unwrap().to_owned();
    for way in ["--detach", ""] {
        rig.sh(&format!("git switch -q {way} {branch}"));
        assert_eq!((rig.status()["standing"].take(), rig.stage()), (json!("unmerged"), json!("ready")));
    }
    rig.refuses(&["accept"], USAGE).saying("Switch to main");
}

#[test]
fn the_command_that_applies_the_work_by_hand_brings_all_of_it_exactly() {
    let rig = Rig::new([bash(&format!(r"{FIX}; printf '\351\r\n\0' > new.txt")), done()]);
    rig.goal(&[]).expect(DONE);
    let apply = |advice: Outcome| {
        let said = advice.stdout + &advice.stderr;
        let command = said[said.rfind("git cherry-pick").unwrap()..].lines().next().unwrap();
        rig.sh(&format!("mkdir -p sub; cd sub; {command} >/dev/null 2>&1; od -An -tx1 ../new.txt"))
    };
    rig.sh("git config diff.noprefix true; git rm -q calc.py; git commit -qm Gone");
    assert_eq!(apply(rig.takeover(&["accept"]).expect(USAGE)), " e9 0d 0a 00\n");
    rig.sh("git reset -q --hard HEAD~");
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("git revert --no-edit HEAD");
    assert_eq!(apply(rig.takeover(&["accept"]).expect(USAGE)), " e9 0d 0a 00\n");
}

#[test]
fn ignored_files_that_the_worker_made_outlast_its_work_copy() {
    let notes = "mkdir a.local; echo mine > a.local/notes; ln -s $PWD/calc.py a.local/link; ln -s /etc b.local";
    let rig = Rig::new([bash(&format!("{FIX}; {notes}; mkdir target; touch target/a.py")), done()]);
    rig.goal(&[]).expect(DONE);
    let said = rig.takeover(&["accept"]).expect(DONE).stdout;
    let folder = said.trim_end().rsplit_once("are in ").unwrap().1;
    assert_eq!(
        rig.sh(&format!("cd {folder}; find . ! -type d | sort; cat */notes")),
        "./a.local/notes\n./target/a.py\nmine\n"
    );
    rig.takeover(&["report"]).saying(folder);
    rig.takeover(&["discard", "--yes"]).expect(DONE);
    assert!(!std::path::Path::new(folder).exists());
}

#[test]
fn a_file_like_one_that_was_reverted_does_not_bring_the_work_back_and_a_rename_does_not_lose_it() {
    let rig = Rig::having_taken("seq 100 140 > new.txt");
    rig.sh("git mv new.txt moved.txt; git commit -qm Move");
    assert_eq!(rig.status()["standing"], "merged");
    rig.sh(
        "git reset -q --hard HEAD~; git revert --no-edit HEAD; seq 100 141 > own.txt; git add .; git commit -qm Own",
    );
    assert_eq!(rig.status()["standing"], "reverted");
}

#[test]
fn a_loops_unverified_rest_is_not_forgotten_once_its_verified_part_is_taken() {
    let rig = Rig::new([bash("echo a > log.txt"), done(), bash("echo > calc.py"), done()]);
    rig.add_loop("log", &["--every", "1h", "--count", "2", "--gate", GREEN_GATE, "--review", "off"]).expect(DONE);
    rig.until_loop("log", "fires", 1);
    rig.sh("echo more > more.txt && git add -A && git commit -qm More");
    rig.takeover(&["loop", "edit", "log", "--every", "1s"]).expect(DONE);
    rig.until_loop("log", "state", "stopped");
    let verified = rig.takeover(&["diff", "--verified", "--run", "loop-log"]).saying("log.txt").stdout;
    assert!(!verified.contains("more.txt"), "{verified}");
    rig.takeover(&["accept", "--run", "loop-log"]).expect(DONE);
    rig.takeover(&["inbox"]).saying("Needs you").saying("takeover diff --run loop-log");
}

#[test]
fn a_signal_to_the_whole_job_in_mid_merge_leaves_no_half_of_it() {
    for signal in [Signal::HUP, Signal::KILL, Signal::INT] {
        let rig = Rig::verified();
        // Git has written calc.py when it comes to wait here.
        rig.sh("echo 'new.txt filter=slow' > .git/info/attributes");
        rig.sh("git config filter.slow.smudge 'touch ~/midway; until test -e ~/go; do sleep 0.1; done; cat'");
        let job = Running::start(rig.command(TAKEOVER).arg("accept").process_group(0));
        until("git is midway", || rig.home.join("midway").exists());
        job.signal_group(signal);
        rig.sh("touch ~/go");
        job.finish();
        until("git is through", || rig.processes().is_empty());
        assert_eq!(
            rig.sh("git status --porcelain; cat new.txt; git log --format=%s"),
            "new\nMake the tests pass\nStart\n"
        );
    }
}

#[test]
fn a_branch_that_has_moved_is_verified_together_with_the_work() {
    let rig = Rig::verified();
    rig.sh("sed -i '$s/n + n/n ** 2/' calc.py && git commit -qam Conflict");
    rig.refuses(&["accept", "--force"], USAGE).saying("conflicts with your branch in calc.py");
    rig.sh("git reset -q --hard HEAD~ && sed -i '1i test -e new.txt && exit 1' check.sh && git commit -qam Clash");
    assert_eq!(rig.stage(), "ready");
    rig.refuses(&["accept"], REJECTED).saying("fails together with main");
    assert_eq!([rig.stage(), rig.status()["next"].take()], ["needs_you", "takeover revise --merge-in main"]);
    assert_eq!(rig.takeover(&["accept", "--force", "--json"]).expect(DONE).json()["verified"], false);
    rig.sh("git reset -q --hard HEAD~");
    rig.sh("git reset -q --hard HEAD~ && echo more > more.txt && git add -A && git commit -qm More");
    assert_eq!(rig.stage(), "ready");
    assert_eq!(rig.takeover(&["accept", "--json"]).expect(DONE).json()["verified_again"], true);
    assert_eq!(
        rig.sh("cat more.txt new.txt; git status --porcelain; git rev-list --count --merges HEAD"),
        "more\nnew\n1\n"
    );
}

#[test]
fn commits_that_the_owner_has_dropped_do_not_come_back_with_the_work() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.sh("echo oops > oops.txt && git add -A && git commit -qm Oops");
    rig.goal(&[]).expect(DONE);
    rig.sh("git reset -q --hard HEAD~");
    assert_eq!(rig.takeover(&["accept", "--json"]).expect(DONE).json()["verified_again"], true);
    assert_eq!(rig.sh("sh check.sh; git log --format=%s -- oops.txt; git rev-list --count HEAD"), "2\n");
}

#[test]
fn unverified_work_needs_force() {
    let rig = Rig::new([bash("echo half > half.txt"), done()]);
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    rig.refuses(&["accept"], USAGE).saying("--force");
    rig.takeover(&["accept", "--force"]).expect(DONE).saying("UNVERIFIED").saying("Still against it: the gate");
    rig.takeover(&["runs"]).saying("forced");
    assert_eq!(rig.read("half.txt"), "half\n");
    assert_eq!([rig.stage(), rig.status()["standing"].take()], ["merged", "forced"]);
    rig.takeover(&["status"]).saying("its UNVERIFIED work is in your branch");
}

#[test]
fn a_plans_accepted_items_replace_the_uncommitted_plan_unless_it_was_edited_since() {
    let rig = Rig::new([bash("echo a > a.txt"), done(), bash("echo b > b.txt"), going_on()]);
    let plan = "- [ ] 1. Write a\r\n- [ ] 2. Write b\r\n";
    rig.write("plan.md", plan);
    run_plan(&rig, GREEN_GATE, "2").expect(BRAKED);
    rig.write("plan.md", &format!("{plan}- [ ] 3. Mine\r\n"));
    rig.refuses(&["accept"], USAGE).saying("plan.md");
    rig.takeover(&["export", "../missing/run.tar"]).expect(USAGE).saying("a folder that exists");
    rig.takeover(&["plan", "plan.md", "--max-usd", "1", "--max-cycles", "1", "--gate", GREEN_GATE])
        .saying("only a file's name");
    rig.write("plan.md", plan);
    rig.write("a.txt", "mine");
    rig.refuses(&["accept"], USAGE).saying("a.txt");
    rig.sh("rm a.txt");
    rig.takeover(&["accept"]).expect(DONE).saying("verified part");
    assert_eq!(rig.sh("cat plan.md *.txt; git status --porcelain"), "- [x] 1. Write a\r\n- [ ] 2. Write b\r\na\n");
}

#[test]
fn a_pull_request_is_a_draft_until_the_work_is_verified() {
    let mut rig = Rig::new([bash("echo half > half.txt"), done(), bash(FIX), done()]);
    let github = rig.host_on_github();
    rig.goal(&["--max-cycles", "1"]).expect(BRAKED);
    github.fail_once(401, None);
    rig.refuses(&["accept", "--pr"], crate::FAILED).saying("gh pr list");
    assert_eq!(rig.sh("git ls-remote origin 'takeover/*'"), "");

    rig.refuses(&["accept", "--pr"], DONE).saying("/pull/1");
    assert_eq!((github.pulls(), &github.pull()["baseRefName"]), (vec!["draft"], &json!("main")));
    assert!(github.pull()["body"].to_string().contains("Not done"));

    rig.takeover(&["resume", "--max-cycles", "2"]).expect(DONE);
    assert_eq!(rig.takeover(&["accept", "--pr", "--json"]).expect(DONE).json()["draft"], false);
    assert!(github.pulls() == ["open"] && github.pull()["body"].to_string().contains("Done and verified"));
    assert_eq!(rig.sh("git -C ../remote.git log --format=%s --all --not main"), "Make the tests pass\n");
}

#[test]
fn discarding_asks_first_spares_what_is_live_or_the_owners_and_leaves_nothing_else() {
    let rig = Rig::new([bash("echo half > half.txt; sleep 600")]);
    let running = rig.start_goal(&[]);
    rig.until_running("sleep 600");
    rig.takeover(&["discard", "--yes"]).expect(USAGE).saying("is running");
    rig.takeover(&["export"]).expect(USAGE).saying("is running");
    rig.takeover(&["stop"]).expect(DONE);
    running.finish().expect(STOPPED);
    rig.takeover(&["discard"]).expect(USAGE).saying("--yes");
    let terminal = rig.terminal(&format!("{TAKEOVER} discard"));
    terminal.until("[y/N]");
    terminal.press(&["y", "Enter"]);
    terminal.until("exited 0");
    assert_eq!(
        rig.sh(
            "git for-each-ref --format='%(refname)'; find .takeover .git/takeover ~/takeover-work -name '*.jsonl' -o -name half.txt"
        ),
        "refs/heads/main\n"
    );

    rig.model.script(WORKER, [bash(FIX), done()]);
    let branch = rig.goal(&[]).expect(DONE).json()["branch"].as_str().unwrap().to_owned();
    rig.sh(&format!("git switch -q {branch} && git commit -q --allow-empty -m Mine && git switch -q main"));
    rig.takeover(&["accept"]).expect(DONE).saying("Your own commits");
    assert_eq!(rig.takeover(&["discard", "--yes", "--json"]).expect(DONE).json()["kept_branches"], json!([branch]));
}

#[test]
fn a_run_is_carried_to_another_clone_and_back_with_its_work_and_spend() {
    let rig = Rig::new([bash("echo half > half.txt"), going_on().costing(1.0), bash(FIX), done().costing(2.0)]);
    rig.add_remote();
    rig.goal(&["--max-cycles", "1", "--model", "sonnet"]).expect(BRAKED);
    rig.refuses(&["export", "calc.py"], USAGE).saying("exists");
    rig.refuses(&["report", "--html", "calc.py"], USAGE).saying("exists");
    rig.takeover(&["export", "../first.tar"]).expect(DONE);
    rig.sh("git clone -q ../remote.git ../other; git init -q ../stranger; head -c 1500 ../first.tar > ../cut.tar");
    let at = |folder: &str, arguments: &[&str]| {
        Running::start(rig.command(TAKEOVER).current_dir(rig.root.join(folder)).args(arguments)).finish()
    };
    at("stranger", &["import", "../first.tar"]).expect(USAGE).saying("clone of the same project");
    at("other", &["import", "../cut.tar"]).expect(USAGE).saying("not an exported run");
    at("other", &["import", "calc.py"]).expect(USAGE).saying("not an exported run");
    at("other", &["status"]).expect(USAGE).saying("no runs");

    at("other", &["import", "../first.tar"]).expect(DONE).saying("resume --max-cycles 2");
    let finished = at("other", &["resume", "--max-cycles", "2", "--json"]).expect(DONE).json();
    assert!((3.0..3.01).contains(&finished["spent_usd"].as_f64().unwrap()), "{finished}");
    at("other", &["import", "../first.tar"]).expect(USAGE).saying("events that the file lacks");
    at("other", &["export", "../second.tar"]).expect(DONE);

    assert_dollars(
        &rig.takeover(&["import", "../second.tar", "--json"]).expect(DONE).json(),
        finished["spent_usd"].as_f64().unwrap(),
    );
    rig.takeover(&["verify"]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("sh check.sh; cat half.txt"), "half\n");
}

#[test]
fn a_fleet_is_accepted_and_discarded_as_a_whole() {
    let mut rig = Rig::new([bash("echo a > a.txt"), done(), bash("echo b > b.txt"), done()]);
    let github = rig.host_on_github();
    let member = |name| format!("[[members]]\nname = '{name}'\ngoal = 'Write it.'\nclaims = ['{name}.txt']\n");
    rig.write(
        "fleet.toml",
        &format!(
            "max_usd = 9\nmax_cycles = 2\njobs = 1\nreview = 'off'\ngates = ['{GREEN_GATE}']\n{}{}",
            member("a"),
            member("b")
        ),
    );
    let fleet = rig.takeover(&["fleet", "run", "--yes", "--json"]).expect(DONE).json();
    rig.takeover(&["discard", "--yes", "--run", fleet["members"][0]["run"].as_str().unwrap()])
        .expect(USAGE)
        .saying("fleet discard");
    rig.takeover(&["fleet", "accept", "--pr"]).expect(DONE);
    assert!(["a.txt", "b.txt"].iter().all(|it| github.pull()["body"].to_string().contains(it)));
    rig.takeover(&["fleet", "status"]).saying("takeover fleet accept");
    let standing = || rig.takeover(&["fleet", "status", "--json"]).json()["standing"].take();
    rig.sh("echo mine > a.txt; git add a.txt; git commit -qm Mine");
    assert_eq!(standing(), "conflicting");
    rig.sh("git reset -q --keep HEAD~");
    rig.takeover(&["fleet", "accept"]).expect(DONE);
    assert_eq!(rig.takeover(&["fleet", "status", "--json"]).json()["next"], "");
    let member = fleet["members"][1]["run"].as_str().unwrap();
    rig.takeover(&["revise", "More.", "--run", member]).expect(USAGE).saying("start a run from there");
    assert_eq!(rig.sh("git log --format=%s --name-only -2"), "Write it\n\nb.txt\nWrite it\n\na.txt\n");
    assert_eq!(rig.stage(), "merged");
    rig.sh("git revert --no-edit HEAD");
    assert_eq!(standing(), "partly_reverted");
    rig.takeover(&["fleet", "accept"]).expect(DONE).saying("A part of it has since been reverted");
    rig.sh("git revert --no-edit HEAD~2");
    assert_eq!((rig.stage(), standing()), ("closed".into(), "reverted".into()));
    rig.sh("git reset -q --keep HEAD~2");
    rig.takeover(&["fleet", "discard", "--yes"]).expect(DONE);
    assert_eq!(
        rig.sh("cat a.txt b.txt; git for-each-ref --format='%(refname)' refs/heads refs/takeover; ls .takeover/runs"),
        "a\nb\nrefs/heads/main\n"
    );
}

fn run_plan(rig: &Rig, gate: &str, cycles: &str) -> Outcome {
    let options = "--plan plan.md --max-usd 9 --review off --no-simplify --yes".split(' ');
    rig.takeover(&["run", "--gate", gate, "--max-cycles", cycles].into_iter().chain(options).collect::<Vec<_>>())
}

#[test]
fn a_plan_is_accepted_in_two_parts_onto_a_branch_that_was_rewritten() {
    let rig = Rig::new([bash("echo a > a.txt"), done(), bash("echo b > b.txt"), done()]);
    rig.sh("printf -- '- [ ] a\\n- [ ] b\\n' > plan.md && git add -A && git commit -qm Plan");
    run_plan(&rig, GREEN_GATE, "1").expect(BRAKED);
    rig.sh("git commit -q --amend -m Reworded");
    rig.takeover(&["accept"]).expect(DONE);
    rig.takeover(&["resume", "--max-cycles", "2"]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("cat plan.md *.txt; git log --oneline --grep '^Plan'"), "- [x] a\n- [x] b\na\nb\n");
}

#[test]
fn a_draft_that_someone_has_built_on_is_added_to() {
    let rig = Rig::new([bash("touch broken"), done(), bash("mv broken a.txt"), done()]);
    rig.sh("echo '- [ ] a' > plan.md && git add -A && git commit -qm Plan");
    rig.add_remote();
    rig.script("gh", "echo https://github.test/owner/project/pull/1");
    run_plan(&rig, &format!("{GREEN_GATE} && test ! -e broken"), "1").expect(BRAKED);
    rig.takeover(&["accept", "--pr"]).expect(DONE);
    let run = rig.takeover(&["resume", "--max-cycles", "2", "--json"]).expect(DONE).json();
    let (branch, remote) = (run["branch"].as_str().unwrap(), "git -C ../remote.git");
    rig.sh(&format!("{remote} branch -f {branch} $({remote} commit-tree -p {branch} -m Theirs {branch}^{{tree}})"));
    rig.takeover(&["accept", "--pr"]).expect(DONE);
    assert!(rig.sh(&format!("{remote} log --format=%s {branch}")).contains("Theirs"));
    assert_eq!(rig.sh(&format!("{remote} ls-tree --name-only {branch} a.txt broken")), "a.txt\n");
}

#[test]
fn a_loops_work_neither_restores_nor_publishes_a_commit_that_the_owner_has_dropped() {
    let rig = Rig::new([bash("echo a >> log.txt"), done(), bash("echo b >> log.txt"), done()]);
    rig.add_remote();
    rig.script("gh", "true");
    rig.sh("echo oops > oops.txt && git add -A && git commit -qm Oops");
    rig.add_loop("log", &["--every", "1h", "--count", "2", "--gate", GREEN_GATE, "--review", "off"]).expect(DONE);
    rig.until_loop("log", "fires", 1);
    rig.sh("git reset -q --hard HEAD~ && echo more > more.txt && git add -A && git commit -qm More");
    rig.takeover(&["loop", "edit", "log", "--every", "1s"]).expect(DONE);
    rig.until_loop("log", "fires", 2);
    rig.refuses(&["accept", "--pr", "--run", "loop-log"], DONE);
    assert_eq!(rig.sh("git -C ../remote.git log --format= --name-only --all --not main"), "log.txt\n");
    rig.takeover(&["accept", "--run", "loop-log"]).expect(DONE);
    assert_eq!(rig.sh("cat *.txt; git log --oneline --grep Oops"), "a\nb\nmore\n");
}

#[test]
fn a_plan_that_comes_ticked_is_done_only_if_the_gates_pass() {
    let rig = Rig::new([]);
    rig.write("plan.md", "- [x] a\n");
    run_plan(&rig, "false", "1").expect(USAGE).saying("baseline is red");
    run_plan(&rig, GREEN_GATE, "1").expect(DONE);
    rig.takeover(&["report"]).saying("There was nothing to do");
}

#[test]
fn a_held_out_file_that_is_gone_or_committed_leaves_a_way_to_the_work() {
    let held_out = || {
        let rig = Rig::new([bash(FIX), done()]);
        rig.write("held.py", "import calc\nassert calc.square(7) == 49\n");
        rig.goal(&["--holdout", "python3 held.py", "--holdout-path", "held.py"]).expect(DONE);
        rig
    };
    let committed = held_out();
    committed.sh("git add held.py; git commit -qm Held");
    committed.takeover(&["revise", "More."]).expect(USAGE).saying("--holdout none");
    assert_eq!(committed.takeover(&["accept", "--json"]).expect(DONE).json()["verified_again"], true);

    let gone = held_out();
    gone.sh("rm held.py; echo more > more.txt; git add -A; git commit -qm More");
    gone.refuses(&["accept"], USAGE).saying("held.py is held out, and does not exist");
    gone.takeover(&["resume", "--holdout", "none"]).expect(DONE).saying("change nothing");
    gone.takeover(&["revise", "--merge-in", "HEAD", "--holdout", "none"]).expect(DONE);
    gone.takeover(&["accept"]).expect(DONE);
}

#[test]
fn a_plan_whose_items_are_done_is_not_taken_past_its_held_out_gate() {
    let rig = Rig::new([bash("touch a.txt"), done()]);
    rig.sh("echo '- [ ] a' > plan.md; git add -A; git commit -qm Plan");
    let options = "run --plan plan.md --max-usd 9 --max-cycles 1 --review off --no-simplify --yes".split(' ');
    rig.takeover(&options.chain(["--gate", GREEN_GATE, "--holdout", "test -e b.txt"]).collect::<Vec<_>>())
        .expect(BRAKED);
    rig.refuses(&["accept"], REJECTED).saying("a held-out gate failed");
}

#[test]
fn forcing_takes_what_a_killed_run_had_not_yet_stored() {
    let rig = Rig::new([bash("echo kept > last.txt; sleep 600")]);
    let run = rig.start_goal(&[]);
    rig.until_running("sleep 600");
    rig.takeover(&["diff"]).expect(DONE).saying("The worker is in a cycle");
    rig.takeover(&["accept", "--force"]).expect(USAGE).saying("has stored no work yet");
    run.signal(Signal::KILL);
    run.finish();
    until("nothing survives", || rig.processes().is_empty());
    rig.takeover(&["diff"]).expect(DONE).saying("only in its work copy");
    rig.takeover(&["accept", "--force"]).expect(DONE);
    assert_eq!(rig.read("last.txt"), "kept\n");
}

#[test]
fn what_the_worker_left_in_its_stash_or_on_a_branch_outlasts_the_work_copy() {
    let aside = "echo kept > kept; git add kept; git commit -qm Kept; git switch -qc try/more; echo half > half; git add half; git commit -qm Half; git switch -q work; \
                 git branch empty; echo older > older; git stash -qu; echo '# newer' >> check.sh; git add -u; git stash -q";
    let rig = Rig::new([bash(&format!("{aside}; {FIX}")), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE).saying("left-out");
    let report = rig.takeover(&["report"]).expect(DONE).saying("the branch try/more, as branch-");
    assert!(!report.stdout.contains("empty"));
    rig.sh("git apply ~/takeover-work/*/left-out/*/*.patch");
    assert_eq!(rig.sh("cat half older; tail -1 check.sh"), "half\nolder\n# newer\n");
}
