//! Tells the owner what they would want to hear of at once. Each notice is delivered by a short-lived process of its
//! own, so no hook or server can hold up a run or end it.

mod config;
mod delivery;
mod notice;

use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use config::Targets;
pub use delivery::deliver;
pub use notice::{Notice, Notifier};

use crate::{machine, render::terminal};

/// A CI job ends every process when its last command exits, so the last notice gets a head start.
const LINGER: Duration = Duration::from_secs(2);

static COURIERS: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// Returns at once.
pub fn send(notice: &Notice) {
    if Targets::read().is_ok_and(|targets| targets.is_empty()) {
        return;
    }
    let folder = machine::host().state_folder().to_owned();
    let dispatch = || {
        std::fs::create_dir_all(&folder)?;
        let mut command = machine::in_background(&["notify", "--deliver"], &folder, &folder.join("notifications.log"))?;
        let mut courier = command.stdin(Stdio::piped()).spawn()?;
        // A notice is far smaller than a pipe's buffer.
        courier.stdin.take().map(|mut input| write!(input, "{}", notice.json()));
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
    let mut couriers = COURIERS.lock().unwrap_or_else(PoisonError::into_inner);
    couriers.extend(another);
    couriers.retain_mut(|courier| matches!(courier.try_wait(), Ok(None)));
    !couriers.is_empty()
}
