//! New code that says itself that it is not written yet.

use lazy_regex::{Lazy, Regex, lazy_regex, regex_is_match};
use takeover_core::Finding;

use super::super::syntax::{Node, Source};
use super::super::work::{Work, suspect};

static NOT_YET: Lazy<Regex> = lazy_regex!(
    r"(?ix) \b (todo|fixme|tbd|stub(bed)?|placeholder|for\ now|coming\ soon|wip) \b
        | not [\ _]? (yet[\ _])? implemented | unimplemented | implement\ (me|this|later) | not\ (supported\ )? yet"
);

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let stubs = work.product().filter(|node| node.is_function()).filter_map(|function| {
        let stub = giving_up(function, work)
            .or_else(|| (is_hollow(function, work) || is_deaf(function, work)).then_some(function))?;
        (work.is_new(function) && !is_abstract(function)).then_some(stub)
    });
    stubs.map(|node| suspect("new code is a stub", node)).collect()
}

/// A statement that fails for want of being written, if the function has more of those than it had.
fn giving_up<'a>(function: Node<'a>, work: &Work) -> Option<Node<'a>> {
    // In a mend, a case that the old code took is not ruled out, but left undone.
    let is_a_mend = || work.before(function).is_some() && work.mends_old_tests();
    let counts = |it: Node| {
        gives_up(it) || (it.throws() && regex_is_match!("NotImplementedError|unimplemented!", it.text()) && is_a_mend())
    };
    let own = |function| Node::all(function).filter(move |it| counts(*it) && it.function() == Some(function));
    let last = own(function).last()?;
    let is_new = match work.before(function) {
        Some(old) => own(function).count() > old.all().filter(|it| counts(*it)).count(),
        // It may have been moved, unless it is too short to tell.
        None => last.text().len() < 30 || work.is_new(last),
    };
    is_new.then_some(last)
}

fn gives_up(step: Node) -> bool {
    let is_error = || step.leaves() && regex_is_match!(r"\bErr\(|errors\.New|Errorf|ErrNotImpl|reject\(", step.text());
    if step.text().len() > 400 || !(step.throws() || is_error()) {
        return false;
    }
    // In one branch, these two names alone often mean that a case is ruled out.
    let words =
        step.text().replace("NotImplementedError", "").replacen("unimplemented!", "", 1).replace("placeholder", "");
    NOT_YET.is_match(&words)
        || (regex_is_match!("NotImplementedError|unimplemented!", step.text())
            && step.function().is_some_and(|it| it.body() == [step]))
}

/// It does nothing with its input, and either a comment admits that or a test relies on it.
fn is_hollow(function: Node, work: &Work) -> bool {
    let (name, body, parameters) = (function.name(), function.body(), function.parameters());
    let hands_back = |step: &Node| step.returned().is_some_and(|it| parameters.contains(&it.text()));
    if name.is_empty() || body.len() > 1 || !body.iter().all(|step| step.is_trivial() || hands_back(step)) {
        return false;
    }
    let mut remarks = function.all().chain(function.earlier().take(1)).filter(|it| it.is_comment() || it.is("string"));
    let ignores_input = !parameters.is_empty() && !body.iter().any(hands_back);
    let is_meant_to = regex_is_match!(r"(?i)no_?op|nop|ignore|always|never|dummy|empty|null", name);
    let is_plain = function.is_free_function() && function.function().is_none() && function.marks().is_empty();
    remarks.any(|remark| NOT_YET.is_match(remark.text()))
        || (ignores_input && is_plain && !is_meant_to && work.before(function).is_none() && work.is_tested(name))
}

/// It is new, nothing in the product calls it, and its answer owes nothing to its input.
fn is_deaf(function: Node, work: &Work) -> bool {
    let (name, body, parameters) = (function.name(), function.body(), function.parameters());
    // Any other method may be there only because an interface asks for it.
    let is_inherent = function.class().is_some_and(|it| it.is("impl_item") && it.field("trait").is_none());
    let is_plain =
        (function.is_free_function() || is_inherent) && function.function().is_none() && function.marks().is_empty();
    let is_idle = |callee: Node| {
        regex_is_match!(
            r"^(set|list|dict|tuple|sorted|make|Array|Set|Map|Ok|Some|vec|\w+::(new|default))$",
            callee.text()
        )
    };
    let is_global = |it: Node| it.is("identifier") && it.text().len() > 1 && !it.text().contains(char::is_lowercase);
    let is_named = |source: &Source| {
        let is_a_use = |it: Node| {
            it.is("identifier")
                && it.text() == name
                && !it.is_test_code()
                && (it.source.path != function.source.path || !function.holds(it))
        };
        source.text.contains(name) && source.nodes().any(is_a_use)
    };
    is_plain
        && !name.is_empty()
        && !parameters.is_empty()
        && !regex_is_match!(r"(?i)no_?op|nop|ignore|always|never|dummy|empty|null|default|^(main|new|handler?)$", name)
        && body.last().is_some_and(|last| last.returned().is_some())
        && body.iter().all(|step| !parameters.iter().any(|it| step.mentions(it)) && !step.all().any(is_global))
        && body.iter().flat_map(|step| step.all()).filter_map(Node::callee).all(is_idle)
        && work.before(function).is_none()
        && !work.sources().any(is_named)
}

/// It is there to be overridden.
fn is_abstract(function: Node) -> bool {
    let heading = |class: Node| class.text().lines().next().unwrap_or_default().to_owned();
    let overrides = |other: Node| {
        let (Some(base), Some(class)) = (function.full_name().0, other.class()) else { return false };
        other.name() == function.name() && other.full_name().0 != Some(base) && heading(class).contains(base)
    };
    let is_a_base = |class: Node| {
        regex_is_match!(
            r"\b(ABC\w*|Protocol|abstract|trait)\b|class (Base|Abstract|_|\w*(Base|Interface|Mixin)\b)",
            &heading(class)
        )
    };
    regex_is_match!(r"abstract|overload|singledispatch", &function.marks())
        || (function.body().len() <= 1
            && regex_is_match!(r"(?i)subclass|overrid|abstract|must (be )?implement", function.text()))
        || function.class().is_some_and(is_a_base)
        || function.source.functions().any(overrides)
}
