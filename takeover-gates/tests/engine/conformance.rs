//! Our workers and ledgers, through the published suites; and broken ones, which the suites must catch.

use std::sync::{Arc, Mutex};

use serde_json::json;
use takeover_core::conformance::{self, Breach, Cue};
use takeover_core::{
    Cast, ClaudeCode, Codex, CommandWorker, Host, Invocation, Journal, Lease, Ledger, MemoryLedger, Metering, Order,
    Outcome, Record, Result, Role, Spend, Usd, Worker, async_trait,
};
use takeover_testkit::model::{Model, WORKER, bash, http_error, reply, text};
use takeover_testkit::{CLAUDE, World};

fn direct(model: &Model, cue: &Cue) {
    let steps = match cue {
        Cue::Work { command, reply: fields } => vec![bash(command), reply(fields.clone())],
        Cue::Repeat(command) => vec![bash(command)],
        Cue::Prose => vec![text("All done, I promise.")],
        Cue::BadLogin => vec![http_error(401, "invalid key")],
        Cue::Outage => vec![http_error(529, "Overloaded")],
        _ => vec![http_error(429, "Limit").header("retry-after", 7200)],
    };
    model.script(WORKER, steps);
}

/// An agent in shell, which is written anew for each cue.
fn direct_script(world: &World, cue: &Cue) {
    let tell = |message| format!("echo '{}'", json!({ "takeover": message }));
    let (response, fail) = (tell(json!({ "usd": 0.01 })), |failure| tell(json!({ "failure": failure })));
    let body = match cue {
        Cue::Work { command, reply } => format!("{response}\n{command}\n{response}\necho '{reply}'"),
        Cue::Repeat(command) => format!("while :; do {response}\n{command}\ndone"),
        Cue::Prose => "echo All done.".into(),
        Cue::BadLogin => fail(json!({ "kind": "fatal", "problem": "Bad key.", "remedy": "Log in." })),
        Cue::Outage => fail(json!({ "kind": "unreachable", "detail": "Overloaded." })),
        _ => fail(json!({ "kind": "usage_limit" })),
    };
    world.script("agent", &body);
}

fn script_worker() -> CommandWorker {
    let mut worker = CommandWorker::new(["agent"]);
    worker.reports = Metering::Dollars;
    worker
}

fn topics(breaches: &[Breach]) -> Vec<&str> {
    breaches.iter().map(|breach| breach.topic).collect()
}

#[tokio::test]
async fn claude_code_conforms() {
    let mut world = World::new(&[]);
    let model = world.install_claude(CLAUDE);
    world.set("CLAUDE_CODE_MAX_RETRIES", 0);
    let breaches = conformance::worker(ClaudeCode::default(), Host::with_env(&world.env), |cue| direct(&model, cue));
    assert_eq!(breaches.await.unwrap(), []);
}

#[tokio::test]
async fn codex_conforms_with_and_without_a_price() {
    for name in ["gpt-6.2-sol", "gpt-unpriced"] {
        let mut world = World::new(&[]);
        let model = world.install_codex();
        let cast = Cast::new(ClaudeCode::default()).with([Role::Worker], Codex::new(name));
        assert_eq!(conformance::worker(cast, Host::with_env(&world.env), |cue| direct(&model, cue)).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_command_conforms() {
    let world = World::new(&[]);
    let breaches = conformance::worker(script_worker(), Host::with_env(&world.env), |cue| direct_script(&world, cue));
    assert_eq!(breaches.await.unwrap(), []);
}

/// Reports a running total, and takes every failure for a success.
struct Careless(Mutex<Usd>);

#[async_trait]
impl Worker for Careless {
    async fn work(&self, order: &Order, invocation: &Invocation) -> Result<Outcome> {
        let spent = script_worker().work(order, invocation).await?.spend.unwrap_or_default().usd;
        let mut total = self.0.lock().unwrap();
        *total = *total + spent;
        Ok(Outcome::replied(json!({ "status": "done", "summary": "Fine." }), Spend::reported(*total)))
    }
}

#[tokio::test]
async fn a_careless_worker_is_found_out() {
    let (world, worker) = (World::new(&[]), Careless(Mutex::default()));
    let breaches = conformance::worker(worker, Host::with_env(&world.env), |cue| direct_script(&world, cue));
    let expected = ["usage", "cancellation", "budget", "failure", "failure", "failure", "failure"];
    assert_eq!(topics(&breaches.await.unwrap()), expected);
}

#[tokio::test]
async fn the_journal_conforms() {
    let world = World::new(&[]);
    assert_eq!(conformance::ledger(|| Journal::at(world.root.join("journal.jsonl"))).await.unwrap(), []);
}

/// Checks the length, waits, and only then writes. It leases to everyone.
#[derive(Clone, Default)]
struct Racy(Arc<Mutex<Vec<Record>>>);

#[async_trait]
impl Ledger for Racy {
    async fn append(&self, expected_seq: u64, records: &[Record]) -> Result<bool> {
        let is_next = self.0.lock().unwrap().len() as u64 == expected_seq;
        tokio::task::yield_now().await;
        self.0.lock().unwrap().extend(records.iter().filter(|_| is_next).cloned());
        Ok(is_next)
    }

    async fn read_from(&self, seq: u64) -> Result<Vec<Record>> {
        Ok(self.0.lock().unwrap().iter().skip(seq as usize).cloned().collect())
    }

    async fn lease(&self) -> Result<Option<Lease>> {
        Ok(Some(Lease::new(())))
    }

    async fn is_leased(&self) -> Result<bool> {
        Ok(false)
    }
}

#[tokio::test]
async fn the_memory_ledger_conforms_and_a_racy_one_does_not() {
    let (sound, racy) = (MemoryLedger::default(), Racy::default());
    assert_eq!(conformance::ledger(|| sound.clone()).await.unwrap(), []);
    assert_eq!(topics(&conformance::ledger(|| racy.clone()).await.unwrap()), ["append", "lease"]);
}
