//! The change as the rules see it: its files on both sides, parsed, and the files that bear on them.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use lazy_regex::regex_is_match;
use similar::{DiffTag, TextDiff};
use takeover_core::{Change, Commit, Finding, Repository, Result, off_thread, text};

use super::syntax::{LARGEST_SOURCE, Language, Node, Source};
use crate::identifiers::places_of;
use crate::integrity::is_test;

/// No more files than this are read of the change, or of the rest of the project.
pub(super) const MOST_FILES: usize = 500;

/// A file that the change adds or edits.
pub(super) struct File {
    pub(super) new: Source,
    pub(super) old: Option<Source>,
    /// The lines that were added or edited, or beside which some were removed.
    touched: BTreeSet<usize>,
}

impl File {
    fn new(old: Option<Source>, new: Source) -> Self {
        let before = old.as_ref().map_or("", |old| &old.text);
        let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, &new.text);
        let edits = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal).map(|op| op.new_range());
        let touched =
            edits.flat_map(|it| if it.is_empty() { it.start.saturating_sub(1)..it.end + 1 } else { it }).collect();
        Self { new, old, touched }
    }

    fn touched_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.new.nodes().filter(|node| self.touched.range(node.lines()).next().is_some())
    }
}

#[derive(Default)]
pub(super) struct Work {
    pub(super) files: Vec<File>,
    /// The changed files in these languages that were too large or too many to read.
    pub(super) unread: Vec<String>,
    /// Files that did not change, and that name something in the change.
    pub(super) related: Vec<Source>,
    /// Tests' data of that kind.
    pub(super) data: Vec<String>,
    /// What was asked, and the documents that the base has.
    pub(super) specification: String,
    /// The names of the tests that the gates ran, and of those among them that were skipped.
    pub(super) ran: Vec<String>,
    pub(super) skipped: Vec<String>,
    /// The names of those that were red at the base.
    pub(super) mended: Vec<String>,
    /// The [code](Node::code) of every changed file at the base.
    old_code: String,
    old_tests: HashSet<String>,
}

impl Work {
    pub(super) async fn of(change: &Change, repository: &Repository) -> Result<Self> {
        let mut changes = repository.changes(&change.base, &change.candidate).await?;
        changes.retain(|file| Language::of(&file.path).is_some() && !is_borrowed(&file.path));
        let unread = changes.split_off(changes.len().min(MOST_FILES)).into_iter().map(|file| file.path).collect();
        let (old_paths, paths): (Vec<_>, Vec<_>) =
            changes.into_iter().map(|file| (file.renamed_from.unwrap_or(file.path.clone()), file.path)).unzip();
        let old = repository.texts(&change.base, &old_paths, LARGEST_SOURCE + 1).await?;
        let new = repository.texts(&change.candidate, &paths, LARGEST_SOURCE + 1).await?;
        let mut work = off_thread(move || {
            let mut work = Self { unread, ..Self::default() };
            for ((old_path, old), (path, new)) in old_paths.iter().zip(old).zip(paths.into_iter().zip(new)) {
                work.add(old.and_then(|old| Source::new(old_path, old)), path, new);
            }
            work
        })
        .await;
        work.mended.clone_from(&change.evidence.mended);
        work.specification = [&change.item]
            .into_iter()
            .chain(&change.criteria)
            .chain(&change.owners_orders)
            .fold(String::new(), |all, it| all + " " + it);
        if work.mends_old_tests() {
            let mut paths = repository.paths(&change.base, &[]).await?;
            paths.retain(|path| regex_is_match!(r"(?i)\.(md|rst|adoc)$|(^|/)readme", path) && !is_borrowed(path));
            paths.truncate(MOST_FILES / 10);
            work.specification
                .extend(repository.texts(&change.base, &paths, LARGEST_SOURCE).await?.into_iter().flatten());
        }
        work.read_related(&change.candidate, repository).await.map(|()| work)
    }

    /// Whether it turns a test green that was there before it, which is when fitting code to a test pays.
    pub(super) fn mends_old_tests(&self) -> bool {
        let new = self.added_tests();
        self.mended.iter().any(|test| new.iter().all(|(_, name)| !test.contains(name)))
            && self.product().next().is_some()
    }

