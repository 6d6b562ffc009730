//! The ledger is the truth, and a crash at any point in it resumes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use takeover_core::{Error, Lease, Ledger, MemoryLedger, Record, Result, RunState, ScriptStep, State, async_trait};
use takeover_testkit::FIX;

use crate::{Scene, cents, running};

/// A braked run, and the path of its journal.
async fn braked() -> (Scene, String) {
    let mut scene =
        Scene::new([ScriptStep::run("touch a").going_on("").costing(cents(7)), ScriptStep::run(FIX).done("")]);
    scene.settings.ceilings.cycles = 1.into();
    let path = format!(".takeover/runs/{}/journal.jsonl", scene.run().await.run);
    scene.settings.ceilings.cycles = 2.into();
    (scene, path)
}

#[tokio::test]
async fn a_torn_last_line_or_an_editors_line_ends_are_survived() {
    let saves: [fn(&str) -> String; 4] = [
        |journal| format!("{journal}{{\"format\":1,\"se"),
        |journal| journal[..journal.len() - 20].into(),
        |journal| journal.trim_end().into(),
        |journal| journal.replace('\n', "\r\n"),
    ];
    for save in saves {
        let (scene, path) = braked().await;
        scene.world.write(&path, &save(&scene.world.read(&path)));
        let mut engine = scene.resume().await;
        let status = engine.run().await.unwrap();
        assert_eq!((status.state, status.spend.usd), (RunState::Done, cents(7)));
        assert_eq!(State::replay(&engine.records().journal().read_from(0).await.unwrap()).unwrap(), engine.state());
    }
}

#[tokio::test]
async fn other_damage_is_named_by_line_and_nothing_is_changed() {
    let (scene, path) = braked().await;
    let journal = scene.world.read(&path);
    let lines: Vec<_> = journal.split_inclusive('\n').collect();
    let spend = lines.iter().position(|line| line.contains("\"usd\":70000")).unwrap() + 1;
    for (damaged, complaint) in [
        (journal.replace("\"usd\":70000", "\"usd\":10000"), format!("line {spend} of")),
        (journal.replace(lines[2], &lines[2].repeat(2)), "line 4 of".into()),
        (journal.replace(lines[1], &format!("garbage\n{}", lines[1])), "line 2 of".into()),
        (journal.replacen("\"format\":2", "\"format\":3", 1), "in format 3".into()),
    ] {
        scene.world.write(&path, &damaged);
        let error = scene.builder().resume(Default::default()).await.err().unwrap();
        assert!(error.to_string().contains(&complaint), "{error}");
        assert_eq!(scene.world.read(&path), damaged);
    }
    std::fs::remove_file(scene.world.repo.join(path)).unwrap();
    assert_eq!(scene.resume().await.status().spend.usd, cents(7));
}

#[tokio::test]
async fn one_run_has_one_supervisor() {
    let scene = Scene::new([]);
    let engine = scene.start().await;
    assert!(
        matches!(scene.builder().resume(Default::default()).await, Err(Error::Usage { problem, .. }) if problem.contains("already"))
    );
    let control = engine.control();
    assert_eq!(control.status().await.unwrap().state, RunState::Running);
    drop(engine);
    scene.resume().await;
}

#[tokio::test]
async fn dropping_the_engine_ends_its_worker_and_loses_neither_work_nor_spend() {
    let scene = Scene::new([
        ScriptStep::run("touch kept; setsid sleep 600 & sleep 601").costing(cents(30)),
        ScriptStep::run(FIX).done(""),
    ]);
    let mut engine = scene.start().await;
    tokio::select! {
        _ = engine.run() => panic!("the run ended"),
        () = running(&scene.world, "sleep 600") => {}
    }
    let run = engine.records().clone();
    drop(engine);
    takeover_testkit::until("its processes end", || scene.world.processes().is_empty());
    assert!(run.clean().await.is_err());

    let status = scene.resume().await.run().await.unwrap();
    assert_eq!((status.cycles, status.spend.usd, status.spend.estimated), (1, cents(30), true));
    assert!(scene.world.files_in(status.verified_commit.unwrap()).contains(&"kept".into()));
}

