//! What each line of a Markdown file is, and the box on it.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex_lite::Regex;

use super::names::{Label, pattern};
use super::{Flaw, Mark};
use crate::base::Result;

const BULLETS: [char; 9] = ['-', '*', '+', '•', '◦', '▪', '‣', '–', '—'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Prose,
    Heading(u8),
    FencedCode,
    IndentedCode,
    /// Front matter, a comment or a quotation.
    Aside,
}

/// An item's own number, and its words.
pub(super) type Title<'a> = (Option<u32>, &'a str);

pub(super) struct Line<'a> {
    pub(super) number: usize,
    /// Its offset in the source.
    pub(super) start: usize,
    /// Without its line end.
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    /// The file is Kiro's, where `[-]` and `[~]` mark a task that was started or queued.
    is_kiros: bool,
}

/// A note of ours looks like ` — reason (see decisions.md #D4)`.
pub(super) const NOTE_STARTS: &str = " — ";
pub(super) const NOTE_ENDS: &str = "(see decisions.md #D";

#[derive(Clone, Debug)]
pub(super) struct Checkbox {
    pub(super) mark: Mark,
    /// A step's heading gets its brackets when it is first marked.
    pub(super) is_written: bool,
    /// Kiro's `[ ]*`.
    pub(super) is_optional: bool,
    /// Between the brackets, or where they will go.
    pub(super) inside: Range<usize>,
    /// Our note at the end of its line, or the empty range where one would go.
    pub(super) note: Range<usize>,
    /// What that note says.
    pub(super) reason: String,
}

impl Checkbox {
    /// The box of a heading that has none yet, and whose `words` are there in the source.
    pub(super) fn unwritten(mark: Mark, words: Range<usize>) -> Self {
        let (inside, note) = (words.start..words.start, words.end..words.end);
        Self { mark, is_written: false, is_optional: false, inside, note, reason: String::new() }
    }

    /// Where a task stands, given its steps.
    pub(super) fn overall(boxes: &[Self]) -> Mark {
        let is_present = |mark: &Mark| boxes.iter().any(|checkbox| checkbox.mark == *mark);
        [Mark::Blocked, Mark::Open, Mark::Done].into_iter().find(is_present).unwrap_or(Mark::SetAside)
    }
}

pub(super) fn classify(source: &str) -> Result<Vec<Line<'_>>, Flaw> {
    let body = source.trim_start_matches('\u{feff}');
    let (offset, mut start) = (source.len() - body.len(), source.len() - body.len());
    let is_kiros = body.lines().any(|line| {
        let line = line.trim_start_matches(['-', '*', ' ', '\t']).to_lowercase();
        ["_requirements:", "[ ]* ", "[ ]\\* ", "[x]* ", "[x]\\* "].iter().any(|sign| line.starts_with(sign))
    });
    let mut lines: Vec<_> = (1..)
        .zip(body.split_inclusive('\n'))
        .map(|(number, whole)| {
            start += whole.len();
            let text = whole.trim_end_matches(['\n', '\r']);
            Line { number, start: start - whole.len(), text, kind: Kind::Prose, is_kiros }
        })
        .collect();
    // Anywhere but at the top, what looks like front matter is a list between two rules.
    let options = if body.starts_with("---") { Options::ENABLE_YAML_STYLE_METADATA_BLOCKS } else { Options::empty() };
    for (event, range) in Parser::new_ext(body, options).into_offset_iter() {
        let kind = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => Kind::FencedCode,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => Kind::IndentedCode,
            Event::Start(Tag::BlockQuote(_)) => Kind::Aside,
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => Kind::Aside,
            Event::Start(Tag::HtmlBlock) if body[range.clone()].trim_start().starts_with("<!--") => Kind::Aside,
            Event::Start(Tag::Heading { level, .. }) => Kind::Heading(level as u8),
            _ => continue,
        };
        let first = lines.partition_point(|line| line.start <= range.start + offset).saturating_sub(1);
        let block = body[range.clone()].trim();
        let is_closed = if kind == Kind::FencedCode {
            block.lines().skip(1).last().is_some_and(|last| last.trim().starts_with(['`', '~']))
        } else {
            !block.starts_with("<!--") || block.contains("-->")
        };
        if !is_closed && block.contains("[ ]") {
            let what = if kind == Kind::FencedCode { "code fence" } else { "comment" };
            return Err(Flaw(
                first + 1,
                format!("this {what} is never closed, and hides the boxes after it"),
                "Close it.",
            ));
        }
        let covered = lines[first..]
            .iter_mut()
            .take_while(|line| line.start < range.start + offset + body[range.clone()].trim_end().len());
        for (index, line) in covered.enumerate().filter(|(_, line)| line.kind == Kind::Prose) {
            // A block that opens after a bullet, or text that runs on into a rule, leaves a box on its line a box.
            let is_rule = matches!(kind, Kind::Heading(_)) && !line.text.trim_start().starts_with('#');
            let is_item = (is_rule && !matches!(line.checkbox(), Ok(None)))
                || (line.bullet().is_some() && index == 0 && kind != Kind::IndentedCode);
            if !is_item && (index == 0 || !matches!(kind, Kind::Heading(_))) {
                line.kind = kind;
            }
        }
    }
    Ok(lines)
}

impl<'a> Line<'a> {
    pub(super) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub(super) fn indent(&self) -> usize {
        self.text.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
    }

