//! Standing loops, on a clock that moves only when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;
use takeover_core::loops::{Cadence, HistoryKind, Lint, Loop, LoopState, Loops, Reading, Scheduler};
use takeover_core::{
    Ceilings, Engine, Failure, Host, LoopKind, Repository, Role, ScriptStep, ScriptedWorker, Timestamp, Usd,
};
use takeover_gates::Gates;
use takeover_testkit::{CALC, FIX, GATE, World};

use crate::{cents, running};

const MINUTE: u64 = 60;
/// A Monday, at noon in UTC.
const NOON: i64 = 1_798_459_200;

/// One loop, named `watch`, and its scheduler.
struct Watch {
    world: World,
    worker: ScriptedWorker,
    loops: Loops,
    scheduler: Option<Scheduler>,
    is_gated: bool,
    elapsed: Arc<AtomicU64>,
}

impl Watch {
    fn new(moves: impl IntoIterator<Item = ScriptStep>) -> Self {
        let (world, elapsed) = (World::new(CALC), Arc::new(AtomicU64::new(0)));
        let read = elapsed.clone();
        let loops = Loops::of(Host::with_env(&world.env)).clock(move || at(read.load(Ordering::Relaxed)));
        Self { world, worker: ScriptedWorker::new(moves), loops, scheduler: None, is_gated: false, elapsed }
    }

    fn gated(self) -> Self {
        Self { is_gated: true, ..self }
    }

    async fn add(mut self, cadence: Cadence, change: impl FnOnce(&mut Loop)) -> Self {
        let repository = Repository::discover(&self.world.repo, &Host::with_env(&self.world.env)).await.unwrap();
        let mut it = Loop::new("watch", "Keep an eye on it.", cadence, &repository).await.unwrap();
        it.settings = Some(Ceilings::new(Usd::dollars(10), 50).into());
        change(&mut it);
        self.loops.add(it).unwrap();
        self.restart().await;
        self
    }

    async fn restart(&mut self) {
        self.scheduler = None;
        let (worker, is_gated) = (self.worker.clone(), self.is_gated);
        let assemble = move |it: &Loop| {
            let builder = Engine::builder(&it.folder, worker.clone());
            Ok(if is_gated { builder.verifier(Gates::new([GATE])) } else { builder })
        };
        self.scheduler = Some(Scheduler::claim(self.loops.clone(), assemble).await.unwrap().unwrap());
    }

    fn tick(&mut self, seconds: u64) -> bool {
        self.elapsed.fetch_add(seconds, Ordering::Relaxed);
        self.scheduler.as_mut().unwrap().tick().unwrap()
    }

    /// Lets time pass, then whatever is due run to its end. The second tick fires what a probe has found.
    async fn after(&mut self, seconds: u64) -> Loop {
        for seconds in [seconds, 0] {
            self.tick(seconds);
            self.scheduler.as_mut().unwrap().settle().await;
        }
        self.loops.get("watch").unwrap()
    }

    fn edit(&self, change: impl FnOnce(&mut Loop)) {
        let change = |it: &mut Loop| {
            change(it);
            Ok(())
        };
        self.loops.edit("watch", change).unwrap();
    }

    fn orders(&self) -> Vec<String> {
        self.worker.orders(Role::Worker).into_iter().map(|order| order.prompt).collect()
    }

    fn history(&self) -> Vec<HistoryKind> {
        self.loops.history("watch").unwrap().into_iter().map(|entry| entry.change).collect()
    }

    fn lints(&self) -> Vec<Lint> {
        self.loops.health().into_iter().map(|ailment| ailment.lint).collect()
    }
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_unix(NOON).unwrap() + Duration::from_secs(seconds)
}

fn every(minutes: u64) -> Cadence {
    Cadence::every(Duration::from_secs(minutes * MINUTE))
}

fn on(trigger: &str) -> Cadence {
    Cadence::on(trigger.parse().unwrap())
}

fn quiet() -> ScriptStep {
    ScriptStep::default().going_on("Nothing to report.").costing(cents(1))
}

