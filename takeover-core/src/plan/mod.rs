//! Plan files, as people write them. Writing back changes as few bytes as it can.

mod book;
mod draft;
mod markdown;
mod merge;
mod prd;

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use book::{Book, Intake};
pub use draft::draft_plan;

use crate::{Error, Item, ItemStatus, Result, text};

const LARGEST_PLAN: u64 = 1 << 20;

/// A plan file: a Markdown checklist, or a `prd.json`.
#[derive(Clone, Debug)]
pub struct Plan {
    name: String,
    sections: Vec<String>,
    source: String,
    reading: Reading,
}

/// What a dialect's reader makes of a file.
#[derive(Clone, Debug, Default)]
struct Reading {
    title: Option<String>,
    test_commands: Vec<String>,
    /// In the order in which they are to be worked.
    entries: Vec<Entry>,
    notices: Vec<String>,
}

/// A box or a story, whether or not it is an item of the run.
#[derive(Clone, Debug)]
struct Entry {
    number: u32,
    /// The number is written in the file, and does not come from its position.
    has_own_number: bool,
    text: String,
    detail: String,
    mark: Mark,
    /// Why we blocked it or set it aside.
    note: String,
    line: usize,
    /// The headings above it, outermost first.
    headings: Vec<String>,
    /// It says when other work is finished, and is not work itself.
    is_criterion: bool,
    needs: Vec<u32>,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    Open,
    Done,
    Blocked,
    /// Dropped, or otherwise not to be worked.
    SetAside,
}

/// Where an entry is in the source, in its dialect's terms.
#[derive(Clone, Debug)]
enum Place {
    Markdown(markdown::Place),
    Prd(prd::Place),
}

/// Some of the source, and what to put there instead.
type Splice = (Range<usize>, String);

/// What is wrong with a file, at a line, and what to do about it.
struct Flaw(usize, String, &'static str);

/// A change to the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlanEdit {
    /// What to do.
    pub action: EditAction,
    /// The number of the open item to replace or drop, or that a new item goes before. 0 adds at the end.
    #[serde(default)]
    pub item: u32,
    /// The item, in one line that can be understood alone.
    #[serde(default)]
    pub text: String,
    /// Anything more that whoever does it must know.
    #[serde(default)]
    pub detail: String,
}

impl PlanEdit {
    /// An edit with no detail.
    pub fn new(action: EditAction, item: u32, text: impl Into<String>) -> Self {
        Self { action, item, text: text.into(), detail: String::new() }
    }
}

/// What an edit does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EditAction {
    /// Add a new item.
    Add,
    /// Reword an item.
    Replace,
    /// Drop an item.
    Drop,
}

