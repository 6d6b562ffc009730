//! JUnit XML. Dialects differ, so every `testcase` is taken wherever it is, and totals are not trusted.

use std::path::Path;

use takeover_core::text;

use super::{Outcome, Results};

const LARGEST_REPORT: u64 = 64 << 20;

pub(super) fn read(path: &Path, results: &mut Results) {
    let bytes = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_REPORT)
        .then(|| std::fs::read(path).ok());
    // Runners copy escape sequences from a test's output, which XML forbids.
    let xml = text::plain(&String::from_utf8_lossy(&bytes.flatten().unwrap_or_default()));
    let Ok(document) = roxmltree::Document::parse(&xml) else {
        return results.is_cut_short |= xml.contains("<testcase");
    };
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let has = |names: &[&str]| case.children().any(|child| names.contains(&child.tag_name().name()));
        let outcome = match () {
            () if has(&["failure", "error"]) => Outcome::Failed,
            () if has(&["skipped"]) => Outcome::Skipped,
            () => Outcome::Passed,
        };
        let name =
            [case.attribute("classname"), case.attribute("name")].into_iter().flatten().collect::<Vec<_>>().join(" > ");
        results.add(name, outcome);
    }
}
