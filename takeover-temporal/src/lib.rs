//! Runs takeover on many machines, with [Temporal](https://temporal.io).
//!
//! A [`Station`] makes a machine a host. A [`Cluster`] sends it a [`Submission`], and reads and directs the runs from
//! anywhere. Each run is one workflow, whose activities call the same `step()` as a local run. Its journal and commits are
//! kept in a git remote, the store, and never pass through the server.
//!
//! ```no_run
//! use takeover::{Recipe, Usd};
//! use takeover_temporal::{Cluster, Submission};
//!
//! # async fn example() -> takeover::Result<()> {
//! let recipe = Recipe::goal("Get the tests passing.").ceilings(Usd::dollars(5), 4);
//! let batch = Submission::new(recipe, ["https://example.com/acme/calc.git"]).check()?;
//! let cluster = Cluster::connect(Some("localhost:7233"), "takeover").await?;
//! cluster.submit(&batch).await?;
//! for run in batch.runs() {
//!     println!("{}", cluster.wait(run).await?.phase);
//! }
//! # Ok(())
//! # }
//! ```

mod activities;
mod addresses;
mod cluster;
mod messages;
mod serving;
mod standing;
mod station;
mod submission;
mod workflows;

pub use addresses::read_repositories;
pub use cluster::{Cluster, Receipt};
pub use standing::{Phase, Problem, Standing};
pub use station::{Bounds, Station};
pub use submission::{Batch, Submission};