impl Plan {
    /// Reads a plan of up to 1 MB. With `sections`, only boxes under a heading that holds one of them are items.
    /// A file with no items, or one that could be read in two ways, is an error that names the line.
    pub fn read(path: &Path, sections: &[String]) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_PLAN + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::usage(format!("{}: {error}", path.display()), "Check the plan's path."))?;
        Self::parse(&path.to_string_lossy(), bytes, sections)
    }

    /// Like [`read`](Self::read), for a file's contents. `name` is for messages, and its ending picks the dialect.
    pub fn parse(name: &str, bytes: impl Into<Vec<u8>>, sections: &[String]) -> Result<Self> {
        let bytes = bytes.into();
        if bytes.len() as u64 > LARGEST_PLAN {
            return Err(Error::usage(
                format!("{name} is larger than 1 MB"),
                "Split the plan, or move its detail to other files.",
            ));
        }
        let source = String::from_utf8(bytes).ok().filter(|source| !source.contains('\0'));
        let source = source.ok_or_else(|| Error::usage(format!("{name} is not UTF-8 text"), "Save it as UTF-8."))?;
        // Before a box, one would hide the item.
        if let Some(index) = source.lines().position(|line| line.contains('\u{1b}')) {
            return Err(Error::usage(
                format!("{name}, line {}: there is a terminal escape code", index + 1),
                "Remove it.",
            ));
        }
        let plan = Self::unchecked(name, source, sections)?;
        plan.check().map_err(|flaw| flaw.in_file(name))?;
        Ok(plan)
    }

    fn unchecked(name: &str, source: String, sections: &[String]) -> Result<Self> {
        let read = if name.to_lowercase().ends_with(".json") { prd::read } else { markdown::read };
        let reading = read(&source).map_err(|flaw| flaw.in_file(name))?;
        Ok(Self { name: name.into(), sections: sections.into(), source, reading })
    }

    fn check(&self) -> Result<(), Flaw> {
        let entries = &self.reading.entries;
        let first_line = entries.first().map_or(1, |entry| entry.line);
        if let Some(unknown) = self.sections.iter().find(|section| !entries.iter().any(|entry| entry.is_under(section)))
        {
            let mut known: Vec<_> = entries.iter().filter_map(|entry| entry.headings.last().cloned()).collect();
            known.dedup();
            let problem = format!(
                "no section with items is called `{unknown}`; there are: {}",
                text::clipped(&known.join("; "), 1500)
            );
            return Err(Flaw(first_line, problem, "Name a part of one of those headings."));
        }
        match (entries.is_empty(), self.items().is_empty()) {
            (true, _) => Err(Flaw(
                1,
                "the plan has no items".into(),
                "Write each as `- [ ] 1. What to do`, outside any code block.",
            )),
            (_, true) => Err(Flaw(
                first_line,
                "the plan has no items: its boxes are criteria, or set aside".into(),
                "Open a box with `[ ]`, or choose its section by name.",
            )),
            _ => Ok(()),
        }
    }

    /// The plan's title, without a leading `Plan:`.
    pub fn title(&self) -> Option<&str> {
        self.reading.title.as_deref()
    }

    /// The commands that the plan says must pass.
    pub fn test_commands(&self) -> &[String] {
        &self.reading.test_commands
    }

    /// The items, in the order in which they are worked.
    pub fn items(&self) -> Vec<Item> {
        let chosen = self.reading.entries.iter().filter(|entry| self.is_chosen(entry));
        let item = |entry: &Entry| {
            let status = match entry.mark {
                Mark::Open => ItemStatus::Open,
                Mark::Done => ItemStatus::Done,
                Mark::Blocked => ItemStatus::Blocked,
                Mark::SetAside => return None,
            };
            Some(Item {
                number: entry.number,
                text: entry.text.clone(),
                detail: entry.detail.clone(),
                status,
                needs: entry.needs.clone(),
            })
        };
        chosen.filter_map(item).collect()
    }

    /// What was passed over, so that the owner is not surprised in the morning.
    pub fn notices(&self) -> Vec<String> {
        let passed_over = |why: &str, is_so: &dyn Fn(&Entry) -> bool| {
            let lines: Vec<_> =
                self.reading.entries.iter().filter(|entry| is_so(entry)).map(|entry| entry.line.to_string()).collect();
            (!lines.is_empty()).then(|| {
                format!("Not worked, because {why}: line {} of the plan.", text::clipped(&lines.join(", "), 120))
            })
        };
        let is_left_open = |entry: &Entry| entry.mark == Mark::Open && !self.is_chosen(entry);
        let found = [
            passed_over("they are marked [~] or [-], or dropped", &|entry| entry.mark == Mark::SetAside),
            passed_over("they are criteria and not tasks", &|entry| is_left_open(entry) && entry.is_criterion),
            passed_over("their sections were not chosen", &|entry| is_left_open(entry) && !entry.is_criterion),
        ];
        found.into_iter().flatten().chain(self.reading.notices.iter().cloned()).collect()
    }

    /// Whether anything in the file, chosen or not, is still open or blocked.
    pub fn has_unfinished_items(&self) -> bool {
        self.reading.entries.iter().any(|entry| matches!(entry.mark, Mark::Open | Mark::Blocked))
    }

    /// The highest number in use. Numbers are never used again.
    pub fn last_number(&self) -> u32 {
        self.reading.entries.iter().map(|entry| entry.number).max().unwrap_or_default()
    }

    fn is_chosen(&self, entry: &Entry) -> bool {
        let mut naming = self.sections.iter().filter(|section| entry.is_under(section));
        match entry.is_criterion {
            true => naming.any(|section| text::words(section).iter().any(|word| word == "criteria" || word == "done")),
            false => self.sections.is_empty() || naming.next().is_some(),
        }
    }

    fn entry(&self, number: u32) -> Option<&Entry> {
        self.reading.entries.iter().find(|entry| entry.number == number)
    }

    fn spliced(&self, mut splices: Vec<Splice>) -> Result<Self> {
        let mut source = self.source.clone();
        splices.sort_by_key(|(range, _)| std::cmp::Reverse((range.start, range.end)));
        splices.into_iter().for_each(|(range, new)| source.replace_range(range, &new));
        Self::unchecked(&self.name, source, &self.sections)
    }

    /// The plan with one marker changed. `note` says why, for an item that is blocked or set aside.
    pub(crate) fn marked(&self, number: u32, mark: Mark, note: &str) -> Result<Self> {
        self.spliced(match self.entry(number).map(|entry| &entry.place) {
            Some(Place::Markdown(place)) => place.mark(mark, note),
            Some(Place::Prd(place)) => place.mark(mark, note),
            None => Vec::new(),
        })
    }

    /// The plan after an edit, and the number of the item that it touched. `None` if the edit changes nothing, or
    /// touches what is not open, or would alter how the rest of the file is read.
    pub(crate) fn edited(&self, edit: &PlanEdit, note: &str) -> Option<(Self, u32)> {
        let open = |number| self.entry(number).filter(|entry| entry.mark == Mark::Open && self.is_chosen(entry));
        let (words, detail) = (text::one_line(&edit.text, 1000), text::plain(edit.detail.trim()));
        let (number, edited) = match edit.action {
            EditAction::Drop => (edit.item, open(edit.item).map(|_| self.marked(edit.item, Mark::SetAside, note))?),
            _ if words.is_empty() => return None,
            EditAction::Replace => {
                let entry = open(edit.item).filter(|entry| (&entry.text, &entry.detail) != (&words, &detail))?;
                (edit.item, self.reworded(entry, &words, &detail))
            }
            EditAction::Add => {
                let mut chosen = self.reading.entries.iter().filter(|entry| self.is_chosen(entry));
                let (anchor, goes_before) =
                    open(edit.item).map(|entry| (entry, true)).or(chosen.next_back().map(|last| (last, false)))?;
                (self.last_number().checked_add(1)?, self.with_added(anchor, goes_before, &words, &detail))
            }
        };
        let others = |plan: &Self| {
            let others = plan.reading.entries.iter().filter(|entry| entry.number != number);
            let mut others: Vec<_> = others
                .map(|entry| (entry.number, entry.text.clone(), plan.is_chosen(entry), entry.mark as u8))
                .collect();
            others.sort();
            (others, plan.reading.test_commands.clone())
        };
        edited
            .ok()
            .filter(|edited| others(edited) == others(self) && edited.entry(number).is_some())
            .map(|edited| (edited, number))
    }

    fn reworded(&self, entry: &Entry, words: &str, detail: &str) -> Result<Self> {
        self.spliced(vec![match &entry.place {
            Place::Markdown(place) => place.replace(entry.number, words, detail, self.line_end()),
            Place::Prd(place) => place.replace(&self.source, words, detail),
        }])
    }

    fn with_added(&self, anchor: &Entry, goes_before: bool, words: &str, detail: &str) -> Result<Self> {
        let number = self.last_number().saturating_add(1);
        self.spliced(vec![match &anchor.place {
            Place::Markdown(place) => place.add(goes_before, number, words, detail, self.line_end()),
            Place::Prd(place) => place.add(goes_before, number, words, detail),
        }])
    }

    fn line_end(&self) -> &'static str {
        if self.source.contains("\r\n") { "\r\n" } else { "\n" }
    }
}

impl Entry {
    fn is_under(&self, section: &str) -> bool {
        let wanted = text::words(section);
        !wanted.is_empty()
            && self.headings.iter().any(|heading| text::words(heading).windows(wanted.len()).any(|run| run == wanted))
    }
}

impl Flaw {
    fn in_file(self, name: &str) -> Error {
        Error::usage(format!("{name}:{}: {}", self.0, self.1), self.2)
    }
}

#[cfg(test)]
mod tests;
