//! The owner's repository. Only its object store, refs under `takeover/` and our own records are ever written.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Git;
use super::memo::Memo;
use crate::base::{At, Error, RealPath, Result, files, platform, text};
use crate::model::Commit;
use crate::system::Host;

/// Who commits where the owner has told git no name.
pub(crate) const FALLBACK_IDENTITY: [(&str, &str); 2] = [("name", "takeover"), ("email", "takeover@localhost")];

const REGISTRATION: &str = "repository";

/// A git repository with a checkout, and the project's folder within it.
#[derive(Clone)]
pub struct Repository {
    pub(crate) git: Git,
    root: PathBuf,
    /// From the root, ending in a slash; empty at the root.
    pub(crate) prefix: String,
    /// This checkout's own.
    pub(crate) git_folder: PathBuf,
    common_folder: PathBuf,
    pub(crate) object_format: String,
    /// Clean and smudge filters that are switched off for our folders.
    pub(crate) disabled_filters: Vec<String>,
    /// The keys of the owner's merge drivers, which are replaced.
    pub(crate) merge_drivers: Vec<String>,
    /// Git sets `core.ignoreCase` where it finds that the file system does so.
    pub(crate) may_ignore_case: bool,
    pub(super) scratch: PathBuf,
    work: PathBuf,
    pub(crate) host: Host,
    pub(super) memo: Arc<Memo>,
}

impl Repository {
    /// The repository that holds `folder`. Gates and agents will run in that same folder of their own checkouts.
    /// The owner's checkout may lack it, as when that is sparse or on another branch.
    pub async fn discover(folder: impl AsRef<Path>, host: &Host) -> Result<Self> {
        let folder = folder.as_ref();
        match folder.real_path().at(folder) {
            Ok(real) => Self::around(real, host).await,
            Err(error) => Self::with_on_a_branch(folder, host).await.ok_or(error),
        }
    }

    async fn with_on_a_branch(missing: &Path, host: &Host) -> Option<Self> {
        let nearest = missing.ancestors().find(|it| it.is_dir())?;
        let found = Self::around(nearest.real_path().ok()?, host).await.ok()?;
        let this = found.at(found.project_folder().join(missing.strip_prefix(nearest).ok()?));
        let search = ["--literal-pathspecs", "rev-list", "-1", "--branches", "--", &this.prefix];
        this.git.text(&search).await.is_ok_and(|commit| !commit.is_empty()).then_some(this)
    }

    async fn around(folder: PathBuf, host: &Host) -> Result<Self> {
        let git = Git::new(host, &folder)?;
        let question = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-dir",
            "--git-common-dir",
            "--show-object-format",
        ];
        let (output, keys) =
            tokio::join!(git.attempt(&question, []), git.list(&["config", "--list", "--name-only", "-z"]));
        let output = output?;
        let answer: Vec<_> = output.stdout.split(|byte| *byte == b'\n').collect();
        let (true, [root, git_folder, common_folder, object_format, _]) = (output.status.success(), answer.as_slice())
        else {
            let said = text::one_line(&String::from_utf8_lossy(&output.stderr), 300);
            let problem = format!("{} is not in a git checkout that can be used ({said})", folder.display());
            return Err(Error::usage(
                problem,
                "Go to your project's folder. It must be a checkout of git 2.38 or later, which `git init` makes.",
            ));
        };
        let root = platform::path_from_bytes(root).real_path().at(&folder)?;
        let within = folder.strip_prefix(&root).unwrap_or(Path::new("")).to_owned();
        let mut git =
            git.inside(&root).env("GIT_DIR", platform::path_from_bytes(git_folder)).env("GIT_WORK_TREE", &root);

