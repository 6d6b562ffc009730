//! Ledgers and gits that fail or hang, and parts that are missing or unsafe.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use takeover_core::*;
use takeover_gates::{Gates, Holdout, Review, When};
use takeover_testkit::{FIX, until};
use tokio::sync::Notify;

use crate::{Scene, cents, events, running};

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    FailsOneRead,
    FailsEveryRead,
    /// The record is stored, and the reply is lost.
    LosesReplies,
    /// The record is stored, and the reply never comes.
    Hangs,
}

/// A ledger at the far end of a bad line.
#[derive(Clone, Default)]
struct Remote {
    ledger: MemoryLedger,
    fault: Arc<Mutex<Fault>>,
    is_hanging: Arc<Notify>,
}

impl Remote {
    fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    fn fault(&self) -> Fault {
        *self.fault.lock().unwrap()
    }

    async fn start(&self, scene: &Scene) -> Engine {
        scene.builder().ledger(self.clone()).start("Fix it.", scene.settings.clone()).await.unwrap()
    }
}

#[async_trait]
impl Ledger for Remote {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        match (self.ledger.append(expected_seq, records).await?, self.fault()) {
            (true, Fault::LosesReplies) => Err(Error::fault("the line dropped", "")),
            (true, Fault::Hangs) => {
                self.is_hanging.notify_one();
                std::future::pending().await
            }
            (is_in, _) => Ok(is_in),
        }
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        match self.fault() {
            Fault::FailsOneRead => self.set(Fault::None),
            Fault::FailsEveryRead => {}
            _ => return self.ledger.read_from(seq).await,
        }
        Err(Error::fault("the line dropped", ""))
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        self.ledger.lease().await
    }

    async fn is_leased(&self) -> Result<bool> {
        self.ledger.is_leased().await
    }
}

#[tokio::test]
async fn one_failed_read_of_the_ledger_ends_nothing() {
    let (scene, remote) = (Scene::new([ScriptStep::run(format!("sleep 2; {FIX}")).done("")]), Remote::default());
    let mut engine = remote.start(&scene).await;
    let upset = async {
        running(&scene.world, "sleep 2").await;
        remote.set(Fault::FailsOneRead);
    };
    assert_eq!(tokio::join!(engine.run(), upset).0.unwrap().state, RunState::Done);
    assert!(remote.fault() == Fault::None, "no read failed");
}

#[tokio::test]
async fn a_ledger_that_stays_down_is_named_as_the_fault_and_the_worker_is_ended() {
    let (scene, remote) = (Scene::new([ScriptStep::run("sleep 600")]), Remote::default());
    let mut engine = remote.start(&scene).await;
    let upset = async {
        running(&scene.world, "sleep 600").await;
        remote.set(Fault::FailsEveryRead);
    };
    assert_eq!(tokio::join!(engine.run(), upset).0.unwrap_err().to_string(), "the line dropped");
    until("the worker is gone", || scene.world.processes().is_empty());
}

#[tokio::test]
async fn a_record_whose_reply_is_lost_is_kept_once() {
    let (scene, remote) = (Scene::new([ScriptStep::run(FIX).done("").costing(cents(5))]), Remote::default());
    let mut engine = remote.start(&scene).await;
    remote.set(Fault::LosesReplies);
    let status = engine.run().await.unwrap();
    assert_eq!((status.state, status.cycles, status.spend.usd), (RunState::Done, 1, cents(5)));
    assert_eq!(State::replay(&remote.ledger.read_from(0).await.unwrap()).unwrap(), engine.state());
}

#[tokio::test]
async fn a_step_may_be_dropped_while_any_of_its_records_is_on_its_way() {
    for dropped_at in 0.. {
        let (scene, remote) = (Scene::new([ScriptStep::run(FIX).done("").costing(cents(1))]), Remote::default());
        let (line, counted) = (remote.clone(), Arc::new(Mutex::new(0)));
        let cut = Each(move |_: &Record| {
            let mut count = counted.lock().unwrap();
            line.set(if *count == dropped_at { Fault::Hangs } else { Fault::None });
            *count += 1;
        });
        let builder = scene.builder().ledger(remote.clone()).observer(cut);
        let mut engine = builder.start("Fix it.", scene.settings.clone()).await.unwrap();
        tokio::select! {
            _ = engine.run() => return assert!(dropped_at > 5),
            () = remote.is_hanging.notified() => remote.set(Fault::None),
        }
        let status = engine.run().await.unwrap();
        let invocations = scene.worker.orders(Role::Worker).len() as u64;
        assert_eq!((status.state, status.spend.usd), (RunState::Done, cents(invocations)), "at {dropped_at}");
    }
}

/// Calls a closure with each record.
pub struct Each<F>(pub F);

impl<F: Fn(&Record) + Send + Sync> Observer for Each<F> {
    fn recorded(&self, record: &Record, _: &State) {
        self.0(record);
    }
}

#[tokio::test]
async fn a_journal_that_is_locked_does_not_hold_up_the_runtime() {
    let scene = Scene::new([]);
    let engine = scene.start().await;
    let lock = std::fs::File::open(engine.records().folder().join("journal.lock")).unwrap();
    lock.lock().unwrap();
    // This runtime has one thread, so the lock is never given up if the order waits for it there.
    let unlock = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        lock.unlock().unwrap();
    };
    let control = engine.control();
    tokio::join!(control.steer("Also this."), unlock).0.unwrap();
    assert_eq!(control.state().await.unwrap().orders, ["Also this."]);
}

