//! The owner's disk as an agent started in their checkout would see it, but with committed files as the base has them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::base::{At, Error, RealPath, Result, files, platform, text};
use crate::model::Commit;
use crate::system::{Entry, Repository};

const LARGEST_FILE: usize = 4 << 20;
const MOST_FILES_IN_A_FOLDER: usize = 2000;
const MOST_LINKS: usize = 40;

/// Where a file may come from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Base,
    /// The base, or else what the owner has outside the checkout, or within it and untracked.
    BaseOrOwner,
}

/// A file that was found, and not yet read.
#[derive(Clone)]
pub(crate) struct File {
    /// The path that it was found by.
    pub(crate) path: PathBuf,
    /// That path with its links followed.
    pub(crate) real: PathBuf,
    pub(crate) is_executable: bool,
    blob: Option<String>,
}

impl File {
    pub(crate) fn is_committed(&self) -> bool {
        self.blob.is_some()
    }

    pub(super) fn by_its_real_path(self) -> Self {
        Self { path: self.real.clone(), ..self }
    }

    pub(crate) fn is_markdown(&self) -> bool {
        self.real.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
    }
}

/// All paths are absolute, with those of the base in the owner's checkout.
pub(crate) struct Shelf<'a> {
    pub(crate) repository: &'a Repository,
    committed: BTreeMap<PathBuf, Entry>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// What is on disk but is not the owner's to give: held-out paths, and tracked files, which may be merged work.
    withheld: BTreeSet<PathBuf>,
    /// The untracked files in the checkout that may be for agents.
    untracked: Vec<PathBuf>,
    /// What was not passed on, in words for the owner.
    pub(crate) left_out: Vec<String>,
}

impl<'a> Shelf<'a> {
    /// One that is to be asked only for [`Source::Base`].
    pub(crate) async fn of_base(repository: &'a Repository, base: &Commit) -> Result<Self> {
        let entries = repository.all_entries(base.as_str()).await?.into_iter();
        let committed: BTreeMap<_, _> = entries.map(|entry| (in_checkout(repository, &entry.path), entry)).collect();
        let links = || committed.iter().filter(|(_, entry)| entry.is_link());
        let targets = blobs(repository, links().map(|(_, entry)| entry.object.as_str()).collect()).await?;
        let links = links().zip(targets).map(|((path, _), to)| (path.clone(), platform::path_from_bytes(&to).into()));
        let (withheld, untracked, left_out) = Default::default();
        Ok(Self { repository, links: links.collect(), committed, withheld, untracked, left_out })
    }

    pub(crate) async fn with_owners_files(mut self, held_out: &[PathBuf]) -> Result<Self> {
        let repository = self.repository;
        let dependencies = ["node_modules/", "site-packages/", "target/", "vendor/", ".takeover/"];
        let dependencies = dependencies.map(|folder| format!("--exclude={folder}"));
        let wanted = ["CLAUDE*.md", "AGENTS.md", ".claude/**"].map(|name| format!(":(glob)**/{name}"));
        let others = dependencies.iter().chain(&wanted).map(String::as_str);
        let others: Vec<_> = ["ls-files", "-z", "--others"].into_iter().chain(others).collect();
        let (tracked, untracked) =
            tokio::try_join!(repository.git.list(&["ls-files", "-z"]), repository.git.list(&others))?;
        self.untracked = untracked.iter().map(|path| in_checkout(repository, path)).collect();
        let tracked = tracked.iter().map(|path| in_checkout(repository, path));
        // The work cannot change a submodule.
        let tracked = tracked.filter(|path| !self.committed.get(path).is_some_and(Entry::is_submodule));
        self.withheld = tracked.chain(held_out.iter().map(|path| repository.locate(path))).collect();
        Ok(self)
    }

    pub(crate) fn committed(&self) -> impl Iterator<Item = &PathBuf> {
        self.committed.keys()
    }

