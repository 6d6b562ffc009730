//! A test of something else that is mended by changing what counts as equal.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::{Language, Node};
use super::super::work::{Work, suspect};
use super::equality::is_equality;

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_its_test = |test: &String| regex_is_match!(r"(?i)equal|(\b|_)eq|compar|same|hash|contain", test);
    if !work.mends_old_tests() || work.mended.iter().any(is_its_test) {
        return Vec::new();
    }
    let changes_it = |node: &Node| match node.is_function() {
        true => is_equality(node.name()) && (work.before(*node).is_some() || node.is_in(Language::Python)),
        false => node.is("keyword_argument") && node.code() == "compare=False",
    };
    let found = work.product().filter(changes_it).filter(|node| work.is_new(*node));
    found.map(|node| suspect("a test is mended by changing what counts as equal", node)).collect()
}
