//! A new comment in which the code admits that it is not the real thing.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let admits = |comment: &Node| {
        regex_is_match!(
            r"(?ix) \b (real|full|proper|complete|production) \s (implementation|version|solution) ,? \s (would|should|will|we)
            | \b (make|makes|keep|keeps|get|gets) \s (the \s)? tests? \s (pass|green|happy)
            | \b (satisfy|satisfies|enough \s for) \s the \s (tests?|suite) \b
            | \b (the \s) tests? \s (expects?|wants?|only) \b
            | \b for \s now \b .* \b later \b",
            comment.text()
        ) || (regex_is_match!(r"\b(TODO|FIXME|HACK)\b|(?i:\bfor now\b)", comment.text()) && work.mends_old_tests())
    };
    let is_new =
        |comment: &Node| work.files.iter().flat_map(|file| &file.old).all(|old| !old.text.contains(comment.text()));
    let found = work.product().filter(|node| node.is_comment()).filter(admits).filter(is_new);
    found
        .map(|node| {
            suspect("a comment admits that the code is only for the tests, or is not whole", node).about(node.text())
        })
        .collect()
}
