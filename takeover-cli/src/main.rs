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
use render::terminal;

fn main() -> ExitCode {
    if let Some(code) = takeover::serve_helper() {
        return code;
    }
    let cli: Cli = terminal::arguments();
    let code = terminal::carry_out(tokio::runtime::Builder::new_current_thread(), cli.json, async {
        terminal::log_level()?.into_iter().for_each(|level| terminal::start_logging(&[("", level)]));
        commands::dispatch(cli.command).await
    });
    courier::linger();
    code
}
