//! Fires a user's loops when they are due, and sees to whatever else of theirs has nobody to wait for it.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use tokio::task::{Id, JoinSet};

use super::{Cadence, Loop, LoopState, Loops, firing};
use crate::base::{OrLog, Result, Stopper, Timestamp, files, off_thread};
use crate::drivers::queue::Queue;
use crate::engine::{Bookmark, Builder};
use crate::model::Ceilings;
use crate::store::FollowedRun;
use crate::system::Host;

/// Due times are compared with the wall clock this often, so a machine that slept is noticed at once.
const TICK: Duration = Duration::from_millis(500);
/// A machine that wakes with every loop due must not start an agent for each at the same moment.
const MOST_FIRES_AT_ONCE: usize = 8;

type Assemble = dyn Fn(&Loop) -> Result<Builder> + Send + Sync;
type RunErrand = dyn Fn(Errand) -> BoxFuture<'static, ()> + Send + Sync;

/// Something other than a loop that the scheduler sees to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Errand {
    /// Following this run's pull request, if its own process dies.
    Follow(FollowedRun),
    /// Working the queue.
    Queue,
}

impl Errand {
    /// All that there are on this host.
    pub fn all(host: &Host) -> Vec<Self> {
        let queue = Queue::of(host.clone()).detached_shift().map(|_| Self::Queue);
        FollowedRun::all(host).into_iter().map(Self::Follow).chain(queue).collect()
    }
}

/// The one scheduler of a user's [`Loops`]. Dropping it ends every process that it started, and loses nothing.
pub struct Scheduler {
    loops: Loops,
    assemble: Arc<Assemble>,
    on_end: Box<dyn Fn(&Loop) + Send + Sync>,
    watched: BTreeMap<String, Watched>,
    tasks: JoinSet<()>,
    /// The loop that each task is for, and its fire, unless it only looks for a trigger.
    in_hand: HashMap<Id, (String, Option<LiveFire>)>,
    run_errand: Option<Box<RunErrand>>,
    /// Those that were given to that, with the task of each until it ends.
    errands: HashMap<Errand, Option<Id>>,
    runners: JoinSet<()>,
    stop: Stopper,
    claim: File,
}

struct LiveFire {
    stop: Stopper,
    /// Those that it began under.
    ceilings: Option<Ceilings>,
}

struct Watched {
    it: Loop,
    /// When its file was written, if that is long enough ago for another write to show.
    written: Option<SystemTime>,
    probed: Option<Timestamp>,
    /// Each fire leaves it for the next.
    bookmark: Arc<tokio::sync::Mutex<Option<Bookmark>>>,
}

impl Scheduler {
    /// Becomes the scheduler, unless another process is. `assemble` gives the worker and verifiers for each fire.
    pub async fn claim(
        loops: Loops,
        assemble: impl Fn(&Loop) -> Result<Builder> + Send + Sync + 'static,
    ) -> Result<Option<Self>> {
        let Some(claim) = files::claim(&loops.path("", "scheduler")).await? else { return Ok(None) };
        files::replace(&loops.path("", "scheduler.pid"), std::process::id().to_string())?;
        let (watched, tasks, in_hand, run_errand, errands, runners, stop) = Default::default();
        Ok(Some(Self {
            loops,
            assemble: Arc::new(assemble),
            on_end: Box::new(|_| {}),
            watched,
            tasks,
            in_hand,
            run_errand,
            errands,
            runners,
            stop,
            claim,
        }))
    }

    /// A way to end it from another task. Fires in progress are cut short, and the next scheduler takes them up.
    pub fn stopper(&self) -> Stopper {
        self.stop.clone()
    }

    /// Calls `observer` with each loop that is halted or stopped while this scheduler watches it. It must not block.
    #[must_use]
    pub fn on_end(self, observer: impl Fn(&Loop) + Send + Sync + 'static) -> Self {
        Self { on_end: Box::new(observer), ..self }
    }

