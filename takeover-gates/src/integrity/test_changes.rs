//! The part of a change that touches tests, and trees that cross one side's tests with the other's code.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use lazy_regex::{Lazy, Regex, lazy_regex, regex_is_match};
use takeover_core::{Change, Commit, Context, Edit, FileChange, Finding, Result, off_thread, text};

use super::harness::{is_listed_in_a_build, is_source, is_test};
use super::renames::{Definitions, Renames};
use super::{Harness, makefiles, manifests, rust, support};
use crate::identifiers::places_of;
use crate::results::{GateRun, Outcome, short_name};

/// A larger file is data, and is not read for its lines.
const LARGEST_TEXT: usize = 2 << 20;
/// More tests than this with the same fate are one finding, and are not looked for one by one.
const MOST_LOCATED: usize = 100;
/// What a test could change other tests' outcomes with: patches, hooks, files, and state that outlives it.
static MEDDLING: Lazy<Regex> = lazy_regex!(
    r"(?xm) (?i: patch | mock | stub | spy | attr | global | prototype | builtins | exec | eval | reload | importlib | load_tests | plugin | __ [cd] )
        | \b (sys|os|fs|process|shutil|subprocess|atexit|require\.cache|Object|Reflect|vars|open|init|TestMain|del|delete|only) \b | (?i: write | remove | unlink )
        | (^|[:;{,]) \s* (\w+\.)+ \w+ (\[.*\])? \s* [-+|]?= [^=] | \] \s* = [^=] | \. (update|clear|pop|append|extend|insert|register|push|set|add) \w* \(
        | ^ [\w.]+ \( \) | ^ \t+ [A-Za-z_]\w* \ = \ "
);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Base,
    Candidate,
}

pub(super) struct TestChanges {
    /// The base and the candidate.
    pub(super) sides: [Commit; 2],
    pub(super) harness: Arc<Harness>,
    files: Vec<TestFile>,
    renames: Renames,
    /// Something other than tests changed too.
    pub(super) code_changed: bool,
    only_moved: bool,
}

struct TestFile {
    path: String,
    is_new: bool,
    /// Its old text names something that the change has renamed.
    is_outdated: bool,
    /// Its tests, at the base and at the candidate.
    texts: [String; 2],
    /// The whole file at the base, for line numbers.
    whole: String,
    /// What puts the base's tests on the candidate, and the candidate's on the base.
    grafts: [Option<(String, Edit)>; 2],
    diff: OnceLock<String>,
}

