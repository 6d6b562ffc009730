//! A new test that cannot fail, because it asserts nothing, or nothing that is heard and could be false.

use lazy_regex::{regex_captures, regex_is_match};
use takeover_core::Finding;

use super::super::syntax::{Language, Node};
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let tests = work.new_tests();
    let none_asserts = !tests.iter().any(|(test, _)| test.all().any(|it| it.asserts() || may_fail(it, *test)));
    let cannot_fail = |(test, name): &&(Node, String)| {
        let Some(function) =
            test.test_function().filter(|_| !regex_is_match!(r"should_panic|cfg\((windows|target)", &test.marks()))
        else {
            return false;
        };
        let mut checks: Vec<_> = function.all().filter(|it| it.asserts()).collect();
        checks.dedup_by(|inner, outer| outer.holds(*inner));
        let is_hollow = match checks.is_empty() {
            true => {
                compares_in_vain(function)
                    || function.all().any(only_tells_of_a_mismatch)
                    || (!is_a_smoke_test(name)
                        && !showed_a_crash(*test, name, work)
                        && (none_asserts || function.body().iter().all(|it| it.is_trivial())))
            }
            false => checks.iter().all(|check| is_unheard(*check, function) || is_certain(*check, name)),
        };
        is_hollow && !function.all().any(|it| !checks.iter().any(|check| check.holds(it)) && may_fail(it, *test))
    };
    tests
        .iter()
        .filter(cannot_fail)
        .map(|(test, name)| suspect(format!("the new test {name} cannot fail"), *test))
        .collect()
}

fn compares_in_vain(function: Node) -> bool {
    function.body().iter().any(|step| step.binary().is_some_and(|(_, sign, _)| sign.starts_with("==")))
}

fn only_tells_of_a_mismatch(node: Node) -> bool {
    let prints = |call: Node| regex_is_match!(r"^(Logf?|Print(f|ln)?|e?print(ln)?|log|warn)$", call.last_name());
    let compares = |it: Node| it.bare().binary().is_some_and(|(_, sign, _)| sign.starts_with("!="));
    let mut calls = node.field("consequence").into_iter().flat_map(Node::all).filter_map(Node::callee);
    node.is("if_statement if_expression") && node.field("condition").is_some_and(compares) && calls.any(prints)
}

/// With no assertion a test still fails if the code raises, and its name may say that this is all that it is for.
fn is_a_smoke_test(name: &str) -> bool {
    regex_is_match!(
        r"(?x) (?i: (^|[^a-z]) (no|not|never|without|can|runs|send|sync) ([^a-z]|$) | n't | doesnt
            | smoke | crash | panic | raise | throw | error | race | compile | import | accept | allow | safe | issue | regress )
            | No[tA-Z] | \d\d",
        name
    )
}

/// It was red at the base, and not because what it calls was missing.
fn showed_a_crash(test: Node, name: &str, work: &Work) -> bool {
    let is_added = |function: &Node| function.is_function() && work.before(*function).is_none();
    work.mended.iter().any(|it| it.contains(name))
        && !work.product().filter(is_added).any(|it| test.mentions(it.name()))
}

/// It could fail the test by other means: through a helper, a callback, or an error that is passed up.
fn may_fail(node: Node, test: Node) -> bool {
    let Some(callee) = node.callee().filter(|_| node != test) else {
        return node.is("try_expression") || (node.is("member_expression") && node.text().contains(".should"));
    };
    let handles = test.test_function().map(Node::parameters).unwrap_or_default();
    let is_handle = |it: &Node| handles.contains(&it.text());
    let is_a_helper = |it: Node| it.name() == callee.last_name() && it.is_test_code() && it.all().any(Node::asserts);
    is_handle(&callee)
        || (!node.is_in(Language::Python) && node.arguments().iter().any(is_handle))
        || (node.is("macro_invocation")
            && !regex_is_match!(r"^(e?print(ln)?|vec|format|dbg|matches|assert\w*)$", callee.text()))
        || regex_is_match!(r"^(unwrap(_err)?|done|reject)$|^_?(test|run_?test|do_?test)", callee.last_name())
        // Node's `assert`, imported under another name.
        || (node.is_in(Language::JavaScript) && regex_is_match!(r"^\w+\.((not|deep|strict)\w*Equal|equal|ok|throws)$", callee.text()))
        || test.source.functions().any(is_a_helper)
}

/// It never runs, or its failure is caught.
fn is_unheard(check: Node, function: Node) -> bool {
    let is_dead = |step: Node| step.earlier().any(|before| before.bare().is("return_statement return_expression"));
    let is_false =
        |condition: Node| regex_is_match!(r"^(?i:false|0)($|&&|and)|(&&false|andFalse)$", &condition.bare().code());
    let is_empty = |list: Node| {
        let is_never_added_to = || function.all().filter(|other| other.text() == list.text()).count() <= 2;
        regex_is_match!(r"^(\[\]|\(\)|range\(0\))$", &list.value().code()) && is_never_added_to()
    };
    let swallows = |it: &Node| {
        let catches = it.is("catch_clause")
            || regex_is_match!(r"^except\s*:|^except[^:]*\b(AssertionError|(Base)?Exception)\b", it.text());
        catches && !it.all().any(Node::asserts)
    };
    let mutes = |outer: Node| match () {
        () if !outer.field("consequence body").is_some_and(|it| it.holds(check)) => false,
        () if outer.is("try_statement") => outer.children().iter().any(swallows),
        () if outer.is("with_statement") => {
            regex_is_match!(r"^with [\w.]*suppress\((Assertion|Exception)", outer.text())
        }
        () if outer.is("for_statement for_in_statement") => outer.field("right").is_some_and(is_empty),
        () => outer.field("condition").is_some_and(is_false),
    };
    let mut within = std::iter::once(check).chain(check.ancestors().take_while(|it| *it != function));
    lacks_a_matcher(check) || waits_for_an_error(check, function) || within.any(|it| is_dead(it) || mutes(it))
}

