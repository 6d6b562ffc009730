//! The traits that the engine is assembled from, and what it lends to each.

mod authority;
mod context;
mod invocation;
mod order;
mod resources;
mod services;
mod shared_budget;
mod verifier;
mod worker;

pub use authority::{Authority, ParkEverything};
pub use context::{CommandOutput, Context, ExtraEnv};
pub use invocation::{Finished, Invocation, Program};
pub use order::Order;
pub(crate) use resources::RunResources;
pub(crate) use services::Services;
pub(crate) use shared_budget::Reservation;
pub use shared_budget::SharedBudget;
pub use verifier::Verifier;
pub use worker::{Fact, Outcome, Worker};