        let keys = keys?;
        let keys: Vec<_> = keys.iter().map(|key| String::from_utf8_lossy(key)).collect();
        let has_identity = FALLBACK_IDENTITY.iter().all(|(field, _)| {
            keys.iter().any(|key| *key == format!("user.{field}"))
                || ["AUTHOR", "COMMITTER"]
                    .iter()
                    .all(|who| host.var(&format!("GIT_{who}_{}", field.to_uppercase())).is_some())
        });
        if !has_identity {
            git =
                FALLBACK_IDENTITY.iter().fold(git, |git, (field, value)| git.setting(format!("user.{field}={value}")));
        }
        let is_a_driver = |key: &String| key.starts_with("merge.") && key.ends_with(".driver");
        let merge_drivers: Vec<_> = keys.iter().map(ToString::to_string).filter(is_a_driver).collect();
        for driver in &merge_drivers {
            git = git.setting(format!("{driver}={}", plain_driver()));
        }
        let filters = keys.iter().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned()));
        let disabled_filters: std::collections::BTreeSet<_> = filters.filter(|name| name != "lfs").collect();

        let name =
            root.file_name().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = format!("{name:.24}-{:.8}", text::digest(root.as_os_str().as_encoded_bytes()));
        let own_in = |folder: &Path| std::path::absolute(folder.join(&name)).at(folder);
        Ok(Self {
            git,
            prefix: String::new(),
            git_folder: platform::path_from_bytes(git_folder).into(),
            common_folder: platform::path_from_bytes(common_folder).into(),
            object_format: String::from_utf8_lossy(object_format).into(),
            disabled_filters: disabled_filters.into_iter().collect(),
            merge_drivers,
            may_ignore_case: keys.iter().any(|key| key == "core.ignorecase"),
            scratch: own_in(&host.scratch)?,
            work: own_in(&host.work)?,
            host: host.clone(),
            memo: Arc::default(),
            root,
        }
        .at(within))
    }

    /// The same repository, with the project in another folder: an absolute one, or one from the root.
    #[must_use]
    pub fn at(&self, folder: impl AsRef<Path>) -> Self {
        let within = folder.as_ref().strip_prefix(&self.root).unwrap_or(folder.as_ref());
        Self { prefix: within.iter().map(|part| format!("{}/", part.to_string_lossy())).collect(), ..self.clone() }
    }

    /// The machine that it was found on.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The top of the owner's checkout.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The project's folder in the owner's checkout.
    pub fn project_folder(&self) -> PathBuf {
        self.within(&self.root)
    }

    /// A path within the project's folder, as a path from the repository's root.
    pub fn path_from_root(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    /// The commit that a branch, a tag or any other revision names.
    pub async fn commit(&self, revision: &str) -> Result<Commit> {
        self.resolve(revision).await?.ok_or_else(|| match revision {
            "HEAD" => {
                Error::usage("the repository has no commit yet", "Commit the project first: work starts from HEAD.")
            }
            _ => Error::usage(
                format!("`{revision}` names no commit"),
                self.remedy_for_missing_history("Check the name, and fetch it if it is remote."),
            ),
        })
    }

    /// The branch that the owner has checked out, if any.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git.stdout_if_yes(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        Ok(name.map(|name| name.trim_start_matches("refs/heads/").into()))
    }

    /// The paths with uncommitted changes in the owner's checkout, untracked ones included.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        let status = self.git.list(&["status", "--porcelain", "-z", "--no-renames"]).await?;
        Ok(status.iter().map(|entry| String::from_utf8_lossy(entry.get(3..).unwrap_or_default()).into()).collect())
    }

    /// Whether `commit` is in the history of the owner's `HEAD`.
    pub async fn has_merged(&self, commit: &Commit) -> Result<bool> {
        self.is_ancestor(commit.as_str(), "HEAD").await
    }

    pub(crate) async fn resolve(&self, revision: &str) -> Result<Option<Commit>> {
        let revision = format!("{revision}^{{commit}}");
        Ok(self
            .git
            .stdout_if_ok(&["rev-parse", "--quiet", "--verify", "--end-of-options", &revision])
            .await?
            .map(Commit))
    }

    /// Refuses a commit that lacks the project's folder, unless that is only new in the owner's checkout.
    pub(crate) async fn check_folder_in(&self, commit: &Commit) -> Result<()> {
        let folder = self.prefix.trim_end_matches('/');
        if self.project_folder().exists() || self.entry(commit.as_str(), folder).await?.is_some() {
            return Ok(());
        }
        let problem = format!("the project's folder, {}, is gone", self.prefix);
        Err(Error::usage(problem, "If it was renamed, add the work again in its new place."))
    }

    /// The project's folder in a checkout of the repository at `root`.
    pub(crate) fn within(&self, root: &Path) -> PathBuf {
        root.join(&self.prefix).components().collect()
    }

    /// Where a path from the owner's settings is: absolute, in the home folder, or in the project's folder.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let path = path
            .strip_prefix("~")
            .map_or_else(|_| self.project_folder().join(path), |rest| self.host.home().join(rest));
        path.real_path().unwrap_or(path)
    }

    /// The git folder that all of the owner's worktrees share.
    pub(crate) fn common_folder(&self) -> &Path {
        &self.common_folder
    }

    /// Where this repository's work copies and checkouts are.
    pub(crate) fn work_folder(&self) -> &Path {
        &self.work
    }

    /// The folder that holds each set of package caches.
    pub(crate) fn caches(&self) -> PathBuf {
        self.scratch.join("caches")
    }

    /// Notes that this repository has runs, so that they can be found from anywhere.
    pub(crate) fn register(&self) -> Result<()> {
        let (path, root) = (self.scratch.join(REGISTRATION), self.root.as_os_str().as_encoded_bytes());
        if std::fs::read(&path).is_ok_and(|noted| noted == root) { Ok(()) } else { files::replace(&path, root) }
    }

    /// Where each repository that has had runs was, with its folder of our state. Git is not asked.
    pub(crate) fn registered(host: &Host) -> Vec<(PathBuf, PathBuf)> {
        let noted = |folder: PathBuf| {
            Some((platform::path_from_bytes(&std::fs::read(folder.join(REGISTRATION)).ok()?).into(), folder))
        };
        files::entries(&host.scratch).into_iter().filter_map(noted).collect()
    }

    /// The repositories in which this user has started a run, and which are still there.
    pub(crate) async fn known(host: &Host) -> Vec<Self> {
        let mut known = Vec::new();
        for (root, _) in Self::registered(host) {
            known.extend(Self::discover(root, host).await);
        }
        known
    }

    /// Every checkout of it that the owner has, and its git folder.
    pub(crate) async fn checkouts(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git.list(&["worktree", "list", "--porcelain", "-z"]).await?;
        let others =
            listing.iter().filter_map(|line| Some(platform::path_from_bytes(line.strip_prefix(b"worktree ")?)));
        Ok(others.chain([self.root(), self.common_folder()]).map(PathBuf::from).collect())
    }

    /// Its other worktrees.
    pub(crate) async fn siblings(&self) -> Result<Vec<Self>> {
        let mut found: Vec<Self> = Vec::new();
        for folder in self.checkouts().await? {
            let other = Self::discover(folder, &self.host).await.ok();
            found.extend(other.filter(|other| other.root != self.root && found.iter().all(|it| it.root != other.root)));
        }
        Ok(found)
    }

    /// What no fenced command may read: our state, addresses that may hold tokens, and untracked secrets.
    pub(crate) async fn private_paths(&self) -> Result<Vec<PathBuf>> {
        let dependencies =
            ["node_modules/", "site-packages/", "target/", ".takeover/"].map(|folder| format!("--exclude={folder}"));
        let secrets = [".env*", "*.pem", "id_rsa*", ".npmrc", ".netrc"].map(|name| format!(":(glob)**/{name}"));
        let listing =
            ["ls-files", "-z", "--others"].into_iter().chain(dependencies.iter().chain(&secrets).map(String::as_str));
        let untracked = self.git.list(&listing.collect::<Vec<_>>()).await?;
        let mut paths: Vec<_> = untracked
            .iter()
            .map(|path| self.root.join(platform::path_from_bytes(path)))
            .filter(|path| path.is_file())
            .collect();
        paths.extend([
            self.root.join(".takeover"),
            self.common_folder.join("takeover"),
            self.common_folder.join("config"),
        ]);
        Ok(paths)
    }

    pub(crate) async fn set_ref(&self, name: &str, commit: &Commit) -> Result<()> {
        self.git.bytes(&["update-ref", name, commit.as_str()]).await.map(drop)
    }

    /// Whether `earlier` is in the history of `later`.
    pub async fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        let parents = self.memo.parents.get(&Commit(later.into())).unwrap_or_default();
        if parents.iter().any(|parent| parent.as_str() == earlier) {
            return Ok(true);
        }
        match self.git.stdout_if_yes(&["merge-base", "--is-ancestor", earlier, later]).await {
            Err(_) if self.resolve(earlier).await?.and(self.resolve(later).await?).is_none() => Ok(false),
            answer => Ok(answer?.is_some()),
        }
    }
}

/// What stands in for the owner's merge drivers, which may drop one side in silence, and may be scripts that a worker can edit.
fn plain_driver() -> String {
    let label = "0".repeat(40);
    format!("git merge-file --quiet --marker-size=%L -L {label} -L {label} -L {label} %A %O %B || exit 1")
}
