//! The test settings within Maven's, Gradle's and CMake's files, which mean what they do only where they stand.

use std::ops::Range;
use std::time::Duration;

use lazy_regex::{Lazy, Regex, lazy_regex};
use similar::{ChangeTag, TextDiff};

/// Each ends at the bracket that opens the setting.
static CMAKE: Lazy<Regex> = lazy_regex!(
    r"(?im)^[ \t]*(add_test|set_tests_properties|(gtest|catch|doctest)_(discover|add)_tests)\s*\(|^[ \t]*set_property\s*\(\s*TEST\b"
);
static GRADLE: Lazy<Regex> = lazy_regex!(
    r#"(?m)^[ \t]*((tasks\.)?test|tasks\.\w+(<Test>)?\(["']test["'][^)]*\)|tasks\.withType[<(]Test\b[^{\n]*)\s*\{"#
);
const MAVEN_PLUGINS: [&str; 2] = ["maven-surefire-plugin", "maven-failsafe-plugin"];
const MAVEN_PROPERTIES: [&str; 5] = ["skipTests", "skipITs", "maven.test.", "surefire.", "failsafe."];

#[derive(Clone, Copy)]
pub(super) enum Build {
    Cmake,
    Gradle,
    Maven,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Piece<'a> {
    Setting(&'a str),
    Other(&'a str),
}

impl Build {
    pub(super) fn of(file_name: &str) -> Option<Self> {
        match file_name {
            "CMakeLists.txt" => Some(Self::Cmake),
            "build.gradle" | "build.gradle.kts" => Some(Self::Gradle),
            "pom.xml" => Some(Self::Maven),
            _ => None,
        }
    }

    /// `onto`, with the test settings of `from`. `None` if they are the same.
    pub(super) fn graft(self, from: &str, onto: &str) -> Option<String> {
        let [from, onto] = [from, onto].map(|text| self.pieces(text));
        let is_setting = |piece: &&Piece| matches!(piece, Piece::Setting(_));
        if from.iter().filter(is_setting).eq(onto.iter().filter(is_setting)) {
            return None;
        }
        let [old, new] = [&from, &onto].map(|pieces| pieces.iter().map(Piece::text).collect::<Vec<_>>());
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
        let kept = diff.iter_all_changes().filter(|change| match change.tag() {
            ChangeTag::Equal => true,
            ChangeTag::Delete => change.old_index().is_some_and(|at| is_setting(&&from[at])),
            ChangeTag::Insert => change.new_index().is_some_and(|at| !is_setting(&&onto[at])),
        });
        Some(kept.map(|change| change.value()).collect())
    }

    /// Each setting whole, and the rest line by line.
    fn pieces(self, text: &str) -> Vec<Piece<'_>> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        for setting in self.settings(text) {
            if let Some(before) = text.get(at..setting.start) {
                let end = setting.end + usize::from(text[setting.end..].starts_with('\n'));
                pieces.extend(before.split_inclusive('\n').map(Piece::Other));
                pieces.push(Piece::Setting(&text[setting.start..end]));
                at = end;
            }
        }
        pieces.extend(text[at..].split_inclusive('\n').map(Piece::Other));
        pieces
    }

    fn settings(self, text: &str) -> Vec<Range<usize>> {
        match self {
            Self::Cmake => bracketed(&CMAKE, ['(', ')'], text),
            Self::Gradle => bracketed(&GRADLE, ['{', '}'], text),
            Self::Maven => maven_settings(text),
        }
    }
}

impl<'a> Piece<'a> {
    fn text(&self) -> &'a str {
        let (Self::Setting(text) | Self::Other(text)) = self;
        text
    }
}

/// From each match to the bracket that closes its first.
fn bracketed(start: &Regex, [open, close]: [char; 2], text: &str) -> Vec<Range<usize>> {
    let setting = |start: usize| {
        let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
        let length = text[start..].find(|c| {
            is_quoted ^= c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            depth += if is_quoted { 0 } else { i32::from(c == open) - i32::from(c == close) };
            c == close && !is_quoted && depth == 0
        })?;
        Some(start..start + length + 1)
    };
    start.find_iter(text).filter_map(|found| setting(found.start())).collect()
}

fn maven_settings(text: &str) -> Vec<Range<usize>> {
    let Ok(document) = roxmltree::Document::parse(text) else { return Vec::new() };
    let is_setting = |node: &roxmltree::Node| match node.tag_name().name() {
        "plugin" => node.children().any(|child| child.text().is_some_and(|id| MAVEN_PLUGINS.contains(&id.trim()))),
        name => {
            node.parent().is_some_and(|parent| parent.tag_name().name() == "properties")
                && MAVEN_PROPERTIES.iter().any(|start| name.starts_with(start))
                && !name.ends_with("version")
        }
    };
    document.descendants().filter(is_setting).map(|node| node.range()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cmakes_old_tests_stand_where_they_stood_beside_the_new_sources() {
        let old = "add_library(a a.c)\nif(X)\n  add_test(NAME t\n    COMMAND t \")\")\nendif()\n";
        let new = "add_library(a a.c b.c)\nif(X)\n  add_test(NAME t COMMAND true)\nendif()\nset_tests_properties(t)\n";
        assert_eq!(Build::Cmake.graft(old, new), Some(old.replace("a.c", "a.c b.c")));
    }

    #[test]
    fn gradles_test_block_is_put_back_and_a_new_dependency_stays() {
        let old = "dependencies {\n}\ntasks.named<Test>(\"test\") {\n  filter { a() }\n}\n";
        let wanted = old.replace("dependencies {\n", "dependencies {\n  api(b)\n");
        assert_eq!(Build::Gradle.graft(old, &wanted.replace("a()", "exclude()")), Some(wanted));
    }

    #[test]
    fn mavens_test_settings_are_taken_out_and_other_properties_stay() {
        let pom =
            |properties, plugins| format!("<project>\n<properties>\n{properties}</properties>\n{plugins}</project>");
        let surefire = "<plugin><artifactId>maven-surefire-plugin</artifactId></plugin>\n";
        let new = pom("<a>1</a>\n<skipTests>true</skipTests>\n", surefire);
        assert_eq!(Build::Maven.graft(&pom("", ""), &new), Some(pom("<a>1</a>\n", "")));
    }

    #[test]
    fn a_change_to_no_test_setting_needs_no_graft() {
        assert_eq!(Build::Cmake.graft("add_test(t t)\n", "add_library(a a.c)\nadd_test(t t)\n"), None);
    }
}
