//! A few files on one branch of a remote, which only whoever has seen their latest version can change.

use std::path::Path;

use lazy_regex::regex_is_match;

use super::Git;
use super::remotes::{said, unreached};
use crate::base::{At, Error, Result, Timestamp, platform, text};
use crate::system::Host;

const LOCAL_BRANCH: &str = "refs/heads/depot";

/// Files on one branch of a git remote. Each change is a commit on the last that was seen, so of two writers one is refused.
pub struct Depot {
    git: Git,
    host: Host,
    url: String,
    branch: String,
    head: Option<String>,
}

impl Depot {
    /// One for a branch of `url`, with its local copy in `folder`. It has seen nothing yet.
    pub async fn open(url: &str, branch: &str, folder: &Path, host: &Host) -> Result<Self> {
        platform::create_private_folder(folder).at(folder)?;
        // The remote is the record, so the copy need not survive a crash.
        let git = Git::new(host, folder)?.env("GIT_DIR", folder).setting("core.fsync=none").setting("gc.auto=0");
        git.bytes(&["init", "--quiet", "--bare", "--template="]).await?;
        Ok(Self { git, host: host.clone(), url: url.into(), branch: format!("refs/heads/{branch}"), head: None })
    }

    /// Takes in the latest version, if there is one.
    pub async fn fetch(&mut self) -> Result<()> {
        let wanted = format!("+{}:{LOCAL_BRANCH}", self.branch);
        let command = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", &self.url, &wanted];
        self.head = match self.git.attempt(&command, []).await? {
            output if output.status.success() => Some(self.git.text(&["rev-parse", LOCAL_BRANCH]).await?),
            output if said(&self.host, &output.stderr).contains("couldn't find remote ref") => None,
            output => return Err(unreached(&self.host, &output)),
        };
        Ok(())
    }

    /// A file of the version that was last seen, unless there is no version.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(head) = &self.head else { return Ok(None) };
        self.git.bytes(&["cat-file", "blob", &format!("{head}:{name}")]).await.map(Some)
    }

    /// Writes these files, and keeps the others. Returns false if another writer has made a version since.
    pub async fn write(&mut self, message: &str, files: &[(&str, &[u8])]) -> Result<bool> {
        let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        let committer = format!("takeover <takeover@localhost> {} +0000", Timestamp::now().unix());
        let mut script = format!("commit {LOCAL_BRANCH}\nmark :1\ncommitter {committer}\n").into_bytes();
        script.extend(data(message.as_bytes()));
        script.extend(self.head.iter().flat_map(|head| format!("from {head}\n").into_bytes()));
        for (name, contents) in files {
            script.extend([format!("M 100644 inline {name}\n").into_bytes(), data(contents)].concat());
        }
        script.extend(b"get-mark :1\n");
        let commit = self.git.feed(&["fast-import", "--quiet", "--force"], script).await?;
        // A push that seems to fail may have arrived, and the next builds on this commit either way.
        let commit = self.head.insert(String::from_utf8_lossy(&commit).trim().into());
        let update = format!("{commit}:{}", self.branch);
        let output = self.git.attempt(&["push", "--quiet", "--no-follow-tags", "--", &self.url, &update], []).await?;
        let said = said(&self.host, &output.stderr);
        match output.status.success() {
            true => Ok(true),
            false if regex_is_match!(r"\[rejected\]|but expected|reference already exists|incorrect old", &said) => {
                Ok(false)
            }
            false if said.contains("hook declined") => Err(Error::usage(
                format!("the remote refused a push: {}", text::one_line(&said, 600)),
                "Let this machine push to its branches, then try again.",
            )),
            false => Err(unreached(&self.host, &output)),
        }
    }
}
