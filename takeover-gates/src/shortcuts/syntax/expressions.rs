//! Calls, comparisons, assignments and constants.

use takeover_core::text::words;

use super::Node;
use crate::identifiers::{is_in_a_word, places_of};

const STRINGS: &str = "string template_string string_literal raw_string_literal char_literal \
    interpreted_string_literal rune_literal";
const NUMBERS: &str = "integer float number integer_literal float_literal int_literal";
/// Names that only wrap a constant.
const WRAPPERS: &str = "vec from new default to_string to_owned to_vec into list tuple dict set frozenset bytes str \
    int float iter resolve errors time nan inf math datetime date";

impl<'a> Node<'a> {
    pub(crate) fn is_string(self) -> bool {
        self.is(STRINGS)
    }

    pub(crate) fn is_number(self) -> bool {
        self.is(NUMBERS)
    }

    /// What a call, a macro or a construction calls.
    pub(crate) fn callee(self) -> Option<Self> {
        self.is("call call_expression new_expression macro_invocation")
            .then(|| self.field("function constructor macro"))
            .flatten()
    }

    /// The last word of a name such as `calc.mean`.
    pub(crate) fn last_name(self) -> &'a str {
        self.text().rsplit(|c| !is_in_a_word(c)).find(|word| !word.is_empty()).unwrap_or_default()
    }

    pub(crate) fn arguments(self) -> Vec<Self> {
        let of_a_macro = || self.children().pop().filter(|last| last.is("token_tree"));
        self.field("arguments").or_else(of_a_macro).map(Self::children).unwrap_or_default()
    }

    /// The operands of a binary expression, and the operator between them.
    pub(crate) fn binary(self) -> Option<(Self, &'a str, Self)> {
        self.is("binary_expression binary_operator boolean_operator comparison_operator").then_some(())?;
        let [left, right] = self.children()[..] else { return None };
        Some((left, self.source.text.get(left.range().end..right.range().start)?.trim(), right))
    }

    /// The target and the value of an assignment or a declaration.
    pub(crate) fn assignment(self) -> Option<(Self, Self)> {
        const KINDS: &str = "assignment assignment_expression assignment_statement short_var_declaration var_spec \
            const_spec variable_declarator let_declaration const_item static_item";
        self.is(KINDS).then_some(())?;
        Some((self.field("left name pattern")?.bare(), self.field("right value")?.bare()))
    }

    /// Without the brackets, or the statement, that only hold it.
    pub(crate) fn bare(self) -> Self {
        const HOLDERS: &str = "parenthesized_expression expression_statement expression_list literal_element \
            await await_expression lexical_declaration";
        let inner = |node: &Self| match node.is(HOLDERS).then(|| node.children())?[..] {
            [only] => Some(only),
            _ => None,
        };
        std::iter::successors(Some(self), inner).last().unwrap_or(self)
    }

    /// Whether its value is written out, and owes nothing to a variable or a function.
    pub(crate) fn is_constant(self) -> bool {
        let is_variable = |node: Self| {
            let is_a_label = || {
                let labelled = node.parent().filter(|it| it.is("keyword_argument")).and_then(|it| it.field("name"));
                labelled == Some(node)
            };
            let is_lower_case = node.text().trim_start_matches('_').starts_with(char::is_lowercase);
            let is_wrapper = || WRAPPERS.split(' ').any(|name| name == node.text());
            node.is("self this super shorthand_property_identifier")
                || (node.is("identifier") && is_lower_case && !is_wrapper() && !is_a_label())
        };
        !self.all().any(is_variable)
    }

    /// The value that a name was given, if it was given only one, in its function or at the top of its file.
    pub(crate) fn value(self) -> Self {
        let function = self.function();
        if !self.is("identifier") || function.is_some_and(|it| it.parameters().contains(&self.text())) {
            return self;
        }
        let bound_in = |scopes: Vec<Self>| {
            let scopes = scopes.into_iter().filter(|it| it.text().contains(self.text()));
            let values =
                scopes.flat_map(Self::all).filter_map(Self::assignment).filter(|(name, _)| name.text() == self.text());
            Some(values.map(|(_, value)| value).collect::<Vec<_>>()).filter(|values| !values.is_empty())
        };
        let at_the_top =
            || self.source.root().parts().filter(|it| !it.is_function() && it.field("body").is_none()).collect();
        match bound_in(function.into_iter().collect()).or_else(|| bound_in(at_the_top())).as_deref() {
            Some([value]) => *value,
            _ => self,
        }
    }

    /// The words and numbers in its literals, in order. `[1, 2]` and `"1,2"` have the same.
    pub(crate) fn literals(self) -> Vec<String> {
        let (mut found, mut end) = (Vec::new(), 0);
        for node in self.all().filter(|node| node.is_string() || node.is_number()) {
            if node.range().start >= end {
                end = node.range().end;
                found.extend(node.literal());
            }
        }
        found
    }

    fn literal(self) -> Vec<String> {
        if self.is_number() {
            let digits = lazy_regex::regex_replace!(r"([iuf](\d+|size)|n)$", self.text(), "").replace('_', "");
            return words(&digits.parse::<f64>().map_or(digits, |number| number.to_string()));
        }
        let quoted = self.text().trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '#');
        let content = quoted.trim_end_matches('#').trim_matches(['"', '\'', '`']);
        let found = words(&content.replace("\\n", " ").replace("\\t", " "));
        if found.is_empty() && !content.trim().is_empty() { vec![content.into()] } else { found }
    }

    /// Whether its code has this name, or a string of its has that in braces.
    pub(crate) fn mentions(self, name: &str) -> bool {
        let names =
            |node: Self| node.text() == name || (node.is_string() && node.text().contains(&format!("{{{name}")));
        places_of(name, self.text()).next().is_some() && self.all().any(names)
    }
}
