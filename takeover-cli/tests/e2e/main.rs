//! The `takeover` binary and the real Claude Code CLI, against a scripted model on loopback.
#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test, as it should")]

mod agents;
mod checkpoints;
mod checks;
mod colleagues;
mod configuration;
mod delivery;
mod equipment;
mod faults;
mod fence;
mod first_run;
mod fleets;
mod following;
mod forges;
mod formats;
mod goals;
mod keys;
mod leaks;
mod library;
mod logins;
mod long_runs;
mod loops;
mod manual;
mod money;
mod network;
mod night;
mod notifications;
mod plan_edits;
mod plans;
mod plugin;
mod processes;
mod queue;
mod registries;
mod report;
mod revising;
mod routing;
mod self_test;
#[cfg(feature = "serve")]
mod serve;
mod walk;
mod watch;
mod workspaces;

use std::ops::{Deref, DerefMut};

use serde_json::Value;
use takeover_testkit::model::{Model, Step, WORKER};
use takeover_testkit::{CALC, CLAUDE, GATE, Outcome, Running, World};

const TAKEOVER: &str = env!("CARGO_BIN_EXE_takeover");
const DONE: i32 = 0;
const FAILED: i32 = 1;
const USAGE: i32 = 2;
const BRAKED: i32 = 3;
const STOPPED: i32 = 4;
const NEEDS_OWNER: i32 = 5;
const REJECTED: i32 = 6;

/// A world with Claude Code installed.
struct Rig {
    world: World,
    model: Model,
}

impl Rig {
    fn new(worker: impl IntoIterator<Item = Step>) -> Self {
        Self::with(CALC, CLAUDE, worker)
    }

    fn with(files: &[(&str, &str)], version: &str, worker: impl IntoIterator<Item = Step>) -> Self {
        let mut world = World::new(files);
        let model = world.install_claude(version);
        model.script(WORKER, worker);
        Self { world, model }
    }

    fn start(&self, arguments: &[&str]) -> Running {
        Running::start(self.command(self.reachable(TAKEOVER)).args(arguments))
    }

    fn takeover(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    /// A command that is typed in a folder of the checkout.
    fn within(&self, folder: &str, arguments: &[&str]) -> Outcome {
        Running::start(self.command(TAKEOVER).current_dir(self.repo.join(folder)).args(arguments)).finish()
    }

    /// Starts a goal run. `more` may replace the gate and the ceilings, and turn review on.
    fn start_goal(&self, more: &[&str]) -> Running {
        let defaults = [["--gate", GATE], ["--max-usd", "50"], ["--max-cycles", "3"], ["--review", "off"]];
        let defaults = defaults.iter().filter(|[flag, _]| !more.contains(flag)).flatten().copied();
        // Claude Code is started once more for each role that has a model, which is most of a short test's time.
        let has_routing = more
            .iter()
            .any(|flag| ["--mode", "--model", "--role", "--effort", "--implementer", "--checker"].contains(flag));
        let defaults = defaults.chain(["--mode", "custom"].into_iter().filter(|_| !has_routing));
        self.start(
            &["run", "Make the tests pass.", "--yes", "--json"]
                .into_iter()
                .chain(defaults)
                .chain(more.iter().copied())
                .collect::<Vec<_>>(),
        )
    }

    fn goal(&self, more: &[&str]) -> Outcome {
        self.start_goal(more).finish()
    }

    fn status(&self) -> Value {
        self.takeover(&["status", "--json"]).expect(DONE).json()
    }

    /// One of the latest run's files.
    fn record(&self, name: &str) -> String {
        self.read(format!(".takeover/runs/{}/{name}", self.status()["run"].as_str().unwrap()))
    }

    /// A file on the latest run's branch.
    fn work(&self, path: &str) -> String {
        self.show(self.status()["branch"].as_str().unwrap(), path)
    }

    /// Everything that the worker had been shown by its last request.
    fn shown(&self) -> String {
        self.model.asked(WORKER).last().unwrap().text()
    }

    fn until_running(&self, command: &str) {
        takeover_testkit::until(command, || self.processes().iter().any(|process| process.starts_with(command)));
    }

    /// Runs `test` under each tier of Linux, as this user and, if that is root, as one who is not.
    fn under_each_tier(test: impl Fn(Self, &str)) {
        let users = if takeover_testkit::is_root() { &[false, true][..] } else { &[false] };
        for (tier, is_ordinary) in
            ["bubblewrap", "Landlock"].into_iter().flat_map(|tier| users.iter().map(move |it| (tier, *it)))
        {
            eprintln!("under {tier}, as {}", if is_ordinary { "nobody" } else { "this user" });
            let mut rig = Self::new([]);
            if tier == "Landlock" {
                rig.forbid_bubblewrap();
            }
            rig.world.is_nobodys = is_ordinary;
            test(rig, tier);
        }
    }

    /// Saves a subscription login, as `claude auth login` would.
    fn log_in(&self) {
        let login = r#"{"claudeAiOauth": {"accessToken": "made-up-access", "refreshToken": "made-up-refresh",
            "expiresAt": 4102444800000, "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"},
            "mcpOAuth": {"other": "made-up-mcp-token"}}"#;
        self.write(self.home.join(".claude/.credentials.json"), login);
    }
}

impl Deref for Rig {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

#[track_caller]
fn assert_dollars(run: &Value, expected: f64) {
    let spent = run["spent_usd"].as_f64().unwrap();
    assert!((spent - expected).abs() < 1e-5, "spent {spent}, expected {expected}");
}

/// A reply that asks a question which only the owner may answer.
fn asking(status: &str, question: &str) -> Step {
    let question = serde_json::json!({ "question": question, "recommendation": "It's ready; ship", "kind": "ship" });
    takeover_testkit::model::reply(
        serde_json::json!({ "status": status, "summary": question["question"], "decisions_needed": [question] }),
    )
}
