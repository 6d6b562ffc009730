//! From a submission to a branch or a merged pull request.

use takeover_testkit::model::{RED_CELL, WORKER, bash, done};
use takeover_testkit::{FIX, Hosting, Verdict, until};

use crate::*;

#[test]
fn the_same_submission_twice_is_worked_once_and_tells_the_server_no_secret() {
    let mut rig = Rig::new();
    let (address, holdout) =
        (rig.git.publish("calc", &rig.owner), "python3 -c 'import calc; assert calc.square(7) == 49'");
    rig.model.script(WORKER, [bash(&format!("cat calc.py; {FIX} # said in passing")), done()]);
    for _ in 0..3 {
        let settings = format!("[add.{address:?}]\nholdouts = [{holdout:?}]");
        rig.add_host(&[], |world| world.write(world.home.join(".config/takeover/host.toml"), &settings));
    }
    let both = [address.clone(), format!("{address}/")].map(|it| rig.submission(&["--repo", &it, "--wait"]));
    let [run, same] = both.map(|it| it.finish().expect(DONE).json());
    let again = rig.submission(&["--repo", &address, "--wait"]).finish().expect(DONE).saying("Started 0 runs").json();
    assert!(run == same && run == again, "{run}\n{same}\n{again}");
    rig.assert_arrived_once("calc", &run);
    assert_eq!([WORKER, RED_CELL].map(|role| rig.model.asked(role).len()), [2, 1]);
    rig.submission(&["--repo", &address, "--batch-max-usd", "1"]).finish().expect(USAGE).saying("with no ceiling");
    assert_eq!(run["criteria"][0]["proof"], "test");
    assert_eq!((0..3).map(|host| rig.folders(host)).sum::<usize>(), 0);

    let (id, history) = (text(&run["run"]), rig.server.history(&text(&run["run"])));
    assert!(history.contains("Make the tests pass.") && rig.journal(&id).contains("square(7)"));
    for secret in ["made-up-key", "n + n", "n * n", "said in passing", "square(7)"] {
        assert!(!history.contains(secret), "{secret}");
    }

    // A server that has forgotten the workflow finds the run done in the store.
    rig.server.command(&["workflow", "delete", "--query", &format!("WorkflowId = '{id}'"), "--yes"]).expect(0);
    until("it is forgotten", || rig.command(&["status", &id]).code == Some(USAGE));
    let found = rig.submission(&["--repo", &address, "--wait"]).finish().expect(DONE).saying("Started 1 run").json();
    rig.assert_arrived_once("calc", &found);
    assert_eq!((dollars(&found), rig.model.asked(WORKER).len()), (dollars(&run), 2));
}

#[test]
fn a_pull_request_is_followed_to_its_merge_by_whichever_host_lives() {
    let mut rig = Rig::new();
    rig.employ(1.0, &format!("case $orders in *docstring*) echo '\"\"\"Sums.\"\"\"' > about.py;; esac; {}", fixing()));
    rig.owner.sh("sed -i '1i forge = \"gitea\"' takeover.toml && mv takeover.toml staff.toml");
    let gitea = rig.owner.install_gitea();
    rig.owner.sh("mv staff.toml takeover.toml && git add -A && git commit -qm Staff && git push -q");
    let (address, logins) =
        (rig.owner.sh("git remote get-url origin"), rig.owner.read(rig.owner.home.join(".git-credentials")));
    let furnish = |world: &mut World| {
        world.write(world.home.join(".git-credentials"), &logins);
        world.sh("git config --global credential.helper store");
        world.set("GITEA_TOKEN", gitea.token("owner"));
    };
    rig.add_host(&["--jobs", "1"], furnish);
    gitea.check(rig.owner.sh("git rev-parse HEAD").trim(), "ci", true, "");
    let id = rig.submit(address.trim(), &["--pr", "--merge", "--poll", "1s", "--patience", "8s"]);
    until("it waits on the pull request", || rig.status(&id)["pull_request"]["waits_for"].is_string());

    let other = rig.git.publish("other", &rig.owner);
    rig.submission(&["--repo", &other, "--wait"]).finish().expect(DONE);

    rig.hosts[0].process = None;
    rig.add_host(&[], furnish);
    let first = rig.status(&id)["pull_request"]["commit"].take();
    gitea.review("mate", Verdict::Object, "Please add a docstring.", None);
    until("the review is answered", || rig.status(&id)["pull_request"]["commit"] != first);
    gitea.review("mate", Verdict::Approve, "Thanks.", None);
    gitea.check(&text(&rig.status(&id)["pull_request"]["commit"]), "ci", true, "");

    let run = rig.wait(&id).expect(DONE).json();
    assert_eq!((gitea.pulls(), dollars(&run)), (vec!["merged"], 2.0));
    assert!(rig.owner.sh("git pull -q && cat about.py").contains("Sums"));
    assert!(!rig.server.history(&id).contains(&gitea.token("owner")));
}

#[test]
fn a_plan_is_sent_along_and_worked_from_the_branch_that_was_named() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let address = rig.staffed("calc", 0.5, &format!("touch $(date +%s%N).txt; {}", fixing()));
    rig.owner.sh(&format!("{FIX} && git commit -qam Next && git push -q {address} HEAD:next"));
    rig.owner.write("docs/plan.md", "\u{feff}# Plan\r\n\r\n- [ ] Add one file\r\n- [ ] Add another\r\n");
    let submission = rig.submission(&["--repo", &address, "--plan", "docs/plan.md", "--base", "next", "--wait"]);
    let run = submission.finish().expect(DONE).saying("from this machine").json();
    assert_eq!(text(&run["base"]), rig.owner.sh("git rev-parse HEAD").trim());
    assert_eq!(rig.git.git("calc", &format!("show {}:docs/plan.md", text(&run["branch"]))).matches("[x]").count(), 2);
}

#[test]
fn a_mistake_is_refused_before_the_server_is_asked() {
    let owner =
        World::new(&[("list.txt", "\u{feff}# Ours\r\n\r\n  https://example.com/a.git \r\nRepositories to fix\r\n")]);
    owner.write("long.md", &"x".repeat(300_000));
    for (line, words) in [
        ("Fix. --repo https://example.com/a --holdout ./secret", "never passes through the server"),
        ("Fix. --repo https://me:hunter22@example.com/a", "holds a login"),
        ("Fix. --repos list.txt", "list.txt, line 4"),
        ("Fix. --repos /dev/null", "0 repositories"),
        ("--goal-file long.md --repo https://example.com/a", "over 256 KB"),
        ("--repo https://example.com/a", "no goal"),
        ("Fix. --repo https://example.com/a --until 2020-01-01T07:00", "has passed"),
    ] {
        let rest = "--server 127.0.0.1:1 --yes --json --max-usd 1 --max-cycles 1".split(' ');
        let refusal = Running::start(owner.command(PROGRAM).arg("submit").args(line.split(' ')).args(rest)).finish();
        let refusal = refusal.expect(USAGE).saying(words);
        assert!(refusal.json()["remedy"].is_string() && !refusal.stderr.contains("hunter22"));
    }
}
