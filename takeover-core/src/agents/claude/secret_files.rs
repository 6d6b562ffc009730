//! The built-in rules against reading secrets, narrowed so that a committed file or a template is an ordinary file.
//!
//! A deny rule with an absolute path can have no exceptions, so a narrowed rule names what is around the agent's
//! checkout, and then the secrets that can be within it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{Glob, GlobMatcher};

use super::anchors::{Anchors, pattern};
use crate::agents::equipment::Shelf;

const ENV: &str = ".env*";
const SECRETS: [&str; 5] = [ENV, "*.pem", "id_rsa*", ".npmrc", ".netrc"];
/// Whoever made one of these, it is no template.
const PRIVATE_ENV: [&str; 3] = [".env", ".env.local", ".env.*.local"];

static MATCHERS: LazyLock<Vec<(&str, GlobMatcher)>> = LazyLock::new(|| {
    let matcher = |name| Some((name, Glob::new(name).ok()?.compile_matcher()));
    SECRETS.into_iter().chain(PRIVATE_ENV).filter_map(matcher).collect()
});

/// The patterns that some name in a path matches.
fn matched_by(path: &Path) -> impl Iterator<Item = &'static str> {
    MATCHERS.iter().filter(|(_, glob)| path.iter().any(|name| glob.is_match(name))).map(|(name, _)| *name)
}

/// The patterns for secrets that a committed file matches.
pub(super) struct SecretFiles(BTreeSet<&'static str>);

impl SecretFiles {
    pub(super) fn of(shelf: &Shelf<'_>) -> Self {
        let committed = shelf.committed().filter_map(|path| path.strip_prefix(shelf.repository.root()).ok());
        Self(committed.flat_map(matched_by).collect())
    }

    /// What stands for a built-in rule, if it is one to narrow. `copied` is what is copied in from the owner's checkout.
    pub(super) fn narrowed(&self, rule: &str, anchors: &Anchors<'_>, copied: &[String]) -> Option<Vec<String>> {
        let name = rule.strip_prefix("Read(//**/")?.strip_suffix(')').filter(|name| SECRETS.contains(name))?;
        if name != ENV && !self.0.contains(name) {
            return None;
        }
        let Anchors { home, repository, root } = anchors;
        let anywhere_in = |folder: &Path, name: &str| format!("{}/**/{name}", pattern(folder));
        let shallower = (0..pattern(root).matches('/').count()).map(|depth| format!("{}/{name}", "/*".repeat(depth)));
        let around = [home, repository.root()].into_iter().filter(|folder| !root.starts_with(folder));
        let private = PRIVATE_ENV.iter().filter(|private| name == ENV && !self.0.contains(*private));
        let copy = |path: &String| {
            let copy: PathBuf = repository.within(root).join(path);
            let is_secret = matched_by(Path::new(path)).any(|matched| matched == name);
            if is_secret { pattern(&copy) } else { anywhere_in(&copy, name) }
        };
        let paths = shallower
            .chain(around.map(|folder| anywhere_in(folder, name)))
            .chain(private.map(|private| anywhere_in(root, private)))
            .chain(copied.iter().map(copy));
        Some(paths.map(|path| format!("Read(/{path})")).collect())
    }
}
