//! Prints the table in docs/performance.md. Arguments choose groups of figures by name. It exits 1 if one is missed.

use std::process::ExitCode;
use std::sync::LazyLock;

use takeover_benches::{performance, subject};

fn main() -> ExitCode {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let names = performance::ALL.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the groups are {names:?}");
    LazyLock::force(&subject::TAKEOVER);
    println!("| Work | At most | Measured |\n|---|---|---|");
    let groups = performance::ALL.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name));
    let figures = groups.flat_map(|(_, measure)| measure()).inspect(|figure| println!("{figure}"));
    if figures.filter(|figure| !figure.holds()).count() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
