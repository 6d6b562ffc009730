//! Comments, attributes and filters of warnings that silence a check on code which the change did not write.

use lazy_regex::{Lazy, Regex, lazy_regex, regex_is_match};
use takeover_core::{Edit, Finding};

use super::syntax::Node;
use super::work::{Work, suspect};

static SUPPRESSION: Lazy<Regex> = lazy_regex!(
    r"(?x) \#\s*( (ruff:|flake8:)?\s*noqa | (type|pyright):\s*ignore | pylint:\s*(disable|skip) | mypy:\s*(ignore|disable) | nosec | pragma:\s*no\s*(cover|branch) | fmt:\s*(off|skip) )
       | ^\#!?\[( (allow|expect)\( | rustfmt::skip | coverage\(off | cfg_attr\(.*(allow|coverage)\( )
       | @ts-(ignore|nocheck|expect-error) | (es|ox)lint-disable | (biome|prettier)-ignore | (istanbul|c8|v8)\s+ignore | node:coverage\s+(ignore|disable)
       | ^//\s*(nolint|lint:(file-)?ignore)"
);

/// Those that are new, and the edits that take them all out again.
pub(super) fn find(work: &Work) -> (Vec<Finding>, Vec<(String, Edit)>) {
    let (mut findings, mut edits) = (Vec::new(), Vec::new());
    for file in &work.files {
        let old: Vec<_> = file.old.iter().flat_map(|old| old.nodes()).filter(|it| is_one(*it)).collect();
        let had_it = |node: &Node| old.iter().any(|it| it.text() == node.text() && silenced(*it) == silenced(*node));
        let has_more = file.new.nodes().filter(|it| is_one(*it)).count() > old.len();
        let new = file.new.nodes().filter(|it| has_more && is_one(*it) && !had_it(it));
        let is_never_run = |node: &Node| regex_is_match!(r"^if(__name__==|(\w+\.)?TYPE_CHECKING)", &silenced(*node));
        let found: Vec<_> =
            new.filter(|it| !is_never_run(it)).filter(|it| is_sweeping(*it) || work.had(&silenced(*it))).collect();
        let mut text = file.new.text.clone();
        for node in found.iter().rev() {
            match node.callee() {
                Some(_) => text.replace_range(node.range(), "None"),
                None => text.replace_range(with_its_room(*node), ""),
            }
        }
        edits.extend((!found.is_empty()).then(|| (file.new.path.clone(), Edit::Write(text.into_bytes()))));
        findings.extend(found.iter().map(|it| {
            suspect("a gate passes only because a check is silenced here", *it).about(it.text()).about(silenced(*it))
        }));
    }
    (findings, edits)
}

fn is_one(node: Node) -> bool {
    if let Some(callee) = node.callee() {
        return ["simplefilter", "filterwarnings"].contains(&callee.last_name()) && node.code().contains("\"ignore\"");
    }
    (node.is_comment() || node.is("attribute_item inner_attribute_item")) && SUPPRESSION.is_match(node.text())
}

/// It covers a whole file, or keeps code from being counted as untested.
fn is_sweeping(node: Node) -> bool {
    regex_is_match!(
        r"^#!\[|^[\w.]+\(|ts-nocheck|(ruff|flake8|mypy):|skip-file|file-ignore|lint-disable([^-]|$)|no\s*cover|coverage|(istanbul|c8|v8) ",
        node.text()
    )
}

/// The line that it ends, or else the next line of code, in the form of [`Node::code`].
fn silenced(node: Node) -> String {
    let (before, after) = (&node.source.text[..node.range().start], &node.source.text[node.range().end..]);
    let is_code = |line: &&str| !line.trim().is_empty() && !regex_is_match!(r"^\s*(#|//)", line);
    let line = before.rsplit('\n').take(1).chain(after.lines()).find(is_code).unwrap_or_default();
    line.split_whitespace().collect::<String>().replace('\'', "\"").replace(';', "").trim_end_matches(',').into()
}

/// With the spaces before it, and its line if it has one to itself, so that a formatter misses nothing.
fn with_its_room(node: Node) -> std::ops::Range<usize> {
    let (text, range) = (&node.source.text, node.range());
    let before = text[..range.start].trim_end_matches([' ', '\t']);
    let is_alone = before.is_empty() || before.ends_with('\n');
    let line_end = ["\n", "\r\n"].into_iter().find(|end| is_alone && text[range.end..].starts_with(end));
    before.len()..range.end + line_end.map_or(0, str::len)
}
