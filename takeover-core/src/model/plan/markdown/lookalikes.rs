//! Lines that a person would take for a box, though we could not tick them.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::lines::{Kind, Line};
use super::names::pattern;
use crate::base::text;
use crate::model::plan::reading::Flaw;

const EMPTY_BOX: &str = r#"\\?\[(\s|&nbsp;|\u{a0}|\u{3000})+\\?\]|[☐□▢◻◽⬜🔲🔳❏❐❑❒]|[［【][\s\u{3000}]*[］】]|&#(9744|x2610);|&#91;\s*&#93;|:(white_large_square|white_square_button|black_square_button):|<input[^>]*checkbox|\|\s*\[\]\s*\|"#;

/// With nothing but bullets, numbers, emphasis and tags before it.
static AT_THE_START: LazyLock<Regex> = LazyLock::new(|| {
    let other_boxes = r"\\?\[[x!~]\\?\]([^(\[:]|$)|\\\[\\\]|\*\[\]|[☑☒]|\(\s\)|\[\s[^\]]*$";
    let other_marks = r"\[(o|v|xx|todo|to do|wip|open|pending|doing|in.progress|blocked|[^\w\s\]]{2})\]\s";
    let bullet = r"([-*+•]|\d+[.)])\s+";
    pattern(&format!(r"(?i)^([^a-z|<`]|<[^>]*>)*?`?({EMPTY_BOX}|{other_boxes})|^\s*{bullet}({other_marks}|[○◯⚪]\s)"))
});
static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i){EMPTY_BOX}")));
/// It explains the markers, as in "`[ ]` = open" or "change [ ] to [x]".
static LEGEND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\]`?\s*(=|means\b)|^[^|]*(\[ \][^|]*\[x\]|\[x\][^|]*\[ \])|^\W*legend\b"));

/// For a line of an item's detail, which the worker gets in any case.
pub(super) fn at_the_start(line: &Line) -> Option<Flaw> {
    flaw(line, |text| AT_THE_START.is_match(text))
}

/// For a line that is part of no item.
pub(super) fn anywhere(line: &Line) -> Option<Flaw> {
    flaw(line, |text| AT_THE_START.is_match(text) || text.split('`').step_by(2).any(|prose| ANYWHERE.is_match(prose)))
}

fn flaw(line: &Line, looks_like_a_box: impl Fn(&str) -> bool) -> Option<Flaw> {
    if !matches!(line.kind, Kind::Prose | Kind::Heading(_)) {
        return None;
    }
    match line.checkbox() {
        Err(flaw) => Some(flaw),
        Ok(None) if looks_like_a_box(line.text) && !LEGEND.is_match(line.text) => Some(Flaw(
            line.number,
            format!("this looks like a box, but is not one that can be ticked: {}", text::one_line(line.text, 80)),
            "Write it as `- [ ] What to do`, or put it in a ``` fence if it is not an item.",
        )),
        Ok(_) => None,
    }
}