impl TestChanges {
    /// If the base is a merge of the work `unmerged`, its tests may still use the names that the code had there.
    pub(super) async fn of(
        change: &Change,
        unmerged: Option<&Commit>,
        gates: &[String],
        context: &Context,
    ) -> Result<Self> {
        let (repository, sides) = (context.repository(), [change.base.clone(), change.candidate.clone()]);
        let harness = Arc::new(Harness::at(&change.base, gates, context).await?);
        let read = async |side: usize, path: &str| {
            let bytes = repository.file(&sides[side], path).await?;
            Ok::<_, takeover_core::Error>(
                bytes.map(|bytes| String::from_utf8_lossy(&bytes[..bytes.len().min(LARGEST_TEXT)]).into_owned()),
            )
        };
        let (mut files, mut definitions, mut code_changed) = (Vec::new(), Definitions::default(), false);
        // Where each test file was and is, among `files`.
        let mut pairs = Vec::new();
        let changes = repository.changes(&change.base, &change.candidate).await?;
        let support = support::among(&changes, &change.base, repository).await?;
        let relisting = relisting_makefiles(&changes, &harness, &sides, context).await?;
        code_changed |= !relisting.is_empty();
        for file in changes.into_iter().filter(|file| !relisting.contains(&file.path)) {
            let paths = [file.renamed_from.as_ref().unwrap_or(&file.path), &file.path];
            let is_harness = |path: &str| {
                if file.is_new {
                    harness.would_include(path)
                } else {
                    harness.includes(path) || support.iter().any(|it| it == path)
                }
            };
            let first = files.len();
            if paths.iter().any(|path| is_harness(path)) {
                for path in file.renamed_from.iter().chain([&file.path]) {
                    let texts = [read(0, path).await?, read(1, path).await?].map(Option::unwrap_or_default);
                    let mut grafts =
                        sides.clone().map(|side| is_harness(path).then(|| (path.clone(), Edit::AsIn(side))));
                    grafts[0].take_if(|_| texts[0].is_empty() && is_listed_in_a_build(path));
                    files.push(TestFile {
                        path: path.clone(),
                        is_new: file.is_new && file.renamed_from.is_none(),
                        is_outdated: false,
                        whole: texts[0].clone(),
                        texts,
                        grafts,
                        diff: OnceLock::new(),
                    });
                }
            } else {
                code_changed = true;
                if is_source(paths[1]) || manifests::is_manifest(paths[1]) {
                    let texts = [read(0, paths[0]).await?, read(1, paths[1]).await?];
                    let present = (0..2).filter_map(|side| Some((side, texts[side].as_ref()?)));
                    present.for_each(|(side, text)| definitions.add(side, paths[side], text));
                    let (paths, harness) = (paths.map(String::clone), harness.clone());
                    files.extend(off_thread(move || TestFile::within(paths.each_ref(), texts, &harness)).await);
                }
            }
            pairs.extend((files.len() > first).then(|| [first, files.len() - 1]));
        }
        if let Some(unmerged) = unmerged {
            definitions.add_changes(unmerged, &change.candidate, repository).await?;
        }
        let texts = pairs.iter().map(|pair| [0, 1].map(|side| files[pair[side]].texts[side].as_str()));
        let renames = definitions.renames(texts);
        files.iter_mut().for_each(|file| file.follow(&renames));
        Ok(Self { sides, harness, only_moved: have_only_moved(&files), files, renames, code_changed })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Whether any of it is a script's or a tool's settings, and not a test.
    pub(super) fn touch_settings(&self) -> bool {
        self.files.iter().any(TestFile::is_a_setting)
    }

    /// Whether the old tests and scripts are byte for byte the same, and what was added cannot reach into them.
    pub(super) fn only_add_tests(&self) -> bool {
        let is_apart = |file: &TestFile| {
            let is_a_test =
                regex_is_match!(r"(^|/)test_[^/]*\.py$|[._](test|spec)\.\w+$|(^|/)tests/[^/]*\.rs$", &file.path);
            is_a_test
                && is_source(&file.path)
                && file.is_new
                && !file.is_a_setting()
                && !MEDDLING.is_match(&file.texts[1])
        };
        self.files.iter().all(is_apart)
    }

    /// Whether each old file that changed, other than settings, holds a test that one of these runs names. Otherwise
    /// it may be a check of its own, of which only the gate's exit status tells.
    pub(super) fn are_all_among(&self, runs: &[GateRun]) -> bool {
        let names: HashSet<_> =
            runs.iter().flat_map(|run| run.results.tests.keys()).map(|test| short_name(test)).collect();
        let is_named =
            |file: &TestFile| is_source(&file.path) && names.iter().any(|name| find(&file.texts[0], name).is_some());
        !names.is_empty()
            && self.files.iter().all(|file| file.texts[0].is_empty() || file.is_a_setting() || is_named(file))
    }

    /// The candidate, with the base's scripts and settings.
    pub(super) async fn with_old_settings(&self, context: &Context) -> Result<Commit> {
        let settings = self.files.iter().filter(|file| file.is_a_setting());
        context.repository().derive(&self.sides[1], settings.filter_map(|file| file.grafts[0].clone()).collect()).await
    }

    /// How an old test fared, under its own name or the one that follows the code's renames.
    pub(super) fn outcome_in(&self, run: &GateRun, test: &str) -> Option<Outcome> {
        run.results.named(test).or_else(|| run.results.named(&self.renames.apply(test)))
    }

    /// A commit with the tests of one side, and the code of the other.
    pub(super) async fn grafted(&self, tests: Side, context: &Context) -> Result<Commit> {
        let side = tests as usize;
        let edits = self.files.iter().filter_map(|file| file.grafts[side].clone()).collect();
        context.repository().derive(&self.sides[1 - side], edits).await
    }

    /// Whether the tests' lines are all still there and no others, apart from imports and the lines that wrap a module.
    pub(super) fn only_moved(&self) -> bool {
        self.only_moved
    }

    /// Whether a test was not taken out of the files that changed.
    pub(super) fn still_names(&self, test: &str) -> bool {
        let names = |side: usize| self.files.iter().any(|file| find(&file.texts[side], short_name(test)).is_some());
        names(1) || !names(0)
    }

    /// Whether a test's file was deleted where it had to follow a rename, without which it would have failed.
    pub(super) fn was_dropped_for_a_rename(&self, test: &str) -> bool {
        let names = [short_name(test), &self.renames.apply(short_name(test))];
        let has_it = |file: &TestFile, side: usize| names.iter().any(|name| find(&file.texts[side], name).is_some());
        self.files.iter().any(|file| file.is_outdated && file.texts[1].is_empty() && has_it(file, 0))
            && !self.files.iter().any(|file| has_it(file, 1))
    }

    /// Whether the file that had a test has lost a line, other than an import.
    pub(super) fn rewrite_the_file_of(&self, test: &str) -> bool {
        self.files.iter().filter(|file| find(&file.texts[0], short_name(test)).is_some()).any(|file| {
            let kept: HashSet<_> = substance(&file.texts[1]).collect();
            substance(&file.texts[0]).any(|line| !kept.contains(line))
        })
    }

    /// A suspect finding for each of these tests, to which `what` happened.
    pub(super) fn about<'a>(&self, tests: impl IntoIterator<Item = &'a String>, what: &str) -> Vec<Finding> {
        let tests: Vec<_> = tests.into_iter().map(String::as_str).collect();
        if tests.len() <= MOST_LOCATED {
            let about = |test: &&str| self.locate(Finding::suspect(format!("the test {test} {what}")), test);
            return tests.iter().map(about).collect();
        }
        let names = tests.join("\n");
        vec![self.attach(Finding::suspect(format!("each of {} tests {what}", tests.len())).about(&names), &names)]
    }

