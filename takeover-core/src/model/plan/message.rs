//! Commit messages for a plan's items. They come from the plan and the paths, and never from a model.

use crate::base::text;

const FIXES: [&str; 6] = ["fix", "repair", "correct", "resolve", "debug", "prevent"];
const CHORES: [&str; 13] = [
    "bump",
    "upgrade",
    "update",
    "remove",
    "delete",
    "rename",
    "move",
    "refactor",
    "clean",
    "document",
    "format",
    "configure",
    "tidy",
];
/// Folders that say nothing about what is in them.
const VAGUE: [&str; 7] = ["src", "lib", "app", "packages", "crates", "pkg", "internal"];

pub(crate) fn for_item(number: u32, item: &str, paths: &[String]) -> String {
    let words = text::words(item);
    // Ids and tags, such as `T011 [P]`, come before the verb.
    let verb =
        words.iter().find(|word| word.len() > 2 && word.chars().all(char::is_alphabetic)).map_or("", String::as_str);
    let kind = match () {
        () if FIXES.contains(&verb) => "fix",
        () if CHORES.contains(&verb) || paths.is_empty() => "chore",
        () => "feat",
    };
    let subject = text::one_line(&item.replace("**", ""), 72);
    let body = if subject.ends_with('…') { format!("\n\n{}", text::plain(item)) } else { String::new() };
    format!("{kind}({}): {} (plan item {number}){body}", scope(paths), subject.trim_end_matches('.'))
}

pub(crate) fn for_simplifying(number: u32, paths: &[String]) -> String {
    format!("refactor: simplify {} after item {number}", scope(paths))
}

/// The telling folder or file name that most of the change is under, tests aside.
fn scope(paths: &[String]) -> String {
    let name = |path: &String| {
        let part = path.split('/').find(|part| !VAGUE.contains(part))?;
        let stem: String = part
            .trim_start_matches('.')
            .split('.')
            .next()?
            .chars()
            .filter(|c| c.is_alphanumeric() || "-_".contains(*c))
            .collect();
        Some(stem.to_lowercase()).filter(|stem| !stem.is_empty())
    };
    let names: Vec<_> = paths.iter().take(500).filter_map(name).collect();
    let weight = |name: &&String| (!name.contains("test"), names.iter().filter(|other| other == name).count());
    names.iter().rev().max_by_key(weight).cloned().unwrap_or_else(|| "plan".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_comes_from_the_verb_and_the_scope_from_the_paths() {
        let paths = ["src/parser/dates.rs", "tests/a.rs", "tests/b.rs"].map(String::from);
        assert_eq!(
            for_item(4, "T011 [P] Fix leap years.", &paths),
            "fix(parser): T011 [P] Fix leap years (plan item 4)"
        );
        assert_eq!(
            for_item(2, "**Add** a licence", &["LICENSE.md".into()]),
            "feat(license): Add a licence (plan item 2)"
        );
        assert_eq!(for_item(3, "Check the docs", &[]), "chore(plan): Check the docs (plan item 3)");
    }
}
