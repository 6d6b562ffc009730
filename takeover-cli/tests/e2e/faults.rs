//! A machine that lets the run down, and programs that misbehave.

use std::process::Stdio;

use takeover_testkit::{CALC, FIX, GREEN_GATE, Outcome, Running, World};

use crate::{BRAKED, DONE, TAKEOVER, USAGE};

const RUN: &str = "run Work. --yes";
const CLAIM: &str = r#"echo '{"status": "done"}'"#;

fn world(worker: &str, gate: &str) -> World {
    let world = World::new(CALC);
    let agent = world.script("agent", &format!("echo '{{\"takeover\": {{\"usd\": 1}}}}'\n{worker}"));
    let options = format!("model = 'script/any'\nreview = 'off'\nmax_usd = 50\nmax_cycles = 2\ngates = [{gate:?}]\n");
    world.write("takeover.toml", &format!("{options}[agents.script]\nreports = 'dollars'\ncommand = [{agent:?}]\n"));
    std::os::unix::fs::symlink(TAKEOVER, world.home.join("bin/takeover")).unwrap();
    world
}

fn takeover(world: &World, line: &str) -> Outcome {
    Running::start(world.command(TAKEOVER).args(line.split(' '))).finish()
}

/// Runs a script that may mount file systems, which only it and its children see.
fn with_mounts(world: &World, script: &str) -> Outcome {
    Running::start(world.command("unshare").args(["--user", "--map-root-user", "--mount", "sh", "-c", script])).finish()
}

#[test]
fn a_disk_that_fills_up_under_the_records_fails_the_run_clearly_and_it_resumes() {
    let world = world(
        &format!("{FIX}; touch worked; until [ -e ~/bin/full ]; do sleep 0.05; done; seq 9999; {CLAIM}"),
        "sh check.sh",
    );
    let script = format!(
        "mkdir .git/takeover; mount -t tmpfs -o size=1m disk .git/takeover; takeover {RUN} >&2 & \
         until [ -e ~/takeover-work/*/runs/*/work/worked ]; do sleep 0.05; done; \
         cat /dev/zero > .git/takeover/filler 2>/dev/null; touch ~/bin/full; wait $!; echo exited $? >&2; \
         takeover status >&2; rm .git/takeover/filler; takeover resume --json"
    );
    let outcome = with_mounts(&world, &script)
        .expect(DONE)
        .saying("exited 1")
        .saying("No space left")
        .saying("Free some disk space");
    assert!(outcome.json()["spent_usd"].as_f64().unwrap() >= 2.0, "{}", outcome.stdout);
}

#[test]
fn a_disk_that_fills_up_under_the_repository_loses_no_work() {
    let first_time = format!("[ -e noise ] || {{ head -c 4M /dev/urandom > noise; {FIX}; }}");
    let world = world(&format!("{first_time}; {CLAIM}"), "sh check.sh");
    let script = format!(
        "cp -a .git ../git; mount -t tmpfs -o size=1m disk .git; cp -a ../git/. .git; takeover {RUN} --max-cycles 9; \
         echo exited $? >&2; mount -o remount,size=20m .git; takeover resume >&2 && git cat-file -s $(git branch --list 'takeover/*'):noise"
    );
    let outcome = with_mounts(&world, &script).expect(DONE).saying("exited 1").saying("Free some disk space");
    assert_eq!(outcome.stdout.lines().last(), Some("4194304"));
}

#[test]
fn no_cycle_is_paid_for_while_the_disk_under_the_work_copies_is_nearly_full() {
    let world = world(
        &format!("[ -e tried ] && {FIX}; [ -e tried ] || head -c 20M /dev/zero > big.local; touch tried; {CLAIM}"),
        "sh check.sh",
    );
    let script = format!(
        "mkdir ~/takeover-work; mount -t tmpfs -o size=210m disk ~/takeover-work; takeover {RUN} --json; \
         mount -o remount,size=300m ~/takeover-work; takeover resume >&2"
    );
    let failed = with_mounts(&world, &script).expect(DONE).saying("MB is free").json();
    assert_eq!((failed["state"].as_str(), failed["cycles"].as_u64()), (Some("failed"), Some(1)));
}

