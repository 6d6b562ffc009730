//! Reading and making trees and commits, without any checkout.

use super::{Entry, Repository, TreeId, chomped, nul_separated};
use crate::base::{At, Result};
use crate::model::Commit;

/// Git's answer is held whole, before any file in it is cut.
const FILES_PER_READ: usize = 50;

impl Repository {
    /// A file's contents in `commit`, by its path from the repository's root.
    pub async fn file(&self, commit: &Commit, path: &str) -> Result<Option<Vec<u8>>> {
        let answer = self.git.feed(&["cat-file", "-z", "--batch=%(objecttype)"], format!("{commit}:{path}\0")).await?;
        // Anything else is a folder, a submodule, or the question again with "missing".
        Ok(answer.strip_prefix(b"blob\n").and_then(|rest| rest.strip_suffix(b"\n")).map(Vec::from))
    }

    /// The same as text, with anything that is not UTF-8 replaced.
    pub async fn text(&self, commit: &Commit, path: &str) -> Result<Option<String>> {
        Ok(self.file(commit, path).await?.map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }

    /// The same for many files at once, each cut to `limit` bytes.
    pub async fn texts(&self, commit: &Commit, paths: &[String], limit: usize) -> Result<Vec<Option<String>>> {
        self.blobs(&Vec::from_iter(paths.iter().map(|path| format!("{commit}:{path}"))), limit).await
    }

    /// The same, by any names that git knows them by.
    pub(super) async fn blobs(&self, names: &[String], limit: usize) -> Result<Vec<Option<String>>> {
        let mut texts = Vec::new();
        for names in names.chunks(FILES_PER_READ) {
            let answer =
                self.git.feed(&["cat-file", "-z", "--batch=%(objecttype) %(objectsize)"], nul_separated(names)).await?;
            let mut rest = answer.as_slice();
            for name in names {
                let missing = rest.strip_prefix(format!("{name} missing\n").as_bytes());
                let (header, body) =
                    rest.split_at(rest.iter().position(|byte| *byte == b'\n').map_or(rest.len(), |at| at + 1));
                let header = String::from_utf8_lossy(header);
                let size = header.split_whitespace().nth(1).and_then(|size| size.parse::<usize>().ok());
                let blob = size.filter(|_| header.starts_with("blob ")).and_then(|size| body.get(..size.min(limit)));
                texts.push(blob.map(|blob| String::from_utf8_lossy(blob).into()));
                rest = missing.or(body.get(size.map_or(0, |size| size + 1)..)).unwrap_or_default();
            }
        }
        Ok(texts)
    }

    /// The text files in `commit` that have any of these as a whole word.
    pub async fn files_naming(
        &self,
        commit: &Commit,
        words: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<String>> {
        let words: String = words.into_iter().map(|word| format!("{}\n", word.as_ref())).collect();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.git.fed_if_yes(&["grep", "-lzFwI", "--no-color", "-f", "-", commit.as_str()], &words).await?;
        Ok(found.iter().flat_map(|it| it.split('\0')).filter_map(|name| Some(name.split_once(':')?.1.into())).collect())
    }

    /// The files in `commit` that are at or beneath any of `within`; all of them if that is empty.
    pub async fn paths(&self, commit: &Commit, within: &[String]) -> Result<Vec<String>> {
        let listing = ["--literal-pathspecs", "ls-tree", "-z", "-r", commit.as_str(), "--"];
        let listing: Vec<_> = listing.into_iter().chain(within.iter().map(String::as_str)).collect();
        Ok(self.entries(&listing).await?.iter().filter(|entry| !entry.is_submodule()).map(Entry::name).collect())
    }

    /// The change from `base` to `candidate`, as a unified diff, without the files at the paths in `except`.
    pub async fn diff(&self, base: &Commit, candidate: &Commit, except: &[String]) -> Result<String> {
        let command = [
            "diff-tree",
            "-r",
            "-p",
            "--find-renames",
            "--no-ext-diff",
            "--no-textconv",
            base.as_str(),
            candidate.as_str(),
            "--",
        ];
        let except: Vec<_> = except.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        self.git.text(&command.into_iter().chain(except.iter().map(String::as_str)).collect::<Vec<_>>()).await
    }

    pub(crate) async fn tree(&self, commit: &Commit) -> Result<TreeId> {
        if let Some(tree) = self.memo.trees.get(commit) {
            return Ok(tree);
        }
        let tree = self.git.text(&["rev-parse", &format!("{commit}^{{tree}}")]).await?;
        Ok(self.memo.trees.keep(commit.clone(), TreeId(tree)))
    }

    pub(crate) async fn empty_tree(&self) -> Result<TreeId> {
        self.git.text(&["hash-object", "-t", "tree", "--stdin"]).await.map(TreeId)
    }

    pub(crate) async fn entry(&self, tree: &str, path: &str) -> Result<Option<Entry>> {
        Ok(self.entries(&["--literal-pathspecs", "ls-tree", "-z", tree, "--", path]).await?.into_iter().next())
    }

    pub(crate) async fn all_entries(&self, tree: &str) -> Result<Vec<Entry>> {
        self.entries(&["ls-tree", "-z", "-r", tree]).await
    }

    pub(super) async fn entries(&self, listing: &[&str]) -> Result<Vec<Entry>> {
        let read = |line: &Vec<u8>| {
            let tab = line.iter().position(|byte| *byte == b'\t')?;
            let fields: Vec<_> = str::from_utf8(&line[..tab]).ok()?.split(' ').collect();
            Some(Entry {
                path: line[tab + 1..].into(),
                mode: (*fields.first()?).into(),
                object: (*fields.get(2)?).into(),
            })
        };
        Ok(self.git.list(listing).await?.iter().filter_map(read).collect())
    }

    /// What `from` holds at each path where `to` differs. Applying them to `to` gives `from`.
    pub(crate) async fn differences(&self, from: &str, to: &str) -> Result<Vec<Entry>> {
        Ok(self.both_sides(from, to).await?.0)
    }

    /// What each of them holds at the paths where they differ.
    pub(super) async fn both_sides(&self, from: &str, to: &str) -> Result<(Vec<Entry>, Vec<Entry>)> {
        let listing =
            self.git.list(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]).await?;
        let read = |[header, path]: &[Vec<u8>; 2]| {
            let fields: Vec<_> = str::from_utf8(header).ok()?.trim_start_matches(':').split(' ').collect();
            let side = |at: usize| {
                Some(Entry {
                    path: path.clone(),
                    mode: (*fields.get(at)?).into(),
                    object: (*fields.get(at + 2)?).into(),
                })
            };
            side(0).zip(side(1))
        };
        Ok(listing.as_chunks().0.iter().filter_map(read).unzip())
    }

    /// Stores a file's contents. `from_checkout` converts its line ends as `git add` would.
    pub(crate) async fn store(&self, path: &str, bytes: &[u8], from_checkout: bool) -> Result<Entry> {
        let conversion = if from_checkout { format!("--path={path}") } else { "--no-filters".into() };
        let object = chomped(&self.git.feed(&["hash-object", "-w", "--stdin", &conversion], bytes).await?);
        Ok(Entry { path: path.into(), mode: "100644".into(), object })
    }

    /// `tree` with these entries set or removed.
    pub(crate) async fn edited(&self, tree: &TreeId, entries: &[Entry]) -> Result<TreeId> {
        if entries.is_empty() {
            return Ok(tree.clone());
        }
        let folder = tempfile::tempdir().at(std::env::temp_dir())?;
        let git = self.git.clone().env("GIT_INDEX_FILE", folder.path().join("index"));
        git.bytes(&["read-tree", &tree.0]).await?;
        git.feed(&["update-index", "-z", "--index-info"], nul_separated(entries.iter().map(Entry::index_info))).await?;
        git.text(&["write-tree"]).await.map(TreeId)
    }

    pub(crate) async fn commit_tree(&self, tree: &TreeId, parent: &Commit, message: &str) -> Result<Commit> {
        self.commit_on(tree, &[parent], message).await
    }

    /// Nobody is there to unlock a signing key, so the run's own commits are not signed.
    pub(super) async fn commit_on(&self, tree: &TreeId, parents: &[&Commit], message: &str) -> Result<Commit> {
        self.commit_with("--no-gpg-sign", tree, parents, message).await
    }

    /// A commit with the tree of `work`, which is signed if the owner's are.
    pub(crate) async fn commit_as_owner(&self, work: &Commit, parents: &[&Commit], message: &str) -> Result<Commit> {
        let signs = self.git.stdout_if_yes(&["config", "--type=bool", "commit.gpgSign"]).await?;
        let signing = if signs.as_deref() == Some("true") { "--gpg-sign" } else { "--no-gpg-sign" };
        self.commit_with(signing, &self.tree(work).await?, parents, message).await
    }

    async fn commit_with(&self, signing: &str, tree: &TreeId, parents: &[&Commit], message: &str) -> Result<Commit> {
        let mut command = vec!["commit-tree", signing, &tree.0];
        command.extend(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        let commit = Commit(chomped(&self.git.feed(&command, format!("{message}\n")).await?));
        self.memo.trees.keep(commit.clone(), tree.clone());
        self.memo.parents.keep(commit.clone(), parents.iter().copied().cloned().collect());
        Ok(commit)
    }
}
