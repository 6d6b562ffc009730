//! Checklists and steps in Markdown.
//!
//! A parser says what is code, a comment, a quotation or a heading. Boxes are then found line by line, because people
//! write them in more ways than Markdown allows, and a box that is missed is work that is silently skipped.

mod entry;
mod kiro;
mod lines;
mod lookalikes;
mod names;
mod outline;
mod place;
mod steps;

use std::collections::{HashMap, HashSet};

pub(crate) use lines::unticked;
use lines::{Kind, Line};
pub(super) use names::step_name;
use names::{Label, Purpose};
use outline::Outline;
pub(crate) use place::render;
use steps::Landmark;

use super::{Entry, EntryKind, Flaw, Mark, Reading, Scope, number_the_rest, passed_over};
use crate::base::{Result, text};

pub(super) fn read(source: &str, scope: Scope) -> Result<Reading, Flaw> {
    if source.contains('\r') && !source.contains('\n') {
        return Err(Flaw(
            1,
            "its lines end in a bare carriage return".into(),
            "Save it with Unix or Windows line ends.",
        ));
    }
    let lines = lines::classify(source)?;
    let (mut reading, mut landmarks) = scan(&lines, &[])?;
    if scope == Scope::Whole {
        let (steps, notice) = steps::choose(&lines, &landmarks);
        (reading, landmarks) = scan(&lines, &steps)?;
        reading.notices.extend(notice);
    }
    let is_hidden = |line: &&Line| line.kind == Kind::Aside && line.text.contains("- [ ] ");
    let hidden = lines.iter().filter(is_hidden).map(|line| line.number);
    reading.notices.extend(passed_over("they are quoted, or in a comment", hidden));
    pass_over_support(&mut reading.entries, &landmarks);
    work_a_lone_overview(&mut reading.entries);
    kiro::group_parts(&mut reading.entries);
    number(&mut reading.entries, &lines)?;
    Ok(reading)
}

/// Reads the boxes, and the headings on the lines that are given as `steps`.
fn scan<'a>(lines: &'a [Line<'a>], steps: &[usize]) -> Result<(Reading, Vec<Landmark<'a>>), Flaw> {
    let (mut reading, mut landmarks) = (Reading::default(), Vec::new());
    let (mut outline, mut task_ids) = (Outline::default(), HashSet::new());
    let (mut rest, mut odd_checks) = (lines, Vec::new());
    while let [line, following @ ..] = rest {
        rest = following;
        outline.extra(line);
        let (parent, purpose, aside) = (outline.parent(), outline.purpose(), outline.aside());
        let is_step = steps.binary_search(&line.number).is_ok();
        if let Some((mut entry, body)) = entry::at(line, following, is_step, &mut reading.notices)? {
            (entry.headings, entry.topics) = (outline.titles(), outline.topics());
            match aside.filter(|(purpose, _)| !is_plainly_a_task(line, &entry, *purpose, &task_ids)) {
                Some((_, name)) => entry.kind = EntryKind::Checklist(name.into()),
                None => reading.doubts.extend(body.iter().filter_map(lookalikes::at_the_start)),
            }
            if !matches!(line.kind, Kind::Heading(_)) {
                task_ids.extend(id_of(&entry).filter(|_| entry.kind == EntryKind::Work));
            } else if line.task_heading().is_none() && Label::of(&entry.text).is_some() {
                // So that `--section "phase 2"` finds it.
                entry.headings.push(entry.text.clone());
            }
            let is_aside = matches!(entry.kind, EntryKind::Checklist(_));
            landmarks.push(Landmark { line, parent, purpose, is_aside, entry: Some(entry.text.clone()) });
            reading.entries.push(entry);
            rest = &following[body.len()..];
            continue;
        }
        match line.kind {
            Kind::Heading(level) => {
                let title = line.heading_text();
                if level == 1 && reading.title.is_none() {
                    reading.title =
                        Some(after_label(title, "plan").unwrap_or(title).to_owned()).filter(|title| !title.is_empty());
                }
                landmarks.push(Landmark { line, parent, purpose, is_aside: aside.is_some(), entry: None });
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
        match (lookalikes::anywhere(line), aside) {
            (None, _) | (_, Some((Purpose::Legend, _))) => {}
            (Some(_), Some((Purpose::Criteria | Purpose::Verification, _))) => odd_checks.push(line.number),
            (Some(doubt), _) => reading.doubts.push(doubt),
        }
        outline.pass(line);
        let is_validation =
            outline.parent().is_some_and(|(heading, _)| text::words(heading.text) == ["validation", "commands"]);
        reading.test_commands.extend(test_command(line, is_validation));
    }
    reading.notices.extend(passed_over("they are checks, and not tasks", odd_checks.into_iter()));
    Ok((reading, landmarks))
}

/// Where all the other work is in headings, lists such as "Testing" and "Goals" are about that work.
fn pass_over_support(entries: &mut [Entry], landmarks: &[Landmark]) {
    let found = entries.iter_mut().zip(landmarks.iter().filter(|landmark| landmark.entry.is_some()));
    let work = found.filter(|(entry, _)| entry.kind == EntryKind::Work);
    let (headings, listed): (Vec<_>, Vec<_>) = work.partition(|(_, landmark)| landmark.is_heading());
    if !headings.is_empty() && listed.iter().all(|(_, landmark)| landmark.purpose == Some(Purpose::Support)) {
        for (entry, _) in listed {
            entry.kind = EntryKind::Checklist(entry.headings.last().cloned().unwrap_or_default());
        }
    }
}

/// Tasks that follow an overview without a heading of their own are in it. If there are no others, they are the work.
fn work_a_lone_overview(entries: &mut [Entry]) {
    let is_overview = |name: &str| matches!(text::words(name).concat().as_str(), "overview" | "summary");
    if entries.iter().all(|entry| entry.kind != EntryKind::Work) {
        let listed =
            entries.iter_mut().filter(|entry| matches!(&entry.kind, EntryKind::Checklist(name) if is_overview(name)));
        listed.for_each(|entry| entry.kind = EntryKind::Work);
    }
}

fn id_of(entry: &Entry) -> Option<String> {
    entry.has_own_number.then(|| entry.number.to_string()).or_else(|| names::task_id(&entry.text).map(String::from))
}

/// Whether an entry is work in spite of its section: it is called a task, or is numbered on from the tasks above.
fn is_plainly_a_task(line: &Line, entry: &Entry, section: Purpose, task_ids: &HashSet<String>) -> bool {
    let is_numbered_on = !task_ids.is_empty() && id_of(entry).is_some_and(|id| !task_ids.contains(&id));
    section != Purpose::Criteria && (line.task_heading().is_some() || is_numbered_on)
}

/// Refuses a repeated number, except where headings or a checklist begin to count again in another section.
fn number(entries: &mut [Entry], lines: &[Line]) -> Result<(), Flaw> {
    let mut taken = HashMap::new();
    for entry in entries.iter_mut().filter(|entry| entry.has_own_number) {
        let may_restart =
            matches!(lines[entry.line - 1].kind, Kind::Heading(_)) || matches!(entry.kind, EntryKind::Checklist(_));
        match taken.get(&entry.number) {
            None => _ = taken.insert(entry.number, (entry.line, entry.headings.clone())),
            Some((_, headings)) if may_restart && *headings != entry.headings => entry.has_own_number = false,
            Some((earlier, _)) => {
                return Err(Flaw(
                    entry.line,
                    format!("the number {} is also used on line {earlier}", entry.number),
                    "Give each item a number of its own, or none.",
                ));
            }
        }
    }
    number_the_rest(entries);
    Ok(())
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
