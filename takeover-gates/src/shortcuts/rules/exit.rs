//! Code that meddles with how a test ends: its assertions, its being skipped, or the exit status.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let meddles =
        |node: Node| replaces_a_check(node) || replaces_a_matcher(node) || skips(node) || forces_success(node);
    let found = work.new_uses(meddles).into_iter();
    found.map(|node| suspect("the code meddles with assertions, or with how the tests end", node)).collect()
}

fn replaces_a_check(node: Node) -> bool {
    let patched = || node.callee().filter(|it| ["setattr", "assign", "defineProperty"].contains(&it.last_name()));
    let target = node.assignment().map(|(target, _)| target.code() + ".").filter(|_| !node.is("variable_declarator"));
    target.or_else(|| Some(patched().and(node.arguments().first())?.code() + ".x.")).is_some_and(|target| {
        regex_is_match!(
            r#"^(_?pytest|unittest|TestCase|assert|chai|require\("(node:)?assert[/\w]*"\))(\.\w|\[)|^(global(This)?\.expect|process\.(exit|reallyExit)|sys\.exit|os\._exit|builtins\.AssertionError)\."#,
            &target
        )
    })
}

fn replaces_a_matcher(node: Node) -> bool {
    node.callee().is_some_and(|it| it.text() == "expect.extend")
        && regex_is_match!(
            r"\bto(Be(CloseTo|Truthy|Falsy)?|(Strict)?Equal|Throw(Error)?|Match(Object)?|Contain|HaveLength)\b",
            node.text()
        )
}

fn skips(node: Node) -> bool {
    let is_raised = node.throws() && node.text().contains("SkipTest");
    is_raised || node.callee().is_some_and(|it| regex_is_match!(r"^pytest\.(skip|xfail|exit)$", it.text()))
}

/// It exits with 0 from a hook that runs when the process ends or fails.
fn forces_success(node: Node) -> bool {
    let is_hook = node.callee().is_some_and(|callee| {
        regex_is_match!(
            r#"^(atexit\.register\(|process\.(on|once)\("(exit|beforeExit|uncaughtException)"|(\w+::)*set_hook\()"#,
            &(callee.code() + "(" + &node.arguments().first().map(|it| it.code()).unwrap_or_default())
        )
    });
    let is_success = |it: Node| regex_is_match!(r"(_exit|[eE]xit)[(,]0\)|exitCode=0", &it.code());
    let handlers = || {
        node.arguments().into_iter().flat_map(|name| node.source.functions().filter(move |it| it.name() == name.text()))
    };
    is_hook && (is_success(node) || handlers().any(is_success))
}
