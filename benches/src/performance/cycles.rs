//! What a cycle costs beyond the work in it.

use takeover_core::Event;
use takeover_testkit::model::{WORKER, bash, going_on};
use takeover_testkit::{CALC, CLAUDE, FIX, GATE, Running, World};

use super::{Figure, median_of, seconds};
use crate::subject::{GOING_ON, command, employ, records, seconds_per_cycle, takeover};

/// In each round, after one that warms up.
const CYCLES: usize = 5;
const BRAKED: i32 = 3;

/// The mean seconds of a shell loop's body.
fn per_turn(world: &World, body: &str) -> f64 {
    world.sh(body);
    seconds(|| world.sh(&format!("set -e; for turn in $(seq {CYCLES}); do {body}; done"))) / CYCLES as f64
}

/// Has the run's last invocation write out its own command line and environment, as a script.
const RECORD: &str = r#"case "$*" in *--resume*) bash -c 'export -p; printf "%q " "$@"' - "$0.real" "$@" >&2;; esac; exec "$0.real" "$@""#;

pub fn with_claude() -> Vec<Figure> {
    let world = || {
        let mut world = World::new(CALC);
        let model = world.install_claude(CLAUDE);
        world.sh(&format!("{FIX} && git commit -qam Fix"));
        model.script(WORKER, (0..=CYCLES + 2).flat_map(|_| [bash("echo line >> notes.txt"), going_on()]));
        (world, model)
    };
    let run = |world: &World, cycles| {
        let line = format!("run Work. --gate '{GATE}' --max-usd 99 --max-cycles {cycles} --require-sandbox --yes");
        takeover(world, &line).expect(BRAKED);
    };
    let ours = || {
        let (world, _model) = world();
        run(&world, CYCLES + 2);
        seconds_per_cycle(&world, CYCLES)
    };
    let theirs = || {
        let (world, model) = world();
        world.sh("mv ~/bin/claude ~/bin/claude.real");
        world.script("claude", RECORD);
        run(&world, 2);
        world.sh("cp .takeover/runs/*/cycles/0002/*-worker/stderr.log ../again; cp .takeover/runs/*/cycles/0002/*-worker/prompt.md ..");
        // The loop has no gateway, and speaks to the model itself.
        world.sh(&format!("sed -i '/ANTHROPIC_BASE_URL=/s|=.*|={}|' ../again", model.url));
        let before = model.asked(WORKER).len();
        let root = world.root.display();
        let turn =
            format!("(cd ~/takeover-work/*/runs/*/work; bash {root}/again < {root}/prompt.md > {root}/stream; {GATE})");
        let seconds = per_turn(&world, &turn);
        assert_eq!(model.asked(WORKER).len() - before, 2 * (CYCLES + 1));
        seconds
    };
    vec![Figure::ratio(
        "A cycle with Claude Code, against a shell loop of the same command and gate",
        1.1,
        ours,
        theirs,
    )]
}

pub fn start_up() -> Vec<Figure> {
    let once = || {
        let mut world = World::new(CALC);
        let model = world.install_claude(CLAUDE);
        model.script(WORKER, [going_on()]);
        let mut run = None;
        let waited = seconds(|| {
            run = Some(Running::start(&mut command(&world, "run Work. --max-usd 9 --max-cycles 1 --yes")));
            while model.requests().is_empty() {
                assert!(!run.as_mut().unwrap().has_ended());
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        });
        run.unwrap().finish().expect(BRAKED);
        let gates = records(&world).into_iter().find_map(|record| match record.event {
            Event::Baselined { took, .. } => Some(took),
            _ => None,
        });
        waited - gates.unwrap().as_secs_f64()
    };
    vec![Figure::new("From `run` to the model's first request, the baseline aside", median_of(once), 1.5, " s")]
}

pub fn in_rust() -> Vec<Figure> {
    let function = |n| {
        format!(
            "pub fn f{n}(words: &[String]) -> Vec<String> {{ words.iter().filter(|it| it.len() > {n}).map(|it| format!(\"{{it}}{n}\")).collect() }}\n"
        )
    };
    let module = (0..20).map(function).collect::<String>()
        + "#[test]\nfn keeps_words() { assert_eq!(f0(&[\"a\".into()]), [\"a0\"]); }\n";
    let world = World::new(&[
        ("Cargo.toml", "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        (".gitignore", "/target\n"),
        ("src/lib.rs", &(0..40).map(|n| format!("pub mod m{n};\n")).collect::<String>()),
    ]);
    (0..40).for_each(|n| world.write(format!("src/m{n}.rs"), &module));
    world.sh("cargo test && git add -A && git commit -qm Modules && cp -a . ../own");
    let edit = r#"sed -i "1i pub const N$(date +%s%N): u32 = 1;" src/m20.rs"#;
    employ(&world, &format!("{edit}; {GOING_ON}"), "cargo test");
    takeover(&world, "run Work. --max-cycles 1 --yes").expect(BRAKED);
    let mut cycles = 1;
    let ours = || {
        cycles += CYCLES + 1;
        takeover(&world, &format!("resume --max-cycles {cycles}")).expect(BRAKED);
        let mut marks = records(&world);
        marks.retain(|record| matches!(record.event, Event::Settled(_) | Event::Concluded(_)));
        marks.rchunks(2).take(CYCLES).map(|pair| pair[1].at.since(pair[0].at).as_secs_f64()).sum::<f64>()
            / CYCLES as f64
    };
    let theirs = || per_turn(&world, &format!("(cd ../own; {edit}; cargo test)"));
    vec![Figure::ratio(
        "Verifying a one-line change in Rust, warm, against the project's own `cargo test`",
        1.1,
        ours,
        theirs,
    )]
}

pub fn in_a_large_repository() -> Vec<Figure> {
    let world = World::new(&[]);
    (0..50_000).for_each(|n| world.write(format!("p{}/d{}/f{n}.txt", n / 1000, n / 20), &format!("file {n}\n")));
    world.sh("git config gc.auto 0 && git add -A && git commit -qm Files && git repack -adq");
    world.sh("git worktree add -q --detach ../edited && git worktree add -q --detach ../checked");
    let edit = "echo line >> p7/d350/f7000.txt";
    employ(&world, &format!("{edit}; {GOING_ON}"), "true");
    // Git reads again every file that is as new as its index, so each side is past that before it is timed.
    takeover(&world, "run Work. --max-cycles 8 --yes").expect(BRAKED);
    let mut cycles = 8;
    let ours = || {
        cycles += CYCLES + 1;
        takeover(&world, &format!("resume --max-cycles {cycles}")).expect(BRAKED);
        seconds_per_cycle(&world, CYCLES)
    };
    let turn = format!(
        "(cd ../edited; {edit}; git add -A && git commit -qm Work && git -C ../checked checkout -q $(git rev-parse HEAD))"
    );
    per_turn(&world, &turn);
    vec![Figure::ratio(
        "A cycle among 50,000 files, against `git add -A && git commit` and a checkout",
        1.5,
        ours,
        || per_turn(&world, &turn),
    )]
}