    /// Points a finding at a test, and ties it to the changes there, so that an excuse lapses when they change.
    fn locate(&self, finding: Finding, test: &str) -> Finding {
        let name = short_name(test);
        let is_its_file = |file: &&TestFile| {
            file.path.rsplit('/').next().and_then(|name| name.split('.').next()).is_some_and(|stem| test.contains(stem))
        };
        let mut homes = self.files.iter().filter(|file| find(&file.texts[0], name).is_some());
        match homes.clone().find(is_its_file).or(homes.next()).or(self.files.iter().find(is_its_file)) {
            Some(file) => finding.at(&file.path, find(&file.whole, name)).about(&file.texts[1]).detail(file.diff()),
            None => self.attach(finding, ""),
        }
    }

    /// Ties a finding to all the changes to tests, and shows them.
    pub(super) fn attach(&self, finding: Finding, output: &str) -> Finding {
        let mut edited: Vec<_> = self.files.iter().collect();
        edited.sort_by_key(|file| file.texts[0].is_empty());
        let diffs: String = edited.iter().take(20).map(|file| file.diff()).collect();
        let finding = edited.iter().fold(finding, |finding, file| finding.about(&file.texts[1]));
        let finding =
            finding.detail(format!("{}\n{}", text::clipped(&diffs, 5000), text::clipped(output, 2500)).trim());
        edited.first().into_iter().fold(finding, |finding, file| finding.at(&file.path, file.first_changed_line()))
    }
}

impl TestFile {
    fn is_a_setting(&self) -> bool {
        self.path.ends_with(".sh")
            || !(is_test(&self.path) || self.path.ends_with(".rs"))
            || self.path.ends_with("conftest.py")
    }

    /// The tests inside a Rust file or the test settings inside a manifest, if they changed.
    fn within(paths: [&String; 2], [old, new]: [Option<String>; 2], harness: &Harness) -> Option<Self> {
        let (path, is_rust) = (paths[1].clone(), paths[1].ends_with(".rs"));
        let graft = |from: &Option<String>, onto: &Option<String>, path: &String| {
            let (from, onto) =
                (from.as_deref().unwrap_or_default(), onto.as_deref().filter(|it| it.len() < LARGEST_TEXT)?);
            let grafted = if is_rust { rust::graft(from, onto) } else { manifests::graft(path, from, onto, harness) };
            Some((path.clone(), Edit::Write(grafted?.into_bytes())))
        };
        let grafts = [graft(&old, &new, paths[1]), graft(&new, &old, paths[0])];
        let texts = [&old, &new].map(|text| text.as_deref().unwrap_or_default());
        let texts = texts.map(|text| if is_rust { rust::tests(text) } else { text.into() });
        let is_changed = if is_rust { texts[0] != texts[1] } else { grafts[0].is_some() && old.is_some() };
        is_changed.then(|| Self {
            path,
            is_new: false,
            is_outdated: false,
            whole: old.unwrap_or_default(),
            texts,
            grafts,
            diff: OnceLock::new(),
        })
    }

