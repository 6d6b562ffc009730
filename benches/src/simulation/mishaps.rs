//! What befalls a run between one record and whatever its supervisor does next.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use takeover_core::fleet::Fleet;
use takeover_core::loops::Loops;
use takeover_core::{Control, Ending, Event, Observer, Record, State};
use tokio::task::coop::consume_budget;

use super::ledger::Fault;
use super::machine::Disk;
use super::stage::{Kind, Stage};

pub(super) const LOOP: &str = "chore";
/// No night needs as many. One that has them is going round in a circle.
const MOST_RECORDS: usize = 3000;

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Kill,
    Stop,
    Pause,
    Steer,
    Answer,
    ClockJumps(i64),
    DiskFills(Disk, u64),
    GitClean,
    JournalIsCut(u64),
    Ledger(Fault, u32),
}

impl Mishap {
    fn draw(stage: &Stage, chance: &mut Rng) -> Self {
        let slow = Fault::Slow(Duration::from_millis(chance.u64(1..3000)));
        let fault = chance.choice([slow, Fault::Broken, Fault::Unreachable, Fault::LosesReplies]).unwrap();
        let of_the_ledger = match stage.line {
            Some(_) => Self::Ledger(fault, chance.choice([1, 3, 8, 30]).unwrap()),
            None => Self::JournalIsCut(chance.u64(1..3000)),
        };
        let fills =
            Self::DiskFills(chance.choice([Disk::Repository, Disk::Repository, Disk::State]).unwrap(), chance.u64(..4));
        let owners = [Self::Stop, Self::Pause, Self::Steer, Self::Answer, Self::GitClean];
        let others =
            [Self::Kill, Self::Kill, Self::ClockJumps(chance.i64(-60..3600)), fills, of_the_ledger, of_the_ledger];
        chance.choice([&owners[..], &others].concat()).unwrap()
    }
}

/// Follows one run, or one member of a fleet.
pub(super) struct Fate(pub(super) Arc<Stage>, pub(super) String);

impl Observer for Fate {
    fn recorded(&self, record: &Record, state: &State) {
        let Self(stage, member) = self;
        // These come by the supervisor's watch, and not by its steps.
        if matches!(record.event, Event::Nearing { .. } | Event::Requested { .. }) {
            return;
        }
        let event: String = format!("{:?}", record.event).chars().take_while(char::is_ascii_alphabetic).collect();
        stage.tell(format!("{member}: {event} in cycle {}, at {}", state.cycles, state.spend));
        if let Event::Ended(Ending::Failed { problem, .. }) = &record.event {
            let is_explained = stage.facts().is_disk_full
                || ["as the seed says", "the ledger is", "the reply was lost", "had only begun"]
                    .iter()
                    .any(|it| problem.contains(it));
            stage.require(is_explained, || format!("it failed for no cause of the seed's: {problem}"));
        }
        stage.facts().records += 1;
        if stage.facts().records == MOST_RECORDS {
            stage.require(false, || "it goes on recording without end".into());
            stage.killed.notify_one();
        }
        let mut chance = stage.chance(&format!("{member} fate"));
        if chance.u8(..9) == 0 {
            let mishap = Mishap::draw(stage, &mut chance);
            stage.tell(format!("{mishap:?}"));
            stage.trouble(&mishap);
            self.befall(mishap, state, chance.bool());
        }
    }
}

impl Fate {
    fn befall(&self, mishap: Mishap, state: &State, excuses: bool) {
        let (stage, repository) = (&self.0, &self.0.repository);
        let run = repository.runs().named(&state.run).unwrap();
        let (control, loops) = (run.control(), Loops::of(repository.host().clone()));
        // The owner's commands may be refused, or fail on a full disk. A stop has to work all the same.
        match (mishap, stage.kind) {
            (Mishap::Kill, _) => kill(stage),
            (Mishap::Stop, kind) => {
                match kind {
                    Kind::Loop => drop(loops.stop(LOOP)),
                    Kind::Fleet => drop(at_once(Fleet::find(repository, None).unwrap().stop(Duration::ZERO))),
                    _ => drop(at_once(control.stop(Duration::ZERO))),
                }
                stage.facts().stopped_at.get_or_insert_with(tokio::time::Instant::now);
            }
            (Mishap::Pause, Kind::Loop) => drop(loops.pause(LOOP)),
            (Mishap::Pause, Kind::Fleet) => drop(Fleet::find(repository, None).unwrap().pause()),
            (Mishap::Pause, _) => drop(at_once(control.pause())),
            (Mishap::Steer, _) => drop(at_once(control.steer("Also this."))),
            (Mishap::Answer, _) => at_once(answer(&control, state, excuses)),
            (Mishap::ClockJumps(seconds), _) => stage.facts().skew += seconds,
            (Mishap::DiskFills(disk, spare), _) => {
                stage.facts().is_disk_full = true;
                stage.machine.fill(disk, spare);
            }
            (Mishap::GitClean, _) => drop(stage.machine.sh("git -C Repository/project clean -ffdxq")),
            (Mishap::JournalIsCut(bytes), _) => {
                stage.machine.sh(&format!("truncate -s -{bytes} '{}/journal.jsonl'", run.folder().display()));
            }
            (Mishap::Ledger(fault, calls), _) => stage.line.iter().for_each(|line| line.set(Some((fault, calls)))),
        }
    }
}

/// Drops the supervisor at its next wait. Tokio's budget is used up, or a wait for a quick thread might not be one.
fn kill(stage: &Stage) {
    stage.killed.notify_one();
    while pin!(consume_budget()).poll(&mut Context::from_waker(Waker::noop())).is_ready() {}
}

/// Answers every open question.
pub(super) async fn answer(control: &Control, state: &State, excuses: bool) {
    for parked in state.open_questions() {
        match parked.finding.is_some() && excuses {
            true => control.excuse(parked.number, "It may stay.").await.ok(),
            false => control.answer(parked.number, "Try again.").await.ok(),
        };
    }
}

/// Gives a command from another thread while the supervisor's waits, so that it always lands at the same point.
fn at_once<T: Send>(command: impl Future<Output = T> + Send) -> T {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(command)).join().unwrap())
}
