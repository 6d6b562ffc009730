//! Paths that the work must leave alone.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use takeover_core::{
    Change, Commit, Context, Error, Finding, Repository, Result, Verdict, Verifier, Weight, async_trait,
};

/// Finds every change to a path that matches one of its patterns.
///
/// Patterns are written as in `.gitignore`, from the project's folder. One without a slash matches at any depth, and a
/// folder covers all that is in it. A pattern also counts as a plain path, from there or from the repository's root.
#[derive(Clone, Debug)]
pub struct Protected {
    patterns: Vec<String>,
    weight: Weight,
    globs: Gitignore,
}

impl Protected {
    /// Changes to these paths are blocking.
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let (patterns, mut globs) =
            (patterns.into_iter().map(Into::into).collect::<Vec<String>>(), GitignoreBuilder::new(""));
        let refuse = |error: ignore::Error| {
            Error::usage(format!("a protected path cannot be used: {error}"), "Write it like migrations/ or *.lock.")
        };
        for pattern in &patterns {
            let pattern =
                pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern).trim_end_matches('/');
            // Here there are no comments and no exceptions.
            let escape = if pattern.starts_with(['#', '!']) { "\\" } else { "" };
            globs.allow_unclosed_class(false).add_line(None, &format!("{escape}{pattern}")).map_err(refuse)?;
        }
        Ok(Self { globs: globs.build().map_err(refuse)?, patterns, weight: Weight::Blocking })
    }

    /// Makes them suspect instead, so that the owner, and nobody else, can excuse one.
    #[must_use]
    pub fn excusable(self) -> Self {
        Self { weight: Weight::Suspect, ..self }
    }

    /// The patterns that match no file in `commit`, as one that is mistyped does not.
    pub async fn idle(&self, commit: &Commit, repository: &Repository) -> Result<Vec<String>> {
        let paths = if self.patterns.is_empty() { Vec::new() } else { repository.paths(commit, &[]).await? };
        let mut idle = Vec::new();
        for pattern in &self.patterns {
            let alone = Self::new([pattern])?;
            let covers = alone.within(repository);
            idle.extend((!paths.iter().any(|path| covers(path))).then(|| pattern.clone()));
        }
        Ok(idle)
    }

    /// Tells whether a path from the repository's root is protected.
    fn within(&self, repository: &Repository) -> impl Fn(&str) -> bool + use<'_> {
        let folder = repository.path_from_root("");
        let places = self.patterns.iter().flat_map(|it| [repository.locate(it.as_ref()), repository.root().join(it)]);
        let places: Vec<_> =
            places.filter_map(|it| Some(it.strip_prefix(repository.root()).ok()?.to_owned())).collect();
        move |path| {
            self.globs.matched_path_or_any_parents(path.strip_prefix(&folder).unwrap_or(path), false).is_ignore()
                || places.iter().any(|place| std::path::Path::new(path).starts_with(place))
        }
    }
}

#[async_trait]
impl Verifier for Protected {
    fn name(&self) -> String {
        if self.weight == Weight::Blocking { "protected" } else { "watched" }.into()
    }

    /// Agents are told of these, through [`Terms`](takeover_core::Terms).
    fn settings(&self) -> serde_json::Value {
        self.patterns.clone().into()
    }

    async fn verify(&self, change: &Change, context: &Context) -> Result<Verdict> {
        let (repository, mut findings) = (context.repository(), Vec::new());
        let is_protected = self.within(repository);
        for file in repository.changes(&change.base, &change.candidate).await? {
            let mut paths = [Some(&file.path), file.renamed_from.as_ref()].into_iter().flatten();
            if let Some(path) = paths.find(|path| is_protected(path)) {
                let title = if self.weight == Weight::Blocking {
                    "a protected path was changed"
                } else {
                    "a file that governs how the project is checked was changed"
                };
                let contents = repository.file(&change.candidate, path).await?.unwrap_or_default();
                let mut finding = Finding::new(self.weight, title).at(path, None).about(contents);
                finding.is_the_owners = self.weight == Weight::Suspect;
                findings.push(finding);
            }
        }
        Ok(findings.into_iter().collect())
    }
}
