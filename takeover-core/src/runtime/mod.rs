//! The traits that the engine is assembled from, and what it lends to each.

mod authority;
mod context;
mod gateway;
mod invocation;
mod meter;
mod order;
mod program;
mod resources;
mod server;
mod service_ports;
mod services;
mod shared_budget;
mod verifier;
mod worker;

pub use authority::{Authority, ParkEverything};
pub use context::{CommandOutput, Context, ExtraEnv};
pub(crate) use gateway::Api;
pub use invocation::{Finished, Invocation};
pub use order::Order;
pub(crate) use program::Entrance;
pub use program::Program;
pub(crate) use resources::RunResources;
pub(crate) use services::Services;
pub(crate) use shared_budget::Reservation;
pub use shared_budget::SharedBudget;
pub use verifier::Verifier;
pub use worker::{Fact, Outcome, Worker};
