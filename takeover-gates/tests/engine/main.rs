//! The engine with real git, real gates and the real sandbox, and a scripted worker.
#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test, as it should")]

mod bounds;
mod brakes;
mod checkouts;
mod commands;
mod conformance;
mod cycles;
mod drivers;
mod environment;
mod evidence;
mod fleets;
mod hazards;
mod journal;
mod loops;
mod mishaps;
mod plans;
mod prompts;
mod proofs;

mod questions;
mod records;
mod repositories;
mod review;
mod runners;
mod services;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use takeover_core::{
    Amendment, Builder, Ceilings, Engine, Error, Event, Host, Role, ScriptStep, ScriptedWorker, Settings, Status,
    Timestamp, Usd,
};
use takeover_gates::Gates;
use takeover_testkit::{CALC, GATE, World};

/// A world, the worker that is set loose in it, and the terms of its run.
struct Scene {
    world: World,
    worker: ScriptedWorker,
    gates: Vec<String>,
    settings: Settings,
    /// How far the run's clock is ahead of the real one, in seconds.
    skew: Arc<AtomicU64>,
}

impl Scene {
    fn new(moves: impl IntoIterator<Item = ScriptStep>) -> Self {
        Self::in_world(World::new(CALC), moves)
    }

    fn in_world(world: World, moves: impl IntoIterator<Item = ScriptStep>) -> Self {
        let settings = Ceilings::new(Usd::dollars(10), 8).into();
        Self { world, worker: ScriptedWorker::new(moves), gates: vec![GATE.into()], settings, skew: Arc::default() }
    }

    fn gate(mut self, command: &str) -> Self {
        self.gates = vec![command.into()];
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    fn bare_builder(&self) -> Builder {
        let skew = self.skew.clone();
        let clock = move || Timestamp::now() + Duration::from_secs(skew.load(Ordering::Relaxed));
        Engine::builder(&self.world.repo, self.worker.clone()).host(Host::with_env(&self.world.env)).clock(clock)
    }

    fn builder(&self) -> Builder {
        self.bare_builder().verifier(Gates::new(&self.gates))
    }

    async fn start(&self) -> Engine {
        self.builder().start("Make the tests pass.", self.settings.clone()).await.unwrap()
    }

    async fn run(&self) -> Status {
        self.start().await.run().await.unwrap()
    }

    /// Why the run is refused before the run starts.
    async fn refusal(&self) -> String {
        match self.builder().propose("Make the tests pass.", self.settings.clone()).await {
            Err(Error::Usage { problem, remedy }) => format!("{problem}. {remedy}"),
            other => panic!("not refused: {:?}", other.err()),
        }
    }

    async fn resume(&self) -> Engine {
        let mut amendment = Amendment::default();
        amendment.settings = Some(self.settings.clone());
        self.builder().resume(amendment).await.unwrap()
    }

    fn pass_time(&self, seconds: u64) {
        self.skew.fetch_add(seconds, Ordering::Relaxed);
    }

    /// The worker's orders for an invocation, counting from 1.
    fn orders(&self, invocation: usize) -> String {
        self.worker.orders(Role::Worker)[invocation - 1].prompt.clone()
    }

    fn record(&self, status: &Status, name: &str) -> String {
        self.world.read(format!(".takeover/runs/{}/{name}", status.run))
    }

    /// How many commands of a kind, `gate` or `setup`, the supervisor has run.
    fn times_run(&self, kind: &str) -> usize {
        self.world.sh(&format!("find -L .takeover -name '{kind}-*.log'")).lines().count()
    }
}

async fn events(engine: &Engine) -> Vec<Event> {
    engine.control().records().await.unwrap().into_iter().map(|record| record.event).collect()
}

/// Resolves once the worker's command is running.
async fn running(world: &World, command: &str) {
    while !world.processes().iter().any(|process| process.starts_with(command)) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn idle() -> ScriptStep {
    ScriptStep::default()
}

fn cents(cents: u64) -> Usd {
    Usd::from_micros(cents * 10_000)
}
