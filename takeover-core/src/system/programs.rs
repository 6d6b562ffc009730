//! What is found out, or done, by starting a program on the host.

use std::path::Path;
use std::time::Duration;

use crate::base::{Error, Exit, Result, minutes, text};
use crate::model::Tier;
use crate::system::{Git, Host, Launch, Launcher, launcher};

impl Host {
    /// The strongest confinement that works here, found by trying it.
    pub async fn tier(&self) -> Tier {
        launcher::probe::tier(self).await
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

    /// Runs the owner's GitHub CLI in `folder`, for a minute at most, and returns what it printed.
    pub async fn gh(&self, arguments: &[&str], folder: &Path) -> Result<String> {
        match self.gh_attempt(arguments, folder).await? {
            (output, None) => Ok(output.trim().into()),
            (_, Some(failure)) => Err(failure),
        }
    }

    /// The same, with the first 32 MB of what it printed even if it failed.
    pub async fn gh_attempt(&self, arguments: &[&str], folder: &Path) -> Result<(String, Option<Error>)> {
        let missing = || Error::usage("gh, the GitHub CLI, is not on PATH", "Install it, and run `gh auth login`.");
        let argv = [self.which("gh").ok_or_else(missing)?.into()].into_iter().chain(arguments.iter().map(Into::into));
        let mut launch =
            Launch { argv: argv.collect(), folder: folder.into(), env: self.env.clone(), ..Launch::default() };
        launch.env.retain(|name, _| name != "GH_FORCE_TTY" && name != "CLICOLOR_FORCE");
        let (exit, output, errors) =
            Launcher::unfenced(self.clone()).capture_up_to(32 << 20, launch, minutes(1)).await?;
        let problem = match exit {
            Exit::Code(0) => return Ok((output, None)),
            Exit::Code(4) => "gh is not logged in; run `gh auth login`".into(),
            _ => format!(
                "`gh {}` {exit}: {}",
                arguments[..arguments.len().min(2)].join(" "),
                text::one_line(&errors, 500)
            ),
        };
        let may_pass = lazy_regex::regex_is_match!(
            r"(?i)(HTTP|status code:) (5\d\d|429)|rate limit|connecting to|connection re|dial |timed? ?out|\bEOF\b",
            &problem
        );
        let remedy = "Put right what gh reports, then try again. It is safe to repeat.";
        Ok((output, Some(if may_pass { Error::could_not_run(problem) } else { Error::fault(problem, remedy) })))
    }
}
