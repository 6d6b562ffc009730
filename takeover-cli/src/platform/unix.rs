//! Signals, sessions and the owner's shell, on Linux and macOS.

use std::path::Path;
use std::process::Command;

use takeover::{Error, Result, Stopper};
use tokio::signal::unix::{SignalKind, signal};

/// A hang-up is left alone: under `nohup` it must be ignored, and otherwise it ends the supervisor like any crash.
pub fn stop_on_signal(stopper: Stopper, on_suspend: fn()) -> Result<()> {
    let listen =
        |kind| signal(kind).map_err(|error| Error::fault(format!("cannot handle signals: {error}"), "Try again."));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut suspend = listen(SignalKind::from_raw(rustix::process::Signal::TSTP.as_raw()))?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => stopper.stop(),
                _ = terminate.recv() => stopper.stop(),
                _ = suspend.recv() => on_suspend(),
            }
        }
    });
    Ok(())
}

/// Makes this process outlive the terminal that it was started from.
pub fn leave_terminal() -> Result<()> {
    let left = rustix::process::setsid().map(drop);
    left.map_err(|error| Error::fault(format!("cannot leave the terminal: {error}"), "Use --detach."))
}

/// Options that create a file for its owner's eyes only.
pub fn private_file() -> std::fs::OpenOptions {
    let mut options = std::fs::OpenOptions::new();
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// The owner's editor, which may be given with arguments, on a file.
pub fn editor_on(editor: &str, file: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$0\"")]).arg(file);
    command
}

/// Nothing is needed before the start: the process calls [`leave_terminal`] itself.
pub fn prepare_to_detach(_: &mut Command) {}