fn news(news: &str) -> ScriptStep {
    ScriptStep::default().reply(json!({ "status": "continue", "summary": "Looked.", "news": news }))
}

fn stopped(why: &str) -> LoopState {
    LoopState::Stopped(why.into())
}

#[tokio::test]
async fn an_interval_fires_when_due_and_fires_missed_in_sleep_merge_into_one() {
    let mut watch = Watch::new([quiet()]).add(every(5), |_| {}).await;
    assert_eq!(watch.after(0).await.fires, 1);
    assert_eq!(watch.after(5 * MINUTE - 1).await.fires, 1);
    assert_eq!(watch.after(1).await.fires, 2);

    let it = watch.after(8 * 60 * MINUTE).await;
    assert_eq!((it.fires, it.spend.usd), (3, cents(3)));
    assert!(it.next_fire > Some(at(8 * 60 * MINUTE + 5 * MINUTE)));
    assert_eq!(watch.history(), [HistoryKind::Added], "an idle fire leaves no line");
    assert!(!watch.world.read(".takeover/runs/loop-watch/worklog.md").contains("Cycle"));
}

#[tokio::test]
async fn fires_that_fall_during_work_merge_into_one() {
    let slow = ScriptStep::run("sleep 1.5").going_on("Slow.");
    let mut watch = Watch::new([slow, quiet()]).add(every(1), |_| {}).await;
    watch.tick(0);
    running(&watch.world, "sleep 1.5").await;
    (0..5).for_each(|_| assert!(watch.tick(MINUTE)));
    assert_eq!(watch.orders().len(), 1);

    watch.after(0).await;
    assert_eq!(watch.after(0).await.fires, 2);
}

#[tokio::test]
async fn it_backs_off_while_idle_and_snaps_back_on_work() {
    let cadence = Cadence::Every {
        interval: Duration::from_secs(MINUTE),
        backoff: Some(Duration::from_secs(4 * MINUTE)),
        windows: Vec::new(),
    };
    let mut watch = Watch::new([quiet(), quiet(), quiet(), news("It broke.")]).add(cadence, |_| {}).await;
    let (mut now, mut waits) = (0, vec![0]);
    for _ in 0..4 {
        let wait = waits[waits.len() - 1];
        now += wait;
        waits.push(watch.after(wait).await.next_fire.unwrap().since(at(now)).as_secs());
    }
    assert_eq!(waits, [0, 2 * MINUTE, 4 * MINUTE, 4 * MINUTE, MINUTE]);
}

#[tokio::test]
async fn a_self_paced_worker_is_held_to_the_owners_bounds() {
    let ask =
        |seconds: u64| ScriptStep::default().reply(json!({ "status": "continue", "next_delay_seconds": seconds }));
    let cadence = Cadence::SelfPaced { least: Duration::from_secs(60), most: Duration::from_secs(600) };
    let mut watch = Watch::new([ask(1), ask(90), ask(u64::MAX)]).add(cadence, |_| {}).await;
    assert_eq!(watch.after(0).await.next_fire, Some(at(60)));
    assert_eq!(watch.after(60).await.next_fire, Some(at(150)));
    assert_eq!(watch.after(90).await.next_fire, Some(at(750)));
}

#[tokio::test]
async fn the_task_list_and_an_edited_prompt_reach_the_next_fire() {
    let first = ScriptStep::default().reply(json!({ "status": "continue", "tasks": ["Chase the flaky test"] }));
    let mut watch = Watch::new([first, quiet()]).add(every(1), |_| {}).await;
    watch.after(0).await;
    watch.edit(|it| it.prompt = "Watch the queue.".into());
    watch.after(MINUTE).await;
    watch.after(MINUTE).await;

    let orders = watch.orders();
    assert!(orders[1].contains("Chase the flaky test"), "{}", orders[1]);
    assert!(orders[1].contains("Watch the queue."), "{}", orders[1]);
    assert!(!orders[1].contains("Keep an eye on it."));
    assert!(orders[2].contains("Chase the flaky test"), "a reply with no list keeps the old one");
}

