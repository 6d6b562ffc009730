//! How much memory the supervisor takes, and how many words.

use std::process::Stdio;
use std::time::Duration;

use takeover_testkit::{CALC, GREEN_GATE, Site, World, until};

use super::{Figure, median_of, peak_memory, seconds};
use crate::subject::{DONE, GOING_ON, command, employ, takeover};

const LINES: &str = "yes $(seq -s ' ' 80) | head -c 1G; echo";
const ONE_LINE: &str = "head -c 1G /dev/zero | tr '\\0' x; echo";

/// The supervisor's peak, over a run with this worker and this gate.
fn peak(worker: &str, gate: &str, options: &str) -> f64 {
    let world = World::new(CALC);
    employ(&world, &format!("touch new; {worker}; {DONE}"), &format!("if [ -e new ]; then {gate}; fi && {GREEN_GATE}"));
    peak_in(&world, options, 0)
}

fn peak_in(world: &World, options: &str, exit_code: i32) -> f64 {
    let mut run = command(world, &format!("run Work. --max-cycles 1 --yes {options}"));
    let (mut run, mut peak) = (run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), 0.0);
    while run.try_wait().unwrap().is_none() {
        peak = peak_memory(run.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(run.wait().unwrap().code(), Some(exit_code));
    peak
}

pub fn memory() -> Vec<Figure> {
    let cases = [(LINES, "true"), (ONE_LINE, "true"), ("true", LINES), ("true", ONE_LINE)];
    let worst = cases.map(|(worker, gate)| median_of(|| peak(worker, gate, ""))).into_iter().fold(0.0, f64::max);
    vec![Figure::new("Peak memory while 1 GB streams through", worst, 20.0, " MB")]
}

pub fn proxy() -> Vec<Figure> {
    let site = Site::start();
    let worst = |bytes: u64| {
        let ways = ["", "--noproxy ''", "--noproxy '' --proxytunnel"];
        let gates = ways.map(|way| format!("test $(curl -s {way} {}/bytes/{bytes} | wc -c) = {bytes}", site.url()));
        let options = format!("--allow-host localhost:{}", site.port);
        gates.iter().map(|gate| median_of(|| peak("true", gate, &options))).fold(0.0, f64::max)
    };
    vec![Figure::new(
        "More memory for 1 GB through the proxy than for 1 MB",
        worst(1 << 30) - worst(1 << 20),
        2.0,
        " MB",
    )]
}

pub fn floods() -> Vec<Figure> {
    let noisy = |noise: &str| {
        let world = World::new(CALC);
        let worker = format!("if [ -e new ]; then touch newer; {DONE}; else touch new; {GOING_ON}; fi");
        employ(&world, &worker, &format!("{noise} | head -c 50M; test -e newer"));
        median_of(|| seconds(|| takeover(&world, "run Work. --max-cycles 2 --yes").expect(0)))
    };
    let noises = ["seq -f 'worker %.0f has finished a step of the build' 9999999", "base64 /dev/urandom"];
    let slowest = noises.map(noisy).into_iter().fold(0.0, f64::max);

    let test = |number| format!("    def test_{number}(self): self.assertEqual(open('value').read(), 'old')\n");
    let tests = format!("import unittest\nclass T(unittest.TestCase):\n{}", (0..5000).map(test).collect::<String>());
    let of_many_tests = |(worker, exit_code)| {
        let world = World::new(&[("test_many.py", &tests), ("value", "old")]);
        employ(&world, &format!("{worker}; {DONE}"), "python3 -m unittest");
        peak_in(&world, "", exit_code)
    };
    let workers = [
        (r#"echo "    def test_new(self): self.assertEqual(len(open('value').read()), 3)" >> test_many.py"#, 0),
        ("printf new > value; sed -i '4,$d; s/old/new/' test_many.py", 3),
    ];
    vec![
        Figure::new("Two cycles with a red gate that prints 50 MB", slowest, 5.0, " s"),
        Figure::new(
            "Peak memory with 5,000 tests",
            workers.map(of_many_tests).into_iter().fold(0.0, f64::max),
            40.0,
            " MB",
        ),
    ]
}

pub fn orders() -> Vec<Figure> {
    let world = World::new(&[("plan.md", "- [ ] x\n")]);
    employ(&world, GOING_ON, "true");
    takeover(&world, "run x --max-cycles 4 --yes");
    takeover(&world, "run --plan plan.md --max-cycles 4 --yes");
    takeover(&world, "loop add x x --self-paced 1s..2s --max-cycles 1 --yes").expect(0);
    until("the loop has fired", || takeover(&world, "loop list --json").json()["loops"][0]["state"] == "halted");
    // An agent behind a script is also sent the schema, which others get apart from their orders.
    let sizes = world.sh(
        "for prompt in .takeover/runs/*/cycles/*/*/prompt.md; do sed '/^End with your reply/,$d' $prompt | wc -c; done",
    );
    let largest = sizes.lines().map(|size| size.parse::<f64>().unwrap() / 1024.0).fold(0.0, f64::max);
    vec![Figure::new("Our own words in a cycle's orders", largest, 4.0, " KB")]
}
