//! The command line of `takeover fleet`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use takeover::recipe::FleetLimits;

use super::Confirmation;

#[derive(Subcommand)]
pub enum FleetCommand {
    /// Start a fleet: show what would happen, wait for confirmation, and work until every member is merged
    Run {
        /// The fleet's file
        #[arg(default_value = "fleet.toml")]
        file: PathBuf,
        #[command(flatten)]
        limits: FleetLimits,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Refuse overlapping claims, members that wait for each other and any other mistake. Nothing is spent
    Validate {
        /// The fleet's file
        #[arg(default_value = "fleet.toml")]
        file: PathBuf,
    },
    /// Show each member's state, attempts, last sign of life and spend
    Status(WhichFleet),
    /// Show what has happened to a member
    Log {
        /// The member
        member: String,
        /// Go on showing what happens, until its run ends
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        which: WhichFleet,
    },
    /// Show what a member has changed, or all that is merged
    Diff {
        /// The member
        member: Option<String>,
        #[command(flatten)]
        which: WhichFleet,
    },
    /// Merge what the fleet has merged and verified into your branch
    Accept {
        #[command(flatten)]
        how: super::Acceptance,
        #[command(flatten)]
        which: WhichFleet,
    },
    /// Drop a fleet and its members' runs, with their branches, records and transcripts
    Discard {
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        which: WhichFleet,
    },
    /// End a fleet when the cycles in progress have
    Pause(WhichFleet),
    /// End every fleet in this repository now, and let none start until `fleet resume`
    Stop,
    /// Lift the stop, and carry on with a fleet. Ceilings are the new totals
    Resume {
        /// Read the fleet's file again, for new claims, gates or members
        file: Option<PathBuf>,
        #[command(flatten)]
        which: WhichFleet,
        #[command(flatten)]
        limits: FleetLimits,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Supervise a fleet in a session of its own; `--detach` starts this
    #[command(hide = true)]
    Supervise(WhichFleet),
}

#[derive(Args)]
pub struct WhichFleet {
    /// The fleet to act on [default: the latest]
    #[arg(long, value_name = "ID")]
    pub fleet: Option<String>,
}
