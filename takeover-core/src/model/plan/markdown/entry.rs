//! One entry of a Markdown plan: its words, its detail and its boxes.

use super::lines::{Checkbox, Kind, Line, Title};
use super::names::{Label, task_id};
use super::place::Spot;
use super::{kiro, lookalikes, steps, test_command};
use crate::base::Result;
use crate::model::plan::reading::{Entry, EntryKind, Flaw, Mark};

/// The entry that begins at `line`, and the lines of its detail. `is_step` makes one of a heading without a box.
pub(super) fn at<'a>(
    line: &Line,
    following: &'a [Line<'a>],
    is_step: bool,
    notices: &mut Vec<String>,
) -> Result<Option<(Entry, &'a [Line<'a>])>, Flaw> {
    let own = if matches!(line.kind, Kind::Prose | Kind::Heading(_)) { line.checkbox()? } else { None };
    if own.is_none() && !is_step && line.task_heading().is_none() {
        return Ok(None);
    }
    let body = &following[..extent(line, following)];
    let readable = body.iter().filter(|line| matches!(line.kind, Kind::Prose | Kind::Heading(_)));
    let (optional, steps): (Vec<_>, Vec<_>) =
        readable.filter_map(|line| line.checkbox().ok().flatten()).partition(|(checkbox, _)| checkbox.is_optional);
    let own = match own {
        None if is_step => Some(line.box_after_label()?.unwrap_or_else(|| unwritten_box(line, body, &steps, notices))),
        own => own,
    };
    let (boxes, (number, words)) = match (own, line.task_heading()) {
        (Some((checkbox, title)), _) => (vec![checkbox], title),
        (None, Some(title)) if !steps.is_empty() => (steps.iter().map(|(step, _)| step.clone()).collect(), title),
        (None, _) => return Ok(None),
    };
    let mark = Checkbox::overall(&boxes);
    if words.is_empty() && mark == Mark::Open {
        return Err(Flaw(line.number, "this box has no text".into(), "Say what is to be done, or remove the line."));
    }
    let has_open_boxes = || {
        steps.iter().any(|(step, _)| step.mark == Mark::Open)
            || body.iter().any(|line| lookalikes::anywhere(line).is_some())
    };
    if mark == Mark::Done && has_open_boxes() {
        notices.push(format!("Line {} of the plan is ticked, so its open steps are not worked.", line.number));
    }
    if optional.iter().any(|(step, _)| step.mark == Mark::Open) {
        notices.push(format!("Line {} of the plan has optional steps, which are left unticked.", line.number));
    }
    let kind = if boxes.iter().all(|checkbox| checkbox.is_optional) { EntryKind::Optional } else { EntryKind::Work };
    let note = boxes.iter().map(|checkbox| checkbox.reason.as_str()).collect();
    let id = kiro::id_of(number, words);
    let is_part = |words| task_id(words).zip(id.as_ref()).is_some_and(|(own, id)| own.starts_with(&format!("{id}.")));
    let parts = steps.into_iter().filter(|(_, (_, words))| is_part(words)).map(|(part, _)| part).collect();
    let lasting_id = lasting_id(line, words).filter(|_| number.is_none());
    let place = Spot::new(line, body.last().unwrap_or(line), boxes, parts, lasting_id);
    let entry =
        Entry { detail: dedented(body), note, kind, ..Entry::new(number, words.into(), mark, line.number, place) };
    Ok(Some((entry, body)))
}

/// The `Phase 2: ` or `2.1 ` that the words open with.
fn lasting_id(line: &Line, words: &str) -> Option<String> {
    match line.kind {
        Kind::Heading(_) if line.task_heading().is_some() => None,
        Kind::Heading(_) => {
            let label = Label::of(words).filter(|label| !label.name.is_empty())?;
            Some(words.strip_suffix(label.name)?.replace('*', ""))
        }
        _ => task_id(words).filter(|id| id.contains('.')).map(|id| format!("{id} ")),
    }
}

/// The box that a step will be given. It counts as ticked if the heading says so, or all its criteria are.
fn unwritten_box<'a>(
    line: &Line<'a>,
    body: &[Line],
    criteria: &[(Checkbox, Title)],
    notices: &mut Vec<String>,
) -> (Checkbox, Title<'a>) {
    let (number, words) = line.step_title();
    let is_met = !criteria.is_empty() && criteria.iter().all(|(criterion, _)| criterion.mark == Mark::Done);
    let mark = if is_met { Mark::Done } else { steps::stated_mark(words, body) };
    if mark == Mark::Done {
        notices.push(format!(
            "Line {} of the plan has no box, but its words or its criteria say it is done.",
            line.number
        ));
    }
    (Checkbox::unwritten(mark, line.offset_of(words)..line.offset_of(words) + words.len()), (number, words))
}

/// A heading has all up to the next of its rank, or a deeper task. A list item has what is indented under it, and
/// text that runs on from it.
fn extent(line: &Line, following: &[Line]) -> usize {
    let mut runs_on = true;
    let belongs = |next: &&Line| match (line.kind, next.kind) {
        (Kind::Heading(level), Kind::Heading(other)) => other > level && next.task_heading().is_none(),
        (Kind::Heading(_), _) => true,
        _ => {
            let has_no_box = || matches!(next.checkbox(), Ok(None)) && lookalikes::anywhere(next).is_none();
            let is_plain = runs_on && next.kind == Kind::Prose && next.bullet().is_none() && has_no_box();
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