#[test]
fn read_only_state_is_named_can_still_be_read_and_the_run_resumes_once_it_is_writable() {
    let world = world(&format!("[ -e tried ] && {FIX}; touch tried; {CLAIM}"), "sh check.sh");
    takeover(&world, &format!("{RUN} --max-cycles 1")).expect(BRAKED);
    for folder in [".git/takeover", "takeover-work"] {
        let path = if folder == ".git/takeover" { folder.into() } else { format!("~/{folder}") };
        let script = format!("mount -o bind,ro {path} {path}; takeover report && takeover resume --max-cycles 2");
        with_mounts(&world, &script)
            .expect(crate::FAILED)
            .saying("What it cost")
            .saying("Read-only file system")
            .saying(folder);
    }
    assert_eq!(takeover(&world, "resume --max-cycles 2 --json").expect(DONE).json()["spent_usd"], 2.0);
}

#[test]
fn an_accept_that_runs_out_of_disk_changes_nothing_and_can_be_repeated() {
    let edits = "rm check.sh; mkdir -p check.sh new/deep; touch check.sh/a new/deep/b; seq 400000 > test_calc.py";
    let world = world(&format!("{FIX}; {edits}; {CLAIM}"), GREEN_GATE);
    let picture =
        "git rev-parse HEAD; git status --porcelain; find . -path ./.git -prune -o -print | sort; cat *.py *.sh";
    let script = format!(
        "set -e; mkdir ../disk; mount -t tmpfs -o size=20m disk ../disk; cp -a . ../disk; cd ../disk; \
         takeover {RUN} >&2; ({picture}) > ~/before; cat /dev/zero > .git/filler || truncate -s -200K .git/filler; \
         takeover accept || echo exited $? >&2; ({picture}) | diff ~/before - >&2; \
         rm .git/filler; takeover accept >&2; git status --porcelain; wc -l < test_calc.py"
    );
    let outcome = with_mounts(&world, &script).expect(DONE).saying("exited 1").saying("Nothing was changed. Free some");
    assert_eq!(outcome.stdout, "?? takeover.toml\n400000\n");
}

#[test]
fn a_run_a_fleet_and_a_loop_can_each_be_stopped_with_no_block_and_no_inode_free() {
    let world = world("exec sleep 600", GREEN_GATE);
    world.write("fleet.toml", "max_usd = 5\n[[members]]\nname = 'a'\ngoal = 'Work.'\nclaims = ['a']\n");
    for (start, stop) in [
        (format!("{RUN} --detach"), "stop"),
        ("fleet run --yes --detach".into(), "stop"),
        ("loop add chore Work. --every 1h --yes".into(), "loop stop chore"),
        ("loop add chore Work. --every 1h --yes".into(), "stop --all"),
    ] {
        let script = format!(
            "set -e; mkdir -p ../disk; mount -t tmpfs -o size=300m,nr_inodes=2000 disk ../disk; cp -a . ../disk/project; \
             cd ../disk/project; export XDG_STATE_HOME=${{PWD%/*}}/state; takeover {start}; \
             until [ -s .takeover/runs/*/cycles/0001/*/stream.jsonl ]; do sleep 0.05; done; \
             fallocate -l $(( $(stat -f -c '%a * %S' .) )) ../filler; seq -f ../%.0f 2000 | xargs touch 2>&- || true; \
             takeover {stop}"
        );
        with_mounts(&world, &script).expect(DONE).saying("stopped");
        takeover_testkit::until("every process has ended", || world.processes().is_empty());
    }
}

#[test]
fn a_stop_finds_a_run_that_is_starting_and_never_guesses_among_several() {
    let world = world("exec sleep 600", GREEN_GATE);
    let start = || Running::start(world.command(TAKEOVER).args(RUN.split(' ')));
    let workers = || world.processes().iter().filter(|process| process.starts_with("sleep 600")).count();

    world.sh("mv ~/bin/git ~/bin/git.real");
    world.script("git", "case $* in *ls-files*) touch ~/starting; sleep 0.7;; esac; exec git.real \"$@\"");
    let early = start();
    takeover_testkit::until("it is starting", || world.home.join("starting").exists());
    takeover(&world, "stop").expect(DONE).saying("is stopped");
    early.finish().expect(crate::STOPPED);
    world.sh("mv ~/bin/git.real ~/bin/git");

    let both = [start(), start()];
    takeover_testkit::until("both are at work", || workers() == 2);
    ["stop", "pause"].iter().for_each(|line| drop(takeover(&world, line).expect(USAGE).saying("2 are at work")));
    assert_eq!(workers(), 2);
    assert_eq!(takeover(&world, "stop --all --json").expect(DONE).json()["stopped"].as_array().unwrap().len(), 2);
    both.into_iter().for_each(|run| drop(run.finish().expect(crate::STOPPED)));
}

