//! Many runs in the inbox, many tasks in the queue, and many pull requests to follow.

use std::time::{Duration, Instant};

use serde_json::Value;
use takeover_core::queue::Queue;
use takeover_core::{Host, Repository};
use takeover_testkit::{CALC, Hosting, World};

use super::{Figure, median_of, seconds};
use crate::subject::{DONE, command, employ, takeover};

const ADD: &str = "queue add Work. --max-cycles 1 --yes";

fn staffed() -> World {
    staff(World::new(CALC))
}

fn staff(world: World) -> World {
    employ(&world, &format!("touch $(date +%s%N).txt; {DONE}"), "true");
    world
}

/// Queues a task, and copies of it.
fn enqueue(world: &World, line: &str, count: usize) {
    takeover(world, line).expect(0);
    let host = Host::with_env(&world.env);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (repository, queue) = (Repository::discover(&world.repo, &host).await.unwrap(), Queue::of(host.clone()));
        for _ in 1..count {
            queue.add(queue.get("1").unwrap(), &repository).await.unwrap();
        }
    });
}

fn entries(world: &World) -> Vec<Value> {
    serde_json::from_value(takeover(world, "inbox --json").json()["entries"].take()).unwrap()
}

pub fn inbox() -> Vec<Figure> {
    let mut world = staffed();
    (0..20).for_each(|_| drop(takeover(&world, "run Work. --max-cycles 1 --yes").expect(0)));
    for number in 1..50 {
        world.sh(&format!("cp -a . ../copy{number}"));
        world.repo = world.root.join(format!("copy{number}"));
        takeover(&world, "status").expect(0);
    }
    let first = seconds(|| assert_eq!(entries(&world).len(), 1000));
    let time = median_of(|| seconds(|| assert!(command(&world, "inbox").output().unwrap().status.success())));
    let figure = Figure::new("`inbox` over 1,000 runs in 50 repositories", 1000.0 * time, 100.0, " ms");
    vec![Figure { detail: format!(" ({first:.1} s to make its index)"), ..figure }]
}

pub fn long_queue() -> Vec<Figure> {
    let (long, short) = (staffed(), staffed());
    enqueue(&long, ADD, 1000);
    enqueue(&short, ADD, 40);
    let add = |world| seconds(|| takeover(world, ADD).expect(0));
    let work = |world| seconds(|| takeover(world, "queue run --max-usd 0.003 --fresh --yes").expect(3));
    vec![
        Figure::ratio("Adding a task to 1,000, against to 40", 1.2, || add(&long), || add(&short)),
        Figure::ratio("Working three tasks of 1,000, against three of 40", 1.2, || work(&long), || work(&short)),
    ]
}

pub fn idle_pull_requests() -> Vec<Figure> {
    let (mut world, minute) = (World::new(CALC), Duration::from_secs(60));
    let gitea = world.install_gitea();
    let world = staff(world);
    world.sh("sed -i '1i forge = \"gitea\"' takeover.toml && git commit -qam Staff && git push -q origin HEAD");
    enqueue(&world, &format!("{ADD} --pr"), 100);
    takeover(&world, "queue run --max-usd 1 --jobs 2 --yes --detach").expect(0);
    let began = Instant::now();
    while entries(&world).iter().any(|it| it["stage"] != "in_review") {
        assert!(began.elapsed() < 20 * minute, "{:#?}", entries(&world));
        std::thread::sleep(Duration::from_secs(5));
    }
    world.sh("git ls-remote origin 'takeover/*' | cut -f1").lines().for_each(|head| gitea.check(head, "ci", true, ""));
    std::thread::sleep(minute * 5 / 2);
    let pid = takeover(&world, "loop list --json").json()["scheduler_pid"].take();
    // Its own time and its children's, in hundredths of a second.
    let ticks = || {
        world
            .read(format!("/proc/{pid}/stat"))
            .split(' ')
            .skip(13)
            .take(4)
            .map(|it| it.parse::<f64>().unwrap())
            .sum::<f64>()
    };
    let before = (ticks(), gitea.requests());
    std::thread::sleep(3 * minute);
    vec![
        Figure::new("100 idle pull requests: share of one core", (ticks() - before.0) / 180.0, 1.0, "%"),
        Figure::new(
            "Their requests in an hour, against GitHub's limit",
            20.0 * f64::from(gitea.requests() - before.1),
            5000.0,
            "",
        ),
    ]
}