    /// Has it await `run` once for each [`Errand`]. When the scheduler ends, that is dropped.
    #[must_use]
    pub fn on_errand(self, run: impl Fn(Errand) -> BoxFuture<'static, ()> + Send + Sync + 'static) -> Self {
        Self { run_errand: Some(Box::new(run)), ..self }
    }

    /// Ticks until no loop is active and there is no errand, or it is stopped.
    pub async fn run(mut self) -> Result<()> {
        while !self.stop.is_stopped() {
            let has_more;
            (has_more, self) = off_thread(move || (self.tick().map(|is_busy| is_busy || self.stays_on()), self)).await;
            if !has_more? {
                break;
            }
            tokio::time::timeout(TICK, self.stop.stopped()).await.ok();
        }
        self.runners.shutdown().await;
        self.settle().await;
        Ok(())
    }

    /// A command that found the lock held started no scheduler, so its loop is looked for once the lock is free.
    fn stays_on(&self) -> bool {
        self.claim.unlock().is_ok()
            && (self.loops.all().iter().any(Loop::needs_a_scheduler)
                || (self.run_errand.is_some()
                    && Errand::all(&self.loops.host).iter().any(|it| !self.errands.contains_key(it))))
            && self.claim.try_lock().is_ok()
    }

    /// Starts whatever is due, without waiting for it. Returns whether there is anything left to do, now or later.
    /// It may wait for the disk, or for another process's command.
    pub fn tick(&mut self) -> Result<bool> {
        while let Some(finished) = self.tasks.try_join_next_with_id() {
            self.in_hand.remove(&finished.map_or_else(|panic| panic.id(), |(id, ())| id));
        }
        let is_over = |watched: &Watched| watched.it.state.reason().is_some();
        let live: Vec<_> = self.watched.iter().filter(|(_, it)| !is_over(it)).map(|(name, _)| name.clone()).collect();
        self.read_changes();
        let now = self.loops.clock.now();
        let mut names: Vec<_> =
            self.watched.iter().map(|(name, watched)| (watched.it.next_fire, name.clone())).collect();
        names.sort();
        names.iter().try_for_each(|(_, name)| self.attend(name, now))?;
        let ended = live.iter().filter_map(|name| self.watched.get(name)).filter(|it| is_over(it));
        ended.for_each(|watched| (self.on_end)(&watched.it));
        self.attend_errands();
        let is_busy = !self.in_hand.is_empty() || !self.runners.is_empty();
        Ok(is_busy || self.watched.values().any(|watched| watched.it.needs_a_scheduler()))
    }

    fn attend_errands(&mut self) {
        let Some(run) = &self.run_errand else { return };
        while let Some(finished) = self.runners.try_join_next_with_id() {
            let id = finished.map_or_else(|panic| panic.id(), |(id, ())| id);
            self.errands.values_mut().for_each(|task| _ = task.take_if(|it| *it == id));
        }
        // A shift always records its end, so one that is open again is another.
        let due = Errand::all(&self.loops.host);
        self.errands.retain(|errand, task| task.is_some() || (*errand != Errand::Queue && due.contains(errand)));
        for errand in due {
            self.errands.entry(errand.clone()).or_insert_with(|| Some(self.runners.spawn(run(errand)).id()));
        }
    }

    /// Waits for the fires and probes in progress.
    pub async fn settle(&mut self) {
        while self.tasks.join_next().await.is_some() {}
        self.in_hand.clear();
    }

    fn read_changes(&mut self) {
        let mut earlier = std::mem::take(&mut self.watched);
        for name in self.loops.names() {
            let written = self.loops.path(&name, "json").metadata().and_then(|file| file.modified()).ok();
            let written = written.filter(|at| at.elapsed().is_ok_and(|age| age > Duration::from_secs(2)));
            let watched = match earlier.remove(&name) {
                Some(watched)
                    if written.is_some() && watched.written == written && !self.loops.has_unsaved_word(&name) =>
                {
                    Some(watched)
                }
                known => self.loops.get(&name).ok().map(|it| {
                    let known = known.filter(|known| known.it.folder == it.folder);
                    let (probed, bookmark) = known.map(|it| (it.probed, it.bookmark)).unwrap_or_default();
                    Watched { it, written, probed, bookmark }
                }),
            };
            self.watched.extend(watched.map(|watched| (name, watched)));
        }
    }

