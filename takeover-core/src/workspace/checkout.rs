//! Clean, warm checkouts for verifiers.

use std::path::{Component, Path, PathBuf};

use super::Workspace;
use super::folder::Folder;
use crate::fence::Caches;
use crate::platform::RealPath;
use crate::{Commit, Context, Result, files, text};

/// When one of these changes, at any depth, setup runs again.
const MANIFESTS: [&str; 27] = [
    "Cargo.toml",
    "rust-toolchain*",
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-*.yaml",
    ".npmrc",
    ".yarnrc*",
    "bun.lockb",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements*.txt",
    "requirements/*",
    "constraints*.txt",
    "Pipfile",
    ".python-version",
    "go.mod",
    "go.sum",
    "go.work",
    "Gemfile",
    "composer.json",
    "pom.xml",
    "*.gradle*",
    "mix.exs",
    "patches/*",
    "*.lock",
];

/// A folder that holds exactly one commit, with the project's caches and copied files, after its setup.
///
/// It is good until the same kind of checkout is asked for again.
pub struct Checkout {
    folder: Folder,
    project_folder: PathBuf,
    commit: Commit,
    pub(crate) caches: Caches,
}

impl Checkout {
    /// The top of the checkout.
    pub fn root(&self) -> &Path {
        &self.folder.root
    }

    /// The project's folder in it, which is where commands run.
    pub fn path(&self) -> &Path {
        &self.project_folder
    }

    /// Removes a file, by its path from the root. A path that leads through a link is left alone.
    pub fn remove(&self, path: &str) -> Result<()> {
        let path = self.root().join(path);
        let is_within = path.parent().is_some_and(|folder| folder.real_path().is_ok_and(|real| real == folder));
        if is_within { files::remove(&path) } else { Ok(()) }
    }

    /// The untracked files with a name like `glob` that were written at or after `instant`, dependencies aside.
    pub async fn written_since(&self, instant: std::time::SystemTime, glob: &str) -> Result<Vec<PathBuf>> {
        let listing = [
            "ls-files",
            "-z",
            "--others",
            "--exclude=node_modules/",
            "--exclude=site-packages/",
            &format!(":(glob)**/{glob}"),
        ];
        // Files are stamped by a coarser clock than the one that gave the instant.
        let is_recent = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|file| {
                file.is_file() && file.modified().is_ok_and(|at| at + std::time::Duration::from_millis(20) >= instant)
            })
        };
        Ok(self
            .folder
            .git
            .list(&listing)
            .await?
            .iter()
            .map(|path| self.root().join(crate::platform::path_from_bytes(path)))
            .filter(is_recent)
            .collect())
    }

    /// Undoes what commands did to the commit's own files. What they built stays.
    pub async fn restore(&self) -> Result<()> {
        self.folder.restore_tracked(self.commit.as_str()).await
    }
}

impl Workspace {
    pub(crate) async fn checkout(
        &self,
        name: &str,
        caches: Caches,
        commit: &Commit,
        context: &Context,
    ) -> Result<Checkout> {
        let folder = self.lay_out(name, commit).await?;
        let checkout =
            Checkout { project_folder: self.repository.within(&folder.root), commit: commit.clone(), caches, folder };
        if let Some(setup) = &self.project.setup {
            self.set_up(&checkout, setup, context).await?;
        }
        Ok(checkout)
    }

    async fn set_up(&self, checkout: &Checkout, setup: &str, context: &Context) -> Result<()> {
        let Checkout { folder, caches, .. } = checkout;
        let (manifests, stamp_path) = (self.manifests(folder, setup).await?, folder.setup_stamp());
        let sources = if self.builds_from_sources(folder, setup).await? { checkout.commit.as_str() } else { "any" };
        let (stamp, last) = (format!("{manifests} {sources}"), std::fs::read_to_string(&stamp_path).ok());
        if last.as_ref() == Some(&stamp) {
            return Ok(());
        }
        if last.is_some_and(|last| !last.starts_with(&manifests)) {
            // Not every installer removes a dependency that is no longer asked for.
            let is_installed = |pattern: &String| pattern.ends_with("node_modules/") || pattern.ends_with(".venv/");
            folder
                .clean(&self.never_work().into_iter().filter(|pattern| !is_installed(pattern)).collect::<Vec<_>>())
                .await?;
        }
        files::replace(&stamp_path, format!("{manifests} unfinished"))?;
        context.set_up(setup, &folder.root, *caches).await?;
        checkout.restore().await?;
        // What setup leaves outside the caches could go stale, so it goes with the next clean, and setup runs again.
        if folder.strays(&self.never_work()).await?.is_empty() {
            files::replace(&stamp_path, stamp)?;
        }
        Ok(())
    }

    /// Whether setup may put something made from the project's own files into a cache, as Prisma's hook does.
    async fn builds_from_sources(&self, folder: &Folder, setup: &str) -> Result<bool> {
        let words: Vec<_> = setup.split_whitespace().collect();
        let installs_a_copy = words
            .windows(2)
            .any(|pair| (pair[1] == "." || pair[1].starts_with(".[")) && !["-e", "--editable"].contains(&pair[0]));
        let generates = text::words(setup)
            .iter()
            .any(|word| ["generate", "codegen", "build", "compile", "develop"].contains(&word.as_str()));
        let hooks = ["grep", "--cached", "-hE", r#""((pre|post)?install|prepare)" *:"#, "--", ":(glob)**/package.json"];
        let hooks = folder.git.answer(&hooks).await?.unwrap_or_default();
        Ok(installs_a_copy || generates || hooks.lines().any(|hook| !hook.contains("\"husky")))
    }

    /// A digest of what setup depends on: the manifests, and any file that the command names.
    async fn manifests(&self, folder: &Folder, setup: &str) -> Result<String> {
        let is_within = |word: &&String| {
            Path::new(word).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
                && self.repository.within(&folder.root).join(word).is_file()
        };
        let words = shlex::split(setup).unwrap_or_default();
        let named = words.iter().filter(is_within).map(|word| format!(":(literal){}{word}", self.repository.prefix));
        let makefile = words.iter().any(|word| word == "make").then_some("Makefile");
        let paths: Vec<_> =
            MANIFESTS.into_iter().chain(makefile).map(|name| format!(":(glob)**/{name}")).chain(named).collect();
        let listing: Vec<_> =
            ["ls-files", "-z", "--stage", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect();
        let inputs = folder.git.bytes(&listing).await?;
        Ok(text::digest([format!("{:?}", self.project).as_bytes(), &inputs].concat()))
    }
}
