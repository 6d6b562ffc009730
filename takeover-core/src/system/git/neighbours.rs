//! Folders beside the repository that the project depends on by a relative path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Git, Repository};
use crate::base::{RealPath, Result, files, text};
use crate::model::Commit;

/// Where dependencies are declared.
const MANIFESTS: &str = "Cargo.toml package.json pnpm-workspace.yaml tsconfig*.json pyproject.toml *requirements*.txt \
                         Pipfile go.mod go.work pom.xml settings.gradle* CMakeLists.txt Gemfile mix.exs composer.json";
const SCRIPTS: &str = "Makefile justfile tox.ini pytest.ini *.sh";
const UPWARD_PATH: &str = r"(\.\./)+[[:alnum:]_@][[:alnum:]_.@+/-]*";
/// A project with more is hardly one that a copy can stand in for.
const MOST_NEIGHBOURS: usize = 50;

/// Each neighbour as a path that is spelt from the repository's real root, so that it also says where a link must go.
pub(crate) type Neighbours = BTreeSet<PathBuf>;

impl Repository {
    /// What `base` and the owner's `commands` name, and what those depend on in turn. The work adds none.
    pub(crate) async fn neighbours(&self, base: &Commit, commands: &[String]) -> Result<Neighbours> {
        if self.host.is_for_guests {
            return Ok(Neighbours::new());
        }
        let words = commands.iter().flat_map(|it| text::command_words(it));
        let mut pending: Vec<_> =
            words.filter(|word| word.starts_with("../")).map(|word| self.project_folder().join(word)).collect();
        for (file, path) in upward_paths(&self.git, base.as_str(), &format!("{MANIFESTS} {SCRIPTS}")).await? {
            let file = file.strip_prefix(&format!("{base}:")).unwrap_or(&file);
            let from_file = self.root().join(file).with_file_name(&path);
            // A script's paths may be from any folder. One that is found within the project is taken to mean that.
            let is_script = !file.contains('.') || file.ends_with(".sh");
            match is_script {
                true if from_file.starts_with(self.root()) && self.has_within(&path) => {}
                true => pending.extend([from_file, self.project_folder().join(&path)]),
                false => pending.push(from_file),
            }
        }
        let mut found = Neighbours::new();
        while let Some(path) = pending.pop().filter(|_| found.len() < MOST_NEIGHBOURS) {
            if let Some(folder) = self.neighbour_at(&files::normalised(&path)).filter(|it| found.insert(it.clone())) {
                let further = upward_paths(&Git::new(&self.host, &folder)?, "--no-index", MANIFESTS).await?;
                pending.extend(further.into_iter().map(|(file, path)| folder.join(file).with_file_name(path)));
            }
        }
        Ok(found)
    }

    fn has_within(&self, upward: &str) -> bool {
        let name = upward.trim_start_matches("../").split('/').next().unwrap_or_default();
        self.project_folder().join(name).exists()
    }

    /// The checkout or workspace that `path` is in, since its manifest may inherit from the top; or else its folder.
    fn neighbour_at(&self, path: &Path) -> Option<PathBuf> {
        let outside: Vec<_> = path.ancestors().take_while(|folder| !self.root().starts_with(folder)).collect();
        let is_elsewhere = path.real_path().is_ok_and(|real| !real.starts_with(self.root()));
        let is_hidden = |folder: &&Path| folder.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
        let checkout = outside.iter().find(|folder| folder.join(".git").exists());
        let checkout = checkout.or(outside.iter().rfind(|folder| folder.join("Cargo.toml").exists()));
        let folder = checkout.or(outside.iter().find(|folder| folder.is_dir()))?;
        (is_elsewhere && !outside.iter().any(is_hidden)).then(|| folder.into())
    }
}

/// Each file of the kinds in `names`, with each path in it that begins by going up.
async fn upward_paths(git: &Git, source: &str, names: &str) -> Result<Vec<(String, String)>> {
    let kinds: Vec<_> = names.split_whitespace().map(|name| format!(":(glob)**/{name}")).collect();
    let is_on_disk = source.starts_with('-');
    let options = ["grep", "-zoIE", "--no-line-number", "--no-column", "--no-color", "-e", UPWARD_PATH];
    let arguments = options.into_iter().chain(is_on_disk.then_some("--exclude-standard")).chain([source, "--"]);
    let excluded = [":(exclude,glob)**/node_modules/**"];
    let arguments: Vec<_> = arguments.chain(kinds.iter().map(String::as_str)).chain(excluded).collect();
    let found = git.stdout_if_ok(&arguments).await?.unwrap_or_default();
    Ok(found.lines().filter_map(|line| line.split_once('\0')).map(|(file, path)| (file.into(), path.into())).collect())
}

/// Where a link must be for `neighbour` to lie beside `checkout` as it does beside `root`, and what it must lead to.
pub(crate) fn link_for(neighbour: &Path, root: &Path, checkout: &Path) -> Option<(PathBuf, PathBuf)> {
    let (shared, ours) = root.ancestors().zip(checkout.ancestors()).find(|(it, _)| neighbour.starts_with(it))?;
    let name = neighbour.strip_prefix(shared).ok()?.iter().next().filter(|_| shared != root)?;
    Some((ours.join(name), shared.join(name).real_path().ok()?))
}
