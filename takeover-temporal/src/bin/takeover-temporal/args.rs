//! The command line. The comments here are its help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use takeover::Usd;
use takeover::recipe::{HowToFollow, Recipe, Spelled, hiding_the_task};

const EXIT_CODES: &str =
    "Exit codes: 0 done, 1 failed, 2 usage or configuration, 3 braked, 4 stopped, 5 needs the owner.";

/// Run takeover on many machines, with Temporal.
#[derive(Parser)]
#[command(name = "takeover-temporal", version, after_help = EXIT_CODES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The Temporal server [default: as for Temporal's own tools, or localhost:7233]
    #[arg(long, global = true, value_name = "ADDRESS", display_order = 900)]
    pub server: Option<String>,
    /// The queue that one set of hosts shares
    #[arg(long, global = true, value_name = "NAME", default_value = "takeover", display_order = 901)]
    pub task_queue: String,
    /// Print one JSON object on standard output, however the command ends
    #[arg(long, global = true, display_order = 902)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make this machine a host, until Ctrl-C hands its runs to the others
    Work(Work),
    /// Start a run in each repository. The same submission twice starts nothing twice
    #[command(mut_arg("poll", |arg| arg.requires("pr")), mut_arg("merge", |arg| arg.requires("pr")))]
    Submit(Box<Submit>),
    /// Show where a run or a batch stands, or else every run that has not ended
    Status {
        /// A run's id, or a batch's name
        id: Option<String>,
        /// First wait until each has ended, or needs you
        #[arg(long)]
        wait: bool,
    },
    /// Answer a run's question
    Answer {
        /// The run's id
        run: String,
        /// The question's number
        number: u32,
        /// Your answer
        #[arg(required = true)]
        text: Vec<String>,
        /// Also let pass the suspect finding that the question is about
        #[arg(long)]
        excuse: bool,
    },
    /// Add an order, from the next cycle on
    Steer {
        /// A run's id, or a batch's name
        id: String,
        /// The order
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// End a run or a batch now. Its work is kept
    Stop {
        /// A run's id, or a batch's name
        id: String,
    },
    /// Carry on with runs that were stopped, braked or failed. Options amend them; ceilings are the new totals
    #[command(mut_args(hiding_the_task))]
    Resume(Box<Resume>),
}

#[derive(Args)]
pub struct Work {
    /// A private git repository that every host may push to, and that holds nothing else
    #[arg(long, value_name = "URL")]
    pub store: String,
    /// How many runs to work at once
    #[arg(long, value_name = "N", default_value = "2")]
    pub jobs: NonZeroUsize,
    /// What runs may do here [default: ~/.config/takeover/host.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
}

#[derive(Args)]
pub struct Submit {
    /// A repository, by the address that hosts clone (repeatable)
    #[arg(long = "repo", value_name = "URL", required_unless_present = "repos")]
    pub repositories: Vec<String>,
    /// A file with one address on each line
    #[arg(long, value_name = "FILE")]
    pub repos: Option<PathBuf>,
    /// The branch to start from [default: each repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<String>,
    /// Do it again, even if the same was submitted before
    #[arg(long)]
    pub fresh: bool,
    /// How long a host may be silent before its runs go to another [default: 40s]
    #[arg(long, value_name = "DURATION")]
    pub patience: Option<Spelled<Duration>>,
    /// Open a pull request when the work is done, and follow it until it is merged or closed
    #[arg(long, help_heading = "The pull request")]
    pub pr: bool,
    #[command(flatten)]
    pub following: HowToFollow,
    #[command(flatten)]
    pub terms: Terms,
}

#[derive(Args)]
pub struct Resume {
    /// A run's id, or a batch's name
    pub id: String,
    #[command(flatten)]
    pub terms: Terms,
}

#[derive(Args)]
pub struct Terms {
    #[command(flatten)]
    pub options: Recipe,
    /// The most that all of the batch's runs may spend together [default: the sum of their own ceilings]
    #[arg(long, value_name = "USD", help_heading = "Ceilings")]
    pub batch_max_usd: Option<Spelled<Usd>>,
    /// Confirm without being asked
    #[arg(long, short, help_heading = "Starting")]
    pub yes: bool,
    /// Wait until each run has ended, or needs you
    #[arg(long, help_heading = "Starting")]
    pub wait: bool,
}