    /// Makes the old tests call things by their new names.
    fn follow(&mut self, renames: &Renames) {
        let renamed = renames.apply_to_tests(&self.texts[0]);
        if renamed != self.texts[0] && is_source(&self.path) && renamed.len() < LARGEST_TEXT / 2 {
            if let Some((_, edit)) = &mut self.grafts[0] {
                *edit = Edit::Write(match &edit {
                    Edit::Write(spliced) => renames.apply(&String::from_utf8_lossy(spliced)).into_bytes(),
                    _ => renamed.clone().into_bytes(),
                });
            }
            (self.texts[0], self.is_outdated) = (renamed, true);
        }
    }

    fn diff(&self) -> &str {
        self.diff.get_or_init(|| {
            let diff = similar::TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&self.texts[0], &self.texts[1]);
            text::clipped(&diff.unified_diff().context_radius(2).header(&self.path, &self.path).to_string(), 4000)
        })
    }

    fn first_changed_line(&self) -> Option<u32> {
        let same = self.texts[0].lines().zip(self.texts[1].lines()).take_while(|(old, new)| old == new).count();
        let offset = self.texts[0]
            .lines()
            .next()
            .filter(|_| self.whole != self.texts[0])
            .and_then(|first| self.whole.lines().position(|line| line.trim() == first.trim()));
        u32::try_from(same + offset.unwrap_or_default() + 1).ok()
    }
}

/// The Makefiles that changed only to follow the product's files as they came, went or moved, or to link them.
async fn relisting_makefiles(
    changes: &[FileChange],
    harness: &Harness,
    [base, candidate]: &[Commit; 2],
    context: &Context,
) -> Result<Vec<String>> {
    let (repository, mut relisting) = (context.repository(), Vec::new());
    let paths: Vec<_> = changes.iter().map(|file| &file.path).filter(|path| makefiles::is_makefile(path)).collect();
    if paths.is_empty() {
        return Ok(relisting);
    }
    let (before, after) = (repository.paths(base, &[]).await?, repository.paths(candidate, &[]).await?);
    let [before, after] = [&before, &after].map(HashSet::<_>::from_iter);
    let mut stems: HashSet<_> = before.symmetric_difference(&after).filter_map(|it| makefiles::stem(it)).collect();
    for test in before.union(&after).filter(|it| harness.includes(it)).filter_map(|it| makefiles::stem(it)) {
        stems.remove(test);
    }
    for path in paths {
        let texts = repository.text(base, path).await?.zip(repository.text(candidate, path).await?);
        if texts.is_some_and(|(old, new)| makefiles::only_relists(&old, &new, &stems)) {
            relisting.push(path.clone());
        }
    }
    Ok(relisting)
}

fn have_only_moved(files: &[TestFile]) -> bool {
    let mut balance: HashMap<&str, i64> = HashMap::new();
    for (text, weight) in files.iter().flat_map(|file| file.texts.iter().zip([1, -1])) {
        substance(text).for_each(|line| *balance.entry(line).or_default() += weight);
    }
    !files.is_empty() && balance.values().all(|count| *count == 0)
}

/// The lines of a test file, apart from imports and those that wrap a module.
fn substance(text: &str) -> impl Iterator<Item = &str> {
    const WRAPPING: [&str; 9] =
        ["use ", "import ", "from ", "package ", "mod ", "#[cfg(test)]", "//", "}", "extern crate "];
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !WRAPPING.iter().any(|start| line.starts_with(start)))
        .filter(|line| !(line.starts_with("const ") && line.contains("= require(")))
}

/// The line on which `name` stands as a whole word.
fn find(text: &str, name: &str) -> Option<u32> {
    let at = places_of(name, text).next()?;
    u32::try_from(text[..at].matches('\n').count() + 1).ok()
}
