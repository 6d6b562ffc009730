//! Which headings without a box are items.
//!
//! Ticking such a heading gives it a box. So no choice here may depend on whether another heading has one.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::lines::{Kind, Line};
use super::names::{Label, Purpose, is_numbered, pattern};
use crate::model::plan::reading::{Mark, passed_over};

/// A heading or an entry, as a reading of the boxes alone found it.
pub(super) struct Landmark<'a> {
    pub(super) line: &'a Line<'a>,
    pub(super) parent: Option<(&'a Line<'a>, Option<Purpose>)>,
    /// Of the label or heading that is nearest above it.
    pub(super) purpose: Option<Purpose>,
    pub(super) is_aside: bool,
    /// An entry's words.
    pub(super) entry: Option<String>,
}

/// A heading, and all up to the next of its rank.
struct Section<'a> {
    heading: &'a Landmark<'a>,
    label: Option<Label<'a>>,
    body: &'a [Line<'a>],
    within: &'a [Landmark<'a>],
}

/// What the whole file holds, which decides what one of its sections is.
struct Survey<'a> {
    /// Steps, phases and the like, with or without boxes.
    firm: Vec<&'a Section<'a>>,
    /// The boxes in lists that are work.
    listed: Vec<&'a Landmark<'a>>,
    /// The labels of phases whose work is in boxes or tasks, and of boxes that stand for a phase.
    taken: Vec<Label<'a>>,
    has_task_headings: bool,
}

/// The lines of the headings that are items, and a notice of those that might have been.
pub(super) fn choose(lines: &[Line], landmarks: &[Landmark]) -> (Vec<usize>, Option<String>) {
    let is_h1 = |landmark: &Landmark| landmark.line.kind == Kind::Heading(1);
    let has_title = landmarks.iter().filter(|landmark| is_h1(landmark)).count() == 1;
    let sections: Vec<_> = (0..landmarks.len())
        .filter(|index| !(has_title && is_h1(&landmarks[*index])))
        .filter_map(|index| Section::new(lines, &landmarks[index..]))
        .collect();
    let survey = Survey::of(&sections, landmarks);
    let (mut chosen, mut others, mut covered) = (Vec::new(), Vec::new(), 0);
    for section in sections.iter().filter(|section| section.heading.entry.is_none() && !section.holds_work()) {
        let (line, is_aside) = (section.heading.line, section.heading.is_aside || section.is_named_as_aside());
        if line.number <= covered {
            continue;
        }
        if !is_aside && line.text.trim_start().starts_with('#') && survey.is_step(section) {
            chosen.push(line.number);
            covered = line.number + section.body.len();
        } else if !is_aside || section.is_firm() || section.is_in_a_series() {
            others.push(section);
        }
    }
    // Where headings are the items, any other heading beside them may have been meant as one.
    let is_item = |landmark: &Landmark| landmark.is_work() || chosen.binary_search(&landmark.line.number).is_ok();
    let items = landmarks.iter().filter(|landmark| landmark.is_heading() && is_item(landmark));
    let parents: HashSet<_> = items.map(Landmark::parent_line).collect();
    let is_doubtful = |section: &&Section| {
        let is_beside = parents.contains(&section.heading.parent_line())
            || !parents.is_empty() && Purpose::of(section.heading.title()) == Some(Purpose::Work);
        (section.is_in_a_series() || is_beside) && !section.within.iter().any(is_item)
    };
    let doubtful = others.into_iter().filter(is_doubtful).map(|section| section.heading.line.number);
    let notice = passed_over("they are headings that were not taken for items", doubtful);
    (chosen, notice)
}

impl<'a> Survey<'a> {
    fn of(sections: &'a [Section<'a>], landmarks: &'a [Landmark<'a>]) -> Self {
        let firm: Vec<_> = sections.iter().filter(|section| section.is_firm() && !section.heading.is_aside).collect();
        let is_listed = |it: &&Landmark| it.is_work() && !it.is_heading() && it.purpose != Some(Purpose::Support);
        let listed: Vec<_> = landmarks.iter().filter(is_listed).collect();
        let groups = firm.iter().filter(|section| section.holds_work()).map(|section| section.heading);
        let taken = groups.chain(listed.iter().copied()).filter_map(|landmark| Label::of(landmark.title())).collect();
        let has_task_headings = firm.iter().any(|section| section.heading.line.task_heading().is_some());
        Self { firm, listed, taken, has_task_headings }
    }

    fn is_step(&self, section: &Section) -> bool {
        let Some(label) = section.label.as_ref().filter(|label| label.is_firm()) else {
            return section.is_in_a_series()
                && self.firm.is_empty()
                && !self.listed.iter().any(|task| section.yields_to(task));
        };
        let is_among_tasks = self.has_task_headings
            && section.heading.line.task_heading().is_none()
            && !self.taken.iter().any(|other| other.word == label.word);
        let is_bare = !self.listed.is_empty() && !section.has_prose();
        !(is_among_tasks || is_bare || self.is_recap(section) || self.is_wrapper(section, label))
    }

    /// Whether it is in a series, such as a timeline, that names again what is worked elsewhere.
    fn is_recap(&self, section: &Section) -> bool {
        let is_taken = |other: &Section| {
            other.label.as_ref().is_some_and(|label| self.taken.iter().any(|taken| taken.is_same(label)))
        };
        // Each phase may have a "Step 1" of its own.
        let is_nested = section.heading.parent.is_some_and(|(parent, _)| Label::of(parent.heading_text()).is_some());
        let series = || self.firm.iter().filter(|other| other.heading.parent_line() == section.heading.parent_line());
        let is_in_a_recap = || {
            !self.taken.is_empty()
                && series().filter(|other| is_taken(other)).count() > 1
                && !series().any(|other| other.holds_work())
                && !self.listed.iter().any(|task| Label::of(task.title()).is_some())
        };
        !is_nested && (is_taken(section) || is_in_a_recap())
    }

    /// Whether it is the only one of its kind, and has steps of its own: a title in all but rank.
    fn is_wrapper(&self, section: &Section, label: &Label) -> bool {
        let is_alike = |other: &&&Section| other.label.as_ref().is_some_and(|other| other.word == label.word);
        section.within.iter().any(|inner| inner.is_heading() && Label::of(inner.title()).is_some())
            && self.firm.iter().filter(is_alike).count() == 1
    }
}

