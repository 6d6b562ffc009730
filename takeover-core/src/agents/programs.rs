//! Finds an agent's program, and asks it about itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::{At, Error, Result, minutes};
use crate::system::{Env, Host, run_tool};

pub(super) fn locate(given: Option<&Path>, usual: &str, remedy: &str, host: &Host) -> Result<PathBuf> {
    let name = given.unwrap_or(usual.as_ref());
    host.which(name).ok_or_else(|| Error::usage(format!("`{}` was not found", name.display()), remedy))
}

/// Runs the program for a moment, in an empty folder, and returns its two outputs.
pub(super) async fn ask(program: &Path, arguments: &[&str], env: Env, input: &str) -> Result<(String, String)> {
    let (mut command, folder) = (Command::new(program), tempfile::tempdir().at(std::env::temp_dir())?);
    command.args(arguments).current_dir(&folder).env_clear().envs(env);
    let broken = |error| Error::usage(format!("{} does not run: {error}", program.display()), "Install it again.");
    let output = run_tool(command, input.as_bytes(), minutes(1)).await.map_err(broken)?;
    Ok([output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).into())
}