    /// The offset in the source of `part`, which must be a slice of this line.
    pub(super) fn offset_of(&self, part: &str) -> usize {
        self.start + (part.as_ptr() as usize - self.text.as_ptr() as usize)
    }

    /// What follows the line's bullet or list number, if it has one.
    pub(super) fn bullet(&self) -> Option<&'a str> {
        let text = self.text.trim_start();
        let rest = text.strip_prefix(BULLETS).or_else(|| numbered(text).map(|(_, rest)| rest))?;
        (rest.starts_with(char::is_whitespace) || rest.starts_with('[')).then(|| rest.trim_start())
    }

    pub(super) fn heading_text(&self) -> &'a str {
        self.text.trim().trim_start_matches('#').trim()
    }

    /// The number and title of a heading such as `Task 3: Parse dates`.
    pub(super) fn task_heading(&self) -> Option<Title<'a>> {
        let title = matches!(self.kind, Kind::Heading(_)).then(|| self.heading_text().trim_matches('*'))?;
        let (word, rest) = title.split_once(char::is_whitespace)?;
        let rest = rest.trim_start().trim_start_matches('#');
        let (id, name) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let is_task = ["task", "iteration"].contains(&word.to_lowercase().as_str())
            && id.starts_with(|c: char| c.is_ascii_digit());
        let name = name.trim_start_matches(|c: char| c.is_whitespace() || ":)-–—*".contains(c));
        let number = id.trim_end_matches('.').parse().ok();
        is_task.then_some((number, if name.is_empty() || number.is_none() { title } else { name }))
    }

    /// The title of a heading without a box, as it will be read once a box is put before its words.
    pub(super) fn step_title(&self) -> Title<'a> {
        let whole = self.heading_text();
        let named_task = self.task_heading().filter(|(_, name)| *name != whole.trim_matches('*'));
        named_task.or(own_number(whole)).unwrap_or((None, whole))
    }

    /// The box in a heading such as `Step 2: [ ] Add the flag`.
    pub(super) fn box_after_label(&self) -> Result<Option<(Checkbox, Title<'a>)>, Flaw> {
        Label::of(self.heading_text()).map_or(Ok(None), |label| self.box_opening(label.name, None))
    }

    /// The box that the line opens with, and the item's title.
    pub(super) fn checkbox(&self) -> Result<Option<(Checkbox, Title<'a>)>, Flaw> {
        let (number, rest) = match self.kind {
            Kind::Heading(_) => {
                self.task_heading().or(own_number(self.heading_text())).unwrap_or((None, self.heading_text()))
            }
            _ => (None, self.bullet().unwrap_or(self.text.trim_start())),
        };
        self.box_opening(rest, number)
    }

    fn box_opening(&self, rest: &'a str, number: Option<u32>) -> Result<Option<(Checkbox, Title<'a>)>, Flaw> {
        let Some((inside, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) else {
            return Ok(None);
        };
        let mark = match inside.trim() {
            _ if after.starts_with(['(', ':']) => return Ok(None),
            "" => Mark::Open,
            "x" | "X" | "✓" | "✔" | "✅" => Mark::Done,
            "!" => Mark::Blocked,
            "~" | "-" => Mark::SetAside,
            sign if sign.chars().count() == 1 && !sign.starts_with(char::is_alphanumeric) => {
                return Err(Flaw(
                    self.number,
                    format!("[{sign}] is not a marker that is known"),
                    "Use [ ] for open, [x] for done, [!] for blocked, or [-] to set it aside.",
                ));
            }
            // A date, a tag or a legend.
            _ => return Ok(None),
        };
        let whole = after.trim_end();
        let words = if mark == Mark::Open { whole } else { without_our_note(whole) };
        let is_started = self.is_kiros
            && mark == Mark::SetAside
            && words == whole
            && words.trim_start_matches(['\\', '*', ' ']).starts_with(|c: char| c.is_ascii_digit());
        let checkbox = Checkbox {
            mark: if is_started { Mark::Open } else { mark },
            is_written: true,
            is_optional: after.starts_with("* ") || after.starts_with("\\* "),
            reason: whole[words.len()..].trim_start_matches(NOTE_STARTS).into(),
            inside: self.offset_of(inside)..self.offset_of(inside) + inside.len(),
            note: self.offset_of(words) + words.len()..self.offset_of(whole) + whole.len(),
        };
        let (number, words) =
            own_number(words.trim_start()).filter(|_| number.is_none()).unwrap_or((number, words.trim_start()));
        Ok(Some((checkbox, (number, words))))
    }
}

fn without_our_note(line: &str) -> &str {
    let is_noted = line.ends_with(')') && line.contains(NOTE_ENDS);
    line.rsplit_once(NOTE_STARTS).filter(|_| is_noted).map_or(line, |(words, _)| words)
}

/// The lines of `source` as they are before a run marks them. A heading gets its box only then.
pub(crate) fn unticked(source: &str) -> Vec<String> {
    static BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\s*#[^\[`]*|[\s\d.)*+•◦▪‣–—-]*)\[[ xX!-]\]\s*"));
    source.lines().map(|line| BOX.replace(without_our_note(line.trim_end()), "$1").into_owned()).collect()
}

/// `3.` or `3)`, and what follows.
fn numbered(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some((digits.parse().ok()?, rest.strip_prefix(['.', ')'])?))
}

/// Not `1.2 Parse`, which is an id.
fn own_number(text: &str) -> Option<Title<'_>> {
    let (number, rest) = numbered(text)?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| (Some(number), rest.trim_start()))
}
