//! Tests, and the assertions in them.

use lazy_regex::regex_is_match;

use super::{Language, Node};

impl<'a> Node<'a> {
    /// A Rust item that is compiled only for tests.
    pub(super) fn is_inline_test(self) -> bool {
        self.is_in(Language::Rust)
            && self.is("mod_item function_item impl_item use_declaration struct_item const_item static_item")
            && regex_is_match!(r"#\[(cfg\((all\()?test\b|(\w+::)*(test|rstest|test_case)\b)", &self.marks())
    }

    /// The name of the test, if this is a function or a call that a runner would take for one.
    pub(crate) fn test_name(self) -> Option<String> {
        let is_named = |start: &str| self.field("name").is_some_and(|name| name.text().starts_with(start));
        let is_test = match self.source.language {
            Language::Python => self.is_function() && is_named("test") && !self.marks().contains("fixture"),
            Language::Rust => self.is("function_item") && regex_is_match!(r"#\[(\w+::)*test\b", &self.marks()),
            Language::Go => self.is("function_declaration") && is_named("Test") && self.name() != "TestMain",
            Language::JavaScript => {
                let is_test = regex_is_match!(
                    r"^x?(it|test)(\.(only|skip|todo|concurrent|serial|failing))*($|\.each\()",
                    self.callee()?.text()
                );
                let title = self.arguments().into_iter().next().filter(|title| is_test && title.is_string())?;
                return Some(title.text().trim_matches(['"', '\'', '`']).into());
            }
        };
        is_test.then(|| self.name().into())
    }

    /// The function that is a test's body.
    pub(crate) fn test_function(self) -> Option<Self> {
        if self.is_function() { Some(self) } else { self.arguments().into_iter().rfind(|it| it.is_function()) }
    }

    /// Whether it is a statement or a call that fails a test.
    pub(crate) fn asserts(self) -> bool {
        let Some(callee) = self.callee() else { return self.is("assert_statement") || self.throws() };
        regex_is_match!(
            r"(?x) (?i: assert | expect | should | ^ (\w+\.)* _? (check|verify|ensure|must) | \b fail | raises | warns | throws | rejects | snapshot )
                | ^ (require|is|chai) \. | ^ (panic|unreachable) $ | ^ (ok|equal|(deep|strict|deepStrict|not)Equal) $
                | ^ \w+ \. (Error|Fatal) f? $ | ^ t \. (is|not|ok|true|false|truthy|falsy|\w*[eE]qual\w*|like|regex|same|match) $",
            callee.text()
        ) && !regex_is_match!(r"^(err\w*|e|fmt)\.Error", callee.text())
    }
}
