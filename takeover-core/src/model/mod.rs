//! What a run is, and what follows from what. Nothing here reads or writes anything, or starts anything.

mod agenda;
mod ceilings;
mod commit;
mod delivery;
mod destination;
mod event;
mod failure;
mod fence;
mod item;
mod ledger;
pub(crate) mod message;
mod metering;
pub(crate) mod plan;
mod question;
mod reply;
mod role;
mod settings;
mod state;
mod verification;

pub(crate) use agenda::{Agenda, ItemOutcome, Resolution};
pub use ceilings::{Budget, Ceilings, Limit};
pub use commit::Commit;
pub use delivery::{Delivery, Feedback, Followed, Following, PullRequest, PullState, Revision};
pub use destination::Destination;
pub use event::{
    Call, Conclusion, Ending, Event, Fire, Next, Record, Referral, Replanned, Request, RunKind, Settlement, Start, Wait,
};
pub use failure::Failure;
pub use fence::{Fence, Network, Opening, Party, Profile, Refusal, Tier};
pub use item::{Item, ItemStatus};
pub use ledger::{Lease, Ledger, Store};
pub use metering::Metering;
pub use plan::{EditAction, Plan, PlanEdit};
pub(crate) use plan::{LARGEST_PLAN, PlanFiles};
pub use question::{Decision, Question, QuestionKind, Ruling};
pub use reply::{Claim, LoopReport, WorkerReport};
pub(crate) use reply::{FireReport, SimplifyReport, schema_of};
pub use role::Role;
pub(crate) use settings::TimeLimits;
pub use settings::{Charter, LoopKind, PlanFile, Project, Service, Settings, Timeouts};
pub use state::{CycleResult, ItemReport, Parked, Revised, RunState, State, Status, Terms, Unpaid};
pub(crate) use state::{Phase, Task, in_dollars, in_words};
pub(crate) use verification::grouped;
pub use verification::{
    Assessment, Change, Check, Criterion, Evidence, Excuse, Finding, Judgement, Measurement, Occasion, PlanOutline,
    Probe, Proof, Replan, Stage, TestCounts, Verdict, VerifierInfo, Weight,
};
