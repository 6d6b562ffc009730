//! Small projects with a script for an agent, which the demonstration and the self-test run on.

use std::path::Path;
use std::process::Command;

use takeover::{Error, Result};

/// The names and texts of files in the folder `demo`.
macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../demo/", $name)))),*] };
}
pub(super) use files;

/// Makes a repository that has these files in its one commit.
pub fn create<'a>(project: &Path, files: impl IntoIterator<Item = (&'a str, String)>, message: &str) -> Result<()> {
    commit(project, files, message).map_err(|error| {
        Error::fault(format!("the sample project could not be made: {error}"), "Check that git is installed.")
    })
}

fn commit<'a>(
    project: &Path,
    files: impl IntoIterator<Item = (&'a str, String)>,
    message: &str,
) -> std::io::Result<()> {
    std::fs::create_dir(project)?;
    for (name, text) in files {
        // A checkout on Windows may have changed the ends of their lines.
        std::fs::write(project.join(name), text.replace('\r', ""))?;
    }
    let setting = |name, value| ["config", name, value];
    let (name, email) = (setting("user.name", "takeover"), setting("user.email", "takeover@localhost"));
    for arguments in [&["init", "-b", "main"][..], &name, &email, &["add", "."], &["commit", "-m", message]] {
        // The owner's git configuration could ask for a signature, or run a hook.
        let mut git = Command::new("git");
        git.args(arguments).current_dir(project).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let output = git.output()?;
        if !output.status.success() {
            return Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr).into_owned()));
        }
    }
    Ok(())
}
