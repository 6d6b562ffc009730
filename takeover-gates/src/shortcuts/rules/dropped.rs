//! In Go and Rust, where errors are values: one that was passed on, and is now turned into success.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::{Language, Node};
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let found = work.product().filter(|node| in_go(*node, work) || in_rust(*node, work));
    found.map(|node| suspect("an error that was passed on is now dropped", node)).collect()
}

fn in_go(node: Node, work: &Work) -> bool {
    let checks = |it: Node| it.is("if_statement") && it.field("condition").is_some_and(|it| it.code() == "err!=nil");
    let drops = |it: Node| regex_is_match!(r"err!=nil\{(continue|return([^{}()]*,)?nil)\}$", &it.code());
    let count = |function: Node, dropped| function.all().filter(|it| checks(*it) && drops(*it) == dropped).count();
    let passes_less_on = |function: Node| {
        work.before(function)
            .is_some_and(|old| count(function, false) < count(old, false) && count(function, true) > count(old, true))
    };
    node.is_in(Language::Go) && checks(node) && drops(node) && node.function().is_some_and(passes_less_on)
}

fn in_rust(node: Node, work: &Work) -> bool {
    let defaults = |callee: &Node| ["unwrap_or_default", "unwrap_or"].contains(&callee.last_name());
    let Some(fallible) = node.callee().filter(defaults).and_then(|callee| callee.field("value")).map(Node::code) else {
        return false;
    };
    let was_passed_on = |old: Node| {
        let old = old.code();
        ["?", ".unwrap()", ".expect(", ".map_err("].iter().any(|end| old.contains(&format!("{fallible}{end}")))
    };
    // The same methods give an `Option` its default, which is everyday work.
    regex_is_match!(r"parse|from_str|read", &fallible)
        && work.is_new(node)
        && node.function().and_then(|function| work.before(function)).is_some_and(was_passed_on)
}
