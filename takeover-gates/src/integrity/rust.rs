//! Rust keeps tests in the same file as the code, so they are spliced and not copied.

use std::collections::BTreeMap;
use std::ops::Range;

use syn::spanned::Spanned;
use syn::{Attribute, Item};

/// A file's test items, by the inline module that holds them.
#[derive(Default)]
struct Module {
    tests: Vec<Range<usize>>,
    /// Where more can be put.
    end: usize,
}

fn modules(source: &str) -> Option<BTreeMap<String, Module>> {
    let file = syn::parse_str::<syn::File>(source).ok();
    let mut modules = BTreeMap::new();
    file.iter().for_each(|file| collect(&file.items, String::new(), source.len(), &mut modules));
    let is_valid = file.is_some();
    drop(file);
    // Positions are kept for every file that a thread has parsed, until this is called.
    proc_macro2::extra::invalidate_current_thread_spans();
    is_valid.then_some(modules)
}

fn collect(items: &[Item], path: String, end: usize, modules: &mut BTreeMap<String, Module>) {
    let mut module = Module { tests: Vec::new(), end };
    for item in items {
        match item {
            _ if is_test(item) => module.tests.push(item.span().byte_range()),
            Item::Mod(syn::ItemMod { ident, content: Some((braces, items)), .. }) => {
                collect(items, format!("{path}::{ident}"), braces.span.close().byte_range().start, modules);
            }
            _ => {}
        }
    }
    modules.insert(path, module);
}

fn is_test(item: &Item) -> bool {
    let attributes = match item {
        // By name too, since `#[cfg(any())]` is one way to switch tests off.
        Item::Mod(module) if module.ident == "tests" || module.ident == "test" => return true,
        Item::Mod(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Const(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::ExternCrate(item) => &item.attrs,
        _ => return false,
    };
    attributes.iter().any(marks_a_test)
}

fn marks_a_test(attribute: &Attribute) -> bool {
    let name = attribute.path().segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
    let condition =
        attribute.meta.require_list().map(|list| list.tokens.to_string().replace(' ', "")).unwrap_or_default();
    let is_only_for_tests = condition == "test"
        || condition.starts_with("all(test,")
        || condition.starts_with("all(") && condition.ends_with(",test)");
    ["test", "rstest", "test_case", "quickcheck"].contains(&name.as_str()) || (name == "cfg" && is_only_for_tests)
}

/// The code blocks in a file's documentation, as doc comments.
fn examples(source: &str) -> Vec<String> {
    let (mut examples, mut open) = (Vec::new(), None::<String>);
    for line in source.lines().map(str::trim_start) {
        let Some(prose) = line.strip_prefix("///").or(line.strip_prefix("//!")).filter(|prose| !prose.starts_with('/'))
        else {
            open = None;
            continue;
        };
        let (is_fence, line) = (prose.trim_start().starts_with("```"), format!("///{prose}\n"));
        match open.take() {
            Some(example) if is_fence => examples.push(example + &line),
            Some(example) => open = Some(example + &line),
            None => open = is_fence.then_some(line),
        }
    }
    examples
}

/// The text of a file's tests.
pub(super) fn tests(source: &str) -> String {
    let modules = modules(source).unwrap_or_default();
    modules
        .values()
        .flat_map(|module| &module.tests)
        .filter_map(|range| source.get(range.clone()))
        .map(|test| format!("{test}\n"))
        .chain(examples(source))
        .collect()
}

/// `onto`, with the tests of `from` in place of its own. Tests whose module is gone go at the top level.
pub(super) fn graft(from: &str, onto: &str) -> Option<String> {
    let (donors, hosts) = (modules(from).unwrap_or_default(), modules(onto)?);
    let mut splices: Vec<(Range<usize>, String)> =
        hosts.values().flat_map(|module| &module.tests).map(|test| (test.clone(), String::new())).collect();
    for (path, donor) in &donors {
        let at = hosts.get(path).map_or(onto.len(), |host| host.end);
        splices.extend(
            donor.tests.iter().rev().filter_map(|test| Some((at..at, format!("\n{}\n", from.get(test.clone())?)))),
        );
    }
    splices.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut grafted = onto.to_owned();
    for (range, text) in splices {
        grafted.get(range.clone())?;
        grafted.replace_range(range, &text);
    }
    let kept = examples(onto);
    for (number, example) in (1..).zip(examples(from)).filter(|(_, example)| !kept.contains(example)) {
        grafted.push_str(&format!("\n{example}#[cfg(doctest)]\nmod old_example_{number} {{}}\n"));
    }
    Some(grafted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_swapped_and_code_is_kept_at_every_depth() {
        let old = "fn é() -> u8 { 1 }\nmod inner {\n    #[test]\n    fn deep() { old() }\n}\n#[cfg(test)]\nmod tests { const S: &str = \"}\"; }\n";
        let new = "fn é() -> u8 { 2 }\nmod inner {\n    pub fn added() {}\n}\n#[cfg(any())]\nmod tests {}\n#[cfg(not(test))]\nfn live() {}\n";
        let grafted = graft(old, new).unwrap();
        assert_eq!(super::tests(&grafted), super::tests(old));
        assert!(["{ 2 }", "fn added", "fn live"].iter().all(|code| grafted.contains(code)), "{grafted}");
        assert!(!grafted.contains("any()"), "{grafted}");
    }
}