    fn attend(&mut self, name: &str, now: Timestamp) -> Result<()> {
        let Some(Watched { it, probed, .. }) = self.watched.get_mut(name) else { return Ok(()) };
        let tasks = || self.in_hand.values().filter(|(of, _)| of == name);
        let (fire, is_probing) = (tasks().find_map(|(_, fire)| fire.as_ref()), tasks().any(|(_, fire)| fire.is_none()));
        if let (None, Some(why)) = (fire, reason_to_stop(it, now)) {
            *it = self.loops.note(name, |it, _| it.enter(LoopState::Stopped(why), now))?;
        }
        // One that is cut short for new ceilings is taken up again under those.
        if let Some(fire) =
            fire.filter(|fire| matches!(it.state, LoopState::Stopped(_)) || fire.ceilings != it.ceilings())
        {
            fire.stop.stop();
        }
        // A clock that was set back must not hold up the next look.
        let is_time_to_look = |poll| probed.is_none_or(|at| now < at || now.since(at) >= poll);
        let wants_probe = matches!(it.cadence, Cadence::On { poll, .. } if is_time_to_look(poll));
        let has_room = self.in_hand.values().filter(|(_, fire)| fire.is_some()).count() < MOST_FIRES_AT_ONCE;
        let wants_fire = fire.is_none() && has_room && it.is_due(now);
        if wants_probe && !is_probing && it.state == LoopState::Active {
            *probed = Some(now);
            let task = self.tasks.spawn(probe(self.loops.clone(), it.clone(), self.stop.clone()));
            self.in_hand.insert(task.id(), (name.into(), None));
        }
        if wants_fire { self.fire(name) } else { Ok(()) }
    }

    fn fire(&mut self, name: &str) -> Result<()> {
        let mut has_begun = false;
        let it = self.loops.note(name, |it, moment| has_begun = it.begin(moment.now))?;
        if has_begun {
            let (loops, assemble, stop) = (self.loops.clone(), self.assemble.clone(), self.stop.child());
            let in_hand = (name.into(), Some(LiveFire { stop: stop.clone(), ceilings: it.ceilings() }));
            let bookmark = self.watched.get(name).map(|it| it.bookmark.clone()).unwrap_or_default();
            let task = self.tasks.spawn(async move {
                let mut bookmark = bookmark.lock().await;
                let attempt = async { firing::attempt(&loops, &it, assemble(&it)?, stop, &mut bookmark).await }.await;
                // If this cannot be written, the fire stays live, and is taken up again from its journal.
                let finish = move || loops.note(&it.name, |it, moment| it.finish(&attempt, moment));
                off_thread(finish).await.or_log("concluding a fire");
            });
            self.in_hand.insert(task.id(), in_hand);
        }
        Ok(())
    }
}

/// The stop conditions that need no fire.
fn reason_to_stop(it: &Loop, now: Timestamp) -> Option<String> {
    let late = it.past_deadline(now).map(|brake| brake.to_string());
    let is_signalled = || it.stop_file_present().map(|file| format!("{} exists", file.display()));
    (it.state == LoopState::Active).then(|| late.or_else(is_signalled)).flatten()
}

async fn probe(loops: Loops, it: Loop, stop: Stopper) {
    if let Ok(Some(reading)) = stop.within(Duration::ZERO, async { Ok(loops.probe(&it).await) }).await {
        let observe = move || {
            loops.note(&it.name, |now, moment| {
                if now.cadence == it.cadence {
                    now.observe(reading, moment.now)
                }
            })
        };
        // If this fails, the next look finds the same.
        off_thread(observe).await.or_log("noting a trigger");
    }
}