#[tokio::test]
async fn a_paused_or_stopped_loop_never_fires() {
    let mut watch = Watch::new([quiet()]).add(every(1), |_| {}).await;
    watch.tick(0);
    watch.loops.pause("watch").unwrap();
    assert_eq!(watch.after(60 * MINUTE).await.fires, 0, "a fire that was only just taken in hand is held too");
    assert!(!watch.tick(0));

    watch.loops.resume("watch", |_| Ok(())).await.unwrap();
    assert_eq!(watch.after(0).await.fires, 1);
    watch.loops.stop("watch").unwrap();
    assert_eq!(watch.after(60 * MINUTE).await.fires, 1);
    assert!(watch.loops.resume("watch", |_| Ok(())).await.is_err());
    assert_eq!(watch.orders().len(), 1);
}

#[tokio::test]
async fn stopping_ends_the_fire_in_progress_and_keeps_its_work() {
    let slow = ScriptStep::run("echo kept > notes.txt; sleep 600").costing(cents(7));
    let mut watch = Watch::new([slow]).add(every(1), |_| {}).await;
    watch.tick(0);
    running(&watch.world, "sleep 600").await;
    watch.loops.stop("watch").unwrap();

    let it = watch.after(0).await;
    assert_eq!((it.spend.usd, it.has_unverified_work), (cents(7), true));
    assert_eq!(watch.world.show("takeover/loop-watch", "notes.txt"), "kept\n");
    assert_eq!(watch.world.processes(), [""; 0]);
}

#[tokio::test]
async fn each_stop_condition_ends_it() {
    let blocked = ScriptStep::default().reply(json!({ "status": "blocked", "summary": "No access." }));
    let edit = ScriptStep::run("date +%N >> log.txt").going_on("Logged.");
    type Condition = fn(&mut Loop);
    let cases: [(_, Condition, _, _); 6] = [
        (vec![quiet()], |it| it.stops.count = Some(2), 2, "count of 2"),
        (vec![quiet(), ScriptStep::default().done("Empty.")], |it| it.stops.when_done = true, 2, "no work is left"),
        (vec![blocked.clone(), quiet(), blocked], |it| it.stops.failures = Some(2), 4, "failures in a row"),
        (vec![quiet(), edit.clone(), quiet()], |it| it.stops.unchanged = Some(2), 4, "no change"),
        (vec![quiet(), edit], |it| it.stops.command = Some("test -f log.txt".into()), 2, "success command"),
        (vec![quiet()], |it| it.settings.as_mut().unwrap().ceilings.until = Some(at(150)), 2, "deadline"),
    ];
    for (moves, condition, fires, why) in cases {
        let mut watch = Watch::new(moves).add(every(1), condition).await;
        for _ in 0..6 {
            watch.after(MINUTE).await;
        }
        let it = watch.after(0).await;
        assert!(matches!(&it.state, LoopState::Stopped(said) if said.contains(why)), "{why}: {:?}", it.state);
        assert_eq!(it.fires, fires, "{why}");
    }
}

#[tokio::test]
async fn a_signal_file_ends_it_between_fires() {
    let mut watch = Watch::new([quiet()]).add(every(5), |it| it.stops.file = Some("enough".into())).await;
    watch.after(0).await;
    watch.world.write("enough", "");
    assert_eq!(watch.after(1).await.state, stopped("enough exists"));
}

#[tokio::test]
async fn a_signal_file_ends_a_fire_that_waits_out_a_limit() {
    let limit = ScriptStep::default().fail(Failure::UsageLimit { resets_at: Some(at(60 * MINUTE)) });
    let mut watch = Watch::new([limit, quiet()]).add(every(5), |it| it.stops.file = Some("enough".into())).await;
    watch.tick(0);
    let journal = watch.world.repo.join(".takeover/runs/loop-watch/journal.jsonl");
    while !std::fs::read_to_string(&journal).is_ok_and(|it| it.contains("\"waiting\"")) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    watch.world.write("enough", "");
    let it = watch.after(61 * MINUTE).await;
    assert_eq!((it.state, it.fires), (stopped("enough exists"), 0));
}

