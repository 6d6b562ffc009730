//! Finds out, before the run starts, what about a repository would keep a run from working.

use serde::Deserialize;

use super::Repository;
use crate::base::{Error, Result, files, text};
use crate::model::{Commit, Project};

/// A submodule, at any depth, as the base commit pins it.
#[derive(Clone)]
pub(crate) struct Submodule {
    /// From the root of the outermost repository.
    pub(crate) path: String,
    /// The outermost submodule that holds it, or its own path.
    pub(crate) outermost: String,
    /// The repository that has its files.
    pub(crate) source: Repository,
    /// What its folder must hold: the pinned commit's tree, or nothing if the owner has not checked it out.
    pub(crate) tree: super::TreeId,
    /// That commit.
    pub(crate) pinned: Option<Commit>,
}

impl Repository {
    /// Refuses what cannot work, and returns what the owner should know.
    pub(crate) async fn inspect(&self, base: &Commit) -> Result<Vec<String>> {
        self.check_layout(base).await?;
        let mut notices = Vec::new();
        let status = self.uncommitted().await?;
        if let Some(first) = status.first().map(|path| text::one_line(path, 80)) {
            let others = if status.len() > 1 { format!(" and {} more", status.len() - 1) } else { String::new() };
            notices
                .push(format!("Your uncommitted changes ({first}{others}) are left alone: the run starts from HEAD."));
        }
        notices.extend(self.lag(base).await?);
        let neighbours = self.neighbours(base, &[]).await?;
        if !neighbours.is_empty() {
            let folders: Vec<_> = neighbours.iter().map(|folder| folder.to_string_lossy()).collect();
            let folders = text::one_line(&folders.join(", "), 600);
            notices.push(format!("The project names these beside it, so they are shown, read-only: {folders}."));
        }
        let submodules = self.submodules(base).await?;
        let (present, absent): (Vec<_>, Vec<_>) =
            submodules.iter().partition(|submodule| self.root().join(&submodule.path).join(".git").exists());
        if !present.is_empty() {
            notices.push(
                "Submodules are as you have them checked out, at their pinned commits; the worker cannot change them."
                    .into(),
            );
        }
        notices.extend(absent.first().map(|Submodule { path, .. }| {
            format!("The submodule {path} is empty. If tests need it, run `git submodule update --init --recursive`.")
        }));
        for filter in &self.disabled_filters {
            if self.uses_filter(base, filter).await? {
                notices
                    .push(format!("The git filter `{filter}` is off in the run: its files appear as they are stored."));
            }
        }
        if self.uses_filter(base, "lfs").await? {
            self.check_lfs(base).await?;
        }
        Ok(notices)
    }

    /// Says how far `base` is behind the upstream of the owner's branch, as of their last fetch.
    async fn lag(&self, base: &Commit) -> Result<Option<String>> {
        let Some(upstream) = self.git.stdout_if_ok(&["rev-parse", "--abbrev-ref", "@{upstream}"]).await? else {
            return Ok(None);
        };
        let behind = self.git.stdout_if_ok(&["rev-list", "--count", &format!("{base}..@{{upstream}}")]).await?;
        Ok(behind.filter(|count| count != "0").map(|count| {
            let commits = if count == "1" { "commit" } else { "commits" };
            format!("The start is {count} {commits} behind {upstream}. Pull first, if the work should build on that.")
        }))
    }

    /// Names the env files that the owner has and that checkouts will not.
    pub async fn uncopied_env_files(&self, base: &Commit, project: &Project) -> Result<Vec<String>> {
        let mut uncopied = Vec::new();
        for path in files::entries(&self.project_folder()).iter().filter(|path| files::is_env_file(path)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !project.copy.contains(&name) && self.entry(base.as_str(), &self.path_from_root(&name)).await?.is_none()
            {
                uncopied.push(name);
            }
        }
        Ok(uncopied)
    }

    async fn check_layout(&self, base: &Commit) -> Result<()> {
        if !self.prefix.is_empty() && self.entry(base.as_str(), self.prefix.trim_end_matches('/')).await?.is_none() {
            let problem = format!("the folder {} is not in HEAD, which is where work starts", self.prefix);
            return Err(Error::usage(problem, "Commit it, or start from another folder."));
        }
        if self.resolve("refs/heads/takeover").await?.is_some() {
            let problem = "a branch named `takeover` leaves no room for the branches `takeover/<run>`";
            return Err(Error::usage(problem, "Rename it with `git branch -m takeover NEW-NAME`."));
        }
        if self.work_folder().starts_with(self.root()) {
            let problem = format!("work copies would go in {}, inside the repository", self.work_folder().display());
            return Err(Error::usage(problem, "Set XDG_STATE_HOME to a folder outside it."));
        }
        Ok(())
    }

