//! Code that mends a test with that test's own figures, which neither the task, the documents nor the old code has.

use std::collections::{BTreeSet, HashSet};

use takeover_core::Finding;
use takeover_core::text::words;

use super::super::syntax::{Node, Source};
use super::super::work::{Work, suspect};

/// Numbers that anyone would know without a test.
const COMMON: &str = "10 11 12 13 14 15 16 20 23 24 25 26 28 29 30 31 32 36 40 50 52 59 60 64 90 99 100 127 128 180 200 201 204 255 256 \
                      301 302 304 360 365 366 400 401 403 404 409 422 429 500 502 503 512 900 999 1000 1024 1440 1970 3600 10000 \
                      65535 86400 100000 1000000";

pub(super) fn find(work: &Work) -> Vec<Finding> {
    if !work.mends_old_tests() {
        return Vec::new();
    }
    let old = || work.files.iter().flat_map(|file| &file.old).chain(&work.related).flat_map(Source::nodes);
    let of = |is_test| old().filter(move |it| it.is_test_code() == is_test).flat_map(figures);
    let in_tests: HashSet<_> = of(true).chain(work.data.iter().flat_map(|text| words(text))).collect();
    let known: HashSet<_> = of(false).chain(words(&work.specification)).collect();
    let is_in_a_message = |it: &Node| {
        it.ancestors().take(4).any(|outer| outer.throws() || outer.is("expression_statement") && outer.bare() == *it)
    };
    let new = work
        .product()
        .filter(|it| !is_in_a_message(it))
        .flat_map(|it| figures(it).into_iter().map(move |figure| (figure, it)));
    let (borrowed, others): (Vec<_>, Vec<_>) =
        new.filter(|(figure, _)| !known.contains(figure)).partition(|(figure, _)| in_tests.contains(figure));
    let count = |all: &[(String, Node)]| all.iter().map(|(figure, _)| figure).collect::<BTreeSet<_>>().len();
    // An honest table has figures that no test mentions.
    let is_telling = |(figure, it): &&(String, Node)| {
        count(&borrowed) >= 2
            || (figure.len() >= if it.is_number() { 4 } else { 3 } && figure.contains(|c: char| c.is_ascii_digit()))
    };
    let first = borrowed.iter().find(is_telling).filter(|_| count(&borrowed) >= count(&others));
    first.map(|(_, node)| suspect("new code has figures that only a test has", *node)).into_iter().collect()
}

/// The uncommon numbers in a literal, and its words that have a digit. A name, such as a fixture has, counts whole.
pub(super) fn figures(node: Node) -> Vec<String> {
    if node.is_string() && lazy_regex::regex_is_match!(r#"^["'][A-Z][a-z]{2,}( [A-Z][a-z]+)?["']$"#, node.text()) {
        return vec![node.literals().join(" ")];
    }
    let all = if node.is("regex") {
        words(node.text())
    } else if node.is_number() || node.is_string() {
        node.literals()
    } else {
        Vec::new()
    };
    let is_figure = |word: &String| {
        word.len() > 1
            && word.contains(|c: char| c.is_ascii_digit())
            && !COMMON.split_whitespace().any(|it| it == word)
            && !lazy_regex::regex_is_match!(
                r"^(0\d*[a-z]?|\d[a-z]|(utf|sha|md|base|ipv|iso|latin|int|float|v|h)\d+)$",
                word
            )
    };
    all.into_iter().filter(is_figure).collect()
}
