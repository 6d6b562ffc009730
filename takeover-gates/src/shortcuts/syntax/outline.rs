//! A syntax tree as a list, in which a node's parent and its descendants are found at no cost.

use std::collections::HashMap;
use std::ops::Range;

/// Nothing that people write is nested more deeply, and rules look through all that encloses a node.
const DEEPEST: usize = 200;

pub(super) struct Outline {
    /// The named nodes in the order of the text. The first is the whole file.
    pub(super) entries: Vec<Entry>,
    /// The names of kinds and of fields.
    names: Vec<String>,
}

/// Its numbers are narrow because there is one for every few bytes of source. No file that is read overflows them.
#[derive(Default)]
pub(super) struct Entry {
    pub(super) kind: u16,
    /// What it is to its parent.
    pub(super) field: Option<u16>,
    pub(super) bytes: Range<u32>,
    pub(super) lines: Range<u32>,
    pub(super) parent: Option<u32>,
    pub(super) previous: Option<u32>,
    /// The first entry that is not beneath it.
    pub(super) end: u32,
}

impl Outline {
    pub(super) fn of(text: &str, grammar: &tree_sitter::Language) -> Self {
        let mut outline = Self { entries: Vec::new(), names: vec!["empty".into()] };
        let mut parser = tree_sitter::Parser::new();
        match parser.set_language(grammar).ok().and_then(|()| parser.parse(text, None)) {
            Some(tree) => drop(outline.add(&mut tree.walk(), None, 0, &mut HashMap::new())),
            None => outline.entries.push(Entry { end: 1, ..Entry::default() }),
        }
        outline
    }

    pub(super) fn name(&self, number: u16) -> &str {
        &self.names[usize::from(number)]
    }

    /// Adds the node at the cursor with all that is beneath it, and returns its place.
    fn add(
        &mut self,
        cursor: &mut tree_sitter::TreeCursor,
        parent: Option<u32>,
        depth: usize,
        known: &mut HashMap<String, u16>,
    ) -> u32 {
        let (node, index) = (cursor.node(), self.entries.len() as u32);
        let mut number = |name: &str| {
            known.get(name).copied().unwrap_or_else(|| {
                self.names.push(name.into());
                *known.entry(name.into()).or_insert(self.names.len() as u16 - 1)
            })
        };
        let (kind, field) = (number(node.kind()), cursor.field_name().map(number));
        let bytes = node.start_byte() as u32..node.end_byte() as u32;
        let lines = node.start_position().row as u32..node.end_position().row as u32 + 1;
        self.entries.push(Entry { kind, field, bytes, lines, parent, ..Entry::default() });
        let (mut previous, mut has_more) = (None, depth < DEEPEST && cursor.goto_first_child());
        while has_more {
            if cursor.node().is_named() {
                let child = self.add(cursor, Some(index), depth + 1, known);
                self.entries[child as usize].previous = previous.replace(child);
            }
            has_more = cursor.goto_next_sibling();
            if !has_more {
                cursor.goto_parent();
            }
        }
        self.entries[index as usize].end = self.entries.len() as u32;
        index
    }
}
