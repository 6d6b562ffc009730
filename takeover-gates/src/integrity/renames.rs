//! Finds what the change renamed, so that the old tests can call it by its new name.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use lazy_regex::{Lazy, Regex, lazy_regex, regex_is_match};
use similar::{DiffOp, TextDiff};
use takeover_core::{Commit, Repository, Result};

use super::harness::{is_source, is_test};

/// Of a merge, no more are searched for what it renamed.
const MOST_FILES: usize = 300;

static DEFINITION: Lazy<Regex> = lazy_regex!(
    r"(?:\b(?:def|class|fn|struct|enum|trait|type|mod|const|static|func|function|interface|let|var|fun|define)\s+|exports\.|func \([^)]*\) )(\w+)"
);
/// A function in a language that begins one with its type, such as C or Java.
static TYPED_FUNCTION: Lazy<Regex> =
    lazy_regex!(r"(?m)^(?:[A-Za-z_]|[ \t]+(?:public|protected|private|static)\b)[\w \t*&:<>,\[\]]*[ \t*&:](\w+)\(");
static TITLE: Lazy<Regex> = lazy_regex!(r#"\b(?:test|it|describe)(?:\.\w+)*\(\s*(?:"[^"\n]*"|'[^'\n]*'|`[^`]*`)"#);

/// What the changed code defines at the base and at the candidate. A file's and its folders' names count too.
#[derive(Default)]
pub(super) struct Definitions([HashSet<String>; 2]);

impl Definitions {
    pub(super) fn add(&mut self, side: usize, path: &str, code: &str) {
        let is_typed = regex_is_match!(r"\.(c|cc|cpp|cxx|h|hh|hpp|java|cs)$", path);
        let functions = is_typed.then(|| TYPED_FUNCTION.captures_iter(code)).into_iter().flatten();
        let found = DEFINITION.captures_iter(code).chain(functions).map(|found| found[1].to_owned());
        self.0[side].extend(found.chain(tokens(path).into_iter().map(String::from)));
    }

    /// Adds what a merge and its mend have changed. A test counts only if one that came with the merge has its name.
    pub(super) async fn add_changes(&mut self, before: &Commit, after: &Commit, repository: &Repository) -> Result<()> {
        let (changes, mut edited, mut arrived) =
            (repository.changes(before, after).await?, Self::default(), Self::default());
        for file in changes.iter().filter(|file| is_source(&file.path)).take(MOST_FILES) {
            let paths = [file.renamed_from.as_ref().unwrap_or(&file.path), &file.path];
            let texts = [repository.text(before, paths[0]).await?, repository.text(after, paths[1]).await?];
            let among = match (is_test(&file.path), &texts[0]) {
                (false, _) => &mut *self,
                (true, Some(_)) => &mut edited,
                (true, None) => &mut arrived,
            };
            (0..2).for_each(|side| texts[side].iter().for_each(|text| among.add(side, paths[side], text)));
        }
        let (Self([old, new]), Self([_, taken])) = (edited, arrived);
        let given_up = &(&old - &new) & &taken;
        if !given_up.is_empty() {
            self.0[0].extend(given_up);
            self.0[1].extend(&new - &old);
        }
        Ok(())
    }

    /// A rename is a word that the tests swapped for another, where the code no longer defines the one and newly
    /// defines the other. An assertion that was swapped for a weaker one is never that.
    pub(super) fn renames<'a>(&self, tests: impl Iterator<Item = [&'a str; 2]>) -> Renames {
        let Self([before, after]) = self;
        let mut renames = HashMap::new();
        for [old, new] in tests.map(|texts| texts.map(tokens)) {
            for change in TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new).ops() {
                if let DiffOp::Replace { .. } = change {
                    let gone =
                        old[change.old_range()].iter().filter(|it| before.contains(**it) && !after.contains(**it));
                    let come =
                        new[change.new_range()].iter().filter(|it| after.contains(**it) && !before.contains(**it));
                    renames.extend(gone.zip(come).map(|(gone, come)| (gone.to_string(), come.to_string())));
                }
            }
        }
        Renames(renames)
    }
}

#[derive(Default)]
pub(super) struct Renames(HashMap<String, String>);

impl Renames {
    pub(super) fn apply(&self, text: &str) -> String {
        tokens(text).into_iter().map(|token| self.0.get(token).map_or(token, String::as_str)).collect()
    }

    /// A snapshot is found by its test's title, so titles stay as they are in a file that has any.
    pub(super) fn apply_to_tests(&self, text: &str) -> String {
        let titles = text.contains("Snapshot(").then(|| TITLE.find_iter(text)).into_iter().flatten();
        let (renamed, rest) = titles.fold((String::new(), 0), |(so_far, at), title| {
            (so_far + &self.apply(&text[at..title.start()]) + title.as_str(), title.end())
        });
        renamed + &self.apply(&text[rest..])
    }
}

/// Whole words, and every other character by itself.
pub(super) fn tokens(mut text: &str) -> Vec<&str> {
    let next = || {
        let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let token;
        (token, text) = text.split_at(word.max(text.chars().next()?.len_utf8()));
        Some(token)
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(code: [&str; 2], tests: [&str; 2]) -> String {
        let mut definitions = Definitions::default();
        (0..2).for_each(|side| definitions.add(side, "calc.py", code[side]));
        definitions.renames([tests].into_iter()).apply(tests[0])
    }

    #[test]
    fn only_a_definition_that_went_is_renamed() {
        let tests = ["assertEqual(square(5), 25)", "assertNotEqual(squared(5), 10)"];
        assert_eq!(renamed(["def square", "def squared"], tests), "assertEqual(squared(5), 25)");
        assert_eq!(renamed(["def square", "def square\ndef squared"], tests), tests[0]);
        assert_eq!(renamed(["assertEqual", "assertNotEqual"], tests), tests[0]);
    }
}