/// From now on, git does this in place of its work.
fn replace_git(scene: &Scene, body: &str) {
    scene.world.script("git", body);
}

#[tokio::test]
async fn a_stop_ends_a_git_that_hangs() {
    let scene = Scene::new([]);
    let mut engine = scene.start().await;
    replace_git(&scene, "sleep 600; true");
    let control = engine.control();
    let stop = async {
        running(&scene.world, "sleep 600").await;
        control.stop(Duration::from_secs(60)).await.unwrap()
    };
    assert_eq!(tokio::join!(engine.run(), stop).0.unwrap().state, RunState::Stopped);
    until("git is gone", || scene.world.processes().is_empty());
}

#[tokio::test]
async fn dropping_the_engine_ends_a_git_that_hangs() {
    let scene = Scene::new([]);
    let mut engine = scene.start().await;
    replace_git(&scene, "sleep 600; true");
    tokio::select! {
        _ = engine.run() => panic!("the run ended"),
        () = running(&scene.world, "sleep 600") => drop(engine),
    }
    until("git is gone", || scene.world.processes().is_empty());
}

#[tokio::test]
async fn a_git_that_is_killed_has_not_said_no() {
    let scene = Scene::new([]);
    let repository = Repository::discover(&scene.world.repo, &Host::with_env(&scene.world.env)).await.unwrap();
    let head = repository.commit("HEAD").await.unwrap();
    replace_git(&scene, "kill -9 $$");
    assert!(repository.has_merged(&head).await.is_err());
    assert!(repository.current_branch().await.is_err());
}

#[tokio::test]
async fn a_resume_needs_each_verifier_again_with_the_same_settings() {
    let (scene, closure) = (Scene::new([]), |_: &Change| Verdict::default());
    let with = |closures: usize, held_out, when| {
        let builder = scene.builder().verifier(Holdout::new([held_out])).verifier(Review::new(when));
        (0..closures).fold(builder, |builder, _| builder.verifier(closure))
    };
    drop(with(2, "sh hidden.sh", When::EveryClaim).start("Fix it.", scene.settings.clone()).await.unwrap());
    for (weaker, name) in [
        (with(1, "sh hidden.sh", When::EveryClaim), "closure"),
        (with(2, "true", When::EveryClaim), "holdout"),
        (with(2, "sh hidden.sh", When::LastClaim), "review"),
    ] {
        let refusal = weaker.resume(Amendment::default()).await.err().expect(name).to_string();
        assert!(refusal.contains(name), "{refusal}");
    }
    let engine = with(2, "sh hidden.sh", When::EveryClaim).resume(Amendment::default()).await.unwrap();
    assert!(!events(&engine).await.iter().any(|event| matches!(event, Event::Amended { .. })));
}

#[tokio::test]
async fn gates_alone_do_not_accept_a_deleted_test() {
    let scene = Scene::new([ScriptStep::run("sed -i '/def test_square/,$d' test_calc.py").done("")]);
    let status = scene.run().await;
    assert_eq!((status.state, status.verified_commit), (RunState::NeedsOwner, None));
}

#[tokio::test]
async fn going_without_a_sandbox_is_never_silent() {
    let (fenced, bare) = (Scene::new([]), Scene::new([]));
    drop(fenced.start().await);
    [&fenced, &bare].into_iter().for_each(|scene| scene.world.forbid_bubblewrap());
    let refusals = [
        bare.builder().start("Fix it.", bare.settings.clone()).await.err(),
        bare.builder().inspector("HEAD", bare.settings.clone()).await.err(),
        fenced.builder().resume(Amendment::default()).await.err(),
    ];
    for refusal in refusals {
        assert!(refusal.unwrap().remedy().unwrap().contains("allow_no_sandbox"));
    }
}

#[tokio::test]
async fn nothing_is_accepted_with_no_verifier() {
    let scene = Scene::new([]);
    scene.world.sh(&format!("{FIX}; git commit -qam Fix"));
    let mut inspector = scene.bare_builder().inspector("HEAD~", scene.settings.clone()).await.unwrap();
    let change =
        Change::new("Fix it.", inspector.base(), inspector.context().repository().commit("HEAD").await.unwrap());
    assert!(inspector.assess(change, &[]).await.unwrap_err().to_string().contains("no verifier"));
}

#[tokio::test]
async fn a_second_checkout_leaves_the_first_as_it_is() {
    let scene = Scene::new([]);
    scene.world.sh(&format!("{FIX}; git commit -qam Fix"));
    let inspector = scene.builder().inspector("HEAD~", scene.settings.clone()).await.unwrap();
    let context = inspector.context();
    let base = context.checkout(&inspector.base()).await.unwrap();
    let fixed = context.checkout(&context.repository().commit("HEAD").await.unwrap()).await.unwrap();
    assert!(!context.run(&base, "sh check.sh").await.unwrap().exit.success());
    assert!(context.run(&fixed, "sh check.sh").await.unwrap().exit.success());
}

#[tokio::test]
async fn a_gate_that_names_the_owners_checkout_is_refused_before_any_spend() {
    let scene = Scene::new([]);
    let gates = Gates::new([format!("cd '{}' && sh check.sh", scene.world.repo.display())]);
    let engine = scene.bare_builder().verifier(gates).start("Fix it.", scene.settings.clone()).await;
    let refusal = async { engine?.run().await }.await.unwrap_err();
    assert!(refusal.to_string().contains("checkout"), "{refusal}");
    assert!(scene.worker.orders(Role::Worker).is_empty());
}
