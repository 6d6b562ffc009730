//! What holds for any sequence of worker behaviours, faults and commands.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use takeover_core::*;
use takeover_gates::Gates;
use takeover_testkit::World;

use crate::cents;
use crate::hazards::Each;

/// What befalls the run before a step, or within it.
#[derive(Clone, Debug)]
enum Mishap {
    None,
    VerifierIsDown,
    Steered,
    Paused,
    ClockJumps(i64),
    /// The supervisor is dropped after so many of the step's records.
    Dies(i64),
}

fn mishaps() -> impl Strategy<Value = Mishap> {
    prop_oneof![
        4 => Just(Mishap::None),
        1 => Just(Mishap::VerifierIsDown),
        1 => Just(Mishap::Steered),
        1 => Just(Mishap::Paused),
        1 => (-100_000..100_000_i64).prop_map(Mishap::ClockJumps),
        2 => (1..7_i64).prop_map(Mishap::Dies),
    ]
}

fn moves() -> impl Strategy<Value = ScriptStep> {
    let edits = prop_oneof![
    3 => Just("rm -f red odd; echo x >> good"),
    2 => prop::sample::select(vec!["true", "echo x >> good", "touch red", "touch odd", "rm -f red odd"]),
    ];
    let replies = prop_oneof![
    3 => Just(json!({ "status": "done" })),
    2 => prop::sample::select(vec![json!({ "status": "continue" }), json!({ "status": "blocked" }), json!({})]),
    ];
    let detail = String::new;
    let failures = vec![
        Failure::Unreachable { detail: detail() },
        Failure::Crashed { detail: detail() },
        Failure::TimedOut { detail: detail() },
        Failure::UsageLimit { resets_at: None },
        Failure::ContextOverflow,
    ];
    let parts = (edits, replies, prop::option::weighted(0.2, prop::sample::select(failures)), 0..60_u64);
    parts.prop_map(|(edit, reply, failure, cost)| {
        failure.into_iter().fold(ScriptStep::run(edit).reply(reply).costing(cents(cost)), ScriptStep::fail)
    })
}

/// Finds the file `odd` suspect, unless it is down.
struct Wary(Arc<Mutex<bool>>);

#[async_trait]
impl Verifier for Wary {
    fn stage(&self) -> Stage {
        Stage::Claim
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        if *self.0.lock().unwrap() {
            return Err(Error::could_not_run("it is down"));
        }
        Ok(context.file(&change.candidate, "odd").await?.map(|_| Finding::suspect("odd")).into_iter().collect())
    }
}

async fn play(
    world: &World,
    charter: Charter,
    ceilings: Ceilings,
    moves: Vec<ScriptStep>,
    mishaps: &[Mishap],
) -> Vec<Record> {
    let (worker, is_down, skew) =
        (ScriptedWorker::new(moves), Arc::new(Mutex::new(false)), Arc::new(AtomicI64::new(0)));
    let (records_left, is_dead) = (Arc::new(AtomicI64::new(0)), Arc::new(tokio::sync::Notify::new()));
    let builder = || {
        let (skew, records_left, is_dead) = (skew.clone(), records_left.clone(), is_dead.clone());
        // Warnings come by the clock, so they are not counted.
        let reaper = Each(move |record: &Record| {
            if !matches!(record.event, Event::Nearing { .. } | Event::Requested { .. })
                && records_left.fetch_sub(1, Ordering::Relaxed) == 1
            {
                is_dead.notify_waiters();
            }
        });
        let clock = move || Timestamp::from_unix(Timestamp::now().unix() + skew.load(Ordering::Relaxed)).unwrap();
        let builder = Engine::builder(&world.repo, worker.clone()).host(Host::with_env(&world.env)).clock(clock);
        builder.verifier(Gates::new(["test ! -e red"])).verifier(Wary(is_down.clone())).observer(reaper)
    };
    let mut engine = builder().start(charter, ceilings).await.unwrap();
    for mishap in mishaps {
        *is_down.lock().unwrap() = matches!(mishap, Mishap::VerifierIsDown);
        records_left.store(0, Ordering::Relaxed);
        match mishap {
            Mishap::Steered => _ = engine.control().steer("Also this.").await,
            Mishap::Paused => _ = engine.control().pause().await,
            Mishap::ClockJumps(seconds) => _ = skew.fetch_add(*seconds, Ordering::Relaxed),
            Mishap::Dies(records) => records_left.store(*records, Ordering::Relaxed),
            _ => {}
        }
        let stepped = tokio::select! {
            biased;
            () = is_dead.notified() => None,
            stepped = engine.step() => stepped.ok(),
        };
        let (records, live) = (engine.control().records().await.unwrap(), engine.state());
        if stepped.is_some() {
            assert_eq!(State::replay(&records).unwrap(), live);
        }
        match stepped {
            Some(Step::Worked) => {}
            Some(Step::Wait(_)) => _ = skew.fetch_add(601, Ordering::Relaxed),
            _ if engine.state().ending == Some(Ending::Done) => break,
            _ => {
                drop(engine);
                engine = builder().resume(Amendment::default()).await.unwrap();
            }
        }
    }
    engine.control().records().await.unwrap()
}