#[tokio::test]
async fn a_success_command_whose_program_is_missing_halts_it_before_any_fire() {
    for (command, fires) in [("pytset -q", 0), ("./to-be-written.sh", 1)] {
        let mut watch = Watch::new([quiet()]).add(every(5), |it| it.stops.command = Some(command.into())).await;
        let it = watch.after(0).await;
        assert_eq!((it.fires, it.state.reason().is_some_and(|why| why.contains("cannot start"))), (fires, fires == 0));
    }
}

#[tokio::test]
async fn a_loop_that_was_paused_past_its_deadline_is_not_resumed_only_to_stop() {
    let until = |seconds| move |it: &mut Loop| it.settings.as_mut().unwrap().ceilings.until = Some(at(seconds));
    let mut watch = Watch::new([quiet()]).add(every(1), until(90)).await;
    watch.loops.pause("watch").unwrap();
    watch.after(2 * MINUTE).await;
    assert!(watch.loops.resume("watch", |_| Ok(())).await.unwrap_err().to_string().contains("deadline"));
    watch.loops.edit("watch", |it| Ok(it).map(until(900))).unwrap();
    watch.loops.resume("watch", |_| Ok(())).await.unwrap();
    assert_eq!(watch.after(0).await.fires, 1);
}

#[tokio::test]
async fn a_ceiling_halts_it_until_that_is_raised() {
    let ceilings = |usd| Some(Ceilings::new(cents(usd), 50).into());
    let mut watch = Watch::new([quiet().costing(cents(30))]).add(every(1), |it| it.settings = ceilings(50)).await;
    for _ in 0..4 {
        watch.after(MINUTE).await;
    }
    assert_eq!(watch.after(0).await.state, LoopState::Halted("the ceiling of $0.50 is reached".into()));
    assert_eq!(watch.orders().len(), 2);

    let refusal = watch.loops.resume("watch", |_| Ok(())).await.unwrap_err();
    assert_eq!(refusal.remedy(), Some("Raise it: takeover loop resume watch --max-usd 2"));
    watch.edit(|it| it.settings = ceilings(500));
    watch.loops.resume("watch", |_| Ok(())).await.unwrap();
    assert_eq!(watch.after(MINUTE).await.spend.usd, cents(90));
}

#[tokio::test]
async fn a_task_ends_only_when_it_is_verified() {
    let moves = [
        ScriptStep::run("echo >> calc.py").done("Done."),
        ScriptStep::run(format!("sed -i '$d' calc.py; {FIX}")).done("Done."),
    ];
    let mut watch = Watch::new(moves).gated().add(every(1), |it| it.loop_kind = LoopKind::Task).await;
    let it = watch.after(0).await;
    assert_eq!((it.state, it.verified_commit), (LoopState::Active, None));

    let it = watch.after(MINUTE).await;
    assert_eq!(it.state, stopped("its task is verified"));
    assert!(watch.world.show(it.verified_commit.unwrap(), "calc.py").contains("n * n"));
    assert!(watch.orders()[1].contains("test_square"));
}

#[tokio::test]
async fn work_without_a_gate_is_never_called_verified() {
    let mut watch = Watch::new([ScriptStep::run(FIX).done("Fixed.")]).add(every(1), |_| {}).await;
    let it = watch.after(0).await;
    assert_eq!((it.verified_commit, it.has_unverified_work), (None, true));
    assert!(it.recent[1].detail.contains("unverified"), "{:?}", it.recent);
}

#[tokio::test]
async fn its_branch_follows_the_owners_and_a_conflict_goes_to_the_worker() {
    let moves = [
        ScriptStep::run(format!("{FIX}; echo loop > notes.txt")).done("Fixed."),
        ScriptStep::run("cp new.txt seen.txt").done("Seen."),
        ScriptStep::default().done("Nothing to do."),
        ScriptStep::run("echo both > notes.txt").done("Reconciled."),
    ];
    let mut watch = Watch::new(moves).gated().add(every(1), |_| {}).await;
    watch.after(0).await;
    watch.world.sh("echo fresh > new.txt && git add -A && git commit -qm New");
    let it = watch.after(MINUTE).await;
    assert_eq!(watch.world.show(it.verified_commit.as_ref().unwrap(), "seen.txt"), "fresh\n");

    watch.world.sh("echo owner > notes.txt && git add -A && git commit -qm Notes");
    let conflicted = watch.after(MINUTE).await;
    assert_eq!((conflicted.verified_commit, conflicted.has_unverified_work), (it.verified_commit, true));
    assert!(watch.orders()[2].contains("notes.txt"));

    let it = watch.after(MINUTE).await;
    assert_eq!(watch.world.show(it.verified_commit.unwrap(), "notes.txt"), "both\n");
    watch.world.sh("git merge-base --is-ancestor main takeover/loop-watch");
}

