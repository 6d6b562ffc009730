//! Kills the supervisor at seeded random moments. The arguments are how often (200) and the seed (1).

fn main() {
    let argument =
        |index, default| std::env::args().nth(index).map_or(default, |word| word.parse::<u64>().expect("a number"));
    std::sync::LazyLock::force(&takeover_benches::subject::TAKEOVER);
    println!("{:#?}", takeover_benches::crash::kills::kill(argument(1, 200) as usize, argument(2, 1)));
}
