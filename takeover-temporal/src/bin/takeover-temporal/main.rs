//! The `takeover-temporal` command. It parses, calls the library, and prints.

mod args;
mod commands;
mod render;
mod terminal;

use std::process::ExitCode;

use args::Cli;
use clap::Parser;
use takeover::Error;
use terminal::Output;

fn main() -> ExitCode {
    if let Some(code) = takeover::serve_helper() {
        return code;
    }
    let cli = Cli::try_parse().unwrap_or_else(|refusal| {
        if refusal.use_stderr() && std::env::args_os().any(|word| word == "--json") {
            let said = refusal.to_string();
            let problem = said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            terminal::json(&Output::from(Error::usage(problem, "See `takeover-temporal --help`.")).json);
        }
        refusal.exit()
    });
    let as_json = cli.json;
    let output = match tokio::runtime::Runtime::new() {
        Ok(runtime) => terminal::start_logging().and_then(|()| runtime.block_on(commands::dispatch(cli))),
        Err(error) => {
            Err(Error::fault(format!("cannot start: {error}"), "Check the limits on open files and processes."))
        }
    };
    output.unwrap_or_else(Output::from).print(as_json)
}
