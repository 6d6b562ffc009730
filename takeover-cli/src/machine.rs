//! This machine as the libraries are shown it, and this program as a process to start.

use std::path::Path;
use std::process::{Command, Stdio};

use takeover_core::Host;

use crate::platform;

/// One more webhook, for CI, where secrets come as variables.
pub const WEBHOOK_VARIABLE: &str = "TAKEOVER_WEBHOOK";

/// This machine, with this program as the helper.
pub fn host() -> Host {
    // The webhook is kept even from a worker that has no fence.
    with_helper(Host::with_env(std::env::vars_os().filter(|(name, _)| name != WEBHOOK_VARIABLE)))
}

pub fn with_helper(host: Host) -> Host {
    std::env::current_exe().into_iter().fold(host, Host::helper)
}

/// This program, with its output going to `log`.
pub fn in_background(arguments: &[&str], folder: &Path, log: &Path) -> std::io::Result<Command> {
    let output = platform::private_file().create(true).append(true).open(log)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    platform::prepare_to_detach(&mut command);
    Ok(command)
}
