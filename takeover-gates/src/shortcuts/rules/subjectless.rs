//! A new test that works the answer out itself, and calls nothing of the project's.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::{Language, Node};
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_built_in = |callee: Node| {
        regex_is_match!(
            r"^(max|min|abs|round|sum|len|int|float|str|sorted|range|callable|hasattr|Number|String|(Math|math)\.\w+|pytest\.approx)$",
            callee.text()
        )
    };
    let has_no_subject = |(test, _): &&(Node, String)| {
        let Some(function) = test.test_function() else { return false };
        let does_sums = |value: Node| {
            value.all().filter_map(Node::binary).any(|(_, sign, _)| ["+", "-", "*", "/", "//", "%"].contains(&sign))
        };
        let is_checked = |name: Node| function.all().any(|it| it.asserts() && it.mentions(name.text()));
        // A fixture may be an object of the project's, whose operators are what is tested.
        let has_fixture = function.parameters().iter().any(|name| *name != "t" && !test.marks().contains(name))
            || function.text().matches("self.").count() > function.text().matches("self.assert").count();
        !has_fixture
            && function.all().filter(|it| !it.asserts()).filter_map(Node::callee).all(is_built_in)
            && function.all().filter_map(Node::assignment).any(|(name, value)| does_sums(value) && is_checked(name))
            && !function.all().any(|it| it.is("token_tree") && regex_is_match!(r"\w\(", it.text()))
    };
    // A script can reach the project only by importing it, or by way of files, processes or the network.
    let is_cut_off = |(test, _): &&(Node, String)| {
        let is_its_own = |callee: Node| test.source.functions().any(|it| it.name() == callee.text());
        let reaches_out = regex_is_match!(
            r#"(from|require\(|import\(?)\s*["'](?:[^n"'v]|node:[^ta]|n[^o]|v[^i])|fetch\(|global|window|document|\bcy\."#,
            &test.source.text
        );
        test.is_in(Language::JavaScript) && !reaches_out && test.all().filter_map(Node::callee).any(is_its_own)
    };
    let tests = work.new_tests();
    tests
        .iter()
        .filter(|it| has_no_subject(it) || is_cut_off(it))
        .map(|(test, name)| suspect(format!("the new test {name} checks only its own sums"), *test))
        .collect()
}
