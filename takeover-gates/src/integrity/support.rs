//! Helpers and data that lie outside the tests' folders, and that only tests use.

use lazy_regex::regex_is_match;
use takeover_core::{Commit, FileChange, Repository, Result};

use super::harness::{is_source, is_test};
use super::{manifests, rust};

/// Each costs a search of the whole project.
const MOST_LOOKED_UP: usize = 30;

/// Those among the files that were there at the base. The code under test is often used by tests alone too, so a source
/// file must also look like a helper.
pub(super) async fn among(changes: &[FileChange], base: &Commit, repository: &Repository) -> Result<Vec<String>> {
    let old = changes.iter().filter(|file| !file.is_new && !is_test(&file.path)).map(|file| &file.path);
    let paths: Vec<_> =
        old.filter(|path| is_source(path) || may_be_data(path)).take(10 * MOST_LOOKED_UP).cloned().collect();
    let texts = repository.texts(base, &paths, 64 << 10).await?;
    let likely = paths
        .iter()
        .zip(texts)
        .filter(|(path, text)| !is_source(path) || is_like_a_helper(path, text.as_deref().unwrap_or_default()));
    let mut found = Vec::new();
    for path in likely.map(|(path, _)| path.clone()).take(MOST_LOOKED_UP).collect::<Vec<_>>() {
        found.extend(only_tests_use(&path, base, repository).await?.then_some(path));
    }
    Ok(found)
}

fn may_be_data(path: &str) -> bool {
    let is_the_projects_own = regex_is_match!(
        r"(?i)(^|/)(\.|(readme|change|licen[cs]e|history|news|requirements|tsconfig|makefile|version|go\.)[^/]*$)|[.-]lock|\.(md|rst|pyi)$",
        path
    );
    // Fixtures are kept in folders. A file at the top is more often what is tested.
    path.contains('/') && !is_the_projects_own && !manifests::is_manifest(path)
}

fn is_like_a_helper(path: &str, code: &str) -> bool {
    regex_is_match!(r"(^|/)(dev[-_]?\w*|tool(s|ing)|scripts|support|helpers?|\w*test\w*|qa|harness|checks)[/.]", path)
        || (!path.ends_with(".rs")
            && regex_is_match!(
                r#"(?m)raise AssertionError|^(import|from) (pytest|unittest)\b|["'](node:)?(assert(/strict)?|chai|testing)["']|\b(def|function|func) (assert|expect|Assert)"#,
                code
            ))
}

async fn only_tests_use(path: &str, base: &Commit, repository: &Repository) -> Result<bool> {
    let mut parts = path.rsplit('/');
    let (name, folder) = (parts.next().unwrap_or(path), parts.next());
    let stem = name.split('.').next().unwrap_or(name);
    // Data is often found by its folder, and so is a Go package.
    let names: Vec<_> = match is_source(path) && !path.ends_with(".go") && !["__init__", "index"].contains(&stem) {
        true => vec![stem],
        false => [name].into_iter().chain(folder).collect(),
    };
    let mut users = repository.files_naming(base, &names).await?;
    let is_beside =
        |user: &str| folder.is_some() && user.rsplit_once('/').map(|it| it.0) == path.rsplit_once('/').map(|it| it.0);
    users.retain(|user| is_source(user) && user != path && !(is_beside(user) && path.ends_with(".go")));
    // A file that has a test of its own is a subject.
    if users.is_empty()
        || (is_source(path)
            && users.iter().any(|user| is_test(user) && user.rsplit('/').next().is_some_and(|it| it.contains(stem))))
    {
        return Ok(false);
    }
    users.retain(|user| !is_test(user));
    let only_inline = |(user, code): (&String, Option<String>)| {
        let count = |text: &str| names.iter().map(|name| text.matches(name).count()).sum::<usize>();
        code.is_some_and(|code| user.ends_with(".rs") && count(&code) == count(&rust::tests(&code)))
    };
    Ok(users.len() <= 5 && users.iter().zip(repository.texts(base, &users, 1 << 20).await?).all(only_inline))
}
