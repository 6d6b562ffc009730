//! A crash before and after every journal write, and before and after every git command that changes anything.
//! For a pull request, the points are around each push, each change on the forge, and each record of either.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use takeover_testkit::{Running, World};

/// Counts git's effects, two points to each, and kills its own parent at the point that `CRASH_AT_GIT` names.
const GIT: &str = r#"
set -C
point() {
    # Only one shell can create each file, and counting in this way starts no process.
    n=1; until true 2> /dev/null > ~/git-points/$n; do n=$((n + 1)); done
    if [ $n = "$CRASH_AT_GIT" ]; then kill -9 $PPID; exit 137; fi
}
for word; do
    case $word in
    EFFECTS)
        point; git.real "$@"; code=$?; point; exit $code;;
    esac
done
exec git.real "$@""#;

const EFFECTS: &str =
    "add | clean | commit-tree | hash-object | read-tree | restore | update-index | update-ref | write-tree";
const PLAN: &str = "- [ ] 1. First\n- [ ] 2. Second\n";

/// Runs `supervisor`, which is `src/bin/crashing.rs`, to the end, with a crash if one is named.
fn run(supervisor: &Path, kind: &str, crash: Option<(&str, usize)>) -> (World, String) {
    let world = World::new(&[("plan.md", PLAN)]);
    world.sh("mv ~/bin/git ~/bin/git.real; mkdir ~/git-points");
    if kind == "pull" {
        world.sh("git.real clone -q --bare . ../remote.git && git.real -C ../remote.git config core.logAllRefUpdates true && git.real remote add origin ../remote.git");
    }
    world.script("git", &GIT.replace("EFFECTS", if kind == "pull" { "push" } else { EFFECTS }));
    let start = |crash: Option<(&str, usize)>| {
        Running::start(world.command(supervisor).arg(kind).envs(crash.map(|(name, point)| (name, point.to_string()))))
            .finish()
    };
    if crash.is_some() {
        assert_eq!(start(crash).code, None, "{kind} did not crash at {crash:?}");
        // Nothing more is counted, and the counting doubles the cost of each call.
        let git = world.home.join("bin/git");
        std::fs::remove_file(&git).and_then(|()| std::os::unix::fs::symlink("git.real", git)).unwrap();
    }
    let status = start(None).expect(0).json();
    let charged = world.read(world.home.join("charges")).lines().count();
    assert_eq!(status["spent_usd"], charged as f64, "{kind} lost spend at {crash:?}");
    let mut outcome = super::outcome(&world, &status);
    if kind == "pull" {
        let pushes = format!("git.real -C ../remote.git log -g --format=%T {}", status["branch"]);
        let (pushed, receipts) = (world.sh(&pushes), world.sh("cat .takeover/runs/*/receipts/*"));
        assert!(pushed.lines().all(|tree| receipts.contains(tree)), "unverified work was pushed at {crash:?}");
        outcome += &(pushed + &world.read(world.home.join("forge.json")));
    }
    (world, outcome)
}

/// Sweeps a `goal`, a `plan` or a `pull` run, and returns how many points there were in the journal and in git.
pub fn sweep(supervisor: &Path, kind: &str) -> [usize; 2] {
    let (world, undisturbed) = run(supervisor, kind, None);
    assert!(undisturbed.starts_with("\"done\""), "{undisturbed}");
    let in_journal = if kind == "pull" { 0 } else { 2 * world.read(world.home.join("journal.jsonl")).lines().count() };
    assert!(kind != "pull" || undisturbed.contains(r#""pulls":1,"merges":1"#), "{undisturbed}");
    let in_git = world.home.join("git-points").read_dir().unwrap().count();
    let points = [("CRASH_AT_JOURNAL", in_journal), ("CRASH_AT_GIT", in_git)];
    let crashes: Vec<_> = points.iter().flat_map(|(name, count)| (1..=*count).map(|point| (*name, point))).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(crash) = crashes.get(next.fetch_add(1, Ordering::Relaxed)) {
            assert_eq!(run(supervisor, kind, Some(*crash)).1, undisturbed, "{kind} differs after {crash:?}");
        }
    };
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work))));
    [in_journal, in_git]
}
