//! The pages of `takeover serve`, in a real browser.

use takeover_testkit::{Browser, CALC, Running, World};

use super::{Figure, long_runs, median_of, seconds};
use crate::subject::{DONE, command, employ, takeover};

/// It has a value once the browser has painted what it has.
const PAINTED: &str = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))";

fn diff(files: usize) -> World {
    let (world, lines) = (World::new(CALC), 20_000 / files);
    let line = "value_& = compute(&, 'some words', limit=100) or None  # and a remark on it";
    employ(
        &world,
        &format!("for n in $(seq {files}); do seq {lines} | sed \"s/.*/{line}/\" > part$n.sh; done; {DONE}"),
        "true",
    );
    takeover(&world, "run Work. --max-cycles 1 --yes").expect(0);
    world
}

/// The milliseconds from asking for the page of the world's one run until a comment can be typed, and those of `then`.
fn times(world: &World, then: impl Fn(&Browser)) -> [f64; 2] {
    let (server, browser) = (Running::start(&mut command(world, "serve --json --port 0")), world.browser());
    browser.open(&server.address());
    let page = browser.eval("document.querySelector('.entry a').href");
    let open = || {
        browser.open(page.as_str().unwrap());
        browser.click(".row button");
        assert_eq!(browser.eval(&format!("{PAINTED}.then(() => document.activeElement.tagName)")), "TEXTAREA");
    };
    let first = median_of(|| {
        browser.open("about:blank");
        seconds(open)
    });
    let more = median_of(|| {
        open();
        seconds(|| then(&browser))
    });
    [first, more].map(|time| 1000.0 * time)
}

fn fetch_more(browser: &Browser) {
    browser.eval(&format!(
        "new Promise(done => {{ const button = document.querySelector('.more-lines'); button.scrollIntoView(); button.click(); \
         setInterval(() => button.isConnected || done(), 5) }}).then(() => {PAINTED})"
    ));
}

pub fn measure() -> Vec<Figure> {
    let figure = |work, [first, more]: [f64; 2]| Figure {
        detail: format!(" ({more:.0} ms for the next part)"),
        ..Figure::new(work, first, 1000.0, " ms")
    };
    vec![
        figure("The page of a run of 1,000 cycles, until it can be used", times(&long_runs::run(1000), fetch_more)),
        figure("That of a diff of 20,000 lines in one file", times(&diff(1), fetch_more)),
        figure("That of one in 400 files", times(&diff(400), fetch_more)),
    ]
}