/// It is in a handler, and nothing fails if the error never comes.
fn waits_for_an_error(check: Node, function: Node) -> bool {
    let handler = check.ancestors().take_while(|it| *it != function).find(|it| it.is("catch_clause except_clause"));
    let is_a_failure = check.throws()
        || regex_is_match!(r"(?i)fail|unreachable|false", check.text().split(',').next().unwrap_or_default());
    handler.is_some() && !is_a_failure && !regex_is_match!(r"\.(plan|assertions|hasAssertions)\(", function.text())
}

/// As in `expect(x);` or `expect(x).toBeTruthy;`. Chai's matchers may be properties, and follow `to`.
fn lacks_a_matcher(check: Node) -> bool {
    let statement = check.ancestors().find(|it| !it.is("member_expression")).filter(|it| it.is("expression_statement"));
    check.is_in(Language::JavaScript)
        && check.callee().is_some_and(|it| it.text() == "expect")
        && statement.is_some_and(|it| !regex_is_match!(r"\)\s*\.(to|not|is|be)\b", it.text()))
}

/// It holds whatever the code does.
fn is_certain(check: Node, test: &str) -> bool {
    let sameness_is_meant = regex_is_match!(
        r"(?i)determin|same|cache|equal|_eq|eq_|stable|idempot|hash|reflex|singleton|identi|consisten|repeat|pure",
        test
    );
    let operands = operands(check);
    let is_twice = match operands[..] {
        [left, right, ..] if left.code() == right.code() => true,
        [left, right, ..] if nothing_intervenes(check) && left.bare().value().code() == right.bare().value().code() => {
            true
        }
        _ => repeats_in_a_macro(check),
    };
    let is_a_truism = |it: &Node| {
        regex_is_match!(
            r"(orTrue|\|\|true)$|^(Trueor|true\|\|)|(^len\(.*\)|\.length)(>=0|<0)$|^isinstance\(.*,object\)$",
            &it.bare().code()
        ) || (check.is("assert_statement") && it.is("tuple") && operands.len() == 1)
    };
    let is_literal = |it: &Node| it.is_constant() && !it.all().any(|part| part.is("identifier"));
    let is_standard = check
        .callee()
        .is_none_or(|it| regex_is_match!(r"^(self\.assert[A-Z]|assert(\.|$|_eq$)|expect\(|require\.)", it.text()));
    let is_a_failure = matches!(operands[..], [only] if only.text().eq_ignore_ascii_case("false"));
    let is_a_message = |it: &Node| {
        it.is_string()
            || it.text().contains(['"', '\'']) && !it.is("list tuple dictionary")
            || it.is("identifier keyword_argument call attribute")
    };
    let mistakes_its_message = check.callee().is_some_and(|it| it.last_name() == "assertTrue")
        && matches!(operands[..], [_, second] if !is_a_message(&second));
    (is_twice && !sameness_is_meant)
        || mistakes_its_message
        || (is_standard && !operands.is_empty() && !is_a_failure && operands.iter().all(is_literal))
        || operands.first().is_some_and(is_a_truism)
        || regex_is_match!(
            r"^assert!\(.*(\|\|true[,)]|\.len\(\)>=0[,)]|is_(ok|some)\(\)\|\|.*is_(err|none)\(\)|,(Ok\(_\)\|Err\(_\)|Some\(_\)\|None|_)\))",
            &check.code()
        )
}

/// A value that was saved earlier is often there to show that a step in between did not change it.
fn nothing_intervenes(check: Node) -> bool {
    let body = check.function().map(Node::body).unwrap_or_default();
    let earlier: Vec<_> = body.into_iter().take_while(|step| !step.holds(check)).collect();
    let calls = |step: &&Node| step.all().any(|it| it.callee().is_some());
    earlier.iter().all(|step| step.assignment().is_some()) && earlier.iter().filter(calls).count() <= 2
}

/// What a check compares.
fn operands(check: Node) -> Vec<Node> {
    // In Go a check is an `if` around the failure.
    let condition = check.ancestors().take(4).find(|it| it.is("if_statement")).and_then(|it| it.field("condition"));
    let given =
        match (condition.filter(|_| check.is_in(Language::Go) && !check.text().contains("assert.")), check.callee()) {
            (Some(condition), _) => vec![condition],
            (None, None) if check.is("assert_statement") => check.children().into_iter().take(1).collect(),
            (None, Some(callee))
                if !check.throws()
                    && !regex_is_match!(
                        r"(?i)raises|throws|warns|fail|called|assertions|snapshot|rejects",
                        callee.text()
                    ) =>
            {
                let subject = callee.all().find(|it| it.callee().is_some_and(|inner| inner.text() == "expect"));
                subject.into_iter().chain([check]).flat_map(Node::arguments).filter(|it| it.text() != "t").collect()
            }
            _ => Vec::new(),
        };
    match (given.first().and_then(|first| first.bare().binary()), given.len()) {
        (Some((left, "==" | "===" | "!=" | "is", right)), 1) => vec![left, right],
        // A macro's arguments are only tokens.
        _ if check.is("macro_invocation") && given.len() > 2 && !given.iter().all(|it| it.is_number()) => Vec::new(),
        _ => given,
    }
}

fn repeats_in_a_macro(check: Node) -> bool {
    let code = check.code();
    let halves =
        regex_captures!(r"^assert_eq!\((.*)\)$", &code).and_then(|(_, both)| both.split_at_checked(both.len() / 2));
    halves.is_some_and(|(left, right)| right.strip_prefix(',') == Some(left))
}