fn assert_sound(world: &World, records: &[Record], most_cents: u64, most_cycles: u32) {
    let is_sound =
        |commit: &Commit| world.files_in(commit).into_iter().filter(|it| it != "decisions.md").eq(["good", "plan.md"]);
    let mut booked = Usd::ZERO;
    State::replay_with(records, |record, state| match &record.event {
        Event::Settled(settlement) => booked = booked + settlement.spend.usd,
        Event::Invoked(call) => {
            assert!(booked < cents(most_cents));
            assert!(booked + call.budget.usd.unwrap() <= cents(most_cents));
            assert!(call.role != Role::Worker || state.cycles < most_cycles);
        }
        Event::Concluded(Conclusion { next: Next::Accept { commit, .. }, .. }) => {
            let turn = state.last_turn.as_ref().unwrap();
            let asked: Vec<_> =
                turn.assessment.iter().flat_map(|it| &it.checks).map(|check| check.verifier.as_str()).collect();
            assert!(turn.claim() == Some(Claim::Done), "{turn:?}");
            assert!(asked.ends_with(&["gates", "integrity", "Wary"]), "{turn:?}");
            assert!(is_sound(commit));
        }
        Event::Ended(Ending::Done) => {
            assert!(state.items.iter().all(|item| item.status == ItemStatus::Done));
            assert!(is_sound(state.verified_commit.as_ref().unwrap()));
        }
        _ => {}
    })
    .unwrap();
}

#[test]
fn done_is_verified_no_invocation_starts_past_a_ceiling_and_replay_equals_the_live_state() {
    let config = ProptestConfig {
        cases: 40,
        max_shrink_iters: 20,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let cases = (
        any::<bool>(),
        20..400_u64,
        1..9_u32,
        prop::collection::vec(moves(), 1..10),
        prop::collection::vec(mishaps(), 12),
    );
    let endings = Mutex::new(std::collections::BTreeSet::new());
    let outcome = proptest::test_runner::TestRunner::new(config).run(
        &cases,
        |(is_plan, most_cents, most_cycles, moves, mishaps)| {
            let world = World::new(&[("plan.md", "- [ ] One\n- [ ] Two\n")]);
            let charter = if is_plan { Charter::plan("plan.md", Vec::new()) } else { "Work.".into() };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let records =
                runtime.block_on(play(&world, charter, Ceilings::new(cents(most_cents), most_cycles), moves, &mishaps));
            assert_sound(&world, &records, most_cents, most_cycles);
            State::replay_with(&records, |_, state| {
                _ = endings.lock().unwrap().insert((is_plan, state.status(false).state.to_string()))
            })
            .unwrap();
            Ok(())
        },
    );
    outcome.unwrap();
    // Otherwise, the properties could hold only because nothing happened.
    for case in ["done", "braked"].into_iter().flat_map(|ending| [(false, ending.into()), (true, ending.into())]) {
        assert!(endings.lock().unwrap().contains(&case), "no case came to {case:?}");
    }
}
