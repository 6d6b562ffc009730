//! Keeps what the worker has left in its stash or on another branch, which goes with the work copy.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lazy_regex::regex_find;
use walkdir::WalkDir;

use super::work_copy::WorkCopy;
use crate::base::{OrLog, files, text};
use crate::model::Commit;

/// Of stashes, and of branches.
const MOST_KEPT: usize = 20;
/// Of all that the worker has committed. More is a build's output.
const MOST_BYTES: u64 = 10 << 20;
/// The worker has made the files that git reads, and one may be a pipe.
const PATIENCE: Duration = Duration::from_secs(20);
const LOG: &str = "log --reverse --patch --binary --root --format=medium --diff-merges=first-parent --no-ext-diff \
                   --no-textconv --no-color --no-show-signature --src-prefix=a/ --dst-prefix=b/ --ignore-missing";

impl WorkCopy<'_> {
    /// Names each of those, and writes what it has beyond the `work` as a patch in `keeping`.
    pub(crate) async fn keep_side_work(&self, task: u64, work: &Commit, keeping: &Path) -> Vec<String> {
        let (git, mut kept) = (self.root().join(".git"), Vec::new());
        let all = [stashes(&git), branches(&git, work)].concat();
        if all.is_empty() || self.marker(task).is_none() {
            return kept;
        }
        let sizes = WalkDir::new(git.join("objects")).into_iter().flatten().flat_map(|it| it.metadata());
        let is_small = sizes.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>() <= MOST_BYTES;
        // The clone's own configuration is the worker's, so only its objects are read.
        let reader = self.0.repository.git.clone().env("GIT_ALTERNATE_OBJECT_DIRECTORIES", git.join("objects"));
        for (what, revisions) in all {
            let log = Vec::from_iter(LOG.split_whitespace().chain(revisions.split_whitespace()));
            let read =
                async { tokio::time::timeout(PATIENCE, reader.bytes(&log)).await.ok()?.or_log("reading side work") };
            match if is_small { read.await } else { None } {
                Some(patch) if patch.is_empty() => {}
                Some(patch) => {
                    let is_taken =
                        |name: &String| std::fs::read(keeping.join(name)).is_ok_and(|earlier| earlier != patch);
                    let file = text::first_free(&format!("{}.patch", text::words(&what).join("-")), '.', is_taken);
                    let is_kept = files::replace(&keeping.join(&file), patch).or_log("keeping side work").is_some();
                    kept.push(if is_kept { format!("{what}, as {file}") } else { what });
                }
                None => kept.push(format!("{what}, which could not be kept")),
            }
        }
        kept
    }
}

fn read(path: PathBuf) -> String {
    path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
}

fn commit_in(text: &str) -> Option<&str> {
    regex_find!(r"^[0-9a-f]{40,64}\b", text)
}

/// The newest first, each with the revisions that hold it. Its third parent has the untracked files.
fn stashes(git: &Path) -> Vec<(String, String)> {
    let log = read(git.join("logs/refs/stash"));
    let commits = log.lines().rev().filter_map(|line| commit_in(line.split_once(' ')?.1)).take(MOST_KEPT);
    commits.enumerate().map(|(number, it)| (format!("stash {number}"), format!("--no-walk {it} {it}^3"))).collect()
}

/// The same for those that are not checked out.
fn branches(git: &Path, work: &Commit) -> Vec<(String, String)> {
    let (head, heads) = (read(git.join("HEAD")), git.join("refs/heads"));
    let files = WalkDir::new(&heads).follow_root_links(false).into_iter().flatten();
    let branch = |file: walkdir::DirEntry| {
        let name = file.path().strip_prefix(&heads).ok()?.to_string_lossy().replace('\\', "/");
        Some((name, commit_in(&read(file.into_path()))?.to_owned()))
    };
    let mut all: Vec<_> = files.filter_map(branch).collect();
    let current = all.extract_if(.., |(name, _)| head.trim_end() == format!("ref: refs/heads/{name}")).last();
    let current = current.map(|(_, tip)| tip).or(commit_in(&head).map(String::from)).unwrap_or_default();
    let described = |(name, tip): (String, String)| {
        (format!("the branch {}", text::one_line(&name, 100)), format!("{tip} --not {current} {work} --all"))
    };
    all.into_iter().take(MOST_KEPT).map(described).collect()
}
