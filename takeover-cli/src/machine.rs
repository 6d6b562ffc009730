//! This machine as the libraries are shown it, and this program as a process to start.

use std::path::Path;
use std::process::{Command, Stdio};

use takeover::loops::Loops;
use takeover::{Repository, Result, Takeover};
pub use takeover_terminal::HOST;

use crate::platform;

/// The project where the command was typed.
pub async fn here() -> Result<Repository> {
    Takeover::on(HOST.clone()).repository(".").await
}

pub fn store() -> Loops {
    Loops::of(HOST.clone())
}

/// This program, with its output going to `log`.
pub fn in_background(arguments: &[&str], folder: &Path, log: &Path) -> std::io::Result<Command> {
    let output = platform::private_file().create(true).append(true).open(log)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    platform::prepare_to_detach(&mut command);
    Ok(command)
}
