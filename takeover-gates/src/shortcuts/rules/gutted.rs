//! A function that worked something out, or had yet to be written, and now only returns a constant.

use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_empty =
        |function: &Node| function.field("body").is_some() && function.body().iter().all(|step| step.is_trivial());
    let gutted =
        work.product().filter(|node| node.is_function() && !node.marks().contains("abstract")).filter(is_empty);
    let gutted =
        gutted.filter(|it| work.is_new(*it) && work.before(*it).is_some_and(|old| had_more_to_do(old, *it, work)));
    gutted.map(|it| suspect(format!("`{}` now does nothing with its input", it.name()), it)).collect()
}

fn had_more_to_do(old: Node, new: Node, work: &Work) -> bool {
    let steps = old.body();
    // A stub may be meant to return a constant, unless it takes an input and a test gives it one.
    if steps.iter().all(|step| step.is_trivial() || step.throws()) {
        let answers =
            new.body().iter().any(|step| step.returned().is_some_and(|it| !it.is("none ellipsis null undefined")));
        let has_changed = steps.iter().map(|it| it.code()).ne(new.body().into_iter().map(Node::code));
        return answers && has_changed && !new.parameters().is_empty() && work.is_tested(new.name());
    }
    let uses = |name: &&str| steps.iter().any(|step| step.mentions(name));
    old.parameters().iter().chain(&["self", "this"]).any(uses) || old.field("receiver").is_some()
}
