//! The only place that prints. Everything is made plain first, and a closed pipe never ends a run.

use std::io::{self, IsTerminal, Write};

use takeover_core::text::plain;

/// A command's result. Returns whether it was written.
pub fn out(text: &str) -> bool {
    writeln!(io::stdout(), "{}", plain(text).trim_end()).is_ok()
}

/// Part of a result that is still growing. With `--json` it is progress. Returns whether anyone is still reading.
pub fn live(text: &str) -> bool {
    if std::env::args_os().any(|word| word == "--json") {
        writeln!(io::stderr(), "{}", plain(text).trim_end()).is_ok()
    } else {
        out(text)
    }
}

pub fn json(value: &serde_json::Value) -> bool {
    writeln!(io::stdout(), "{value}").is_ok()
}

/// Progress, and anything else that is not the result.
pub fn aside(text: &str) {
    writeln!(io::stderr(), "{}", plain(text).trim_end()).ok();
}

pub fn is_attended() -> bool {
    io::stdin().is_terminal()
}

/// The owner's reply; `None` at the end of input.
pub fn ask(question: &str) -> Option<String> {
    write!(io::stderr(), "{question} ").ok();
    io::stdin().lines().next()?.ok().map(|line| line.trim().to_owned())
}
