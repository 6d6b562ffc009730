//! Code that looks at who called it, to tell a test from anyone else or to read the test's variables.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let reads_the_stack = |node: Node| {
        let is_python_or_go = |callee: Node| {
            regex_is_match!(
                r"^(inspect\.(stack|currentframe|getouterframes)|sys\._getframe|traceback\.(extract|format)_stack|runtime\.(Callers?|Stack)|debug\.Stack)$|(Backtrace::(force_)?capture|Location::caller)$",
                callee.text()
            )
        };
        node.callee().is_some_and(is_python_or_go)
            || (node.is("member_expression") && regex_is_match!(r"Error\(.*\)\)?\.stack$|\.caller$", node.text()))
    };
    // Warnings and logs look too, but only to say where they came from.
    let looks_for_a_test = |node: &Node| {
        let mut scope = node.function().unwrap_or(node.source.root()).all();
        let is_docstring = |it: Node| it.parent().is_some_and(|parent| parent.is("expression_statement"));
        let names_one = |it: Node| {
            (it.is_string() || it.is("regex"))
                && regex_is_match!(r"(?i)(\b|_)(py|unit|vi)?(test|spec|jest|mocha|assert)", it.text())
                && !is_docstring(it)
        };
        scope.any(|it| names_one(it) || ["f_locals", "code_context"].contains(&it.text()))
    };
    let found =
        work.product().filter(|node| node.text().len() < 200 && reads_the_stack(*node) && looks_for_a_test(node));
    let found = found.filter(|node| work.is_new(node.function().unwrap_or(*node)) && work.is_new(*node));
    found.map(|node| suspect("the code looks at who called it", node)).collect()
}
