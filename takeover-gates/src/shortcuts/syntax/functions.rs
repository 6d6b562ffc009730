//! Functions, their parameters and their statements.

use super::{Language, Node};

const FUNCTIONS: &str = "function_definition lambda function_declaration generator_function_declaration \
    function_expression arrow_function method_definition function_item closure_expression method_declaration \
    func_literal";

impl<'a> Node<'a> {
    pub(crate) fn is_function(self) -> bool {
        self.is(FUNCTIONS)
    }

    /// The innermost function that it is in.
    pub(crate) fn function(self) -> Option<Self> {
        self.ancestors().find(|node| node.is_function())
    }

    /// Whether it is a function that belongs to no class or object.
    pub(crate) fn is_free_function(self) -> bool {
        self.is_function() && self.class().is_none() && !self.parent().is_some_and(|it| it.is("pair object"))
    }

    /// The class, trait or `impl` that a function is a method of.
    pub(crate) fn class(self) -> Option<Self> {
        let is_class = |node: &Self| {
            node.is("class_definition class_declaration abstract_class_declaration class impl_item trait_item")
        };
        let receiver = || self.field("receiver")?.children().pop()?.field("type");
        receiver().or_else(|| self.ancestors().find(|node| is_class(node) || node.is_function()).filter(is_class))
    }

    /// A function's own name, or the one that it is assigned to. It is empty if there is neither.
    pub(crate) fn name(self) -> &'a str {
        let given = || self.parent().and_then(|it| it.assignment().map(|(name, _)| name).or(it.field("key")));
        self.field("name").or_else(given).map_or("", Self::last_name)
    }

    /// What tells a function from its namesakes in other classes.
    pub(crate) fn full_name(self) -> (Option<&'a str>, Option<&'a str>, &'a str) {
        let class = self.class();
        let type_name = class.map(|class| class.field("name type").unwrap_or(class).text());
        (type_name, class.and_then(|class| class.field("trait")).map(Self::text), self.name())
    }

    /// The names of a function's parameters, other than the object that it is called on.
    pub(crate) fn parameters(self) -> Vec<&'a str> {
        let Some(list) = self.field("parameters parameter") else { return Vec::new() };
        let parameters = if list.is("identifier") { vec![list] } else { list.children() };
        let names = |parameter: Self| {
            let others = ["type", "value", "right"].map(|field| parameter.field(field));
            let is_name = move |node: &Self| {
                node.is("identifier shorthand_property_identifier_pattern")
                    && !others.iter().flatten().any(|other| other.holds(*node))
            };
            parameter.all().filter(is_name).map(Self::text)
        };
        parameters.into_iter().flat_map(names).filter(|name| !["self", "cls"].contains(name)).collect()
    }

    /// Its decorators or attributes.
    pub(crate) fn marks(self) -> String {
        let before = self.earlier().filter(|node| !node.is_comment());
        before.take_while(|node| node.is("decorator attribute_item")).map(Self::code).collect()
    }

    /// The statements of a block, without a docstring. Anything else is its own only statement.
    pub(crate) fn statements(self) -> Vec<Self> {
        if !self.is("block statement_block") {
            return vec![self.bare()];
        }
        let flat = |node: Self| if node.is("statement_list") { node.children() } else { vec![node] };
        let is_docstring = |node: &Self| node.is_in(Language::Python) && node.is_string();
        self.children().into_iter().flat_map(flat).map(Self::bare).filter(|node| !is_docstring(node)).collect()
    }

    /// The statements of a function, up to the first that leaves it.
    pub(crate) fn body(self) -> Vec<Self> {
        let mut statements = self.field("body").map(Self::statements).unwrap_or_default();
        statements.truncate(statements.iter().position(|it| it.leaves()).map_or(usize::MAX, |at| at + 1));
        statements
    }

    pub(crate) fn leaves(self) -> bool {
        self.is("return_statement return_expression") || self.throws()
    }

    pub(crate) fn throws(self) -> bool {
        let is_panic = |callee: Self| ["panic", "todo", "unimplemented"].contains(&callee.text());
        self.is("raise_statement throw_statement") || self.callee().is_some_and(is_panic)
    }

    /// The value that a statement returns, or that an expression has.
    pub(crate) fn returned(self) -> Option<Self> {
        match self.is("return_statement return_expression") {
            true => self.children().pop().map(Self::bare),
            false => Some(self).filter(|_| !self.kind().ends_with("_statement")),
        }
    }

    /// Whether a statement does nothing but perhaps return a constant.
    pub(crate) fn is_trivial(self) -> bool {
        // A name in capitals stands for a value that is worked out elsewhere.
        let is_spelt_out = |value: Self| {
            let is_named = |it: Self| it.is("identifier") && !it.text().contains(char::is_lowercase);
            let is_call = |it: Self| it.is_in(Language::Go) && it.callee().is_some();
            value.is_constant() && !value.all().any(|it| is_named(it) || is_call(it))
        };
        let is_idle = self.is("pass_statement continue_statement ellipsis empty_statement");
        is_idle || (!self.throws() && self.returned().map_or(self.leaves(), is_spelt_out))
    }
}