#[test]
fn held_out_gates_outlast_a_clean_and_go_when_their_file_is_removed() {
    let world = world(&format!("{FIX}; {CLAIM}"), GREEN_GATE);
    takeover(&world, "init --holdout false").expect(DONE);
    world.sh("git add takeover.toml; git commit -qm Settings; git clean -fdxq");
    takeover(&world, RUN).expect(BRAKED).saying("held-out");
    world.sh("rm .takeover/holdout.toml");
    takeover(&world, RUN).expect(DONE);
}

#[test]
fn a_run_goes_on_when_nobody_reads_its_output() {
    let world = world(&format!("{FIX}; {CLAIM}"), "sh check.sh");
    let mut run =
        world.command(TAKEOVER).args(RUN.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((run.stdout.take(), run.stderr.take()));
    assert!(run.wait().unwrap().success());
    assert_eq!(world.sh(&format!("takeover {RUN} >&- 2>&- <&-; takeover runs | grep -c done")), "2\n");
}

#[test]
fn a_gate_that_prints_binary_or_reads_its_input_is_only_red() {
    let gate = "cat; read answer; head -c 1M /dev/urandom; printf '\\0\\377\\033[2J'; sh check.sh";
    let world = world(&format!("[ -e tried ] && {FIX}; touch tried; {CLAIM}"), gate);
    let run = takeover(&world, RUN).expect(DONE).saying("claim refused");
    let prompt = world.sh("cat .takeover/runs/*/cycles/0002/*/prompt.md");
    assert!(prompt.contains("AssertionError"));
    assert!(prompt.len() < 32 << 10);
    assert!(!format!("{prompt}{}", run.stderr).contains(['\0', '\u{1b}']));
}

#[test]
fn a_worker_that_prints_an_endless_line_is_still_heard_and_its_log_is_bounded() {
    let world = world(&format!("{FIX}; head -c 140M /dev/zero; echo; {CLAIM}"), "sh check.sh");
    takeover(&world, RUN).expect(DONE);
    let size: u64 = world.sh("cat .takeover/runs/*/cycles/0001/*/stream.jsonl | wc -c").trim().parse().unwrap();
    assert!(((128 << 20)..(129 << 20)).contains(&size), "{size}");
}

#[test]
fn files_past_their_size_limit_are_refused_without_being_read_whole() {
    let world = world(CLAIM, GREEN_GATE);
    world.sh("truncate -s 50G plan.md fleet.toml");
    takeover(&world, "plan --plan plan.md").expect(USAGE).saying("1 MB");
    takeover(&world, "fleet validate").expect(USAGE).saying("1 MB");
    takeover(&world, "plan --goal-file /dev/zero").expect(USAGE).saying("1 MB");
    world.sh("mkfifo silent.md endless.md");
    for line in ["plan --plan silent.md", "plan --goal-file silent.md", "fleet validate silent.md", "import silent.md"]
    {
        takeover(&world, line).expect(USAGE).saying("nothing writes to it");
    }
    world.sh("echo Work. | takeover run --goal-file /dev/stdin --yes 2>&1 | grep '^Goal  *Work.'");
    world.sh("echo '- [ ] One' | takeover plan --plan /dev/stdin 2>&1 | grep 'is not a file'");
    world.sh("yes > endless.md 2>&- & takeover plan --goal-file endless.md 2>&1 | grep '1 MB'");
    world.sh("truncate -s 50G takeover.toml");
    takeover(&world, "plan Work.").expect(USAGE).saying("1 MB");
}

#[test]
fn a_receipt_of_this_checkouts_own_run_is_verified_with_the_files_that_were_copied_in() {
    let world = world(&format!("{FIX}; {CLAIM}"), "test -e data.local && sh check.sh");
    world.write("data.local", "");
    takeover(&world, &format!("{RUN} --copy data.local")).expect(DONE);
    takeover(&world, "verify").expect(DONE);
}
