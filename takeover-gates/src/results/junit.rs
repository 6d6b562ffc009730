//! JUnit XML. Dialects differ, so every `testcase` is taken wherever it is, and totals are not trusted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use roxmltree::{Document, Node};
use takeover_core::{Checkout, Result, text};

use super::batch::{Batch, Runner};
use super::{Outcome, names, read_report};

/// The folders that Surefire, Failsafe and Gradle write to.
const JVM_FOLDERS: [&str; 3] = ["surefire-reports", "failsafe-reports", "test-results"];
/// What JUnit and Gradle call a failure of a class's own setup.
const CLASS_FAILURES: [&str; 4] = ["", "initializationError", "classMethod", "executionError"];
/// CTest gives these as reasons to skip a test, and fails the run for them.
const CTEST_FAILURES: [&str; 3] = ["Unable to find executable", "Required Files Missing", "Fixture dependency failed"];

/// Gradle writes no report for a test task that is up to date, and runs one again if its private results are gone.
pub(super) async fn outdate_gradle_results(checkout: &Checkout) -> Result<()> {
    // The search reads every folder, caches too.
    if !checkout.has_any("*.gradle*").await? {
        return Ok(());
    }
    let files = checkout.written_since(SystemTime::UNIX_EPOCH, "test-results/*/binary/*").await?;
    let mut paths = files.iter().filter_map(|file| file.strip_prefix(checkout.root()).ok()?.to_str());
    paths.try_for_each(|path| checkout.remove(path))
}

/// The reports that a gate wrote.
pub(super) fn read_all(files: &[PathBuf], is_green: bool, root: &Path, project: &Path) -> Vec<Batch> {
    let batch = |file: &Path| {
        let path = file.strip_prefix(project).or(file.strip_prefix(root)).ok()?;
        let xml = read_report(file).filter(|xml| xml.contains("<testcase"))?;
        read(path, &xml, is_green)
    };
    files.iter().filter_map(|file| batch(file)).collect()
}

fn read(path: &Path, xml: &str, is_green: bool) -> Option<Batch> {
    if names::is_test_data(path) {
        return None;
    }
    let module = jvm_module(path);
    let mut batch = Batch::new(if module.is_some() { Runner::Jvm } else { Runner::Junit });
    // Runners copy escape sequences from a test's output, which XML forbids.
    match Document::parse(&text::plain(xml)) {
        Ok(document) => {
            let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
            batch.cases =
                cases.map(|case| (name(module.as_deref().unwrap_or_default(), case), outcome(case))).collect();
        }
        Err(_) => batch.is_cut_short = true,
    }
    if is_green {
        drop_failed_attempts(&mut batch.cases);
    }
    Some(batch)
}

/// For a report of Maven's or Gradle's, its module's folder, and its task unless that is the usual one.
fn jvm_module(path: &Path) -> Option<String> {
    let parts: Vec<_> = path.iter().filter_map(|part| part.to_str()).collect();
    let at = parts.iter().position(|part| JVM_FOLDERS.contains(part))?;
    let ([module @ .., _build], [_reports, task @ .., file]) = parts.split_at(at) else { return None };
    let task = task.iter().filter(|task| !["test", "junitreports"].contains(task));
    file.starts_with("TEST-").then(|| module.iter().chain(task).copied().collect::<Vec<_>>().join("/"))
}

fn name(module: &str, case: Node) -> String {
    let [class, title] = ["classname", "name"].map(|key| case.attribute(key).unwrap_or_default());
    let class = if class == title { "" } else { class };
    let join = |parts: &[&str]| parts.iter().filter(|it| !it.is_empty()).copied().collect::<Vec<_>>().join(" > ");
    match CLASS_FAILURES.contains(&title) && outcome(case) == Outcome::Failed {
        true => names::outside_any_test(&join(&[module, class])),
        false => join(&[module, class, title.trim_end_matches("()")]),
    }
}

/// Surefire's `flakyFailure` and `rerunFailure` are earlier and later attempts, which decide nothing.
fn outcome(case: Node) -> Outcome {
    let child = |name: &str| case.children().find(|child| child.has_tag_name(name));
    let reason = child("skipped").map(|skipped| skipped.attribute("message").unwrap_or_default());
    match (case.attribute("status").unwrap_or_default(), reason) {
        _ if child("failure").or(child("error")).is_some() => Outcome::Failed,
        ("fail" | "failed", _) => Outcome::Failed,
        ("notrun", Some(reason)) if CTEST_FAILURES.contains(&reason) => Outcome::Failed,
        ("disabled" | "notrun" | "skipped", _) | (_, Some(_)) => Outcome::Skipped,
        _ => Outcome::Passed,
    }
}

/// Gradle lists each attempt at a test as a test of its own.
fn drop_failed_attempts(cases: &mut Vec<(String, Outcome)>) {
    let mut passed_later = HashSet::new();
    cases.reverse();
    cases.retain(|(name, outcome)| {
        passed_later.extend((*outcome == Outcome::Passed).then(|| name.clone()));
        *outcome != Outcome::Failed || !passed_later.contains(name)
    });
}