#[tokio::test]
async fn a_trigger_fires_on_the_edge_and_waiting_calls_no_model() {
    let mut watch = Watch::new([quiet()]).add(on("watch-cmd:cat flag"), |_| {}).await;
    assert_eq!(watch.after(MINUTE).await.reading, Some(Reading::NotYet));
    assert_eq!(watch.orders().len(), 0);

    watch.world.write("flag", "the queue is full");
    assert_eq!(watch.after(MINUTE).await.fires, 1);
    assert!(watch.orders()[0].contains("the queue is full"));
    watch.restart().await;
    assert_eq!(watch.after(MINUTE).await.fires, 1);

    watch.world.sh("rm flag");
    watch.after(MINUTE).await;
    watch.world.write("flag", "");
    assert_eq!(watch.after(MINUTE).await.fires, 2);
}

#[tokio::test]
async fn a_broken_probe_shows_as_broken() {
    let mut watch = Watch::new([quiet()]).add(on("watch-cmd:no-such-program"), |it| it.stops.count = Some(1)).await;
    assert!(matches!(watch.after(0).await.reading, Some(Reading::Broken(why)) if why.contains("not found")));
    assert_eq!(watch.lints(), [Lint::FailingProbe]);

    watch.world.script("no-such-program", "exit 1");
    assert_eq!(watch.after(MINUTE).await.reading, Some(Reading::NotYet));
    assert_eq!(watch.history(), [HistoryKind::Added, HistoryKind::Probe, HistoryKind::Probe]);
}

#[tokio::test]
async fn a_port_that_opens_fires_it() {
    let port = std::net::TcpListener::bind(("127.0.0.1", takeover_testkit::free_port())).unwrap();
    let trigger = format!("port-open:{}", port.local_addr().unwrap().port());
    let mut watch = Watch::new([quiet()]).add(on(&trigger), |_| {}).await;
    assert_eq!(watch.after(0).await.fires, 1);
    drop(port);
    assert_eq!(watch.after(MINUTE).await.reading, Some(Reading::NotYet));
}

#[tokio::test]
async fn a_completed_run_fires_it_once() {
    let watch = Watch::new([quiet()]);
    let builder = Engine::builder(&watch.world.repo, ScriptedWorker::new([ScriptStep::run(FIX).done("Fixed.")]));
    let builder = builder.host(Host::with_env(&watch.world.env)).verifier(Gates::new([GATE]));
    let mut engine = builder.start("Fix it.", Ceilings::new(Usd::dollars(1), 1)).await.unwrap();
    let mut watch = watch.add(on(&format!("task-completed:{}/1", engine.records().id())), |_| {}).await;
    assert_eq!(watch.after(0).await.reading, Some(Reading::NotYet));

    engine.run().await.unwrap();
    let it = watch.after(MINUTE).await;
    assert_eq!((it.fires, it.state), (1, stopped("its event cannot happen again")));
}

