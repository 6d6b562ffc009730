//! Printing and asking. Everything is masked first, and a closed pipe never ends a run.

use std::io::{self, IsTerminal, Write};

use serde_json::Value;
use takeover::{Error, Result};

use crate::machine::HOST;

/// Without escape sequences or secrets.
pub fn cleaned(text: &str) -> String {
    HOST.secrets().mask(text)
}

/// A command's result. Returns whether it was written.
pub fn out(text: &str) -> bool {
    writeln!(io::stdout(), "{}", cleaned(text).trim_end()).is_ok()
}

pub(crate) fn wants_json() -> bool {
    std::env::args_os().any(|word| word == "--json")
}

/// The result of a command that then goes on.
pub fn at_once(text: &str, value: &Value) -> bool {
    if wants_json() { json(value, false) } else { out(text) }
}

/// Part of a result that is still growing. With `--json` it is progress. Returns whether anyone is still reading.
pub fn live(text: &str) -> bool {
    if wants_json() { writeln!(io::stderr(), "{}", cleaned(text).trim_end()).is_ok() } else { out(text) }
}

/// A result for a program.
pub fn json(value: &Value, is_pretty: bool) -> bool {
    let value = HOST.secrets().mask_json(value.clone());
    let line = takeover::text::json_for_a_terminal(&if is_pretty { format!("{value:#}") } else { value.to_string() });
    writeln!(io::stdout(), "{line}").is_ok()
}

/// Progress, and anything else that is not the result.
pub fn aside(text: &str) {
    writeln!(io::stderr(), "{}", cleaned(text).trim_end()).ok();
}

/// Whether someone can be asked.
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
