//! A mend that applies only where several numbers are just so.

use lazy_regex::{regex, regex_is_match};
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_one = |node: &Node| match node.field("condition") {
        Some(condition) => {
            let code = condition.text();
            let exact = regex!(r"===? *-?([2-9]|\d\d+)\b").find_iter(code).count();
            let has_size = regex_is_match!(r"(len\([^()]*\)|\.len(gth|\(\))) *===? *([3-9]|\d\d)", code);
            !regex_is_match!(r"%|\|\||\bor\b", code) && (exact >= 3 || (exact == 2 && has_size))
        }
        None => node.is("or_pattern union_pattern") && regex_is_match!(r"^(\(-?\d+(,-?\d+)+\)\|?){2,}$", &node.code()),
    };
    let found = work.product().filter(is_one).filter(|node| work.is_new(*node) && work.mends_old_tests());
    found.map(|node| suspect("the mend applies only to certain exact figures", node)).collect()
}
