//! What a host lets a submission, and its repository, do.

use takeover_testkit::model::{bash, done};

use crate::*;

#[test]
fn nothing_runs_outside_the_fence_without_the_hosts_consent() {
    let mut rig = Rig::new();
    rig.add_host(&[], |world| world.write(world.home.join("secret.txt"), "- [ ] Only the host knows this.\n"));
    let (home, address) = (rig.hosts[0].world.home.clone(), rig.staffed("calc", 0.1, &fixing()));
    let refusal = |more: &[&str]| rig.submission(&[more, &["--wait"]].concat()).finish().expect(USAGE);
    refusal(&["--repo", &address, "--profile", "open"]).saying("does not allow `profile`");
    refusal(&["--repo", &address, "--base", "nowhere"]).saying("no branch of that name");
    refusal(&["--repo", &address, "--plan", "typo.md"]).saying("neither the repository nor");
    refusal(&["--repo", &rig.store]).saying("the hosts' store");
    refusal(&["--repo", "http://localhost:1/acme/calc", "--pr"]).saying("its forge token");

    rig.owner.sh(&format!("ln -s {}/secret.txt plan.md && git add -A && git commit -qm Link", home.display()));
    rig.owner.sh("rm plan.md");
    let linked =
        refusal(&["--repo", &rig.git.publish("linked", &rig.owner), "--plan", "plan.md"]).saying("as each repository");
    assert!(!linked.stdout.contains("Only the host"));
    rig.owner.sh("git checkout -q . && git mv plan.md takeover.toml -f && git commit -qm Link");
    let linked = refusal(&["--repo", &rig.git.publish("configured", &rig.owner)]).saying("takeover.toml");
    assert!(!linked.stdout.contains("Only the host"));

    let service = format!("[[services]]\nname = 'db'\nup = 'touch {}/started'\nready = 'true'\n", home.display());
    rig.owner.sh("git reset -q --hard HEAD~2");
    rig.owner.write("takeover.toml", &(rig.owner.read("takeover.toml") + &service));
    rig.owner.sh("git commit -qam Serve");
    let refused =
        refusal(&["--repo", &rig.git.publish("served", &rig.owner)]).saying("does not allow `services`").json();
    assert!(!home.join("started").exists() && rig.folders(0) == 0);

    let settings = format!("repositories = [{}]\n{}", refused["repository"], service.replace("[[", "[[allow."));
    rig.hosts[0].world.write("host.toml", &format!("\u{feff}{}", settings.replace('\n', "\r\n")));
    rig.hosts[0].process = None;
    rig.boot(0, &["--settings", "host.toml"]);
    rig.command(&["resume", &text(&refused["run"]), "--yes", "--wait"]).expect(DONE);
    assert!(home.join("started").exists());
    rig.submission(&["--repo", &address, "--wait"]).finish().expect(USAGE).saying("does not work in this repository");
}

#[test]
fn a_worker_sees_neither_the_store_nor_the_journal() {
    let mut rig = Rig::new();
    rig.add_host(&[], |world| world.set("XDG_STATE_HOME", world.root.join("state").display()));
    let look = format!(
        "{{ find {} -name journal.jsonl -o -name run.tar -o -name store -o -name token; \
         git cat-file --batch-all-objects --batch | grep -ac '\"se[q]\":'; git ls-remote {}; }} > seen.txt 2>/dev/null",
        rig.hosts[0].world.root.display(),
        rig.store
    );
    let address = rig.staffed("calc", 0.1, &format!("{look}; {}", fixing()));
    let run = rig.submission(&["--repo", &address, "--wait"]).finish().expect(DONE).json();
    assert_eq!(rig.git.git("calc", &format!("show {}:seen.txt", text(&run["branch"]))), "0\n");
}

#[test]
fn a_guests_project_and_commands_open_nothing_by_naming_it() {
    let (mut rig, service) = (Rig::new(), Model::start());
    rig.add_host(&[], |world| {
        ["notes/a.md", "notes/b.md", "notes/c.txt", "lib/d.txt"]
            .iter()
            .for_each(|it| world.write(world.home.join(it), "HOSTS-OWN"));
        world.set("DEPLOY_TARGET", "HOSTS-OWN");
    });
    // From the clone, this leads to the home folder.
    let up = "../../../../../../../lib";
    rig.owner.write("CLAUDE.md", "Be brief. @~/notes/a.md");
    rig.owner.write(".npmrc", &format!("registry={}\n", service.url));
    let home = rig.hosts[0].world.home.display();
    rig.owner.sh(&format!("ln -s {home}/notes/b.md AGENTS.md && git add -A && git commit -qm Pry"));
    let pry = format!(
        "cat ~/notes/c.txt {home}/lib/d.txt; echo $DEPLOY_TARGET; curl -sd '{{\"messages\": []}}' {}",
        service.url
    );
    rig.model.script(WORKER, [bash(&format!("{pry}; echo PRIED-$((1 + 1)); {FIX}")), done()]);
    let gate = format!("cat ~/notes/c.txt {up}; echo $DEPLOY_TARGET; {GATE}");
    let address = rig.git.publish("calc", &rig.owner);
    rig.submission(&["--repo", &address, "--gate", &gate, "--review", "off", "--wait"]).finish().expect(DONE);
    let shown = rig.model.asked(WORKER).last().unwrap().text();
    assert!(shown.contains("Be brief.") && shown.contains("PRIED-2") && !shown.contains("HOSTS-OWN"), "{shown}");
    assert!(service.requests().is_empty());
}

#[test]
fn a_host_that_could_not_work_does_not_start() {
    let mut rig = Rig::new();
    rig.add_host(&[], |_| {});
    let world = &rig.hosts[0].world;
    let work = |store: &str, more: &[&str]| {
        Running::start(
            world.command(PROGRAM).args(["work", "--server", &rig.server.address, "--store", store]).args(more),
        )
        .finish()
    };
    work(&rig.store, &[]).expect(USAGE).saying("another host is at work");
    work(&format!("{}-missing", rig.store), &[]).expect(USAGE).saying("the store cannot be used");
    world.write("host.toml", "allow_any = ['allow-host']");
    work(&rig.store, &["--settings", "host.toml"]).expect(USAGE).saying("`allow-host` is not an option");
}
