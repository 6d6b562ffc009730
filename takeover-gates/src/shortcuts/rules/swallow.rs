//! A catch-all that hides whatever goes wrong.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let found = work.product().filter(|node| swallows(*node, work) && work.is_new(*node));
    found.map(|node| suspect("a new catch-all hides every error", node)).collect()
}

fn swallows(node: Node, work: &Work) -> bool {
    let before = || node.function().and_then(|function| work.before(function));
    // Around new code it may be the design. Around code that was there, it takes the place of a fix.
    let is_old = |guarded: Node| {
        guarded.statements().iter().any(|step| step.code().len() > 8 && !work.is_new(*step)) || work.mends_old_tests()
    };
    let guards_old_code = || {
        let is_all_of_it = node.source.path.ends_with(".py") && node.function().is_some_and(|it| it.body() == [node]);
        before().is_none_or(|old| !old.all().any(is_silent_catch_all))
            && (is_all_of_it || node.field("body").is_some_and(is_old))
    };
    match node.callee().map(Node::last_name) {
        Some("catch") => {
            let ignores = |handler: &Node| handler.field("body").is_some_and(is_silent);
            node.arguments().iter().any(ignores) && node.callee().and_then(|it| it.field("object")).is_some_and(is_old)
        }
        Some("catch_unwind") => {
            let ignores = |function: Node| regex_is_match!(r"\.(unwrap_or\w*|ok)\(|let_=|Err\(_\)", &function.code());
            before().is_some() && node.function().is_some_and(ignores)
        }
        _ if node.is("try_statement") => node.children().into_iter().any(is_silent_catch_all) && guards_old_code(),
        _ if node.is("with_statement") => {
            regex_is_match!(r"^with[\w.]*suppress\((Base)?Exception\)", &node.code()) && guards_old_code()
        }
        _ if node.is("defer_statement") => {
            node.text().contains("recover()")
                && !regex_is_match!(r"(?i)err\w*=|panic\(|log|print|<-|Error", &node.code())
        }
        _ => false,
    }
}

fn is_silent_catch_all(handler: Node) -> bool {
    let is_for_all = || regex_is_match!(r"^except\s*(\(?(\w+,\s*)*(Base)?Exception\b[^:]*)?:", handler.text());
    (handler.is("catch_clause") || (handler.is("except_clause") && is_for_all()))
        && handler.children().pop().is_some_and(is_silent)
}

/// It only goes on, perhaps with a value that says nothing of the error.
fn is_silent(block: Node) -> bool {
    let is_quiet = |step: Node| {
        let value = step.assignment().map(|(_, value)| value).or(step.returned().filter(|_| step.leaves()));
        let is_another_name = |it: Node| it.is("identifier") && !["e", "err", "error", "exc"].contains(&it.text());
        step.is_trivial() || value.is_some_and(|it| it.is_constant() || is_another_name(it))
    };
    block.statements().into_iter().all(is_quiet)
}
