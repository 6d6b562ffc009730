//! What is found out, or done, by starting a program on the host.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::base::{Exit, Result};
use crate::model::Tier;
use crate::system::{Git, Host, Launch, Launcher, launcher};

impl Host {
    /// The strongest confinement that works here, found by trying it.
    pub async fn tier(&self) -> Tier {
        launcher::probe(self).await
    }

    /// The version of git here, as it gives it.
    pub async fn git_version(&self) -> Result<String> {
        Git::new(self, Path::new("."))?.text(&["--version"]).await
    }

    /// Runs one of the owner's own shell commands in their home folder, outside any fence, with the file `input` on its
    /// standard input. It is ended after `patience`, with all that it started. Returns how it ended and what it printed.
    pub async fn shell(&self, command: &str, input: &Path, patience: Duration) -> Result<(Exit, String)> {
        let launch = Launch { stdin: Some(input.into()), ..Launch::shell(command, self.home(), self.env.clone()) };
        let (exit, output, _) = Launcher::unfenced(self.clone()).capture(launch, patience).await?;
        Ok((exit, output))
    }

    /// Runs one of the owner's own programs in `folder`, outside any fence and with no input. It is ended after
    /// `patience`, with all that it started. Returns how it ended, its output and its errors.
    pub async fn run(
        &self,
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        folder: &Path,
        patience: Duration,
    ) -> Result<(Exit, String, String)> {
        let (argv, env) = (argv.into_iter().map(Into::into).collect(), self.env.clone());
        let launch = Launch { argv, folder: folder.into(), env, ..Default::default() };
        Launcher::unfenced(self.clone()).capture(launch, patience).await
    }
}