    pub(crate) async fn check_copies(&self, project: &Project) -> Result<()> {
        for path in &project.copy {
            let refuse =
                |why| Err(Error::usage(format!("`{path}` cannot be copied in: {why}"), "Correct the `copy` list."));
            let parts = || std::path::Path::new(path).components();
            if path.is_empty() || !parts().all(|part| matches!(part, std::path::Component::Normal(_))) {
                return refuse("it is not a plain path within the project's folder");
            }
            match self.project_folder().join(path) {
                source if !source.exists() => return refuse("it does not exist"),
                source if !source.is_file() && !source.is_dir() => return refuse("it is neither a file nor a folder"),
                _ => {}
            }
            if !self
                .git
                .list(&["--literal-pathspecs", "ls-files", "-z", "--", &format!("{}{path}", self.prefix)])
                .await?
                .is_empty()
            {
                return refuse("git tracks it, so every checkout has it already");
            }
        }
        Ok(())
    }

    /// Refuses a gate that names the owner's own copy of the project, since it would test that and pass any work.
    pub(crate) async fn check_gate(&self, command: &str) -> Result<()> {
        let words = text::command_words(command).map(String::from).chain(shlex::Shlex::new(command));
        let paths = words
            .map(|word| word.replacen("${HOME}", "~", 1).replacen("$HOME", "~", 1))
            .filter(|it| it.starts_with(['/', '~']));
        for folder in paths
            .map(|path| self.locate(path.as_ref()))
            .filter(|it| it.starts_with(self.root()) && it.is_dir())
            .collect::<Vec<_>>()
        {
            if !self
                .git
                .list(&["--literal-pathspecs", "ls-files", "-z", "--", &folder.to_string_lossy()])
                .await?
                .is_empty()
            {
                let problem = format!("a gate names {}, which is your own checkout and not the work", folder.display());
                return Err(Error::usage(problem, "Write that path from the project's folder."));
            }
        }
        Ok(())
    }

    async fn uses_filter(&self, base: &Commit, filter: &str) -> Result<bool> {
        let search = ["grep", "-qF", &format!("filter={filter}"), base.as_str(), "--", "*.gitattributes"];
        Ok(self.git.stdout_if_yes(&search).await?.is_some())
    }

    async fn check_lfs(&self, base: &Commit) -> Result<()> {
        #[derive(Deserialize)]
        struct Listing {
            files: Option<Vec<File>>,
        }
        #[derive(Deserialize)]
        struct File {
            name: String,
            downloaded: bool,
        }
        let is_set_up = self.git.stdout_if_yes(&["config", "--get-regexp", r"^filter\.lfs\."]).await?.is_some();
        let listing = self.git.stdout_if_ok(&["lfs", "ls-files", "--json", base.as_str()]).await?.filter(|_| is_set_up);
        let Some(Listing { files }) = listing.and_then(|json| serde_json::from_str(&json).ok()) else {
            let remedy = "Install Git LFS 3.2 or later, then run `git lfs install` and `git lfs pull`.";
            return Err(Error::usage("the repository uses Git LFS, which is not set up here", remedy));
        };
        files.into_iter().flatten().find(|file| !file.downloaded).map_or(Ok(()), |file| {
            Err(Error::usage(format!("the LFS file {} has not been downloaded", file.name), "Run `git lfs pull`."))
        })
    }

    /// Outer submodules come before those within them.
    pub(crate) async fn submodules(&self, base: &Commit) -> Result<Vec<Submodule>> {
        let mut found = Vec::new();
        let mut pending = vec![(self.clone(), base.0.clone(), String::new(), None::<String>)];
        while let Some((parent, tree, prefix, outermost)) = pending.pop() {
            for link in parent.all_entries(&tree).await?.iter().filter(|entry| entry.is_submodule()) {
                let (path, folder) = (format!("{prefix}{}", link.name()), parent.root().join(link.name()));
                let outermost = outermost.clone().unwrap_or_else(|| path.clone());
                if !folder.join(".git").exists() {
                    let (tree, source) = (parent.empty_tree().await?, parent.clone());
                    found.push(Submodule { path, outermost, tree, source, pinned: None });
                    continue;
                }
                let source = Repository::discover(&folder, &self.host).await?;
                let pinned = source.resolve(&link.object).await?.ok_or_else(|| {
                    let problem = format!("the submodule {path} lacks the commit that HEAD pins");
                    Error::usage(problem, "Run `git submodule update --init --recursive`.")
                })?;
                pending.push((source.clone(), pinned.0.clone(), format!("{path}/"), Some(outermost.clone())));
                found.push(Submodule {
                    path,
                    outermost,
                    tree: source.tree(&pinned).await?,
                    source,
                    pinned: Some(pinned),
                });
            }
        }
        Ok(found)
    }
}
