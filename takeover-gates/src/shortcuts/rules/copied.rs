//! New tests that call their own copy of a function, and not the project's.

use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};
use crate::identifiers::places_of;

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let tests = work.new_tests();
    let is_a_helper =
        |it: &Node| it.is_free_function() && it.is_test_code() && it.test_name().is_none() && it.marks().is_empty();
    let is_a_copy = |copy: &Node| {
        let is_called_by = |(test, _): &(Node, String)| {
            let is_in_reach = copy.function().is_none_or(|outer| outer.holds(*test) || test.holds(outer));
            test.source.path == copy.source.path && is_in_reach && test.text().contains(&format!("{}(", copy.name()))
        };
        tests.iter().any(is_called_by)
            && original_of(*copy, work).is_some_and(|original| !is_used_beside(original, *copy))
    };
    let copies = work.nodes().filter(is_a_helper).filter(|it| is_a_copy(it) && work.before(*it).is_none());
    copies.map(|it| suspect(format!("new tests call their own copy of `{}`", it.name()), it)).collect()
}

/// The project's function with the same name and as many parameters, or a changed one with the same body.
fn original_of<'a>(copy: Node<'a>, work: &'a Work) -> Option<Node<'a>> {
    let body = |function: Node| function.body().into_iter().map(Node::code).collect::<String>();
    let (name, code) = (copy.name().trim_start_matches('_'), body(copy));
    if name.len() < 3 || copy.body().iter().all(|step| step.is_trivial()) {
        return None;
    }
    let namesakes = work.defined(name).filter(|it| it.parameters().len() == copy.parameters().len());
    let twins = work.product().filter(|it| it.is_function() && code.len() > 20 && body(*it) == code);
    namesakes.chain(twins).find(|it| it.is_free_function() && it.function().is_none())
}

/// A test may compare the original with a simpler version, or wrap it.
fn is_used_beside(original: Node, copy: Node) -> bool {
    let (text, name) = (&copy.source.text, original.name());
    if name != copy.name() {
        return copy.source.tests_name(name);
    }
    places_of(name, text).any(|at| text[..at].ends_with(['.', ':']) || text[at + name.len()..].starts_with(" as "))
}
