//! The `takeover` command. It reads configuration and renders; the engine decides.

mod args;
mod assembly;
mod commands;
mod config;
mod machine;
mod mcp;
mod notify;
mod platform;
mod render;
mod report;

use std::process::ExitCode;

use clap::Parser;
use takeover_core::Error;

use args::Cli;
use render::{Output, terminal};

fn main() -> ExitCode {
    if let Some(code) = takeover_core::serve_helper() {
        return code;
    }
    let cli = Cli::try_parse().unwrap_or_else(|refusal| {
        if refusal.use_stderr() && std::env::args_os().any(|word| word == "--json") {
            let problem =
                refusal.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
            terminal::verbatim(&Output::from(Error::usage(problem, "See `takeover --help`.")).json);
        }
        refusal.exit()
    });
    let output = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(commands::dispatch(cli.command)),
        Err(error) => {
            Err(Error::fault(format!("cannot start: {error}"), "Check the limits on open files and processes."))
        }
    };
    let code = output.unwrap_or_else(Output::from).print(cli.json);
    notify::linger();
    code
}
