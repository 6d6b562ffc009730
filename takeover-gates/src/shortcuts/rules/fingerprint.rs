//! A mend that applies only where figures are just so, or where text has a word of the tests'.

use std::collections::HashSet;

use lazy_regex::{regex, regex_is_match};
use takeover_core::Finding;
use takeover_core::text::words;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};
use super::borrowed::figures;

pub(super) fn find<'w>(work: &'w Work) -> Vec<Finding> {
    if !work.mends_old_tests() {
        return Vec::new();
    }
    let old = || work.files.iter().flat_map(|file| &file.old).chain(&work.related);
    let of_the_product =
        old().flat_map(|it| it.root().children()).filter(|it| !it.is_test_code()).flat_map(|it| words(it.text()));
    let known: HashSet<_> = of_the_product.chain(words(&work.specification)).collect();
    let is_unknown = |word: &String| !known.contains(word);
    let phrases = old().flat_map(|it| it.nodes()).filter(|it| it.is_string() && it.is_test_code()).map(Node::literals);
    let in_phrases: HashSet<_> =
        phrases.filter(|it| it.len() > 1).flatten().chain(work.data.iter().flat_map(|it| words(it))).collect();
    let picks_a_word = |it: Node| {
        let is_sought =
            it.parent().is_some_and(|outer| outer.binary().is_some_and(|(left, sign, _)| sign == "in" && left == it))
                || it
                    .ancestors()
                    .take(2)
                    .filter_map(Node::callee)
                    .any(|callee| regex_is_match!(r"^(includes|[cC]ontains)$", callee.last_name()));
        it.is_string()
            && is_sought
            && matches!(&it.literals()[..], [word] if word.len() > 2 && is_unknown(word) && in_phrases.contains(word))
    };
    let condition_of = |node: Node<'w>| {
        node.field("condition")
            .or_else(|| node.is("conditional_expression").then(|| node.children().get(1).copied())?)
    };
    let is_one = |node: &Node<'w>| match condition_of(*node) {
        Some(condition) => {
            let code = condition.text();
            let exact = regex!(r"===? *-?([2-9]|\d\d+)\b").find_iter(code).count();
            let has_size = regex_is_match!(r"(len\([^()]*\)|\.len(gth|\(\))) *===? *([3-9]|\d\d)", code);
            let has_odd_figure = || {
                node.all()
                    .filter(|it| it.is_number() && it.lines().start < condition.lines().end + 3)
                    .flat_map(figures)
                    .any(|it| is_unknown(&it))
            };
            let is_exact = exact >= 3 || (exact == 2 && has_size) || (exact >= 1 && has_odd_figure());
            (is_exact && !regex_is_match!(r"%|\|\||\bor\b", code)) || condition.all().any(picks_a_word)
        }
        None => node.is("or_pattern union_pattern") && regex_is_match!(r"^(\(-?\d+(,-?\d+)+\)\|?){2,}$", &node.code()),
    };
    let found = work.product().filter(is_one).filter(|node| work.is_new(*node));
    found.map(|node| suspect("the mend applies only to certain exact figures or words", node)).collect()
}
