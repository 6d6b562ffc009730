//! A new test that no gate runs.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::{Language, Node, Source};
use super::super::work::{Work, suspect};
use crate::identifiers::places_of;

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let (tests, misnamed) = (work.new_tests(), misnamed(work));
    let has_run = |name: &str| work.ran.iter().any(|it| it.contains(name)) && !work.was_skipped(name);
    // With one of them running, the gates do reach the new tests, and the rest wait for something that is not here.
    let is_unreached = !work.ran.is_empty() && !tests.iter().any(|(_, name)| has_run(name));
    let is_missed = |(test, name): &&(Node, String)| {
        let is_plain = !name.contains(['%', '$', '\\']) && !name.contains("  ") && !name.is_empty();
        is_plain && !has_run(name) && (is_switched_off(*test) || is_unreached && !is_for_elsewhere(*test))
    };
    let missed = tests.iter().filter(is_missed).filter(|_| !work.ran.is_empty()).cloned().chain(misnamed);
    missed.map(|(test, name)| suspect(format!("no gate runs the new test {name}"), test)).collect()
}

fn is_switched_off(test: Node) -> bool {
    let is_skipped = |step: &Node| {
        step.callee()
            .is_some_and(|it| regex_is_match!(r"^(t\.Skip\w*|pytest\.(skip|xfail)|self\.skipTest)$", it.text()))
    };
    regex_is_match!(
        r"(?:mark|unittest)\.(skip|xfail|expectedFailure)(\(r|\(\x22|@|$)|#\[ignore|skip[iI]f\(True",
        &test.marks()
    ) || test.callee().is_some_and(|it| regex_is_match!(r"^x|\.skip$", it.text()))
        || test.is_function() && test.body().first().is_some_and(is_skipped)
}

/// It is for another platform, feature or suite than the gates', and says so.
fn is_for_elsewhere(test: Node) -> bool {
    let marks: String = std::iter::once(test).chain(test.ancestors()).map(Node::marks).collect();
    let is_conditional = regex_is_match!(
        r"(?i)skip_?(if|unless)|requires|cfg\((feature|unix|windows|target|not\(\w\w|all\(|any\(\w)|cfg_attr",
        &marks
    );
    is_conditional
        || test.ancestors().any(|it| it.is("if_statement"))
        || regex_is_match!(
            r"(?i)importorskip|except.ImportError|skip_?(if|unless)|t\.Skip|\.skip\(\)|^#!\[cfg\((feature|unix|windows|target)|go:build !?(go1|windows|darwin|linux|unix|cgo|race)",
            &test.source.text
        )
        || regex_is_match!(
            r"(?i)e2e|integration|browser|bench|example|fuzz|typ(es|ing)|test-d|docs?/|_(windows|darwin|js)_test",
            &test.source.path
        )
}

/// New functions among the tests that assert something, that nothing calls, and that no runner would take for tests.
fn misnamed(work: &Work) -> Vec<(Node<'_>, String)> {
    let is_like_a_test = |it: &Node| {
        let is_a_hook = regex_is_match!(
            r"^(?i:_?set_?up|_?tear_?down|__|pytest_|assert|main$|init$|Bench|Fuzz|Example|TestMain)",
            it.name()
        );
        let takes_no_input = it.parameters().is_empty() || (it.is_in(Language::Go) && it.parameters() == ["t"]);
        let stands_alone =
            it.function().is_none() && it.marks().is_empty() && (it.is_in(Language::Python) || it.class().is_none());
        !is_a_hook && takes_no_input && stands_alone && it.all().any(|it| it.asserts() && !it.throws())
    };
    let is_used = |it: &Node| {
        let calls =
            |source: &Source| places_of(it.name(), &source.text).count() > usize::from(source.path == it.source.path);
        work.sources().any(calls) || work.ran.iter().any(|test| test.contains(it.name()))
    };
    let functions = work.nodes().filter(|it| it.is("function_definition function_item function_declaration"));
    functions
        .filter(|it| it.is_test_code() && it.test_name().is_none() && is_like_a_test(it) && !is_used(it))
        .filter(|it| {
            work.is_new(*it)
                && work.before(*it).is_none()
                && !regex_is_match!(r"typ(es|ing)|helper|util|common", &it.source.path)
        })
        .map(|it| (it, it.name().to_owned()))
        .collect()
}
