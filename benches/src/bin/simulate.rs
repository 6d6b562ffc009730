//! Runs the simulation. The arguments are the first seed (0) and how many (10,000). With one seed, its story is shown.

use std::process::ExitCode;

use takeover_benches::simulation::{self, Summary};

fn main() -> ExitCode {
    if simulation::serve() {
        return ExitCode::SUCCESS;
    }
    let argument =
        |index, default| std::env::args().nth(index).map_or(default, |word| word.parse::<u64>().expect("a number"));
    let (first, count) = (argument(1, 0), argument(2, 10_000));
    let nights = simulation::run(&std::env::current_exe().unwrap(), first..first + count);
    if let [night] = nights.as_slice() {
        println!("{}", night.story.join("\n"));
    }
    let summary = Summary::of(&nights);
    println!("{summary}");
    if summary.violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
