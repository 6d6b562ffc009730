//! Plan files, as people write them. Writing back changes as few bytes as it can.

mod backlog;
mod counterparts;
mod edit;
mod files;
mod json;
mod markdown;
mod merge;
mod reading;

pub use edit::{EditAction, PlanEdit};
pub(crate) use files::PlanFiles;
pub(crate) use markdown::{render, unticked};
use reading::{
    Entry, EntryKind, Flaw, Mark, NO_PLAN, Place, Reading, Scope, Splice, Wording, has_words, line_end,
    number_the_rest, passed_over, range_in,
};

use crate::base::{Error, Result, text};
use crate::model::{Item, ItemStatus};

pub(crate) const LARGEST_PLAN: u64 = 1 << 20;

/// A plan file: Markdown with boxes or steps, a Backlog.md task, a `prd.json`, or Task Master's `tasks.json`.
#[derive(Clone, Debug)]
pub struct Plan {
    name: String,
    sections: Vec<String>,
    scope: Scope,
    pub(crate) source: String,
    reading: Reading,
}

impl Plan {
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

    /// A section may name boxes that are otherwise only a step's detail. Then the boxes are the items.
    fn unchecked(name: &str, source: String, sections: &[String]) -> Result<Self> {
        let whole = Self::in_scope(name, source, sections, Scope::Whole)?;
        if whole.unknown_section().is_none() {
            return Ok(whole);
        }
        let boxes = whole.with_scope(Scope::Boxes)?;
        Ok(if boxes.unknown_section().is_none() { boxes } else { whole })
    }

    fn in_scope(name: &str, source: String, sections: &[String], scope: Scope) -> Result<Self> {
        let reading = match scope {
            _ if name.to_lowercase().ends_with(".json") => json::read(&source, sections),
            Scope::Whole => markdown::read(&source, scope).map(|boxes| backlog::read(&source, boxes)),
            Scope::Boxes => markdown::read(&source, scope),
        };
        let reading = reading.map_err(|flaw| flaw.in_file(name))?;
        Ok(Self { name: name.into(), sections: sections.into(), scope, source, reading })
    }

    fn with_scope(&self, scope: Scope) -> Result<Self> {
        Self::in_scope(&self.name, self.source.clone(), &self.sections, scope)
    }

    /// The reading that a run's `items` came from. A run that began on the boxes keeps to them, since steps would
    /// take their numbers.
    fn known_by(self, items: &[Item]) -> Result<Self> {
        let known: std::collections::HashSet<_> = items.iter().map(|item| (item.number, &item.text)).collect();
        if self.items().iter().all(|item| known.contains(&(item.number, &item.text))) {
            return Ok(self);
        }
        // A merge may have brought items that the run does not know.
        let boxes = self.with_scope(Scope::Boxes)?;
        let began_on_boxes = boxes.reading.entries.iter().any(|entry| known.contains(&(entry.number, &entry.text)));
        Ok(if began_on_boxes { boxes } else { self })
    }

    fn unknown_section(&self) -> Option<&String> {
        self.sections.iter().find(|section| !self.reading.entries.iter().any(|entry| entry.is_under(section)))
    }

    fn check(&self) -> Result<(), Flaw> {
        if let Some(doubt) = self.reading.doubts.first() {
            return Err(doubt.clone());
        }
        let entries = &self.reading.entries;
        let first_line = entries.first().map_or(1, |entry| entry.line);
        if let Some(unknown) = self.unknown_section().filter(|_| !entries.is_empty()) {
            let mut known: Vec<_> = entries.iter().filter_map(|entry| entry.headings.last().cloned()).collect();
            known.dedup();
            let problem = format!(
                "no section with items is called `{unknown}`; there are: {}",
                text::clipped(&known.join("; "), 1500)
            );
            return Err(Flaw(first_line, problem, "Name a part of one of those headings."));
        }
        match (entries.is_empty(), self.items().is_empty()) {
            (true, _) => Err(Flaw(1, "the plan has no items".into(), NO_PLAN)),
            (_, true) => Err(Flaw(
                first_line,
                "the plan has no items: all that it lists is criteria or context, optional, or set aside".into(),
                "Open an item, or choose a section by name with `--section`. Or give the file to \
                `takeover run --goal-file` as one goal, or have `takeover draft` make a plan of it.",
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
                detail: [entry.detail.as_str(), &entry.context].join("\n\n").trim_matches('\n').into(),
                status,
                needs: entry.needs.clone(),
            })
        };
        chosen.filter_map(item).collect()
    }

    /// What was passed over, so that the owner is not surprised in the morning.
    pub fn notices(&self) -> Vec<String> {
        let notice = |why: &str, is_so: &dyn Fn(&Entry) -> bool| {
            passed_over(why, self.reading.entries.iter().filter(|entry| is_so(entry)).map(|entry| entry.line))
        };
        let is_left_open = |entry: &Entry| entry.mark == Mark::Open && !self.is_chosen(entry);
        let has_unfinished_parts = |group: &Entry| {
            let mut parts = self.reading.entries.iter().filter(|entry| entry.group_line == Some(group.line));
            parts.any(|part| matches!(part.mark, Mark::Open | Mark::Blocked))
        };
        let found = [
            notice("they are marked [~] or [-], deferred or dropped", &|entry| entry.mark == Mark::SetAside),
            notice("they are criteria, verification or context, and not tasks", &|entry| {
                is_left_open(entry) && matches!(entry.kind, EntryKind::Checklist(_))
            }),
            notice("they are optional", &|entry| is_left_open(entry) && entry.kind == EntryKind::Optional),
            notice("none of their parts is open", &|entry| {
                is_left_open(entry) && entry.kind == EntryKind::Group && !has_unfinished_parts(entry)
            }),
            notice("their sections were not chosen", &|entry| is_left_open(entry) && entry.kind == EntryKind::Work),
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
        match &entry.kind {
            EntryKind::Work => self.sections.is_empty() || naming.next().is_some(),
            EntryKind::Checklist(name) => naming.any(|section| has_words(name, section)),
            EntryKind::Optional | EntryKind::Group => false,
        }
    }

    fn entry(&self, number: u32) -> Option<&Entry> {
        self.reading.entries.iter().find(|entry| entry.number == number)
    }
}

#[cfg(test)]
mod tests;