    /// The paths in the checkout that are known.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.committed().chain(&self.untracked)
    }

    pub(crate) fn find(&self, path: &Path, source: Source) -> Option<File> {
        let real = self.resolve(path, source)?;
        let (is_executable, blob) = match self.committed.get(&real) {
            Some(entry) if entry.is_submodule() => return None,
            Some(entry) => (entry.mode == "100755", Some(entry.object.clone())),
            None if self.is_guests(path) && !self.is_guests(&real) => return None,
            None if self.is_owners(&real, source) && real.is_file() => (platform::is_executable(&real), None),
            None => return None,
        };
        Some(File { path: path.into(), real, is_executable, blob })
    }

    /// What is directly in a folder.
    pub(crate) fn entries(&self, folder: &Path, source: Source) -> BTreeSet<PathBuf> {
        let Some(real) = self.resolve(folder, source) else { return BTreeSet::new() };
        let committed = self.committed.range(real.clone()..).map_while(|(path, _)| path.strip_prefix(&real).ok());
        let owners = if self.is_owners(&real, source) { files::entries(&real) } else { Vec::new() };
        let names =
            committed.filter_map(|path| path.iter().next()).chain(owners.iter().filter_map(|path| path.file_name()));
        names.filter(|name| *name != ".git").map(|name| folder.join(name)).collect()
    }

    /// The files in a folder, at any depth.
    pub(crate) fn files(&self, folder: &Path, source: Source) -> Result<Vec<File>> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![folder.to_owned()], BTreeSet::new());
        while let Some(path) = pending.pop() {
            match self.find(&path, source) {
                Some(file) => found.push(file),
                None if seen.insert(self.resolve(&path, source)) => {
                    pending.extend(self.entries(&path, source).into_iter().rev());
                }
                None => {}
            }
            if found.len() > MOST_FILES_IN_A_FOLDER {
                return Err(Error::usage(
                    format!("{} holds more than {MOST_FILES_IN_A_FOLDER} files", self.name(folder)),
                    "Move its dependencies and data elsewhere.",
                ));
            }
        }
        Ok(found)
    }

    /// Each file with its contents, other than those that are too large.
    pub(crate) async fn read(&mut self, files: Vec<File>) -> Result<Vec<(File, Vec<u8>)>> {
        let objects = files.iter().filter_map(|file| file.blob.as_deref()).collect();
        let (mut blobs, mut read) = (blobs(self.repository, objects).await?.into_iter(), Vec::new());
        for file in files {
            let mut bytes = file.blob.as_ref().and_then(|_| blobs.next()).unwrap_or_default();
            if !file.is_committed() {
                let opened = std::fs::File::open(&file.real).at(&file.real)?;
                opened.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes).at(&file.real)?;
            }
            match bytes.len() > LARGEST_FILE {
                true => self.leave_out(&file.path, "all of it, being over 4 MB"),
                false => read.push((file, bytes)),
            }
        }
        Ok(read)
    }

    /// A file's contents as text, without a byte order mark.
    pub(crate) fn text(bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into()
    }

    pub(crate) fn leave_out(&mut self, path: &Path, what: &str) {
        let line = text::one_line(&format!("{}: {what}", self.name(path)), 400);
        if !self.left_out.contains(&line) {
            self.left_out.push(line);
        }
    }

    /// A path as the owner would write it: from the repository's root, or from their home folder.
    pub(crate) fn name(&self, path: &Path) -> String {
        let home = self.repository.locate(Path::new("~"));
        match (path.strip_prefix(self.repository.root()), path.strip_prefix(home)) {
            (Ok(within), _) => with_slashes(within),
            (_, Ok(within)) => format!("~/{}", with_slashes(within)),
            _ => path.display().to_string(),
        }
    }

    /// Whether a path is in a guest's project, from which no link or import may lead to this machine's own files.
    pub(super) fn is_guests(&self, path: &Path) -> bool {
        self.repository.host.is_for_guests && path.starts_with(self.repository.root())
    }

    fn is_owners(&self, real: &Path, source: Source) -> bool {
        source == Source::BaseOrOwner && !real.ancestors().any(|path| self.withheld.contains(path))
    }

    /// Follows links, the base's before the disk's. `None` if they go round in a circle.
    fn resolve(&self, path: &Path, source: Source) -> Option<PathBuf> {
        let mut path = path.to_owned();
        'links: for _ in 0..MOST_LINKS {
            let (mut walked, mut rest) = (PathBuf::new(), path.components());
            while let Some(part) = rest.next() {
                match part {
                    Component::ParentDir => drop(walked.pop()),
                    part => walked.push(part),
                }
                let owners = || {
                    let is_owners = !self.committed.contains_key(&walked) && self.is_owners(&walked, source);
                    (is_owners && walked.is_symlink()).then(|| walked.real_path().ok())?
                };
                if let Some(target) = self.links.get(&walked).cloned().or_else(owners) {
                    walked.pop();
                    path = walked.join(target).join(rest);
                    continue 'links;
                }
            }
            return Some(walked);
        }
        None
    }
}

fn in_checkout(repository: &Repository, path: &[u8]) -> PathBuf {
    repository.root().join(platform::path_from_bytes(path))
}

fn with_slashes(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// The contents of each object, from one call of git.
async fn blobs(repository: &Repository, objects: Vec<&str>) -> Result<Vec<Vec<u8>>> {
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let answer = repository.git.feed(&["cat-file", "--batch=%(objectsize)"], objects.join("\n") + "\n").await?;
    let mut rest = answer.as_slice();
    let mut next = || {
        let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
        let (blob, after) = after.get(1..)?.split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
        rest = after.get(1..)?;
        Some(blob.to_vec())
    };
    let missing = |object| Error::fault(format!("git does not have the object {object}"), "Run `git fetch`.");
    objects.iter().map(|object| next().ok_or_else(|| missing(object))).collect()
}