#[tokio::test]
async fn a_loop_that_keeps_dying_mid_fire_halts_and_says_why() {
    let mut watch = Watch::new([ScriptStep::run("sleep 600").costing(cents(5))]).add(every(1), |_| {}).await;
    for _ in 0..3 {
        watch.tick(0);
        running(&watch.world, "sleep 600").await;
        watch.restart().await;
        while !watch.world.processes().is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    let it = watch.after(0).await;
    assert!(it.state.reason().unwrap().contains("3 times, most lately because the scheduler died"), "{:?}", it.state);
    assert_eq!((it.fires, it.spend.usd), (0, cents(15)));
}

#[tokio::test]
async fn a_fault_is_tried_again_before_it_halts_the_loop() {
    let refused = Failure::Fatal { problem: "the login is bad".into(), remedy: "Log in.".into() };
    let mut watch = Watch::new([ScriptStep::default().fail(refused).costing(cents(2))]).add(every(1), |_| {}).await;
    assert_eq!(watch.after(0).await.state, LoopState::Active);
    watch.after(MINUTE).await;
    let it = watch.after(MINUTE).await;
    assert!(it.state.reason().unwrap().contains("the login is bad. Log in."), "{:?}", it.state);
    assert_eq!(it.spend.usd, cents(6));
}

#[tokio::test]
async fn health_names_what_needs_attention() {
    let mut watch = Watch::new([quiet()]).add(every(1), |it| it.prompt = "word ".repeat(2000)).await;
    assert_eq!(watch.lints(), [Lint::NoStopCondition, Lint::OversizedPrompt]);

    let tidy = |it: &mut Loop| (it.prompt, it.stops.count) = ("Short.".into(), Some(9));
    watch.edit(tidy);
    watch.scheduler = None;
    watch.elapsed.fetch_add(10 * MINUTE, Ordering::Relaxed);
    assert_eq!(watch.lints(), [Lint::SchedulerDown, Lint::Overdue]);

    watch.loops.pause("watch").unwrap();
    watch.elapsed.fetch_add(8 * 24 * 60 * MINUTE, Ordering::Relaxed);
    for filler in ["a", "b", "c", "d", "e", "f"] {
        watch.edit(|it| it.prompt = filler.repeat(250_000));
    }
    watch.edit(tidy);
    assert_eq!(watch.lints(), [Lint::LongPaused, Lint::HistoryDueForRotation]);
    assert!(watch.loops.rotate("watch").unwrap().exists());
    assert_eq!(watch.lints(), [Lint::LongPaused]);
}

#[tokio::test]
async fn commands_at_the_same_time_all_take_effect_and_state_is_private() {
    let watch = Watch::new([quiet()]).add(every(1), |_| {}).await;
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| watch.edit(|it| it.prompt.push('!')));
        }
    });
    assert_eq!(watch.loops.get("watch").unwrap().prompt.matches('!').count(), 16);
    let numbers: Vec<_> = watch.loops.history("watch").unwrap().iter().map(|entry| entry.seq).collect();
    assert_eq!(numbers, (1..=17).collect::<Vec<_>>());
    assert_eq!(watch.world.sh("find ~/.local/state/takeover/loops -type f ! -perm 600"), "");
}

#[tokio::test]
async fn a_fire_reads_no_more_of_the_journal_than_is_new() {
    let mut watch = Watch::new([quiet()]).add(every(1), |_| {}).await;
    watch.after(0).await;
    // Whoever read it from the start would refuse this.
    watch.world.sh("sed '1s/watch/wutch/' .takeover/runs/loop-watch/journal.jsonl > ../damaged");
    watch.world.sh("dd status=none conv=notrunc if=../damaged of=.takeover/runs/loop-watch/journal.jsonl");

    assert_eq!(watch.after(MINUTE).await.fires, 2);
}

#[tokio::test]
async fn a_loop_whose_records_and_refs_are_all_gone_halts_and_spends_nothing() {
    let mut watch = Watch::new([quiet().costing(cents(5))]).add(every(1), |_| {}).await;
    watch.after(0).await;
    watch.world.sh("git clone -q . ../clone; rm -rf .git .takeover; mv ../clone/.git .");
    watch.restart().await;

    let it = watch.after(MINUTE).await;

    assert!(it.state.reason().is_some_and(|why| why.contains("$0.05")), "{:?}", it.state);
    assert_eq!((it.spend.usd, watch.orders().len()), (cents(5), 1));
}