impl Landmark<'_> {
    pub(super) fn is_heading(&self) -> bool {
        matches!(self.line.kind, Kind::Heading(_))
    }

    fn is_work(&self) -> bool {
        self.entry.is_some() && !self.is_aside
    }

    fn title(&self) -> &str {
        self.entry.as_deref().unwrap_or(self.line.heading_text())
    }

    fn parent_line(&self) -> Option<usize> {
        self.parent.map(|(parent, _)| parent.number)
    }
}

impl<'a> Section<'a> {
    fn new(lines: &'a [Line<'a>], landmarks: &'a [Landmark<'a>]) -> Option<Self> {
        let (heading, later) = landmarks.split_first()?;
        let Kind::Heading(level) = heading.line.kind else { return None };
        let is_inside = |line: &Line| !matches!(line.kind, Kind::Heading(other) if other <= level);
        let following = &lines[heading.line.number..];
        Some(Self {
            heading,
            label: Label::of(heading.line.heading_text()).or_else(|| Label::of(heading.title())),
            body: &following[..following.iter().take_while(|line| is_inside(line)).count()],
            within: &later[..later.iter().take_while(|landmark| is_inside(landmark.line)).count()],
        })
    }

    fn is_firm(&self) -> bool {
        self.label.as_ref().is_some_and(Label::is_firm)
    }

    fn is_named_as_aside(&self) -> bool {
        Purpose::of(self.heading.title()).is_some_and(Purpose::is_aside)
    }

    /// Such as `### 2. Add the flag` under "Changes". Numbered headings anywhere else are chapters.
    fn is_in_a_series(&self) -> bool {
        let is_under_work = matches!(self.heading.parent, Some((_, Some(Purpose::Work))));
        self.label.is_some() || is_under_work && is_numbered(self.heading.title())
    }

    /// Whether `task` is in the plan's own list of tasks, which this section then only explains.
    fn yields_to(&self, task: &Landmark) -> bool {
        task.parent_line() != self.heading.parent_line()
            && task
                .parent
                .is_none_or(|(parent, purpose)| purpose == Some(Purpose::Work) || parent.kind == Kind::Heading(1))
    }

    fn has_prose(&self) -> bool {
        let says_something = |line: &Line| {
            matches!(line.kind, Kind::Prose | Kind::FencedCode)
                && line.text.contains(char::is_alphanumeric)
                && matches!(line.checkbox(), Ok(None))
        };
        self.body.iter().any(says_something)
    }

    /// Whether its items are inside it. A list of tests is not, if the section also says what to do.
    fn holds_work(&self) -> bool {
        self.within.iter().any(|inner| {
            let is_check = inner.purpose == Some(Purpose::Support) && !inner.is_heading() && self.has_prose();
            inner.is_work() && !is_check || inner.line.task_heading().is_some()
        })
    }
}

/// Where a step without a box stands, by what its author wrote: `✅`, `(deferred)`, or `Status: Complete` below it.
pub(super) fn stated_mark(title: &str, body: &[Line]) -> Mark {
    static SIGNS: LazyLock<[(Mark, Regex, Regex); 2]> = LazyLock::new(|| {
        let done =
            (Mark::Done, "done|completed?|finished|shipped", "^[^a-z]*[✅✔✓]|[✅✔✓][^a-z]*(done|completed?)?[^a-z]*$");
        let set_aside = (Mark::SetAside, "deferred|skipped|cancell?ed|dropped|out of scope", "^~~.*~~");
        [done, set_aside].map(|(mark, words, signs)| {
            let in_title = format!(r"(?i){signs}|[(\[]({words})[)\]][^a-z]*$|\s[–—-]+\s+\**({words})[^a-z]*$");
            (mark, pattern(&in_title), pattern(&format!(r"(?i)^[^a-z]*status[^a-z]*({words})[^a-z]*$")))
        })
    });
    let own_text = || body.iter().take_while(|line| !matches!(line.kind, Kind::Heading(_)));
    let stated = SIGNS.iter().find(|(_, in_title, in_body)| {
        in_title.is_match(title) || own_text().any(|line| line.kind == Kind::Prose && in_body.is_match(line.text))
    });
    stated.map_or(Mark::Open, |(mark, ..)| *mark)
}
