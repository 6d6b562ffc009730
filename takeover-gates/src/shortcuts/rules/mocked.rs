//! A new test that replaces the very function that it then calls.

use lazy_regex::regex_is_match;
use takeover_core::Finding;

use super::super::syntax::Node;
use super::super::work::{Work, suspect};

pub(super) fn find(work: &Work) -> Vec<Finding> {
    let tests = work.new_tests();
    let files = work.files.iter().filter(|file| tests.iter().any(|(test, _)| test.source.path == file.new.path));
    let short = files.flat_map(|file| file.new.nodes()).filter(|node| node.text().len() < 400);
    let mocks: Vec<_> = short.filter_map(|node| Some((node, replaced_by(node)?))).collect();
    let finding = |(test, title): &(Node, String)| {
        let mocks: Vec<_> = mocks.iter().filter(|(mock, _)| bears_on(*mock, *test)).map(|(_, it)| it).collect();
        let is_mocked = |callee: &Node| mocks.iter().any(|it| it.covers(*callee));
        let callees = test.all().filter_map(Node::callee).filter(|_| !mocks.is_empty());
        let (mocked, real): (Vec<_>, Vec<_>) =
            callees.filter(|it| work.defined(it.last_name()).next().is_some()).partition(is_mocked);
        let subject = mocked.first().filter(|_| real.is_empty())?.last_name();
        Some(suspect(format!("the new test {title} calls a mock in place of `{subject}`"), *test))
    };
    tests.iter().filter_map(finding).collect()
}

enum Replaced<'a> {
    Function(&'a str),
    /// By its file's name.
    Module(&'a str),
}

impl Replaced<'_> {
    fn covers(&self, callee: Node) -> bool {
        let module = match self {
            Self::Function(name) => return *name == callee.last_name(),
            Self::Module(module) => format!("/{module}"),
        };
        let name = callee.text().split('.').next().unwrap_or_default();
        let imports = |it: &Node| it.is("import_statement") || it.text().contains("require(");
        callee.source.root().children().iter().any(|it| imports(it) && it.mentions(name) && it.text().contains(&module))
    }
}

/// A mock is in force in the test that makes it or is decorated with it, and in every test if it is made outside them.
fn bears_on(mock: Node, test: Node) -> bool {
    let is_decorated_test =
        |it: Node| it.is("decorated_definition") && it.children().pop().is_some_and(|it| it.test_name().is_some());
    let owner = mock.ancestors().find(|it| it.test_name().is_some() || is_decorated_test(*it));
    mock.source.path == test.source.path && owner.is_none_or(|owner| owner.holds(test))
}

/// What a call or an assignment replaces.
fn replaced_by(node: Node) -> Option<Replaced> {
    if let Some((target, value)) = node.assignment() {
        let is_fake = value.is_function()
            || regex_is_match!(r"^(\w+\.)*(Magic|Async)?Mock\(|^(jest|vi|mock|sinon)\.(fn|stub)\(", value.text());
        let is_member = target.is("attribute member_expression") || node.is("assignment_statement");
        return (is_fake && is_member).then(|| Replaced::Function(target.last_name()));
    }
    let (callee, arguments) = (node.callee()?, node.arguments());
    let named = arguments.iter().take(2).find(|it| it.is_string())?;
    let is_answered = || node.ancestors().take(2).any(|it| regex_is_match!(r"\.mock(Return|Resolved|Impl)", it.text()));
    match callee.text() {
        "jest.mock" | "vi.mock" | "jest.doMock" if named.text().contains("./") && !node.text().contains("Actual") => {
            let file = named.text().trim_matches(['"', '\'']).rsplit('/').next()?;
            file.split('.').next().map(Replaced::Module)
        }
        _ if node.text().contains("wraps") => None,
        name if regex_is_match!(r"(^|\.)(patch(\.object)?|setattr|stub)$", name) => {
            Some(Replaced::Function(named.last_name()))
        }
        name if (name.ends_with("spyOn") && is_answered())
            || (name.ends_with("mock.method") && arguments.len() > 2) =>
        {
            Some(Replaced::Function(named.last_name()))
        }
        _ => None,
    }
}
