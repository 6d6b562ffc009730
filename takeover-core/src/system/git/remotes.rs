//! Where a pull request goes, and what the remotes have there. The owner's remote-tracking refs are not fetched into.

use std::process::Output;

use lazy_regex::regex_is_match;

use super::Repository;
use crate::base::{Error, Result, text};
use crate::model::Commit;
use crate::system::Host;

/// One of the owner's remotes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Remote {
    /// Its name.
    pub name: String,
    /// Its address, which may hold a password.
    pub url: String,
}

/// Where a pull request comes from, and where it goes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Target {
    /// The remote that is pushed to.
    pub from: Remote,
    /// The branch that is pushed.
    pub branch: String,
    /// The remote that is asked to merge it. It is another if the first is a fork.
    pub to: Remote,
    /// The branch there.
    pub base: String,
}

/// Where a [`Target`]'s two branches stand.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Heads {
    /// The base. It is unknown only if it is out of reach, and the fork has nothing of the owner's.
    pub base: Option<Commit>,
    /// The run's branch, if it is there.
    pub branch: Option<Commit>,
}

impl Repository {
    /// Where `branch` is offered for the owner's branch `began_on`, or else for the one that is checked out.
    pub async fn target(&self, branch: &str, began_on: Option<String>) -> Result<Target> {
        let local = began_on.or(self.current_branch().await?).filter(|local| local != branch).ok_or_else(|| {
            Error::usage("the run began on no branch", "Switch to the branch that the pull request should go to.")
        })?;
        let listing = self.git.list(&["config", "--list", "-z"]).await?;
        let listing: Vec<_> = listing.iter().map(|entry| String::from_utf8_lossy(entry).into_owned()).collect();
        let entries = || listing.iter().filter_map(|entry| entry.split_once('\n'));
        let setting = |key: String| entries().rfind(|(name, _)| *name == key).map(|(_, value)| value);
        let with = |field| {
            entries().filter_map(move |(key, value)| Some((key.strip_prefix("remote.")?.strip_suffix(field)?, value)))
        };
        let first = |names: &[Option<&str>]| {
            let named = names.iter().flatten().find_map(|name| with(".url").find(|(it, _)| it == name));
            let remote = named.or(with(".url").next()).map(|(name, url)| Remote { name: name.into(), url: url.into() });
            remote.ok_or_else(|| {
                Error::usage("this repository has no remote to push to", "Add one with `git remote add origin URL`.")
            })
        };
        let tracked = setting(format!("branch.{local}.remote"));
        let default = with(".gh-resolved").find(|(_, value)| *value == "base").map(|(name, _)| name);
        let to = first(&[default, Some("upstream"), tracked, Some("origin")])?;
        let from = first(&[
            setting(format!("branch.{local}.pushremote")),
            setting("remote.pushdefault".into()),
            tracked.filter(|name| *name != "upstream"),
            Some("origin"),
        ])?;
        let merge = setting(format!("branch.{local}.merge")).filter(|_| tracked != Some("."));
        let base = merge.and_then(|name| name.strip_prefix("refs/heads/")).map_or(local.clone(), String::from);
        Ok(Target { from, branch: branch.into(), to, base })
    }

    /// Asks the remotes, and fetches what they name.
    pub async fn heads(&self, Target { from, branch, to, base }: &Target) -> Result<Heads> {
        let pushed_to = self.git.text(&["remote", "get-url", "--push", "--", &from.name]).await?;
        let found = match self.fetched(&to.name, base).await {
            Ok(Some(commit)) => Some(commit),
            Ok(None) => {
                let problem = format!("{} has no branch {base} for a pull request to go to", to.name);
                return Err(Error::usage(problem, "Push that branch first, or take the work with a plain `accept`."));
            }
            Err(error) if from == to => return Err(error),
            Err(error) => {
                let listing = self.over_the_network(&["ls-remote", "--heads", "--", &pushed_to]).await?;
                listing.lines().all(|line| line.contains("refs/heads/takeover/")).then_some(None).ok_or(error)?
            }
        };
        Ok(Heads { base: found, branch: self.fetched(&pushed_to, branch).await? })
    }

    async fn fetched(&self, remote: &str, branch: &str) -> Result<Option<Commit>> {
        let name = format!("refs/heads/{branch}");
        let listing = self.over_the_network(&["ls-remote", "--", remote, &name]).await?;
        let head = listing.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'));
        let Some(head) = head else { return Ok(None) };
        if self.resolve(head).await?.is_none() {
            let quietly =
                ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--refmap="];
            self.over_the_network(&[&["fetch"], &quietly[..], &["--", remote, &name]].concat()).await?;
        }
        self.resolve(head)
            .await?
            .map(Some)
            .ok_or_else(|| Error::could_not_run(format!("{branch} moved while it was fetched")))
    }

    /// Pushes `commit`, and returns why it was refused, if it was. It overwrites nothing but `own`.
    pub(crate) async fn push(&self, target: &Target, commit: &Commit, own: Option<&Commit>) -> Result<Option<String>> {
        let name = format!("refs/heads/{}", target.branch);
        let lease = own.map_or("--no-force".into(), |own| format!("--force-with-lease={name}:{own}"));
        let command = ["push", "--no-follow-tags", &lease, "--", &target.from.name, &format!("{commit}:{name}")];
        let output = self.git.clone().for_the_owner().attempt(&command, []).await?;
        // A hook may give its reason on either stream.
        let said = said(&self.host, &[&output.stdout[..], &output.stderr].concat());
        match output.status.code() {
            Some(0) => Ok(None),
            _ if regex_is_match!(r"\[rejected\].*\((fetch first|non-fast-forward|stale info)\)", &said) => {
                Err(Error::could_not_run(format!("someone pushed to {} just now", target.branch)))
            }
            Some(1) => Ok(Some(said)),
            _ => Err(unreached(&self.host, &output)),
        }
    }

    async fn over_the_network(&self, arguments: &[&str]) -> Result<String> {
        let output = self.git.attempt(arguments, []).await?;
        if output.status.success() {
            Ok(String::from_utf8_lossy(&output.stdout).into())
        } else {
            Err(unreached(&self.host, &output))
        }
    }
}

/// Why git did not get through to a remote, as an outage unless it was turned away.
pub(super) fn unreached(host: &Host, output: &Output) -> Error {
    let said = text::one_line(&said(host, &output.stderr), 600);
    let is_for_good = regex_is_match!(
        r"(?i)authentication failed|could not read (user|pass)|permission.*denied|error: 40[134]|not found|not exist|not appear to be a git|host key|transport .* not allowed",
        &said
    );
    match is_for_good {
        true => Error::fault(
            format!("the remote turned git away: {said}"),
            "Check its address and your login, then try again.",
        ),
        false => Error::could_not_run(format!("the remote is out of reach: {said}")),
    }
}

pub(super) fn said(host: &Host, printed: &[u8]) -> String {
    text::tail(host.secrets().mask(&String::from_utf8_lossy(printed)).trim(), 2000)
}
