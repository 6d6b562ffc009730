//! One function for each command.

mod control;
mod demo;
mod detach;
mod doctor;
mod start;
mod supervise;

use takeover_core::{Error, INSIDE_FENCE, Result};

use crate::args::Command;
use crate::render::Report;

pub async fn dispatch(command: Command) -> Result<Report> {
    let is_owners = matches!(
        command,
        Command::Resume { .. } | Command::Supervise(_) | Command::Answer { .. } | Command::Steer { .. }
    );
    if is_owners && std::env::var_os(INSIDE_FENCE).is_some() {
        return Err(Error::usage(
            "this command is the owner's, and was given from inside a run",
            "Put the matter in your report.",
        ));
    }
    match command {
        Command::Run { options, go } => start::run(options, &go).await,
        Command::Plan { options, .. } => start::plan(options).await,
        Command::Init { options, .. } => start::init(options).await,
        Command::Resume { which, reload_config, options, go } => {
            supervise::resume(&which, options, reload_config, go.detach).await
        }
        Command::Supervise(which) => detach::carry_on(&which).await,
        Command::Status(which) => control::status(&which).await,
        Command::Pause(which) => control::pause(&which).await,
        Command::Stop(which) => control::stop(&which).await,
        Command::Punchlist(which) => control::punchlist(&which).await,
        Command::Answer { number, text, excuse, which } => {
            control::answer(&which, number, &text.join(" "), excuse).await
        }
        Command::Steer { text, which } => control::steer(&which, &text.join(" ")).await,
        Command::Clean { run, all } => control::clean(run.as_deref(), all).await,
        Command::Doctor { options } => Ok(doctor::doctor(options).await),
        Command::Demo => demo::demo().await,
    }
}
