//! Has each notice delivered by a short-lived process of its own, so that no hook or server can hold up a run or end it.

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use takeover::notify::{Notice, Targets};

use crate::machine::{self, HOST};
use crate::render::terminal;

/// A CI job ends every process when its last command exits, so the last notice gets a head start.
const LINGER: Duration = Duration::from_secs(2);

static COURIERS: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// Returns at once.
pub fn send(notice: Notice) {
    if Targets::read(&HOST).is_ok_and(|targets| targets.count() == (0, 0)) {
        return;
    }
    let folder = HOST.state_folder().to_owned();
    let dispatch = || {
        std::fs::create_dir_all(&folder)?;
        let mut command = machine::in_background(&["notify", "--deliver"], &folder, &folder.join("notifications.log"))?;
        let mut courier = command.stdin(Stdio::piped()).spawn()?;
        // A notice is far smaller than a pipe's buffer.
        courier.stdin.take().map(|mut input| write!(input, "{}", serde_json::json!(notice)));
        Ok::<_, std::io::Error>(courier)
    };
    match dispatch() {
        Ok(courier) => _ = under_way(Some(courier)),
        Err(error) => terminal::aside(&format!("A notification could not be sent: {error}")),
    }
}

/// Gives notices that are under way a moment to arrive. They carry on after this process has gone.
pub fn linger() {
    let began = Instant::now();
    while under_way(None) && began.elapsed() < LINGER {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn under_way(another: Option<Child>) -> bool {
    let mut couriers = COURIERS.lock();
    couriers.extend(another);
    couriers.retain_mut(|courier| matches!(courier.try_wait(), Ok(None)));
    !couriers.is_empty()
}
