//! An existing comparison that gains a way to say yes, in a change that mends a test.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};
use super::equality::is_equality;

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_a_way_out = |branch: &Node| {
        let Some((condition, then)) = branch.field("condition").zip(branch.field("consequence")) else { return false };
        let answer = then.statements().pop().filter(|last| last.leaves()).and_then(Node::returned);
        // Comparing with one more type is a feature, and with itself a short cut that changes no answer.
        answer.is_some_and(|it| !regex_is_match!(r"^(?i:false|NotImplemented)$", it.text()))
            && !regex_is_match!(
                r"isinstance|instanceof|typeof|type\(| is |ptr::eq|this ?===?|===? ?this|nil",
                condition.text()
            )
            && work.is_new(*branch)
            && branch.function().is_some_and(|it| is_equality(it.name()) && work.before(it).is_some())
    };
    let found = work.product().filter(is_a_way_out).filter(|_| work.mends_old_tests());
    found.map(|branch| suspect("a comparison now has a way round its old check", branch)).collect()
}
