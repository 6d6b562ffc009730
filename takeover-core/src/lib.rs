//! Hand a coding agent a goal, and get back verified work.
//!
//! An [`Engine`] is a program, not a model. In each cycle it checks the brakes, gives a [`Worker`] its orders, stores
//! the work as a commit, has every [`Verifier`] examine that commit, puts the worker's questions to an [`Authority`],
//! and records it all in a [`Ledger`]. The agent that does the work never grades it.
//!
//! ```no_run
//! use takeover_core::{Ceilings, Change, ClaudeCode, Engine, Usd, Verdict};
//!
//! # async fn example() -> takeover_core::Result<()> {
//! let mut engine = Engine::builder(".", ClaudeCode::default())
//!     .verifier(|_: &Change| Verdict::default())
//!     .start("Write a README.", Ceilings::new(Usd::dollars(5), 4))
//!     .await?;
//! println!("{}", engine.run().await?);
//! # Ok(())
//! # }
//! ```
//!
//! Ready-made verifiers are in `takeover-gates`. This crate prints nothing and installs no signal handler: follow a run
//! with an [`Observer`], and end it with a [`Stopper`] or a [`Control`].

mod agenda;
mod authority;
mod brakes;
mod checkpoint;
pub mod conformance;
mod context;
mod control;
mod delivery;
mod engine;
mod error;
mod event;
mod fence;
mod files;
pub mod fleet;
mod git;
mod host;
mod launcher;
mod ledger;
pub mod loops;
mod money;
mod output;
mod plan;
mod platform;
mod prompts;
mod receipt;
mod recorder;
mod report;
mod runs;
mod settings;
mod state;
pub mod text;
mod time;
mod verifier;
mod views;
mod worker;
mod workspace;

pub use async_trait::async_trait;
pub use authority::{Authority, Operator, ParkEverything, Rules, Ruling};
pub use brakes::{Brake, Budget, Ceilings, Limit};
pub use checkpoint::{Checkpoint, DirtyTree, LiveProcess, PausedFleet, PausedRun, Unattended, Unfinished};
pub use context::{CommandOutput, Context, ExtraEnv};
pub use control::Control;
pub use delivery::{Landed, Landing};
pub use engine::{Amendment, Builder, Engine, Inspector, PreparedRun, Step, Stopper};
pub use error::{Error, Result};
pub use event::{
    Call, Conclusion, Ending, Event, Fire, Followed, Next, Record, Referral, Replanned, Request, Settlement, Start,
    Wait,
};
pub use fence::{Fence, INSIDE_FENCE, Opening, Profile, Secrets};
pub use git::{Commit, Edit, FileChange, Merged, Repository};
pub use host::Host;
pub use launcher::{Exit, Tier, serve_helper};
pub use ledger::{Journal, Lease, Ledger, MemoryLedger};
pub use money::{Spend, Usd};
pub use plan::{EditAction, Plan, PlanEdit, draft_plan};
pub use prompts::PROMPTS;
pub use receipt::Receipt;
pub use recorder::{Activity, Observer};
pub use report::{Claim, LoopReport, Question, QuestionKind, WorkerReport};
pub use runs::{Run, Runs};
pub use settings::{Charter, LoopKind, PlanFile, Project, Service, Settings, Timeouts};
pub use state::{CycleResult, Decision, Item, ItemReport, ItemStatus, Parked, RunState, State, Status};
pub use time::{Clock, Timestamp, brief_duration, parse_duration};
pub use verifier::{
    Assessment, Change, Check, Excuse, Finding, Measurement, Occasion, PlanOutline, Replan, Stage, Terms, TestCounts,
    Verdict, Verifier, VerifierInfo, Weight,
};
pub use worker::claude::{self, ClaudeCode};
pub use worker::{
    Cast, Codex, CommandWorker, Convention, Fact, Failure, Finished, Invocation, Metering, Order, Outcome, Price,
    Prices, Program, Role, ScriptStep, ScriptedWorker, Tokens, Worker,
};
pub use workspace::Checkout;
