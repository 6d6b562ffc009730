//! Keeps what the worker has left in its stash or on another branch, which goes with the work copy.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lazy_regex::regex;
use walkdir::WalkDir;

use crate::base::{OrLog, files, text};
use crate::model::Commit;
use crate::system::Repository;

const MOST_KEPT: usize = 20;
/// The worker has made the files that git reads, and one may be a pipe.
const PATIENCE: Duration = Duration::from_secs(20);

/// Names each of those in the clone at `root`, and writes the commits that the owner lacks as a patch in `keeping`.
pub(super) async fn keep_side_work(root: &Path, work: &Commit, keeping: &Path, owners: &Repository) -> Vec<String> {
    let git = root.join(".git");
    let read = |path: PathBuf| path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    let (head, heads) = (read(git.join("HEAD")), git.join("refs/heads"));
    let mut all = Vec::new();
    if git.join("refs/stash").exists() {
        all.push(("the stash".to_owned(), read(git.join("refs/stash")) + &read(git.join("logs/refs/stash"))));
    }
    let branches = WalkDir::new(&heads).follow_root_links(false).into_iter().flatten();
    let branches: Vec<_> = branches.filter(|it| it.file_type().is_file()).take(MOST_KEPT).collect();
    for branch in branches.iter().filter(|_| branches.len() > 1) {
        let name = branch.path().strip_prefix(&heads).unwrap_or(branch.path()).to_string_lossy().replace('\\', "/");
        if head.trim_end() != format!("ref: refs/heads/{name}") {
            all.push((format!("the branch {}", text::one_line(&name, 100)), read(branch.path().into())));
        }
    }
    // The clone's own configuration is the worker's, so only its objects are read.
    let reader = owners.git.clone().env("GIT_ALTERNATE_OBJECT_DIRECTORIES", git.join("objects"));
    let mut kept = Vec::new();
    for (what, named) in all {
        let tips = regex!(r"\b[0-9a-f]{40,64}\b").find_iter(&named).map(|it| it.as_str()).take(MOST_KEPT);
        let mut log = vec!["log", "--reverse", "--max-count=100", "--patch", "--binary", "--root", "--format=medium"];
        log.extend(["--diff-merges=first-parent", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-missing"]);
        log.extend(["--src-prefix=a/", "--dst-prefix=b/", "--no-show-signature"]);
        log.extend(tips.chain(["--not", work.as_str(), "--all"]));
        let patch = tokio::time::timeout(PATIENCE, reader.bytes(&log)).await.ok();
        match patch.and_then(|it| it.or_log("reading the worker's side work")) {
            Some(patch) if patch.is_empty() => {}
            Some(patch) => {
                let file = format!("{}.patch", text::words(&what).join("-"));
                let file = text::first_free(&file, '.', |name| {
                    std::fs::read(keeping.join(name)).is_ok_and(|earlier| earlier != patch)
                });
                let is_kept = files::replace(&keeping.join(&file), patch).or_log("keeping side work").is_some();
                kept.push(if is_kept { format!("{what}, as {file}") } else { what });
            }
            None => kept.push(what),
        }
    }
    kept
}
