//! Where a line stands in the document: under which headings, and in which checklist.

use super::lines::{Kind, Line};
use super::names::{Label, Purpose, is_bare_name, topic};

/// A heading, or a line such as `**Verification:**`, and what it says of the lines after it.
#[derive(Clone, Copy)]
struct Opening<'a> {
    line: &'a Line<'a>,
    purpose: Option<Purpose>,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    headings: Vec<Opening<'a>>,
    label: Option<Opening<'a>>,
    /// The lines since the last heading that name a part of a list: a caption such as `API:`, and the bullets around it.
    captions: Vec<&'a Line<'a>>,
    has_title: bool,
}

impl<'a> Outline<'a> {
    /// Leaves whatever `line` ends.
    pub(super) fn extra(&mut self, line: &Line) {
        if let Kind::Heading(level) = line.kind {
            self.headings.retain(|outer| matches!(outer.line.kind, Kind::Heading(outer) if outer < level));
            self.label = None;
            self.captions.clear();
        }
        self.captions.retain(|outer| outer.bullet().is_none() || line.is_blank() || line.indent() > outer.indent());
        self.label
            .take_if(|label| label.line.bullet().is_some() && !line.is_blank() && line.indent() <= label.line.indent());
    }

    /// Enters whatever `line`, which is no entry, opens.
    pub(super) fn pass(&mut self, line: &'a Line<'a>) {
        match line.kind {
            Kind::Heading(level) => {
                // A plan may be called "Test plan".
                let is_title = level == 1 && !std::mem::replace(&mut self.has_title, true);
                let purpose = Purpose::of(line.heading_text()).filter(|found| !is_title || *found == Purpose::Criteria);
                self.headings.push(Opening { line, purpose });
            }
            // A list after a rule is no longer part of the overview above it.
            Kind::Prose if line.text.trim() == "---" => {
                self.label.take_if(|label| label.purpose != Some(Purpose::Criteria));
                if let Some(heading) = self.headings.last_mut() {
                    heading.purpose.take_if(|purpose| matches!(purpose, Purpose::Context | Purpose::Legend));
                }
            }
            Kind::Prose if !line.is_blank() => {
                let is_label = line.text.trim_end().ends_with([':', '*', '_']);
                if line.bullet().is_some() {
                    self.captions.push(line);
                } else if is_label || is_bare_name(line.text) {
                    self.captions.retain(|outer| outer.bullet().is_some());
                    self.captions.push(line);
                }
                let purpose = is_label.then(|| Purpose::of(line.text)).flatten();
                let is_in_criteria = self.label.is_some_and(|label| label.purpose == Some(Purpose::Criteria));
                let replaces = match line.bullet() {
                    Some(_) => purpose.is_some() && self.label.is_none_or(|label| label.purpose.is_none()),
                    // Any other label covers only the list that follows it at once.
                    None => is_label || !is_in_criteria,
                };
                if replaces {
                    self.label = Some(Opening { line, purpose });
                }
            }
            _ => {}
        }
    }

    /// The titles of the headings, outermost first.
    pub(super) fn titles(&self) -> Vec<String> {
        self.headings.iter().map(|heading| heading.line.heading_text().into()).collect()
    }

    /// What the headings and captions here are about.
    pub(super) fn topics(&self) -> Vec<String> {
        let lines = self.headings.iter().map(|heading| heading.line).chain(self.captions.iter().copied());
        lines.filter_map(|line| topic(line.bullet().unwrap_or(line.heading_text()))).collect()
    }

    /// The nearest heading, and its purpose.
    pub(super) fn parent(&self) -> Option<(&'a Line<'a>, Option<Purpose>)> {
        self.headings.last().map(|heading| (heading.line, heading.purpose))
    }

    /// The purpose of the nearest label or heading.
    pub(super) fn purpose(&self) -> Option<Purpose> {
        self.label.and_then(|label| label.purpose).or(self.headings.last()?.purpose)
    }

    /// The section that makes this place something other than work: its purpose and its name.
    pub(super) fn aside(&self) -> Option<(Purpose, &'a str)> {
        self.headings.iter().chain(&self.label).fold(None, |outer, Opening { line, purpose }| {
            let name = line.heading_text();
            match (outer, *purpose) {
                (Some((Purpose::Criteria, _)), _) => outer,
                (_, Some(purpose)) if purpose.is_aside() => Some((purpose, name)),
                (Some((Purpose::Context | Purpose::Legend, _)), inner)
                    if inner == Some(Purpose::Work) || Label::of(name).is_some() =>
                {
                    None
                }
                _ => outer,
            }
        })
    }
}
