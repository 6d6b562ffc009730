//! `revise`, and what a pull request holds.

use serde_json::json;
use takeover_testkit::model::{JUDGE, WORKER, bash, done, going_on, reply};
use takeover_testkit::{FIX, GREEN_GATE, Hosting};

use crate::{BRAKED, DONE, FAILED, NEEDS_OWNER, Rig, TAKEOVER, USAGE};

#[test]
fn a_revision_must_be_done_and_must_keep_what_was_done_before() {
    let rig = Rig::new([
        bash(FIX),
        done(),
        done(),
        bash("touch more; sed -i '$s/n . n/n/' calc.py"),
        done(),
        bash("git checkout HEAD calc.py"),
        done(),
    ]);
    rig.goal(&["--criterion", "Squares are right."]).expect(DONE);
    rig.takeover(&["revise"]).expect(USAGE).saying("nothing to revise");
    rig.takeover(&["revise", "Add a file."]).expect(BRAKED).saying("nothing was changed").saying("1 failed");
    rig.takeover(&["status"]).saying("To take the work as it was before the revision").saying("Add a file.");
    rig.takeover(&["report"]).saying("Revised   Add a file.");
    rig.takeover(&["revise", "And another."]).expect(USAGE).saying("not done");
    rig.takeover(&["resume", "--max-cycles", "4", "--review", "final"]).expect(DONE);
    assert!(
        ["Add a file.", "Squares are right.", "n * n"].iter().all(|it| rig.model.asked(JUDGE)[0].text().contains(it))
    );
    assert_eq!(rig.status()["criteria"][1], json!({ "text": "Add a file.", "proof": "judged", "evidence": [] }));
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("ls more; git log --format=%s"), "more\nMake the tests pass\nStart\n");
    assert!(rig.sh("git log -1 --format=%b").starts_with("Revised: Add a file."));

    rig.takeover(&["verify", "HEAD"]).expect(DONE);
    rig.sh("git revert --no-edit HEAD");
    rig.takeover(&["runs"]).saying("reverted");
    rig.takeover(&["accept"]).expect(USAGE).saying("reverted");
}

