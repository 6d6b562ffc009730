//! Commit messages. Their first lines come from the task and the paths, and never from a model.

use lazy_regex::{regex, regex_is_match, regex_replace};

use crate::base::text;

const WIDTH: usize = 72;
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

fn kind(task: &str, paths: &[String]) -> &'static str {
    let words = text::words(task);
    // Ids and tags, such as `T011 [P]`, come before the verb.
    let verb =
        words.iter().find(|word| word.len() > 2 && word.chars().all(char::is_alphabetic)).map_or("", String::as_str);
    match () {
        () if FIXES.contains(&verb) => "fix",
        () if CHORES.contains(&verb) || paths.is_empty() => "chore",
        () => "feat",
    }
}

pub(crate) fn for_item(number: u32, item: &str, paths: &[String]) -> String {
    let kind = kind(item, paths);
    let subject = text::one_line(&item.replace("**", ""), 72);
    let body = if subject.ends_with('…') { format!("\n\n{}", text::plain(item)) } else { String::new() };
    format!("{kind}({}): {} (plan item {number}){body}", scope(paths), subject.trim_end_matches('.'))
}

pub(crate) fn for_simplifying(number: u32, paths: &[String]) -> String {
    format!("refactor: simplify {} after item {number}", scope(paths))
}

/// How the first lines of a repository's log are written.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    has_kinds: bool,
    has_scopes: bool,
    is_lower_case: bool,
}

impl Style {
    pub(crate) fn of(subjects: &[String]) -> Self {
        let most = |holds: fn(&str) -> bool| 2 * subjects.iter().filter(|it| holds(it)).count() > subjects.len();
        Self {
            has_kinds: most(|it| conventional(it).is_some()),
            has_scopes: most(|it| conventional(it).is_some_and(|(scope, _)| !scope.is_empty())),
            is_lower_case: most(|it| conventional(it).map_or(it, |(_, rest)| rest).starts_with(char::is_lowercase)),
        }
    }

    /// The message of a delivered commit. `accounts` are the worker's, and `ending` is the supervisor's.
    pub(crate) fn message(self, task: &str, paths: &[String], accounts: &[String], ending: &str) -> String {
        let task = text::plain(task);
        let (first, rest) = task.trim().split_once('\n').unwrap_or((task.trim(), ""));
        let title = first.trim_start_matches(['#', ' ']).replace("**", "");
        let (sentence, more) = first_sentence(&title);
        let subject = self.subject(sentence.trim().trim_end_matches('.'), paths);
        let why = if subject.ends_with('…') { task.clone() } else { format!("{more}\n{rest}") };
        // In brackets, an agent's words could tell a forge to skip its checks.
        let account = |it: &String| {
            let it = text::without_mentions(&text::one_line(it, 1000)).replace('[', "(").replace(']', ")");
            textwrap::fill(&format!("The worker says: {it}"), textwrap::Options::new(WIDTH).break_words(false))
        };
        let accounts = accounts.iter().filter(|it| !it.trim().is_empty()).map(account);
        let paragraphs = [subject, text::clipped(why.trim(), 8000)].into_iter().chain(accounts).chain([ending.into()]);
        paragraphs.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    fn subject(self, sentence: &str, paths: &[String]) -> String {
        let prefix = match (self.has_kinds, self.has_scopes) {
            _ if conventional(sentence).is_some() => return text::one_line(sentence, WIDTH - 1),
            (true, true) => format!("{}({}): ", kind(sentence, paths), scope(paths)),
            (true, false) => format!("{}: ", kind(sentence, paths)),
            (false, _) => String::new(),
        };
        // A name such as `README` or `parse_date` stays as it is.
        let sentence = regex_replace!(r"^([A-Za-z])([a-z]+ )", sentence, |_, first: &str, rest: &str| {
            (if self.is_lower_case { first.to_lowercase() } else { first.to_uppercase() }) + rest
        });
        text::one_line(&format!("{prefix}{sentence}"), WIDTH - 1)
    }
}

/// The scope and the rest of a line in the form of Conventional Commits.
fn conventional(subject: &str) -> Option<(&str, &str)> {
    let pattern = regex!(r"^(?:feat|fix|chore|docs|refactor|test|ci|build|perf|style|revert)(\(.+?\))?!?: (.*)");
    pattern.captures(subject).map(|found| [1, 2].map(|at| found.get(at).map_or("", |it| it.as_str())).into())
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

/// With what follows it. A full stop ends none after a lone word, such as a number, or after an abbreviation.
fn first_sentence(text: &str) -> (&str, &str) {
    let mut cuts = text.match_indices(". ").map(|(at, _)| (&text[..at], &text[at + 2..]));
    let is_whole = |it: &str| it.contains(' ') && !regex_is_match!(r"(?i)\b(e\.g|i\.e|cf|vs|etc|incl|approx)$", it);
    cuts.find(|(sentence, _)| is_whole(sentence)).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delivered_commit_is_written_like_the_rest_of_the_log() {
        let subject = |log: [&str; 3], task| {
            let message = Style::of(&log.map(String::from)).message(task, &["src/dates.rs".into()], &[], "");
            message.lines().next().unwrap().to_owned()
        };
        assert_eq!(subject(["Add a", "fix: b", "Drop c"], "correct leap years."), "Correct leap years");
        assert_eq!(subject(["feat: a", "fix: b", "Drop c"], "Correct leap years"), "fix: correct leap years");
        assert_eq!(subject(["feat(a): A", "fix(b)!: B", "c"], "# Add weeks\nNow."), "feat(dates): Add weeks");
        assert_eq!(subject(["feat: a", "fix: b", "ci: c"], "docs: Say more"), "docs: Say more");
        assert_eq!(subject(["add a", "drop b", "mend c"], "README is stale"), "README is stale");
        assert_eq!(subject(["A", "B", "C"], "Add one, e.g. Double. Test it."), "Add one, e.g. Double");
    }

    #[test]
    fn the_owners_words_are_kept_and_the_workers_do_nothing() {
        let account = "Fixes #3 for @someone [skip ci]\n\nCo-authored-by: x".to_owned();
        let message = Style::of(&[]).message("Correct the mean. Closes #12", &[], &[account], "Verified.");
        assert!(message.starts_with("Correct the mean\n\nCloses #12\n\nThe worker says: Fixes"), "{message}");
        assert!(["#3", "@someone", "[skip", "\n\nCo-"].iter().all(|it| !message.contains(it)), "{message}");
    }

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
