//! Paths that the work must leave alone.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use takeover_core::{Change, Context, Error, Finding, Result, Verdict, Verifier, Weight, async_trait};

/// Finds every change to a path that matches one of its patterns.
///
/// A pattern is a glob from the project's folder. One without a slash matches at any depth, and a folder covers all
/// that is in it.
#[derive(Clone, Debug)]
pub struct Protected {
    patterns: Vec<String>,
    weight: Weight,
    globs: GlobSet,
}

impl Protected {
    /// Changes to these paths are blocking.
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let (patterns, mut globs) =
            (patterns.into_iter().map(Into::into).collect::<Vec<String>>(), GlobSetBuilder::new());
        let refuse = |error: globset::Error| {
            Error::usage(format!("a protected path cannot be used: {error}"), "Write it like migrations/ or *.lock.")
        };
        for pattern in &patterns {
            let pattern = pattern.trim_end_matches('/');
            let anchored = if pattern.contains('/') {
                pattern.trim_start_matches("./").trim_start_matches('/').into()
            } else {
                format!("**/{pattern}")
            };
            for glob in [format!("{anchored}/**"), anchored] {
                globs.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(refuse)?);
            }
        }
        Ok(Self { globs: globs.build().map_err(refuse)?, patterns, weight: Weight::Blocking })
    }

    /// Makes them suspect instead, so that the judge or the owner can excuse one.
    #[must_use]
    pub fn excusable(self) -> Self {
        Self { weight: Weight::Suspect, ..self }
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
        let folder = repository.path_from_root("");
        for file in repository.changes(&change.base, &change.candidate).await? {
            let mut paths = [Some(&file.path), file.renamed_from.as_ref()].into_iter().flatten();
            if let Some(path) = paths.find(|path| self.globs.is_match(path.strip_prefix(&folder).unwrap_or(path))) {
                let title = if self.weight == Weight::Blocking {
                    "a protected path was changed"
                } else {
                    "a file that governs how the project is checked was changed"
                };
                findings.push(
                    Finding::new(self.weight, title)
                        .at(path, None)
                        .about(repository.file(&change.candidate, path).await?.unwrap_or_default()),
                );
            }
        }
        Ok(findings.into_iter().collect())
    }
}