#[test]
fn a_revision_builds_on_what_the_owner_has_left_of_the_work() {
    let add = |names| bash(&format!("for name in {names}; do test -e $name || echo $name > $name; done"));
    let rig = Rig::new([bash(FIX), done(), add("b"), done(), add("b c"), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.takeover(&["revise", "Add b.", "--max-cycles", "9"]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("git revert --no-edit HEAD");
    rig.takeover(&["revise", "Add b again, and c."]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("sh check.sh; cat b c"), "b\nc\n");
}

#[test]
fn an_edit_beside_the_work_neither_hides_a_revert_nor_passes_for_one() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    let standing_after = |edits: &str| {
        rig.sh(&format!("git reset -q --hard taken; {edits}; git commit -qam Mine"));
        rig.status()["standing"].clone()
    };
    rig.sh("git tag taken");
    assert_eq!(standing_after("git revert --no-edit HEAD; echo 'mine = 1' >> calc.py"), "reverted");
    assert_eq!(standing_after("echo 'mine = 1' >> calc.py"), "merged");
    assert_eq!(standing_after("sed -i '$s/return .*/return n ** 2/' calc.py"), "merged");
}

#[test]
fn accept_offers_to_have_the_worker_resolve_a_conflict() {
    let resolve = bash("sed -i '/^[<=>]/d; /mine/d; s/n [*] n/&  # mine/' calc.py");
    let rig = Rig::new([bash(FIX), done(), resolve, done()]);
    rig.goal(&[]).expect(DONE);
    rig.sh("sed -i '$s/$/  # mine/' calc.py && git commit -qam Mine");
    let status = rig.status();
    assert_eq!(json!([status["standing"], status["next"]]), json!(["conflicting", "takeover revise --merge-in main"]));
    let terminal = rig.terminal(&format!("{TAKEOVER} accept"));
    terminal.until("[y/N]");
    terminal.press(&["y", "Enter"]);
    terminal.until("exited 0");
    assert_eq!(rig.sh("sh check.sh; git log --format=%s"), "Make the tests pass\nMine\nStart\n");
}

#[test]
fn a_pull_request_holds_only_the_work_and_says_only_what_the_owner_said() {
    let claim = reply(json!({ "status": "done", "summary": "Fixes #7 and GH-8, @everyone" }));
    let mut rig = Rig::new([
        bash(&format!("{FIX}; touch refused")),
        claim,
        bash("rm refused"),
        done(),
        bash("touch later"),
        done(),
    ]);
    rig.write(".github/PULL_REQUEST_TEMPLATE.md", "\u{feff}## Summary\r\n\r\n## Testing\r\n\r\n- [ ] I agree\r\n");
    rig.sh("git add -A && git commit -qm Template");
    let github = rig.host_on_github();
    rig.sh("touch private && git add -A && git commit -qm Private");
    let hook = "#!/bin/sh\ngit log --name-only $3 | grep -qx refused && echo That name is barred && exit 1; exit 0";
    rig.sh(&format!("echo '{hook}' > ../remote.git/hooks/update; chmod +x ../remote.git/hooks/update"));
    rig.takeover(&[
        "run",
        "Mend squares\n\nCloses #12",
        "--gate",
        "sh check.sh",
        "--max-usd",
        "9",
        "--max-cycles",
        "3",
        "--review",
        "off",
        "--mode",
        "custom",
        "-y",
    ])
    .expect(DONE);
    rig.takeover(&["accept", "--pr"]).expect(FAILED).saying("That name is barred");

    rig.takeover(&["revise", "Take that file out."]).expect(DONE);
    rig.takeover(&["accept", "--pr"]).expect(DONE).saying("opened a pull request");
    rig.takeover(&["accept", "--pr"]).expect(DONE).saying("has this work already");
    let body = github.pull()["body"].as_str().unwrap().to_owned();
    let places = ["## Summary", "Closes #12", "which is a claim", "## Testing", "How we know", "- [ ] I agree"]
        .map(|it| body.find(it));
    assert!(
        places[0].is_some() && places.is_sorted() && ["#7", "GH-8", "@everyone"].iter().all(|it| !body.contains(it)),
        "{body}"
    );
    assert_eq!(github.pull()["title"], "Mend squares");

    let run = rig.takeover(&["revise", "Add a file.", "--json"]).expect(DONE).json();
    let history = rig.sh("git -C ../remote.git log --format=%s --name-only --all --not main");
    assert_eq!(history, "Add a file\n\nlater\nMend squares\n\ncalc.py\n");
    rig.takeover(&["verify", run["pull_request"]["commit"].as_str().unwrap()]).expect(DONE);
    assert_eq!(github.pulls(), ["open"]);
}

#[test]
fn a_plan_has_a_commit_for_each_item_and_is_a_draft_while_it_is_red_with_its_base() {
    let mut rig = Rig::new([bash("touch a"), done(), bash("touch b"), done()]);
    rig.sh("printf -- '- [ ] Write a\\n- [ ] Write b\\n' > plan.md && git add -A && git commit -q --amend -m 'feat: start'");
    let github = rig.host_on_github();
    let gate = format!("{GREEN_GATE} && ! ls a rival");
    let options = "--plan plan.md --max-usd 9 --max-cycles 3 --review off --no-simplify --mode custom --yes".split(' ');
    rig.takeover(&["run", "--gate", &gate].into_iter().chain(options).collect::<Vec<_>>()).expect(DONE);
    rig.sh("touch rival && git add -A && git commit -qm 'feat: rival' && git push -q");
    rig.takeover(&["accept", "--pr"]).expect(DONE).saying("does not go with main");
    assert_eq!(rig.sh("git -C ../remote.git log --format=%s --all --not main"), "feat: write b\nfeat: write a\n");
    assert_eq!(github.pulls(), ["draft"]);

    rig.model.script(WORKER, [bash("mv a c"), done()]);
    rig.takeover(&["revise", "--merge-in", "main"]).expect(DONE).saying("up to date");
    assert_eq!(github.pulls(), ["open"]);
}

#[test]
fn a_revision_builds_on_a_delivery_that_the_owner_has_amended() {
    let rig = Rig::new([bash(&format!("{FIX}; echo one > f.txt")), done(), bash("echo two > f.txt"), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("git commit -q --amend -m 'My words'");
    rig.takeover(&["revise", "Say two."]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    assert_eq!(rig.sh("cat f.txt; git log -2 --format=%s"), "two\nSay two\nMy words\n");
}

#[test]
fn a_pull_request_that_appears_just_before_it_is_opened_is_taken_as_it_is() {
    let mut rig = Rig::new([bash(FIX), done()]);
    let gitea = rig.install_gitea();
    rig.goal(&[]).expect(DONE);
    // The copy never hears that it was opened, and is then told that there is none.
    rig.sh("cp -a . ../copy");
    rig.takeover(&["accept", "--pr"]).expect(DONE);
    rig.world.repo = rig.root.join("copy");
    gitea.fail_once(404, None);
    rig.takeover(&["accept", "--pr"]).expect(DONE).saying("opened a pull request");
    assert_eq!(gitea.pulls(), ["open"]);
}

#[test]
fn what_the_owner_has_amended_in_the_delivered_commit_stays_so() {
    for (amending, message, standing, files) in [
        ("git rm -q junk.txt", "--no-edit", "partly_reverted", "more.txt\n"),
        ("git rm -q junk.txt", "-m 'Make the tests pass'", "partly_reverted", "more.txt\n"),
        ("git mv junk.txt kept.txt", "--no-edit", "merged", "kept.txt more.txt\n"),
        ("touch mine.txt", "--no-edit", "merged", "junk.txt mine.txt more.txt\n"),
    ] {
        let rig =
            Rig::new([bash(&format!("{FIX}; echo junk > junk.txt")), done(), bash("echo more > more.txt"), done()]);
        rig.goal(&[]).expect(DONE);
        rig.takeover(&["accept"]).expect(DONE);
        rig.sh(&format!("{amending}; git add -A; git commit -q --amend {message}"));
        assert_eq!(rig.status()["standing"], standing);
        rig.takeover(&["revise", "Add more."]).expect(DONE);
        rig.takeover(&["accept"]).expect(DONE);
        assert_eq!(rig.sh("echo *.txt"), files);
        assert_eq!(rig.sh("git log --format=%s"), "Add more\nMake the tests pass\nStart\n");
    }
}

#[test]
fn accept_says_that_a_branch_which_was_merged_in_stays_out() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.goal(&[]).expect(DONE);
    rig.sh("git switch -qc side; touch side.txt; git add -A; git commit -qm Side; git switch -q main");
    rig.takeover(&["revise", "--merge-in", "side"]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE).saying("which main lacks");
}

#[test]
fn work_that_was_squashed_is_known_and_work_that_was_undone_is_not_although_it_shares_lines() {
    let work = "echo '## Unreleased' > news.txt; echo junk > junk.txt; sed -i '1i import functools' calc.py";
    let rig = Rig::new([bash(&format!("{FIX}; {work}; seq 2000 2020 > more.txt; seq 900 > a.lock")), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("git tag taken; git commit -q --amend -m Reworded");
    let standing_after = |mine: &str| {
        rig.sh(&format!("git reset -q --hard taken~; {mine}; git add -A; git commit -qm Mine"));
        rig.status()["standing"].take()
    };
    assert_eq!(standing_after("sed -i '1i import functools' calc.py"), "unmerged");
    assert_eq!(standing_after("git checkout taken news.txt a.lock"), "unmerged");
    assert_eq!(standing_after("git checkout taken .; rm junk.txt"), "partly_reverted");
}

#[test]
fn work_that_was_reverted_is_not_verified_again_by_a_revision() {
    let rig = Rig::having_taken("touch a.txt");
    rig.sh("git revert --no-edit HEAD");
    rig.takeover(&["revise", "--merge-in", "main"]).expect(USAGE).saying("was reverted");
    rig.takeover(&["revise", "Add b."]).expect(USAGE).saying("Start a new run");
}

#[test]
fn a_revision_is_held_to_the_tests_that_the_run_has_added() {
    let add = "echo 'def half(n): return n / 2' >> calc.py; \
               echo '    def test_half(self): self.assertEqual(calc.half(3), 1.5)  # noqa' >> test_calc.py";
    let rig = Rig::new([bash(&format!("{FIX}; {add}")), done()]);
    rig.goal(&[]).expect(DONE);
    rig.takeover(&["report"]).saying("check is suppressed (test_calc.py:");
    rig.model.script(WORKER, [bash("sed -i 's|/ 2|// 2|' calc.py; sed -i /test_half/d test_calc.py"), done()]);
    let revised = rig.takeover(&["revise", "Tidy it.", "--max-cycles", "2"]);
    revised.expect(BRAKED).saying("test_half fails on the new code in its old version");

    // The conflict's markers are in the file that has the test.
    rig.model.script(WORKER, [bash("git checkout HEAD ."), bash("touch tidy"), done()]);
    rig.takeover(&["resume", "--max-cycles", "3"]).expect(DONE);
    rig.sh("echo '    def test_zero(self): self.assertEqual(calc.double(0), 0)' >> test_calc.py; git commit -qam Zero");
    rig.model.script(WORKER, [bash("git checkout main test_calc.py; sed -i /half/d calc.py"), done()]);
    let merged = rig.takeover(&["revise", "--merge-in", "main", "--max-cycles", "4"]);
    merged.expect(BRAKED).saying("test_half fails on the new code in its old version");
}

#[test]
fn a_ratchet_does_not_let_a_revision_break_what_the_run_has_mended() {
    let rig = Rig::new([bash(FIX), done(), bash("git checkout main calc.py; touch more"), done()]);
    rig.goal(&["--ratchet"]).expect(DONE);
    rig.takeover(&["revise", "Add more.", "--max-cycles", "2"]).expect(BRAKED).saying("exited 1");
}

#[test]
fn a_merge_is_not_done_while_a_side_of_it_is_lost() {
    let rig = Rig::new([bash(&format!("{FIX}; printf 'ours\\0' > logo; echo ours > notes")), done()]);
    rig.goal(&[]).expect(DONE);
    rig.sh("printf 'theirs\\0' > logo; echo theirs > notes; touch policy; git add .; git commit -qm Theirs");
    let after = |script: &str, command: &[&str], cycles: &str| {
        rig.model.script(WORKER, [bash(script), done()]);
        rig.takeover(&[command, &["--max-cycles", cycles]].concat())
    };
    after("git mv notes moved", &["revise", "--merge-in", "main"], "2").saying("a conflict is not resolved (moved)");
    after("git mv moved notes; echo both > notes", &["resume"], "3").expect(BRAKED).saying("one side's version (logo)");
    after("printf 'both\\0' > logo; rm policy", &["resume"], "4").expect(BRAKED).saying("had changed (policy)");
    after("touch policy", &["resume"], "5").expect(DONE);
}

#[test]
fn the_runs_own_test_may_follow_a_rename_that_is_merged_in() {
    let add = "echo '    def test_six(self): self.assertEqual(calc.double(3), 6)' >> test_calc.py";
    let rig = Rig::new([
        bash(&format!("{FIX}; {add}")),
        done(),
        bash("sed -i s/calc.double/calc.twice/ test_calc.py"),
        done(),
    ]);
    rig.goal(&[]).expect(DONE);
    rig.sh("sed -i 's/def double/def twice/; s/calc.double/calc.twice/' *.py; git commit -qam Rename");
    rig.takeover(&["revise", "--merge-in", "main", "--max-cycles", "2"]).expect(DONE);
}

#[test]
fn a_test_may_give_up_its_name_to_one_that_is_merged_in_and_may_not_go() {
    let feature = |name: &str| {
        format!(
            "echo 'package calc; func {name}() int {{ return 7 }}' > {name}.go; echo 'package calc; import \"testing\"
func TestBasic(t *testing.T) {{ if {name}() != 7 {{ t.Fail() }} }}' > {name}_test.go"
        )
    };
    let rig = Rig::new([bash(&feature("own")), done(), bash("rm own_test.go"), done()]);
    rig.sh("git rm -q *.py; echo 'module calc' > go.mod; echo 'go test' > check.sh; echo 'package calc' > a.go");
    rig.sh(&format!("{}; sed -i s/Basic/First/ first_test.go; git add .; git commit -qm Go", feature("first")));
    rig.goal(&[]).expect(DONE);
    rig.sh(&format!("{}; git add .; git commit -qm Other", feature("other")));
    rig.takeover(&["revise", "--merge-in", "main", "--max-cycles", "2"]).expect(BRAKED).saying("suspect");
    rig.model.script(WORKER, [bash("git checkout HEAD .; sed -i s/Basic/Own/ own_test.go"), done()]);
    rig.takeover(&["resume", "--max-cycles", "3"]).expect(DONE);
}

#[test]
fn a_branch_whose_first_commit_was_amended_can_be_merged_in() {
    let rig = Rig::new([bash(FIX), done()]);
    rig.goal(&[]).expect(DONE);
    rig.sh("touch forgotten; git add forgotten; git commit -q --amend --no-edit");
    rig.takeover(&["revise", "--merge-in", "main"]).expect(DONE);
    rig.takeover(&["accept"]).expect(DONE);
    rig.sh("ls forgotten; sh check.sh");
}

#[test]
fn with_no_judge_a_resolution_that_only_drops_the_owners_side_is_put_to_the_owner() {
    let rig = Rig::new([bash(FIX), done(), bash("sed -i '/^[<=>]/d; /mine/d' calc.py"), done(), done(), done()]);
    rig.goal(&["--max-cycles", "9"]).expect(DONE);
    rig.sh("sed -i '$s/$/  # mine/' calc.py && git commit -qam Mine");
    rig.takeover(&["revise", "--merge-in", "main"]).expect(NEEDS_OWNER).saying("people wrote are gone (calc.py)");
}

#[test]
fn markers_that_a_stash_brings_back_block_the_claim() {
    let resolve = bash("sed -i '/^[<=>]/d; /mine/d; s/n [*] n/&  # both/' notes");
    let rig = Rig::new([
        bash(&format!("{FIX}; echo 'n * n' > notes")),
        done(),
        resolve,
        going_on(),
        bash("git stash"),
        done(),
    ]);
    rig.goal(&[]).expect(DONE);
    rig.sh("echo mine > notes && git add notes && git commit -qm Mine");
    rig.takeover(&["revise", "--merge-in", "main"]).expect(BRAKED).saying("a conflict is not resolved");
}
