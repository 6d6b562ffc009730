//! What the dialects have in common.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use crate::base::{Error, text};

/// The remedy for a file that is no plan.
pub(super) const NO_PLAN: &str = "Write each item as `- [ ] What to do`, or as a heading such as `## Step 1: What to do`. \
    Or give the file to `takeover run --goal-file` as one goal, or have `takeover draft` make a plan of it.";

/// How much of a Markdown file may be items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scope {
    Whole,
    /// Its boxes, even those that are otherwise the criteria of a step.
    Boxes,
}

/// What a dialect's reader makes of a file.
#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    pub(super) title: Option<String>,
    pub(super) test_commands: Vec<String>,
    /// In the order in which they are to be worked.
    pub(super) entries: Vec<Entry>,
    pub(super) notices: Vec<String>,
    /// What may be an item that was not read. It keeps a run from starting, but does not stop one.
    pub(super) doubts: Vec<Flaw>,
}

/// A box, a step or a story, whether or not it is an item of the run.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) number: u32,
    /// The number is written in the file, and does not come from its position.
    pub(super) has_own_number: bool,
    pub(super) text: String,
    pub(super) detail: String,
    /// More that the worker must know, which a rewording leaves alone.
    pub(super) context: String,
    pub(super) mark: Mark,
    /// Why we blocked it or set it aside.
    pub(super) note: String,
    pub(super) line: usize,
    /// The headings above it, outermost first.
    pub(super) headings: Vec<String>,
    /// What those, and any captions, say that it is about: "Write tests" is other work under "CSV" than under "PDF".
    pub(super) topics: Vec<String>,
    pub(super) kind: EntryKind,
    /// The line of the group that it is a part of.
    pub(super) group_line: Option<usize>,
    pub(super) needs: Vec<u32>,
    pub(super) place: Arc<dyn Place>,
}

/// Whether an entry is work.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum EntryKind {
    Work,
    /// It is in the named list of criteria, verification or context.
    Checklist(String),
    Optional,
    /// Its parts are the work, and it is ticked with the last of them.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    Open,
    Done,
    Blocked,
    /// Dropped, or otherwise not to be worked.
    SetAside,
}

/// Where an entry is in the source, and how its dialect changes it there.
pub(super) trait Place: std::fmt::Debug + Send + Sync {
    /// `note` says why, for an item that is blocked or set aside.
    fn mark(&self, mark: Mark, note: &str, source: &str) -> Vec<Splice>;

    fn replace(&self, wording: Wording, source: &str) -> Vec<Splice>;

    /// Puts a new entry beside this one.
    fn add(&self, goes_before: bool, wording: Wording, source: &str) -> Splice;
}

/// What an entry is to say.
pub(super) struct Wording<'a> {
    pub(super) number: u32,
    pub(super) words: &'a str,
    pub(super) detail: &'a str,
}

pub(super) fn line_end(source: &str) -> &'static str {
    if source.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Some of the source, and what to put there instead.
pub(super) type Splice = (Range<usize>, String);

/// What is wrong with a file, at a line, and what to do about it.
#[derive(Clone, Debug)]
pub(super) struct Flaw(pub(super) usize, pub(super) String, pub(super) &'static str);

impl Entry {
    /// Work, with no detail.
    pub(super) fn new(
        own_number: Option<u32>,
        text: String,
        mark: Mark,
        line: usize,
        place: impl Place + 'static,
    ) -> Self {
        Self {
            number: own_number.unwrap_or_default(),
            has_own_number: own_number.is_some(),
            text,
            detail: String::new(),
            context: String::new(),
            mark,
            note: String::new(),
            line,
            headings: Vec::new(),
            topics: Vec::new(),
            kind: EntryKind::Work,
            group_line: None,
            needs: Vec::new(),
            place: Arc::new(place),
        }
    }

    pub(super) fn is_under(&self, section: &str) -> bool {
        self.headings.iter().any(|heading| has_words(heading, section))
    }
}

impl Flaw {
    pub(super) fn in_file(self, name: &str) -> Error {
        Error::usage(format!("{name}:{}: {}", self.0, self.1), self.2)
    }
}

/// Whether `title` has the words of `section`, together and in order.
pub(super) fn has_words(title: &str, section: &str) -> bool {
    let wanted = text::words(section);
    !wanted.is_empty() && text::words(title).windows(wanted.len()).any(|run| run == wanted)
}

/// An entry with no number of its own gets the lowest that is free, so numbers stay put when numbered ones are added.
pub(super) fn number_the_rest(entries: &mut [Entry]) {
    let taken: HashSet<_> = entries.iter().filter(|entry| entry.has_own_number).map(|entry| entry.number).collect();
    let free = (1..).filter(|number| !taken.contains(number));
    let unnumbered = entries.iter_mut().filter(|entry| !entry.has_own_number);
    unnumbered.zip(free).for_each(|(entry, number)| entry.number = number);
}

/// A notice that names these lines, if there are any.
pub(super) fn passed_over(why: &str, lines: impl Iterator<Item = usize>) -> Option<String> {
    let lines = lines.map(|line| line.to_string()).collect::<Vec<_>>().join(", ");
    (!lines.is_empty()).then(|| format!("Not worked, because {why}: line {} of the plan.", text::clipped(&lines, 120)))
}

/// Where `part`, which must be a slice of `source`, is in it.
pub(super) fn range_in(source: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - source.as_ptr() as usize;
    start..start + part.len()
}
