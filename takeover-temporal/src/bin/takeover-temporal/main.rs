//! The `takeover-temporal` command. It parses, calls the library, and prints.

mod args;
mod commands;
mod render;

use std::process::ExitCode;

use args::Cli;
use takeover_terminal::{self as terminal, LevelFilter};

fn main() -> ExitCode {
    if let Some(code) = takeover::serve_helper() {
        return code;
    }
    let cli: Cli = terminal::arguments();
    terminal::carry_out(tokio::runtime::Builder::new_multi_thread(), cli.json, async {
        // A host shows what it does, and Temporal's own log is long.
        let level = terminal::log_level()?;
        let temporals = level.map_or(LevelFilter::ERROR, |level| level.min(LevelFilter::INFO));
        terminal::start_logging(&[("takeover", level.unwrap_or(LevelFilter::INFO)), ("temporalio", temporals)]);
        Box::pin(commands::dispatch(cli)).await
    })
}
