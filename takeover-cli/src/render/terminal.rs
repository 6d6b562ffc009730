//! The only place that prints. Everything is made plain first, and a closed pipe never ends a run.

use std::io::{self, IsTerminal, Write};

use takeover_core::{Error, Result};

use super::secrets::cleaned;

/// A command's result. Returns whether it was written.
pub fn out(text: &str) -> bool {
    writeln!(io::stdout(), "{}", cleaned(text).trim_end()).is_ok()
}

/// Part of a result that is still growing. With `--json` it is progress. Returns whether anyone is still reading.
pub fn live(text: &str) -> bool {
    if std::env::args_os().any(|word| word == "--json") {
        writeln!(io::stderr(), "{}", cleaned(text).trim_end()).is_ok()
    } else {
        out(text)
    }
}

pub fn verbatim(value: &impl std::fmt::Display) -> bool {
    writeln!(io::stdout(), "{value}").is_ok()
}

/// Progress, and anything else that is not the result.
pub fn aside(text: &str) {
    writeln!(io::stderr(), "{}", cleaned(text).trim_end()).ok();
}

pub fn is_attended() -> bool {
    io::stdin().is_terminal()
}

/// The owner's reply; `None` at the end of input.
pub fn ask(question: &str) -> Option<String> {
    write!(io::stderr(), "{} ", cleaned(question)).ok();
    io::stdin().lines().next()?.ok().map(|line| line.trim().to_owned())
}

/// Fails, saying that nothing was `done`, unless `is_given` or whoever is at the terminal agrees.
pub fn confirm(is_given: bool, question: &str, done: &str) -> Result<()> {
    let agrees = |reply: String| ["y", "yes", "go"].contains(&reply.to_lowercase().as_str());
    match is_given {
        true => Ok(()),
        false if !is_attended() => {
            Err(Error::usage(format!("nothing was {done}: there is no terminal to confirm at"), "Pass --yes."))
        }
        false if ask(question).is_some_and(agrees) => Ok(()),
        false => Err(Error::usage(format!("nothing was {done}"), "Answer y, or pass --yes.")),
    }
}