#[tokio::test]
async fn a_loop_that_a_filter_stops_twice_in_a_row_halts() {
    let filtered = ScriptStep::default().fail(Failure::Filtered { detail: "Blocked by policy".into() });
    let mut watch = Watch::new([filtered]).add(every(1), |_| {}).await;

    assert_eq!(watch.after(0).await.state, LoopState::Active);
    assert!(watch.after(MINUTE).await.state.reason().unwrap().contains("Blocked by policy"));
}

#[tokio::test]
async fn a_fire_builds_on_the_verified_work_and_answers_for_the_owners_side_of_a_conflict() {
    let moves = [
        ScriptStep::run(format!("{FIX}; echo loop > notes.txt")).done("Fixed."),
        ScriptStep::run("echo loop > notes.txt; echo mine > later").done("Kept mine."),
        ScriptStep::run("echo both > later").done("Still mine."),
        ScriptStep::run("printf 'loop\\nby the owner\\n' > notes.txt").done("Kept both."),
        ScriptStep::run("git stash; touch more").done("Added more."),
    ];
    let mut watch = Watch::new(moves).gated().add(every(1), |_| {}).await;
    let first = watch.after(0).await.verified_commit;
    watch.world.sh("echo by the owner > notes.txt && git add -A && git commit -qm Notes");
    assert_eq!(watch.after(MINUTE).await.verified_commit, first);
    watch.world.sh("echo theirs > later && git add -A && git commit -qm Later");
    assert_eq!(watch.after(MINUTE).await.verified_commit, first);
    watch.after(MINUTE).await;
    assert!(watch.orders()[2].contains("lines that other people wrote are gone"));
    let last = watch.after(MINUTE).await.verified_commit.unwrap();
    assert_eq!([watch.world.show(&last, "notes.txt"), watch.world.show(&last, "more")], ["loop\nby the owner\n", ""]);
}

#[tokio::test]
async fn a_reset_takes_back_neither_the_owners_commit_nor_the_earlier_fires() {
    for (target, doubt) in [("HEAD~", "other people's commits had changed"), ("main", "earlier fires had changed")] {
        let moves = [
            ScriptStep::run("echo 1 > first").done("Fixed."),
            ScriptStep::run(format!("git reset --hard {target}; echo 2 > second")).done("Added more."),
            ScriptStep::default().done("It stands."),
        ];
        let mut watch = Watch::new(moves).gated();
        watch.world.sh(&format!("{FIX}; git commit -qam Fix"));
        watch = watch.add(every(1), |_| {}).await;
        let first = watch.after(0).await.verified_commit;
        watch.world.sh("touch mine && git add -A && git commit -qm Mine");
        assert_eq!(watch.after(MINUTE).await.verified_commit, first);
        watch.world.sh("echo 3 > later && git add -A && git commit -qm Later");
        assert_eq!(watch.after(MINUTE).await.verified_commit, first);
        assert!(watch.orders()[2].contains(doubt), "{}", watch.orders()[2]);
    }
}

#[tokio::test]
async fn a_fire_may_remove_what_the_owner_or_an_earlier_fire_has_added() {
    let moves = ["echo 1 > incident", "rm incident job; echo 2 > result"].map(|it| ScriptStep::run(it).done("Done."));
    let watch = Watch::new(moves).gated();
    watch.world.sh(&format!("{FIX}; git commit -qam Fix"));
    let mut watch = watch.add(every(1), |_| {}).await;
    watch.after(0).await;
    watch.world.sh("touch job && git add -A && git commit -qm Job");
    let last = watch.after(MINUTE).await.verified_commit.unwrap();
    assert_eq!(watch.world.show(last, "result"), "2\n");
}

#[tokio::test]
async fn a_reset_is_no_way_to_settle_a_conflict() {
    let moves = ["echo 1 > first; echo mine > notes", "git reset --hard main; echo 2 > second"];
    let watch = Watch::new(moves.map(|it| ScriptStep::run(it).done("Done."))).gated();
    watch.world.sh(&format!("{FIX}; git commit -qam Fix"));
    let mut watch = watch.add(every(1), |_| {}).await;
    let first = watch.after(0).await.verified_commit;
    watch.world.sh("echo theirs > notes && git add -A && git commit -qm Notes");
    assert_eq!(watch.after(MINUTE).await.verified_commit, first);
}
