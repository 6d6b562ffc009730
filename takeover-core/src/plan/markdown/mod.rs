//! Checklists in Markdown.
//!
//! A parser says what is code, a comment, a quotation or a heading. Boxes are then found line by line, because people
//! write them in more ways than Markdown allows, and a box that is missed is work that is silently skipped.

mod lines;
mod place;

use std::collections::HashMap;

pub(super) use place::{Place, render};

use super::{Entry, Flaw, Mark, Reading};
use crate::text;
use lines::{Kind, Line};
use place::Checkbox;

pub(super) fn read(source: &str) -> Result<Reading, Flaw> {
    if source.contains('\r') && !source.contains('\n') {
        return Err(Flaw(
            1,
            "its lines end in a bare carriage return".into(),
            "Save it with Unix or Windows line ends.",
        ));
    }
    let lines = lines::classify(source)?;
    let mut reading = Reading::default();
    let (mut headings, mut is_under_criteria_label) = (Vec::<(u8, String)>::new(), false);
    let mut rest = lines.as_slice();
    while let [line, following @ ..] = rest {
        rest = following;
        if let Kind::Heading(level) = line.kind {
            headings.retain(|(outer, _)| *outer < level);
            is_under_criteria_label = false;
        }
        if let Some((mut entry, length)) = entry_at(line, following, &mut reading.notices)? {
            entry.headings = headings.iter().map(|(_, title)| title.clone()).collect();
            entry.is_criterion =
                is_under_criteria_label || entry.headings.iter().any(|heading| names_criteria(heading));
            reading.entries.push(entry);
            rest = &following[length..];
            continue;
        }
        match line.kind {
            Kind::Heading(level) => {
                let title = line.heading_text().to_owned();
                if level == 1 && reading.title.is_none() {
                    reading.title = Some(after_label(&title, "plan").unwrap_or(&title).to_owned())
                        .filter(|title| !title.is_empty());
                }
                headings.push((level, title));
            }
            Kind::Prose if line.bullet().is_none() && !line.is_blank() => {
                let is_label = line.text.trim_end().ends_with([':', '*', '_']);
                is_under_criteria_label = names_criteria(line.text) && is_label || is_under_criteria_label && !is_label;
            }
            Kind::IndentedCode if line.checkbox()?.is_some() => {
                return Err(Flaw(
                    line.number,
                    "this box is indented so far that it is a code block".into(),
                    "Unindent it if it is an item, or put it in a ``` fence if it is not.",
                ));
            }
            _ => {}
        }
        let is_validation = headings.last().is_some_and(|(_, title)| text::words(title) == ["validation", "commands"]);
        reading.test_commands.extend(test_command(line, is_validation));
    }
    number(&mut reading.entries)?;
    Ok(reading)
}

/// The entry that begins at `line`, and how many of the following lines are its detail.
fn entry_at(line: &Line, following: &[Line], notices: &mut Vec<String>) -> Result<Option<(Entry, usize)>, Flaw> {
    let own = if matches!(line.kind, Kind::Prose | Kind::Heading(_)) { line.checkbox()? } else { None };
    let task = line.task_heading();
    let (number, words) = match (&own, task) {
        (Some((_, title)), _) => *title,
        (None, Some(task)) => task,
        (None, None) => return Ok(None),
    };
    let body = &following[..extent(line, following)];
    let mut steps = Vec::new();
    for line in body.iter().filter(|line| matches!(line.kind, Kind::Prose | Kind::Heading(_))) {
        steps.extend(line.checkbox().ok().flatten().map(|(checkbox, ..)| checkbox));
    }
    let boxes = match own {
        Some((checkbox, ..)) => {
            if checkbox.mark == Mark::Done && steps.iter().any(|step| step.mark == Mark::Open) {
                notices.push(format!("Line {} of the plan is ticked, so its open steps are not worked.", line.number));
            }
            vec![checkbox]
        }
        None if steps.is_empty() => {
            return Err(Flaw(
                line.number,
                "this task has no box, so its progress could not be marked".into(),
                "Put `[ ]` before its title, or give it steps with boxes.",
            ));
        }
        None => steps,
    };
    if words.is_empty() && Checkbox::overall(&boxes) == Mark::Open {
        return Err(Flaw(line.number, "this box has no text".into(), "Say what is to be done, or remove the line."));
    }
    let entry = Entry {
        number: number.unwrap_or_default(),
        has_own_number: number.is_some(),
        note: boxes.iter().map(|checkbox| checkbox.reason.as_str()).collect(),
        text: words.into(),
        detail: dedented(body),
        mark: Checkbox::overall(&boxes),
        line: line.number,
        headings: Vec::new(),
        is_criterion: false,
        needs: Vec::new(),
        place: super::Place::Markdown(Place::new(line, body.last().unwrap_or(line), boxes)),
    };
    Ok(Some((entry, body.len())))
}

