//! A part of one file's diff, numbered and coloured for a page.

use lazy_regex::regex_captures;
use serde::Serialize;
use takeover_core::text::clipped;

use super::changes::File;
use super::syntax::{Lexer, Token};

const LONGEST_LINE: usize = 2000;

#[derive(Serialize)]
pub struct Excerpt {
    pub rows: Vec<Row>,
    /// Where the next part begins, and how many lines are left from there.
    next: usize,
    left: usize,
}

#[derive(Serialize)]
pub struct Row {
    kind: Kind,
    /// As the file is now, or for a removed line, as it was.
    number: Option<u32>,
    pieces: Vec<(Token, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Added,
    Removed,
    Kept,
    /// One of git's own.
    Aside,
}

impl Excerpt {
    pub fn of(file: &File, from: usize, most: usize) -> Self {
        let (mut sides, mut rows) = ([(0, Lexer::new(&file.path, false)); 2], Vec::new());
        for (at, line) in file.diff.lines().enumerate().take(from.saturating_add(most)) {
            if let Some((_, old, new)) = regex_captures!(r"^@@ -(\d+)\S* \+(\d+)", line.get(..60).unwrap_or(line)) {
                let starts = [old, new].map(|start| start.parse::<u32>().unwrap_or_default());
                sides = starts.map(|start| (start, Lexer::new(&file.path, start <= 1 && at >= from)));
            }
            let (kind, sides) = match line.as_bytes().first() {
                Some(b'+') => (Kind::Added, &mut sides[1..]),
                Some(b'-') => (Kind::Removed, &mut sides[..1]),
                Some(b' ') => (Kind::Kept, &mut sides[..]),
                _ => (Kind::Aside, &mut sides[..0]),
            };
            let text = clipped(if kind == Kind::Aside { line } else { &line[1..] }, LONGEST_LINE);
            let mut row = Row { kind, number: None, pieces: vec![(Token::Plain, text.clone())] };
            for (number, lexer) in sides {
                row.number = Some(std::mem::replace(number, number.saturating_add(1)));
                if at >= from {
                    row.pieces = lexer.read(&text);
                }
            }
            rows.extend((at >= from).then_some(row));
        }
        let next = from + rows.len();
        Self { rows, next, left: file.diff.lines().skip(next).count() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_keep_their_numbers_wherever_an_excerpt_begins() {
        let diff = "@@ -7,2 +9,3 @@\n a\n-b\n+c\n+d\n\\ No newline\n@@ -40 +50 @@\n-e\n+f".into();
        let (path, added, removed, labels, id, findings) = Default::default();
        let file = File { path, added, removed, labels, id, findings, diff };
        let numbers = |it: &Excerpt| it.rows.iter().map(|row| row.number.unwrap_or_default()).collect::<Vec<_>>();
        assert_eq!(numbers(&Excerpt::of(&file, 0, 99)), [0, 9, 8, 10, 11, 0, 0, 40, 50]);
        let middle = Excerpt::of(&file, 3, 2);
        assert_eq!((numbers(&middle), middle.next, middle.left), (vec![10, 11], 5, 4));
    }
}
