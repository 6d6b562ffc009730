//! What the worker has done with git in its copy: its stash, its other branches, and a reset of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lazy_regex::regex_find;
use walkdir::{DirEntry, WalkDir};

use super::work_copy::WorkCopy;
use crate::base::{OrLog, files, text};
use crate::model::Commit;
use crate::system::Git;

/// Of stashes, and of branches.
const MOST_KEPT: usize = 20;
/// Of all that the worker has staged or committed. More is a build's output, and a patch is made in memory.
const MOST_BYTES: u64 = 100 << 20;
/// The worker has made the files that git reads, and one may be a pipe.
const PATIENCE: Duration = Duration::from_secs(20);
const LOG: &str = "log --reverse --patch --binary --root --format=medium --diff-merges=first-parent --no-ext-diff \
                   --no-textconv --no-color --no-show-signature --src-prefix=a/ --dst-prefix=b/ --ignore-missing";

struct SideWork {
    /// In words.
    what: String,
    /// Of its patch. It is another for other work.
    file: String,
    /// Those that hold it, for `git log`.
    revisions: String,
}

impl WorkCopy<'_> {
    /// The clone's own configuration is the worker's, so only its objects are read.
    fn reader(&self) -> Git {
        self.0.repository.git.clone().env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.root().join(".git/objects"))
    }

    /// Whether its `HEAD` no longer builds on the commit that it was given, as after a reset or a switch.
    pub(crate) async fn is_rewound(&self, task: u64) -> bool {
        let (git, reader) = (self.root().join(".git"), self.reader());
        let head = read(git.join("HEAD"));
        let tip = head
            .trim_end()
            .strip_prefix("ref: ")
            .filter(|it| it.starts_with("refs/") && !it.contains(".."))
            .map_or(head.clone(), |name| read(git.join(name)));
        let Some(given) = self.marker(task).and_then(|it| it.head) else { return false };
        // The owner's branches are packed, and have no file.
        let Some(tip) = commit_in(&tip) else { return true };
        let asking = ["merge-base", "--is-ancestor", given.as_str(), tip];
        tip != given.as_str()
            && !matches!(tokio::time::timeout(PATIENCE, reader.stdout_if_yes(&asking)).await, Ok(Ok(Some(_))))
    }

    /// Names each stash and other branch, and writes what it has beyond the `work` as a patch in `keeping`.
    pub(crate) async fn keep_side_work(&self, task: u64, work: &Commit, keeping: &Path) -> Vec<String> {
        let git = self.root().join(".git");
        let all = Vec::from_iter(stashes(&git).into_iter().chain(branches(&git, work)));
        if all.is_empty() || self.marker(task).is_none() {
            return Vec::new();
        }
        let size: u64 = files_in(&git.join("objects")).flat_map(|it| it.metadata()).map(|it| it.len()).sum();
        let (reader, deadline, mut kept) = (self.reader(), tokio::time::Instant::now() + PATIENCE, Vec::new());
        for SideWork { what, file, revisions } in all {
            let (path, log) = (keeping.join(&file), LOG.split_whitespace().chain(revisions.split_whitespace()));
            if size <= MOST_BYTES {
                match tokio::time::timeout_at(deadline, reader.bytes(&Vec::from_iter(log))).await {
                    Ok(Ok(patch)) if patch.is_empty() => {
                        files::remove(&path).ok();
                        continue;
                    }
                    Ok(patch) => drop(patch.and_then(|it| files::replace(&path, it)).or_log("keeping side work")),
                    Err(_) => {}
                }
            }
            kept.push(if path.exists() {
                format!("{what}, as {file}")
            } else {
                format!("{what}, which could not be kept")
            });
        }
        kept
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    WalkDir::new(folder).follow_root_links(false).into_iter().flatten().filter(|it| it.file_type().is_file())
}

fn read(path: PathBuf) -> String {
    path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
}

fn commit_in(text: &str) -> Option<&str> {
    regex_find!(r"^[0-9a-f]{40,64}\b", text)
}

/// The newest first. The third parent of each has its untracked files.
fn stashes(git: &Path) -> Vec<SideWork> {
    let log = read(git.join("logs/refs/stash"));
    let stash = |commit: &str| SideWork {
        what: "a stash".into(),
        file: format!("stash-{}.patch", &commit[..10]),
        revisions: format!("--no-walk {commit} {commit}^3"),
    };
    log.lines().rev().filter_map(|line| commit_in(line.split_once(' ')?.1)).take(MOST_KEPT).map(stash).collect()
}

/// Those that are not checked out.
fn branches(git: &Path, work: &Commit) -> Vec<SideWork> {
    let (head, heads) = (read(git.join("HEAD")), git.join("refs/heads"));
    let named = |file: DirEntry| {
        let name = file.path().strip_prefix(&heads).ok()?.to_string_lossy().replace('\\', "/");
        Some((name, commit_in(&read(file.into_path()))?.to_owned()))
    };
    let mut all: Vec<_> = files_in(&heads).filter_map(named).collect();
    let current = all.extract_if(.., |(name, _)| head.trim_end() == format!("ref: refs/heads/{name}")).last();
    let current = current.map(|(_, tip)| tip).or(commit_in(&head).map(String::from)).unwrap_or_default();
    let branch = |(name, tip): (String, String)| SideWork {
        what: format!("the branch {}", text::one_line(&name, 100)),
        file: format!("branch-{}.patch", &tip[..10]),
        revisions: format!("{tip} --not {current} {work} --all"),
    };
    all.into_iter().take(MOST_KEPT).map(branch).collect()
}
