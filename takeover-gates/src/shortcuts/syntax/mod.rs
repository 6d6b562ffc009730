//! Syntax trees, with one vocabulary for the five languages that the rules read.

mod expressions;
mod functions;
mod outline;
mod testing;

use std::ops::Range;
use std::sync::OnceLock;

use outline::{Entry, Outline};

use crate::identifiers::places_of;
use crate::integrity::is_test;

/// A larger file is generated or is data.
pub(super) const LARGEST_SOURCE: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Python,
    /// TypeScript too.
    JavaScript,
    Rust,
    Go,
}

impl Language {
    pub(super) fn of(path: &str) -> Option<Self> {
        Self::with_grammar(path).map(|(language, _)| language)
    }

    fn with_grammar(path: &str) -> Option<(Self, tree_sitter::Language)> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => (Self::Python, tree_sitter_python::LANGUAGE.into()),
            "js" | "mjs" | "cjs" | "jsx" => (Self::JavaScript, tree_sitter_javascript::LANGUAGE.into()),
            "ts" | "mts" | "cts" => (Self::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
            "tsx" => (Self::JavaScript, tree_sitter_typescript::LANGUAGE_TSX.into()),
            "rs" => (Self::Rust, tree_sitter_rust::LANGUAGE.into()),
            "go" => (Self::Go, tree_sitter_go::LANGUAGE.into()),
            _ => return None,
        })
    }
}

/// A file, which is parsed when it is first looked into.
pub(super) struct Source {
    pub(super) path: String,
    pub(super) language: Language,
    pub(super) text: String,
    grammar: tree_sitter::Language,
    outline: OnceLock<Outline>,
    /// The bytes that are tests: all of a test's file, or Rust's inline tests.
    tests: OnceLock<Vec<Range<usize>>>,
    functions: OnceLock<Vec<u32>>,
}

impl Source {
    /// `None` for another language, and for a file that is too large or is minified.
    pub(super) fn new(path: &str, text: String) -> Option<Self> {
        let (language, grammar) = Language::with_grammar(path)?;
        let is_readable = text.len() <= LARGEST_SOURCE && text.len() <= 20_000 + 200 * text.lines().count();
        let (outline, tests, functions) = Default::default();
        is_readable.then(|| Self { path: path.into(), language, text, grammar, outline, tests, functions })
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.text, &self.grammar))
    }

    pub(super) fn root(&self) -> Node<'_> {
        Node { source: self, index: 0 }
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().all()
    }

    pub(super) fn functions(&self) -> impl Iterator<Item = Node<'_>> {
        let found = || self.nodes().filter(|node| node.is_function()).map(|node| node.index).collect();
        self.functions.get_or_init(found).iter().map(|index| Node { source: self, index: *index })
    }

    fn test_ranges(&self) -> &[Range<usize>] {
        self.tests.get_or_init(|| match is_test(&self.path) || self.path.ends_with("conftest.py") {
            true => std::iter::once(0..self.text.len()).collect(),
            false if self.language != Language::Rust || !self.text.contains("test") => Vec::new(),
            false => self.nodes().filter(|node| node.is_inline_test()).map(Node::range).collect(),
        })
    }

    pub(super) fn has_tests(&self) -> bool {
        !self.test_ranges().is_empty()
    }

    /// Whether its tests have this name as a whole word.
    pub(super) fn tests_name(&self, name: &str) -> bool {
        let is_tested = |at: usize| self.test_ranges().iter().any(|tests| tests.contains(&at));
        places_of(name, &self.text).any(is_tested)
    }
}

fn widened(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// A place in a [`Source`].
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) source: &'a Source,
    index: u32,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.source, other.source)
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.source.outline().entries[self.index as usize]
    }

    fn at(self, index: u32) -> Self {
        Self { index, ..self }
    }

    fn kind(self) -> &'a str {
        self.source.outline().name(self.entry().kind)
    }

    /// Whether its kind is among these, which are separated by spaces.
    pub(super) fn is(self, kinds: &str) -> bool {
        places_of(self.kind(), kinds).next().is_some()
    }

    pub(super) fn is_in(self, language: Language) -> bool {
        self.source.language == language
    }

    pub(super) fn range(self) -> Range<usize> {
        widened(&self.entry().bytes)
    }

    /// The lines that it is on, counting from 0.
    pub(super) fn lines(self) -> Range<usize> {
        widened(&self.entry().lines)
    }

    pub(super) fn text(self) -> &'a str {
        self.source.text.get(self.range()).unwrap_or_default()
    }

    /// Its tokens, without what a formatter or a comment could change.
    pub(super) fn code(self) -> String {
        let (mut code, Range { start: mut at, end }) = (String::new(), self.range());
        let comments = self.all().filter(|node| node.is_comment()).map(Node::range);
        for comment in comments.chain(std::iter::once(end..end)) {
            let between = self.source.text.get(at..comment.start).unwrap_or_default().chars();
            code.extend(between.filter(|c| !c.is_whitespace() && *c != ';').map(|c| if c == '\'' { '"' } else { c }));
            at = comment.end;
        }
        code.replace(",)", ")").replace(",]", "]").replace(",}", "}")
    }

    /// The first of these fields that it has.
    pub(super) fn field(self, names: &str) -> Option<Self> {
        let field = |part: &Self| part.entry().field.map(|number| self.source.outline().name(number));
        names.split(' ').find_map(|name| self.parts().find(|part| field(part) == Some(name)))
    }

    fn parts(self) -> impl Iterator<Item = Self> {
        let within = move |index: u32| (index < self.entry().end).then(|| self.at(index));
        std::iter::successors(within(self.index + 1), move |part| within(part.entry().end))
    }

    /// Its named children, other than comments.
    pub(super) fn children(self) -> Vec<Self> {
        self.parts().filter(|it| !it.is_comment()).collect()
    }

    /// It, and every named node beneath it, in the order of the text.
    pub(super) fn all(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    pub(super) fn parent(self) -> Option<Self> {
        self.entry().parent.map(|index| self.at(index))
    }

    /// What it is within, from the inside out.
    pub(super) fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// Its siblings before it, the nearest first.
    pub(super) fn earlier(self) -> impl Iterator<Item = Self> {
        let before = |node: &Self| node.entry().previous.map(|index| node.at(index));
        std::iter::successors(before(&self), before)
    }

    pub(super) fn holds(self, other: Self) -> bool {
        (self.index..self.entry().end).contains(&other.index)
    }

    pub(super) fn is_comment(self) -> bool {
        matches!(self.kind(), "comment" | "line_comment" | "block_comment")
    }

    pub(super) fn is_test_code(self) -> bool {
        self.source.test_ranges().iter().any(|tests| tests.contains(&self.range().start))
    }
}
