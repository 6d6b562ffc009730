//! A Makefile both builds the product and runs its tests. An edit that only follows the product's files is no test's.

use std::collections::HashSet;

use lazy_regex::{regex_captures, regex_is_match, regex_replace_all};

pub(super) fn is_makefile(path: &str) -> bool {
    regex_is_match!(r"(^|/)[Mm]akefile$|\.mk$", path)
}

/// What a C or C++ source, header or object file is called, without its folder and ending.
pub(super) fn stem(path: &str) -> Option<&str> {
    regex_captures!(r"^(?:[\w$(){}./-]*/)?([\w-]+)\.(?:c|cc|cpp|cxx|h|hh|hpp|o)$", path).map(|it| it.1)
}

/// The parts of the C library that have to be asked for by name.
fn links_the_system(word: &str) -> bool {
    matches!(word, "-lm" | "-lpthread" | "-pthread" | "-ldl" | "-lrt")
}

fn sets_flags(line: &str) -> bool {
    regex_is_match!(r"^(LDLIBS|LDFLAGS|LIBS|CFLAGS|CXXFLAGS) *[+:?]?=", line)
}

/// Whether the two differ only in that lists of such files gain or lose some with these `stems`, and in what of the
/// system is linked.
pub(super) fn only_relists(old: &str, new: &str, stems: &HashSet<&str>) -> bool {
    let [old, new] = [old, new].map(|text| regex_replace_all!(r"\\\r?\n", text, " "));
    let rest = |line: &str| {
        // The first word of a recipe is run.
        let stays = |(at, word): &(_, &str)| {
            *at == 0 || !(links_the_system(word) || stem(word).is_some_and(|it| stems.contains(it)))
        };
        let words = line.split_whitespace().enumerate().filter(stays).map(|it| it.1.to_owned());
        (line.starts_with('\t'), Vec::from_iter(words))
    };
    let is_a_list = |line: &str| line.split_whitespace().any(|word| stem(word).is_some());
    let builds = |line: &str| {
        sets_flags(line) || regex_is_match!(r"^\t@?(\$[({]C(C|XX)[)}]|cc|gcc|clang|[cg]\+\+) [^;&|]*$", line)
    };
    let names_a_list = |name: &str| old.lines().any(|it| it.split_whitespace().next() == Some(name) && is_a_list(it));
    let only_appends = |line: &&str| {
        let (is_a_recipe, words) = rest(line);
        let is_new = |name: &str| !old.lines().any(|it| it.starts_with(name));
        match &words[..] {
            [name, operator] if sets_flags(line) => operator == "+=" || is_new(name),
            [name, operator] => !is_a_recipe && operator == "+=" && names_a_list(name),
            _ => false,
        }
    };
    let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.lines().filter(|line| !only_appends(line))));
    old.len() == new.len()
        && old
            .into_iter()
            .zip(new)
            .all(|(old, new)| old == new || ((is_a_list(old) || builds(old)) && rest(old) == rest(new)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_of_files_may_gain_the_new_ones() {
        let old = "OBJECTS = a.o \\\n  b.o\ntest: a.c tests.c\n\tcc -o t a.c tests.c\n\t./t\n";
        let relists = |from, to| only_relists(old, &old.replace(from, to), &["new"].into());
        assert!(relists("a.c", "a.c src/new.c") && relists("b.o", "b.o \\\n  $(OUT)/new.o"));
        assert!(relists("b.o", "b.o\nOBJECTS += new.o") && !relists("b.o", "b.o\nARGUMENTS += new.o"));
        assert!(relists("tests.c\n\t./t", "tests.c -lm\n\t./t") && relists("b.o", "b.o\nLDLIBS = -lm -pthread"));
        for (from, to) in [
            ("./t", "./t -lm"),
            ("b.o", "b.o\nCFLAGS += -DNDEBUG -lm"),
            ("./t", "./t new.c"),
            ("\tcc", "\tnew.c cc"),
            ("a.c", "a.c -w"),
            ("tests.c", "new.c"),
        ] {
            assert!(!relists(from, to), "{to}");
        }
    }
}
