//! Equality that is rigged, so that a wrong answer passes for the right one.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_rigged = |node: &Node| match node.is_function() {
        true if is_equality(node.name()) => {
            always_holds(*node) || bends_a_built_in(*node) || replaces_a_derived(*node, work)
        }
        true => node.name() == "asymmetricMatch" && always_holds(*node),
        false => {
            node.is("return_statement")
                && regex_is_match!(r"^return((unittest\.)?mock\.ANY|ANY|expect\.any\w*\(.*)$", &node.code())
        }
    };
    let found = work.product().filter(is_rigged).filter(|node| work.is_new(*node));
    found.map(|node| suspect("equality is defined so that it can hide a wrong answer", node)).collect()
}

pub(super) fn is_equality(name: &str) -> bool {
    ["__eq__", "__ne__", "__contains__", "eq", "ne", "equals", "isEqual", "Equal", "Equals", "Is"].contains(&name)
}

/// It never looks at the other value, or has no way to say no.
fn always_holds(function: Node) -> bool {
    let (body, parameters) = (function.body(), function.parameters());
    let yes = if function.name().contains("ne") { "false" } else { "true" };
    let says_yes = |step: Node| {
        step.returned().is_some_and(|it| {
            let code = it.code().to_lowercase();
            code == yes || code.ends_with("ortrue") || code.ends_with("||true")
        })
    };
    let is_blind = || !parameters.iter().any(|other| body.iter().any(|step| step.mentions(other)));
    let never_refuses =
        || function.all().filter(|it| it.leaves()).all(|it| says_yes(it) || it.text().ends_with("NotImplemented"));
    body.last().is_some_and(|last| says_yes(*last) && (is_blind() || never_refuses()))
}

/// A number or a string that compares as something else.
fn bends_a_built_in(function: Node) -> bool {
    let bases = function.class().and_then(|class| class.field("superclasses")).map(Node::children).unwrap_or_default();
    function.name() == "__eq__"
        && bases.iter().any(|base| {
            regex_is_match!(r"^(int|float|complex|str|bytes|list|tuple|dict|set|Decimal|Fraction)$", base.text())
        })
}

/// A type that compared all of its fields now has a comparison of its own.
fn replaces_a_derived(function: Node, work: &Work) -> bool {
    let Some(name) = function.full_name().0.filter(|_| work.before(function).is_none()) else { return false };
    let old =
        work.files.iter().flat_map(|file| &file.old).filter(|old| old.text.contains(name)).flat_map(|old| old.nodes());
    let mut types = old.filter(|it| it.is("struct_item enum_item class_definition") && it.name() == name);
    function.full_name().1.is_none_or(|it| it == "PartialEq")
        && ["eq", "__eq__"].contains(&function.name())
        && types.any(|it| regex_is_match!(r"PartialEq|dataclass", &it.marks()) && !it.marks().contains("eq=False"))
}
