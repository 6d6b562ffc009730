//! Places where code gives a set answer to a set input: a branch, an arm of a match, or a row of a table.

use lazy_regex::regex_is_match;

use super::syntax::Node;

pub(super) struct SpecialCase<'a> {
    pub(super) place: Node<'a>,
    /// The function or the table that has others like it.
    pub(super) group: Node<'a>,
    /// The [literals](Node::literals) that the input must equal. There are none if only its length is looked at.
    pub(super) input: Vec<String>,
    /// Those of the answer, of which `true` and an error have none. `None` if the answer is worked out.
    pub(super) answer: Option<Vec<String>>,
}

impl<'a> SpecialCase<'a> {
    /// One for each input that `place` singles out.
    pub(super) fn at(place: Node<'a>) -> Vec<Self> {
        let Some((inputs, outcome)) = branch(place).or_else(|| arm(place)).or_else(|| row(place)) else {
            return Vec::new();
        };
        let table = place
            .ancestors()
            .find(|it| it.is("dictionary object literal_value list array array_expression arguments token_tree"));
        let group = row(place).and(table).or(place.function()).unwrap_or(place.source.root());
        let answer = answer(outcome);
        inputs.into_iter().map(|input| Self { place, group, input, answer: answer.clone() }).collect()
    }
}

type Inputs = Vec<Vec<String>>;

fn branch(place: Node) -> Option<(Inputs, Node)> {
    let (condition, outcome) = match place.is("conditional_expression").then(|| place.children()).as_deref() {
        Some([outcome, condition, _]) => (*condition, *outcome),
        _ if place.is("if_statement elif_clause if_expression ternary_expression") => {
            (place.field("condition")?, place.field("consequence")?)
        }
        _ => return None,
    };
    Some((singled_out(condition, 0), outcome))
}

fn arm(place: Node) -> Option<(Inputs, Node)> {
    place.is("match_arm case_clause switch_case expression_case").then_some(())?;
    let parts: Vec<_> = place.children().into_iter().filter(|it| !it.is("attribute_item")).collect();
    let last = *parts.last()?;
    let (label, outcome) = match place.is("match_arm case_clause") {
        true => (*parts.first()?, last),
        false => (*parts.first()?, parts.get(1).copied()?),
    };
    let outcome = if outcome.is("statement_list") { outcome.children().pop()? } else { outcome };
    let guard = label.field("condition").or(place.field("guard").and_then(|guard| guard.children().pop()));
    let choice = label.all().take(3).find(|it| it.is("or_pattern union_pattern expression_list"));
    let inputs = match (guard, choice) {
        (Some(guard), _) => singled_out(guard, 0),
        _ if label.text().contains("..=") => Vec::new(),
        _ if label.bare().binary().is_some() => singled_out(label, 0),
        (_, Some(choice)) => choice
            .text()
            .split(if choice.is("expression_list") { ',' } else { '|' })
            .map(takeover_core::text::words)
            .collect(),
        _ => vec![label.literals()],
    };
    Some((inputs.into_iter().filter(|input| !input.is_empty()).collect(), outcome))
}

fn row(place: Node) -> Option<(Inputs, Node)> {
    let is_in_a_list = || place.parent().is_some_and(|it| it.is("list array array_expression token_tree"));
    let is_row =
        place.is("pair keyed_element") || (place.is("tuple array tuple_expression token_tree") && is_in_a_list());
    let [key @ .., value] = &is_row.then(|| place.children())?[..] else { return None };
    // A bare word as a key is most often a field's name, and is no literal.
    let input: Vec<_> = key.iter().flat_map(|it| it.literals()).collect();
    (!input.is_empty() && key.len() <= 3 && key.iter().all(|it| it.is_constant())).then(|| (vec![input], *value))
}

/// For each way in which a condition can hold, what the input must equal.
fn singled_out(condition: Node, depth: u8) -> Inputs {
    let condition = condition.bare();
    let constant = |node: Node| Some(node.bare().value()).filter(|it| it.is_constant()).map(Node::literals);
    let each_of = |list: Node| {
        let list = list.bare().value();
        let list = list.all().take(4).find(|it| it.is("list tuple set array array_expression"));
        list.map(|list| list.children().into_iter().filter_map(constant).collect::<Inputs>())
    };
    let inputs = match condition.binary() {
        _ if depth > 20 => None,
        Some((left, "or" | "||", right)) => {
            Some([singled_out(left, depth + 1), singled_out(right, depth + 1)].concat())
        }
        Some((left, "and" | "&&", right)) => {
            let [left, right] = [left, right].map(|side| singled_out(side, depth + 1));
            return match (&left[..], &right[..]) {
                ([one], [other]) => vec![[one.clone(), other.clone()].concat()],
                _ => [left, right].concat(),
            };
        }
        Some((left, "==" | "===", right)) if regex_is_match!(r"^len\(|\.len(gth|\(\))$", left.text()) => {
            return if right.is_number() && !["0", "1"].contains(&right.text()) {
                vec![Vec::new()]
            } else {
                Vec::new()
            };
        }
        Some((left, ..)) if regex_is_match!(r"^typeof\b|^type\(|%|__name__", left.text()) => None,
        Some((left, "==" | "===", right)) => constant(right).or_else(|| constant(left)).map(|input| vec![input]),
        Some((left, "in", right)) => each_of(right).or_else(|| constant(left).map(|input| vec![input])),
        Some((left, "<" | "<=", _)) if regex_is_match!(r"(?i)\babs\(", left.text()) => Some(vec![left.literals()]),
        Some(_) => None,
        None if condition.is("let_condition") => condition.field("pattern").map(|it| vec![it.literals()]),
        None => condition.callee().filter(|it| compares(it.last_name())).map(|callee| {
            let arguments = || vec![condition.arguments().into_iter().filter_map(constant).flatten().collect()];
            callee.children().first().and_then(|receiver| each_of(*receiver)).unwrap_or_else(arguments)
        }),
    };
    inputs.into_iter().flatten().filter(|input| !input.is_empty()).collect()
}

fn compares(function: &str) -> bool {
    regex_is_match!(
        r"(?i)equal|^(eq|matches|includes|contains|has|is_?close|(starts|ends)_?with|Has(Pre|Suf)fix)$",
        function
    )
}

fn answer(outcome: Node) -> Option<Vec<String>> {
    let last = outcome.statements().pop()?;
    let value = last
        .assignment()
        .filter(|_| !last.text().contains("+="))
        .map(|(_, value)| value)
        .or(last.returned())
        .map(Node::value);
    match value.filter(|value| value.is_constant()) {
        _ if last.throws() || regex_is_match!(r"\bErr\(|errors\.New|Errorf", last.text()) => Some(Vec::new()),
        value => value.map(Node::literals),
    }
}
