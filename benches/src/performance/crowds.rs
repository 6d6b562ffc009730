//! Many loops, and many members of a fleet.

use std::process::Stdio;
use std::time::{Duration, Instant};

use takeover_testkit::{CALC, GREEN_GATE, World};

use super::{Figure, ROUNDS, median, median_of, peak_memory};
use crate::subject::{DONE, GOING_ON, command, employ, takeover};

pub fn idle_loops() -> Vec<Figure> {
    let world = World::new(CALC);
    employ(&world, GOING_ON, "true");
    for number in 0..100 {
        takeover(&world, &format!("loop add l{number} Look. --cron '0 3 29 2 *' --max-cycles 9 --yes")).expect(0);
    }
    let pid = takeover(&world, "loop list --json").json()["scheduler_pid"].as_u64().unwrap() as u32;
    let busy_nanoseconds = || {
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let stats = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")));
        stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>()
    };
    let percent = median_of(|| {
        let (before, began) = (busy_nanoseconds(), Instant::now());
        std::thread::sleep(Duration::from_secs(5));
        100.0 * (busy_nanoseconds() - before) / began.elapsed().as_nanos() as f64
    });
    vec![
        Figure::new("The scheduler with 100 idle loops: share of one core", percent, 1.0, "%"),
        Figure::new("Its peak memory", peak_memory(pid).unwrap(), 20.0, " MB"),
    ]
}

pub fn fleet() -> Vec<Figure> {
    let round = |_| {
        let world = World::new(CALC);
        employ(
            &world,
            &format!("date +%s.%N >&2; touch $(grep -o 'm[0-9]*\\.txt' | head -1); sleep 5; {DONE}"),
            GREEN_GATE,
        );
        let members =
            (0..16).map(|n| format!("[[members]]\nname = 'm{n}'\ngoal = 'Write m{n}.txt'\nclaims = ['m{n}.txt']\n"));
        world.write("fleet.toml", &format!("max_cycles = 1\njobs = 16\n{}", members.collect::<String>()));
        let mut fleet = command(&world, "fleet run --yes");
        let (began, mut peak) = (Instant::now(), 0.0);
        let mut fleet = fleet.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while fleet.try_wait().unwrap().is_none() {
            peak = peak_memory(fleet.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(fleet.wait().unwrap().success());
        let (whole, ended) = (began.elapsed().as_secs_f64(), std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64());
        let first_worker: f64 =
            world.sh("cat .takeover/runs/*/cycles/0001/*/stderr.log | sort | head -1").trim().parse().unwrap();
        ((ended - first_worker) / 5.0, peak, whole / 5.0)
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let work = "A fleet of 16 with one 5-second cycle each, to the last merge, against 5 seconds";
    let detail = format!(" ({:.2}x with start-up)", median(rounds.iter().map(|it| it.2)));
    vec![
        Figure { detail, ..Figure::new(work, median(rounds.iter().map(|it| it.0)), 1.5, "x") },
        Figure::new("Its supervisor's peak memory", median(rounds.iter().map(|it| it.1)), 50.0, " MB"),
    ]
}