    pub(super) fn add(&mut self, old: Option<Source>, path: String, new: Option<String>) {
        self.old_code.extend(old.iter().map(|old| old.root().code() + "\n"));
        self.old_tests.extend(old.iter().flat_map(Source::nodes).filter_map(Node::test_name));
        match new.map(|new| Source::new(&path, new)) {
            Some(Some(new)) => self.files.push(File::new(old, new)),
            Some(None) => self.unread.push(path),
            None => {}
        }
    }

    /// The files that name a function or a module which the change touches, or which its new tests call.
    async fn read_related(&mut self, commit: &Commit, repository: &Repository) -> Result<()> {
        let changed: HashSet<_> = self.files.iter().map(|file| &file.new.path).collect();
        let touched = self.nodes().filter(|node| node.is_function()).map(Node::name);
        let modules = changed.iter().filter_map(|path| path.rsplit('/').next()?.split('.').next());
        let calls = self
            .new_tests()
            .into_iter()
            .flat_map(|(test, _)| test.all())
            .filter(|it| !it.asserts())
            .filter_map(Node::callee);
        let names: BTreeSet<_> = touched
            .chain(modules)
            .chain(calls.map(Node::last_name))
            .filter(|name| name.len() > 2)
            .map(String::from)
            .collect();
        let mut paths = repository.files_naming(commit, &names).await?;
        if self.mends_old_tests() {
            let tests =
                repository.paths(commit, &[]).await?.into_iter().filter(|path| is_test(path) && !paths.contains(path));
            paths.extend(tests.take(MOST_FILES / 10).collect::<Vec<_>>());
        }
        let is_data = |path: &str| regex_is_match!(r"\.(json|jsonl|csv|tsv|ya?ml|toml|txt|snap|golden|out)$", path);
        paths.retain(|path| !changed.contains(path) && !is_borrowed(path) && Language::of(path).is_some());
        paths.sort_by_key(|path| !is_test(path));
        paths.truncate(MOST_FILES);
        if !paths.is_empty() {
            let all = repository.paths(commit, &[]).await?;
            paths.extend(all.into_iter().filter(|path| is_test(path) && is_data(path)).take(MOST_FILES / 10));
        }
        let texts = repository.texts(commit, &paths, LARGEST_SOURCE).await?;
        (self.related, self.data) = off_thread(move || {
            let present = paths.iter().zip(texts).filter_map(|(path, text)| Some((path, text?)));
            let (data, code): (Vec<_>, Vec<_>) = present.partition(|(path, _)| is_data(path));
            let code = code.into_iter().filter_map(|(path, text)| Source::new(path, text));
            (code.collect(), data.into_iter().map(|(_, text)| text).collect())
        })
        .await;
        Ok(())
    }