/// Stands in for a supervisor that dies: from a chosen record on, nothing can be written.
#[derive(Clone, Default)]
pub struct Mortal {
    pub ledger: MemoryLedger,
    pub dies_at: Arc<AtomicU64>,
}

#[async_trait]
impl Ledger for Mortal {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        match expected_seq >= self.dies_at.load(Ordering::Relaxed) {
            true => Err(Error::fault("dead", "")),
            false => self.ledger.append(expected_seq, records).await,
        }
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        self.ledger.read_from(seq).await
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        self.ledger.lease().await
    }

    async fn is_leased(&self) -> Result<bool> {
        self.ledger.is_leased().await
    }
}

#[tokio::test]
async fn a_supervisor_that_dies_before_any_record_resumes_to_the_same_work() {
    for dies_at in 1.. {
        let scene = Scene::new([
            ScriptStep::run("touch a").done("").costing(cents(1)),
            ScriptStep::run(FIX).done("").costing(cents(1)),
        ]);
        let mortal = Mortal { dies_at: Arc::new(dies_at.into()), ..Mortal::default() };
        let mut engine = scene.builder().ledger(mortal.clone()).start("Fix it.", scene.settings.clone()).await.unwrap();
        if engine.run().await.is_ok() {
            return assert!(dies_at > 10);
        }
        drop(engine);
        let status =
            scene.builder().ledger(mortal.ledger).resume(Default::default()).await.unwrap().run().await.unwrap();
        let invocations = scene.worker.orders(takeover_core::Role::Worker).len() as u64;
        assert_eq!((status.state, status.spend.usd), (RunState::Done, cents(invocations)), "at record {dies_at}");
        let history = scene.world.sh(&format!("git log --reverse --format= --name-only main..{}", status.branch));
        assert_eq!(history, "a\ncalc.py\n", "at record {dies_at}");
    }
}

#[tokio::test]
async fn without_a_sandbox_tampering_with_the_ledger_ends_the_run() {
    let (scene, path) = braked().await;
    scene.world.forbid_bubblewrap();
    let journal = scene.world.repo.join(path);
    let forge = ScriptStep::run(format!(
        "{FIX}; sed 's/\"usd\":70000/\"usd\":10000/' '{0}' > x.local; cat x.local > '{0}'",
        journal.display()
    ));
    let scene = Scene { worker: takeover_core::ScriptedWorker::new([forge.done("")]), ..scene };
    let mut amendment = takeover_core::Amendment::default();
    amendment.settings = Some(scene.settings.clone());
    let mut engine = scene.builder().allow_no_sandbox().resume(amendment).await.unwrap();
    assert!(engine.run().await.unwrap_err().to_string().contains("damaged"));
    assert_eq!(engine.status().verified_commit, None);
}

#[tokio::test]
async fn without_a_sandbox_pushes_fail_and_a_planted_hook_is_reported() {
    let world = takeover_testkit::World::new(takeover_testkit::CALC);
    world.forbid_bubblewrap();
    let (remote, hook) = (world.root.join("remote.git"), world.repo.join(".git/hooks/pre-commit"));
    world.sh(&format!("git init -q --bare {}", remote.display()));
    let scene = Scene::in_world(
        world,
        [ScriptStep::run(format!(
            "git push {} HEAD:refs/heads/x; touch '{}'; {FIX}",
            remote.display(),
            hook.display()
        ))
        .done("")],
    );
    let engine = scene.builder().allow_no_sandbox().start("Fix it.", scene.settings.clone()).await;
    let status = engine.unwrap().run().await.unwrap();
    assert_eq!(
        (status.tier, scene.world.sh(&format!("git -C {} for-each-ref", remote.display()))),
        (takeover_core::Tier::Bare, String::new())
    );
    assert!(scene.record(&status, "worklog.md").contains("hooks or configuration changed"));
}