/// A heading has all up to the next of its rank, or a deeper task. A list item has what is indented under it, and
/// text that runs on from it.
fn extent(line: &Line, following: &[Line]) -> usize {
    let mut runs_on = true;
    let belongs = |next: &&Line| match (line.kind, next.kind) {
        (Kind::Heading(level), Kind::Heading(other)) => other > level && next.task_heading().is_none(),
        (Kind::Heading(_), _) => true,
        _ => {
            let is_plain =
                next.kind == Kind::Prose && next.bullet().is_none() && !matches!(next.checkbox(), Ok(Some(_)) | Err(_));
            runs_on &= !next.is_blank()
                && is_plain
                && test_command(next, false).is_none()
                && !next.text.trim_end().ends_with([':', '*']);
            next.is_blank() || next.indent() >= line.indent() + 2 || runs_on
        }
    };
    let body: Vec<_> = following.iter().take_while(belongs).collect();
    body.iter().rposition(|line| !line.is_blank() && line.text.trim() != "---").map_or(0, |last| last + 1)
}

fn dedented(body: &[Line]) -> String {
    let margin = |line: &Line| line.text.chars().take_while(|c| c.is_whitespace()).count();
    let least = body.iter().filter(|line| !line.is_blank()).map(margin).min().unwrap_or_default();
    let lines: Vec<String> = body.iter().map(|line| line.text.chars().skip(least).collect()).collect();
    lines.join("\n").trim_matches('\n').trim_end().to_owned()
}

/// An entry with no number of its own gets the lowest that is free, so numbers stay put when numbered ones are added.
fn number(entries: &mut [Entry]) -> Result<(), Flaw> {
    let mut taken = HashMap::new();
    for Entry { number, line, .. } in entries.iter().filter(|entry| entry.has_own_number) {
        if let Some(earlier) = taken.insert(*number, *line) {
            return Err(Flaw(
                *line,
                format!("the number {number} is also used on line {earlier}"),
                "Give each item a number of its own, or none.",
            ));
        }
    }
    let free = (1..).filter(|number| !taken.contains_key(number));
    entries
        .iter_mut()
        .filter(|entry| !entry.has_own_number)
        .zip(free)
        .for_each(|(entry, number)| entry.number = number);
    Ok(())
}

fn names_criteria(title: &str) -> bool {
    let words: Vec<_> = text::words(title).into_iter().skip_while(|word| word.parse::<u32>().is_ok()).collect();
    let starts_with =
        |phrase: &str| words.iter().map(String::as_str).take(phrase.split(' ').count()).eq(phrase.split(' '));
    ["success criteria", "acceptance criteria", "exit criteria", "completion criteria", "definition of done"]
        .into_iter()
        .any(starts_with)
}

/// What follows `label:`, in any letter case, with or without emphasis.
fn after_label<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (before, after) = line.split_once(':')?;
    let is_label = text::words(before).iter().map(|word| word.trim_end_matches('s')).eq(label.split(' '));
    is_label.then(|| after.trim_start_matches(['*', '_']).trim())
}

fn test_command(line: &Line, is_validation: bool) -> Option<String> {
    let command = match line.kind {
        Kind::Prose if is_validation => code_span(line.bullet().map(|_| line.text)?)?,
        Kind::Prose => after_label(line.text, "test command").map(|rest| code_span(rest).unwrap_or(rest))?,
        Kind::FencedCode if is_validation && !line.text.trim_start().starts_with(['`', '~', '#']) => line.text,
        _ => return None,
    };
    Some(command.trim().to_owned()).filter(|command| !command.is_empty())
}

/// The first span between backticks.
fn code_span(text: &str) -> Option<&str> {
    let opened = &text[text.find('`')?..];
    let (ticks, rest) = opened.split_at(opened.find(|c| c != '`')?);
    Some(rest.split_once(ticks)?.0)
}