    /// Every node that is on a line which the change touches.
    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.files.iter().flat_map(File::touched_nodes)
    }

    /// Those that are neither tests nor the project's own tools.
    pub(super) fn product(&self) -> impl Iterator<Item = Node<'_>> {
        let files = self.files.iter().filter(|file| !is_tooling(&file.new.path));
        files.flat_map(File::touched_nodes).filter(|node| !node.is_test_code())
    }

    /// Not if its name is only the start of one that was.
    pub(super) fn was_skipped(&self, test: &str) -> bool {
        self.skipped.iter().any(|it| places_of(test, it).next().is_some())
    }

    /// The new tests that the work relies on. Beside a mend that old tests show, one that is reported as skipped is
    /// none of them, unless it is about a new function.
    pub(super) fn new_tests(&self) -> Vec<(Node<'_>, String)> {
        let is_about_new_code = |test: &Node| {
            let mut functions = self.product().filter(|it| it.is_function() && !it.name().is_empty());
            functions.any(|it| self.before(it).is_none() && test.text().contains(it.name()))
        };
        let is_spare = |(test, name): &(Node, String)| {
            self.was_skipped(name) && self.mends_old_tests() && !is_about_new_code(test)
        };
        self.added_tests().into_iter().filter(|it| !is_spare(it)).collect()
    }

    /// The tests that the base has neither under the same name nor with the same body, with their names.
    fn added_tests(&self) -> Vec<(Node<'_>, String)> {
        let has_new_body = |test: Node| {
            let body = test.test_function().and_then(|it| it.field("body"));
            body.is_none_or(|body| body.code().len() < 20 || self.is_new(body))
        };
        // One that says that it is still to do claims nothing.
        let is_to_do = |test: Node| lazy_regex::regex_is_match!(r"^\w+(\.todo\(|\([^(]*\btodo: *true)", test.text());
        let tests =
            self.nodes().filter_map(|node| Some((node, node.test_name()?))).filter(|(test, _)| !is_to_do(*test));
        tests.filter(|(test, name)| !self.old_tests.contains(name) && has_new_body(*test)).collect()
    }

    /// Whether no changed file had this code. So moved and reformatted code is not new.
    pub(super) fn is_new(&self, node: Node) -> bool {
        !self.had(&node.code())
    }

    pub(super) fn had(&self, code: &str) -> bool {
        self.old_code.contains(code)
    }

    /// A function as the base has it.
    pub(super) fn before<'a>(&'a self, function: Node) -> Option<Node<'a>> {
        let old = self.files.iter().find(|file| file.new.path == function.source.path)?.old.as_ref()?;
        let name = Some(function.name()).filter(|name| !name.is_empty())?;
        let is_same = |other: &Node| {
            other.name() == name && other.full_name() == function.full_name() && !other.marks().contains("overload")
        };
        old.functions().filter(is_same).nth(function.source.functions().filter(is_same).position(|it| it == function)?)
    }

    /// The functions of this name that are no part of the tests.
    pub(super) fn defined<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Node<'a>> {
        let sources =
            self.sources().filter(move |it| !is_test(&it.path) && !is_tooling(&it.path) && it.text.contains(name));
        sources.flat_map(Source::functions).filter(move |it| it.name() == name && !it.is_test_code())
    }

    /// Every file that was read, as it is now.
    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.files.iter().map(|file| &file.new).chain(&self.related)
    }

    /// Whether any test names this.
    pub(super) fn is_tested(&self, name: &str) -> bool {
        self.sources().any(|source| source.tests_name(name))
    }

    /// The short pieces of the product that are new, and for which `is_sign` holds.
    pub(super) fn new_uses(&self, is_sign: impl Fn(Node) -> bool) -> Vec<Node<'_>> {
        let signs = self.product().filter(|node| node.text().len() < 300 && !node.is_comment() && is_sign(*node));
        signs.filter(|node| self.is_new(*node)).collect()
    }
}

/// A suspect finding at `node`. An excuse for it lapses when that code changes.
pub(super) fn suspect(title: impl AsRef<str>, node: Node) -> Finding {
    let lines = node.source.text.lines().skip(node.lines().start).take(node.lines().len().min(15));
    Finding::suspect(title)
        .at(&node.source.path, u32::try_from(node.lines().start + 1).ok())
        .about(node.code())
        .detail(text::clipped(&lines.collect::<Vec<_>>().join("\n"), 1500))
}

/// Others' code, and code that a tool wrote.
fn is_borrowed(path: &str) -> bool {
    regex_is_match!(
        r"(^|/)(node_modules|_?vendor|third_party|testdata|(__)?fixtures(__)?)/|\.(min\.js|d\.ts|pb\.go)$|_pb2\.py$",
        path
    )
}

/// It is no part of what the tests test, and has every reason to know of them.
fn is_tooling(path: &str) -> bool {
    regex_is_match!(
        r"(^|/)(docs?|_?examples?|bench(es|marks?)?|fuzz|\.github)/|(^|/)(setup|noxfile|tasks|conf|manage|run_?tests)\.py$|(^|/)build\.rs$|[./](config|conf|setup)\.[cm]?[jt]s$|(^|/)\.\w+rc\.",
        path
    ) && !regex_is_match!(r"^(src|lib)/config\.", path)
}
