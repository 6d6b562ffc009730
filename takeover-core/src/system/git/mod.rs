//! The `git` program, and the owner's repository as seen through it.

mod aftermath;
mod changes;
mod clones;
mod deliveries;
mod depot;
mod filters;
mod held_out;
mod inspection;
mod leaks;
mod lines;
mod listings;
mod memo;
mod merge;
mod neighbours;
mod objects;
mod plans;
mod records;
mod refs;
mod remotes;
mod repository;
mod rewrites;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

pub use changes::Edit;
pub(crate) use deliveries::Delivered;
pub use depot::Depot;
pub(crate) use inspection::Submodule;
pub(crate) use lines::{carried_over, dropped, restored, telling_lines};
pub use listings::FileChange;
pub(crate) use listings::{Entry, TreeId};
pub use merge::Merged;
pub(crate) use neighbours::link_for;
pub(crate) use records::Records;
pub(crate) use refs::Positions;
pub use remotes::{Heads, Remote, Target};
pub(crate) use repository::FALLBACK_IDENTITY;
pub use repository::Repository;

use crate::base::{Error, FREE_SOME_SPACE, Result, platform, text};
use crate::system::{Env, Host, Input, run_tool};

/// Our folders must be read in full and as they are, whatever suits the owner's checkout, and no hook may run.
const SETTINGS: [&str; 18] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.fsync=loose-object,reference",
    "core.fsyncMethod=batch",
    "index.sparse=false",
    "submodule.recurse=false",
    "color.ui=false",
    "merge.conflictStyle=merge",
    "merge.default=text",
    "i18n.commitEncoding=UTF-8",
];

const FULL_DISK: [&str; 3] = ["No space left on device", "Disk quota exceeded", "Out of diskspace"];

/// A way to call git: where, and with what environment and settings.
#[derive(Clone)]
pub(crate) struct Git {
    program: PathBuf,
    folder: PathBuf,
    env: Env,
    settings: Vec<String>,
    timeout: Duration,
    is_apart: bool,
}

impl Git {
    pub(crate) fn new(host: &Host, folder: &Path) -> Result<Self> {
        let program =
            host.which("git").ok_or_else(|| Error::usage("git is not on PATH", "Install git 2.38 or later."))?;
        let git = Self {
            program,
            folder: folder.into(),
            env: host.env.clone(),
            settings: SETTINGS.map(String::from).into(),
            timeout: host.git_timeout,
            is_apart: false,
        };
        Ok(git
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("LC_ALL", "C"))
    }

    pub(crate) fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub(crate) fn setting(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// Drops our settings, for what is done on the owner's own command.
    pub(crate) fn for_the_owner(self) -> Self {
        Self { settings: Vec::new(), ..self }
    }

    /// Keeps it out of the reach of what signals our process group, such as a terminal that closes. It cannot prompt.
    pub(crate) fn apart(self) -> Self {
        Self { is_apart: true, ..self }
    }

    pub(crate) fn inside(mut self, folder: &Path) -> Self {
        self.folder = folder.into();
        self
    }

    /// Runs git, whatever its exit code. One that is killed has given no answer.
    pub(crate) async fn attempt(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Result<Output> {
        let (mut command, began) = (Command::new(&self.program), Instant::now());
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command.current_dir(&self.folder).env_clear().envs(&self.env);
        if self.is_apart {
            platform::in_own_group(&mut command);
        }
        let output =
            run_tool(command, Input::Whole(input.as_ref()), self.timeout).await.map_err(|error| {
                match error.kind() {
                    std::io::ErrorKind::TimedOut => Error::could_not_run(self.failure(arguments, &error.to_string())),
                    _ => Error::file(&self.folder, &error),
                }
            })?;
        let said = String::from_utf8_lossy(&output.stderr);
        tracing::debug!(
            "git {}: {} in {:.0?} {said}",
            text::clipped(&arguments.join(" "), 300),
            output.status,
            began.elapsed()
        );
        // Callers take other failures for an answer, or for the worker's doing.
        match said.lines().find(|line| FULL_DISK.iter().any(|sign| line.trim_end_matches('.').ends_with(sign))) {
            Some(line) => Err(Error::fault(format!("git: {}", text::one_line(line, 300)), FREE_SOME_SPACE)),
            None if output.status.code().is_none() => Err(self.failure(arguments, &output.status.to_string())),
            None => Ok(output),
        }
    }

    fn failure(&self, arguments: &[&str], said: &str) -> Error {
        let (verb, said) =
            (arguments.iter().find(|word| !word.starts_with('-')).unwrap_or(&""), text::one_line(said, 600));
        Error::fault(
            format!("`git {verb}` failed in {}: {said}", self.folder.display()),
            "Put right what git reports, then try again.",
        )
    }

    /// Runs git with `input`, and returns what it printed.
    pub(crate) async fn feed(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        let output = self.attempt(arguments, input).await?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(arguments, &String::from_utf8_lossy(&output.stderr)))
        }
    }

    pub(crate) async fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.feed(arguments, []).await
    }

    /// What git printed, without the last line break.
    pub(crate) async fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(chomped(&self.bytes(arguments).await?))
    }

    /// What git printed, or `None` if it exited 1, which for these commands means "no".
    pub(crate) async fn stdout_if_yes(&self, arguments: &[&str]) -> Result<Option<String>> {
        self.fed_if_yes(arguments, "").await
    }

    async fn fed_if_yes(&self, arguments: &[&str], input: &str) -> Result<Option<String>> {
        let output = self.attempt(arguments, input).await?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0).then(|| chomped(&output.stdout))),
            _ => Err(self.failure(arguments, &String::from_utf8_lossy(&output.stderr))),
        }
    }

    /// What git printed, or `None` if it refused for any reason. Nothing is ever accepted on such a refusal.
    pub(crate) async fn stdout_if_ok(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.attempt(arguments, []).await?;
        Ok(output.status.success().then(|| chomped(&output.stdout)))
    }

    /// The items that git printed under `-z`.
    pub(crate) async fn list(&self, arguments: &[&str]) -> Result<Vec<Vec<u8>>> {
        let bytes = self.bytes(arguments).await?;
        Ok(bytes.split(|byte| *byte == 0).filter(|item| !item.is_empty()).map(Vec::from).collect())
    }
}

fn chomped(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}

/// Items as git reads them under `-z`.
pub(crate) fn nul_separated(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    items.into_iter().flat_map(|item| [item.as_ref(), b"\0"].concat()).collect()
}
