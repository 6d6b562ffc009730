//! The only place that prints. Everything is masked first.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::LazyLock;

use serde_json::{Value, json};
use takeover::{Error, Host, Result};
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// This machine, with this program as the helper.
pub static HOST: LazyLock<Host> =
    LazyLock::new(|| std::env::current_exe().into_iter().fold(Host::current(), Host::helper));

/// How a command ends, for people and for programs.
pub struct Output {
    pub text: String,
    pub json: Value,
    pub code: u8,
}

impl Output {
    pub fn print(self, as_json: bool) -> ExitCode {
        match (as_json, self.json.get("state").is_none() && self.code != 0) {
            (_, true) => aside(&self.text),
            (false, _) => drop(writeln!(io::stdout(), "{}", HOST.secrets().mask(&self.text).trim_end())),
            (true, _) => {}
        }
        if as_json {
            json(&self.json);
        }
        self.code.into()
    }
}

impl From<Error> for Output {
    fn from(error: Error) -> Self {
        let text = format!("error: {error}\n{}", error.remedy().unwrap_or_default());
        let code = if matches!(error, Error::Usage { .. }) { 2 } else { 1 };
        Self { text, json: json!({ "error": error.to_string(), "remedy": error.remedy() }), code }
    }
}

pub fn json(value: &Value) {
    writeln!(
        io::stdout(),
        "{}",
        takeover::text::json_for_a_terminal(&HOST.secrets().mask_json(value.clone()).to_string())
    )
    .ok();
}

/// Progress, and anything else that is not the result.
pub fn aside(text: &str) {
    writeln!(io::stderr(), "{}", HOST.secrets().mask(text).trim_end()).ok();
}

/// Shows the terms, and fails unless `is_given` or whoever is at the terminal agrees.
pub fn confirm(terms: &str, is_given: bool) -> Result<()> {
    aside(terms);
    if is_given {
        return Ok(());
    } else if !io::stdin().is_terminal() {
        return Err(Error::usage("nothing was started: there is no terminal to confirm at", "Pass --yes."));
    }
    write!(io::stderr(), "Go? [y/N] ").ok();
    match io::stdin().lines().next() {
        Some(Ok(reply)) if ["y", "yes", "go"].contains(&reply.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Error::usage("nothing was started", "Answer y, or pass --yes.")),
    }
}

/// Shows what a host does. `TAKEOVER_LOG` adds the libraries' log, Temporal's too.
pub fn start_logging() -> Result<()> {
    let level = HOST.var("TAKEOVER_LOG").map(|level| level.to_string_lossy().trim().parse::<LevelFilter>()).transpose();
    let level = level.map_err(|_| Error::usage("TAKEOVER_LOG names no level", "Set it to debug, trace or off."))?;
    let targets = Targets::new()
        .with_target("takeover", level.unwrap_or(LevelFilter::INFO))
        .with_target("temporalio", level.map_or(LevelFilter::ERROR, |level| level.min(LevelFilter::INFO)));
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Log);
    tracing_subscriber::registry().with(format).with(targets).with(filter_fn(|it| it.is_event())).init();
    Ok(())
}

struct Log;

impl Write for Log {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        aside(&String::from_utf8_lossy(entry));
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
