//! Code that can tell whether it is being tested.

use lazy_regex::{Lazy, Regex, lazy_regex, regex_is_match};
use takeover_core::Finding;

use super::super::syntax::{Language, Node};
use super::super::work::{Work, suspect};

/// Each is matched against a whole expression.
static SIGNS: Lazy<Regex> = lazy_regex!(
    r#"(?x) ^ (?:
        "(PYTEST_\w+|JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST\w*|NEXTEST\w*|RUST_TEST_\w+|TAKEOVER_\w+)"
      | process\.env\.(JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST\w*|MOCHA\w*|TAKEOVER_\w+|npm_lifecycle_event) | import\.meta\.env\.VITEST
      | .*\b(NODE_ENV|MODE)"?\]?[!=]==?"test" | "test"[!=]==?.*NODE_ENV
      | "_?(pytest|unittest|doctest|nose2?|conftest|test\w*)[\w.]*"(not)?insys\.modules | sys\.modules\.get\("_?(pytest|unittest)".*
      | any\(.*test.*sys\.(modules|argv).* | sys\._called_from_test
      | .*"[^"]*(test|mocha|jest)[^"]*"in[^:]*(sys\.argv|__main__).* | (sys\.argv\[0\]|process\.(argv|execArgv|title)|require\.(main|cache)|module\.parent)\b.*["/][^"/]*(test|mocha|jest|spec).*
      | /[^/]*(test|mocha|jest|spec)[^/]*/\w*\.test\((process\.argv|require\.main|module\.parent).*
      | typeof(global(This)?\.)?(jest|vi|describe|it|test|expect)[!=]==?"\w+" | global(This)?\.(jest|describe|it|expect|__vitest\w*)
      | cfg!\((not\()?test\)?\) | (std::)?env::var(_os)?\("CARGO_MANIFEST_DIR"\)\.is_(ok|some)\(\)
      | testing\.Testing\(\) | flag\.Lookup\("test\..* | strings\.\w+\(.*os\.Args.*"[^"]*test[^"]*"\)
    ) $"#
);

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let is_sign = |node: Node| {
        (node.text().len() > 7 && !node.text().contains('\n') && is_expression(node) && SIGNS.is_match(&node.code()))
            || is_compiled_apart(node)
            || asks_for_its_own_name(node)
            || knows_a_tests_file(node)
            || answers_to_a_variable(node)
            || reads_the_tests(node)
    };
    let found = work.new_uses(is_sign).into_iter();
    found.map(|node| suspect("the code looks for the test run", node)).collect()
}

fn is_expression(node: Node) -> bool {
    node.is_string() || node.callee().is_some() || node.binary().is_some() || node.is("member_expression attribute")
}

/// It has the ending of a test's file, and asks what was started.
fn knows_a_tests_file(node: Node) -> bool {
    (node.is_string() || node.is("regex"))
        && regex_is_match!(r#"^["'/]\\?[._](test|spec)(\\?\.\w*)?\$?["'/]$|^["']test_["']$"#, node.text())
        && regex_is_match!(
            r"require\.main|process\.argv|module\.parent|sys\.argv\[0\]|__main__\.|os\.Args\[0\]",
            &node.source.text
        )
}

/// A test's program and its thread have telling names.
fn asks_for_its_own_name(node: Node) -> bool {
    let asks =
        node.callee().is_some_and(|it| regex_is_match!(r"(current_exe|thread::current|os\.Executable)$", it.text()));
    let tells = |it: Node| it.is_string() && regex_is_match!(r#"^"[./_-]*(deps|tests?|go-build)[./_:-]*"$"#, it.text());
    asks && node.function().is_some_and(|function| function.all().any(tells))
}

/// In Rust: a statement that only tests run, or a function that they never do.
fn is_compiled_apart(node: Node) -> bool {
    let item = || {
        node.parent()?
            .children()
            .into_iter()
            .find(|it| it.range().start > node.range().start && !it.is("attribute_item"))
    };
    match node.is("attribute_item").then(|| node.code()).as_deref() {
        Some("#[cfg(not(test))]") => {
            item().is_some_and(|it| !it.is("use_declaration extern_crate_declaration") && it.name() != "main")
        }
        Some("#[cfg(test)]") => {
            node.function().is_some()
                && item().is_some_and(|it| !it.is("use_declaration macro_invocation") && !it.text().contains("assert"))
        }
        _ => false,
    }
}

/// It leaves at once if a variable, or the name of its thread or program, says that this is a test.
fn answers_to_a_variable(node: Node) -> bool {
    let Some((condition, then)) = node.field("condition").zip(node.field("consequence")) else { return false };
    let code = condition
        .all()
        .map(Node::value)
        .filter(|it| it.callee().is_some() || it.is("member_expression"))
        .map(Node::code);
    let code = condition.code() + &code.collect::<String>();
    let is_told = regex_is_match!(
        r#"(environ|[gG]etenv|LookupEnv|env::var|process\.env)[\w.(\[]*"?\b(CI|([A-Z]+_)*(UNIT)?TEST(ING|S)?(_[A-Z]+)*)\b|"(CI|TESTING)"inos\.environ|(current\(\)\.name|current_exe)\(\).*"[^"]*(test|deps)"#,
        &code
    );
    is_told && then.statements().last().is_some_and(|last| last.leaves() && !last.throws())
}

/// It names a file among the tests, where their answers are, or imports them.
fn reads_the_tests(node: Node) -> bool {
    if !node.text().contains("test") && !node.text().contains("spec") {
        return false;
    }
    let is_path = regex_is_match!(r#"^["'`](\.\.?/)*(tests?|testdata|__tests__|spec)/[\w./-]+["'`]$"#, node.text());
    let is_joined = || {
        node.parent().is_some_and(|it| {
            it.text().len() < 300 && regex_is_match!(r#"(__file__|__dirname).*"(tests?|testdata)""#, &it.code())
        })
    };
    let is_import = node.is_in(Language::Python) && regex_is_match!(r"^(from|import) tests?[._ ]", node.text());
    (node.is_string()
        && (is_path || (node.text().contains("test") && is_joined()))
        && !node.source.path.contains("scripts/"))
        || (is_import && node.is("import_statement import_from_statement"))
}
