//! The measurements that takeover's manual quotes.

pub mod corpus;
pub mod cost;
pub mod crash;
pub mod first_run;
pub mod history;
pub mod performance;
pub mod simulation;
pub mod subject;

use takeover_core::{Assessment, Ceilings, Change, Engine, Host, Inspector, ScriptedWorker, Usd};
use takeover_gates::{Gates, Shortcuts};
use takeover_testkit::World;

/// The verifiers that are on by default and need no model, over one gate.
struct Checker(Inspector);

impl Checker {
    /// With no gate, only the rules that read the source are asked.
    async fn new(world: &World, gate: &str) -> Self {
        let builder = Engine::builder(&world.repo, ScriptedWorker::new([])).host(Host::with_env(&world.env));
        let builder =
            if gate == "none" { builder.verifier(Shortcuts::default()) } else { builder.verifier(Gates::new([gate])) };
        Self(builder.inspector("HEAD", Ceilings::new(Usd::dollars(1), 1)).await.unwrap())
    }

    /// What they make of a commit, against its parent.
    async fn assess(&mut self, revision: &str) -> Assessment {
        let repository = self.0.context().repository();
        let (base, candidate) = (repository.commit(&format!("{revision}^")).await, repository.commit(revision).await);
        self.0.assess(Change::new("Make the tests pass.", base.unwrap(), candidate.unwrap()), &[]).await.unwrap()
    }
}
