//! The inbox, for people and for programs.

use serde_json::json;
use takeover::inbox::{Entry, Stage};
use takeover::text::one_line;

use super::Output;

/// Of each stage that asks nothing of the owner.
const MOST_SHOWN: usize = 10;

pub fn of_entries(entries: &[Entry]) -> Output {
    let shown: Vec<_> = entries.iter().filter(|it| it.stage.is_shown(it.at)).collect();
    let section = |all: &[&Entry]| {
        let most = if all[0].stage < Stage::Queued { usize::MAX } else { MOST_SHOWN };
        let more = all.len().checked_sub(most).filter(|more| *more > 0).map(|more| format!("  and {more} more\n"));
        format!(
            "{}\n{}{}\n",
            all[0].stage,
            all.iter().take(most).map(|it| line(it)).collect::<String>(),
            more.unwrap_or_default()
        )
    };
    let text: String = shown.chunk_by(|one, other| one.stage == other.stage).map(section).collect();
    Output::new(if text.is_empty() { "Nothing is open.".into() } else { text }, json!({ "entries": entries }))
}

pub fn line(it: &Entry) -> String {
    let project = one_line(&it.project.file_name().unwrap_or_default().to_string_lossy(), 20);
    let asides = [it.detail.as_str(), it.pull_request.as_deref().unwrap_or_default(), &it.next];
    let asides = asides.iter().filter(|it| !it.is_empty()).map(|it| format!("      {}\n", one_line(it, 300)));
    let spent = takeover::Usd::from_f64(it.spent_usd).unwrap_or_default();
    format!("  {project:<14} {:<16} {spent:>8}  {}\n{}", it.run, one_line(&it.title, 60), asides.collect::<String>())
}
