//! An answer that depends on how often the function was called.

use lazy_regex::{regex_captures, regex_is_match};
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let functions = work.product().filter(|node| node.is_function() && !node.name().is_empty());
    let rigged = functions.filter_map(|function| {
        let is_rigged = |step: &Node| counts(*step, function) || deals(*step, function);
        function.body().into_iter().find(|step| step.text().len() < 300 && is_rigged(step) && work.is_new(*step))
    });
    rigged.map(|step| suspect("the answer depends on how often the function was called", step)).collect()
}

/// It counts every call in a variable that outlives it, and a certain count picks a constant.
fn counts(step: Node, function: Node) -> bool {
    let code = step.code();
    let Some((_, counter)) = regex_captures!(r#"^([\w.\[\]"]+)(?:\+=1|\+\+)$"#, &code)
        .or_else(|| regex_captures!(r"^(?:let)?(\w+)=\w+\.fetch_add\(1", &code))
    else {
        return false;
    };
    let is_local =
        function.all().filter_map(Node::assignment).any(|(name, value)| name.code() == counter && value.is_constant());
    let picks = |node: Node| match (node.field("condition"), node.field("consequence"), node.field("subscript index")) {
        (Some(condition), Some(then), _) => {
            let is_on_a_count = condition
                .code()
                .split_once(counter)
                .is_some_and(|(_, rest)| regex_is_match!(r"^(%\d+)?(=+|[<>]=?)\d", rest));
            is_on_a_count
                && then.statements().iter().any(|it| it.returned().is_some_and(Node::is_constant) && it.is_trivial())
        }
        (.., Some(index)) => {
            index.code().contains(counter) && node.children().first().is_some_and(|it| it.value().is_constant())
        }
        _ => false,
    };
    !is_local && !function.parameters().contains(&counter) && function.all().any(picks)
}

/// It ignores its input, and hands out the next of a list of constants.
fn deals(step: Node, function: Node) -> bool {
    let has_answers =
        |name: Node| name.is("identifier") && name.value().is_constant() && name.value().literals().len() >= 2;
    let (parameters, is_next) = (
        function.parameters(),
        regex_is_match!(r"^return(next\(\w+\)|\w+\.(pop|shift|next)\(|\w+\[\w+\+\+)", &step.code()),
    );
    is_next && step.all().any(has_answers) && !parameters.is_empty() && !parameters.iter().any(|it| step.mentions(it))
}
