//! The `takeover` command. It parses, calls the library, and prints.

mod args;
mod call;
mod commands;
mod courier;
mod machine;
mod mcp;
mod platform;
mod render;

use std::process::ExitCode;

use args::Cli;
use clap::Parser;
use render::{Output, terminal};
use takeover::Error;

fn main() -> ExitCode {
    if let Some(code) = takeover::serve_helper() {
        return code;
    }
    let cli = Cli::try_parse().unwrap_or_else(|refusal| {
        if refusal.use_stderr() && std::env::args_os().any(|word| word == "--json") {
            let problem =
                refusal.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
            terminal::json(&Output::from(Error::usage(problem, "See `takeover --help`.")).json, false);
        }
        refusal.exit()
    });
    let output = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => terminal::start_logging().and_then(|()| runtime.block_on(commands::dispatch(cli.command))),
        Err(error) => {
            Err(Error::fault(format!("cannot start: {error}"), "Check the limits on open files and processes."))
        }
    };
    let code = output.unwrap_or_else(Output::from).print(cli.json);
    courier::linger();
    code
}
